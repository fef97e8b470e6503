//! Text search in a tab. It is case-sensitive only if the query mixes upper and lower case.

use std::ops::Range;

use regex::{Regex, RegexBuilder};

use crate::text::Text;

#[derive(Clone)]
pub struct Search {
    pub query: String,
    pub forward: bool,
    pattern: Regex,
}

impl Search {
    pub fn new(query: &str, forward: bool) -> Option<Self> {
        let has_both = query.contains(char::is_uppercase) && query.contains(char::is_lowercase);
        let pattern = RegexBuilder::new(&regex::escape(query)).case_insensitive(!has_both).build();
        let pattern = pattern.ok().filter(|_| !query.is_empty())?;
        Some(Self { query: query.to_owned(), forward, pattern })
    }

    pub fn within(&self, text: &Text, bytes: Range<usize>) -> Vec<Range<usize>> {
        let part = text.slice(bytes.clone());
        let found = self.pattern.find_iter(&part);
        found.map(|it| bytes.start + it.start()..bytes.start + it.end()).collect()
    }

    /// Returns the start of the `count`th match from `from` in the search's direction, wrapping.
    pub fn nth(&self, text: &Text, from: usize, count: usize) -> Option<usize> {
        let mut all: Vec<_> = self.pattern.find_iter(&text.whole()).map(|it| it.start()).collect();
        let passed = all.partition_point(|&start| start < from + usize::from(self.forward));
        all.rotate_left(passed);
        if !self.forward {
            all.reverse();
        }
        all.into_iter().cycle().nth(count - 1)
    }

    /// Returns the first match at or after `from`, or if not `forward` the last before it. Wraps.
    pub fn next(&self, text: &Text, from: usize, forward: bool) -> Option<Range<usize>> {
        let whole = text.whole();
        let all = || self.pattern.find_iter(&whole);
        let start = whole.ceil_char_boundary(from);
        let found = match forward {
            true => self.pattern.find_at(&whole, start).or_else(|| all().next()),
            false => all().take_while(|it| it.start() < from).last().or_else(|| all().last()),
        };
        found.map(|it| it.range())
    }
}

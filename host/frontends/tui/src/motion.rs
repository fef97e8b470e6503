//! Word-wise movement through a text. Every offset returned is a grapheme boundary.

use std::ops::Range;

use crate::text::Text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Space,
    Word,
    /// A Chinese or Japanese character. These scripts have no spaces between words.
    Ideograph,
    Sign,
}

/// Finds word boundaries in a text. With `big`, a word is any run of non-spaces, like Vim's WORD.
#[derive(Clone, Copy)]
pub struct Words<'t> {
    pub text: &'t Text,
    pub big: bool,
}

impl Words<'_> {
    /// Returns the class of the grapheme at `at`. The end of the text counts as a space.
    pub fn class(self, at: usize) -> Class {
        match self.text.char_at(at) {
            None => Class::Space,
            Some(c) if c.is_whitespace() => Class::Space,
            _ if self.big => Class::Word,
            Some('\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}') => Class::Ideograph,
            Some(c) if c.is_alphanumeric() || c == '_' => Class::Word,
            Some(_) => Class::Sign,
        }
    }

    fn forward_while(self, mut at: usize, holds: impl Fn(usize) -> bool) -> usize {
        while at < self.text.len() && holds(at) {
            at = self.text.next(at);
        }
        at
    }

    fn back_while(self, mut at: usize, holds: impl Fn(usize) -> bool) -> usize {
        while at > 0 && holds(self.text.previous(at)) {
            at = self.text.previous(at);
        }
        at
    }

    fn is_empty_line(self, at: usize) -> bool {
        self.text.line_at(at) == (at..at)
    }

    /// Returns the word or run of spaces that contains `at`, within its line.
    pub fn around(self, at: usize) -> Range<usize> {
        let (line, class) = (self.text.line_at(at), self.class(at));
        let is_alike = |other: usize| line.contains(&other) && self.class(other) == class;
        self.back_while(at, is_alike)..self.forward_while(at, is_alike)
    }

    /// Returns the start of the next word. An empty line is a word, as in `previous_start`.
    pub fn next_start(self, at: usize) -> usize {
        let class = self.class(at);
        let end = self.forward_while(at, |other| {
            other == at || (class != Class::Space && self.class(other) == class)
        });
        self.forward_while(end, |other| {
            self.class(other) == Class::Space && !self.is_empty_line(other)
        })
    }

    pub fn previous_start(self, at: usize) -> usize {
        let end = self.back_while(at, |other| {
            self.class(other) == Class::Space && !self.is_empty_line(other)
        });
        let last = self.text.previous(end);
        if self.class(last) == Class::Space { last } else { self.around(last).start }
    }

    /// Returns the offset just past the word that contains `at`, or else past the next word.
    pub fn next_end(self, at: usize) -> usize {
        let start = self.forward_while(at, |other| self.class(other) == Class::Space);
        self.around(start).end.max(start)
    }
}

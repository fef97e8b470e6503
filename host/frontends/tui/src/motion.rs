//! Ways through a text by words. Every place that they give is between two graphemes.

use std::ops::Range;

use crate::text::Text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Space,
    Word,
    /// Of a script without spaces.
    Ideograph,
    Sign,
}

/// With `big`, a word is whatever lies between spaces.
#[derive(Clone, Copy)]
pub struct Words<'t> {
    pub text: &'t Text,
    pub big: bool,
}

impl Words<'_> {
    /// Of the grapheme at `at`. The end of the text counts as a space.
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

    /// The word or the spaces that `at` is in, within its line.
    pub fn around(self, at: usize) -> Range<usize> {
        let (line, class) = (self.text.line_at(at), self.class(at));
        let is_alike = |other: usize| line.contains(&other) && self.class(other) == class;
        self.back_while(at, is_alike)..self.forward_while(at, is_alike)
    }

    /// An empty line counts as a word, here and going back.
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

    /// Just after the word that `at` is in, or else after the next.
    pub fn next_end(self, at: usize) -> usize {
        let start = self.forward_while(at, |other| self.class(other) == Class::Space);
        self.around(start).end.max(start)
    }
}

//! A rope, which keeps edits and lookups fast at any length. Positions are byte offsets.

use std::{borrow::Cow, ops::Range};

use ropey::Rope;
use unicode_segmentation::UnicodeSegmentation;

/// A grapheme with more bytes than this is treated as several.
const LONGEST_GRAPHEME: usize = 256;

/// A text stored as a rope. Only a line feed ends a line, and cloning is cheap.
#[derive(Clone, Default)]
pub struct Text(Rope);

/// An applied edit: `removed` bytes at `at` were replaced by `added` bytes.
#[derive(Clone, Copy)]
pub struct Splice {
    pub at: usize,
    pub removed: usize,
    pub added: usize,
}

impl Splice {
    /// Maps an offset from before the edit to the matching offset after it.
    pub fn moves(self, place: usize) -> usize {
        match place {
            _ if place <= self.at => place,
            _ if place < self.at + self.removed => self.at,
            _ => place - self.removed + self.added,
        }
    }

    pub fn moves_both(self, range: &mut Range<usize>) {
        *range = self.moves(range.start)..self.moves(range.end);
    }
}

impl Text {
    pub fn new(text: &str) -> Self {
        Self(Rope::from_str(text))
    }

    pub fn len(&self) -> usize {
        self.0.len_bytes()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn whole(&self) -> String {
        String::from(&self.0)
    }

    pub fn slice(&self, bytes: Range<usize>) -> Cow<'_, str> {
        self.0.byte_slice(bytes).into()
    }

    pub fn splice(&mut self, bytes: Range<usize>, text: &str) -> Splice {
        let start = self.0.byte_to_char(bytes.start);
        self.0.remove(start..self.0.byte_to_char(bytes.end));
        self.0.insert(start, text);
        Splice { at: bytes.start, removed: bytes.len(), added: text.len() }
    }

    /// Rounds `at` down to a character boundary, or to the end of the text.
    pub fn floor(&self, at: usize) -> usize {
        self.0.char_to_byte(self.0.byte_to_char(at.min(self.len())))
    }

    /// Returns the number of lines, counting the empty one after a final line feed.
    pub fn lines(&self) -> usize {
        self.0.len_lines()
    }

    pub fn line_of(&self, at: usize) -> usize {
        self.0.byte_to_line(at.min(self.len()))
    }

    /// Returns the offset where `line` starts, or the end of the text if there is no such line.
    pub fn start_of(&self, line: usize) -> usize {
        self.0.line_to_byte(line.min(self.lines()))
    }

    /// Returns the byte range of a line, without its line ending.
    pub fn line(&self, line: usize) -> Range<usize> {
        let (start, mut end) = (self.start_of(line), self.start_of(line + 1));
        if line + 1 < self.lines() {
            end -= 1 + usize::from(end - start > 1 && self.0.byte(end - 2) == b'\r');
        }
        start..end
    }

    pub fn line_at(&self, at: usize) -> Range<usize> {
        self.line(self.line_of(at))
    }

    pub fn char_at(&self, at: usize) -> Option<char> {
        self.0.get_char(self.0.byte_to_char(at))
    }

    /// Returns the offset one grapheme after `at`, or `at` at the end. CRLF is one grapheme.
    pub fn next(&self, at: usize) -> usize {
        let ahead = self.slice(at..self.floor(at + LONGEST_GRAPHEME));
        at + ahead.graphemes(true).next().map_or(0, str::len)
    }

    pub fn previous(&self, at: usize) -> usize {
        let behind = self.slice(self.floor(at.saturating_sub(LONGEST_GRAPHEME))..at);
        at - behind.graphemes(true).next_back().map_or(0, str::len)
    }

    /// Iterates over the characters from `at` onwards, with their offsets.
    pub fn after(&self, mut at: usize) -> impl Iterator<Item = (usize, char)> {
        self.0.chars_at(self.0.byte_to_char(at)).map(move |c| {
            at += c.len_utf8();
            (at - c.len_utf8(), c)
        })
    }

    /// Iterates backwards over the characters before `at`, with their offsets.
    pub fn before(&self, mut at: usize) -> impl Iterator<Item = (usize, char)> {
        self.0.chars_at(self.0.byte_to_char(at)).reversed().map(move |c| {
            at -= c.len_utf8();
            (at, c)
        })
    }

    /// Returns the offset where the line's indentation ends.
    pub fn indented(&self, line: usize) -> usize {
        let line = self.line(line);
        let first = self.after(line.start).find(|(_, c)| !matches!(c, ' ' | '\t'));
        first.map_or(line.end, |(at, _)| at)
    }
}

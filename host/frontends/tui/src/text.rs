//! A text that is quick to change and to look into, however long. Places in it are byte offsets.

use std::{borrow::Cow, ops::Range};

use ropey::Rope;
use unicode_segmentation::UnicodeSegmentation;

/// A longer grapheme is taken for several.
const LONGEST_GRAPHEME: usize = 256;

/// Only a line feed ends a line. A clone is cheap.
#[derive(Clone, Default)]
pub struct Text(Rope);

/// A change that has been made: `removed` bytes at `at` became `added` ones.
#[derive(Clone, Copy)]
pub struct Splice {
    pub at: usize,
    pub removed: usize,
    pub added: usize,
}

impl Splice {
    /// Where a place has gone.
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

    /// The start of the character that has this byte, or the end of the text.
    pub fn floor(&self, at: usize) -> usize {
        self.0.char_to_byte(self.0.byte_to_char(at.min(self.len())))
    }

    /// The empty one after a final line feed counts.
    pub fn lines(&self) -> usize {
        self.0.len_lines()
    }

    pub fn line_of(&self, at: usize) -> usize {
        self.0.byte_to_line(at.min(self.len()))
    }

    /// Past the last line it is the end of the text.
    pub fn start_of(&self, line: usize) -> usize {
        self.0.line_to_byte(line.min(self.lines()))
    }

    /// The bytes of a line, without its end.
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

    /// One grapheme on, or the same place at the end. A CRLF is one.
    pub fn next(&self, at: usize) -> usize {
        let ahead = self.slice(at..self.floor(at + LONGEST_GRAPHEME));
        at + ahead.graphemes(true).next().map_or(0, str::len)
    }

    pub fn previous(&self, at: usize) -> usize {
        let behind = self.slice(self.floor(at.saturating_sub(LONGEST_GRAPHEME))..at);
        at - behind.graphemes(true).next_back().map_or(0, str::len)
    }

    /// Each character from here on, with its place.
    pub fn after(&self, mut at: usize) -> impl Iterator<Item = (usize, char)> {
        self.0.chars_at(self.0.byte_to_char(at)).map(move |c| {
            at += c.len_utf8();
            (at - c.len_utf8(), c)
        })
    }

    /// Each character before this place, backwards.
    pub fn before(&self, mut at: usize) -> impl Iterator<Item = (usize, char)> {
        self.0.chars_at(self.0.byte_to_char(at)).reversed().map(move |c| {
            at -= c.len_utf8();
            (at, c)
        })
    }

    /// Where the indentation of the line ends.
    pub fn indented(&self, line: usize) -> usize {
        let line = self.line(line);
        self.after(line.start)
            .find(|(_, c)| !matches!(c, ' ' | '\t'))
            .map_or(line.end, |(at, _)| at)
    }
}

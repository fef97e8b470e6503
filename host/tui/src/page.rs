//! Scrollable lines. Only those in view are wrapped, so a frame costs the same however many there
//! are.

use std::{borrow::Cow, ops::Range};

use cas_api::CleanText;
use ratatui::{buffer::Buffer, layout::Rect, style::Style};
use textwrap::{Options, WordSeparator, WordSplitter};

/// A longer line is shown in pieces, which bounds the work of wrapping it.
const LONGEST_LINE: usize = 4096;

pub struct Line {
    pub text: String,
    pub style: Style,
}

/// A row on the screen: a line, and a row within it.
type Place = (usize, usize);

#[derive(Default)]
pub struct Page {
    pub lines: Vec<Line>,
    /// `None` follows the end.
    top: Option<Place>,
    /// As last drawn.
    area: Rect,
    found: Option<usize>,
}

impl Page {
    pub fn at_start() -> Self {
        Self { top: Some((0, 0)), ..Self::default() }
    }

    /// Adds text at line `at`. If `continues`, it goes on from the line before. Returns how many
    /// lines there are more.
    pub fn insert(&mut self, at: usize, text: &CleanText, style: Style, continues: bool) -> usize {
        let start = at - usize::from(continues && at > 0);
        let whole: String =
            self.lines[start..at].iter().map(|line| &*line.text).chain([&**text]).collect();
        let mut lines = Vec::new();
        for mut rest in whole.replace('\t', "    ").split('\n') {
            while rest.len() > LONGEST_LINE {
                let (piece, more) = rest.split_at(rest.floor_char_boundary(LONGEST_LINE));
                lines.push(Line { text: piece.to_owned(), style });
                rest = more;
            }
            lines.push(Line { text: rest.to_owned(), style });
        }
        let added = lines.len() - (at - start);
        self.lines.splice(start..at, lines);
        added
    }

    pub fn remove(&mut self, lines: Range<usize>) {
        self.lines.drain(lines);
    }

    pub fn height(&self) -> isize {
        self.area.height.max(2) as isize - 1
    }

    pub fn follow(&mut self) {
        self.top = None;
    }

    pub fn go_to(&mut self, line: usize) {
        self.top = Some((line, 0));
    }

    pub fn first_line_in_view(&self) -> usize {
        self.place().0
    }

    /// Scrolling down to the end starts following it.
    pub fn scroll(&mut self, rows: isize) {
        let top = self.step(self.place(), rows);
        self.top = (rows < 0 || top < self.last_top()).then_some(top);
    }

    /// Shows the next line with `query` in it, in any letter case, going round at the end.
    pub fn find(&mut self, query: &str, forward: bool) -> bool {
        let (query, count) = (query.to_lowercase(), self.lines.len());
        let from = self.found.map_or(self.place().0, |line| line + usize::from(forward));
        let nth = |n| if forward { (from + n) % count } else { (from + count - 1 - n) % count };
        self.found =
            (0..count).map(nth).find(|&at| self.lines[at].text.to_lowercase().contains(&query));
        if let Some(line) = self.found {
            self.top = Some(self.step((line, 0), -self.height() / 2));
        }
        self.found.is_some()
    }

    pub fn forget_found(&mut self) {
        self.found = None;
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer) {
        self.area = area;
        let (first, skip) = self.place();
        let rows = (first..self.lines.len())
            .flat_map(|at| self.rows(at).into_iter().map(move |row| (at, row)));
        for (y, (at, row)) in (area.top()..area.bottom()).zip(rows.skip(skip)) {
            let style = self.lines[at].style;
            let style = if self.found == Some(at) { style.reversed() } else { style };
            buffer.set_stringn(area.x, y, row, area.width.into(), style);
        }
    }

    fn place(&self) -> Place {
        let last = self.last_top();
        self.top.map_or(last, |top| top.min(last))
    }

    /// The top row when the last one is at the bottom.
    fn last_top(&self) -> Place {
        self.step((self.lines.len(), 0), -(self.area.height as isize))
    }

    fn step(&self, (mut line, row): Place, rows: isize) -> Place {
        let mut row = row as isize + rows;
        while row < 0 && line > 0 {
            line -= 1;
            row += self.rows(line).len() as isize;
        }
        while line < self.lines.len() && row >= self.rows(line).len() as isize {
            row -= self.rows(line).len() as isize;
            line += 1;
        }
        (line, row.max(0) as usize)
    }

    fn rows(&self, line: usize) -> Vec<Cow<'_, str>> {
        wrap(&self.lines[line].text, self.area.width)
    }
}

/// Breaks at spaces, which keeps paths and addresses whole, unless the text may be in a script
/// that has none.
pub fn wrap(text: &str, width: u16) -> Vec<Cow<'_, str>> {
    let separator = if text.is_ascii() { WordSeparator::AsciiSpace } else { WordSeparator::new() };
    let options = Options::new(width.max(2).into()).word_separator(separator);
    textwrap::wrap(text, options.word_splitter(WordSplitter::NoHyphenation))
}

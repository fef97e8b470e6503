//! A text and how it is displayed. It is laid out lazily, one visible piece at a time.

mod blocks;
mod highlight;
mod markdown;

use std::{collections::BTreeMap, ops::Range, rc::Rc};

use blocks::{BlockKind, Blocks};
pub use highlight::{CodeRange, Highlighter, extension_of};

use crate::{
    rows::{Row, fitted, glyphs, label, width, wrap},
    text::{Splice, Text},
    theme::{TextStyle, Tone},
};

/// A line with more bytes than this is split into pieces, which bounds the work of wrapping it.
const LONGEST_LINE: usize = 8192;
const MOST_KEPT_PIECES: usize = 400;

#[derive(Clone, Default, PartialEq)]
pub enum Form {
    Plain(TextStyle),
    /// Source code, with candidate names for its language, best first.
    Source(Rc<[String]>),
    #[default]
    Markdown,
}

/// A unit of layout: a line, a part of a long line, or a Markdown block.
pub struct Piece {
    pub bytes: Range<usize>,
    /// The offset of the next piece, or `None` if this is the last.
    pub next: Option<usize>,
    pub rows: Vec<Row>,
    /// For code, the offset where the whole code block starts, and its language.
    pub code: Option<(usize, Rc<[String]>)>,
}

#[derive(Default)]
pub struct Sheet {
    text: Text,
    form: Form,
    /// A counter that increases with each change.
    revision: u64,
    /// A prefix for the first row. The other rows are indented by its width.
    lead: Row,
    /// Whether a blank row precedes the text.
    has_gap: bool,
    /// Styled ranges, sorted by offset. They override the glyphs' own styles.
    pub marks: Vec<(Range<usize>, TextStyle)>,
    colouring: highlight::Colouring,
    blocks: Blocks,
    width: usize,
    pieces: BTreeMap<usize, Rc<Piece>>,
}

impl Sheet {
    pub fn new(text: &str, form: Form) -> Self {
        Self { text: Text::new(text), form, ..Self::default() }
    }

    pub fn plain(text: &str, ink: impl Into<TextStyle>) -> Self {
        Self::new(text, Form::Plain(ink.into()))
    }

    #[must_use]
    pub fn led_by(self, lead: &str, ink: impl Into<TextStyle>) -> Self {
        Self { lead: label(lead, ink), ..self }
    }

    #[must_use]
    pub fn with_gap(self, has_gap: bool) -> Self {
        Self { has_gap, ..self }
    }

    pub fn text(&self) -> &Text {
        &self.text
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn set_form(&mut self, form: Form) {
        if self.form != form {
            (self.pieces, self.marks, self.colouring) = Default::default();
            self.form = form;
        }
    }

    pub fn splice(&mut self, bytes: Range<usize>, text: &str) -> Splice {
        let splice = self.text.splice(bytes, text);
        self.revision += 1;
        let changed_from = self.blocks.forget_from(splice.at).min(splice.at);
        self.pieces.retain(|_, piece| piece.next.is_some_and(|next| next < changed_from));
        // Until new highlighting arrives, move the old colours with their text.
        self.marks.iter_mut().for_each(|(range, _)| splice.moves_both(range));
        self.colouring.note(splice);
        splice
    }

    pub fn append(&mut self, text: &str) {
        self.splice(self.text.len()..self.text.len(), text);
    }

    /// Returns the piece that contains the byte at `at`, laying it out if it is not cached.
    pub fn piece(&mut self, at: usize, width: usize) -> Rc<Piece> {
        if self.width != width || self.pieces.len() > MOST_KEPT_PIECES {
            (self.width, self.pieces) = (width, BTreeMap::new());
        }
        let (at, before) = (at.min(self.text.len()), self.pieces.range(..=at).next_back());
        if let Some((_, piece)) = before.filter(|(_, it)| it.next.is_none_or(|next| at < next)) {
            return piece.clone();
        }
        let mut piece = self.lay_out(at);
        if piece.bytes.start == 0 && self.has_gap {
            piece.rows.insert(0, Row::new());
        }
        self.pieces.entry(piece.bytes.start).insert_entry(Rc::new(piece)).get().clone()
    }

    fn lay_out(&mut self, at: usize) -> Piece {
        let (ink, code) = match &self.form {
            Form::Plain(ink) => (*ink, None),
            Form::Source(language) => (TextStyle::default(), Some((0, language.clone()))),
            Form::Markdown => match self.blocks.at(&self.text, at) {
                (bytes, BlockKind::Prose) => {
                    let rows =
                        markdown::rows(&self.text.slice(bytes.clone()), bytes.start, self.width);
                    let next = self.after(self.text.line_of(bytes.end));
                    return Piece { bytes, next, rows, code: None };
                }
                (_, BlockKind::Code(start, language)) => {
                    (TextStyle::default(), Some((start, language)))
                }
                (bytes, BlockKind::Fence) => {
                    let line = self.text.slice(bytes.clone());
                    let language = line.trim().trim_start_matches(['`', '~']).trim();
                    let name =
                        if language.is_empty() { String::new() } else { format!(" {language} ") };
                    let mut rule = fitted(label(&format!("──{name}"), Tone::Muted), self.width);
                    let rest = self.width.saturating_sub(width(&rule) + 1);
                    rule.extend(label(&"─".repeat(rest), Tone::Muted));
                    let next = self.after(self.text.line_of(bytes.end));
                    return Piece { bytes, next, rows: vec![rule], code: None };
                }
                (_, BlockKind::Other) => (TextStyle::default(), None),
            },
        };
        let (bytes, next) = self.part_of_line(at);
        let mut line = glyphs(&self.text.slice(bytes.clone()), Some(bytes.start), ink);
        // Add a cell at the end of the line for the cursor.
        if next != Some(bytes.end) {
            line.extend(glyphs(" ", Some(bytes.end), ink));
        }
        let blank = |columns: usize| label(&" ".repeat(columns), ink);
        let lead = if bytes.start == 0 { self.lead.clone() } else { blank(width(&self.lead)) };
        // Indent the wrapped rows too, so that they do not look like new lines.
        let indented = line.iter().take_while(|glyph| glyph.is_space()).count();
        let rows = wrap(&line, self.width, &lead, &blank(width(&lead) + width(&line[..indented])));
        Piece { bytes, next, rows, code }
    }

    fn part_of_line(&self, at: usize) -> (Range<usize>, Option<usize>) {
        let number = self.text.line_of(at);
        let line = self.text.line(number);
        let last = line.len().saturating_sub(1) / LONGEST_LINE;
        let start = |part: usize| self.text.floor(line.start + part * LONGEST_LINE);
        let part = ((at - line.start) / LONGEST_LINE).min(last);
        match part + usize::from(part < last && at >= start(part + 1)) {
            part if part < last => (start(part)..start(part + 1), Some(start(part + 1))),
            part => (start(part)..line.end, self.after(number)),
        }
    }

    fn after(&self, line: usize) -> Option<usize> {
        (line + 1 < self.text.lines()).then(|| self.text.start_of(line + 1))
    }

    /// Applies any finished highlighting, and requests highlighting for the code in view.
    pub fn colour(&mut self, mut in_view: Vec<CodeRange>, highlighter: &Highlighter) {
        const AHEAD_LINES: usize = 20;
        if let (Form::Source(_), [only]) = (&self.form, &mut in_view[..]) {
            only.bytes.end = self.text.start_of(self.text.line_of(only.bytes.end) + AHEAD_LINES);
        }
        if let Some(marks) = self.colouring.update(&self.text, self.revision, in_view, highlighter)
        {
            self.marks = marks;
        }
    }

    pub fn mark_at(&self, at: usize) -> Option<TextStyle> {
        let after = self.marks.partition_point(|(range, _)| range.end <= at);
        self.marks.get(after).filter(|(range, _)| range.start <= at).map(|(_, ink)| *ink)
    }
}

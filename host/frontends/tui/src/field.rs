//! A text that can be edited: its cursor, selection and undo history, and the window on it.

use std::{ops::Range, slice};

use cas_api::MAX_TEXT_BYTES;
use ratatui::layout::{Position, Rect};

use crate::{
    page::{Canvas, Page},
    sheet::Sheet,
    text::{Splice, Text},
    theme::Tone,
};

const MOST_UNDO_STEPS: usize = 10_000;
/// The style of a text is taken from its start.
const SAMPLE_BYTES: usize = 64 << 10;

/// How to take back one change.
struct Undo {
    bytes: Range<usize>,
    text: String,
}

struct Step {
    undos: Vec<Undo>,
    cursor: usize,
}

pub struct Field {
    pub sheet: Sheet,
    pub page: Page,
    cursor: usize,
    /// The other end of the selection.
    pub anchor: Option<usize>,
    /// The column that moving up and down tries to keep.
    pub goal: Option<usize>,
    /// What others have written last.
    pub fresh: Vec<Range<usize>>,
    /// Whether the next frame has to bring the cursor into view.
    has_moved: bool,
    done: Vec<Step>,
    undone: Vec<Step>,
    /// Whether the next change joins the last step.
    is_joining: bool,
}

impl Field {
    pub fn new(sheet: Sheet) -> Self {
        let (cursor, anchor, goal, fresh, has_moved, done, undone, is_joining) = Default::default();
        Self {
            sheet,
            page: Page::at_start(),
            cursor,
            anchor,
            goal,
            fresh,
            has_moved,
            done,
            undone,
            is_joining,
        }
    }

    pub fn plain(text: &str) -> Self {
        let mut field = Self::new(Sheet::plain(text, Tone::Text));
        field.go_to(text.len());
        field
    }

    pub fn text(&self) -> &Text {
        self.sheet.text()
    }

    /// The page, and the sheets that it takes.
    pub fn view(&mut self) -> (&mut Page, &mut [Sheet]) {
        (&mut self.page, slice::from_mut(&mut self.sheet))
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    pub fn go_to(&mut self, at: usize) {
        (self.cursor, self.goal, self.has_moved) = (self.text().floor(at), None, true);
    }

    /// Up or down by rows of the screen. Returns whether there was such a row.
    pub fn go_by_rows(&mut self, rows: isize) -> bool {
        let (cursor, goal, (page, sheets)) = (self.cursor, self.goal, self.view());
        let (from, column) = page.locate(sheets, 0, cursor);
        let (to, goal) = (page.step(sheets, from, rows), goal.unwrap_or(column));
        let at = page.byte_at(sheets, to, goal);
        self.go_to(at);
        self.goal = Some(goal);
        to != from
    }

    pub fn selection(&self) -> Option<Range<usize>> {
        let anchor = self.anchor.filter(|&anchor| anchor != self.cursor)?;
        Some(anchor.min(self.cursor)..anchor.max(self.cursor))
    }

    pub fn line_end(&self) -> &'static str {
        cas_text::line_end(&self.sample())
    }

    /// One level of indentation.
    pub fn indent(&self) -> &'static str {
        if self.sample().lines().any(|line| line.starts_with('\t')) { "\t" } else { "    " }
    }

    fn sample(&self) -> std::borrow::Cow<'_, str> {
        self.text().slice(0..self.text().floor(SAMPLE_BYTES))
    }

    /// Ends the step that one undo takes back.
    pub fn seal(&mut self) {
        self.is_joining = false;
    }

    /// The cursor and the selection stay with their text.
    pub fn splice(&mut self, bytes: Range<usize>, text: &str) -> Splice {
        let (cursor, (splice, undo)) = (self.cursor, self.change(bytes, text));
        match self.done.last_mut() {
            Some(step) if self.is_joining => step.undos.push(undo),
            _ => self.done.push(Step { undos: vec![undo], cursor }),
        }
        if self.done.len() > MOST_UNDO_STEPS {
            self.done.drain(..MOST_UNDO_STEPS / 10);
        }
        (self.is_joining, self.undone) = (true, Vec::new());
        splice
    }

    /// The cursor goes after the new text.
    pub fn replace(&mut self, bytes: Range<usize>, text: &str) {
        let end = bytes.start + text.len();
        if !(bytes.is_empty() && text.is_empty()) {
            self.splice(bytes, text);
        }
        self.anchor = None;
        self.go_to(end);
    }

    /// In place of the selection.
    pub fn insert(&mut self, text: &str) {
        self.replace(self.selection().unwrap_or(self.cursor..self.cursor), text);
    }

    /// Text from elsewhere, with this text's line ends. Returns whether there was room for it.
    pub fn paste(&mut self, text: &str) -> bool {
        let text = unix_lines(text).replace('\n', self.line_end());
        let fits = self.text().len() + text.len() <= MAX_TEXT_BYTES;
        if fits {
            self.seal();
            self.insert(&text);
            self.seal();
        }
        fits
    }

    pub fn forget_undos(&mut self) {
        (self.done, self.undone) = Default::default();
    }

    /// Changes only what differs, as one step. Returns the changes, the last in the text first.
    pub fn turn_into(&mut self, text: &str) -> Vec<Splice> {
        let edits = cas_text::edits(&self.text().whole(), text);
        self.seal();
        let splices = edits
            .iter()
            .rev()
            .map(|it| self.splice(it.old.clone(), &text[it.new.clone()]))
            .collect();
        self.seal();
        self.fresh = edits.into_iter().map(|edit| edit.new).collect();
        splices
    }

    /// Returns whether there was anything to undo, or with `is_redo` to redo.
    pub fn undo(&mut self, is_redo: bool) -> bool {
        let Some(step) = (if is_redo { &mut self.undone } else { &mut self.done }).pop() else {
            return false;
        };
        let undos: Vec<_> =
            step.undos.into_iter().rev().map(|it| self.change(it.bytes, &it.text).1).collect();
        let back = Step { undos, cursor: self.cursor };
        (if is_redo { &mut self.done } else { &mut self.undone }).push(back);
        (self.anchor, self.is_joining) = (None, false);
        self.go_to(step.cursor);
        true
    }

    fn change(&mut self, bytes: Range<usize>, text: &str) -> (Splice, Undo) {
        let old = self.text().slice(bytes.clone()).into_owned();
        let splice = self.sheet.splice(bytes, text);
        self.page.note(splice);
        (self.cursor, self.anchor) =
            (splice.moves(self.cursor), self.anchor.map(|it| splice.moves(it)));
        self.fresh.iter_mut().for_each(|range| splice.moves_both(range));
        (splice, Undo { bytes: splice.at..splice.at + splice.added, text: old })
    }

    /// The byte under the pointer, or the nearest to it.
    pub fn byte_under(&mut self, pointer: Position) -> usize {
        let (page, sheets) = self.view();
        let place =
            page.shown().take_while(|(_, y)| *y <= pointer.y).last().or(page.shown().next());
        let column = pointer.x.saturating_sub(page.area().x).into();
        place.map_or(0, |(place, _)| page.byte_at(sheets, place, column))
    }

    /// Returns the bytes that are in view.
    pub fn lay_out(&mut self, area: Rect) -> Range<usize> {
        let (cursor, has_moved) = (self.cursor, std::mem::take(&mut self.has_moved));
        let (page, sheets) = self.view();
        page.resize(area);
        if has_moved {
            let place = page.locate(sheets, 0, cursor).0;
            page.reveal(sheets, place);
        }
        page.lay_out(sheets, area)
    }

    /// Where the cursor is on the screen, if it is in view.
    pub fn caret(&mut self) -> Option<Position> {
        let (cursor, (page, sheets)) = (self.cursor, self.view());
        let (place, column) = page.locate(sheets, 0, cursor);
        let (_, y) = page.shown().find(|(shown, _)| *shown == place)?;
        Some(Position::new(page.area().x + (column as u16).min(page.area().width - 1), y))
    }

    pub fn draw(&mut self, area: Rect, canvas: &mut Canvas, has_focus: bool) {
        // A message is short, and its cursor is always in view.
        self.has_moved = true;
        self.lay_out(area);
        let (selection, (page, sheets)) = (self.selection(), self.view());
        page.paint(sheets, canvas, &[(selection.as_slice(), Tone::Selected)]);
        canvas.cursor = self.caret().filter(|_| has_focus).or(canvas.cursor);
    }
}

/// Terminals send a pasted line break as CR. No text may hold a NUL.
pub fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "")
}

//! An editable text with its cursor, selection, undo history and viewport.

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
/// Line endings and indentation are detected from this many bytes at the start of the text.
const SAMPLE_BYTES: usize = 64 << 10;

/// The replacement that reverts one change.
struct Undo {
    bytes: Range<usize>,
    text: String,
}

struct Step {
    undos: Vec<Undo>,
    cursor: usize,
}

#[derive(Default)]
pub struct Field {
    pub sheet: Sheet,
    pub page: Page,
    cursor: usize,
    /// The end of the selection opposite the cursor.
    pub anchor: Option<usize>,
    /// The column that moving up and down tries to keep.
    pub goal: Option<usize>,
    /// The ranges that another writer changed last, for highlighting.
    pub fresh: Vec<Range<usize>>,
    /// Whether the next frame has to bring the cursor into view.
    has_moved: bool,
    done: Vec<Step>,
    undone: Vec<Step>,
    /// Whether the next change joins the last undo step.
    is_joining: bool,
}

impl Field {
    pub fn new(sheet: Sheet) -> Self {
        Self { sheet, ..Self::default() }
    }

    pub fn plain(text: &str) -> Self {
        let mut field = Self::new(Sheet::plain(text, Tone::Text));
        field.go_to(text.len());
        field
    }

    pub fn text(&self) -> &Text {
        self.sheet.text()
    }

    /// Returns the page, and the sheet as the slice that the page's methods take.
    pub fn view(&mut self) -> (&mut Page, &mut [Sheet]) {
        (&mut self.page, slice::from_mut(&mut self.sheet))
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    pub fn go_to(&mut self, at: usize) {
        (self.cursor, self.goal, self.has_moved) = (self.text().floor(at), None, true);
    }

    /// Moves the cursor up or down by screen rows. Returns whether it changed rows.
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

    /// Returns one level of indentation in this text's style: a tab or four spaces.
    pub fn indent(&self) -> &'static str {
        if self.sample().lines().any(|line| line.starts_with('\t')) { "\t" } else { "    " }
    }

    fn sample(&self) -> std::borrow::Cow<'_, str> {
        self.text().slice(0..self.text().floor(SAMPLE_BYTES))
    }

    /// Ends the current undo step.
    pub fn seal(&mut self) {
        self.is_joining = false;
    }

    /// Replaces `bytes` with `text`, undoably. The cursor and selection move with their text.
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

    /// Replaces `bytes` with `text`, and puts the cursor after the new text.
    pub fn replace(&mut self, bytes: Range<usize>, text: &str) {
        let end = bytes.start + text.len();
        if !(bytes.is_empty() && text.is_empty()) {
            self.splice(bytes, text);
        }
        self.anchor = None;
        self.go_to(end);
    }

    /// Inserts `text` at the cursor, replacing any selection.
    pub fn insert(&mut self, text: &str) {
        self.replace(self.selection().unwrap_or(self.cursor..self.cursor), text);
    }

    /// Inserts `text` with this text's line endings. Returns false if it would exceed the limit.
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

    /// Replaces only what differs from `text`, as one undo step. Returns the splices, last first.
    pub fn turn_into(&mut self, text: &str) -> Vec<Splice> {
        let edits = cas_text::edits(&self.text().whole(), text);
        self.seal();
        let last_first = edits.iter().rev();
        let splices =
            last_first.map(|it| self.splice(it.old.clone(), &text[it.new.clone()])).collect();
        self.seal();
        self.fresh = edits.into_iter().map(|edit| edit.new).collect();
        splices
    }

    /// Undoes one step, or redoes one if `is_redo`. Returns false if there was none.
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

    /// Returns the offset of the byte under the mouse pointer, or of the nearest one.
    pub fn byte_under(&mut self, pointer: Position) -> usize {
        let (page, sheets) = self.view();
        let place =
            page.shown().take_while(|(_, y)| *y <= pointer.y).last().or(page.shown().next());
        let column = pointer.x.saturating_sub(page.area().x).into();
        place.map_or(0, |(place, _)| page.byte_at(sheets, place, column))
    }

    /// Lays out the text in `area`, revealing the cursor if it moved. Returns the visible bytes.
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

    /// Returns the cursor's screen position, if it is in view.
    pub fn caret(&mut self) -> Option<Position> {
        let (cursor, (page, sheets)) = (self.cursor, self.view());
        let (place, column) = page.locate(sheets, 0, cursor);
        let (_, y) = page.shown().find(|(shown, _)| *shown == place)?;
        Some(Position::new(page.area().x + (column as u16).min(page.area().width - 1), y))
    }

    pub fn draw(&mut self, area: Rect, canvas: &mut Canvas, has_focus: bool) {
        // Input fields are short, so always keep the cursor in view.
        self.has_moved = true;
        self.lay_out(area);
        let (selection, (page, sheets)) = (self.selection(), self.view());
        page.paint(sheets, canvas, &[(selection.as_slice(), Tone::Selected)]);
        canvas.cursor = self.caret().filter(|_| has_focus).or(canvas.cursor);
    }
}

/// Converts line endings to LF, since terminals paste them as CR, and drops NULs, which are banned.
pub fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "")
}

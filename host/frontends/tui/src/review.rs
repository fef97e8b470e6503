//! A word-level diff of a change or an offer, with one hunk selected.

use cas_api::{Author, Change, DraftId, Hunk, Offer, TabAction};
use ratatui::layout::Rect;

use crate::{
    autosave::WRITER,
    page::{Canvas, Page, Place},
    rows::label,
    sheet::Sheet,
    theme::{TextStyle, Tone},
};

const MOST_HUNKS: usize = 2000;

#[derive(Default)]
pub struct Review {
    /// The version that the hunks lead to or, for an offer, start from.
    pub version: u64,
    pub offer: Option<(DraftId, Author)>,
    /// Whether the offer contains text that was typed in this client.
    pub is_own: bool,
    /// The number of hunks, including those beyond `MOST_HUNKS` that are not shown.
    pub total: usize,
    pub selected: usize,
    /// Each hunk, and whether it has been rejected.
    hunks: Vec<(Hunk, bool)>,
    sheets: Vec<Sheet>,
    page: Page,
    /// The number of rejections in flight. The versions they create do not outdate this review.
    pending: usize,
    seen_version: u64,
    has_colour: bool,
}

impl Review {
    pub fn new(version: u64, seen_version: u64, mut hunks: Vec<Hunk>, has_colour: bool) -> Self {
        let total = hunks.len();
        hunks.truncate(MOST_HUNKS);
        let sheets =
            hunks.iter().enumerate().map(|(at, hunk)| sheet(hunk, at, false, has_colour)).collect();
        let hunks = hunks.into_iter().map(|hunk| (hunk, false)).collect();
        Self { version, total, hunks, sheets, seen_version, has_colour, ..Self::default() }
    }

    /// Builds an offer's review, redone for each version, keeping the selection of `earlier`.
    pub fn of_offer(offer: Offer, earlier: Option<&Self>, has_colour: bool) -> Self {
        let Offer { id, author, version, hunks, writer, .. } = offer;
        let mut review = Self {
            offer: Some((id, author)),
            is_own: writer == *WRITER,
            ..Self::new(version, version, hunks, has_colour)
        };
        review.go(earlier.map_or(0, |earlier| earlier.selected as isize));
        review
    }

    pub fn is_outdated_by(&mut self, version: u64) -> bool {
        std::mem::replace(&mut self.seen_version, version) != version && self.pending == 0
    }

    pub fn go(&mut self, hunks: isize) {
        if let Some(last) = self.hunks.len().checked_sub(1) {
            self.selected = self.selected.saturating_add_signed(hunks).min(last);
            let end = Place { sheet: self.selected, at: usize::MAX, row: usize::MAX };
            for place in [end, Place::start_of(self.selected)] {
                self.page.reveal(&mut self.sheets, place);
            }
        }
    }

    pub fn scroll(&mut self, rows: isize) {
        self.page.scroll(&mut self.sheets, rows);
    }

    pub fn stride(&self) -> isize {
        self.page.stride()
    }

    /// Returns the line number at which the selected hunk starts.
    pub fn line(&self) -> usize {
        self.hunks.get(self.selected).map_or(0, |(hunk, _)| hunk.line)
    }

    /// Returns the action that reverts the selected hunk or, for an offer, accepts it.
    pub fn decide(&mut self) -> Option<TabAction> {
        let (hunk, _) = self.hunks.get(self.selected).filter(|(_, is_rejected)| !is_rejected)?;
        let (bytes, text, note) = match &self.offer {
            Some((_, author)) => {
                (hunk.old.clone(), hunk.without(Change::Removed), format!("took lines of {author}"))
            }
            None => {
                let note = format!("rejected part of version {}", self.version);
                (hunk.new.clone(), hunk.without(Change::Added), note)
            }
        };
        self.pending += 1;
        Some(TabAction::Splice { base: self.version, bytes, text, note })
    }

    pub fn decided(&mut self, at: usize, is_done: bool) {
        self.pending = self.pending.saturating_sub(1);
        if let Some((hunk, is_rejected)) = self.hunks.get_mut(at).filter(|_| is_done) {
            (*is_rejected, self.sheets[at]) = (true, sheet(hunk, at, true, self.has_colour));
        }
    }

    pub fn rows(&mut self, width: u16, most: u16) -> u16 {
        self.page.rows(&mut self.sheets, width, most)
    }

    /// Draws the diff. With `marks_selected`, marks the selected hunk in the column left of `area`.
    pub fn draw(&mut self, area: Rect, canvas: &mut Canvas, marks_selected: bool) {
        self.page.draw(&mut self.sheets, area, canvas);
        let is_marked = |(place, _): &(Place, u16)| {
            marks_selected
                && place.sheet == self.selected
                && (place.sheet == 0 || (place.at, place.row) > (0, 0))
        };
        for (_, y) in self.page.shown().filter(is_marked) {
            let gutter = Rect::new(area.x.saturating_sub(1), y, 1, 1);
            canvas.paint_rows(gutter, &[label("▎", Tone::Accent)]);
        }
    }
}

fn sheet(hunk: &Hunk, number: usize, is_rejected: bool, has_colour: bool) -> Sheet {
    let (mut text, mut marks) = (String::new(), Vec::new());
    let mut add = |part: &str, ink: TextStyle| {
        marks.push((text.len()..text.len() + part.len(), ink));
        text += part;
    };
    let verdict = if is_rejected { ", rejected" } else { "" };
    add(&format!("line {}{verdict}\n", hunk.line + 1), Tone::Accent.italic());
    add(hunk.before.trim_start_matches('\u{feff}'), Tone::Muted.into());
    for piece in &hunk.pieces {
        let (words, end) = piece.text.split_at(piece.text.trim_end_matches(['\r', '\n']).len());
        match (piece.change, is_rejected) {
            (Change::Added, true) => {}
            (Change::Kept, _) | (Change::Removed, true) => add(&piece.text, Tone::Text.into()),
            (Change::Added, _) if has_colour => add(&piece.text, Tone::Added.into()),
            (Change::Removed, _) if has_colour => add(&piece.text, Tone::Removed.into()),
            (Change::Added, _) => add(&format!("{{+{words}+}}{end}"), Tone::Text.bold()),
            (Change::Removed, _) => add(&format!("[-{words}-]{end}"), Tone::Muted.into()),
        }
    }
    add(&hunk.after, Tone::Muted.into());
    let text = text.strip_suffix('\n').map_or(&*text, |it| it.trim_end_matches('\r'));
    let mut sheet = Sheet::plain(text, Tone::Text).with_gap(number > 0);
    sheet.marks = marks;
    sheet
}

//! A scrolling viewport over a vertical stack of [`Sheet`]s. It tracks its position by byte offset
//! rather than by row number, so the cost of a frame does not depend on the length of the text.

use std::{ops::Range, rc::Rc};

use ratatui::{
    buffer::Buffer,
    layout::{Position, Rect},
};

use crate::{
    rows::{Row, label, paint},
    sheet::{CodeRange, Highlighter, Piece, Sheet},
    text::Splice,
    theme::{Palette, Tone},
};

/// The position of a row: its sheet, the offset of its piece, and the row within that piece.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub sheet: usize,
    pub at: usize,
    pub row: usize,
}

/// The frame's buffer, and everything else that drawing needs.
pub struct Canvas<'c> {
    pub buffer: &'c mut Buffer,
    pub palette: &'c Palette,
    pub highlighter: &'c Highlighter,
    /// Where to put the terminal's cursor, which is also where an input method opens its window.
    pub cursor: Option<Position>,
}

pub struct Page {
    /// The first visible row, or `None` to follow the end of the text.
    top: Option<Place>,
    /// The area last drawn. Its last column is kept for a space or the cursor after a full row.
    area: Rect,
    shown: Vec<(Place, Rc<Piece>)>,
}

impl Canvas<'_> {
    /// Draws rows from the top of `area`, each glyph in its own style.
    pub fn paint_rows(&mut self, area: Rect, rows: &[Row]) {
        let palette = self.palette;
        for (area, row) in area.rows().zip(rows) {
            paint(self.buffer, area, row, |glyph| palette.style(glyph.ink));
        }
    }

    /// Draws a horizontal line that leaves the last column of `area` free.
    pub fn paint_rule(&mut self, area: Rect) {
        let line = "─".repeat(area.width.saturating_sub(1).into());
        self.paint_rows(area, &[label(&line, Tone::Muted)]);
    }
}

impl Place {
    pub fn start_of(sheet: usize) -> Self {
        Self { sheet, at: 0, row: 0 }
    }
}

impl Default for Page {
    /// Returns a page that shows the start of the text.
    fn default() -> Self {
        Self { top: Some(Place::default()), area: Rect::new(0, 0, 80, 20), shown: Vec::new() }
    }
}

impl Page {
    pub fn at_end() -> Self {
        Self { top: None, ..Self::default() }
    }

    pub fn area(&self) -> Rect {
        self.area
    }

    pub fn resize(&mut self, area: Rect) {
        self.area = area;
    }

    /// Returns the number of rows that PgDn scrolls.
    pub fn stride(&self) -> isize {
        self.area.height.max(2) as isize - 1
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    pub fn follow(&mut self) {
        self.top = None;
    }

    pub fn go_to(&mut self, place: Place) {
        self.top = Some(place);
    }

    /// Keeps the same text in view after `splice`. Only for a page with a single sheet.
    pub fn note(&mut self, splice: Splice) {
        self.top.iter_mut().for_each(|top| top.at = splice.moves(top.at));
    }

    fn piece(&self, sheets: &mut [Sheet], sheet: usize, at: usize) -> Rc<Piece> {
        sheets[sheet].piece(at, self.area.width.max(3) as usize - 1)
    }

    /// Returns the existing row nearest to `place`, and its piece. `sheets` must not be empty.
    pub fn settle(&self, sheets: &mut [Sheet], place: Place) -> (Place, Rc<Piece>) {
        let sheet = place.sheet.min(sheets.len() - 1);
        let piece = self.piece(sheets, sheet, place.at);
        let row = place.row.min(piece.rows.len().saturating_sub(1));
        (Place { sheet, at: piece.bytes.start, row }, piece)
    }

    pub fn end(&self, sheets: &mut [Sheet]) -> Place {
        self.settle(sheets, Place { sheet: usize::MAX, at: usize::MAX, row: usize::MAX }).0
    }

    /// Returns the place `rows` rows below `from` (above if negative), stopping at either end.
    pub fn step(&self, sheets: &mut [Sheet], from: Place, rows: isize) -> Place {
        let (mut place, mut piece) = self.settle(sheets, from);
        for _ in 0..rows.unsigned_abs() {
            let Place { sheet, at, row } = place;
            let next = match (rows > 0, piece.next) {
                (true, _) if row + 1 < piece.rows.len() => Place { row: row + 1, ..place },
                (true, Some(at)) => Place { sheet, at, row: 0 },
                (true, None) if sheet + 1 < sheets.len() => Place::start_of(sheet + 1),
                (false, _) if row > 0 => Place { row: row - 1, ..place },
                (false, _) if at > 0 => Place { sheet, at: at - 1, row: usize::MAX },
                (false, _) if sheet > 0 => {
                    Place { sheet: sheet - 1, at: usize::MAX, row: usize::MAX }
                }
                _ => break,
            };
            (place, piece) = self.settle(sheets, next);
        }
        place
    }

    /// Returns the first visible row, adjusted to leave no empty space below the last row.
    pub fn top(&self, sheets: &mut [Sheet]) -> Place {
        let below = self.area.height.max(1) as isize - 1;
        let bottom = match self.top {
            Some(top) => self.step(sheets, top, below),
            None => self.end(sheets),
        };
        self.step(sheets, bottom, -below)
    }

    /// Scrolls by `rows`. After scrolling down to the end, the page follows the end.
    pub fn scroll(&mut self, sheets: &mut [Sheet], rows: isize) {
        if !sheets.is_empty() {
            let from = self.top(sheets);
            let top = self.step(sheets, from, rows);
            let bottom = self.step(sheets, top, self.stride());
            self.top = (rows < 0 || self.step(sheets, bottom, 1) != bottom).then_some(top);
        }
    }

    /// Scrolls just enough to show `place`, or centres it if it is far away.
    pub fn reveal(&mut self, sheets: &mut [Sheet], place: Place) {
        let (top, height) = (self.top(sheets), self.area.height.max(1) as isize);
        let wanted = top.clamp(self.step(sheets, place, 1 - height), self.settle(sheets, place).0);
        let is_near =
            (self.step(sheets, top, -height)..=self.step(sheets, top, height)).contains(&wanted);
        self.top = Some(if is_near { wanted } else { self.step(sheets, place, -height / 2) });
    }

    /// Returns the row and column of the byte at `at`, or of the next byte that is displayed.
    pub fn locate(&self, sheets: &mut [Sheet], sheet: usize, at: usize) -> (Place, usize) {
        let (piece, mut best) = (self.piece(sheets, sheet, at), None);
        for (row, glyphs) in piece.rows.iter().enumerate() {
            let mut column = 0;
            for glyph in glyphs {
                let found = glyph.at.filter(|&own| own >= at).map(|own| (own, row, column));
                best = best.into_iter().chain(found).min();
                column += glyph.width;
            }
        }
        let (_, row, column) = best.unwrap_or((0, piece.rows.len().saturating_sub(1), 0));
        (Place { sheet, at: piece.bytes.start, row }, column)
    }

    /// Returns the offset of the byte displayed at `column` of a row, or of the nearest before it.
    pub fn byte_at(&self, sheets: &mut [Sheet], place: Place, column: usize) -> usize {
        let (place, piece) = self.settle(sheets, place);
        let (mut used, mut found) = (0, None);
        for glyph in piece.rows.get(place.row).into_iter().flatten() {
            if used > column && found.is_some() {
                break;
            }
            (used, found) = (used + glyph.width, glyph.at.or(found));
        }
        sheets[place.sheet].text().floor(found.unwrap_or(place.at))
    }

    /// Returns the number of rows at this width, up to `most`.
    pub fn rows(&mut self, sheets: &mut [Sheet], width: u16, most: u16) -> u16 {
        self.area.width = width;
        let first = (!sheets.is_empty()).then(Place::default);
        let next = |place: &Place| Some(self.step(sheets, *place, 1)).filter(|next| next != place);
        std::iter::successors(first, next).take(most.into()).count() as u16
    }

    /// Returns the rows that were last laid out, each with its y coordinate on the screen.
    pub fn shown(&self) -> impl Iterator<Item = (Place, u16)> {
        self.shown.iter().map(|(place, _)| *place).zip(self.area.y..)
    }

    /// Lays out the visible rows. Returns their byte range, which assumes a single sheet.
    pub fn lay_out(&mut self, sheets: &mut [Sheet], area: Rect) -> Range<usize> {
        (self.area, self.shown) = (area, Vec::new());
        let mut next = (!sheets.is_empty() && !area.is_empty()).then(|| self.top(sheets));
        while let Some(place) = next.filter(|_| self.shown.len() < area.height.into()) {
            self.shown.push(self.settle(sheets, place));
            next = Some(self.step(sheets, place, 1)).filter(|next| *next != place);
        }
        let ends = self.shown.first().zip(self.shown.last());
        ends.map_or(0..0, |((_, first), (_, last))| first.bytes.start..last.bytes.end)
    }

    pub fn draw(&mut self, sheets: &mut [Sheet], area: Rect, canvas: &mut Canvas) {
        self.lay_out(sheets, area);
        self.paint(sheets, canvas, &[]);
    }

    /// Draws the laid-out rows. Each overlay's ranges must be sorted; later overlays go on top.
    pub fn paint(
        &self,
        sheets: &mut [Sheet],
        canvas: &mut Canvas,
        overlays: &[(&[Range<usize>], Tone)],
    ) {
        for rows in self.shown.chunk_by(|one, other| one.0.sheet == other.0.sheet) {
            let mut code = Vec::<CodeRange>::new();
            for (_, piece) in rows {
                match (&piece.code, code.last_mut()) {
                    (Some((start, _)), Some(last)) if last.start == *start => {
                        last.bytes.end = piece.bytes.end
                    }
                    (Some((start, language)), _) => code.push(CodeRange {
                        start: *start,
                        bytes: piece.bytes.clone(),
                        language: language.clone(),
                    }),
                    (None, _) => {}
                }
            }
            sheets[rows[0].0.sheet].colour(code, canvas.highlighter);
        }
        let (palette, none) = (canvas.palette, Row::new());
        for ((place, piece), area) in self.shown.iter().zip(self.area.rows()) {
            paint(canvas.buffer, area, piece.rows.get(place.row).unwrap_or(&none), |glyph| {
                let Some(at) = glyph.at else { return palette.style(glyph.ink) };
                let covers = |(ranges, _): &&(&[Range<usize>], Tone)| {
                    let first = ranges.partition_point(|it| it.end <= at);
                    ranges.get(first).is_some_and(|it| it.start <= at)
                };
                let own = palette.style(sheets[place.sheet].mark_at(at).unwrap_or(glyph.ink));
                let covering = overlays.iter().filter(covers);
                covering.fold(own, |style, (_, tone)| style.patch(palette.style(*tone)))
            });
        }
    }
}

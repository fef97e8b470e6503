//! Shows a change that waits for approval, numbered and highlighted, and lets the user reject its hunks.

use std::{ops::Range, rc::Rc};

use cas_api::{Change, Proposal};
use ratatui::layout::Rect;

use crate::{
    page::Canvas,
    question::Reading,
    rows::{Row, glyphs, label, wrap},
    sheet::{CodeRange, Form, Sheet},
    theme::{TextStyle, Tone},
};

/// One line of the diff.
struct Line {
    hunk: usize,
    change: Change,
    /// Its number in the old file if it is removed, and otherwise in the new one.
    number: usize,
    /// Where it is in the sheet, without its line end.
    bytes: Range<usize>,
}

pub struct ProposalView {
    proposal: Proposal,
    lines: Vec<Line>,
    /// The text of all the lines, which is kept in a sheet for its highlighting.
    sheet: Sheet,
    language: Rc<[String]>,
    rejected: Vec<bool>,
    pub selected: usize,
    /// Whether keys go to it, and not to the composer.
    pub has_focus: bool,
    /// Whether the tabs are shown in its place, since they have the focus.
    pub is_hidden: bool,
    pub reading: Reading,
    /// The rows for one width, each with its hunk.
    laid_out: Option<(u16, Vec<(usize, Row)>)>,
}

impl ProposalView {
    pub fn new(proposal: Proposal) -> Self {
        let (mut text, mut lines, mut growth) = (String::new(), Vec::new(), 0);
        for (at, hunk) in proposal.hunks.iter().enumerate() {
            let (old, new) = (hunk.without(Change::Added), hunk.without(Change::Removed));
            let count = |text: &str| text.split_inclusive('\n').count();
            for (change, part, first) in [
                (Change::Kept, &hunk.before, hunk.line - count(&hunk.before)),
                (Change::Removed, &old, hunk.line.saturating_add_signed(-growth)),
                (Change::Added, &new, hunk.line),
                (Change::Kept, &hunk.after, hunk.line + count(&new)),
            ] {
                for (line, number) in part.lines().zip(first + 1..) {
                    lines.push(Line {
                        hunk: at,
                        change,
                        number,
                        bytes: text.len()..text.len() + line.len(),
                    });
                    text.extend([line, "\n"]);
                }
            }
            growth += count(&new) as isize - count(&old) as isize;
        }
        let name = proposal.name.rsplit(['/', '\\']).next().unwrap_or_default();
        let language =
            Rc::from([name, name.rsplit('.').next().unwrap_or_default()].map(str::to_owned));
        let (sheet, rejected) = (
            Sheet::new(&text, Form::Source(Rc::clone(&language))),
            vec![false; proposal.hunks.len()],
        );
        let (selected, has_focus, is_hidden, reading, laid_out) = Default::default();
        Self {
            proposal,
            lines,
            sheet,
            language,
            rejected,
            selected,
            has_focus,
            is_hidden,
            reading,
            laid_out,
        }
    }

    pub fn name(&self) -> &str {
        &self.proposal.name
    }

    /// Returns a few words on the size of the change and on what is rejected.
    pub fn summary(&self) -> String {
        let count = |change| {
            self.lines.iter().filter(|it| it.change == change && !self.rejected[it.hunk]).count()
        };
        let (added, removed, total) =
            (count(Change::Added), count(Change::Removed), self.rejected.len());
        format!("+{added} -{removed} · hunk {} of {total}", self.selected + 1)
    }

    /// Returns the file's text without the rejected hunks.
    pub fn text(&self) -> String {
        self.proposal.text_without(|at| self.rejected[at])
    }

    /// Returns the text to write in place of the proposal's, if any hunk is rejected.
    pub fn revision(&self) -> Option<String> {
        self.rejected.contains(&true).then(|| self.text())
    }

    pub fn toggle(&mut self) {
        self.rejected[self.selected] ^= true;
        self.laid_out = None;
    }

    /// Selects the next or the previous hunk, and scrolls towards it.
    pub fn select(&mut self, step: isize) {
        self.selected = self.selected.saturating_add_signed(step).min(self.rejected.len() - 1);
        let rows = self.laid_out.iter().flat_map(|(_, rows)| rows);
        self.reading.go_to(rows.take_while(|(hunk, _)| *hunk < self.selected).count());
    }

    fn lay_out(&self, width: u16) -> Vec<(usize, Row)> {
        let digits = self.lines.iter().map(|it| it.number).max().unwrap_or(0).to_string().len();
        let (text, mut rows) = (self.sheet.text().whole(), Vec::new());
        for (at, Line { hunk, change, number, bytes }) in self.lines.iter().enumerate() {
            let is_rejected = self.rejected[*hunk];
            if at == 0 || self.lines[at - 1].hunk != *hunk {
                let verdict = if is_rejected { ", rejected" } else { "" };
                rows.push((
                    *hunk,
                    label(&format!("hunk {}{verdict}", hunk + 1), Tone::Accent.italic()),
                ));
            }
            let (sign, gutter, ink) = match (change, is_rejected) {
                (Change::Added, true) => continue,
                (Change::Kept, _) | (Change::Removed, true) => (' ', Tone::Muted, Tone::Muted),
                (Change::Removed, false) => ('-', Tone::Removed, Tone::Red),
                (Change::Added, false) => ('+', Tone::Added, Tone::Text),
            };
            // Only the new lines get the colours of their syntax, so that they stand out.
            let line = glyphs(&text[bytes.clone()], (sign == '+').then_some(bytes.start), ink);
            let lead = label(&format!("{number:>digits$} {sign}"), gutter);
            let hang = label(&" ".repeat(digits + 2), gutter);
            rows.extend(
                wrap(&line, width.into(), &lead, &hang).into_iter().map(|row| (*hunk, row)),
            );
        }
        rows
    }

    /// Draws the visible part. Returns whether there is more below.
    pub fn draw(&mut self, area: Rect, canvas: &mut Canvas) -> bool {
        let width = area.width.saturating_sub(1);
        let kept = self.laid_out.take().filter(|(own, _)| *own == width);
        let rows = kept.map_or_else(|| self.lay_out(width), |(_, rows)| rows);
        let shown = &rows[self.reading.show(rows.len(), area.height.into())];
        let mut offsets = shown.iter().flat_map(|(_, row)| row).filter_map(|glyph| glyph.at);
        let bytes = offsets.next().map(|first| first..offsets.next_back().unwrap_or(first) + 1);
        let in_view =
            bytes.map(|bytes| CodeRange { start: 0, bytes, language: self.language.clone() });
        self.sheet.colour(Vec::from_iter(in_view), canvas.highlighter);
        for ((hunk, row), y) in shown.iter().zip(area.y..) {
            let mut row = row.clone();
            for glyph in &mut row {
                glyph.ink = glyph.at.and_then(|at| self.sheet.mark_at(at)).unwrap_or(glyph.ink);
            }
            canvas.paint_rows(Rect { y, height: 1, ..area }, &[row]);
            if self.has_focus && *hunk == self.selected {
                let bar = label("▎", TextStyle::from(Tone::Accent));
                canvas.paint_rows(Rect::new(area.x.saturating_sub(1), y, 1, 1), &[bar]);
            }
        }
        self.laid_out = Some((width, rows));
        self.reading.has_more()
    }
}

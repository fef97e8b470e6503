//! The history overlay: a tab's versions, and the diff of the selected one.

use cas_api::VersionInfo;
use ratatui::layout::{Constraint, Layout, Rect};

use crate::{
    page::Canvas,
    picker::{self, when},
    review::Review,
    rows::label,
    theme::Tone,
};

pub struct History {
    /// The tab's versions, newest first.
    versions: Vec<VersionInfo>,
    selected: usize,
    pub change: Option<Review>,
}

impl History {
    pub fn new(mut versions: Vec<VersionInfo>) -> Self {
        versions.reverse();
        Self { versions, selected: 0, change: None }
    }

    pub fn version(&self) -> u64 {
        self.versions.get(self.selected).map_or(1, |info| info.version)
    }

    pub fn go(&mut self, steps: isize) {
        self.selected =
            self.selected.saturating_add_signed(steps).min(self.versions.len().saturating_sub(1));
    }

    pub fn draw(&mut self, area: Rect, canvas: &mut Canvas) {
        let listed = self.versions.len().min(usize::from(area.height) * 2 / 5).max(1) as u16;
        let heights = [Constraint::Length(listed), Constraint::Length(1), Constraint::Fill(1)];
        let [list, rule, rest] = Layout::vertical(heights).areas(area);
        picker::draw_list(list, canvas, self.versions.len(), self.selected, |at| {
            let VersionInfo { version, author, time, note } = &self.versions[at];
            let number = label(&format!("{version:>2} "), Tone::Accent);
            let author = label(&format!(" {author}"), Tone::Text);
            let note = label(&format!(" · {note}"), Tone::Muted);
            [number, label(&when(*time), Tone::Muted), author, note].concat()
        });
        canvas.paint_rule(rule);
        self.change.iter_mut().for_each(|change| change.draw(rest, canvas, false));
    }
}

//! Mouse handling: scrolling, focusing, switching tabs, ticking checkboxes and selecting text.

use crossterm::event::{KeyCode, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::{Focus, Workbench};
use crate::pane::Overlay;

const WHEEL_ROWS: isize = 3;
/// How many columns a click may be from a checkbox and still toggle it.
const BOX_COLUMNS: usize = 3;

/// The clickable areas of the last frame.
#[derive(Default)]
pub(crate) struct ClickAreas {
    pub chat: Rect,
    pub workspace: Rect,
    /// The area of each tab's label, and the tab's index.
    pub labels: Vec<(Rect, usize)>,
}

impl ClickAreas {
    pub fn shows_chat(&self) -> bool {
        !self.chat.is_empty()
    }
}

impl Workbench {
    pub(super) fn on_mouse(&mut self, MouseEvent { kind, column, row, .. }: MouseEvent) {
        self.ui.armed = None;
        let (pointer, targets) = (Position::new(column, row), &self.ui.targets);
        let (in_chat, in_workspace) =
            (targets.chat.contains(pointer), targets.workspace.contains(pointer));
        let label =
            targets.labels.iter().find(|(area, _)| area.contains(pointer)).map(|(_, at)| *at);
        let rows = if kind == MouseEventKind::ScrollUp { -WHEEL_ROWS } else { WHEEL_ROWS };
        if kind == MouseEventKind::Down(MouseButton::Left) {
            self.session.plugin_panes.focused = None;
        }
        let proposal = self.session.question.as_mut().and_then(|it| it.proposal.as_mut());
        if let Some(proposal) =
            proposal.filter(|_| !in_chat && self.ui.focus == Focus::Chat && self.ui.popup.is_none())
        {
            // The tabs are hidden behind it, so nothing may reach them.
            let is_wheel = matches!(kind, MouseEventKind::ScrollUp | MouseEventKind::ScrollDown);
            return proposal.reading.scroll(if is_wheel { rows } else { 0 });
        }
        match kind {
            MouseEventKind::ScrollUp | MouseEventKind::ScrollDown => match self.ui.popup {
                Some(_) => {
                    self.popup_key(if rows < 0 { KeyCode::Up } else { KeyCode::Down }.into())
                }
                None if in_chat => match self.session.plugin_panes.under(pointer) {
                    Some(view) => view.scroll(rows),
                    None => self.session.chat.scroll(rows),
                },
                None => self.scroll_tab(rows),
            },
            _ if self.ui.popup.is_some() || self.ui.line.is_some() => {}
            MouseEventKind::Down(MouseButton::Left) if in_chat || label.is_some() => {
                self.leave_editor();
                self.ui.focus = if in_chat { Focus::Chat } else { Focus::Workspace };
                label.into_iter().for_each(|at| self.switch_to(at));
                if in_chat {
                    self.click_plugin_pane(pointer);
                }
            }
            MouseEventKind::Down(MouseButton::Left) if in_workspace => self.click(pointer),
            MouseEventKind::Drag(MouseButton::Left) => {
                let pane = self.session.panes.current_mut();
                if let Some(pane) = pane.filter(|it| it.editor.is_some() && it.overlay.is_none()) {
                    let at = pane.field.byte_under(pointer);
                    pane.field.anchor = pane.field.anchor.or(Some(pane.field.cursor()));
                    pane.field.go_to(at);
                }
            }
            _ => {}
        }
    }

    fn scroll_tab(&mut self, rows: isize) {
        let Some(pane) = self.session.panes.current_mut() else { return };
        let review = match &mut pane.overlay {
            Some(Overlay::Review(review)) => Some(review),
            Some(Overlay::History(history)) => history.change.as_mut(),
            Some(Overlay::Offer) => pane.offer.as_mut(),
            None => {
                let (page, sheets) = pane.field.view();
                return page.scroll(sheets, rows);
            }
        };
        review.into_iter().for_each(|review| review.scroll(rows));
    }

    fn click(&mut self, pointer: Position) {
        self.ui.focus = Focus::Workspace;
        let pane = self.session.panes.current_mut();
        let Some(pane) = pane.filter(|pane| pane.overlay.is_none()) else { return };
        let at = pane.field.byte_under(pointer);
        if let Some(editor) = &mut pane.editor {
            pane.field.seal();
            pane.field.go_to(at);
            return editor.deselect(&mut pane.field);
        }
        pane.mark(at);
        let (text, is_on_a_row) =
            (pane.field.text(), pane.field.page.shown().any(|(_, y)| y == pointer.y));
        let around = text
            .slice(text.floor(at.saturating_sub(BOX_COLUMNS - 1))..text.floor(at + BOX_COLUMNS));
        if is_on_a_row && ["[ ]", "[x]", "[X]"].iter().any(|mark| around.contains(mark)) {
            self.tick();
        }
    }
}

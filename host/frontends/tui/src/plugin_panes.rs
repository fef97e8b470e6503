//! The panes that plugins show below the chat, and what the user has scrolled, folded and chosen.

mod content;

use cas_api::PluginPane;
use content::Content;
use ratatui::layout::{Position, Rect};

use crate::page::Page;

#[derive(Default)]
pub struct PluginPanes {
    pub all: Vec<PaneView>,
    /// The index of the pane that gets the keys, if any does.
    pub focused: Option<usize>,
}

pub struct PaneView {
    pub declared: PluginPane,
    pub content: Content,
    pub page: Page,
    pub is_folded: bool,
    /// The index of the button that Enter presses.
    pub chosen: Option<usize>,
    /// Where the last frame drew the pane, with its border. It is empty if there was no room.
    pub area: Rect,
}

impl PluginPanes {
    /// Takes the plugins' current panes. One that was there before keeps its state and the focus.
    pub fn update(&mut self, panes: &[PluginPane]) {
        let mut old = std::mem::take(&mut self.all);
        let focused = self.focused.and_then(|at| old.get(at));
        self.focused = focused.and_then(|view| panes.iter().position(|pane| view.shows(pane)));
        for pane in panes {
            let known = old.iter().position(|view| view.shows(pane));
            let mut view = known.map_or_else(|| PaneView::new(pane), |at| old.swap_remove(at));
            view.update(pane);
            self.all.push(view);
        }
    }

    /// Moves the focus to the next pane, or after the last one back to the composer.
    pub fn focus_next(&mut self) {
        let next = self.focused.map_or(0, |at| at + 1);
        self.focused = (next < self.all.len()).then_some(next);
    }

    pub fn focused_mut(&mut self) -> Option<&mut PaneView> {
        self.all.get_mut(self.focused?)
    }

    pub fn under(&mut self, pointer: Position) -> Option<&mut PaneView> {
        self.all.iter_mut().find(|view| view.area.contains(pointer))
    }
}

impl PaneView {
    fn new(pane: &PluginPane) -> Self {
        Self {
            declared: pane.clone(),
            content: Content::new(&pane.widgets),
            page: Page::default(),
            is_folded: false,
            chosen: None,
            area: Rect::ZERO,
        }
    }

    fn shows(&self, pane: &PluginPane) -> bool {
        self.declared.plugin == pane.plugin && self.declared.id == pane.id
    }

    fn update(&mut self, pane: &PluginPane) {
        if self.declared != *pane {
            let content = Content::new(&pane.widgets);
            // A key or a click that was meant for an old button must not press a new one.
            if content.buttons != self.content.buttons {
                (self.chosen, self.area) = (None, Rect::ZERO);
            }
            (self.declared, self.content) = (pane.clone(), content);
        }
    }

    pub fn scroll(&mut self, rows: isize) {
        self.page.scroll(&mut self.content.sheets, rows);
    }

    /// Chooses the next or the previous button, and brings it into view.
    pub fn choose(&mut self, is_forward: bool) {
        let Content { sheets, buttons } = &mut self.content;
        let Some(last) = buttons.len().checked_sub(1) else { return };
        let at = match (self.chosen, is_forward) {
            (Some(at), true) if at < last => at + 1,
            (Some(at), false) if at > 0 => at - 1,
            (_, true) => 0,
            (_, false) => last,
        };
        let (place, _) = self.page.locate(sheets, buttons[at].sheet, buttons[at].bytes.start);
        self.page.reveal(sheets, place);
        (self.chosen, self.is_folded) = (Some(at), false);
    }

    /// Returns the message of the chosen button, unless the pane is folded.
    pub fn chosen_message(&self) -> Option<String> {
        let button = self.content.buttons.get(self.chosen?)?;
        (!self.is_folded).then(|| button.message.clone())
    }

    /// Returns the message of the button that the last frame drew under `pointer`.
    pub fn message_under(&mut self, pointer: Position) -> Option<String> {
        let (Content { sheets, buttons }, area) = (&mut self.content, self.page.area());
        if buttons.is_empty() || !area.contains(pointer) {
            return None;
        }
        let (place, _) = self.page.shown().find(|(_, y)| *y == pointer.y)?;
        let at = self.page.byte_at(sheets, place, usize::from(pointer.x - area.x));
        let button = buttons.iter().find(|it| it.sheet == place.sheet && it.bytes.contains(&at))?;
        Some(button.message.clone())
    }
}

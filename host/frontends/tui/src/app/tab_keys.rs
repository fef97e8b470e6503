//! Key handling for a tab outside the editor, and for its overlays: review, offer and history.

use cas_api::{Action, Author, DraftId, TabAction};
use crossterm::event::{KeyCode, KeyEvent};

use super::{
    Awaited, Focus, Purpose, Workbench,
    keys::{control, vertical_move},
};
use crate::{
    editor::{toggle_checkbox, typing::typed},
    page::Place,
    pane::{Overlay, Pane, PaneSource},
};

impl Workbench {
    pub(super) fn tab_key(&mut self, key: KeyEvent) {
        match (key.code, control(key), self.undecided()) {
            (_, Some('z'), _) => self.act_on_tab(TabAction::Undo),
            (_, Some('y'), _) => self.act_on_tab(TabAction::Redo),
            (_, Some('e'), _) => {
                self.on_tab(TabAction::Export { directory: None, format: None }, |_| Awaited::Note)
            }
            (_, Some('s'), _) => self.act_on_tab(TabAction::SaveFile { file: None, force: false }),
            (_, Some('w'), _) => self.act_on_tab(TabAction::Close),
            (_, Some('d'), _) => self.review(),
            (_, Some('r'), _) => self.show_history(),
            (_, Some('k'), _) => self.copy_tab(),
            (_, Some('g'), _) => self.open_external_editor(),
            (_, Some('u'), _) => {
                self.session.panes.current_mut().into_iter().for_each(Pane::toggle_source)
            }
            (_, Some(_), _) => {}
            (KeyCode::Char('[') | KeyCode::Left, ..) => self.switch_by(-1),
            (KeyCode::Char(']') | KeyCode::Right, ..) => self.switch_by(1),
            (KeyCode::Char('e'), ..) => self.begin_editing(),
            (KeyCode::Char('K' | 'D'), _, Some(draft)) => self.decide_on(draft, key.code),
            (KeyCode::Char('/'), ..) => self.begin_line(Purpose::Find { forward: true }),
            (KeyCode::Char(key @ ('n' | 'N')), ..) if self.ui.search.is_some() => {
                self.find_next(key == 'n')
            }
            (KeyCode::Char(' '), ..) => self.tick(),
            // Move the focus to the chat, so that an `e` in the message does not open the editor.
            _ if typed(key).is_some_and(|letter| letter.is_alphanumeric() || letter == '@') => {
                self.ui.focus = Focus::Chat;
                self.type_in_chat(key);
            }
            (code, ..) if let Some(pane) = self.session.panes.current_mut() => {
                move_marker(pane, code)
            }
            _ => {}
        }
    }

    /// Returns the selected draft if it has finished streaming, or the selected tab's offer.
    fn undecided(&self) -> Option<DraftId> {
        let pane = self.session.panes.current()?;
        match &pane.about {
            PaneSource::Draft { draft, is_streaming } => Some(draft.id).filter(|_| !is_streaming),
            PaneSource::Tab(_) => Some(pane.offer.as_ref()?.offer.as_ref()?.0),
        }
    }

    fn decide_on(&mut self, draft: DraftId, key: KeyCode) {
        let offer =
            self.session.panes.current().and_then(|pane| pane.offer.as_ref()?.offer.as_ref());
        let warning = match offer {
            Some((_, Author::User)) => "You typed these words; D again drops them",
            _ => "D again deletes this text for good",
        };
        if key == KeyCode::Char('K') {
            self.after_typing(Action::KeepDraft(draft), Awaited::Show(None));
        } else if self.is_confirmed(key, warning) {
            self.after_typing(Action::DiscardDraft(draft), Awaited::Status);
        }
    }

    fn switch_by(&mut self, step: isize) {
        let panes = &self.session.panes;
        let at = (panes.selected as isize + step).rem_euclid(panes.all.len().max(1) as isize);
        self.switch_to(at as usize);
    }

    pub(super) fn switch_to(&mut self, at: usize) {
        self.session.panes.selected = at;
        if self.session.panes.current().is_some_and(|pane| pane.tab().is_some()) {
            self.act_on_tab(TabAction::Select);
        }
    }

    pub(super) fn tick(&mut self) {
        let pane = self.session.panes.current_mut();
        let Some(pane) = pane.filter(|pane| pane.overlay.is_none()) else { return };
        let Some(tab) = pane.tab() else { return };
        let is_prose = tab.kind != cas_api::Kind::Code;
        let at = pane.marked();
        pane.autosave.continues = false;
        if !(is_prose && toggle_checkbox(&mut pane.field, at)) {
            self.say("Space ticks a list item; Up and Down choose one");
        }
    }

    /// Handles a key for the overlay. Returns whether it was consumed, as all are while editing.
    pub(super) fn overlay_key(&mut self, key: KeyEvent) -> bool {
        let (is_busy, undecided) = (self.session.turn.is_some(), self.undecided());
        let Some(pane) = self.session.panes.current_mut() else { return false };
        let (is_editing, is_offer) =
            (pane.editor.is_some(), matches!(pane.overlay, Some(Overlay::Offer)));
        let (step, pages) = vertical_move(key);
        let review = match &mut pane.overlay {
            None => return false,
            Some(Overlay::History(history)) if step != 0 || key.code == KeyCode::Enter => {
                history.go(step);
                let version = history.version();
                if step == 0 {
                    pane.overlay = None;
                    self.act_on_tab(TabAction::Restore(version));
                } else {
                    let action = TabAction::Compare { from: None, to: Some(version) };
                    self.on_tab(action, Awaited::Version);
                }
                return true;
            }
            Some(Overlay::History(history)) => history.change.as_mut().filter(|_| pages != 0),
            Some(Overlay::Review(review)) => Some(review),
            Some(Overlay::Offer) => pane.offer.as_mut(),
        };
        match (key.code, review, undecided) {
            (KeyCode::Up | KeyCode::Down, Some(review), _) => review.go(step),
            (KeyCode::PageUp | KeyCode::PageDown, Some(review), _) => {
                review.scroll(pages * review.stride())
            }
            (code, Some(review), _)
                if key == KeyEvent::from(KeyCode::Char(if is_offer { ' ' } else { 'x' }))
                    || (code == KeyCode::Delete && !is_offer) =>
            {
                let (at, action) = (review.selected, review.decide());
                review.go(isize::from(!is_offer));
                action
                    .into_iter()
                    .for_each(|action| self.on_tab(action, |tab| Awaited::Decision(tab, at)));
            }
            (KeyCode::Char('K' | 'D'), _, Some(offer)) if is_offer => {
                self.decide_on(offer, key.code)
            }
            (KeyCode::Enter | KeyCode::Char('e'), Some(review), _)
                if !is_editing && control(key).is_none() =>
            {
                let at = pane.field.text().start_of(review.line());
                pane.overlay = None;
                pane.mark(at);
                return key.code == KeyCode::Enter;
            }
            (KeyCode::Enter, ..) => pane.overlay = None,
            (KeyCode::Esc, ..) if is_editing || !is_busy => pane.overlay = None,
            _ if matches!(control(key), Some('d' | 'o')) => self.review(),
            _ => return is_editing,
        }
        true
    }
}

fn move_marker(pane: &mut Pane, key: KeyCode) {
    let (marker, (page, sheets)) = (pane.marker, pane.field.view());
    let rows = match key {
        KeyCode::Up => -1,
        KeyCode::Down => 1,
        KeyCode::PageUp => -page.stride(),
        KeyCode::PageDown => page.stride(),
        _ => 0,
    };
    if rows.abs() > 1 {
        page.scroll(sheets, rows);
    }
    pane.marker = match key {
        KeyCode::Home => Place::default(),
        KeyCode::End => page.end(sheets),
        _ if rows == 0 => return,
        _ => page.step(sheets, marker, rows),
    };
    page.reveal(sheets, pane.marker);
    if rows > 0 && page.step(sheets, pane.marker, 1) == pane.marker || key == KeyCode::End {
        page.follow();
    }
}

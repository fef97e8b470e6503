//! Routes each key to a part of the screen, and handles the global keys.

use std::time::Instant;

use cas_api::SessionChoice;
use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::{Focus, Popup, TerminalAction, Workbench};
use crate::{editor::typing::TOO_LONG, input::leading_paste};

/// Returns the key's character if Ctrl is its only modifier.
pub(super) fn control(key: KeyEvent) -> Option<char> {
    key.code.as_char().filter(|_| key.modifiers == KeyModifiers::CONTROL)
}

/// Returns the rows and the pages that an arrow or page key moves by. Upwards is negative.
pub(super) fn vertical_move(key: KeyEvent) -> (isize, isize) {
    let direction = |down, up| isize::from(key.code == down) - isize::from(key.code == up);
    (direction(KeyCode::Down, KeyCode::Up), direction(KeyCode::PageDown, KeyCode::PageUp))
}

impl Workbench {
    /// Handles a batch of terminal events that arrived together.
    pub fn on_input(&mut self, mut events: &[Event]) {
        // The number of upcoming events that are known not to start a paste.
        let mut typed = 0;
        while let [event, rest @ ..] = events
            && !self.is_quitting
        {
            let is_tab = event.as_key_event().is_some_and(|key| key.code == KeyCode::Tab);
            let editor = self.session.panes.current().and_then(|it| it.editor.as_ref());
            let is_command = editor.is_some_and(|it| !it.takes_text());
            let is_for_text = self.ui.popup.is_none()
                && self.ui.line.is_none()
                && !is_command
                && (self.session.panes.is_editing() || (self.ui.focus == Focus::Chat && !is_tab));
            if typed == 0 && is_for_text {
                match leading_paste(events) {
                    Ok((text, count)) => {
                        self.on_paste(&text);
                        events = &events[count..];
                        continue;
                    }
                    Err(count) => typed = count,
                }
            }
            match event {
                Event::Key(key) => self.on_key(*key),
                Event::Paste(text) => self.on_paste(text),
                Event::Mouse(mouse) => self.on_mouse(*mouse),
                Event::FocusGained => self.ui.has_terminal_focus = true,
                Event::FocusLost => self.ui.has_terminal_focus = false,
                _ => {}
            }
            (events, typed) = (rest, typed.saturating_sub(1));
        }
        self.advance(Instant::now());
    }

    fn on_paste(&mut self, text: &str) {
        let first_line = text.lines().next().unwrap_or_default();
        if let Some(popup) = &mut self.ui.popup {
            popup.paste(first_line);
            return self.popup_changed();
        }
        if let Some(line) = &mut self.ui.line {
            line.field.paste(first_line);
            return self.line_changed();
        }
        let fits = match self.session.panes.current_mut().filter(|pane| pane.editor.is_some()) {
            Some(pane) if pane.overlay.is_some() => return,
            Some(pane) => pane.field.paste(text),
            None => {
                (self.ui.focus, self.session.plugin_panes.focused) = (Focus::Chat, None);
                self.ui.composer.paste(text)
            }
        };
        if !fits {
            self.say(TOO_LONG);
        }
    }

    pub(super) fn on_key(&mut self, key: KeyEvent) {
        self.ui.status = None;
        self.ui.armed.take_if(|armed| *armed != key.code);
        // Esc and Tab that arrive together, as they may over a network, read as Alt+Tab.
        if key.code == KeyCode::Tab && key.modifiers == KeyModifiers::ALT {
            self.on_key(KeyCode::Esc.into());
            return self.on_key(KeyCode::Tab.into());
        }
        match (key.code, control(key)) {
            (_, Some('l')) => self.terminal_actions.push(TerminalAction::Repaint),
            _ if self.ui.popup.is_some() => self.popup_key(key),
            (KeyCode::F(1), _) => self.ui.popup = Some(Popup::keys()),
            _ if self.ui.line.is_some() => self.line_key(key),
            _ if self.ui.focus == Focus::Workspace && self.overlay_key(key) => {}
            _ if self.session.panes.is_editing() => self.editor_key(key),
            (KeyCode::F(2), _) => self.focus_plugin_pane(),
            _ if self.plugin_pane_key(key) => {}
            _ if self.answer_key(key) => {}
            _ if self.ui.focus == Focus::Chat && self.completion_key(key) => {}
            (KeyCode::Esc, _) | (_, Some('c')) if self.session.turn.is_some() => self.stop(),
            (KeyCode::Esc, _) => {
                self.ui.search = None;
                self.session.panes.current_mut().into_iter().for_each(|pane| pane.overlay = None);
            }
            (_, Some('c')) if self.ui.composer.is_empty() && self.ui.attachments.is_empty() => {
                self.is_quitting = true
            }
            (_, Some('c')) => {
                self.ui.composer.take_into_history();
                self.ui.attachments.clear();
                self.say("Up brings the text back; Ctrl+C again quits");
            }
            (_, Some('n')) => self.new_session(),
            (_, Some('p')) => self.pick_session(),
            (KeyCode::BackTab, _) => self.toggle_agent(),
            (KeyCode::Tab, _) => {
                self.ui.focus =
                    if self.ui.focus == Focus::Chat { Focus::Workspace } else { Focus::Chat };
            }
            _ if self.bound_key(key) => {}
            _ if self.ui.focus == Focus::Chat => self.chat_key(key),
            _ => self.tab_key(key),
        }
    }

    pub(super) fn new_session(&mut self) {
        self.ui.focus = Focus::Chat;
        self.say("New session; Ctrl+P lists the others");
        if self.open(SessionChoice::New, None) {
            self.set_mode(self.session.mode.agent.then_some(true), self.options.autonomy);
        }
    }

    /// Returns whether `key` was pressed twice in a row. The first press shows `warning`.
    pub(super) fn is_confirmed(&mut self, key: KeyCode, warning: &str) -> bool {
        let is_second = self.ui.armed.take() == Some(key);
        if !is_second {
            self.ui.armed = Some(key);
            self.say(warning);
        }
        is_second
    }
}

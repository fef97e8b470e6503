//! Which part of the screen a key is for, and the keys that work in every part.

use std::time::Instant;

use cas_api::{Action, SessionChoice};
use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::{Chore, Focus, Popup, Workbench};
use crate::{editor::typing::TOO_LONG, input::leading_paste, question::Response};

/// The letter that is pressed with Ctrl.
pub(super) fn control(key: KeyEvent) -> Option<char> {
    key.code.as_char().filter(|_| key.modifiers == KeyModifiers::CONTROL)
}

impl Workbench {
    /// Takes the events that came together.
    pub fn on_input(&mut self, mut events: &[Event]) {
        // How many of the next events are known to start no paste.
        let mut typed = 0;
        while let [event, rest @ ..] = events
            && !self.is_quitting
        {
            let is_tab = event.as_key_event().is_some_and(|key| key.code == KeyCode::Tab);
            let is_command = self
                .session
                .panes
                .current()
                .and_then(|it| it.editor.as_ref())
                .is_some_and(|it| !it.takes_text());
            let is_for_text = self.desk.popup.is_none()
                && self.desk.line.is_none()
                && !is_command
                && (self.session.panes.is_editing() || (self.desk.focus == Focus::Chat && !is_tab));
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
                _ => {}
            }
            (events, typed) = (rest, typed.saturating_sub(1));
        }
        self.advance(Instant::now());
    }

    fn on_paste(&mut self, text: &str) {
        let first_line = text.lines().next().unwrap_or_default();
        if let Some(popup) = &mut self.desk.popup {
            popup.paste(first_line);
            return self.popup_changed();
        }
        if let Some(line) = &mut self.desk.line {
            line.field.paste(first_line);
            return self.line_changed();
        }
        match self.session.panes.current_mut().filter(|pane| pane.editor.is_some()) {
            Some(pane) if pane.cover.is_some() => {}
            Some(pane) => {
                if !pane.field.paste(text) {
                    self.say(TOO_LONG);
                }
            }
            None => {
                self.desk.focus = Focus::Chat;
                if !self.desk.composer.paste(text) {
                    self.say(TOO_LONG);
                }
            }
        }
    }

    pub(super) fn on_key(&mut self, key: KeyEvent) {
        self.desk.status = None;
        self.desk.armed.take_if(|armed| *armed != key.code);
        // Esc and Tab that arrive together, as they may over a network, read as Alt+Tab.
        if key.code == KeyCode::Tab && key.modifiers == KeyModifiers::ALT {
            self.on_key(KeyCode::Esc.into());
            return self.on_key(KeyCode::Tab.into());
        }
        match (key.code, control(key)) {
            (_, Some('l')) => self.chores.push(Chore::Repaint),
            _ if self.desk.popup.is_some() => self.popup_key(key),
            (KeyCode::F(1), _) => self.desk.popup = Some(Popup::keys()),
            _ if self.desk.line.is_some() => self.line_key(key),
            _ if self.desk.focus == Focus::Workspace && self.cover_key(key) => {}
            _ if self.session.panes.is_editing() => self.editor_key(key),
            _ if self.answer_key(key) => {}
            _ if self.desk.focus == Focus::Chat && self.completion_key(key) => {}
            (KeyCode::Esc, _) | (_, Some('c')) if self.session.turn.is_some() => self.stop(),
            (KeyCode::Esc, _) => {
                self.desk.search = None;
                self.session.panes.current_mut().into_iter().for_each(|pane| pane.cover = None);
            }
            (_, Some('c')) if self.desk.composer.is_empty() && self.desk.attachments.is_empty() => {
                self.is_quitting = true
            }
            (_, Some('c')) => {
                let typed = self.desk.composer.take();
                self.desk.composer.remember(&typed);
                self.desk.attachments.clear();
                self.say("Up brings the text back; Ctrl+C again quits");
            }
            (_, Some('n')) => self.new_session(),
            (_, Some('p')) => self.pick_session(),
            (KeyCode::BackTab, _) => self.toggle_agent(),
            (KeyCode::Tab, _) => {
                self.desk.focus =
                    if self.desk.focus == Focus::Chat { Focus::Workspace } else { Focus::Chat };
            }
            _ if self.desk.focus == Focus::Chat => self.chat_key(key),
            _ => self.tab_key(key),
        }
    }

    /// Returns whether the key was for the question.
    fn answer_key(&mut self, key: KeyEvent) -> bool {
        let Some(asking) = self.session.question.as_mut().filter(|_| key.modifiers.is_empty())
        else {
            return false;
        };
        asking.is_interrupting &= !self.desk.composer.is_empty();
        // Words that were being typed when the question came go on as a message.
        if asking.is_interrupting && key.code == KeyCode::Enter {
            return false;
        }
        // On a narrow screen it is out of sight from the tabs.
        if self.desk.focus == Focus::Workspace && !self.desk.targets.shows_chat() {
            return false;
        }
        match asking.on_key(key.code, &self.desk.composer.text()) {
            Response::Pass => return false,
            Response::Moved => {}
            Response::NotYet(why) => {
                self.desk.composer.take();
                self.say(why);
            }
            Response::Answer(choice, reason) => {
                self.desk.composer.take();
                self.requests.send(Action::Answer { question: asking.question.id, choice, reason });
                self.session.question = None;
            }
        }
        true
    }

    pub(super) fn new_session(&mut self) {
        self.desk.focus = Focus::Chat;
        self.say("New session; Ctrl+P lists the others");
        if self.open(SessionChoice::New, None) {
            self.set_mode(self.session.mode.agent.then_some(true), self.options.autonomy);
        }
    }

    /// Returns whether this is the second press in a row. The first only warns.
    pub(super) fn is_confirmed(&mut self, key: KeyCode, warning: &str) -> bool {
        let is_second = self.desk.armed.take() == Some(key);
        if !is_second {
            self.desk.armed = Some(key);
            self.say(warning);
        }
        is_second
    }
}

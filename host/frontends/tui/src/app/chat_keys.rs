//! Key handling for the chat: typing, completing and sending a message.

use cas_api::Action;
use crossterm::event::{KeyCode, KeyEvent};

use super::{Awaited, Message, TerminalAction, Workbench, keys::control};
use crate::{
    Theme,
    composer::{Completion, Query},
};

/// The commands that force a message's intent, each with its description.
pub(super) const SEND_AS: [(&str, &str); 5] = [
    ("/edit", "an edit of the selected tab"),
    ("/doc", "a new document"),
    ("/list", "a new list"),
    ("/code", "new code"),
    ("/chat", "chat"),
];

impl Workbench {
    pub(super) fn chat_key(&mut self, key: KeyEvent) {
        let stride = self.session.chat.page.stride();
        match (key.code, control(key)) {
            (KeyCode::Enter, _) if key.modifiers.is_empty() => self.submit(),
            (KeyCode::Up, _) if self.ui.composer.is_empty() && self.recall_held() => {}
            (KeyCode::PageUp, _) => self.session.chat.scroll(-stride),
            (KeyCode::PageDown, _) => self.session.chat.scroll(stride),
            (_, Some('o')) => self.session.chat.toggle_folds(),
            (_, Some('z')) => self.terminal_actions.push(TerminalAction::Suspend),
            (_, Some('t')) => self.pick_intent(),
            (_, Some('r')) => match self.other_intent() {
                Some((command, _)) => self.send_again_as(command),
                None => self.say("There is no message to send again"),
            },
            (_, Some('g')) => {
                let (text, extension) = (self.ui.composer.text(), "md".into());
                self.terminal_actions.push(TerminalAction::Edit { tab: None, text, extension });
            }
            _ => self.type_in_chat(key),
        }
    }

    pub(super) fn type_in_chat(&mut self, key: KeyEvent) {
        let sign = |app: &Self| {
            Completion::word(&app.ui.composer.field).map(|(sign, bytes)| (sign, bytes.start))
        };
        let before = sign(self);
        self.ui.composer.completion = None;
        if !self.ui.composer.on_key(key, &mut self.ui.clipboard) {
            return;
        }
        // Request a fresh list for each new word, and use the old list until it arrives.
        match sign(self).filter(|now| Some(*now) != before) {
            Some(('/', _)) => self.ask(Action::ListCommands, Awaited::Commands),
            Some(_) => self.ask(Action::ListFiles, Awaited::Files),
            None => {}
        }
        self.refresh_completion();
    }

    pub(super) fn refresh_completion(&mut self) {
        // An answer is taken as it is typed, even if it looks like a command.
        if self.session.is_asked_for_text() {
            self.ui.composer.completion = None;
            return;
        }
        let tabs = self.session.panes.all.iter().filter_map(|pane| Some(pane.tab()?.title.clone()));
        self.ui.sources.tabs = tabs.collect();
        self.ui.sources.themes = Theme::all(&self.session.state.extensions.themes);
        self.ask_for_suggestions();
        self.ui.composer.completion = Completion::at(&self.ui.composer.field, &self.ui.sources);
    }

    /// Handles a key in the completion menu. Returns whether the key was consumed.
    pub(super) fn completion_key(&mut self, key: KeyEvent) -> bool {
        let composer = &mut self.ui.composer;
        let Some(completion) = composer.completion.as_mut().filter(|_| key.modifiers.is_empty())
        else {
            return false;
        };
        match key.code {
            KeyCode::Up | KeyCode::Down => {
                completion.picker.go(if key.code == KeyCode::Up { -1 } else { 1 });
                completion.is_complete = false;
            }
            KeyCode::Enter if completion.is_complete => return false,
            KeyCode::Tab | KeyCode::Enter => {
                let is_mention = Completion::word(&composer.field).is_some_and(|it| it.0 == '@');
                completion.accept(&mut composer.field);
                composer.completion = None;
                // Enter also sends the message, unless a trailing space shows that more follows.
                if key.code == KeyCode::Enter && !is_mention && !composer.text().ends_with(' ') {
                    return false;
                }
                let word = Completion::word(&composer.field);
                if word.is_some_and(|(sign, bytes)| sign == ' ' && bytes.is_empty()) {
                    self.ask(Action::ListFiles, Awaited::Files);
                }
                let query = Query::at(&self.ui.composer.field, &self.ui.sources);
                if query.is_some_and(|query| query.typed.is_empty()) {
                    self.refresh_completion();
                }
            }
            KeyCode::Esc => composer.completion = None,
            _ => return false,
        }
        true
    }

    fn submit(&mut self) {
        let text = self.ui.composer.take();
        if !text.trim().is_empty() {
            self.ui.composer.remember(&text);
            if !self.front_end_command(text.trim()) {
                self.send(text);
            }
        }
    }

    pub(super) fn send(&mut self, text: String) {
        // A command that calls no model leaves the attachments for the next message.
        let is_for_a_model = !text.starts_with('/')
            || ["/agent", "/plan"].iter().any(|command| without(command, &text).is_some())
            || SEND_AS.iter().any(|(command, _)| without(command, &text).is_some());
        let files =
            if is_for_a_model { std::mem::take(&mut self.ui.attachments) } else { Vec::new() };
        self.session.queue.push_back(Message { text, files, ..Message::default() });
        self.session.chat.page.follow();
    }

    /// Returns the command and label of the next likeliest intent for the last message.
    pub(crate) fn other_intent(&self) -> Option<(&'static str, &'static str)> {
        let has_tab = self.session.panes.current().is_some_and(|pane| pane.tab().is_some());
        Some(match self.session.last_intent.as_deref()? {
            "chat" if has_tab => ("/edit", "edit"),
            "chat" => ("/doc", "document"),
            _ => ("/chat", "chat"),
        })
    }

    /// Resends the last message with `command` as its intent, cancelling the reply in progress.
    pub(super) fn send_again_as(&mut self, command: &str) {
        let Some(last) = self.session.last_sent.clone() else { return };
        let words = SEND_AS.iter().find_map(|(command, _)| without(command, &last.text));
        let words = words.unwrap_or(&last.text);
        let own = last.tab.as_ref().and_then(|tab| words.strip_prefix(&format!("{tab}: ")));
        let message = Message { text: format!("{command} {}", own.unwrap_or(words)), ..last };
        if let Some(turn) = &self.session.turn {
            self.requests.send(Action::Withdraw(turn.id));
        }
        self.session.queue.push_front(message);
        self.session.chat.page.follow();
    }
}

fn without<'t>(command: &str, text: &'t str) -> Option<&'t str> {
    text.strip_prefix(command)?.strip_prefix(char::is_whitespace)
}

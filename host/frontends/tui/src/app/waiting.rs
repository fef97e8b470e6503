//! Sends messages, and handles those that wait in the engine's queue and never begin.

use cas_api::{Action, Code, Error, Outcome, Prompt, RequestId, Selection, Update};

use super::{Message, Workbench, Writing};

impl Workbench {
    pub(super) fn send_now(&mut self, message: Message) {
        let Message { text, files, tab, passage } = message.clone();
        let prompt = Prompt {
            text,
            history: true,
            selected: tab.map(Selection::Tab).or_else(|| self.selection_for_next()),
            passage,
            files,
            attended: true,
            steer: true,
            workbench: std::mem::take(&mut self.session.keeps_to_workbench),
            ..Prompt::default()
        };
        let id = self.requests.send(Action::Send(prompt));
        let begins = self.session.turn.is_none() && self.session.sent.is_empty();
        self.session.sent.push((id, message.clone()));
        if begins {
            self.fold(Some(id), &Update::Began { text: message.text });
        }
    }

    /// Returns the visible tab, which the next message is about. If an earlier message is writing
    /// it or may create another, returns `None`, so that the engine uses the tab active by then.
    fn selection_for_next(&self) -> Option<Selection> {
        let shown = self.session.panes.current()?.selection();
        let Some(turn) = &self.session.turn else {
            return self.session.sent.is_empty().then_some(shown);
        };
        let is_behind_others = self.session.sent.iter().any(|(id, _)| *id != turn.id);
        let is_settled = match &turn.writing {
            Writing::Reply => matches!(&*turn.intent, "chat" | "run" | "agent"),
            Writing::NewTab => shown != Selection::Draft(turn.id),
            Writing::Edit(..) => true,
        };
        (is_settled && !is_behind_others).then_some(shown)
    }

    pub(super) fn own_message(&self, request: RequestId) -> Option<&Message> {
        self.session.sent.iter().find(|(id, _)| *id == request).map(|(_, message)| message)
    }

    /// Cancels the running and waiting messages. This client's waiting ones return to the composer.
    pub(super) fn stop(&mut self) {
        self.session.stopped = self.session.sent.iter().map(|(id, _)| *id).collect();
        self.requests.send(Action::Cancel);
        for message in std::mem::take(&mut self.session.queue) {
            self.take_back_message(message);
        }
    }

    /// Handles the result of one of this client's messages that ended without having begun.
    pub(super) fn on_unbegun(&mut self, request: RequestId, result: Result<Outcome, Error>) {
        let sent = self.session.sent.extract_if(.., |(id, _)| *id == request).next();
        let (Some((_, message)), Err(error)) = (sent, result) else { return };
        if error.code == Code::NotSent && self.session.stopped.contains(&request) {
            self.requests.send(Action::Withdraw(request));
            self.take_back_message(message);
        } else if error.code == Code::NotSent {
            self.say("Queued messages were not sent; Up recalls them");
        } else if error.kind != cas_api::ErrorKind::Cancelled {
            self.show_error(&error.hint("The message was not sent; Up recalls it."));
        }
    }

    /// Moves the last held message to the composer. Returns whether there was one.
    pub(super) fn recall_held(&mut self) -> bool {
        let Some(at) = self.session.state.waiting.iter().rposition(|it| it.is_held) else {
            return false;
        };
        let held = self.session.state.waiting.remove(at);
        self.requests.send(Action::Withdraw(held.request));
        self.ui.composer.remember(&held.text);
        self.take_back_message(Message { text: held.text, ..Message::default() });
        true
    }

    fn take_back_message(&mut self, Message { text, files, .. }: Message) {
        let typed = self.ui.composer.take();
        self.ui.composer.paste(&if typed.is_empty() { text } else { format!("{typed}\n{text}") });
        self.ui.attachments.extend(files);
    }
}

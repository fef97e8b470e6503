//! What a client hears of the others that share its session, and of a fresh start.

use cas_api::{Exchange, Message, RequestId, Role};

use super::{Turn, Workbench};

impl Workbench {
    /// The tabs stay, with any typing that is not stored yet.
    pub(super) fn on_reset(&mut self, is_served: bool) {
        let session = &mut self.session;
        (session.chat, session.turn, session.question) = Default::default();
        session.panes.all.retain(|pane| !pane.is_streaming());
        (self.is_served, self.jobs, self.goals) = (is_served, Vec::new(), Vec::new());
    }

    /// A message of this client's that has to wait for it begins in its own time.
    pub(super) fn on_began(&mut self, request: RequestId, text: String) {
        if self.session.turn.as_ref().is_none_or(|turn| turn.id != request) {
            let messages = vec![Message { role: Role::User, text }];
            self.session.chat.settle(&Exchange { number: 0, request, messages });
            (self.session.turn, self.session.last_intent) = (Some(Turn::new(request)), None);
            self.session.last_sent =
                self.own_message(request).cloned().or(self.session.last_sent.take());
        }
    }

    pub(super) fn is_others_turn(&self) -> bool {
        self.session.turn.as_ref().is_some_and(|turn| self.own_message(turn.id).is_none())
    }

    /// A yes that is half typed must not go to the next question.
    pub(super) fn on_answered(&mut self, question: u64) {
        if let Some(asking) = self.session.question.take_if(|it| it.question.id == question) {
            if !asking.is_interrupting {
                let typed = self.ui.composer.take();
                self.ui.composer.remember(&typed);
            }
            self.say("Another client has answered");
        }
    }
}

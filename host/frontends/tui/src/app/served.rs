//! Handles what other clients of the same session do, and a reconnection to the backend.

use super::Workbench;

impl Workbench {
    /// Forgets the chat before a snapshot. The tabs stay, with any typing that is not stored yet.
    pub(super) fn on_reset(&mut self, is_served: bool) {
        let session = &mut self.session;
        (session.chat, session.turn, session.question) = Default::default();
        session.panes.all.retain(|pane| !pane.is_streaming());
        (self.is_served, self.jobs, self.goals) = (is_served, Vec::new(), Vec::new());
    }

    pub(super) fn is_others_turn(&self) -> bool {
        self.session.turn.as_ref().is_some_and(|turn| self.own_message(turn.id).is_none())
    }

    /// Closes the question, and clears a half-typed answer so that it cannot go to the next one.
    pub(super) fn on_answered(&mut self) {
        if let Some(asking) = self.session.question.take() {
            if !asking.is_interrupting {
                self.ui.composer.take_into_history();
            }
            self.say("Another client has answered");
        }
    }
}

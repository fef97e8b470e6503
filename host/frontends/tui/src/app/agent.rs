//! The session's mode: whether messages go to the agent, and with which autonomy.

use cas_api::{Action, Autonomy, Code, Error, Mode};

use super::{Awaited, Focus, Workbench};

impl Workbench {
    pub(super) fn set_mode(&mut self, agent: Option<bool>, autonomy: Option<Autonomy>) {
        if agent.is_some() || autonomy.is_some() {
            self.after_typing(Action::SetMode { agent, autonomy }, Awaited::Mode(autonomy));
        }
    }

    pub(super) fn on_mode(&mut self, mode: Mode) {
        let session = &mut self.session;
        let is_from_another = session.knows_mode && session.sent.is_empty();
        let turns_on = mode.agent && !session.mode.agent;
        session.keeps_to_workbench |= turns_on && is_from_another && !self.ui.composer.is_empty();
        (session.mode, session.knows_mode, self.ui.routed) = (mode, true, None);
    }

    pub(super) fn toggle_agent(&mut self) {
        // A second press may come before the engine has confirmed the first.
        let is_kept_from_it = std::mem::take(&mut self.session.keeps_to_workbench);
        self.session.mode.agent = is_kept_from_it || !self.session.mode.agent;
        self.set_mode(Some(self.session.mode.agent), None);
        (self.ui.focus, self.ui.routed) = (Focus::Chat, None);
        match self.session.mode.agent {
            true => self.say(format!("The agent {}", self.session.mode.autonomy.meaning())),
            false => self.say("Messages go to the workbench"),
        }
    }

    pub(super) fn set_autonomy(&mut self, word: &str) {
        match word.parse::<Autonomy>() {
            _ if word.is_empty() => self.tell_autonomy(self.session.mode.autonomy),
            Ok(level) => self.set_mode(None, Some(level)),
            Err(why) => self.show_error(&Error::usage(Code::Command, why)),
        }
    }

    /// Handles an autonomy level that the engine has accepted. New sessions start with it too.
    pub(super) fn on_autonomy(&mut self, level: Autonomy) {
        if self.options.autonomy.replace(level) != Some(level) {
            self.tell_autonomy(level);
        }
    }

    fn tell_autonomy(&mut self, level: Autonomy) {
        self.say(format!("{level}: the agent {}", level.meaning()));
    }
}

//! The agent's mode, and words for it while it works.

use cas_api::{Action, Autonomy, Error, RequestId};

use super::{Awaited, Focus, Message, Workbench};

impl Workbench {
    pub(super) fn toggle_agent(&mut self) {
        self.options.agent ^= true;
        (self.desk.focus, self.desk.routed) = (Focus::Chat, None);
        match self.options.agent {
            true => self.say(format!("The agent {}", self.options.autonomy.meaning())),
            false => self.say("Messages go to the workbench"),
        }
    }

    pub(super) fn set_autonomy(&mut self, word: &str) {
        match if word.is_empty() { Ok(self.options.autonomy) } else { word.parse::<Autonomy>() } {
            Ok(_) if self.session.turn.as_ref().is_some_and(|turn| turn.intent == "agent") => {
                self.say("The agent keeps its level while it works; Esc stops it")
            }
            Ok(level) => {
                self.options.autonomy = level;
                self.say(format!("{level}: the agent {}", level.meaning()));
            }
            Err(why) => self.complain(&Error::usage("command", why)),
        }
    }

    /// Returns whether the agent is at work, and the text is for it.
    pub(super) fn steer(&mut self, text: &str) -> bool {
        let is_at_work = self.session.turn.as_ref().is_some_and(|turn| turn.intent == "agent");
        let steers = is_at_work
            && self.options.agent
            && !text.starts_with('/')
            && self.desk.attachments.is_empty();
        if steers {
            let id = self.requests.send(Action::Steer(text.to_owned()));
            self.awaited.insert(id, Awaited::Steer);
            self.session.steering.push((id, text.to_owned()));
        }
        steers
    }

    /// Words that came too late are the next message.
    pub(super) fn on_steered(&mut self, request: RequestId, is_taken: bool) {
        for (_, text) in self.session.steering.extract_if(.., |(id, _)| *id == request) {
            self.session.queue.extend((!is_taken).then(|| Message { text, ..Message::default() }));
        }
    }
}

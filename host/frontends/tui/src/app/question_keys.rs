//! Key handling for the open question, and for the change that it is about.

use cas_api::{Action, Code, Error};
use crossterm::event::{KeyCode, KeyEvent};

use super::{Focus, TerminalAction, Workbench, keys::control};
use crate::{external, question::Response};

impl Workbench {
    /// Handles a key for the open question. Returns whether the key was consumed.
    pub(super) fn answer_key(&mut self, key: KeyEvent) -> bool {
        if self.ui.focus == Focus::Chat && self.proposal_key(key) {
            return true;
        }
        let Some(asking) = self.session.question.as_mut().filter(|_| key.modifiers.is_empty())
        else {
            return false;
        };
        asking.is_interrupting &= !self.ui.composer.is_empty();
        // Text that was typed before the question arrived is sent as a message, not an answer.
        if asking.is_interrupting && key.code == KeyCode::Enter {
            return false;
        }
        // On a narrow screen, the question is hidden while the tabs have the focus.
        // A proposed change is hidden then on any screen.
        if self.ui.focus == Focus::Workspace
            && (!self.ui.targets.shows_chat() || asking.proposal.is_some())
        {
            return false;
        }
        let response = asking.on_key(key.code, &self.ui.composer.text());
        match response {
            Response::Pass => return false,
            Response::Answer(..) if asking.is_interrupting => {}
            Response::NotYet(_) | Response::Answer(..) => drop(self.ui.composer.take()),
            Response::Moved => {}
        }
        self.respond(response, None);
        true
    }

    /// Plain letters act only after Tab, so that words meant for the composer cannot approve anything.
    fn proposal_key(&mut self, key: KeyEvent) -> bool {
        let Some(asking) = &mut self.session.question else { return false };
        let accepted = asking.choose(0);
        // While the user types, Ctrl+Y is the composer's own key.
        let is_typing = asking.is_interrupting || !self.ui.composer.is_empty();
        let Some(proposal) = &mut asking.proposal else { return false };
        match key.code {
            _ if control(key) == Some('y') && (proposal.has_focus || !is_typing) => {
                self.respond(accepted, None)
            }
            KeyCode::Tab if self.ui.composer.completion.is_none() => {
                // The second Tab goes on to the tabs.
                proposal.has_focus ^= true;
                return proposal.has_focus;
            }
            _ if !proposal.has_focus || control(key).is_some() => return false,
            KeyCode::Esc => proposal.has_focus = false,
            KeyCode::Enter | KeyCode::Char('y') => self.respond(accepted, None),
            KeyCode::Char('n') => self.respond(Response::Answer(None, None), None),
            KeyCode::Char('j') => proposal.select(1),
            KeyCode::Char('k') => proposal.select(-1),
            KeyCode::Down => proposal.reading.scroll(1),
            KeyCode::Up => proposal.reading.scroll(-1),
            KeyCode::Char('x' | ' ') => proposal.toggle(),
            KeyCode::Char('e') => {
                let extension = std::path::Path::new(proposal.name()).extension();
                let extension = extension.map_or("txt".into(), |it| it.to_string_lossy().into());
                let (question, text) = (asking.question.id, proposal.text());
                self.terminal_actions.push(TerminalAction::Revise { question, text, extension });
            }
            other => _ = asking.turn_page(other),
        }
        true
    }

    /// Accepts the proposal as the user has edited it. An unchanged text leaves the question open.
    pub(crate) fn on_revised(
        &mut self,
        question: u64,
        before: &str,
        edited: Result<String, String>,
    ) {
        let is_open = self.session.question.as_ref().is_some_and(|it| it.question.id == question);
        match edited {
            Err(why) => self.show_error(&Error::failed(Code::Editor, why)),
            Ok(text) if text == before => self.say("Nothing was changed"),
            Ok(text) if !is_open => {
                let why = external::rescue(&text, "the question has closed meanwhile");
                self.show_error(&Error::failed(Code::Editor, why));
            }
            Ok(text) => self.respond(Response::Answer(Some(0), None), Some(text)),
        }
    }

    fn respond(&mut self, response: Response, edited: Option<String>) {
        match response {
            Response::Pass | Response::Moved => {}
            Response::NotYet(why) => self.say(why),
            Response::Answer(choice, reason) => {
                let Some(asking) = self.session.question.take() else { return };
                let revision =
                    edited.or_else(|| asking.proposal?.revision()).filter(|_| choice.is_some());
                self.requests.send(Action::Answer {
                    question: asking.question.id,
                    choice,
                    reason,
                    revision,
                });
            }
        }
    }
}

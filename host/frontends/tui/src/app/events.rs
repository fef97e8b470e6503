//! What the engine's events do to the screen.

use std::time::Instant;

use cas_api::{
    Action, Code, Ending, Error, ErrorKind, Event, Exchange, Outcome, Role, Selection, Tab,
    TabAction, Update,
};

use super::{Awaited, Turn, Workbench, Writing};
use crate::{field::Field, page::Page, question::QuestionView, sheet::Sheet, theme::Tone};

impl Workbench {
    pub fn on_event(&mut self, Event { request, update, .. }: Event) {
        let is_turn_s = self.session.turn.as_ref().is_some_and(|turn| Some(turn.id) == request);
        // Another client's message must not change what the one that is being typed would do.
        self.session.panes.is_pinned =
            is_turn_s && self.is_others_turn() && !self.ui.composer.is_empty();
        match update {
            Update::Workspace(workspace) => {
                let live = self.session.turn.as_ref().map(|turn| turn.id);
                // The last session's news may come after the next has been asked for.
                if self
                    .session
                    .id
                    .replace(workspace.session.clone())
                    .is_some_and(|id| id != workspace.session)
                {
                    (self.session.panes, self.session.chat) = Default::default();
                }
                self.session.panes.update(workspace, live, self.palette.has_colour);
                self.ui.routed = None;
            }
            Update::Exchange(exchange) => self.on_exchange(exchange),
            Update::Goals { goals } => self.on_goals(goals),
            Update::Mode(mode) => self.on_mode(mode),
            Update::Waiting { messages } => self.session.waiting = messages,
            Update::Reset { is_served } => self.on_reset(is_served),
            Update::Began { text } if let Some(id) = request => self.on_began(id, text),
            Update::Answered { question } => self.on_answered(question),
            Update::Model { provider, model } => self.model = format!("{provider} {model}"),
            Update::Usage(usage) => self.session.usage = Some(usage),
            Update::Progress(progress) => {
                self.jobs.retain(|job| job.label != progress.label);
                self.jobs.extend(Some(progress).filter(|job| !job.finished));
            }
            Update::Done(outcome) if is_turn_s => self.end_turn(Ok(outcome)),
            Update::Failed(error) if is_turn_s => self.end_turn(Err(error)),
            Update::Done(outcome) => self.on_answer(request, Ok(outcome)),
            Update::Failed(error) => self.on_answer(request, Err(error)),
            update if is_turn_s => self.during_turn(update),
            Update::Notice { text } => self.session.chat.note(Role::Notice, &text),
            _ => {}
        }
        self.session.panes.is_pinned = false;
        self.advance(Instant::now());
    }

    fn during_turn(&mut self, update: Update) {
        let is_others = self.is_others_turn();
        let (Some(turn), chat, panes) =
            (&mut self.session.turn, &mut self.session.chat, &mut self.session.panes)
        else {
            return;
        };
        let (text, replaces) = match update {
            Update::Text { text } => (text, false),
            Update::Replace { text } => (text, true),
            Update::Reasoning { text } => return chat.stream(turn.id, Role::Reasoning, &text),
            Update::Output { text, .. } => return chat.stream(turn.id, Role::Output, &text),
            Update::Notice { text } => return chat.message(turn.id, Role::Notice, &text),
            Update::Call(call) => return chat.call(turn.id, &call),
            Update::Diff(diff) => return chat.message(turn.id, Role::Diff, &diff.text),
            Update::Steered { text } => return chat.message(turn.id, Role::User, &text),
            Update::Question(question) => {
                let asking = self.session.question.insert(QuestionView::new(question));
                return asking.is_interrupting = !self.ui.composer.is_empty();
            }
            Update::Routed(route) => {
                self.session.last_intent = Some(route.intent.clone())
                    .filter(|it| !matches!(&**it, "command" | "agent" | "tool"))
                    .filter(|_| !is_others);
                return turn.intent = route.intent;
            }
            Update::Draft(draft) => {
                turn.writing = match panes.of_tab(&draft.tab) {
                    Some(pane) => {
                        pane.overlay = None;
                        let mut stream = Field::new(Sheet::plain("", Tone::Muted));
                        stream.page = Page::at_end();
                        panes.select(&Selection::Tab(draft.tab.clone()));
                        Writing::Edit(draft.tab, stream.into())
                    }
                    None => {
                        panes.begin_draft(draft);
                        Writing::NewTab
                    }
                };
                return;
            }
            _ => return,
        };
        let sheet = match &mut turn.writing {
            Writing::Edit(_, stream) => Some(&mut stream.sheet),
            Writing::NewTab => {
                panes.find(&Selection::Draft(turn.id)).map(|pane| &mut pane.field.sheet)
            }
            Writing::Reply => {
                if replaces {
                    chat.retract(turn.id);
                }
                return if !text.is_empty() {
                    chat.stream(turn.id, Role::Assistant, &text)
                };
            }
        };
        if let Some(sheet) = sheet {
            sheet.splice(if replaces { 0 } else { sheet.text().len() }..sheet.text().len(), &text);
        }
    }

    fn on_exchange(&mut self, exchange: Exchange) {
        let is_opening = self.is_opening();
        match &mut self.session.turn {
            Some(turn) if turn.id == exchange.request => turn.stored = Some(exchange),
            _ => {
                let typed =
                    exchange.messages.iter().filter(|it| is_opening && it.role == Role::User);
                typed.for_each(|message| self.ui.composer.remember(&message.text));
                self.session.chat.settle(&exchange);
            }
        }
    }

    fn end_turn(&mut self, result: Result<Outcome, Error>) {
        let Some(Turn { id, intent, stored, writing }) = self.session.turn.take() else {
            return;
        };
        self.session.sent.retain(|(other, _)| *other != id);
        let (chat, panes) = (&mut self.session.chat, &mut self.session.panes);
        self.session.question = None;
        let has_error = |stored: &Exchange| {
            let last = stored.messages.last().map(|message| &message.text);
            result.as_ref().err().map(Error::to_string).as_ref() == last
        };
        match (stored, &result) {
            (Some(stored), _) if result.is_ok() || has_error(&stored) => chat.settle(&stored),
            (_, Err(error)) => chat.message(id, Role::Error, &error.to_string()),
            (_, Ok(_)) => {}
        }
        let written = match &result {
            Ok(Outcome::Tab { tab, .. }) => Some(tab),
            Ok(Outcome::Command { tabs, .. }) => tabs.last(),
            _ => None,
        };
        let (draft, successor) =
            (Selection::Draft(id), written.map(|tab| Selection::Tab(tab.id.clone())));
        match (&result, writing) {
            // The screen has the only copy.
            (Err(error), Writing::NewTab) if error.code == Code::Store => {}
            (Err(error), Writing::Edit(_, stream)) if error.code == Code::Store => {
                chat.message(id, Role::Unfinished, &stream.text().whole())
            }
            (_, Writing::NewTab) if panes.find(&draft).is_some_and(|it| it.is_streaming()) => {
                panes.remove(&draft, successor)
            }
            (Err(_), Writing::Edit(..)) => _ = panes.select(&draft),
            (Ok(Outcome::Ran(report)), _) if report.ending != Ending::Exit(0) => {
                panes.active.clone().map(|failed| panes.select(&Selection::Tab(failed)));
            }
            (_, Writing::Reply) => _ = successor.map(|it| panes.select(&it)),
            _ => {}
        }
        let is_news = matches!(&result, Ok(Outcome::Tab { report, .. } | Outcome::Command { report, .. }) if !report.starts_with("no change"));
        let is_command = matches!(result, Ok(Outcome::Command { .. }));
        if let Some(tab) =
            written.filter(|tab| is_news && tab.version > 1 && (intent == "edit" || is_command))
        {
            self.show_change(tab);
        }
        if let (Err(error), true) = (&result, self.session.panes.is_editing()) {
            self.say(error.message.clone());
        }
        // What has yet to be sent may count on what has just failed.
        if result.is_err_and(|error| error.kind != ErrorKind::Cancelled)
            && !self.session.queue.is_empty()
        {
            self.session.queue.clear();
            self.say("Queued messages were not sent; Up recalls them");
        }
    }

    /// A user who is typing is not interrupted for it.
    fn show_change(&mut self, Tab { id, .. }: &Tab) {
        match self.session.panes.of_tab(id) {
            Some(pane) if pane.editor.is_some() => pane.is_unreviewed = true,
            Some(_) => {
                let action = TabAction::Review;
                self.ask(
                    Action::Tab { name: id.0.clone(), action },
                    Awaited::Review { tab: id.clone(), is_asked_for: false },
                );
            }
            None => {}
        }
    }
}

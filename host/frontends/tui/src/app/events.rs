//! Applies the engine's events to the screen.

use std::time::Instant;

use cas_api::{
    Action, Code, Completed, Draft, Ending, Error, ErrorKind, Event, Outcome, Patch, RequestId,
    Role, Selection, SessionChoice, Tab, TabAction, TabEffect, Update,
};

use super::{Awaited, Turn, Workbench, Writing};
use crate::{field::Field, page::Page, question::QuestionView, sheet::Sheet, theme::Tone};

impl Workbench {
    pub fn on_event(&mut self, Event { request, update, .. }: Event) {
        let is_of_turn = self.session.turn.as_ref().is_some_and(|turn| Some(turn.id) == request);
        // Another client's message must not change what the one that is being typed would do.
        self.session.panes.is_pinned =
            is_of_turn && self.is_others_turn() && !self.ui.composer.is_empty();
        if !matches!(update, Update::Workspace(_)) {
            self.fold(request, &update);
        }
        match update {
            Update::Workspace(workspace) => {
                let live = self.session.turn.as_ref().map(|turn| turn.id);
                // The last session's events may come after the next has been asked for.
                let last = self.session.id.replace(workspace.session.clone());
                if last.is_some_and(|id| id != workspace.session) {
                    (self.session.panes, self.session.chat) = Default::default();
                    self.session.state.clear_history();
                }
                self.session.panes.update(workspace, live, self.palette.has_colour);
                self.ui.routed = None;
            }
            Update::Exchange(exchange) if self.is_opening() => {
                let typed = exchange.messages.iter().filter(|it| it.role == Role::User);
                typed.for_each(|message| self.ui.composer.remember(&message.text));
            }
            Update::Screen(screen) => self.session.plugin_panes.update(&screen.panes),
            Update::Notification { plugin, text } => self.on_notification(&plugin, &text),
            Update::Goals { goals } => self.on_goals(goals),
            Update::Mode(mode) => self.on_mode(mode),
            Update::Reset { is_served } => self.on_reset(is_served),
            Update::Model { provider, model } => self.model = format!("{provider} {model}"),
            Update::Done(outcome) if is_of_turn => self.end_turn(Ok(outcome)),
            Update::Failed(error) if is_of_turn => self.end_turn(Err(error)),
            Update::Done(outcome) => self.on_answer(request, Ok(outcome)),
            Update::Failed(error) => self.on_answer(request, Err(error)),
            _ => {}
        }
        self.session.panes.is_pinned = false;
        self.advance(Instant::now());
    }

    /// Adds an update to the session's state, and shows what that changes.
    pub(super) fn fold(&mut self, request: Option<RequestId>, update: &Update) {
        for patch in self.session.state.apply(request, update) {
            let chat = &mut self.session.chat;
            match patch {
                Patch::Put { request, at, message, is_running } => {
                    chat.put(request, at, message, is_running)
                }
                Patch::Append { request, at, text } => chat.append(request, at, &text),
                Patch::Remove { request, at } => chat.remove(request, at),
                Patch::Settle(exchange) => chat.settle(&exchange),
                Patch::Note(message) => chat.note(message.role, &message.text),
                Patch::Turn { request, intent } => self.on_turn(request, intent),
                Patch::Draft(draft) => self.begin_draft(draft),
                Patch::DraftText { text, replaces } => self.extend_draft(&text, replaces),
                Patch::Question(question) => {
                    self.session.plugin_panes.focused = None;
                    let asking = self.session.question.insert(QuestionView::new(question));
                    asking.is_interrupting = !self.ui.composer.is_empty();
                }
                Patch::Answered => self.on_answered(),
                Patch::Jobs { jobs } => self.jobs = jobs,
                Patch::TurnEnded | Patch::LastReply { .. } => {}
            }
        }
    }

    fn on_turn(&mut self, id: RequestId, intent: String) {
        let own = self.own_message(id).cloned();
        let may_resend = own.is_some() && !matches!(&*intent, "" | "command" | "agent" | "tool");
        let session = &mut self.session;
        session.last_intent = may_resend.then(|| intent.clone());
        session.last_sent = own.or(session.last_sent.take());
        let writing = session.turn.take().filter(|turn| turn.id == id).map(|turn| turn.writing);
        session.turn = Some(Turn { id, intent, writing: writing.unwrap_or_default() });
    }

    fn begin_draft(&mut self, draft: Draft) {
        let (Some(turn), panes) = (&mut self.session.turn, &mut self.session.panes) else { return };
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
    }

    fn extend_draft(&mut self, text: &str, replaces: bool) {
        let (Some(turn), panes) = (&mut self.session.turn, &mut self.session.panes) else { return };
        let field = match &mut turn.writing {
            Writing::Edit(_, stream) => Some(&mut **stream),
            _ => panes.find(&Selection::Draft(turn.id)).map(|pane| &mut pane.field),
        };
        if let Some(Field { sheet, .. }) = field {
            sheet.splice(if replaces { 0 } else { sheet.text().len() }..sheet.text().len(), text);
        }
    }

    fn end_turn(&mut self, result: Result<Outcome, Error>) {
        let Some(Turn { id, intent, writing }) = self.session.turn.take() else { return };
        let is_own = self.own_message(id).is_some();
        if let (Ok(Outcome::Report { done: done @ Completed::Switched { session, .. } }), true) =
            (&result, is_own)
            && self.open(SessionChoice::Id(session.clone()), None)
        {
            self.say(done.to_string());
        }
        self.session.sent.retain(|(other, _)| *other != id);
        let (chat, panes) = (&mut self.session.chat, &mut self.session.panes);
        self.session.question = None;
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
        let last = result.as_ref().ok().and_then(|outcome| outcome.written().pop());
        let is_news = last.is_some_and(|(_, change)| change.effect != TabEffect::Unchanged);
        let is_command = matches!(result, Ok(Outcome::Command { .. }));
        let is_edit = is_news && (intent == "edit" || is_command);
        if let Some(tab) = written.filter(|tab| is_edit && tab.version > 1) {
            self.show_change(tab);
        }
        if let (Err(error), true) = (&result, self.session.panes.is_editing()) {
            self.say(error.message.clone());
        }
        // What has yet to be sent may count on what has just failed.
        let has_failed = result.is_err_and(|error| error.kind != ErrorKind::Cancelled);
        if has_failed && !self.session.queue.is_empty() {
            self.session.queue.clear();
            self.say("Queued messages were not sent; Up recalls them");
        }
    }

    /// Opens the review of a tab's last change, or only marks the tab if the user is typing in it.
    fn show_change(&mut self, Tab { id, .. }: &Tab) {
        match self.session.panes.of_tab(id) {
            Some(pane) if pane.editor.is_some() => pane.is_unreviewed = true,
            Some(_) => {
                let action = Action::Tab { name: id.0.clone(), action: TabAction::Review };
                self.ask(action, Awaited::Review { tab: id.clone(), is_asked_for: false });
            }
            None => {}
        }
    }
}

//! The state of the screen, and what the engine's events do to it.

mod keys;

use std::collections::VecDeque;

use cas_api::{
    Action, Error, ErrorKind, Event, Exchange, Outcome, Progress, Prompt, RequestId, Requests,
    Role, Selection, SessionChoice, Update, Usage,
};

use crate::{
    Options, chat::Chat, composer::Composer, editor::Editor, panes::Panes, question::Asking,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Focus {
    Chat,
    Workspace,
}

/// The message that the engine is working on.
pub struct Turn {
    id: RequestId,
    pub intent: String,
    /// Its latest stored form, to be shown when it ends.
    stored: Option<Exchange>,
    drafting: bool,
}

#[derive(Default)]
pub struct Search {
    pub query: String,
    pub typing: bool,
}

pub struct App {
    pub options: Options,
    pub chat: Chat,
    pub composer: Composer,
    pub panes: Panes,
    pub editor: Option<Editor>,
    pub focus: Focus,
    pub turn: Option<Turn>,
    /// Messages wait here and not in the engine, so that each goes with the tab that is selected
    /// when its time comes.
    pub queue: VecDeque<String>,
    pub question: Option<Asking>,
    pub search: Search,
    pub jobs: Vec<Progress>,
    pub model: String,
    pub usage: Option<Usage>,
    /// A few words in the status bar, until the next key.
    pub status: Option<String>,
    /// `D` was pressed once.
    discarding: bool,
    pub help: bool,
    pub repaint: bool,
    pub quitting: bool,
    requests: Requests,
    opening: Option<RequestId>,
    fatal: Option<Error>,
}

impl App {
    pub fn new(requests: Requests, options: Options) -> Self {
        let session = options.session.clone();
        let mut app = Self {
            options,
            chat: Chat::default(),
            composer: Composer::default(),
            panes: Panes::default(),
            editor: None,
            focus: Focus::Chat,
            turn: None,
            queue: VecDeque::new(),
            question: None,
            search: Search::default(),
            jobs: Vec::new(),
            model: String::new(),
            usage: None,
            status: None,
            discarding: false,
            help: false,
            repaint: false,
            quitting: false,
            requests,
            opening: None,
            fatal: None,
        };
        app.open(session);
        app.requests.send(Action::Prepare);
        app
    }

    pub fn is_editing(&self) -> bool {
        self.editor.as_ref().is_some_and(|editor| editor.visible)
    }

    pub fn is_saving(&self) -> bool {
        self.editor.as_ref().is_some_and(Editor::is_saving)
    }

    pub fn leave_editor(&mut self) {
        if let Some(editor) = &mut self.editor {
            editor.visible = false;
            editor.save();
        }
        self.advance();
    }

    /// Hangs up on the engine. Typing that could not be saved comes back in the error.
    pub fn into_result(self) -> Result<(), Error> {
        match self.editor.filter(|editor| editor.touched) {
            Some(editor) => {
                Err(Error::failed("store", "your last edit could not be saved; here it is:")
                    .hint(editor.text()))
            }
            None => self.fatal.map_or(Ok(()), Err),
        }
    }

    pub fn on_event(&mut self, Event { request, update, .. }: Event) {
        let turn = self.turn.as_mut().filter(|turn| Some(turn.id) == request);
        match (update, turn) {
            (Update::Workspace(workspace), _) => self.panes.update(workspace),
            (Update::Exchange(exchange), _) => self.on_exchange(exchange),
            (Update::Model { provider, model }, _) => self.model = format!("{provider} {model}"),
            (Update::Usage(usage), _) => self.usage = Some(usage),
            (Update::Progress(progress), _) => {
                self.jobs.retain(|job| job.label != progress.label);
                self.jobs.extend(Some(progress).filter(|job| !job.finished));
            }
            (Update::Routed(route), Some(turn)) => turn.intent = route.intent,
            (Update::Draft(draft), Some(turn)) => {
                turn.drafting = true;
                self.panes.begin_draft(draft, self.editor.is_none());
            }
            (Update::Text { text }, Some(turn)) if turn.drafting => {
                self.panes.stream(turn.id, &text, false);
            }
            (Update::Replace { text }, Some(turn)) if turn.drafting => {
                self.panes.stream(turn.id, &text, true);
            }
            (Update::Text { text }, Some(turn)) => {
                self.chat.stream(turn.id, Role::Assistant, &text)
            }
            (Update::Replace { text }, Some(turn)) => {
                self.chat.retract(turn.id);
                if !text.is_empty() {
                    self.chat.stream(turn.id, Role::Assistant, &text);
                }
            }
            (Update::Reasoning { text }, Some(turn)) => {
                self.chat.stream(turn.id, Role::Reasoning, &text)
            }
            (Update::Output { text, .. }, Some(turn)) => {
                self.chat.stream(turn.id, Role::Output, &text)
            }
            (Update::Notice { text }, Some(turn)) => {
                self.chat.message(turn.id, Role::Notice, &text)
            }
            (Update::Notice { text }, None) => self.chat.note(Role::Notice, &text),
            (Update::Question(question), Some(_)) => self.question = Some(Asking::new(question)),
            (Update::Done(outcome), Some(_)) => self.end_turn(Ok(outcome)),
            (Update::Failed(error), Some(_)) => self.end_turn(Err(error)),
            (Update::Done(outcome), None) => self.on_answer(request, Ok(outcome)),
            (Update::Failed(error), None) => self.on_answer(request, Err(error)),
            (_, None) => {}
        }
        self.advance();
    }

    fn on_exchange(&mut self, exchange: Exchange) {
        match &mut self.turn {
            Some(turn) if turn.id == exchange.request => turn.stored = Some(exchange),
            _ => {
                if self.opening.is_some() {
                    let typed =
                        exchange.messages.iter().filter(|message| message.role == Role::User);
                    typed.for_each(|message| self.composer.remember(&message.text));
                }
                self.chat.settle(&exchange);
            }
        }
    }

    fn end_turn(&mut self, result: Result<Outcome, Error>) {
        let Some(turn) = self.turn.take() else { return };
        self.question = None;
        let has_error = |stored: &Exchange| {
            let last = stored.messages.last().map(|message| &message.text);
            result.as_ref().err().map(Error::to_string).as_ref() == last
        };
        match (turn.stored, &result) {
            (Some(stored), _) if result.is_ok() || has_error(&stored) => self.chat.settle(&stored),
            (_, Err(error)) => self.chat.message(turn.id, Role::Error, &error.to_string()),
            (_, Ok(_)) => {}
        }
        let written = match &result {
            Ok(Outcome::Tab { tab, .. }) => Some(Selection::Tab(tab.id.clone())),
            Ok(Outcome::Command { tabs, .. }) => tabs.last().map(|t| Selection::Tab(t.id.clone())),
            _ => None,
        };
        match (&result, written) {
            // The screen has the only copy.
            (Err(error), _) if error.code == "store" => {}
            (_, written) if turn.drafting => self.panes.end_draft(turn.id, written),
            (_, Some(written)) if self.editor.is_none() => _ = self.panes.select(&written),
            _ => {}
        }
        // What was queued may count on what has just failed.
        if result.is_err() && !self.queue.is_empty() {
            self.queue.clear();
            self.status = Some("Queued messages were not sent; Up recalls them".into());
        }
    }

    /// The end of a request other than a message.
    fn on_answer(&mut self, request: Option<RequestId>, result: Result<Outcome, Error>) {
        if self.opening.take_if(|opening| Some(*opening) == request).is_some() {
            self.fatal = result.err();
            self.quitting |= self.fatal.is_some();
            return;
        }
        let editor =
            self.editor.as_mut().filter(|editor| request.is_some_and(|id| editor.awaits(id)));
        match (result, editor) {
            (Ok(Outcome::Tab { tab, content, report }), editor) => {
                self.status = Some(report);
                match editor {
                    Some(editor) => editor.on_saved(tab, &content),
                    None => _ = self.panes.select(&Selection::Tab(tab.id)),
                }
            }
            (Ok(Outcome::Report { report }), _) => self.chat.note(Role::Report, &report),
            (Ok(_), _) => {}
            (Err(error), Some(editor)) if error.code == "tab-exists" => {
                editor.save_as_new(&self.requests)
            }
            (Err(error), Some(editor)) => {
                editor.on_refused(error.code == "current-base");
                if let Some(id) = request.filter(|_| !editor.visible) {
                    self.panes.select(&Selection::Draft(id));
                }
                self.chat.note(Role::Error, &error.to_string());
            }
            (Err(error), None) if error.kind == ErrorKind::Cancelled => {}
            (Err(error), None) if error.code.starts_with("has-") => {
                self.status = Some(error.message)
            }
            (Err(error), None) => self.chat.note(Role::Error, &error.to_string()),
        }
    }

    /// Sends whatever can go now: first the editor's text, then the next message.
    fn advance(&mut self) {
        if let Some(editor) = &mut self.editor {
            editor.flush(&self.requests);
            if let Some((tab, text)) = self.panes.tab(&editor.tab.id) {
                editor.catch_up(tab, text);
            }
        }
        self.editor.take_if(|editor| !editor.visible && !editor.is_saving());
        if self.turn.is_some() || self.opening.is_some() || self.is_saving() || self.quitting {
            return;
        }
        let Some(text) = self.queue.pop_front() else { return };
        let selected = self.panes.selected().map(|pane| pane.selection());
        let prompt = Prompt {
            text: text.clone(),
            attachment: None,
            history: true,
            selected,
            attended: true,
        };
        let id = self.requests.send(Action::Send(prompt));
        self.chat.message(id, Role::User, &text);
        self.turn = Some(Turn { id, intent: String::new(), stored: None, drafting: false });
    }

    fn open(&mut self, session: SessionChoice) {
        let directory = self.options.directory.clone();
        self.opening = Some(self.requests.send(Action::Open { directory, session, watch: true }));
    }
}

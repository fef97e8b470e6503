//! The one fold from a session's events to what a front end shows. It does no I/O.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};

use crate::{
    Call, CallState, Diff, Draft, Exchange, Extensions, GoalInfo, Message, Mode, Progress,
    Question, RequestId, Role, Screen, Update, Usage, WaitingMessage, Workspace,
};

const MOST_EXCHANGES: usize = 200;

/// What a session's events add up to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SessionState {
    /// The tabs, with the text of every one.
    pub workspace: Option<Workspace>,
    /// The latest part of the chat, oldest first. An exchange that is not stored has the number 0.
    pub exchanges: VecDeque<Exchange>,
    pub turn: Option<ActiveTurn>,
    /// The provider and the model.
    pub model: Option<(String, String)>,
    pub usage: Option<Usage>,
    pub goals: Vec<GoalInfo>,
    pub mode: Option<Mode>,
    pub waiting: Vec<WaitingMessage>,
    pub jobs: Vec<Progress>,
    pub screen: Screen,
    pub extensions: Extensions,
}

/// The message that the engine is working on. Its chat so far is in [`SessionState::exchanges`].
#[derive(Clone, Debug, PartialEq)]
pub struct ActiveTurn {
    pub request: RequestId,
    pub intent: String,
    /// The tab that the model is writing, with its text so far.
    pub draft: Option<Draft>,
    pub question: Option<Question>,
    /// The exchange as last stored. It lags behind the events, so it is shown only at the end.
    stored: Option<Exchange>,
    /// The calls that are running, each with its place in the chat and in `log`.
    calls: Vec<(String, usize, usize)>,
    /// The turn's events with streamed pieces joined, for a client that arrives late.
    log: Vec<Update>,
}

/// One change to what a front end shows. `at` is a message's index in the exchange of `request`.
#[derive(Clone, Debug, PartialEq)]
#[rustfmt::skip]
pub enum Patch {
    /// A turn has begun, or has been routed to an intent.
    Turn { request: RequestId, intent: String },
    /// The turn is over, and its draft and question go with it.
    TurnEnded,
    /// Sets a message, or adds it if `at` is past the end. `is_running` marks an unfinished call.
    Put { request: RequestId, at: usize, message: Message, is_running: bool },
    Append { request: RequestId, at: usize, text: String },
    Remove { request: RequestId, at: usize },
    /// Replaces all messages of a request, or adds them at the end of the chat.
    Settle(Exchange),
    /// A message that belongs to no exchange. It is shown once and is not part of the state.
    Note(Message),
    /// The message that `/copy reply` now copies. With no `request` there is none.
    LastReply { request: Option<RequestId>, at: usize },
    Draft(Draft),
    /// More of the draft's text or, if it `replaces`, all of it.
    DraftText { text: String, replaces: bool },
    Question(Question),
    /// A client has answered the question.
    Answered,
    /// All the slow jobs that are running.
    Jobs { jobs: Vec<Progress> },
}

impl SessionState {
    /// Folds in one event, and returns what that changes in the chat, the turn and the jobs.
    pub fn apply(&mut self, request: Option<RequestId>, update: &Update) -> Vec<Patch> {
        let (last_reply, mut patches) = (self.last_reply_place(), Vec::new());
        let is_active = request.is_some() && request == self.active_request();
        match update {
            Update::Reset { .. } => {
                *self = Self { model: self.model.take(), usage: self.usage, ..Self::default() }
            }
            Update::Workspace(new) => self.merge_workspace(new),
            Update::Exchange(exchange) => match &mut self.turn {
                Some(turn) if turn.request == exchange.request => {
                    turn.stored = Some(exchange.clone())
                }
                _ => patches.push(self.settle(exchange.clone())),
            },
            Update::Goals { goals } => self.goals.clone_from(goals),
            Update::Mode(mode) => self.mode = Some(*mode),
            Update::Waiting { messages } => self.waiting.clone_from(messages),
            Update::Screen(screen) => self.screen.clone_from(screen),
            Update::Extensions(extensions) => self.extensions.clone_from(extensions),
            Update::Model { provider, model } => {
                self.model = Some((provider.clone(), model.clone()))
            }
            Update::Usage(usage) => self.usage = Some(*usage),
            Update::Progress(job) => {
                self.jobs.retain(|other| other.label != job.label);
                self.jobs.extend((!job.finished).then(|| job.clone()));
                patches.push(Patch::Jobs { jobs: self.jobs.clone() });
            }
            Update::Began { text } if let Some(request) = request.filter(|_| !is_active) => {
                let messages = vec![Message { role: Role::User, text: text.clone() }];
                patches.push(self.settle(Exchange { number: 0, request, messages }));
                patches.push(Patch::Turn { request, intent: String::new() });
                let (intent, draft, question, stored, calls) = Default::default();
                let log = vec![update.clone()];
                self.turn =
                    Some(ActiveTurn { request, intent, draft, question, stored, calls, log });
            }
            _ if is_active => patches = self.apply_to_turn(update),
            Update::Notice { text } => {
                patches.push(Patch::Note(Message { role: Role::Notice, text: text.clone() }))
            }
            _ => {}
        }
        if self.last_reply_place() != last_reply {
            let (request, at) = self.last_reply_place().unzip();
            patches.push(Patch::LastReply { request, at: at.unwrap_or(0) });
        }
        patches
    }

    /// Returns the events that bring a client that knows nothing to this state.
    pub fn snapshot(&self) -> Vec<(Option<RequestId>, Update)> {
        let goals = Some(self.goals.clone()).filter(|goals| !goals.is_empty());
        let mut events = Vec::from_iter(self.workspace.clone().map(|mut workspace| {
            // The turn's own events have more of its draft than the store has.
            let active = self.active_request();
            workspace.drafts.retain(|it| Some(it.id) != active || it.problem.is_some());
            (None, Update::Workspace(workspace))
        }));
        let model = self.model.clone().map(|(provider, model)| Update::Model { provider, model });
        let screen = Some(self.screen.clone()).filter(|it| *it != Screen::default());
        let extensions = Some(self.extensions.clone()).filter(|it| *it != Extensions::default());
        let values = model
            .into_iter()
            .chain(self.usage.map(Update::Usage))
            .chain(goals.map(|goals| Update::Goals { goals }))
            .chain(self.mode.map(Update::Mode))
            .chain(screen.map(Update::Screen))
            .chain(extensions.map(Update::Extensions))
            .chain([Update::Waiting { messages: self.waiting.clone() }])
            .chain(self.jobs.iter().cloned().map(Update::Progress));
        let mut values = values.map(|update| (None, update));
        for exchange in &self.exchanges {
            let Some(turn) = self.turn.as_ref().filter(|it| it.request == exchange.request) else {
                events.push((None, Update::Exchange(exchange.clone())));
                continue;
            };
            let live = turn.log.iter().cloned().chain(turn.question.clone().map(Update::Question));
            events.extend(values.by_ref().chain(live.map(|update| (Some(turn.request), update))));
            events.extend(turn.stored.clone().map(|it| (None, Update::Exchange(it))));
        }
        events.extend(values);
        events
    }

    /// Drops the tabs and the finished exchanges, because the session was deleted or left.
    pub fn clear_history(&mut self) {
        let active = self.active_request();
        self.exchanges.retain(|exchange| Some(exchange.request) == active);
        self.workspace = None;
    }

    pub fn active_request(&self) -> Option<RequestId> {
        self.turn.as_ref().map(|turn| turn.request)
    }

    pub fn exchange(&self, request: RequestId) -> Option<&Exchange> {
        self.exchanges.iter().rfind(|exchange| exchange.request == request)
    }

    /// Whether the message is on disk, as an exchange or as a waiting message.
    pub fn is_stored(&self, request: RequestId) -> bool {
        self.exchange(request).is_some_and(|exchange| exchange.number > 0)
            || self.turn.as_ref().is_some_and(|it| it.request == request && it.stored.is_some())
            || self.is_waiting(request)
    }

    pub fn is_waiting(&self, request: RequestId) -> bool {
        self.waiting.iter().any(|message| message.request == request)
    }

    /// Returns the latest answer of a model, a command or a run.
    pub fn last_reply(&self) -> Option<&str> {
        let (request, at) = self.last_reply_place()?;
        Some(&self.exchange(request)?.messages[at].text)
    }

    fn last_reply_place(&self) -> Option<(RequestId, usize)> {
        let is_reply =
            |it: &Message| matches!(it.role, Role::Assistant | Role::Command | Role::Output);
        let place = |it: &Exchange| Some((it.request, it.messages.iter().rposition(is_reply)?));
        self.exchanges.iter().rev().find_map(place)
    }

    fn merge_workspace(&mut self, new: &Workspace) {
        let old = self.workspace.take().into_iter().flat_map(|old| old.contents);
        let mut texts: HashMap<_, _> = old.chain(new.contents.clone()).collect();
        let contents = new.tabs.iter().filter_map(|tab| texts.remove_entry(&tab.id)).collect();
        let (tabs, drafts, offers) = (new.tabs.clone(), new.drafts.clone(), new.offers.clone());
        let session = new.session.clone();
        self.workspace = Some(Workspace { session, tabs, contents, drafts, offers });
    }

    fn settle(&mut self, exchange: Exchange) -> Patch {
        match self.exchanges.iter_mut().rfind(|it| it.request == exchange.request) {
            Some(known) => known.clone_from(&exchange),
            None => self.exchanges.push_back(exchange.clone()),
        }
        if self.exchanges.len() > MOST_EXCHANGES {
            let is_oldest_active = Some(self.exchanges[0].request) == self.active_request();
            self.exchanges.remove(is_oldest_active.into());
        }
        Patch::Settle(exchange)
    }

    fn apply_to_turn(&mut self, update: &Update) -> Vec<Patch> {
        let Some(turn) = &mut self.turn else { return Vec::new() };
        let exchange = self.exchanges.iter_mut().rfind(|it| it.request == turn.request);
        let Some(exchange) = exchange else { return Vec::new() };
        let mut chat = Chat { exchange, patches: Vec::new() };
        let is_stored_whole = match update {
            Update::Done(outcome) => {
                // A command's answer may have streamed already.
                let streamed = chat.exchange.messages.last().map(|it| it.text.clone());
                let is_new =
                    |it: &Message| it.role != Role::Command || Some(&it.text) != streamed.as_ref();
                outcome.messages().filter(is_new).for_each(|it| chat.add(it.role, &it.text));
                true
            }
            Update::Failed(error) => {
                let (text, stored) = (error.to_string(), turn.stored.as_ref());
                chat.add(Role::Error, &text);
                stored.and_then(|it| it.messages.last()).is_some_and(|last| last.text == text)
            }
            _ => {
                turn.apply(update, &mut chat);
                return chat.patches;
            }
        };
        chat.exchange.number = turn.stored.as_ref().map_or(0, |stored| stored.number);
        let (mut patches, stored) = (chat.patches, turn.stored.take().filter(|_| is_stored_whole));
        self.turn = None;
        patches.extend(stored.map(|stored| self.settle(stored)));
        patches.push(Patch::TurnEnded);
        patches
    }
}

impl ActiveTurn {
    /// Returns the latest state of the call with this id, and the changes that it has made.
    pub fn call(&self, id: &str) -> Option<(&Call, Vec<&Diff>)> {
        let mut diffs = Vec::new();
        for update in self.log.iter().rev() {
            match update {
                Update::Diff(diff) if diff.call == id => diffs.insert(0, diff),
                Update::Call(call) if call.id == id => return Some((call, diffs)),
                _ => {}
            }
        }
        None
    }

    fn apply(&mut self, update: &Update, chat: &mut Chat) {
        match (update, &mut self.draft) {
            (Update::Text { text } | Update::Replace { text }, Some(draft)) => {
                let replaces = matches!(update, Update::Replace { .. }) && !draft.text.is_empty();
                draft.text.replace_range(if replaces { 0 } else { draft.text.len() }.., text);
                chat.patches.push(Patch::DraftText { text: text.clone(), replaces });
            }
            (Update::Text { text }, None) => chat.stream(Role::Assistant, text),
            (Update::Replace { text }, None) => {
                chat.retract_reply();
                chat.stream(Role::Assistant, text);
            }
            (Update::Reasoning { text }, _) => chat.stream(Role::Reasoning, text),
            (Update::Output { text, .. }, _) => chat.stream(Role::Output, text),
            (Update::Notice { text }, _) => chat.add(Role::Notice, text),
            (Update::Steered { text }, _) => chat.add(Role::User, text),
            (Update::Diff(diff), _) => chat.add(Role::Diff, &diff.text),
            (Update::Call(call), _) => return self.show_call(call, chat),
            (Update::Draft(new), draft) => {
                chat.patches.push(Patch::Draft(draft.insert(new.clone()).clone()))
            }
            (Update::Routed(route), _) => {
                self.intent.clone_from(&route.intent);
                chat.patches
                    .push(Patch::Turn { request: self.request, intent: route.intent.clone() });
            }
            (Update::Question(question), _) => {
                self.question = Some(question.clone());
                return chat.patches.push(Patch::Question(question.clone()));
            }
            (Update::Answered { question }, _) => {
                let closed = self.question.take_if(|open| open.id == *question);
                return chat.patches.extend(closed.map(|_| Patch::Answered));
            }
            _ => return,
        }
        self.add_to_log(update);
    }

    /// A model may use an id again once its call has ended, so only a running call is updated.
    fn show_call(&mut self, call: &Call, chat: &mut Chat) {
        let known = self.calls.iter().position(|(id, ..)| *id == call.id);
        let ends = (chat.exchange.messages.len(), self.log.len());
        let (at, logged) = known.map_or(ends, |known| (self.calls[known].1, self.calls[known].2));
        let is_running = call.state == CallState::Running;
        match (known, is_running) {
            (None, true) => self.calls.push((call.id.clone(), at, logged)),
            (Some(known), false) => _ = self.calls.remove(known),
            _ => {}
        }
        self.log.splice(logged..self.log.len().min(logged + 1), [Update::Call(call.clone())]);
        chat.put(at, call.message(), is_running);
    }

    fn add_to_log(&mut self, update: &Update) {
        use Update::*;
        match (self.log.last_mut(), update) {
            (Some(Text { text } | Replace { text }), Text { text: more })
            | (Some(Reasoning { text }), Reasoning { text: more }) => *text += more,
            (Some(Output { stream, text }), Output { stream: of, text: more }) if stream == of => {
                *text += more
            }
            _ => self.log.push(update.clone()),
        }
    }
}

/// Changes the active turn's messages, and records a patch for each change.
struct Chat<'e> {
    exchange: &'e mut Exchange,
    patches: Vec<Patch>,
}

impl Chat<'_> {
    fn put(&mut self, at: usize, message: Message, is_running: bool) {
        let Exchange { request, messages, .. } = self.exchange;
        messages.splice(at..messages.len().min(at + 1), [message.clone()]);
        self.patches.push(Patch::Put { request: *request, at, message, is_running });
    }

    fn add(&mut self, role: Role, text: &str) {
        self.put(self.exchange.messages.len(), Message { role, text: text.into() }, false);
    }

    fn stream(&mut self, role: Role, text: &str) {
        let (request, at) = (self.exchange.request, self.exchange.messages.len().saturating_sub(1));
        match self.exchange.messages.last_mut().filter(|last| last.role == role) {
            _ if text.is_empty() => {}
            Some(last) => {
                last.text += text;
                self.patches.push(Patch::Append { request, at, text: text.into() });
            }
            None => self.add(role, text),
        }
    }

    /// Removes what the model has said since the last call or message of the user's.
    fn retract_reply(&mut self) {
        let Exchange { request, messages, .. } = self.exchange;
        for at in (0..messages.len()).rev() {
            match messages[at].role {
                Role::User | Role::Call | Role::FailedCall => break,
                Role::Assistant => _ = messages.remove(at),
                _ => continue,
            }
            self.patches.push(Patch::Remove { request: *request, at });
        }
    }
}

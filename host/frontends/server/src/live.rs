//! A live session holds one engine and the state that its clients share. It never waits for them.

mod watcher;

use std::{
    collections::HashSet,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use cas_api::{
    Action, Client, Code, Error, Event, Outcome, Patch, Question, Request, RequestId, Requests,
    SessionChoice, SessionId, SessionState, Update,
};
use cas_grpc::{Wire, pb};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    journal::Journal,
    receipts::{self, Receipt, Receipts, Reply},
};

pub struct LiveSession {
    pub id: SessionId,
    /// The working directory in which the session was created.
    pub directory: PathBuf,
    state: Mutex<State>,
    /// The result of opening the session, or `None` while it is still opening.
    opened: watch::Sender<Option<Result<(), Error>>>,
}

struct State {
    epoch: u64,
    /// The channel to the engine, or `None` once the session is closing.
    requests: Option<Requests>,
    /// Whether the engine has stored everything and stopped.
    is_over: bool,
    journal: Journal,
    session: SessionState,
    receipts: Receipts,
    /// The messages that the engine has received and not yet finished.
    messages: HashSet<RequestId>,
    /// The open question's id for clients, and its id in the engine. Clients get a random id,
    /// because the engine of a later epoch would reuse the same ids.
    asked: Option<(u64, u64)>,
    last_used: Instant,
    news: watch::Sender<()>,
}

#[derive(Default)]
pub struct Load {
    pub clients: usize,
    pub messages: usize,
    pub questions: usize,
    /// The time since a client last used the session.
    pub idle: Duration,
}

impl LiveSession {
    pub fn open(id: SessionId, directory: PathBuf, engine: Client) -> Arc<Self> {
        let (Client { requests, mut events }, session) = (engine, SessionChoice::Named(id.clone()));
        let opening =
            requests.send(Action::Open { directory: directory.clone(), session, watch: true });
        let state = State {
            epoch: RequestId::random().0,
            requests: Some(requests),
            is_over: false,
            journal: Journal::default(),
            session: SessionState::default(),
            receipts: Receipts::default(),
            messages: HashSet::new(),
            asked: None,
            last_used: Instant::now(),
            news: Default::default(),
        };
        let live =
            Arc::new(Self { id, directory, state: state.into(), opened: Default::default() });
        let this = live.clone();
        tokio::spawn(async move {
            while let Some(event) = events.recv().await {
                match event.update {
                    Update::Done(_) if event.request == Some(opening) => this.set_opened(Ok(())),
                    Update::Failed(error) if event.request == Some(opening) => {
                        this.set_opened(Err(error))
                    }
                    _ => this.state.lock().take(&this.id, event),
                }
            }
            this.set_opened(Err(crate::stopping()));
            let mut state = this.state.lock();
            (state.is_over, state.requests) = (true, None);
            state.receipts.close();
            state.news.send_replace(());
        });
        live
    }

    fn set_opened(&self, result: Result<(), Error>) {
        self.opened.send_replace(Some(result));
    }

    pub async fn opened(&self) -> Result<(), Error> {
        let mut opened = self.opened.subscribe();
        let result = opened.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        result.unwrap_or_else(|| Err(crate::stopping()))
    }

    pub fn touch(&self) {
        self.state.lock().last_used = Instant::now();
    }

    pub fn cursor(&self) -> pb::Cursor {
        let state = self.state.lock();
        pb::Cursor { epoch: state.epoch, seq: state.journal.last() }
    }

    pub fn load(&self) -> Load {
        let mut state = self.state.lock();
        state.journal.trim();
        if state.journal.readers() > 0 || state.receipts.are_awaited() {
            state.last_used = Instant::now();
        }
        Load {
            clients: state.journal.readers(),
            messages: state.messages.len(),
            questions: state.asked.iter().count(),
            idle: state.last_used.elapsed(),
        }
    }

    pub fn announce(&self, update: Update) {
        self.state.lock().publish(None, update);
    }

    /// Sends a message and returns once it is stored. `hash` of its content identifies a retry.
    pub async fn send(&self, request: Request, hash: u64) -> Result<pb::Accepted, Error> {
        let (id, mut news) = (request.id, self.state.lock().news.subscribe());
        let (is_new, receipt) = self.state.lock().accept(request, hash)?;
        let accepted =
            |is_waiting| pb::Accepted { request_id: id.0, is_repeat: !is_new, is_waiting };
        loop {
            {
                let State { session, messages, is_over, .. } = &*self.state.lock();
                if session.is_stored(id) {
                    let is_waiting = messages.contains(&id) && session.active_request() != Some(id);
                    return Ok(accepted(is_waiting));
                } else if *is_over || !messages.contains(&id) {
                    break;
                }
            }
            let _ = news.changed().await;
        }
        // The message ended without being stored: it was refused, or the running agent took it.
        match receipt {
            Some(receipt) => receipt.reply().await?.result.map(|_| accepted(false)),
            None => Ok(accepted(false)),
        }
    }

    pub fn receipt(&self, id: RequestId) -> Result<Receipt, Error> {
        let state = self.state.lock();
        state.receipts.find(id).ok_or_else(|| match state.session.is_stored(id) {
            true if state.session.is_waiting(id) => Error::not_sent(),
            true => receipts::forgotten(),
            false => Error::failed(Code::NoMessage, "the backend has no record of that message"),
        })
    }

    /// Carries out any request other than a message.
    pub fn act(&self, mut request: Request, hash: u64) -> Result<Receipt, Error> {
        let mut state = self.state.lock();
        state.requests.as_ref().ok_or_else(crate::stopping)?;
        let hash = Some(hash).filter(|_| !request.action.only_reads());
        request.id = hash.map_or_else(RequestId::random, |_| request.id);
        let (receipt, is_new) = state.receipts.issue(request.id, hash)?;
        match &mut request.action {
            _ if !is_new => {}
            // Refuse while a message runs, because storing its result would recreate the session.
            Action::DeleteSession(id) if *id == self.id && !state.messages.is_empty() => {
                let why = "that session is at work; cancel its message first";
                state.end(request.id, Err(Error::failed(Code::Busy, why)));
            }
            Action::Answer { question, .. } => match state.asked.take_if(|it| it.0 == *question) {
                Some((public, own)) => {
                    let turn = state.session.active_request();
                    state.publish(turn, Update::Answered { question: public });
                    *question = own;
                    state.forward(request);
                }
                None => {
                    let why = "that question no longer waits for an answer";
                    state.end(request.id, Err(Error::failed(Code::Answered, why)));
                }
            },
            _ => state.forward(request),
        }
        Ok(receipt)
    }

    /// Cancels any running work. The future completes once the engine has stored everything.
    pub fn close(&self) -> impl Future<Output = ()> {
        let mut state = self.state.lock();
        state.requests = None;
        let mut news = state.news.subscribe();
        async move { while !self.state.lock().is_over && news.changed().await.is_ok() {} }
    }
}

impl State {
    fn take(&mut self, session: &SessionId, Event { request, update, .. }: Event) {
        let turn = request.filter(|_| request == self.session.active_request());
        let result = match update {
            Update::Done(outcome) => Ok(outcome),
            Update::Failed(error) => Err(error),
            Update::Question(question) => {
                if let Some((question, _)) = self.asked.take() {
                    self.publish(turn, Update::Answered { question });
                }
                let (id, _) = *self.asked.insert((RequestId::random().0, question.id));
                return self.publish(turn, Update::Question(Question { id, ..question }));
            }
            reset @ Update::Reset { .. } => {
                self.publish(None, reset);
                let text = "This session has been deleted.".into();
                return self.publish(None, Update::Notice { text });
            }
            began @ Update::Began { .. } => {
                let id = request.map(|id| id.0);
                tracing::info!(event = "message-began", session = session.0, request = id);
                return self.publish(request, began);
            }
            other => return self.publish(turn, other),
        };
        if let Some(id) = request.filter(|id| self.messages.remove(id)) {
            let ending =
                result.as_ref().map_or_else(|error| error.code.to_string(), |_| "done".into());
            tracing::info!(event = "message-ended", session = session.0, request = id.0, ending);
            self.asked.take_if(|_| turn.is_some());
            self.publish(request, result.clone().map_or_else(Update::Failed, Update::Done));
        }
        request.into_iter().zip([result]).for_each(|(id, result)| self.end(id, result));
    }

    /// Returns whether the message is new, and its receipt unless it was sent in an earlier epoch.
    fn accept(&mut self, request: Request, hash: u64) -> Result<(bool, Option<Receipt>), Error> {
        let id = request.id;
        self.requests.as_ref().ok_or_else(crate::stopping)?;
        let is_known = self.receipts.find(id).is_some();
        let is_new = !is_known && !self.session.is_stored(id);
        if is_new {
            self.require_room_for(&request)?;
        }
        let issued =
            (is_new || is_known).then(|| self.receipts.issue(id, Some(hash))).transpose()?;
        if is_new {
            self.messages.insert(id);
            self.forward(request);
        }
        Ok((is_new, issued.map(|(receipt, _)| receipt)))
    }

    fn require_room_for(&self, message: &Request) -> Result<(), Error> {
        let is_attended = matches!(&message.action, Action::Send(prompt) if prompt.attended);
        if self.asked.is_some() && !is_attended {
            let error = Error::failed(Code::Busy, "the session waits for the answer to a question");
            return Err(error.hint("Answer it in `cas` or the browser, or use --new or --alone."));
        }
        Ok(())
    }

    fn forward(&self, request: Request) {
        if let Some(requests) = &self.requests {
            requests.forward(request);
        }
    }

    fn end(&mut self, id: RequestId, result: Result<Outcome, Error>) {
        self.last_used = Instant::now();
        self.receipts
            .end(id, Reply { seq: self.journal.last(), result: result.map(Wire::to_wire) });
    }

    fn publish(&mut self, request: Option<RequestId>, update: Update) {
        let event = if let Update::Reset { .. } = update {
            self.session.clear_history();
            self.snapshot(true, true)
        } else {
            event(self.session.apply(request, &update), request, update)
        };
        self.journal.push(event);
        self.news.send_replace(());
    }

    /// Returns one event that holds the whole state of the session.
    fn snapshot(&self, is_deletion: bool, with_patches: bool) -> pb::Event {
        let mut replay = with_patches.then(SessionState::default);
        let replayed = |(request, update)| {
            let patches = replay.as_mut().map(|state| state.apply(request, &update));
            event(patches.unwrap_or_default(), request, update)
        };
        let events = self.session.snapshot().into_iter().map(replayed).collect();
        let snapshot = pb::Snapshot { epoch: self.epoch, events, is_deletion };
        pb::Event { update: Some(pb::event::Update::Snapshot(snapshot)), ..Default::default() }
    }
}

fn event(patches: Vec<Patch>, request: Option<RequestId>, update: Update) -> pb::Event {
    let (request, update) = (request.to_wire(), Some(update.to_wire()));
    pb::Event { seq: 0, request, update, patches: patches.to_wire() }
}

//! One session's engine, and all that its clients share. Nothing here waits for a client.

mod watcher;

use std::{
    collections::VecDeque,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use cas_api::{
    Action, Client, Error, Event, Outcome, Question, Request, RequestId, Requests, SessionChoice,
    SessionId, Update,
};
use cas_wire::{Wire, pb};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    journal::Journal,
    picture::Picture,
    receipts::{self, Receipt, Receipts, Reply},
};

const MOST_WAITING: usize = 128;

pub struct Room {
    pub id: SessionId,
    /// Where the session began.
    pub directory: PathBuf,
    state: Mutex<State>,
    /// Whether the session has opened, once that is known.
    opened: watch::Sender<Option<Result<(), Error>>>,
}

struct State {
    epoch: u64,
    /// `None` once the room is closing.
    requests: Option<Requests>,
    /// The engine has stored all and ended.
    is_over: bool,
    journal: Journal,
    picture: Picture,
    receipts: Receipts,
    waiting: VecDeque<Request>,
    /// The open question's id here and in the engine, whose ids another epoch would have again.
    asked: Option<(u64, u64)>,
    last_used: Instant,
    news: watch::Sender<()>,
}

#[derive(Default)]
pub struct Load {
    pub clients: usize,
    pub messages: usize,
    pub questions: usize,
    /// For how long nobody has had a use for the room.
    pub idle: Duration,
}

impl Room {
    pub fn open(id: SessionId, directory: PathBuf, engine: Client) -> Arc<Self> {
        let (Client { requests, mut events }, session) = (engine, SessionChoice::Named(id.clone()));
        let opening =
            requests.send(Action::Open { directory: directory.clone(), session, watch: true });
        let (is_over, journal, picture, receipts, waiting, asked, news) = Default::default();
        let (epoch, requests, last_used) = (RequestId::random().0, Some(requests), Instant::now());
        let state = State {
            epoch,
            requests,
            is_over,
            journal,
            picture,
            receipts,
            waiting,
            asked,
            last_used,
            news,
        };
        let room =
            Arc::new(Self { id, directory, state: state.into(), opened: Default::default() });
        let this = room.clone();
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
        room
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
            messages: state.waiting.len() + usize::from(state.picture.turn().is_some()),
            questions: state.asked.iter().count(),
            idle: state.last_used.elapsed(),
        }
    }

    pub fn announce(&self, update: Update) {
        self.state.lock().publish(None, update);
    }

    /// `hash` is of what is asked.
    pub fn send(&self, request: Request, hash: u64) -> Result<pb::Accepted, Error> {
        let (mut state, id) = (self.state.lock(), request.id);
        state.requests.as_ref().ok_or_else(crate::stopping)?;
        let is_known = state.receipts.find(id).is_some();
        // Or else it was sent in an earlier epoch.
        let is_new = !is_known && !state.picture.has_exchange(id);
        if is_new {
            state.require_room_for(&request)?;
        }
        if is_new || is_known {
            state.receipts.issue(id, Some(hash))?;
        }
        state.waiting.extend(is_new.then_some(request));
        state.begin_next(&self.id);
        let is_waiting = state.waiting.iter().any(|waiting| waiting.id == id);
        Ok(pb::Accepted { request_id: id.0, is_repeat: !is_new, is_waiting })
    }

    pub fn receipt(&self, id: RequestId) -> Result<Receipt, Error> {
        let state = self.state.lock();
        state.receipts.find(id).ok_or_else(|| match state.picture.has_exchange(id) {
            true => receipts::forgotten(),
            false => Error::failed("no-message", "the backend has no record of that message"),
        })
    }

    /// Anything but a message. A `Cancel` is of `only` that one, if one is given.
    pub fn act(
        &self,
        mut request: Request,
        hash: u64,
        only: Option<RequestId>,
    ) -> Result<Receipt, Error> {
        let mut state = self.state.lock();
        state.requests.as_ref().ok_or_else(crate::stopping)?;
        let hash = Some(hash).filter(|_| !request.action.only_reads());
        request.id = hash.map_or_else(RequestId::random, |_| request.id);
        let (receipt, is_new) = state.receipts.issue(request.id, hash)?;
        match &mut request.action {
            _ if !is_new => {}
            Action::Cancel => {
                state.cancel(only);
                state.end(request.id, Ok(Outcome::Nothing));
            }
            // Its end would bring the session back.
            Action::DeleteSession(id) if *id == self.id && state.picture.turn().is_some() => {
                let busy =
                    Error::failed("busy", "that session is at work; cancel its message first");
                state.end(request.id, Err(busy));
            }
            Action::Answer { question, .. } => match state.asked.take_if(|it| it.0 == *question) {
                Some((public, own)) => {
                    let turn = state.picture.turn();
                    state.publish(turn, Update::Answered { question: public });
                    *question = own;
                    state.forward(request);
                }
                None => {
                    let late =
                        Error::failed("answered", "that question no longer waits for an answer");
                    state.end(request.id, Err(late));
                }
            },
            _ => state.forward(request),
        }
        Ok(receipt)
    }

    /// Cancels what is going on, and returns when that is stored.
    pub fn close(&self) -> impl Future<Output = ()> {
        let mut state = self.state.lock();
        state.cancel(None);
        state.requests = None;
        let mut news = state.news.subscribe();
        async move { while !self.state.lock().is_over && news.changed().await.is_ok() {} }
    }
}

impl State {
    fn take(&mut self, session: &SessionId, Event { request, update, .. }: Event) {
        let turn = request.filter(|_| request == self.picture.turn());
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
                return self.publish(
                    None,
                    Update::Notice { text: "This session has been deleted.".into() },
                );
            }
            other => return self.publish(turn, other),
        };
        if let Some(id) = turn {
            let ending = result.as_ref().map_or_else(|error| &*error.code, |_| "done");
            tracing::info!(event = "message-ended", session = session.0, request = id.0, ending);
            self.asked = None;
            self.publish(turn, result.clone().map_or_else(Update::Failed, Update::Done));
        }
        request.into_iter().zip([result]).for_each(|(id, result)| self.end(id, result));
        self.begin_next(session);
    }

    fn require_room_for(&self, message: &Request) -> Result<(), Error> {
        let is_attended = matches!(&message.action, Action::Send(prompt) if prompt.attended);
        if self.waiting.len() >= MOST_WAITING {
            Err(Error::failed("busy", format!("{MOST_WAITING} messages are waiting already")))
        } else if self.asked.is_some() && !is_attended {
            let error = Error::failed("busy", "the session waits for the answer to a question");
            Err(error.hint("Answer it in `cas` or the browser, or use --new or --alone."))
        } else {
            Ok(())
        }
    }

    /// The engine gets one message at a time, so that any of the others can be taken back.
    fn begin_next(&mut self, session: &SessionId) {
        if self.picture.turn().is_none()
            && let Some(request) = self.waiting.pop_front()
            && let Action::Send(prompt) = &request.action
        {
            tracing::info!(event = "message-began", session = session.0, request = request.id.0);
            self.publish(Some(request.id), Update::Began { text: prompt.text.clone() });
            self.forward(request);
        }
    }

    fn cancel(&mut self, only: Option<RequestId>) {
        let is_meant = |id: RequestId| only.is_none_or(|only| only == id);
        let (meant, others) =
            std::mem::take(&mut self.waiting).into_iter().partition(|it| is_meant(it.id));
        self.waiting = others;
        for Request { id, .. } in meant {
            self.publish(Some(id), Update::Failed(Error::cancelled()));
            self.end(id, Err(Error::cancelled()));
        }
        if self.picture.turn().is_some_and(is_meant) {
            self.requests.as_ref().map(|requests| requests.send(Action::Cancel));
        }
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
        self.picture.take(request, &update);
        let update =
            if let Update::Reset { .. } = update { self.snapshot(true) } else { update.to_wire() };
        self.journal.push(request.to_wire(), update);
        self.news.send_replace(());
    }

    fn snapshot(&self, is_deletion: bool) -> pb::event::Update {
        let event = |(request, update): (Option<RequestId>, Update)| pb::Event {
            seq: 0,
            request: request.to_wire(),
            update: Some(update.to_wire()),
        };
        let events = self.picture.events().into_iter().map(event).collect();
        pb::event::Update::Snapshot(pb::Snapshot { epoch: self.epoch, events, is_deletion })
    }
}

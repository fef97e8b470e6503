//! Merges a session's events and the replies to this client's calls into one ordered stream, and
//! reconnects when the connection breaks.

mod alone;

use std::{collections::HashSet, time::Duration};

use cas_api::{
    Action, Code, Error, ErrorKind, Event, Outcome, Progress, Request, RequestId, SessionChoice,
    Update,
};
use cas_grpc::{Wire, error_of, pb};
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender},
    task::JoinSet,
    time::Instant,
};
use tonic::Streaming;

use self::alone::LocalEngine;
use crate::{
    BackendFinder, Connection, StartLocalEngine,
    calls::{self, Reply},
};

/// How long to wait for the backend to come back, as it does when a service manager restarts it.
const GRACE: Duration = Duration::from_secs(4);
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

pub struct Link {
    finder: BackendFinder,
    connection: Connection,
    outbox: Outbox,
    session: Result<Session, Error>,
    calls: JoinSet<Called>,
    /// Whether the next request must wait for a pending reply, so that they take effect in order.
    is_blocked: bool,
    /// Replies that arrived early, held until the events before them have been delivered.
    held: Vec<Called>,
    /// This client's unfinished messages.
    own: HashSet<RequestId>,
}

struct Session {
    context: pb::Context,
    /// Whether the front end gets all the session's events, or only those of its own requests.
    is_watched: bool,
    cursor: pb::Cursor,
    events: Streaming<pb::Event>,
    notices: Vec<String>,
}

struct Called {
    id: RequestId,
    purpose: Purpose,
    epoch: u64,
    reply: Reply,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    InOrder,
    Aside,
    Send,
    /// Waits for the result of a message whose final event this client may have missed.
    Wait,
}

struct Outbox(UnboundedSender<Event>, u64);

impl Outbox {
    fn send(&mut self, request: Option<RequestId>, update: Update) {
        self.1 += 1;
        let _ = self.0.send(Event { seq: self.1, request, update });
    }

    fn end(&mut self, id: RequestId, result: Result<Outcome, Error>) {
        self.send(Some(id), result.map_or_else(Update::Failed, Update::Done));
    }
}

impl Link {
    pub fn new(
        finder: BackendFinder,
        connection: Connection,
        outbox: UnboundedSender<Event>,
    ) -> Self {
        let (calls, is_blocked, held, own) = Default::default();
        let session = Err(Error::usage(Code::NoSession, "no session is open"));
        let outbox = Outbox(outbox, 0);
        Self { finder, connection, outbox, session, calls, is_blocked, held, own }
    }

    pub async fn run(mut self, mut inbox: UnboundedReceiver<Request>, alone: StartLocalEngine) {
        let mut spare = LocalEngine::new(alone);
        loop {
            tokio::select! {
                Some(Ok(called)) = self.calls.join_next() => self.on_reply(called),
                event = next(&mut self.session) => match event {
                    Some(event) => self.on_event(event),
                    None if self.resume().await => {}
                    None if self.run_local_engine(&mut inbox, &mut spare).await => {}
                    None => return,
                },
                request = inbox.recv(), if !self.is_blocked => match request {
                    Some(request) => self.on_request(request).await,
                    None => break,
                },
            }
            self.release(false);
        }
        let left =
            Error::new(ErrorKind::Cancelled, Code::Detached, "detached; the backend carries on");
        self.fail_pending(left);
    }

    async fn on_request(&mut self, Request { id, action, .. }: Request) {
        let result = match (action, &self.session) {
            (Action::Open { directory, session, watch }, _) => {
                self.release(true);
                self.own.clear();
                let (session, create) = match session {
                    SessionChoice::Latest => (String::new(), false),
                    SessionChoice::New => (String::new(), true),
                    SessionChoice::Id(id) => (id.0, false),
                    SessionChoice::Named(id) => (id.0, true),
                };
                let context =
                    pb::Context { session, request_id: 0, directory: directory.to_wire() };
                self.session = open(&self.connection, context, create, watch, None).await;
                if watch
                    && self.session.is_ok()
                    && let Some(snapshot) = next(&mut self.session).await
                {
                    self.on_event(snapshot);
                }
                for text in self.session.iter_mut().flat_map(|session| session.notices.drain(..)) {
                    self.outbox.send(None, Update::Notice { text });
                }
                self.session.as_ref().map(|_| Outcome::Nothing).map_err(Error::clone)
            }
            (_, Err(error)) => Err(error.clone()),
            (action, Ok(session)) => {
                let purpose = match &action {
                    Action::Send(_) => Purpose::Send,
                    Action::Prepare | Action::Steer(_) => Purpose::Aside,
                    other if other.is_lookup() => Purpose::Aside,
                    _ => Purpose::InOrder,
                };
                // A client that cannot see other clients' messages cancels only its own.
                let action = match action {
                    Action::Cancel if !session.is_watched => {
                        Action::Withdraw(self.own.iter().next().copied().unwrap_or(id))
                    }
                    other => other,
                };
                self.own.extend((purpose == Purpose::Send).then_some(id));
                self.is_blocked = purpose != Purpose::Aside;
                return self.start(id, purpose, |to, context| calls::call(to, context, action));
            }
        };
        self.outbox.end(id, result);
    }

    fn start<F: Future<Output = Reply> + Send + 'static>(
        &mut self,
        id: RequestId,
        purpose: Purpose,
        call: impl FnOnce(Connection, Option<pb::Context>) -> F,
    ) {
        let Ok(Session { context, cursor: pb::Cursor { epoch, .. }, .. }) = &self.session else {
            return;
        };
        let (context, epoch) = (pb::Context { request_id: id.0, ..context.clone() }, *epoch);
        let calling = Box::pin(call(self.connection.clone(), Some(context)));
        self.calls.spawn(async move { Called { id, purpose, epoch, reply: calling.await } });
    }

    fn on_reply(&mut self, called: Called) {
        self.is_blocked &= matches!(called.purpose, Purpose::Aside | Purpose::Wait);
        // An accepted message's result arrives as an event, not in this reply.
        match (called.purpose, &called.reply.result) {
            // A watching client needs no notice: it sees its message in the queue.
            (Purpose::Send, Ok(Outcome::Text { text }))
                if self.own.contains(&called.id)
                    && self.session.as_ref().is_ok_and(|session| !session.is_watched) =>
            {
                self.outbox.send(Some(called.id), Update::Notice { text: text.clone() })
            }
            (Purpose::Send, Ok(_)) => {}
            _ => self.held.push(called),
        }
    }

    fn release(&mut self, all: bool) {
        let cursor = self.session.as_ref().ok().map(|session| session.cursor).filter(|_| !all);
        let is_due = |it: &mut Called| {
            cursor.is_none_or(|at| at.epoch != it.epoch || at.seq >= it.reply.seq)
        };
        for Called { id, purpose, reply, .. } in self.held.extract_if(.., is_due) {
            let is_message = matches!(purpose, Purpose::Send | Purpose::Wait);
            match reply.result {
                _ if is_message && !self.own.remove(&id) => {}
                // The result has expired, but the snapshot already delivered the exchange.
                Err(error) if is_message && error.code == Code::Forgotten => {
                    self.outbox.end(id, Ok(Outcome::Nothing))
                }
                Err(error) if error.code == Code::NoMessage => {
                    self.outbox.end(id, Err(interrupted()))
                }
                result => self.outbox.end(id, result),
            }
        }
    }

    fn on_event(&mut self, event: pb::Event) {
        let Ok(session) = &mut self.session else { return };
        session.cursor.seq = event.seq;
        let Some(pb::event::Update::Snapshot(snapshot)) = event.update else {
            return self.pass_on(event);
        };
        let is_same_backend =
            std::mem::replace(&mut session.cursor.epoch, snapshot.epoch) == snapshot.epoch;
        if !session.is_watched && snapshot.is_deletion {
            return;
        } else if !session.is_watched {
            // A client that only prints cannot replace its output with a snapshot.
            let why = "some of the output was missed; the backend carries on";
            let behind = Error::failed(Code::Behind, why);
            return self.fail_pending(if is_same_backend { behind } else { interrupted() });
        }
        self.outbox.send(None, Update::Reset { is_served: true });
        snapshot.events.into_iter().for_each(|event| self.pass_on(event));
        self.own.clone().into_iter().for_each(|id| self.start(id, Purpose::Wait, calls::wait));
    }

    fn pass_on(&mut self, pb::Event { request, update, .. }: pb::Event) {
        let (request, Some(Ok(update))) = (request.map(RequestId), update.map(Update::from_wire))
        else {
            return;
        };
        let is_wanted = match (request, &update) {
            (Some(id), Update::Done(_) | Update::Failed(_)) => self.own.remove(&id),
            (Some(id), update) => self.own.contains(&id) && !matches!(update, Update::Began { .. }),
            (None, update) => matches!(update, Update::Notice { .. } | Update::Progress(_)),
        };
        if is_wanted || self.session.as_ref().is_ok_and(|session| session.is_watched) {
            self.outbox.send(request, update);
        } else if matches!(update, Update::Question(_)) && !self.own.is_empty() {
            let text = "That message has a question; answer it in `cas` or the browser.".into();
            self.outbox.send(None, Update::Notice { text });
        }
    }

    /// Reconnects, resuming from the last event if the backend can. Returns whether it succeeded.
    async fn resume(&mut self) -> bool {
        let Ok(Session { context, is_watched, cursor, .. }) = &self.session else { return false };
        let (context, is_watched, cursor) = (context.clone(), *is_watched, *cursor);
        let progress =
            |finished| Update::Progress(Progress::waiting("reconnecting to the backend", finished));
        self.outbox.send(None, progress(false));
        let last_try = Instant::now() + if is_watched { GRACE } else { Duration::ZERO };
        let is_back = loop {
            if let Ok(Some(connection)) = self.finder.find().await
                && let Ok(session) =
                    open(&connection, context.clone(), true, is_watched, Some(cursor)).await
            {
                (self.connection, self.session) = (connection, Ok(session));
                break true;
            } else if Instant::now() >= last_try {
                break false;
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        };
        self.outbox.send(None, progress(true));
        is_back
    }

    fn fail_pending(&mut self, error: Error) {
        self.own.drain().for_each(|id| self.outbox.end(id, Err(error.clone())));
    }
}

fn interrupted() -> Error {
    Error::failed(Code::Interrupted, "the backend stopped before the message had ended")
}

/// Returns the next event, or `None` if the stream has broken. Without a session it never returns.
async fn next(session: &mut Result<Session, Error>) -> Option<pb::Event> {
    match session {
        Ok(session) => session.events.message().await.ok().flatten(),
        Err(_) => std::future::pending().await,
    }
}

async fn open(
    connection: &Connection,
    context: pb::Context,
    create: bool,
    is_watched: bool,
    seen: Option<pb::Cursor>,
) -> Result<Session, Error> {
    let (mut client, failed) = (connection.workbench(), |status| error_of(&status));
    let request = pb::OpenSessionRequest { context: Some(context.clone()), create };
    let opened = client.open_session(request).await.map_err(failed)?.into_inner();
    let context = pb::Context { session: opened.session, ..context };
    let after = seen.or(opened.cursor.filter(|_| !is_watched));
    let request = pb::WatchRequest { context: Some(context.clone()), after, ..Default::default() };
    let events = client.watch(request).await.map_err(failed)?.into_inner();
    let cursor = after.unwrap_or_default();
    Ok(Session { context, is_watched, cursor, events, notices: opened.notices })
}

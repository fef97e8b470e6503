//! Sorts requests into lanes, so that none waits for a slower kind: cancels and answers at once, tab
//! actions in order, turns one after another, and each lookup by itself.

use std::{sync::Arc, time::Duration};

use cas_api::{Action, Code, Error, ErrorKind, Outcome, Prompt, Request, RequestId};
use cas_store::Store;
use tokio::{
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
    task::JoinHandle,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Events, Home, ServiceSource, actions, blocking, bug, files, lookup, mode,
    queue::Message,
    session::Session,
    turn::{self, ContextWindows, Turn},
};

/// How often a watched session, its files and the plugins are checked for others' changes.
const WATCH_INTERVAL: Duration = Duration::from_millis(500);
const MOST_REASON_BYTES: usize = 64 << 10;

pub async fn serve(
    supply: ServiceSource,
    home: Arc<Home>,
    open_store: impl FnOnce() -> Result<Arc<Store>, Error> + Send + 'static,
    mut inbox: UnboundedReceiver<Request>,
    events: Events,
) {
    let (ordered, queue) = unbounded_channel();
    let lane = tokio::spawn(in_order(supply, home, open_store, queue, events.clone()));
    let mut cancel = CancellationToken::new();
    while let Some(request) = inbox.recv().await {
        if let Action::Answer { question, choice, reason } = request.action {
            let short = |words: String| cas_text::excerpt(&words, MOST_REASON_BYTES, "…");
            events.answer(question, choice, reason.map(short));
            events.of(request.id).end(Ok(Outcome::Nothing));
            continue;
        } else if request.action == Action::Cancel {
            std::mem::take(&mut cancel).cancel();
        }
        let _ = ordered.send((request, cancel.child_token()));
    }
    cancel.cancel();
    drop(ordered);
    let _ = lane.await;
    events.close();
}

async fn in_order(
    mut supply: ServiceSource,
    home: Arc<Home>,
    open_store: impl FnOnce() -> Result<Arc<Store>, Error> + Send + 'static,
    mut queue: UnboundedReceiver<(Request, CancellationToken)>,
    events: Events,
) {
    // Reading the plugins' index and opening the store take about as long, so they overlap.
    let (store, _) = tokio::join!(blocking(open_store), async { supply() });
    let mut turns = Turns::default();
    let mut session = Err(Error::usage(Code::NoSession, "no session is open"));
    let mut next_look = Instant::now() + WATCH_INTERVAL;
    loop {
        let (Request { id, action, directory }, cancel) = tokio::select! {
            biased;
            () = sleep_until(next_look) => {
                look_around(session.as_ref().ok(), &mut supply).await;
                next_look = Instant::now() + WATCH_INTERVAL;
                continue;
            }
            result = turns.end() => {
                turns.go_on(result, session.as_ref().ok(), &mut supply).await;
                continue;
            }
            next = queue.recv() => match next {
                Some(next) => next,
                None => break,
            },
        };
        let reply = events.of(id);
        let message = |prompt, only_steers| {
            let (directory, reply) = (directory.clone(), reply.clone());
            Message { id, prompt, directory, reply, cancel, only_steers }
        };
        match (action, session.clone().map(|session| session.seen_from(directory.clone()))) {
            (Action::Open { directory, session: choice, watch }, previous) => {
                previous.iter().for_each(Session::stop_watching);
                session = Session::open(
                    store.clone(),
                    home.clone(),
                    &directory,
                    choice,
                    events.clone(),
                    watch,
                )
                .await;
                if let Some(session) = session.as_ref().ok().filter(|_| watch) {
                    session.follow(supply().ok()).await;
                }
                reply.end(session.clone().map(|_| Outcome::Nothing));
            }
            (Action::Cancel, session) => {
                let busy = turns.running.iter().map(|running| &running.session);
                for session in busy.chain(&session) {
                    session.queue.hold(session, |message| message.cancel.is_cancelled()).await;
                }
                reply.end(Ok(Outcome::Nothing));
            }
            (_, Err(error)) => reply.end(Err(error)),
            (Action::Withdraw(id), Ok(session)) => {
                reply.end(turns.withdraw(&session, id).await.map(|()| Outcome::Nothing))
            }
            (Action::Steer(text), Ok(session)) => {
                session
                    .queue
                    .add(message(Prompt { text, ..Prompt::default() }, true), &session)
                    .await
            }
            (Action::SetMode { agent, autonomy }, Ok(session)) => {
                let set = async |parts: Arc<_>| {
                    session.write(move |desk| mode::set(desk, &parts, agent, autonomy)).await
                };
                reply.end(async { set(supply()?).await.map(|_| Outcome::Nothing) }.await)
            }
            (Action::Lend(name, server), Ok(session)) => {
                session.servers.lend(name, *server);
                reply.end(Ok(Outcome::Nothing));
            }
            (Action::Prepare, _) => {
                let parts = supply();
                let prepare = async move |reply: &Events| turn::prepare(&*parts?, reply).await;
                tokio::spawn(async move { reply.end(prepare(&reply).await) });
            }
            (Action::Send(prompt), Ok(session)) if turns.running.is_some() => {
                session.queue.add(message(prompt, false), &session).await
            }
            (Action::Send(prompt), Ok(session)) => {
                turns.begin(message(prompt, false), session, false, &mut supply)
            }
            (action, Ok(session)) if action.is_lookup() => {
                let parts = supply();
                tokio::spawn(
                    async move { reply.end(lookup::perform(parts, &session, action).await) },
                );
            }
            (action, Ok(session)) => {
                let parts = supply();
                let work = async move {
                    if let Action::Goal(action) = action {
                        return crate::goals::perform(
                            parts.as_deref().map_err(Error::clone),
                            &session,
                            action,
                        )
                        .await;
                    }
                    // The user's tabs stay in reach whatever is wrong with the plugins.
                    let runners = parts.as_ref().map_or(&[][..], |parts| &parts.runners);
                    actions::perform(runners, &session, action).await
                };
                reply.end(tokio::spawn(work).await.unwrap_or_else(|panic| Err(bug(panic))));
            }
        }
    }
    while turns.running.is_some() {
        let result = turns.end().await;
        turns.go_on(result, session.as_ref().ok(), &mut supply).await;
    }
    if let Ok(session) = session {
        session.wind_down().await;
    }
}

async fn look_around(session: Option<&Session>, supply: &mut ServiceSource) {
    let parts = supply().ok();
    if let Some(session) = session.filter(|session| session.is_watched()) {
        session.follow(parts.clone()).await;
        files::refresh(session).await;
    }
    // A script that was saved with a fault says so now, not at the next message.
    if let Some(parts) = parts {
        tokio::spawn(async move { parts.catalog.commands().await.len() });
    }
}

/// Works on one message at a time.
#[derive(Default)]
struct Turns {
    running: Option<Running>,
    windows: Arc<ContextWindows>,
}

struct Running {
    id: RequestId,
    session: Session,
    reply: Events,
    cancel: CancellationToken,
    /// Each turn is a task of its own, so that a panic fails that turn and no more.
    task: JoinHandle<Result<Outcome, Error>>,
}

/// A message that continues the conversation may count on the one before it.
fn depends_on_the_last(message: &Message) -> bool {
    message.prompt.history
}

impl Turns {
    fn begin(
        &mut self,
        message: Message,
        session: Session,
        has_waited: bool,
        supply: &mut ServiceSource,
    ) {
        let Message { id, prompt, directory, reply, cancel, .. } = message;
        let turn = supply().map(|parts| {
            let (session, windows) = (session.clone().seen_from(directory), self.windows.clone());
            Turn::new(id, prompt, parts, windows, session, reply.clone(), cancel.clone())
        });
        let own = session.clone();
        let task = tokio::spawn(async move {
            match turn {
                Ok(turn) => turn.take(has_waited).await,
                Err(error) if has_waited => {
                    own.write(move |desk| Ok(desk.store.hold_waiting(&desk.session.id, id)?))
                        .await?;
                    Err(error)
                }
                Err(error) => Err(error),
            }
        });
        self.running = Some(Running { id, session, reply, cancel, task });
    }

    /// Never returns while no turn is running. [`go_on`](Self::go_on) must follow it.
    async fn end(&mut self) -> Result<Outcome, Error> {
        match &mut self.running {
            Some(running) => (&mut running.task).await.unwrap_or_else(|panic| Err(bug(panic))),
            None => std::future::pending().await,
        }
    }

    /// Ends the turn that was running, and begins the next. `open` may be another session by now.
    async fn go_on(
        &mut self,
        result: Result<Outcome, Error>,
        open: Option<&Session>,
        supply: &mut ServiceSource,
    ) {
        let Some(Running { session, reply, .. }) = self.running.take() else { return };
        // What the user has sent after stopping a message is meant to run.
        let has_failed = result.as_ref().is_err_and(|error| error.kind != ErrorKind::Cancelled);
        reply.end(result);
        session.queue.hold(&session, |message| has_failed && depends_on_the_last(message)).await;
        for session in [&session].into_iter().chain(open) {
            session.queue.hold(session, |message| message.cancel.is_cancelled()).await;
            if let Some(message) = session.queue.next() {
                return self.begin(message, session.clone(), true, supply);
            }
        }
    }

    async fn withdraw(&self, session: &Session, id: RequestId) -> Result<(), Error> {
        match self.running.as_ref().filter(|running| running.id == id) {
            Some(Running { cancel, session, .. }) => {
                cancel.cancel();
                session.queue.hold(session, depends_on_the_last).await;
                Ok(())
            }
            None => session.queue.withdraw(session, id).await,
        }
    }
}

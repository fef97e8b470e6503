//! Sorts requests into lanes, so that none waits for a slower kind: cancels and answers at once, tab
//! actions in order, turns one after another, and each lookup by itself.

use std::{sync::Arc, time::Duration};

use cas_api::{Action, Error, Outcome, Request};
use cas_store::Store;
use tokio::{
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Events, Home, Supply, actions, blocking, bug, files, lookup,
    session::Session,
    turn::{self, Turn, Windows},
};

/// How often a watched session, its files and the plugins are checked for others' changes.
const WATCH_INTERVAL: Duration = Duration::from_millis(500);
const MOST_REASON_BYTES: usize = 64 << 10;

pub async fn serve(
    supply: Supply,
    home: Arc<Home>,
    open_store: impl FnOnce() -> Result<Arc<Store>, Error> + Send + 'static,
    mut inbox: UnboundedReceiver<Request>,
    events: Events,
) {
    let (ordered, queue) = unbounded_channel();
    let lane = tokio::spawn(in_order(supply, home, open_store, queue, events.clone()));
    let mut cancel = CancellationToken::new();
    while let Some(request) = inbox.recv().await {
        match request.action {
            Action::Cancel => std::mem::take(&mut cancel).cancel(),
            Action::Answer { question, choice, reason } => {
                let short = |words: String| cas_text::excerpt(&words, MOST_REASON_BYTES, "…");
                events.answer(question, choice, reason.map(short))
            }
            _ => {
                let _ = ordered.send((request, cancel.clone()));
                continue;
            }
        }
        events.of(request.id).end(Ok(Outcome::Nothing));
    }
    cancel.cancel();
    drop(ordered);
    let _ = lane.await;
    events.close();
}

async fn in_order(
    mut supply: Supply,
    home: Arc<Home>,
    open_store: impl FnOnce() -> Result<Arc<Store>, Error> + Send + 'static,
    mut queue: UnboundedReceiver<(Request, CancellationToken)>,
    events: Events,
) {
    // Reading the plugins' index and opening the store take about as long, so they overlap.
    let (store, _) = tokio::join!(blocking(open_store), async { supply() });
    let (turns, waiting) = unbounded_channel();
    let lane = tokio::spawn(one_turn_at_a_time(waiting));
    let mut session = Err(Error::usage("no-session", "no session is open"));
    let windows = Arc::new(Windows::default());
    let mut next_look = Instant::now() + WATCH_INTERVAL;
    loop {
        let (Request { id, action, directory }, cancel) = tokio::select! {
            biased;
            () = sleep_until(next_look) => {
                look_around(session.as_ref().ok(), &mut supply).await;
                next_look = Instant::now() + WATCH_INTERVAL;
                continue;
            }
            next = queue.recv() => match next {
                Some(next) => next,
                None => break,
            },
        };
        let reply = events.of(id);
        match (action, session.clone().map(|session| session.seen_from(directory))) {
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
                reply.end(session.clone().map(|_| Outcome::Nothing));
            }
            (_, Err(error)) => reply.end(Err(error)),
            (Action::Steer(words), Ok(session)) => session.memory.steering.offer(words, reply),
            (Action::Lend(name, server), Ok(session)) => {
                session.servers.lend(name, *server);
                reply.end(Ok(Outcome::Nothing));
            }
            (Action::Prepare, _) => {
                let parts = supply();
                let prepare = async move |reply: &Events| turn::prepare(&*parts?, reply).await;
                tokio::spawn(async move { reply.end(prepare(&reply).await) });
            }
            (Action::Send(prompt), Ok(session)) => match supply() {
                Ok(parts) => {
                    let (windows, events) = (windows.clone(), reply.clone());
                    let turn = Turn::new(id, prompt, parts, windows, session, events, cancel);
                    let _ = turns.send((reply, turn));
                }
                Err(error) => reply.end(Err(error)),
            },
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
    drop(turns);
    let _ = lane.await;
    if let Ok(session) = session {
        session.wind_down().await;
    }
}

async fn look_around(session: Option<&Session>, supply: &mut Supply) {
    if let Some(session) = session.filter(|session| session.is_watched()) {
        session.publish().await;
        files::refresh(session).await;
    }
    // A script that was saved with a fault says so now, not at the next message.
    if let Ok(parts) = supply() {
        tokio::spawn(async move { parts.catalog.commands().await.len() });
    }
}

/// Each turn is a task of its own, so that a panic fails that turn and no more.
async fn one_turn_at_a_time(mut waiting: UnboundedReceiver<(Events, Turn)>) {
    while let Some((reply, turn)) = waiting.recv().await {
        reply.end(tokio::spawn(turn.take()).await.unwrap_or_else(|panic| Err(bug(panic))));
    }
}

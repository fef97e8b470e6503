//! Sorts requests into three lanes, so that none waits for a slower kind:
//! cancels and answers at once, tab actions in order, and turns one after another.

use std::{sync::Arc, time::Duration};

use cas_api::{Action, Error, Outcome, Request, RequestId};
use cas_ports::Disk;
use cas_store::Store;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::sync::CancellationToken;

use crate::{
    Events, Parts, Supply, actions, blocking, bug, router,
    session::Session,
    turn::{self, Turn, Windows},
};

/// How often a watched session, and the plugins, are checked for another process's changes.
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

pub async fn serve(
    supply: Supply,
    disk: Arc<dyn Disk>,
    open_store: impl FnOnce() -> Result<Store, Error> + Send + 'static,
    mut inbox: UnboundedReceiver<Request>,
    events: Events,
) {
    let (ordered, queue) = unbounded_channel();
    let lane = tokio::spawn(in_order(supply, disk, open_store, queue, events.clone()));
    let mut cancel = CancellationToken::new();
    while let Some(request) = inbox.recv().await {
        match request.action {
            Action::Cancel => std::mem::take(&mut cancel).cancel(),
            Action::Answer { question, choice } => events.answer(question, choice),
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
    disk: Arc<dyn Disk>,
    open_store: impl FnOnce() -> Result<Store, Error> + Send + 'static,
    mut queue: UnboundedReceiver<(Request, CancellationToken)>,
    events: Events,
) {
    // Reading the plugins' index and opening the store take about as long, so they overlap.
    let (store, _) = tokio::join!(blocking(open_store), async { supply() });
    let store = store.map(Arc::new);
    let (turns, waiting) = unbounded_channel();
    let lane = tokio::spawn(one_turn_at_a_time(waiting));
    let mut session = Err(Error::usage("no-session", "no session is open"));
    let windows = Arc::new(Windows::default());
    loop {
        let (Request { id, action }, cancel) =
            match tokio::time::timeout(WATCH_INTERVAL, queue.recv()).await {
                Ok(Some(next)) => next,
                Ok(None) => break,
                Err(_) => {
                    if let Ok(session) = &session {
                        Session::publish(session).await;
                    }
                    // A script that was saved with a fault says so now, not at the next message.
                    if let Ok(parts) = supply() {
                        tokio::spawn(async move { parts.catalog.commands().await.len() });
                    }
                    continue;
                }
            };
        let reply = events.of(id);
        match (action, session.clone()) {
            (Action::Open { directory, session: choice, watch }, previous) => {
                previous.iter().for_each(Session::stop_watching);
                session =
                    Session::open(store.clone(), &directory, choice, events.clone(), watch).await;
                reply.end(session.clone().map(|_| Outcome::Nothing));
            }
            (_, Err(error)) => reply.end(Err(error)),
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
            (action, Ok(session)) => {
                reply.end(perform(supply(), disk.clone(), session, id, action).await)
            }
        }
    }
    drop(turns);
    let _ = lane.await;
}

async fn perform(
    parts: Result<Arc<Parts>, Error>,
    disk: Arc<dyn Disk>,
    session: Session,
    id: RequestId,
    action: Action,
) -> Result<Outcome, Error> {
    let work = async move {
        if let Action::Route(text) = action {
            let routed = router::route(&*parts?, &session, &text, None, &mut Vec::new()).await;
            return Ok(Outcome::Route(routed?.0));
        }
        // The user's tabs stay in reach whatever is wrong with the plugins.
        let runners = parts.as_ref().map_or(&[][..], |parts| &parts.runners);
        actions::perform(runners, disk, &session, id, action).await
    };
    tokio::spawn(work).await.map_err(bug)?
}

/// Each turn is a task of its own, so that a panic fails that turn and no more.
async fn one_turn_at_a_time(mut waiting: UnboundedReceiver<(Events, Turn)>) {
    while let Some((reply, turn)) = waiting.recv().await {
        reply.end(tokio::spawn(turn.take()).await.unwrap_or_else(|panic| Err(bug(panic))));
    }
}

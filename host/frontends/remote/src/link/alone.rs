//! Falls back to an in-process engine while the backend is away, so that edits are still stored.

use std::{collections::HashSet, time::Duration};

use cas_api::{Action, Client, Event, Request, SessionChoice, SessionId, Update};
use cas_grpc::{Wire, pb};
use tokio::{
    sync::mpsc::UnboundedReceiver,
    time::{Instant, sleep_until},
};

use super::{Link, interrupted, open};
use crate::StartLocalEngine;

const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// The retry interval after finding an unsuitable backend, which may log each refusal.
const LONG_LOOK_INTERVAL: Duration = Duration::from_secs(60);

/// The in-process fallback engine. It is started on first use and kept for later outages.
pub struct LocalEngine {
    start: Option<StartLocalEngine>,
    engine: Option<Client>,
}

impl LocalEngine {
    pub fn new(start: StartLocalEngine) -> Self {
        Self { start: Some(start), engine: None }
    }

    fn take(&mut self) -> Option<Client> {
        self.engine.take().or_else(|| self.start.take()?().ok())
    }
}

impl Link {
    /// Uses the local engine. Returns true once the backend is back, or false if the client ends.
    pub(super) async fn go_on_alone(
        &mut self,
        inbox: &mut UnboundedReceiver<Request>,
        spare: &mut LocalEngine,
    ) -> bool {
        while let Some(called) = self.calls.join_next().await {
            called.into_iter().for_each(|called| self.on_reply(called));
        }
        self.release(true);
        let context =
            self.session.as_ref().ok().filter(|it| it.is_watched).map(|it| it.context.clone());
        let Some((mut context, Some(mut engine))) = context.map(|it| (it, spare.take())) else {
            self.give_up(interrupted());
            return false;
        };
        while engine.events.try_recv().is_ok() {}
        self.outbox.send(None, Update::Reset { is_served: false });
        let opening = engine.requests.send(opening(&context, true));
        let mut pending = HashSet::from([opening, engine.requests.send(Action::Prepare)]);
        let mut next_look = Instant::now() + LOOK_INTERVAL;
        loop {
            tokio::select! {
                biased;
                request = inbox.recv() => {
                    let Some(request) = request else { break };
                    pending.insert(request.id);
                    engine.requests.forward(request);
                }
                event = engine.events.recv() => {
                    let Some(Event { request, update, .. }) = event else { return false };
                    match (&update, request) {
                        (Update::Workspace(workspace), _) => context.session = workspace.session.clone().to_wire(),
                        (Update::Done(_) | Update::Failed(_), Some(id)) => _ = pending.remove(&id),
                        _ => {}
                    }
                    self.outbox.send(request, update);
                    if request == Some(opening) {
                        let text = "The backend has gone. Until it is back, this cas works by itself.".into();
                        self.outbox.send(None, Update::Notice { text });
                        self.give_up(interrupted());
                    }
                }
                () = sleep_until(next_look), if pending.is_empty() => match self.look(&context).await {
                    Some(pause) => next_look = Instant::now() + pause,
                    None => {
                        engine.requests.send(self::opening(&context, false));
                        spare.engine = Some(engine);
                        return true;
                    }
                },
            }
        }
        drop(engine.requests);
        while let Some(Event { request, update, .. }) = engine.events.recv().await {
            self.outbox.send(request, update);
        }
        false
    }

    /// Tries to attach to the backend. Returns `None` on success, or else how long to wait.
    async fn look(&mut self, context: &pb::Context) -> Option<Duration> {
        let connection = match self.finder.find().await {
            Ok(Some(connection)) => connection,
            Ok(None) => return Some(LOOK_INTERVAL),
            Err(_) => return Some(LONG_LOOK_INTERVAL),
        };
        let Ok(session) = open(&connection, context.clone(), true, true, None).await else {
            return Some(LOOK_INTERVAL);
        };
        (self.connection, self.session) = (connection, Ok(session));
        None
    }
}

fn opening(context: &pb::Context, watch: bool) -> Action {
    let session = SessionChoice::Named(SessionId(context.session.clone()));
    Action::Open { directory: context.directory.clone().into(), session, watch }
}

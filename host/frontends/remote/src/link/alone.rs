//! Falls back to an in-process engine while the backend is away, so that edits are still stored.

use std::collections::HashSet;

use cas_api::{Action, Client, Event, Request, SessionChoice, SessionId, Update};
use cas_grpc::{Wire, pb};
use cas_os::watch::FileWatch;
use tokio::sync::mpsc::UnboundedReceiver;

use super::{Link, interrupted, open};
use crate::StartLocalEngine;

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
    pub(super) async fn run_local_engine(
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
            self.fail_pending(interrupted());
            return false;
        };
        while engine.events.try_recv().is_ok() {}
        self.outbox.send(None, Update::Reset { is_served: false });
        let opening = engine.requests.send(opening(&context, true));
        let mut pending = HashSet::from([opening, engine.requests.send(Action::Prepare)]);
        let (mut watch, mut retries) = (FileWatch::default(), false);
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
                        self.fail_pending(interrupted());
                    }
                }
                () = watch.changed(vec![self.finder.folder.socket()], retries), if pending.is_empty() => match self.try_attach(&context).await {
                    Err(may_pass) => retries = may_pass,
                    Ok(()) => {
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

    /// Tries to attach to the backend. An error says whether trying that backend again may help.
    async fn try_attach(&mut self, context: &pb::Context) -> Result<(), bool> {
        let found = self.finder.find().await.map_err(|error| error.code == cas_api::Code::Backend);
        let connection = found?.ok_or(false)?;
        let session =
            open(&connection, context.clone(), true, true, None).await.map_err(|_| true)?;
        (self.connection, self.session) = (connection, Ok(session));
        Ok(())
    }
}

fn opening(context: &pb::Context, watch: bool) -> Action {
    let session = SessionChoice::Named(SessionId(context.session.clone()));
    Action::Open { directory: context.directory.clone().into(), session, watch }
}

//! The `Workbench` gRPC service, which turns each call into a request to its live session.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    sync::Arc,
};

use cas_api::{Action, Code, Error, GoalAction, Request, RequestId, SessionChoice, TabAction};
use cas_grpc::{
    SEQ, Wire,
    pb::{self, outcome::Of},
    status_of,
};
use prost::Message;
use tonic::{Response, Status, codegen::BoxStream};

use crate::{Access, Backend, live::LiveSession, receipts::Reply};

pub struct Service(pub Arc<Backend>, pub Access);

/// Hashes a method's name and its request, whose context the caller has removed.
fn hash(method: &str, request: &impl Message) -> u64 {
    let mut hasher = DefaultHasher::new();
    (method, request.encode_to_vec()).hash(&mut hasher);
    hasher.finish()
}

/// Converts a reply to a gRPC response. `pick` extracts the method's reply type from the outcome.
fn respond<T>(
    reply: Result<Reply, Error>,
    pick: fn(Of) -> Option<T>,
) -> Result<Response<T>, Status> {
    let Reply { seq, result } = reply.map_err(status_of)?;
    let unfit = || Error::failed(Code::Bug, "the outcome does not fit the method");
    let mut response =
        result.and_then(|of| pick(of).ok_or_else(unfit)).map(Response::new).map_err(status_of);
    let metadata = response.as_mut().map_or_else(Status::metadata_mut, Response::metadata_mut);
    metadata.insert(SEQ, seq.into());
    response
}

impl Service {
    /// Returns a call's context. A limited device sees the sessions' own directories and no other.
    fn context(&self, given: Option<pb::Context>) -> pb::Context {
        let context = given.unwrap_or_default();
        if self.1 == Access::Full {
            context
        } else {
            pb::Context { directory: String::new(), ..context }
        }
    }

    async fn request(
        &self,
        context: Option<pb::Context>,
        mut action: Action,
    ) -> Result<(Arc<LiveSession>, Request), Error> {
        if !self.1.allows(&action) {
            return Err(self.1.refusal());
        }
        let context = self.context(context);
        let live = self.0.live_sessions.live(&context, false).await?;
        let directory = Some(context.directory).filter(|it| !it.is_empty()).map(PathBuf::from);
        if let Action::OpenFile(path)
        | Action::Tab {
            action:
                TabAction::SaveFile { file: Some(path), .. }
                | TabAction::Export { directory: Some(path), .. },
            ..
        } = &mut action
        {
            *path = directory.as_ref().unwrap_or(&live.directory).join(&*path);
        }
        let id = match context.request_id {
            0 => RequestId::random(),
            given => RequestId(given),
        };
        Ok((live, Request { id, action, directory }))
    }

    async fn act(
        &self,
        context: Option<pb::Context>,
        action: Action,
        hash: u64,
    ) -> Result<Reply, Error> {
        let (live, request) = self.request(context, action).await?;
        // Send a deletion to the live session being deleted, which has to know at once.
        let is_meant = |other: &Arc<LiveSession>| matches!(&request.action, Action::DeleteSession(id) if *id == other.id);
        let sessions = self.0.live_sessions.sessions();
        match sessions.into_iter().find(is_meant).filter(|other| other.id != live.id) {
            Some(other) => Ok(Reply { seq: 0, ..other.act(request, hash)?.reply().await? }),
            None => live.act(request, hash)?.reply().await,
        }
    }

    async fn on_open(&self, request: pb::OpenSessionRequest) -> Result<pb::OpenedSession, Error> {
        let (live_sessions, context) = (&self.0.live_sessions, self.context(request.context));
        if request.create && self.1 != Access::Full {
            return Err(self.1.refusal());
        }
        let live = live_sessions.live(&context, request.create).await?;
        // A live session can outlast its deletion, so check that the session is still stored.
        if !request.create && !context.session.is_empty() && live.load().clients == 0 {
            live_sessions.engines.find(&live.directory, SessionChoice::Id(live.id.clone()))?;
        }
        let (session, directory) = (live.id.0.clone(), live.directory.clone().to_wire());
        let (cursor, notices) = (Some(live.cursor()), (self.0.problems)());
        Ok(pb::OpenedSession { session, directory, cursor, notices })
    }

    async fn on_watch(&self, mut request: pb::WatchRequest) -> Result<BoxStream<pb::Event>, Error> {
        let live = self.0.live_sessions.live(&self.context(request.context.take()), false).await?;
        let watcher = Some(live.watch(request));
        Ok(Box::pin(futures_util::stream::unfold(watcher, |watcher| async {
            let mut watcher = watcher?;
            let next = watcher.next().await;
            let rest = next.is_ok().then_some(watcher);
            Some((next, rest))
        })))
    }

    async fn on_send(&self, mut request: pb::PromptRequest) -> Result<pb::Accepted, Error> {
        let (context, hash) = (request.context.take(), hash("send", &request));
        let (live, request) =
            self.request(context, Action::Send(Wire::from_wire(request.prompt)?)).await?;
        live.send(request, hash).await
    }

    async fn on_wait(&self, request: pb::SessionRequest) -> Result<Reply, Error> {
        let context = self.context(request.context);
        let live = self.0.live_sessions.live(&context, false).await?;
        live.receipt(RequestId(context.request_id))?.reply().await
    }

    async fn on_cancel(&self, mut request: pb::CancelRequest) -> Result<Reply, Error> {
        let (context, hash) = (request.context.take(), hash("cancel", &request));
        let action = request.message.map_or(Action::Cancel, |id| Action::Withdraw(RequestId(id)));
        self.act(context, action, hash).await
    }
}

type In<T> = tonic::Request<T>;
type Out<T> = Result<Response<T>, Status>;

macro_rules! serve {
    ($($method:ident($request:ident: $($field:ident)*) -> $reply:ident in $outcome:ident [$($action:tt)*])*) => {
        #[tonic::async_trait]
        impl pb::workbench_server::Workbench for Service {
            type WatchStream = BoxStream<pb::Event>;

            async fn open_session(&self, call: In<pb::OpenSessionRequest>) -> Out<pb::OpenedSession> {
                self.on_open(call.into_inner()).await.map(Response::new).map_err(status_of)
            }

            async fn watch(&self, call: In<pb::WatchRequest>) -> Out<Self::WatchStream> {
                self.on_watch(call.into_inner()).await.map(Response::new).map_err(status_of)
            }

            async fn send(&self, call: In<pb::PromptRequest>) -> Out<pb::Accepted> {
                self.on_send(call.into_inner()).await.map(Response::new).map_err(status_of)
            }

            async fn wait(&self, call: In<pb::SessionRequest>) -> Out<pb::Outcome> {
                respond(self.on_wait(call.into_inner()).await, |of| Some(pb::Outcome { of: Some(of) }))
            }

            async fn cancel(&self, call: In<pb::CancelRequest>) -> Out<pb::Nothing> {
                respond(self.on_cancel(call.into_inner()).await, |_| Some(pb::Nothing {}))
            }

            $(async fn $method(&self, call: In<pb::$request>) -> Out<pb::$reply> {
                let mut request = call.into_inner();
                let (context, hash) = (request.context.take(), hash(stringify!($method), &request));
                $(let $field = Wire::from_wire(request.$field).map_err(status_of)?;)*
                let pick = |of| if let Of::$outcome(reply) = of { Some(reply) } else { None };
                respond(self.act(context, $($action)*, hash).await, pick)
            })*
        }
    };
}

cas_grpc::actions!(serve);

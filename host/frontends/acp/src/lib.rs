//! The agent for an editor, over version 1 of the Agent Client Protocol on stdin and stdout. It is
//! one more front end: each of the editor's sessions is a client of an engine.

mod content;
mod relay;
mod session;

use std::{collections::HashMap, io, sync::Arc};

use agent_client_protocol::{
    Agent, Lines, on_receive_notification, on_receive_request, v1::schema::*,
};
use cas_api::{Autonomy, Client, Code, SessionChoice};
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};
use {relay::Editor, session::Session};

/// A message and its attachment, each of the largest size, and what goes around them.
const MOST_LINE_BYTES: usize = 2 * cas_api::MAX_TEXT_BYTES + (1 << 20);
const MOST_SESSIONS: usize = 256;

type Failure = agent_client_protocol::Error;

pub struct Options {
    pub start_engine: Box<dyn Fn() -> Result<Client, cas_api::Error> + Send + Sync>,
    /// The autonomy to give each session that is opened.
    pub autonomy: Option<Autonomy>,
}

struct Sessions {
    options: Options,
    open: Mutex<HashMap<SessionId, Arc<Session>>>,
}

fn failure(error: impl std::fmt::Display) -> Failure {
    let mut failure = Failure::internal_error();
    failure.message = error.to_string();
    failure
}

impl Sessions {
    fn all(&self) -> parking_lot::MutexGuard<'_, HashMap<SessionId, Arc<Session>>> {
        self.open.lock()
    }

    fn get(&self, id: &SessionId) -> Result<Arc<Session>, Failure> {
        self.all().get(id).cloned().ok_or_else(|| failure(format!("the session {id} is not open")))
    }

    async fn open(
        &self,
        editor: Editor,
        directory: std::path::PathBuf,
        choice: SessionChoice,
        servers: Vec<McpServer>,
    ) -> Result<(SessionId, SessionModeState), Failure> {
        if !directory.is_absolute() || !directory.is_dir() {
            return Err(failure(format!(
                "{} is not the absolute path of a directory",
                directory.display()
            )));
        }
        if self.all().len() >= MOST_SESSIONS {
            return Err(failure(format!("{MOST_SESSIONS} sessions are open already")));
        }
        let client = (self.options.start_engine)().map_err(failure)?;
        let session = Session::open(client, editor, directory, choice).await.map_err(failure)?;
        servers
            .into_iter()
            .filter_map(content::server)
            .for_each(|(name, server)| session.add_server(name, server));
        self.options.autonomy.into_iter().for_each(|level| session.set_autonomy(level));
        let (id, modes) = (session.id.clone(), Self::modes(session.autonomy()));
        self.all().insert(id.clone(), Arc::new(session));
        Ok((id, modes))
    }

    fn announce_commands(&self, opened: Result<(SessionId, SessionModeState), Failure>) {
        opened.and_then(|(id, _)| self.get(&id)).iter().for_each(|it| it.announce_commands());
    }

    fn modes(current: Autonomy) -> SessionModeState {
        let mode = |level: Autonomy| {
            SessionMode::new(level.name(), level.name()).description(level.meaning())
        };
        SessionModeState::new(current.name(), Autonomy::ALL.map(mode).into())
    }
}

/// Returns when the editor has hung up and all is stored.
pub async fn serve(options: Options) -> Result<(), cas_api::Error> {
    let sessions = Arc::new(Sessions { options, open: Mutex::default() });
    let outgoing = FramedWrite::new(tokio::io::stdout(), LinesCodec::new());
    let incoming =
        FramedRead::new(tokio::io::stdin(), LinesCodec::new_with_max_length(MOST_LINE_BYTES));
    let incoming = incoming.map(|line| line.map_err(io::Error::other));
    let served = Agent
        .v1()
        .name("cas")
        .on_receive_request(
            async |_: InitializeRequest, responder, _| {
                let capabilities = AgentCapabilities::new()
                    .load_session(true)
                    .prompt_capabilities(PromptCapabilities::new().embedded_context(true))
                    .mcp_capabilities(McpCapabilities::new().http(true));
                let response =
                    InitializeResponse::new(agent_client_protocol::schema::ProtocolVersion::V1)
                        .agent_capabilities(capabilities)
                        .agent_info(Implementation::new("cas", env!("CARGO_PKG_VERSION")));
                responder.respond(response)
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: NewSessionRequest, responder, editor| {
                let id = sessions
                    .open(editor, request.cwd, SessionChoice::New, request.mcp_servers)
                    .await;
                let response =
                    id.clone().map(|(id, modes)| NewSessionResponse::new(id).modes(modes));
                responder.respond_with_result(response).map(|()| sessions.announce_commands(id))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: LoadSessionRequest, responder, editor| {
                let choice = SessionChoice::Id(cas_api::SessionId(request.session_id.to_string()));
                let id = sessions.open(editor, request.cwd, choice, request.mcp_servers).await;
                let response = id.clone().map(|(_, modes)| LoadSessionResponse::new().modes(modes));
                responder.respond_with_result(response).map(|()| sessions.announce_commands(id))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: SetSessionModeRequest, responder, _| {
                let level = request.mode_id.to_string().parse().map_err(failure);
                let set = level.and_then(|level| {
                    sessions.get(&request.session_id).map(|it| it.set_autonomy(level))
                });
                responder.respond_with_result(set.map(|()| SetSessionModeResponse::new()))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder, editor| match sessions
                .get(&request.session_id)
            {
                Err(failure) => responder.respond_with_error(failure),
                // Sent here, so that a cancel that follows finds it. Awaited elsewhere, so that one is heard.
                Ok(session) => {
                    let turn = session.send(content::prompt(request.prompt));
                    editor.spawn(async move {
                        responder.respond_with_result(
                            turn.await.map(PromptResponse::new).map_err(failure),
                        )
                    })
                }
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: CancelNotification, _| {
                sessions.get(&cancel.session_id).iter().for_each(|session| session.cancel());
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(Lines::new(
            SinkExt::<String>::sink_map_err(outgoing, io::Error::other),
            incoming,
        ))
        .await;
    let open = std::mem::take(&mut *sessions.all());
    for session in open.into_values().filter_map(Arc::into_inner) {
        session.close().await;
    }
    served.map_err(|cause| cas_api::Error::failed(Code::Acp, cause))
}

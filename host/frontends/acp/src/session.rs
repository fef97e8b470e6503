//! One session, and the editor's requests to its engine.

use std::{path::PathBuf, sync::Arc};

use agent_client_protocol::v1::schema::*;
use cas_api::{Action, Autonomy, Client, Error, Prompt, Requests, Server, SessionChoice, Update};
use parking_lot::Mutex;
use tokio::{sync::oneshot, task::JoinHandle};

use crate::{
    content,
    relay::{Editor, Level, Relay, Turns},
};

pub struct Session {
    pub id: SessionId,
    requests: Arc<Requests>,
    autonomy: Arc<Mutex<Level>>,
    turns: Turns,
    relay: JoinHandle<()>,
}

impl Session {
    /// Opens the session, and replays its chat to the editor.
    pub async fn open(
        client: Client,
        editor: Editor,
        directory: PathBuf,
        session: SessionChoice,
    ) -> Result<Self, Error> {
        let (requests, mut events, turns) =
            (Arc::new(client.requests), client.events, Turns::default());
        let opening = Some(requests.send(Action::Open { directory, session, watch: true }));
        let mut relay = Relay {
            editor,
            session: SessionId::new(""),
            requests: Arc::downgrade(&requests),
            turns: turns.clone(),
            state: Default::default(),
            autonomy: Arc::default(),
        };
        loop {
            let event = events.recv().await.ok_or_else(Error::engine_stopped)?;
            match event.update {
                Update::Workspace(workspace) => relay.session = SessionId::new(workspace.session.0),
                Update::Exchange(exchange) => {
                    content::replay(exchange).for_each(|update| relay.tell(update))
                }
                Update::Mode(mode) => relay.autonomy.lock().shown = mode.autonomy,
                Update::Done(_) if event.request == opening => break,
                Update::Failed(error) if event.request == opening => return Err(error),
                _ => {}
            }
        }
        let (id, autonomy) = (relay.session.clone(), relay.autonomy.clone());
        let relay = tokio::spawn(async move {
            while let Some(event) = events.recv().await {
                relay.pass_on(event);
            }
            relay.turns.lock().clear();
        });
        Ok(Self { id, requests, autonomy, turns, relay })
    }

    /// Tells the editor of the slash commands. Editors drop what comes before they have the session's id.
    pub fn announce_commands(&self) {
        self.requests.send(Action::ListCommands);
    }

    pub fn add_server(&self, name: String, server: Server) {
        self.requests.send(Action::AddServer(name, server.into()));
    }

    pub fn autonomy(&self) -> Autonomy {
        self.autonomy.lock().shown
    }

    pub fn set_autonomy(&self, level: Autonomy) {
        *self.autonomy.lock() = Level { shown: level, is_pending: true };
        self.requests.send(Action::SetMode { agent: None, autonomy: Some(level) });
    }

    pub fn send(&self, prompt: Prompt) -> impl Future<Output = Result<StopReason, Error>> + use<> {
        let Level { shown, is_pending } = *self.autonomy.lock();
        let prompt = Prompt {
            agent: true,
            attended: true,
            history: true,
            autonomy: is_pending.then_some(shown),
            ..prompt
        };
        let ((end, ended), mut turns) = (oneshot::channel(), self.turns.lock());
        turns.insert(self.requests.send(Action::Send(prompt)), end);
        async { ended.await.unwrap_or_else(|_| Err(Error::engine_stopped())) }
    }

    pub fn cancel(&self) {
        self.requests.send(Action::Cancel);
    }

    pub async fn close(self) {
        drop(self.requests);
        let _ = self.relay.await;
    }
}

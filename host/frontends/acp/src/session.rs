//! One session: requests to its engine, and that engine's events as the editor's updates.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

use agent_client_protocol::v1::{ConnectionTo, schema::*};
use cas_api::{
    Action, Autonomy, Call, CallState, Client, Code, CommandInfo, Error, ErrorKind, Event,
    FRONT_END_COMMANDS, Outcome, Prompt, Question, RequestId, Requests, Server, SessionChoice,
    Update,
};
use parking_lot::Mutex;
use tokio::{sync::oneshot, task::JoinHandle};

use crate::content::{self, chunk};

pub type Editor = ConnectionTo<agent_client_protocol::Client>;
type Turns = Arc<Mutex<HashMap<RequestId, oneshot::Sender<Result<StopReason, Error>>>>>;

pub struct Session {
    pub id: SessionId,
    requests: Arc<Requests>,
    autonomy: Arc<Mutex<Level>>,
    turns: Turns,
    relay: JoinHandle<()>,
}

/// The autonomy that the editor shows.
#[derive(Clone, Copy, Default)]
struct Level {
    shown: Autonomy,
    /// Whether the editor has chosen it and the engine has not confirmed that. Each message then names
    /// it, so that none runs with another.
    is_pending: bool,
}

fn engine_gone() -> Error {
    Error::failed(Code::Bug, "the engine stopped")
}

impl Session {
    /// The editor is told all that the session has had so far.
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
            calls: HashMap::new(),
            has_spoken: false,
            autonomy: Arc::default(),
        };
        loop {
            let event = events.recv().await.ok_or_else(engine_gone)?;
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

    pub fn lend(&self, name: String, server: Server) {
        self.requests.send(Action::Lend(name, server.into()));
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
        async { ended.await.unwrap_or_else(|_| Err(engine_gone())) }
    }

    pub fn cancel(&self) {
        self.requests.send(Action::Cancel);
    }

    pub async fn close(self) {
        drop(self.requests);
        let _ = self.relay.await;
    }
}

struct Relay {
    editor: Editor,
    session: SessionId,
    /// The engine ends when the session lets go of these.
    requests: Weak<Requests>,
    turns: Turns,
    /// Those that are running, and their diffs.
    calls: HashMap<String, (Call, Vec<ToolCallContent>)>,
    has_spoken: bool,
    autonomy: Arc<Mutex<Level>>,
}

impl Relay {
    /// If the editor has gone, the connection's end says so.
    fn tell(&self, update: SessionUpdate) {
        let _ =
            self.editor.send_notification(SessionNotification::new(self.session.clone(), update));
    }

    fn say(&self, text: &str) {
        self.tell(SessionUpdate::AgentMessageChunk(chunk(text)));
    }

    fn pass_on(&mut self, Event { request, update, .. }: Event) {
        let ending = match update {
            Update::Text { text } => {
                self.has_spoken = true;
                return self.say(&text);
            }
            Update::Reasoning { text } => {
                return self.tell(SessionUpdate::AgentThoughtChunk(chunk(&text)));
            }
            Update::Output { text, .. } => return self.say(&text),
            Update::Notice { text } if request.is_some() => {
                return self.say(&format!("\n\n{text}\n\n"));
            }
            Update::Mode(mode) => {
                let level = Level { shown: mode.autonomy, is_pending: false };
                if std::mem::replace(&mut *self.autonomy.lock(), level).shown != mode.autonomy {
                    self.tell(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(
                        mode.autonomy.name(),
                    )));
                }
                return;
            }
            Update::Call(call) => return self.show(call),
            Update::Diff(diff) => {
                let Some((call, diffs)) = self.calls.get_mut(&diff.call) else { return };
                return diffs.extend(content::diff(call.path.as_deref(), &diff.text));
            }
            Update::Usage(usage) => {
                let used = u64::from(usage.input) + u64::from(usage.output);
                let update = usage.context.map(|size| UsageUpdate::new(used, size.into()));
                return update.into_iter().for_each(|it| self.tell(SessionUpdate::UsageUpdate(it)));
            }
            Update::Question(question) => return self.ask(question),
            Update::Done(Outcome::Commands { commands }) => {
                let is_engine_s =
                    |it: &CommandInfo| FRONT_END_COMMANDS.iter().all(|own| own[0] != it.name);
                let commands =
                    commands.into_iter().filter(is_engine_s).map(content::command).collect();
                return self.tell(SessionUpdate::AvailableCommandsUpdate(
                    AvailableCommandsUpdate::new(commands),
                ));
            }
            Update::Done(outcome) => Ok(outcome),
            Update::Failed(error) => Err(error),
            _ => return,
        };
        let Some(turn) = request.and_then(|id| self.turns.lock().remove(&id)) else { return };
        match &ending {
            Ok(Outcome::Report { report } | Outcome::Tab { report, .. }) => self.say(report),
            Ok(Outcome::Text { text } | Outcome::Command { text, .. }) if !self.has_spoken => {
                self.say(text)
            }
            _ => {}
        }
        self.has_spoken = false;
        let _ = turn.send(match ending {
            Ok(_) => Ok(StopReason::EndTurn),
            Err(error) if error.kind == ErrorKind::Cancelled => Ok(StopReason::Cancelled),
            Err(error) if error.code == Code::Rounds => Ok(StopReason::MaxTurnRequests),
            Err(error) if error.code == Code::NotRefused => Ok(StopReason::Refusal),
            Err(error) => Err(error),
        });
    }

    fn show(&mut self, call: Call) {
        let Some((_, diffs)) = self.calls.get(&call.id) else {
            self.tell(SessionUpdate::ToolCall(content::call(&call)));
            self.calls.insert(call.id.clone(), (call, Vec::new()));
            return;
        };
        let status = match call.state {
            CallState::Running => ToolCallStatus::InProgress,
            CallState::Done => ToolCallStatus::Completed,
            CallState::Failed => ToolCallStatus::Failed,
        };
        let content =
            diffs.iter().cloned().chain([content::verbatim(&call.text)]).collect::<Vec<_>>();
        let fields = ToolCallUpdateFields::new().status(status).content(content);
        self.tell(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(call.id.clone(), fields)));
        if call.state != CallState::Running {
            self.calls.remove(&call.id);
        }
    }

    /// Every question is put as a request for permission, which is all that the protocol has.
    fn ask(&self, Question { id, text, options, approval, .. }: Question) {
        let option = |(at, words): (usize, String)| {
            let is_lasting = approval.is_some() && at > 0;
            let kind = if is_lasting {
                PermissionOptionKind::AllowAlways
            } else {
                PermissionOptionKind::AllowOnce
            };
            PermissionOption::new(at.to_string(), words, kind)
        };
        let options = if options.is_empty() { vec!["yes".into()] } else { options };
        let no = PermissionOption::new("no", "no", PermissionOptionKind::RejectOnce);
        let options = options.into_iter().enumerate().map(option).chain([no]).collect();
        let mut call =
            ToolCallUpdate::new(format!("question-{id}"), ToolCallUpdateFields::new().title(text));
        if let Some(approval) = approval {
            let path = self.calls.get(&approval.call).and_then(|(call, _)| call.path.as_deref());
            call.fields.content =
                Some(content::diff(path.filter(|_| approval.is_diff), &approval.shown));
            call.tool_call_id = approval.call.into();
        }
        let asked = self.editor.send_request(RequestPermissionRequest::new(
            self.session.clone(),
            call,
            options,
        ));
        let requests = self.requests.clone();
        tokio::spawn(async move {
            let choice = match asked.block_task().await.map(|response| response.outcome) {
                Ok(RequestPermissionOutcome::Selected(chosen)) => {
                    chosen.option_id.to_string().parse().ok()
                }
                _ => None,
            };
            requests
                .upgrade()
                .map(|it| it.send(Action::Answer { question: id, choice, reason: None }))
        });
    }
}

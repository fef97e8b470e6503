//! Turns a session's events into updates for the editor.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use agent_client_protocol::v1::{ConnectionTo, schema::*};
use cas_api::{
    Action, Autonomy, Call, CallState, Code, CommandInfo, Error, ErrorKind, Event,
    FRONT_END_COMMANDS, Outcome, Patch, Question, RequestId, Requests, Role, SessionState, Topic,
    Update,
};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::content::{self, chunk};

/// The protocol cannot take back text that has been sent.
const WITHDRAWN: &str = "\n\n(The text above has been withdrawn.)\n\n";

pub type Editor = ConnectionTo<agent_client_protocol::Client>;
/// For each message that has not ended, where its result goes.
pub type Turns = Arc<Mutex<HashMap<RequestId, oneshot::Sender<Result<StopReason, Error>>>>>;

/// The autonomy that the editor shows.
#[derive(Clone, Copy, Default)]
pub struct Level {
    pub shown: Autonomy,
    /// Whether the editor has chosen it and the engine has not confirmed that. Each message then names
    /// it, so that none runs with another.
    pub is_pending: bool,
}

pub struct Relay {
    pub editor: Editor,
    pub session: SessionId,
    /// It is weak because the engine ends when the session drops these.
    pub requests: Weak<Requests>,
    pub turns: Turns,
    pub state: SessionState,
    pub autonomy: Arc<Mutex<Level>>,
}

impl Relay {
    /// Sends an update. A failure is ignored, since the end of the connection reports it.
    pub fn tell(&self, update: SessionUpdate) {
        let _ =
            self.editor.send_notification(SessionNotification::new(self.session.clone(), update));
    }

    fn say(&self, text: &str) {
        self.tell(SessionUpdate::AgentMessageChunk(chunk(text)));
    }

    pub fn pass_on(&mut self, Event { request, update, .. }: Event) {
        if let Update::Call(call) = &update {
            self.show_call(call);
        }
        // The editor gets an agent's token counts as usage updates.
        let has_usage_report = matches!(update, Update::Done(Outcome::Agent { .. }));
        let is_end = matches!(update, Update::Done(_));
        if is_end
            && request == self.state.active_request()
            && self.state.turn.iter().any(|it| it.draft.is_some())
        {
            self.say("\n\n");
        }
        for patch in self.state.apply(request, &update).into_iter().filter(|_| !has_usage_report) {
            self.show(patch, is_end);
        }
        let ending = match update {
            Update::Mode(mode) => {
                let level = Level { shown: mode.autonomy, is_pending: false };
                if std::mem::replace(&mut *self.autonomy.lock(), level).shown != mode.autonomy {
                    let update = CurrentModeUpdate::new(mode.autonomy.name());
                    self.tell(SessionUpdate::CurrentModeUpdate(update));
                }
                return;
            }
            Update::Usage(usage) => {
                let used = u64::from(usage.input) + u64::from(usage.output);
                let update = usage.context.map(|size| UsageUpdate::new(used, size.into()));
                return update.into_iter().for_each(|it| self.tell(SessionUpdate::UsageUpdate(it)));
            }
            Update::Done(Outcome::Commands { commands }) => {
                let is_in_engine =
                    |it: &CommandInfo| FRONT_END_COMMANDS.iter().all(|own| own[0] != it.name);
                let commands = commands.into_iter().filter(is_in_engine).map(content::command);
                let update = AvailableCommandsUpdate::new(commands.collect());
                return self.tell(SessionUpdate::AvailableCommandsUpdate(update));
            }
            Update::Done(_) => Ok(StopReason::EndTurn),
            Update::Failed(error) => match error.code {
                _ if error.kind == ErrorKind::Cancelled => Ok(StopReason::Cancelled),
                Code::Rounds => Ok(StopReason::MaxTurnRequests),
                Code::NotRefused => Ok(StopReason::Refusal),
                _ => Err(error),
            },
            _ => return,
        };
        request.and_then(|id| self.turns.lock().remove(&id)).map(|turn| turn.send(ending));
    }

    /// Shows a change in the chat. `is_end` says that it comes from the turn's outcome.
    fn show(&self, patch: Patch, is_end: bool) {
        let (role, text) = match patch {
            // The first message is the user's. After any other, a result starts a paragraph.
            Patch::Put { at: 2.., message, .. } if is_end => {
                (Role::Report, format!("\n\n{}", message.text))
            }
            Patch::Put { message, .. } if is_end => (Role::Report, message.text),
            Patch::Put { message, .. } => (message.role, message.text),
            Patch::Append { request, at, text } if let Some(it) = self.state.exchange(request) => {
                (it.messages[at].role, text)
            }
            Patch::Remove { .. } => (Role::Assistant, WITHDRAWN.into()),
            Patch::DraftText { text, replaces: true } => {
                (Role::Assistant, format!("{WITHDRAWN}{text}"))
            }
            Patch::DraftText { text, .. } => (Role::Assistant, text),
            Patch::Question(question) => return self.ask(question),
            _ => return,
        };
        match role {
            Role::Assistant | Role::Output | Role::Report => self.say(&text),
            Role::Reasoning => self.tell(SessionUpdate::AgentThoughtChunk(chunk(&text))),
            Role::Notice => self.say(&format!("\n\n{text}\n\n")),
            _ => {}
        }
    }

    /// Returns the running call with this id, and its diffs so far.
    fn call(&self, id: &str) -> Option<(&Call, Vec<&cas_api::Diff>)> {
        self.state.turn.as_ref()?.call(id).filter(|(call, _)| call.state == CallState::Running)
    }

    fn show_call(&self, call: &Call) {
        let Some((_, diffs)) = self.call(&call.id) else {
            return self.tell(SessionUpdate::ToolCall(content::call(call)));
        };
        let status = match call.state {
            CallState::Running => ToolCallStatus::InProgress,
            CallState::Done => ToolCallStatus::Completed,
            CallState::Failed => ToolCallStatus::Failed,
        };
        let diffs = diffs.iter().flat_map(|diff| content::diff(call.path.as_deref(), &diff.text));
        let content = Vec::from_iter(diffs.chain([content::verbatim(&call.text)]));
        let fields = ToolCallUpdateFields::new().status(status).content(content);
        self.tell(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(call.id.clone(), fields)));
    }

    /// Asks for permission, since the protocol has no other kind of question.
    fn ask(&self, question: Question) {
        let (text, options) = (question.text(), choices(&question));
        let refusal = if question.takes_text { "decline" } else { "no" };
        let Question { id, approval, .. } = question;
        let option = |(at, words): (usize, String)| {
            let is_lasting = approval.is_some() && at > 0;
            let kind = if is_lasting {
                PermissionOptionKind::AllowAlways
            } else {
                PermissionOptionKind::AllowOnce
            };
            PermissionOption::new(at.to_string(), words, kind)
        };
        let no = PermissionOption::new("no", refusal, PermissionOptionKind::RejectOnce);
        let options = options.into_iter().enumerate().map(option).chain([no]).collect();
        let mut call =
            ToolCallUpdate::new(format!("question-{id}"), ToolCallUpdateFields::new().title(text));
        if let Some(approval) = approval {
            let path = self.call(&approval.call).and_then(|(call, _)| call.path.as_deref());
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
            requests.upgrade().map(|it| {
                it.send(Action::Answer { question: id, choice, reason: None, revision: None })
            })
        });
    }
}

/// Returns the name of each way to agree. An editor cannot send text as an answer, so a question
/// that takes text can only be given its default.
fn choices(question: &Question) -> Vec<String> {
    let only = match &question.topic {
        Topic::FormField { default, .. } if question.takes_text && default.is_empty() => {
            "leave it empty"
        }
        _ if question.takes_text => "take the default",
        _ if question.options.is_empty() => "yes",
        _ => return question.options.clone(),
    };
    vec![only.into()]
}

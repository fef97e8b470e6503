//! What the engine tells a front end.

use serde::Serialize;

use crate::{
    Call, Diff, Draft, Error, Exchange, Extensions, GoalInfo, Mode, Offer, Outcome, Question,
    RequestId, Route, Screen, SessionId, Tab, TabId,
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    /// Counts up from 1 without a gap.
    pub seq: u64,
    /// The request that the event belongs to, if any.
    pub request: Option<RequestId>,
    #[serde(flatten)]
    pub update: Update,
}

/// What an event says. The first ten go only to a client that watches the session.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[rustfmt::skip]
pub enum Update {
    /// The client must forget what it knows of the chat, because the session's state follows.
    /// gRPC: Snapshot snapshot
    Reset { is_served: bool },
    Workspace(Workspace),
    Exchange(Exchange),
    /// Every goal that has not ended, or has ended recently.
    /// gRPC: Goals
    Goals { goals: Vec<GoalInfo> },
    Mode(Mode),
    /// All of the session's messages that have not begun, oldest first.
    /// gRPC: WaitingMessages
    Waiting { messages: Vec<WaitingMessage> },
    Screen(Screen),
    Extensions(Extensions),
    /// A plugin asks for the attention of a user who may be looking elsewhere.
    /// gRPC: Notification
    Notification { plugin: String, text: String },
    /// Work starts on a message, which may be another client's. It ends with `done` or `failed`.
    /// gRPC: Text
    Began { text: String },
    Routed(Route),
    /// The model that is being asked, or that will be.
    /// gRPC: Model
    Model { provider: String, model: String },
    /// From now on the message's text goes to this draft, and not to the chat.
    Draft(Draft),
    /// More of the model's reply.
    /// gRPC: Text
    Text { text: String },
    /// Replaces the reply so far.
    /// gRPC: Text
    Replace { text: String },
    /// gRPC: Text
    Reasoning { text: String },
    /// More of what a run prints.
    /// gRPC: Output
    Output { stream: Stream, text: String },
    /// A tool call has started or changed. Any text after it is a new reply.
    Call(Call),
    Diff(Diff),
    /// The agent has read these words, which the user sent during its turn.
    /// gRPC: Text
    Steered { text: String },
    Usage(Usage),
    /// gRPC: Text
    Notice { text: String },
    Progress(Progress),
    Question(Question),
    /// A client of the backend has answered the question with this id.
    Answered { question: u64 },
    Done(Outcome),
    Failed(Error),
}

/// The session's tabs, drafts and offers.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Workspace {
    pub session: SessionId,
    /// The open tabs, oldest first.
    pub tabs: Vec<Tab>,
    /// The text of each tab that is new or has changed since the previous such event, by id.
    pub contents: Vec<(TabId, String)>,
    pub drafts: Vec<Draft>,
    pub offers: Vec<Offer>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct WaitingMessage {
    pub request: RequestId,
    pub text: String,
    /// A held message will not run: the one before it failed or was stopped, or cas ended first.
    pub is_held: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stream {
    Stdout,
    Stderr,
}

/// The token counts of one request to a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Usage {
    /// The whole prompt, cached tokens included.
    pub input: u32,
    pub output: u32,
    pub cache_read: u32,
    pub cache_write: u32,
    /// The size of the model's context window, if it is known.
    pub context: Option<u32>,
    /// What the request has cost in dollars, if the model's price is known.
    pub usd: Option<f64>,
}

/// How far a slow job has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Progress {
    /// Names the job. Later events for it have the same label.
    pub label: String,
    pub done: u64,
    /// Zero if the total is unknown.
    pub total: u64,
    pub finished: bool,
}

impl Progress {
    /// Returns the start or the end of a job whose length is unknown.
    pub fn waiting(label: impl Into<String>, finished: bool) -> Self {
        Self { label: label.into(), done: 0, total: 0, finished }
    }

    /// Returns a bar and a percentage, or nothing if the total is unknown.
    pub fn bar(&self) -> String {
        const WIDTH: usize = 20;
        let Some(percent) = self.done.saturating_mul(100).checked_div(self.total) else {
            return String::new();
        };
        let percent = percent.min(100) as usize;
        let filled = percent * WIDTH / 100;
        format!("[{}{}] {percent}%", "#".repeat(filled), "-".repeat(WIDTH - filled))
    }
}

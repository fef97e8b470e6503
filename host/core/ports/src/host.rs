//! What a running plugin can ask of the engine. The capabilities under `wit/deps` document the fields.

use std::{
    any::Any,
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use cas_api::{Author, Error, Kind, Message, PluginPane, Progress, StatusItem, TabId};

use crate::{Launch, Project, Sink, ToolRequest};

/// Connects one call of a plugin to the session that it runs in.
pub struct HostLink {
    pub requests: Sink<HostRequest>,
    /// It is `None` for a call that another call of the same plugin is waiting for.
    pub instances: Option<Arc<SessionInstances>>,
    /// Whether another plugin's call is waiting for this one.
    pub is_nested: bool,
    /// The base directory for relative paths.
    pub directory: PathBuf,
    /// The agent's project, if the plugin may use it.
    pub project: Option<Arc<Project>>,
}

/// What the runtime keeps for each plugin while one session is open. Only the runtime looks inside.
#[derive(Default)]
pub struct SessionInstances(pub Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>);

/// The rights of the plugin that has started a subagent. Only the runtime looks inside.
pub type CallerRights = Arc<dyn Any + Send + Sync>;

#[derive(Clone, Debug)]
pub struct OpenTab {
    pub id: TabId,
    pub title: String,
    pub kind: Kind,
    pub active: bool,
}

/// A recent change to an open tab.
pub struct Recent {
    pub tab: TabId,
    pub days_ago: u32,
    pub author: Author,
    pub note: String,
}

pub struct ModelQuestion {
    pub system: String,
    pub prompt: String,
    pub max_tokens: Option<u32>,
}

/// A model's answer to a plugin. The usage counts even if `text` is an error.
pub struct ModelAnswer {
    pub text: Result<String, Error>,
    /// The tokens used, if the provider reports them.
    pub tokens: Option<u64>,
    pub streamed_bytes: usize,
}

pub struct ExecOutput {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub type Answer<T> = tokio::sync::oneshot::Sender<Result<T, Error>>;

/// A running plugin's request to the engine. It has already passed the permission check.
pub enum HostRequest {
    Tabs(Answer<Vec<OpenTab>>),
    Read(TabId, Answer<String>),
    /// Lists the changes to open tabs, back to this many days before today.
    Recent(u32, Answer<Vec<Recent>>),
    Create {
        title: String,
        kind: NewTabKind,
        text: String,
        answer: Answer<TabId>,
    },
    Update {
        tab: TabId,
        text: String,
        answer: Answer<()>,
    },
    Get(String, Answer<Option<String>>),
    /// Sets a key in the plugin's state. A value of `None` removes the key.
    Set {
        key: String,
        value: Option<String>,
        quota: u64,
        answer: Answer<()>,
    },
    Keys(Answer<Vec<String>>),
    Model(ModelQuestion, Answer<ModelAnswer>),
    Exec(Box<Launch>, Answer<ExecOutput>),
    /// Asks the user to choose. With no options it is a yes/no question, and choice 0 is yes.
    Question {
        text: String,
        options: Vec<String>,
        answer: Answer<Option<usize>>,
    },
    /// Asks the user for consent to connect to this origin. A refusal is an error.
    Origin(String, Answer<()>),
    /// Asks the user for each field in turn, under a title. The answer is `None` if they decline.
    Form(String, Vec<FormField>, Answer<Option<Vec<FormValue>>>),
    Screen(ScreenChange, Answer<()>),
    /// Lists at most this many of the chat's latest messages.
    Messages(usize, Answer<Vec<Message>>),
    Usage(Answer<SessionUsage>),
    /// Sets the timer with this name, or cancels it if there is no delay.
    Timer(String, Option<Duration>, Answer<()>),
    Subagent(SubagentJob, Answer<SubagentReport>),
    HandOver(Box<Handoff>, Answer<()>),
    /// Acts on the plugin's process of this program.
    Process(String, ProcessRequest),
    ToolRequest(ToolRequest),
    Progress(Progress),
    /// A message that the user must see even if the command then fails.
    Notice(String),
    /// A line of the plugin's log, for an author who is watching it.
    Log(String),
}

/// Sends a result to the plugin, which may no longer be waiting.
pub fn give<T>(answer: Answer<T>, result: Result<T, Error>) {
    let _ = answer.send(result);
}

pub enum ScreenChange {
    /// An item with no text is removed.
    Status(StatusItem),
    Pane(PluginPane),
    RemovePane(String),
    Notify(String),
}

pub struct FormField {
    pub label: String,
    pub input: FormInput,
}

pub enum FormInput {
    /// A line of text, with its default.
    Text(String),
    YesOrNo,
    Choice(Vec<String>),
}

pub enum FormValue {
    Text(String),
    YesOrNo(bool),
    Choice(usize),
}

/// The tokens of a session since it was opened.
#[derive(Clone, Copy, Default)]
pub struct SessionUsage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    /// The tokens of the conversation's last request and its reply.
    pub context: u32,
    pub window: Option<u32>,
}

pub struct SubagentJob {
    pub prompt: String,
    pub system: String,
    pub tools: Vec<String>,
    pub max_tokens: u64,
    pub caller: CallerRights,
}

/// A task that a plugin hands to the agent. `wit/deps/subagent` documents the fields.
pub struct Handoff {
    pub prompt: String,
    pub subagent: Option<String>,
    pub system: String,
    pub terms: TaskTerms,
    pub max_tokens: u64,
}

/// What a task changes about the agent. It can only take tools away.
#[derive(Clone)]
pub struct TaskTerms {
    pub model: Option<String>,
    pub tools: Option<Vec<String>>,
    pub without: Vec<String>,
    pub max_rounds: Option<usize>,
}

/// How a subagent has ended. Its tokens count even if `text` is an error.
pub struct SubagentReport {
    pub text: Result<String, Error>,
    pub tokens: u64,
}

pub enum ProcessRequest {
    /// The answer is false if the program is running already.
    Start(Box<Launch>, Answer<bool>),
    Write(Vec<u8>, Answer<()>),
    Read(Duration, Answer<Vec<u8>>),
    Stop(Answer<()>),
}

/// How a plugin says what kind of tab it creates.
pub enum NewTabKind {
    Given(Kind),
    /// The kind and the language are guessed, as for a file with this name.
    LikeFile(String),
}

//! The command role. `wit/deps/command` and the capabilities beside it document the fields.

use std::path::PathBuf;

use async_trait::async_trait;
use cas_api::{Author, Error, Kind, Progress, TabId};

use crate::{Launch, Sink, ToolRequest};

pub struct Invocation {
    pub command: String,
    pub text: String,
    pub input: Option<String>,
    /// The base directory for relative paths.
    pub directory: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    Markdown(String),
    Table { columns: Vec<String>, rows: Vec<Vec<String>> },
    Items(Vec<String>),
}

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
    pub max_tokens: u32,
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
        kind: Kind,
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
    ToolRequest(ToolRequest),
    Progress(Progress),
    /// A message that the user must see even if the command then fails.
    Notice(String),
    /// A line of the plugin's log, for an author who is watching it.
    Log(String),
}

/// One plugin or script that has commands.
#[async_trait]
pub trait Command: Send + Sync {
    async fn run(
        &self,
        invocation: Invocation,
        needs: Sink<HostRequest>,
    ) -> Result<Vec<Block>, Error>;
}

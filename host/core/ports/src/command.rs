//! The command role. `wit/deps/command` and the capabilities beside it document the fields.

use std::path::PathBuf;

use async_trait::async_trait;
use cas_api::{Author, Error, Kind, Progress, TabId};

use crate::{Launch, Sink, ToolRequest};

pub struct Invocation {
    pub command: String,
    pub text: String,
    pub input: Option<String>,
    /// Where relative paths start.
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

/// A change to an open tab.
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

/// What was spent counts even if there is no text to show for it.
pub struct ModelAnswer {
    pub text: Result<String, Error>,
    /// If the provider tells.
    pub tokens: Option<u64>,
    pub streamed_bytes: usize,
}

pub struct Printed {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub type Answer<T> = tokio::sync::oneshot::Sender<Result<T, Error>>;

/// What a running command wants of the engine. It has passed the permission check.
pub enum HostRequest {
    Tabs(Answer<Vec<OpenTab>>),
    Read(TabId, Answer<String>),
    /// As far back as this many days before today.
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
    /// No value removes the key.
    Set {
        key: String,
        value: Option<String>,
        quota: u64,
        answer: Answer<()>,
    },
    Keys(Answer<Vec<String>>),
    Model(ModelQuestion, Answer<ModelAnswer>),
    Exec(Box<Launch>, Answer<Printed>),
    /// With no options it is a yes or no, and choice 0 is yes.
    Question {
        text: String,
        options: Vec<String>,
        answer: Answer<Option<usize>>,
    },
    /// The user's consent to connect to this origin. A no is an error.
    Origin(String, Answer<()>),
    ToolRequest(ToolRequest),
    Progress(Progress),
    /// What the user must learn even if the command then fails.
    Notice(String),
    /// A line of its log, for an author who is watching.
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

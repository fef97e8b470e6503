//! The agent's autonomy, its tool calls and its MCP servers.

use std::{collections::BTreeMap, fmt, path::PathBuf, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Message, Role};

/// How much the agent does without asking, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", try_from = "String")]
pub enum Autonomy {
    Suggest,
    #[default]
    Confirm,
    Run,
}

impl Autonomy {
    pub const ALL: [Self; 3] = [Self::Suggest, Self::Confirm, Self::Run];

    pub fn name(self) -> &'static str {
        match self {
            Self::Suggest => "suggest",
            Self::Confirm => "confirm",
            Self::Run => "run",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Suggest => "reads, and only shows what it would change",
            Self::Confirm => "asks before each change and command",
            Self::Run => "edits and runs commands inside the sandbox without asking",
        }
    }
}

impl fmt::Display for Autonomy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Autonomy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (Self::ALL.into_iter().find(|level| level.name().eq_ignore_ascii_case(text.trim())))
            .ok_or_else(|| format!("`{text}` is not suggest, confirm or run"))
    }
}

impl TryFrom<String> for Autonomy {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// The current state of a tool call. A later one with the same id replaces it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Call {
    pub id: String,
    pub tool: String,
    /// The tool and its main arguments, on one line.
    pub title: String,
    pub activity: Activity,
    /// The file or folder that it is declared to work on.
    pub path: Option<PathBuf>,
    pub state: CallState,
    /// Its latest output while it runs, and then its shortened result.
    pub text: String,
    /// Its result as JSON, if the tool gives one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<String>,
}

impl Call {
    /// Returns the call as the chat shows it.
    pub fn message(&self) -> Message {
        let role = if self.state == CallState::Failed { Role::FailedCall } else { Role::Call };
        Message { role, text: format!("{}\n{}", self.title, self.text) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    Read,
    Write,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallState {
    Running,
    Done,
    Failed,
}

/// A change that a call has made to a file or a tab, or has only suggested.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff {
    pub call: String,
    /// The change as a unified diff.
    pub text: String,
    pub applied: bool,
}

/// Where a session's next message goes, and how much the agent may then do without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Mode {
    pub agent: bool,
    pub autonomy: Autonomy,
}

/// An MCP server: an address, or a program to start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Server {
    pub url: Option<String>,
    /// The name of the secret that goes with each request.
    pub secret: Option<String>,
    /// The secret's header. By default it is a bearer token.
    pub header: Option<String>,
    pub headers: BTreeMap<String, String>,

    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The user's variables that it inherits.
    pub variables: Vec<String>,
    /// Whether the program runs in the sandbox, which is the default.
    pub sandbox: Option<bool>,
    pub network: bool,
    /// The folders that the program may read, and below those that it may write in.
    pub read: Vec<String>,
    pub write: Vec<String>,
}

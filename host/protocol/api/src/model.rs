//! Sessions, tabs and chat messages, as requests and events carry them.

use std::{fmt, path::PathBuf, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Hunk, RequestId};

macro_rules! id {
    ($name:ident) => {
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct $name(pub String);

        impl $name {
            /// Returns a random id, so that making one needs no lock on the store.
            pub fn random() -> Self {
                Self(std::iter::repeat_with(|| fastrand::digit(36)).take(10).collect())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id!(SessionId);
id!(TabId);

/// The id of the request that made the draft.
pub type DraftId = RequestId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Document,
    List,
    Code,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Document, Self::List, Self::Code];

    pub fn name(self) -> &'static str {
        match self {
            Self::Document => "document",
            Self::List => "list",
            Self::Code => "code",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(text)))
            .ok_or_else(|| format!("`{text}` is not document, list or code"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", tag = "author", content = "name")]
pub enum Author {
    User,
    Model(String),
    Plugin(String),
    /// The text was read from the tab's file.
    File,
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User => f.write_str("user"),
            Self::File => f.write_str("file"),
            Self::Model(name) => write!(f, "model {name}"),
            Self::Plugin(name) => write!(f, "plugin {name}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tab {
    pub id: TabId,
    pub title: String,
    pub kind: Kind,
    pub version: u64,
    pub active: bool,
    pub open: bool,
    pub session: SessionId,
    pub language: Option<String>,
    pub file: Option<PathBuf>,
    /// Whether it has changed since it was read from its file or written to it.
    pub modified: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct VersionInfo {
    pub version: u64,
    #[serde(flatten)]
    pub author: Author,
    /// Seconds since 1970.
    pub time: u64,
    pub note: String,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SessionInfo {
    pub id: SessionId,
    /// The title that the user gave it, or else the start of its first message.
    pub title: String,
    pub directory: PathBuf,
    /// Seconds since 1970.
    pub updated: u64,
    pub tabs: Vec<String>,
}

/// Text that is not a version of its tab yet: it is streaming, or it broke a rule.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Draft {
    pub id: DraftId,
    /// The tab that it would change or become.
    pub tab: TabId,
    pub title: String,
    pub kind: Kind,
    pub language: Option<String>,
    pub text: String,
    /// Why it was not applied. Absent while it streams, and after a crash.
    pub problem: Option<String>,
}

/// Someone else's text for lines that the user also changed. It is kept or discarded like a draft.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Offer {
    pub id: DraftId,
    pub tab: TabId,
    #[serde(flatten)]
    pub author: Author,
    /// The version of the tab that the hunks apply to.
    pub version: u64,
    pub hunks: Vec<Hunk>,
    /// If the author is the user, the writer that typed these words. Zero if that is not known.
    pub writer: u64,
}

/// One search result.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hit {
    pub session: SessionId,
    pub session_title: String,
    #[serde(flatten)]
    pub place: Place,
    pub excerpt: String,
    /// When that was written, in seconds since 1970.
    pub time: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case", tag = "in")]
pub enum Place {
    /// A line of a tab, counted from 1.
    /// gRPC: TabLine
    Tab {
        tab: TabId,
        title: String,
        open: bool,
        line: usize,
    },
    Chat {
        request: RequestId,
    },
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tab { title, line, .. } => write!(f, "{title}:{line}"),
            Self::Chat { .. } => f.write_str("chat"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    User,
    Reasoning,
    Assistant,
    /// A reply that did not reach its end.
    Unfinished,
    /// What a run printed.
    Output,
    /// A plugin command's answer, in Markdown.
    Command,
    /// A tool call: its title, and on further lines its result.
    Call,
    FailedCall,
    /// A unified diff.
    Diff,
    /// What the workbench did.
    Report,
    Notice,
    Error,
}

/// gRPC: ChatMessage
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    pub role: Role,
    pub text: String,
}

/// A message from the user, and every reply, call and report that followed it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Exchange {
    /// Its place in the session. A later exchange with the same number replaces this one.
    pub number: u64,
    pub request: RequestId,
    pub messages: Vec<Message>,
}

/// What a message would do.
/// gRPC: Routing
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Route {
    pub intent: String,
    pub kind: Option<Kind>,
    /// The titles of the open tabs that it would act on.
    pub targets: Vec<String>,
    /// The plugin that proposed it.
    pub plugin: Option<String>,
    /// The title of the tab that it would create.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The other tabs and the files that it names, which the model would get to see.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<String>,
    /// The tabs that fit equally well. The user would be asked which is meant.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<String>,
    /// Why it would fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Exit(i32),
    Signal(i32),
    TimedOut,
    Cancelled,
}

impl Ending {
    /// Returns the exit status as a shell gives it, if the program has ended by itself.
    pub fn status(self) -> Option<i32> {
        match self {
            Self::Exit(status) => Some(status),
            Self::Signal(signal) => Some(128 + signal),
            Self::TimedOut | Self::Cancelled => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RunReport {
    pub language: String,
    pub millis: u64,
    pub ending: Ending,
    /// The scratch directory, if the run left files in it.
    pub files: Option<PathBuf>,
}

//! What a front end can ask for.

use std::{ops::Range, path::PathBuf, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Autonomy, DraftId, GoalAction, Kind, Server, SessionId, TabId};

/// Chosen by the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RequestId(pub u64);

impl RequestId {
    /// Small enough to be exact in any JSON reader.
    pub fn random() -> Self {
        Self(fastrand::u64(..1 << 53))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: RequestId,
    pub action: Action,
    /// Where the client is, if that is not where `Open` said.
    pub directory: Option<PathBuf>,
}

/// Actions take effect in the order sent, except that `Answer` overtakes the rest and
/// that only another `Send` waits for a `Send` to end. Nothing waits for one that only looks
/// something up: `Route`, `Search`, and the lists of commands, files and models.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// Must come first. With `watch`, the session's state follows as events, now and whenever
    /// this or another process changes it.
    Open {
        directory: PathBuf,
        session: SessionChoice,
        watch: bool,
    },
    /// Loads the plugins ahead of need, and reports a provider that is not ready.
    Prepare,
    /// It waits its turn, on disk. If a message fails, those with `history` that wait behind it are
    /// held: each ends with [`Error::not_sent`](crate::Error::not_sent) and stays in the session.
    Send(Prompt),
    /// What `Send` would do.
    Route(Prompt),
    /// Stops the message at work, and holds those that wait.
    Cancel,
    /// Stops this one message, or removes it if it waits or is held.
    Withdraw(RequestId),
    /// What is `None` stays as it is.
    SetMode {
        agent: Option<bool>,
        autonomy: Option<Autonomy>,
    },
    /// Words for the agent that is at work. It is done when the agent has taken them up, and fails
    /// if the turn ends first.
    Steer(String),
    /// `None` declines.
    Answer {
        question: u64,
        choice: Option<usize>,
        reason: Option<String>,
    },
    /// Gives the agent a server's tools for as long as this client has the session open.
    Lend(String, Box<Server>),
    ListSessions,
    RenameSession(SessionId, String),
    /// Destroys its chat, its tabs and all their versions.
    DeleteSession(SessionId),
    /// Finds the messages and the lines of tabs, in every session, that have all of these words.
    Search(String),
    ListCommands,
    /// Those under the session's directory that no ignore file excludes.
    ListFiles,
    ListModels,
    ListTabs {
        all: bool,
    },
    /// `name` is an id or a title.
    Tab {
        name: String,
        action: TabAction,
    },
    /// A new version of the open tab with this title, or a new tab.
    Put {
        title: String,
        kind: Option<Kind>,
        text: String,
    },
    OpenFile(PathBuf),
    KeepDraft(DraftId),
    DiscardDraft(DraftId),
    Goal(GoalAction),
}

impl Action {
    pub fn is_lookup(&self) -> bool {
        use Action::*;
        matches!(self, Route(_) | Search(_) | ListSessions | ListCommands | ListFiles | ListModels)
    }

    /// Whether doing it twice is the same as doing it once.
    pub fn only_reads(&self) -> bool {
        use TabAction::*;
        match self {
            Self::Tab { action, .. } => {
                matches!(action, Read { .. } | History | Diff { .. } | Compare { .. } | Review)
            }
            Self::Goal(action) => {
                matches!(action, GoalAction::List { .. } | GoalAction::Show(_) | GoalAction::Log(_))
            }
            Self::Prepare | Self::ListTabs { .. } => true,
            other => other.is_lookup(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TabAction {
    Select,
    Read {
        version: Option<u64>,
    },
    Write(Typing),
    /// Puts `text` in the place of some bytes of version `base`.
    Splice {
        base: u64,
        bytes: Range<usize>,
        text: String,
        note: String,
    },
    /// Adds a version with the text of this one.
    Restore(u64),
    Close,
    Reopen,
    Undo,
    Redo,
    History,
    /// By default the last change.
    Diff {
        from: Option<u64>,
        to: Option<u64>,
    },
    /// The same, word by word.
    Compare {
        from: Option<u64>,
        to: Option<u64>,
    },
    /// What is left of the last change by a model or a plugin, as a change to the current version.
    /// If nothing is left, it is the tab's last change.
    Review,
    /// Destroys the tab and all its versions.
    Delete,
    /// Writes to `file`, or to the tab's own file. Only `force` overwrites text that cas has not seen.
    SaveFile {
        file: Option<PathBuf>,
        force: bool,
    },
    /// Writes a copy under a name that is not taken. With no `format`, code stays as it is.
    Export {
        directory: Option<PathBuf>,
        format: Option<Format>,
    },
}

/// The user's text. What others have written since `base` is merged in, and where they changed the
/// same lines theirs becomes an offer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Typing {
    pub base: u64,
    /// The text of the write before this one, if that was merged and the user typed on before they
    /// saw the result.
    pub previous: Option<String>,
    /// Whether it goes on from the write before it, so that one undo takes back both.
    pub continues: bool,
    pub text: String,
    /// A number that the client chose at random, by which it knows its own words in an offer.
    pub writer: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Markdown,
    Html,
}

impl FromStr for Format {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match &*text.to_lowercase() {
            "md" | "markdown" => Ok(Self::Markdown),
            "html" => Ok(Self::Html),
            _ => Err(format!("`{text}` is not md or html")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SessionChoice {
    Latest,
    New,
    Id(SessionId),
    /// It is new if there is none with this id.
    Named(SessionId),
}

/// What the user is looking at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Selection {
    Tab(TabId),
    Draft(DraftId),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub text: String,
    /// Context for the model. It plays no part in routing.
    pub attachment: Option<String>,
    /// Whether the model sees the session's earlier chat.
    pub history: bool,
    /// `None` means the session's active tab.
    pub selected: Option<Selection>,
    /// The part of the selected tab that the message is about.
    pub passage: Option<Passage>,
    /// Images and text files for the model, besides those that the text names with `@`.
    pub files: Vec<PathBuf>,
    /// Whether somebody is there to answer a question.
    pub attended: bool,
    /// Whether it goes to the agent, unless it is a slash command. With `history` it also does if the
    /// session is in agent mode.
    pub agent: bool,
    /// `None` means the session's.
    pub autonomy: Option<Autonomy>,
    /// Whether the agent that is at work may take it up. It then ends at once, with no outcome.
    pub steer: bool,
    /// Keeps it from the agent whatever the session's mode. It is for words that the user had begun
    /// when another client changed the mode.
    pub workbench: bool,
}

/// It is found by its text, since the tab may change while the message waits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub text: String,
    /// The byte at which it was last seen.
    pub near: usize,
}

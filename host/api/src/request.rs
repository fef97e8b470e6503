//! What a front end can ask for.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{DraftId, Kind, SessionId, TabId};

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
}

/// Actions take effect in the order sent, except that `Cancel` and `Answer` overtake the rest and
/// that only another `Send` waits for a `Send` to end.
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
    Send(Prompt),
    /// What `Send` would do with this text.
    Route(String),
    /// Stops every `Send` that has not ended.
    Cancel,
    /// `None` declines.
    Answer {
        question: u64,
        choice: Option<usize>,
    },
    ListSessions,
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TabAction {
    Select,
    Read {
        version: Option<u64>,
    },
    /// The user's edit of version `base`.
    Write {
        base: u64,
        text: String,
    },
    Undo,
    Redo,
    History,
    /// By default the last change.
    Diff {
        from: Option<u64>,
        to: Option<u64>,
    },
    /// Destroys the tab and all its versions.
    Delete,
    /// Writes to `file`, or to the tab's own file. Only `force` overwrites text that cas has not seen.
    SaveFile {
        file: Option<PathBuf>,
        force: bool,
    },
    /// Writes a copy under a name that is not taken.
    Export {
        directory: PathBuf,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SessionChoice {
    Latest,
    New,
    Id(SessionId),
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
    /// Whether somebody is there to answer a question.
    pub attended: bool,
}

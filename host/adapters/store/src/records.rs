//! The stored records. Their JSON form is the store's format: see [`FORMAT`](crate::FORMAT).

use std::{collections::BTreeMap, path::PathBuf, time::SystemTime};

use cas_api::{Author, Autonomy, DraftId, Kind, Passage, RequestId, Role, SessionId, TabId};
use cas_ports::Reasoning;
use serde::{Deserialize, Serialize};

pub type PluginState = BTreeMap<String, String>;

/// Returns the current time in seconds since 1970.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub id: SessionId,
    /// The name that the user gave the session.
    pub title: Option<String>,
    /// The working directory. It is only displayed and looked up, so a lossy path is enough.
    pub directory: String,
    pub updated: u64,
    /// Goes up with every change, so that a watcher needs to read only this record.
    pub revision: u64,
    /// A random number that tells this from a deleted session with the same id. Zero until stored.
    #[serde(default)]
    pub birth: u64,
    pub active: Option<TabId>,
    /// The tab that an undo would reopen, because nothing was done since it was closed.
    pub just_closed: Option<TabId>,
    /// Whether a plain undo (and below, a plain redo) applies to an agent's turn instead of a tab.
    #[serde(default)]
    pub undoes_agent: bool,
    #[serde(default)]
    pub redoes_agent: bool,
    /// Whether the session is in agent mode, where follow-up messages go to the agent.
    #[serde(default)]
    pub agent: bool,
    /// The autonomy level that the user chose for the session.
    #[serde(default)]
    pub autonomy: Option<Autonomy>,
    /// The autonomy level that a message last set for itself. It caps follow-up messages.
    #[serde(default)]
    pub last_autonomy: Option<Autonomy>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<ProviderChoice>,
    /// The first and the last number of each run of exchanges that the user has taken back. No two
    /// runs overlap.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewound: Vec<(u64, u64)>,
}

/// What the user has chosen with `/provider` and `/effort`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProviderChoice {
    /// How the default provider was selected at that time. The choice lapses when that changes.
    pub selection: String,
    pub name: Option<String>,
    pub effort: Option<String>,
}

impl Session {
    pub fn new(id: SessionId, directory: String) -> Self {
        Self {
            id,
            title: None,
            directory,
            updated: now(),
            revision: 0,
            birth: 0,
            active: None,
            just_closed: None,
            undoes_agent: false,
            redoes_agent: false,
            agent: false,
            autonomy: None,
            last_autonomy: None,
            provider: None,
            rewound: Vec::new(),
        }
    }
}

/// A user's message and everything that resulted from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub request: RequestId,
    pub time: u64,
    /// False while the exchange is in progress, and after a crash.
    pub ended: bool,
    pub attachment: Option<String>,
    pub passage: Option<Passage>,
    /// Whether the agent handled the message. If so, the agent's steps hold the full record.
    #[serde(default, rename = "is_agent_s", skip_serializing_if = "std::ops::Not::not")]
    pub is_by_agent: bool,
    /// Whether the user has agreed to send the attachment with its credentials.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shares_secrets: bool,
    /// What hooks have added to the message for the model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<String>,
    pub messages: Vec<Message>,
}

/// The images of one message. They are stored separately, so that reading a chat loads none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Images {
    /// The model that accepted the images, if any did.
    pub model: Option<String>,
    /// Each image's media type, and its bytes in base64.
    pub all: Vec<(String, String)>,
}

/// A tab's last run, if that failed and no model has edited the tab since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedRun {
    pub report: String,
    pub output: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasoning: Vec<Reasoning>,
}

impl Message {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, text: text.into(), reasoning: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tab {
    pub id: TabId,
    pub session: SessionId,
    pub title: String,
    pub kind: Kind,
    pub language: Option<String>,
    /// The newest version, which is the current one. Zero until the tab is stored.
    pub version: u64,
    pub open: bool,
    pub file: Option<Binding>,
}

impl Tab {
    pub fn new(session: SessionId, title: &str, kind: Kind) -> Self {
        let (id, title) = (TabId::random(), title.to_owned());
        Self { id, session, title, kind, language: None, version: 0, open: true, file: None }
    }

    /// Whether it has changes that are not in its file.
    pub fn is_unsaved(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.version != self.version)
    }
}

/// The link between a tab and the file that it was opened from or saved to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub path: PathBuf,
    /// The version that the file held when cas last read or wrote it.
    pub version: u64,
}

/// A version's metadata. Undo and redo add versions too, and two fields link their stacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    #[serde(flatten)]
    pub author: Author,
    pub time: u64,
    pub note: String,
    /// The version that an undo would restore.
    pub undo: Option<u64>,
    /// The version that a redo would restore.
    pub redo: Option<u64>,
    /// Whether this continues the previous version's typing or turn. The two count as one change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
    /// The agent's turn that created this version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<RequestId>,
    /// The version that it was made from, if that is not the one before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<u64>,
    /// The client that typed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer: Option<u64>,
    /// Whether this version undoes a change that was never saved to the tab's file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undoes_unsaved: bool,
    /// Set if the user created this version by accepting text from a model or a plugin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taken_from: Option<Taken>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Taken {
    Draft,
    /// The user accepted an offer. The rest of that change is in an earlier version.
    Offer,
}

impl Version {
    pub fn new(author: Author, note: &str) -> Self {
        Self {
            author,
            time: now(),
            note: note.to_owned(),
            undo: None,
            redo: None,
            continues: false,
            turn: None,
            base: None,
            writer: None,
            undoes_unsaved: false,
            taken_from: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub id: DraftId,
    /// The tab as it was when the draft began. Its version is the draft's base.
    pub tab: Tab,
    pub author: Author,
    pub time: u64,
    pub text: String,
    pub problem: Option<String>,
    /// Whether this is an offer: the lines that lost to the user's in a merge conflict.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_offer: bool,
    /// The client that typed the lines of an offer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer: Option<u64>,
}

impl Draft {
    pub fn new(id: DraftId, tab: Tab, author: Author, text: String) -> Self {
        Self { id, tab, author, time: now(), text, problem: None, is_offer: false, writer: None }
    }
}

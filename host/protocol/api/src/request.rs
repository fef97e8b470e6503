//! What a front end can ask for. Each action with a `gRPC:` line is a method of the backend.

use std::{ops::Range, path::PathBuf, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Autonomy, DraftId, GoalAction, Kind, Server, SessionId, TabId};

/// Identifies a request and the events that belong to it. The client chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RequestId(pub u64);

impl RequestId {
    /// Returns a random id that is small enough to be exact in any JSON reader.
    pub fn random() -> Self {
        Self(fastrand::u64(..1 << 53))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub id: RequestId,
    pub action: Action,
    /// The client's working directory, if it differs from the one given to `Open`.
    pub directory: Option<PathBuf>,
}

/// Actions take effect in the order sent, with three exceptions: `Answer` overtakes the others, only
/// another `Send` waits for a `Send` to end, and nothing waits for a [lookup](Self::is_lookup).
#[derive(Clone, Debug, PartialEq)]
#[rustfmt::skip]
pub enum Action {
    /// Opens a session, and must come first. With `watch`, the session's state follows as events, now
    /// and whenever any process changes it.
    Open { directory: PathBuf, session: SessionChoice, watch: bool },
    /// Sends a message, which is stored while it waits for its turn. If it fails, the messages with
    /// `history` behind it are held: each ends with the code `not-sent` and stays in the session.
    Send(Prompt),
    /// Stops the running message, and holds those that wait.
    Cancel,
    /// Stops this one message, or removes it if it waits or is held.
    Withdraw(RequestId),
    /// Gives the agent an MCP server's tools for as long as this client has the session open.
    AddServer(String, Box<Server>),
    /// Ends when the watching hooks have no work left and the screen shows what they have done. With
    /// `fire_timers`, every timer that is set fires first. It is for `cas plugin test`.
    AwaitWatchers { fire_timers: bool },
    /// Loads the plugins before they are needed, and fails if the provider is not ready.
    /// gRPC: Prepare(SessionRequest) -> Nothing
    Prepare,
    /// Says what `Send` would do, without doing it.
    /// gRPC: Route(PromptRequest prompt) -> Routing
    Route(Prompt),
    /// Changes the given parts of the mode for every client. Fails if the policy forbids the autonomy.
    /// gRPC: SetMode(SetModeRequest) -> Nothing
    SetMode { agent: Option<bool>, autonomy: Option<Autonomy> },
    /// Sends words to the running agent. It ends when the agent has read them, and fails if the turn
    /// ends first.
    /// gRPC: Steer(WordsRequest words) -> Nothing
    Steer(String),
    /// Answers a question with an option's index, from 0. Without a `choice` the answer is no. For a
    /// question that takes text, the choice is 0 and `reason` is the text. A yes to a proposal may have a
    /// `revision`, which is the whole text to write in its place. The first answer wins,
    /// and at a backend a later one fails with the code `answered`.
    /// gRPC: Answer(AnswerRequest) -> Nothing
    Answer { question: u64, choice: Option<usize>, reason: Option<String>, revision: Option<String> },
    /// gRPC: ListSessions(SessionRequest) -> Sessions
    ListSessions,
    /// gRPC: RenameSession(RenameSessionRequest session title) -> Report
    RenameSession(SessionId, String),
    /// Destroys a session's chat, its tabs and all their versions.
    /// gRPC: DeleteSession(DeleteSessionRequest session) -> Report
    DeleteSession(SessionId),
    /// Finds the messages and the lines of tabs, in every session, that have all of these words.
    /// gRPC: Search(WordsRequest words) -> Hits
    Search(String),
    /// gRPC: ListCommands(SessionRequest) -> Commands
    ListCommands,
    /// Lists the skills, Markdown commands and agents for the session's directory.
    /// gRPC: ListSkills(SessionRequest) -> Skills
    ListSkills,
    /// Asks the plugins what may follow a command's name, or with no `command` an `@`. `typed` is what
    /// follows it so far.
    /// gRPC: Complete(CompleteRequest) -> Completions
    Complete { command: Option<String>, typed: String },
    /// Lists the files under the session's directory that no ignore file excludes.
    /// gRPC: ListFiles(SessionRequest) -> Names
    ListFiles,
    /// gRPC: ListModels(SessionRequest) -> Names
    ListModels,
    /// Lists the tokens and the cost of each model on each day, oldest first.
    /// gRPC: ListUsage(SessionRequest) -> Days
    ListUsage,
    /// Lists the session's open tabs. With `all`, it adds closed ones and those of other sessions.
    /// gRPC: ListTabs(ListTabsRequest) -> Tabs
    ListTabs { all: bool },
    /// Writes a new version of the open tab with this title, or creates the tab.
    /// gRPC: PutTab(PutTabRequest) -> TabState
    Put { title: String, kind: Option<Kind>, text: String },
    /// gRPC: OpenFile(OpenFileRequest path) -> TabState
    OpenFile(PathBuf),
    /// Applies a draft or an offer to its tab.
    /// gRPC: KeepDraft(DraftRequest draft) -> TabState
    KeepDraft(DraftId),
    /// gRPC: DiscardDraft(DraftRequest draft) -> Report
    DiscardDraft(DraftId),
    /// Acts on the tab whose id or title is `name`.
    Tab { name: String, action: TabAction },
    Goal(GoalAction),
}

impl Action {
    /// Whether it only looks something up and may be slow, so that it runs beside other requests.
    pub fn is_lookup(&self) -> bool {
        use Action::*;
        let lists = matches!(
            self,
            ListSessions | ListCommands | ListSkills | ListFiles | ListModels | ListUsage
        );
        lists || matches!(self, Route(_) | Search(_) | Complete { .. })
    }

    /// Whether it changes nothing, so that repeating it is safe.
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

#[derive(Clone, Debug, PartialEq)]
#[rustfmt::skip]
pub enum TabAction {
    /// gRPC: SelectTab(TabRequest) -> Nothing
    Select,
    /// gRPC: ReadTab(ReadTabRequest) -> TabState
    Read { version: Option<u64> },
    /// Writes the user's text, merged with what others have written since `base`. Where they changed
    /// the same lines, theirs become an offer.
    /// gRPC: WriteTab(WriteTabRequest) -> TabState
    Write {
        /// The version that the text was made from.
        base: u64,
        /// The text of the previous write, if that was merged and the user kept typing meanwhile.
        previous: Option<String>,
        /// Whether one undo takes back both this write and the previous one.
        continues: bool,
        text: String,
        /// A random number by which the client recognises its own words in an offer.
        writer: u64,
    },
    /// Replaces some bytes of version `base` with `text`.
    /// gRPC: SpliceTab(SpliceTabRequest) -> TabState
    Splice { base: u64, bytes: Range<usize>, text: String, note: String },
    /// Adds a version that has the text of an earlier one.
    /// gRPC: RestoreTab(RestoreTabRequest version) -> TabState
    Restore(u64),
    /// gRPC: CloseTab(TabRequest) -> Report
    Close,
    /// gRPC: ReopenTab(TabRequest) -> TabState
    Reopen,
    /// gRPC: UndoTab(TabRequest) -> TabState
    Undo,
    /// gRPC: RedoTab(TabRequest) -> TabState
    Redo,
    /// gRPC: ListVersions(TabRequest) -> History
    History,
    /// Returns a unified diff between two versions, by default of the last change.
    /// gRPC: DiffTab(DiffRequest) -> Text
    Diff { from: Option<u64>, to: Option<u64> },
    /// Compares two versions word by word, by default those around the last change.
    /// gRPC: CompareTab(DiffRequest) -> Changes
    Compare { from: Option<u64>, to: Option<u64> },
    /// Returns what is left of the last change by a model or a plugin, or else the tab's last change.
    /// The hunks refer to the current version, so a splice of that version rejects one.
    /// gRPC: ReviewTab(TabRequest) -> Changes
    Review,
    /// Destroys the tab and all its versions.
    /// gRPC: DeleteTab(TabRequest) -> Report
    Delete,
    /// Writes to `file`, or to the tab's own file. Only `force` overwrites text that cas has not seen.
    /// gRPC: SaveTab(SaveTabRequest) -> Report
    SaveFile { file: Option<PathBuf>, force: bool },
    /// Writes a copy under a name that is not taken. With no `format`, code stays as it is.
    /// gRPC: ExportTab(ExportTabRequest) -> Report
    Export { directory: Option<PathBuf>, format: Option<Format> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

#[derive(Clone, Debug, PartialEq)]
pub enum SessionChoice {
    Latest,
    New,
    Id(SessionId),
    /// The session with this id, which is created if it does not exist.
    Named(SessionId),
}

/// The tab or draft that the user is looking at.
#[derive(Clone, Debug, PartialEq)]
pub enum Selection {
    Tab(TabId),
    Draft(DraftId),
}

/// A message from the user, and how to handle it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    pub text: String,
    /// Context for the model. It plays no part in routing.
    pub attachment: Option<String>,
    /// Whether the model sees the session's earlier chat.
    pub history: bool,
    /// What the user is looking at. The default is the session's active tab.
    pub selected: Option<Selection>,
    /// The part of the selected tab that the message is about.
    pub passage: Option<Passage>,
    /// Images and text files for the model, besides those named with `@`, on the engine's machine.
    pub files: Vec<PathBuf>,
    /// Whether somebody is there to answer a question. Otherwise every answer is no.
    pub attended: bool,
    /// Sends the message to the agent, unless it is a slash command. A message with `history` also goes
    /// there if the session is in agent mode.
    pub agent: bool,
    /// The agent's autonomy for this message. The default is the session's.
    pub autonomy: Option<Autonomy>,
    /// Lets a running agent read the message in the middle of its turn. It then ends with no outcome.
    pub steer: bool,
    /// Keeps the message from the agent whatever the mode, because the user had begun to type it when
    /// another client changed the mode.
    pub workbench: bool,
}

/// A selection in a tab. It is found by its text, since the tab may change while the message waits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub text: String,
    /// The byte offset at which it was last seen.
    pub near: usize,
}

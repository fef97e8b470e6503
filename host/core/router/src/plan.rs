//! What the router has decided that a message does.

use std::path::PathBuf;

use cas_api::{Action, Code, DraftId, Error, Kind, TabId};
use cas_ports::{CommandListing, Order, Outline};
use cas_store::Tab;
use cas_tabs::transaction::Step;

/// What a message does. Each `about` holds the tabs that the model gets as context.
#[rustfmt::skip]
pub enum Plan {
    Chat { text: String, about: Vec<Tab> },
    Create { request: String, outline: Outline, about: Vec<Tab> },
    Combine { request: String, outline: Outline, tabs: Vec<Tab> },
    Edit { request: String, tab: Tab, about: Vec<Tab> },
    /// Edits a file that has no open tab yet.
    EditFile { request: String, path: PathBuf, about: Vec<Tab> },
    /// Edits the text that was piped in.
    Rewrite(String),
    Run(Run),
    /// Carries out an action that a front end could also have requested directly.
    Act(Action),
    Search(String),
    Close(Tab),
    Reopen(Tab),
    Rename(Tab, String),
    Step(Tab, Step),
    Keep(DraftId),
    Discard(DraftId),
    Retry,
    Model { kind: Option<Kind>, name: Option<String> },
    Pull(Option<String>),
    Help,
    /// Runs a plugin's command. `tabs` are the open tabs, and `text` is the rest of the message.
    Command { listed: CommandListing, text: String, tabs: Vec<Tab>, selected: Option<TabId> },
    Manage(Order),
    Install(Tab),
    Agent(Task),
    /// `/subagents`, with the words that follow it.
    Subagents(String),
    /// `/jobs`, with the words that follow it.
    Jobs(String),
    /// A shell command that the user has typed after `!`.
    Shell(String),
    Skills,
    /// Undoes or redoes the agent's last turn.
    UndoTurn(Step),
    /// Takes back this many turns. With no number or no part, the user is asked.
    Rewind { turns: Option<usize>, part: Option<Rewound> },
    /// Copies the conversation into a new session, without this many of its last turns.
    Fork(usize),
    Clear,
    /// Shows what the agent's last turn has changed.
    Changes,
    /// Goes on with the session that has this id or title. Without one, it lists them.
    Resume(Option<String>),
    /// Summarises the conversation now. The string is what the user wants of the summary.
    Compact(String),
    Context,
    Provider(Option<String>),
    Effort(Option<String>),
    Cost,
    Tool { name: String, arguments: String },
    /// Changes the session's mode. A field that is `None` stays as it is.
    SetMode { agent: Option<bool>, autonomy: Option<cas_api::Autonomy> },
    Steps(Option<usize>),
    Approvals(String),
    Ingest(String),
    Reconnect(String),
    /// Shares a tab by link. The string is the link's lifetime, as the user typed it.
    Share(Tab, String),
    Shares,
    Goal(cas_api::GoalAction),
    Unshare(Links),
}

/// What a rewind takes back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rewound {
    Both,
    Conversation,
    Files,
}

pub enum Links {
    All,
    /// The links to the selected tab or, if it has none, to the tab that was just closed.
    Of(Option<TabId>),
    Number(u64),
}

pub struct Task {
    pub words: String,
    /// The tabs that the task names.
    pub about: Vec<Tab>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Off,
    /// A plugin proposed network access, so the user has to confirm it.
    Proposed,
    Given,
}

pub struct Run {
    pub tab: Tab,
    pub network: Network,
    pub arguments: Vec<String>,
    pub input: Option<String>,
}

#[derive(Clone)]
pub enum RouteError {
    /// These tabs match the message equally well.
    Tie(Vec<Tab>),
    Error(Error),
}

impl Plan {
    /// Whether the message's words go to the model or to a plugin's command.
    pub fn takes_words(&self) -> bool {
        self.needs_model() || matches!(self, Plan::Command { .. })
    }

    /// Whether a hook's rewording may turn `original` into this. That is so if this only writes a
    /// reply or a tab, or does the same as the original with other words.
    pub fn may_replace(&self, original: &Plan) -> bool {
        use Plan::*;
        match (self, original) {
            (Chat { .. } | Create { .. } | Combine { .. } | Edit { .. } | Rewrite(_), _) => true,
            (Agent(_), Agent(_)) => true,
            (EditFile { path, .. }, EditFile { path: own, .. }) => path == own,
            (Command { listed, .. }, Command { listed: own, .. }) => {
                (&listed.plugin, &listed.name) == (&own.plugin, &own.name)
            }
            _ => false,
        }
    }

    /// Whether carrying out the plan is sure to call the model.
    pub fn needs_model(&self) -> bool {
        use Plan::*;
        let edits = matches!(self, Edit { .. } | EditFile { .. } | Rewrite(_));
        edits || matches!(self, Chat { .. } | Create { .. } | Combine { .. } | Agent(_))
    }
}

impl From<Error> for RouteError {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<RouteError> for Error {
    fn from(failure: RouteError) -> Self {
        match failure {
            RouteError::Error(error) => error,
            RouteError::Tie(tabs) => {
                let titles: Vec<_> = tabs.iter().map(|tab| format!("\"{}\"", tab.title)).collect();
                let why = format!("that could be {}", titles.join(" or "));
                Error::failed(Code::OneTarget, why).hint("Give more of its title.")
            }
        }
    }
}

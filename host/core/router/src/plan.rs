//! What the router has decided that a message does.

use std::path::PathBuf;

use cas_api::{Action, Code, DraftId, Error, Kind, TabId};
use cas_ports::{CommandListing, Order, Outline};
use cas_store::Tab;
use cas_tabs::transaction::Step;

/// `about` are the tabs that the model gets to see as context.
#[rustfmt::skip]
pub enum Plan {
    Chat { text: String, about: Vec<Tab> },
    Create { request: String, outline: Outline, about: Vec<Tab> },
    Combine { request: String, outline: Outline, tabs: Vec<Tab> },
    Edit { request: String, tab: Tab, about: Vec<Tab> },
    /// The file has no open tab yet.
    EditFile { request: String, path: PathBuf, about: Vec<Tab> },
    /// An edit of the text that was piped in.
    Rewrite(String),
    Run(Run),
    /// What a front end could as well have asked for directly.
    Act(Action),
    Template(String),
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
    /// `tabs` are the open ones, and `text` is the rest of the message.
    Command { listed: CommandListing, text: String, tabs: Vec<Tab>, selected: Option<TabId> },
    Manage(Order),
    Install(Tab),
    Agent(Task),
    /// Of the agent's last turn.
    Rewind(Step),
    Tool { name: String, arguments: String },
    /// What is `None` stays as it is.
    SetMode { agent: Option<bool>, autonomy: Option<cas_api::Autonomy> },
    Steps(Option<usize>),
    Approvals(String),
    Ingest(String),
    Reconnect(String),
    /// For how long, as typed.
    Share(Tab, String),
    Shares,
    Goal(cas_api::GoalAction),
    Unshare(Links),
}

pub enum Links {
    All,
    /// Those of the selected tab or, if that has none, of the tab that was just closed.
    Of(Option<TabId>),
    Number(u64),
}

pub struct Task {
    pub words: String,
    /// The tabs that it names.
    pub about: Vec<Tab>,
    pub is_planned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Off,
    /// By a plugin, so the user has to confirm.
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
    /// These fit equally well.
    Tie(Vec<Tab>),
    Error(Error),
}

impl Plan {
    /// Whether carrying it out is sure to ask the model.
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

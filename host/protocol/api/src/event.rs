//! What the engine tells a front end.

use serde::{Deserialize, Serialize};

use crate::{
    Call, CommandInfo, Diff, Draft, Error, Exchange, GoalInfo, Hit, Hunk, Mode, Offer, Question,
    RequestId, Route, RunReport, SessionId, SessionInfo, Tab, TabId, VersionInfo,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Counts up from 1 without a gap.
    pub seq: u64,
    /// The request that this belongs to, if any.
    pub request: Option<RequestId>,
    #[serde(flatten)]
    pub update: Update,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Update {
    /// The watched session's tabs and drafts.
    Workspace(Workspace),
    /// An exchange of the watched session, as stored.
    Exchange(Exchange),
    /// For a watching client: every goal that has not ended, or has lately.
    Goals {
        goals: Vec<GoalInfo>,
    },

    /// For a watching client.
    Mode(Mode),
    /// For a watching client: all of the session's messages that have not begun, oldest first.
    Waiting {
        messages: Vec<WaitingMessage>,
    },
    /// What was said of the chat and of the message at work no longer holds, and the session's state
    /// follows. `is_served` if a backend has the session.
    Reset {
        is_served: bool,
    },
    /// For a watching client: work starts on a message, which may be another client's.
    Began {
        text: String,
    },
    Routed(Route),
    /// The model that is being asked, or that will be.
    Model {
        provider: String,
        model: String,
    },
    /// From now on this request's `Text` goes to the draft, not to the chat.
    Draft(Draft),
    Text {
        text: String,
    },
    /// Replaces all of this request's `Text` so far.
    Replace {
        text: String,
    },
    Reasoning {
        text: String,
    },
    Output {
        stream: Stream,
        text: String,
    },
    /// It ends the agent's `Text` so far. More of that is a new message.
    Call(Call),
    Diff(Diff),
    /// The agent has taken up these words of the user's.
    Steered {
        text: String,
    },
    Usage(Usage),
    Notice {
        text: String,
    },
    Progress(Progress),
    Question(Question),
    /// Some client of a backend has answered it.
    Answered {
        question: u64,
    },

    Done(Outcome),
    Failed(Error),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    pub session: SessionId,
    /// The open tabs, oldest first.
    pub tabs: Vec<Tab>,
    /// The text of each tab that is new or changed since the last such event.
    pub contents: Vec<(TabId, String)>,
    pub drafts: Vec<Draft>,
    pub offers: Vec<Offer>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WaitingMessage {
    pub request: RequestId,
    pub text: String,
    /// A held message will not run: the one before it failed or was stopped, or cas ended first.
    pub is_held: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Token counts of one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// The whole prompt, cached tokens included.
    pub input: u32,
    pub output: u32,
    pub cache_read: u32,
    pub cache_write: u32,
    pub context: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// Names the job: later events for it have the same label.
    pub label: String,
    pub done: u64,
    /// Zero if unknown.
    pub total: u64,
    pub finished: bool,
}

impl Progress {
    /// A bar and a percentage, or nothing if the total is unknown.
    pub fn bar(&self) -> String {
        const WIDTH: usize = 20;
        let Some(percent) = self.done.saturating_mul(100).checked_div(self.total) else {
            return String::new();
        };
        let percent = percent.min(100) as usize;
        let filled = percent * WIDTH / 100;
        format!("[{}{}] {percent}%", "#".repeat(filled), "-".repeat(WIDTH - filled))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Outcome {
    Nothing,
    /// The model's answer.
    Reply {
        text: String,
    },
    /// The workbench's answer, such as help or a diff.
    Text {
        text: String,
    },
    /// Something was done, and there is no more to show.
    Report {
        report: String,
    },
    /// A tab as it is now, and what was done to it.
    Tab {
        tab: Tab,
        content: String,
        report: String,
        /// Whether some of the change gave way to another's, and became an offer.
        clashed: bool,
    },
    /// A plugin command's answer, and the tabs that it wrote.
    Command {
        text: String,
        tabs: Vec<Tab>,
        report: String,
        clashed: bool,
    },
    /// The agent's last words, and what the turn took and changed.
    Agent {
        text: String,
        report: String,
        /// Whether something was left undone because nobody was there to approve it.
        unapproved: bool,
    },
    Ran(RunReport),
    Route(Route),
    Sessions {
        sessions: Vec<SessionInfo>,
    },
    Tabs {
        tabs: Vec<Tab>,
    },
    History {
        versions: Vec<VersionInfo>,
    },
    /// What became of the text between two versions. Version 0 is empty.
    Changes {
        from: u64,
        to: u64,
        hunks: Vec<Hunk>,
    },
    /// Newest first.
    Hits {
        hits: Vec<Hit>,
    },
    Commands {
        commands: Vec<CommandInfo>,
    },
    Goals {
        goals: Vec<GoalInfo>,
    },
    Goal(Box<GoalInfo>),
    /// Of files or models.
    Names {
        names: Vec<String>,
    },
}

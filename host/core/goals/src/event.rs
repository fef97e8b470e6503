//! The log. Its JSON form is part of the store's format.

use std::{collections::BTreeMap, path::PathBuf};

use cas_api::{Autonomy, Budget, Checks, SessionId, TabId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: u64,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Created(Box<GoalSpec>),
    /// Items are numbered from 1, in the order of these.
    Added(Item),
    /// A person has given the goal, or one of its todos, these checks in place of the earlier ones.
    Edited {
        todo: Option<u64>,
        checks: Checks,
    },
    /// A file that a check uses, as it was when the check was given.
    Watched {
        name: String,
        digest: String,
    },
    /// A goal has one lease at a time, since its todos share a directory and its checks judge that.
    Claimed {
        worker: String,
        task: Task,
    },
    /// It is also the sign that the lease's holder is at work.
    Spent {
        tokens: u64,
    },
    /// It ends the lease.
    Ended(Verdict),
    Answered {
        gate: u64,
        words: String,
    },
    Paused,
    Resumed,
    Closed(Ending),
}

/// What a goal was given. Only its checks can be changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GoalSpec {
    pub objective: String,
    pub checks: Checks,
    /// The digest of each file or folder that must stay as it is.
    pub protected: BTreeMap<String, String>,
    pub budget: Budget,
    pub autonomy: Autonomy,
    pub allow: Vec<String>,
    pub network: bool,
    pub directory: PathBuf,
    pub session: SessionId,
    pub transcript: SessionId,
    pub tab: TabId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub text: String,
    /// Each is an earlier item, so there is no cycle.
    pub after: Vec<u64>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Todo(Checks),
    /// The item that it `holds` waits for its answer.
    Gate {
        ask: Ask,
        holds: Option<u64>,
    },
    Monitor {
        every: u64,
        on_change: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ask {
    Question,
    /// A yes gives the goal the right that has this key.
    Permission(String),
    Stuck,
    /// No turn can be had.
    Outage,
    Budget,
    Review,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    Todo(u64),
    Poll(u64),
    /// The goal's checks, when no turn was left to run them.
    Check,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// `verifies` if the goal's own checks have passed too.
    Passed {
        evidence: String,
        verifies: bool,
    },
    /// Two attempts with one `print` came to the same thing.
    Rejected {
        why: String,
        print: u32,
    },
    /// A monitor's command has not given what it waits for. `print` is of its output, if it succeeded.
    Quiet {
        print: Option<u32>,
        ending: String,
    },
    /// A gate was raised.
    Held,
    /// The turn could not be had. One that `may_pass` is tried again later.
    Failed {
        why: String,
        may_pass: bool,
    },
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Done,
    Accepted,
    Cancelled,
}

impl Item {
    pub fn todo(text: String) -> Self {
        Self { text, after: Vec::new(), kind: Kind::Todo(Checks::default()) }
    }

    pub fn gate(text: String, ask: Ask, holds: Option<u64>) -> Self {
        Self { text, after: Vec::new(), kind: Kind::Gate { ask, holds } }
    }
}

impl Ask {
    /// The words that mean something of their own in its answer.
    pub fn options(&self) -> &'static [&'static str] {
        match self {
            Self::Question => &[],
            Self::Outage => &["retry"],
            Self::Stuck => &["retry", "skip"],
            Self::Permission(_) | Self::Budget | Self::Review => &["yes", "no"],
        }
    }
}

impl Task {
    pub fn item(self) -> Option<u64> {
        match self {
            Self::Todo(number) | Self::Poll(number) => Some(number),
            Self::Check => None,
        }
    }
}

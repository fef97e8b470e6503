//! The events of a goal's log. Their JSON form is part of the store's format.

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
    /// An item was added. Items are numbered from 1, in the order of these events.
    Added(Item),
    /// The user replaced the checks of the goal, or of one of its todos.
    Edited {
        todo: Option<u64>,
        checks: Checks,
    },
    /// Records the digest that a file used by a check had when the check was set.
    Watched {
        name: String,
        digest: String,
    },
    /// A worker took the lease. There is only one, since todos and checks share a directory.
    Claimed {
        worker: String,
        task: Task,
    },
    /// The worker used tokens. This event is also the lease's heartbeat.
    Spent {
        tokens: u64,
    },
    /// The task ended, which releases the lease.
    Ended(Verdict),
    Answered {
        gate: u64,
        words: String,
    },
    Paused,
    Resumed,
    Closed(Ending),
}

/// The settings that a goal was created with. Only its checks can be changed later.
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

/// A todo, a gate or a monitor of a goal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub text: String,
    /// The items that must be closed first. Each is an earlier item, so there is no cycle.
    pub after: Vec<u64>,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Todo(Checks),
    /// A question for the user. The item in `holds` is blocked until it is answered.
    Gate {
        ask: Ask,
        holds: Option<u64>,
    },
    Monitor {
        every: u64,
        on_change: bool,
    },
}

/// The kind of question that a gate asks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ask {
    Question,
    /// A request for the right with this key. A yes grants it to the goal.
    Permission(String),
    Stuck,
    /// Turns keep failing to run, for example because the provider is down.
    Outage,
    Budget,
    Review,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    Todo(u64),
    Poll(u64),
    /// Runs the goal's own checks, when no turn is left that would run them.
    Check,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The task passed. `verifies` is true if the goal's own checks passed too.
    Passed {
        evidence: String,
        verifies: bool,
    },
    /// The attempt was rejected. `print` is a hash that detects repeats of the same result.
    Rejected {
        why: String,
        print: u32,
    },
    /// A monitor's condition is not met yet. `print` is its output's hash, if it succeeded.
    Quiet {
        print: Option<u32>,
        ending: String,
    },
    /// The turn raised a gate.
    Held,
    /// The turn could not run. With `may_pass` the failure is transient, and is retried later.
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
    /// Returns the answers that have a special meaning for this kind of question.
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

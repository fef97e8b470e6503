//! A goal is a log of events. Its state, its next step and the verdict on a turn are pure functions
//! of that log and the time, in milliseconds since 1970. No model decides any of them.

mod complete;
mod decide;
mod event;
mod orders;
mod state;
mod view;

pub use complete::{CheckRun, Report};
pub use decide::{Decision, Wait};
pub use event::{Ask, Ending, Event, GoalSpec, Item, Kind, Record, Task, Verdict};
pub use orders::{charter, check_text};
pub use state::{Entry, Goal, HEARTBEAT};

/// The limit on a goal's items. Only gates and todos that the goal itself needs may exceed it.
pub const MOST_ITEMS: usize = 500;

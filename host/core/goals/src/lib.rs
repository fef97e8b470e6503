//! A goal is a log of events. Its state, its next step and the verdict on a turn are pure functions
//! of that log and of the time, which is in milliseconds since 1970. No model has a say in them.

mod complete;
mod decide;
mod event;
mod orders;
mod state;
mod view;

pub use complete::{CheckRun, Report};
pub use decide::{Decision, Wait};
pub use event::{Ask, Ending, Event, GoalSpec, Item, Kind, Record, Task, Verdict};
pub use orders::{YesNoWords, charter, check_text};
pub use state::{Entry, Goal, HEARTBEAT};

/// Past this nobody can add one, but for the gates and the todos that a goal itself needs.
pub const MOST_ITEMS: usize = 500;

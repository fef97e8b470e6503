//! The state of each goal, kept up to date from its log in the store.

use std::{collections::HashMap, path::PathBuf, sync::OnceLock, time::UNIX_EPOCH};

use cas_api::{Code, Error, GoalId, GoalInfo};
use cas_goals::{Event, Goal, Record};
use cas_store::{Read, Writer};
use parking_lot::Mutex;

use crate::liveness;

/// For how many milliseconds a goal that has ended is still listed.
const LATELY: u64 = 48 * 3_600_000;

/// Caches each goal's state, so that only the new events of its log have to be read.
pub struct GoalCache {
    /// The folder in which each running worker holds a lock on a file of its own.
    pub workers: PathBuf,
    known: Mutex<HashMap<GoalId, Goal>>,
    process_lock: OnceLock<Option<tempfile::NamedTempFile>>,
}

pub fn now_millis() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

impl GoalCache {
    pub fn new(workers: PathBuf) -> Self {
        Self { workers, known: Mutex::default(), process_lock: OnceLock::new() }
    }

    /// Returns the path of a file that is locked for as long as this process lives. The path is
    /// empty if cas has no home to write in, and so shares its store with nobody.
    pub fn process_lock(&self) -> String {
        let file = self.process_lock.get_or_init(|| liveness::register(&self.workers).ok());
        file.as_ref().map(|file| file.path().display().to_string()).unwrap_or_default()
    }

    /// Calls `look` with the goal's current state. `read` must have no uncommitted events of the goal.
    pub fn with<T>(
        &self,
        read: &Read,
        id: GoalId,
        look: impl FnOnce(&Goal) -> T,
    ) -> Result<T, Error> {
        let mut known = self.known.lock();
        if let Some(goal) = known.get_mut(&id) {
            read.goal_events(id, goal.events)?.for_each(|record| goal.apply(record));
            return Ok(look(goal));
        }
        let none = || {
            Error::usage(Code::Goal, format!("there is no goal {id}"))
                .hint("`cas goal list --all` lists them.")
        };
        let goal = Goal::replay(read.goal_events(id, 0)?).ok_or_else(none)?;
        Ok(look(known.entry(id).or_insert(goal)))
    }

    /// Writes the events that `change` gives. It must be the transaction's first change of the goal.
    pub fn change(
        &self,
        writer: &Writer,
        id: GoalId,
        change: impl FnOnce(&Goal) -> Result<Vec<Event>, Error>,
    ) -> Result<Goal, Error> {
        let mut goal = self.with(writer, id, Goal::clone)?;
        for record in append_events(writer, id, change(&goal)?)? {
            goal.apply(record);
        }
        Ok(goal)
    }

    pub fn views(&self, read: &Read, all: bool) -> Result<Vec<GoalInfo>, Error> {
        let is_old =
            |goal: &Goal| !all && goal.ending.is_some() && goal.updated + LATELY < now_millis();
        let mut views = Vec::new();
        for id in read.goals()?.filter(|id| !self.known.lock().get(id).is_some_and(is_old)) {
            // Skip goals that ended long ago, so that start-up does not replay their logs.
            let is_long_over = |last: Record| {
                matches!(last.event, Event::Closed(_)) && last.at + LATELY < now_millis()
            };
            if !all && read.last_goal_event(id)?.is_some_and(is_long_over) {
                continue;
            }
            views.extend(self.with(read, id, |goal| (!is_old(goal)).then(|| goal_info(goal, id)))?);
        }
        Ok(views)
    }
}

pub fn append_events(
    writer: &Writer,
    id: GoalId,
    events: Vec<Event>,
) -> Result<Vec<Record>, Error> {
    let records: Vec<_> =
        events.into_iter().map(|event| Record { at: now_millis(), event }).collect();
    records.iter().try_for_each(|record| writer.add_goal_event(id, record))?;
    Ok(records)
}

pub fn goal_info(goal: &Goal, id: GoalId) -> GoalInfo {
    goal.view(id, &goal.decide(now_millis(), liveness::is_alive))
}

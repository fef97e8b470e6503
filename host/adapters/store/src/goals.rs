//! The goals' event logs. They are append-only: no event can be altered or removed.

use cas_api::GoalId;
use cas_goals::Record;

use crate::{
    Read, Result, Writer,
    tables::{GOAL_EVENTS, GOALS},
};

impl Read<'_> {
    /// Returns the ids of all goals, oldest first.
    pub fn goals(&self) -> Result<impl Iterator<Item = GoalId> + use<>> {
        let last = GOALS.last(self.0, "")?;
        Ok((1..=last.map_or(0, |(number, ())| number)).map(GoalId))
    }

    pub fn last_goal_event(&self, goal: GoalId) -> Result<Option<Record>> {
        Ok(GOAL_EVENTS.last(self.0, &goal.to_string())?.map(|it| it.1))
    }

    /// Returns the goal's events in order, skipping the first `known`.
    pub fn goal_events(
        &self,
        goal: GoalId,
        known: u64,
    ) -> Result<impl Iterator<Item = Record> + use<>> {
        let rows =
            GOAL_EVENTS.back_until(self.0, &goal.to_string(), known + 1..=u64::MAX, |_| false)?;
        Ok(rows.into_iter().map(|(_, record)| record))
    }
}

impl Writer<'_> {
    pub fn add_goal(&self) -> Result<GoalId> {
        GOALS.append(self.transaction, "", &()).map(GoalId)
    }

    pub fn add_goal_event(&self, goal: GoalId, record: &Record) -> Result<()> {
        GOAL_EVENTS.append(self.transaction, &goal.to_string(), record).map(drop)
    }
}

//! Undoes or redoes a turn's file changes, preserving anything that has been changed since.

mod plan;
mod write;

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use crate::{Change, Checkpoints, Unkept};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Undo,
    Redo,
}

/// The outcome of restoring one path.
#[derive(Clone, Debug, PartialEq)]
pub enum Restored {
    Whole,
    /// The path already had the wanted state.
    Already,
    /// The file was restored except for lines that have been changed since.
    Partly,
    /// The file in the way had no copy, so it was renamed to this path.
    SetAside(PathBuf),
    ChangedSince,
    RemovedSince,
    /// A repository in which commits or branches have been made since.
    RepositoryMovedOn,
    /// The path cannot be restored, because there is no copy of it.
    Lost(Unkept),
    /// The path was not removed, because there is no copy to bring it back from.
    Left(Unkept),
    Failed(String),
}

impl Checkpoints {
    /// Undoes or redoes `changes`, given in the turn's order, and returns each path's outcome. A
    /// path that `permit` refuses is left unchanged.
    pub fn restore(
        &self,
        mut changes: Vec<Change>,
        direction: Direction,
        permit: &dyn Fn(&Path) -> Result<(), String>,
    ) -> io::Result<BTreeMap<PathBuf, Restored>> {
        let (_held, notifier) = (self.hold_objects()?, self.notifier()?);
        if direction == Direction::Undo {
            changes = changes.into_iter().rev().map(Change::reversed).collect();
        }
        let mut plan = plan::Plan::new(self, changes);
        plan.steps.retain(|path, _| {
            let refusal = permit(path).err().map(Restored::Failed);
            refusal.map(|refusal| plan.outcomes.insert(path.clone(), refusal)).is_none()
        });
        let made = write::carry_out(self, &mut plan)?;
        notifier.tell(&made);
        Ok(plan.outcomes)
    }
}

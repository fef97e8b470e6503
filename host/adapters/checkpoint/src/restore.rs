//! Takes a turn's changes back, or makes them again. Whatever has been changed since is spared.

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

/// What became of one path.
#[derive(Clone, Debug, PartialEq)]
pub enum Restored {
    Whole,
    /// It was already as it should be.
    Already,
    /// Lines that have been changed since stay as they are.
    Partly,
    /// The file that stood there had no copy, and is now under this name.
    SetAside(PathBuf),
    ChangedSince,
    RemovedSince,
    /// A repository in which commits or branches have been made since.
    RepositoryMovedOn,
    /// There is no copy of what was there.
    Lost(Unkept),
    /// It stays, because there is no copy from which it could be brought back.
    Left(Unkept),
    Failed(String),
}

impl Checkpoints {
    /// `changes` are in the order in which the turn made them. `permit` is asked before each path is
    /// touched, and a path that it refuses is left as it is.
    pub fn restore(
        &self,
        mut changes: Vec<Change>,
        direction: Direction,
        permit: &dyn Fn(&Path) -> Result<(), String>,
    ) -> io::Result<BTreeMap<PathBuf, Restored>> {
        let (_held, announcer) = (self.hold_objects()?, self.announcer()?);
        if direction == Direction::Undo {
            changes = changes.into_iter().rev().map(Change::reversed).collect();
        }
        let mut plan = plan::Plan::new(self, changes);
        plan.steps.retain(|path, _| {
            let refusal = permit(path).err().map(Restored::Failed);
            refusal.map(|refusal| plan.outcomes.insert(path.clone(), refusal)).is_none()
        });
        let made = write::carry_out(self, &mut plan)?;
        announcer.tell(&made);
        Ok(plan.outcomes)
    }
}

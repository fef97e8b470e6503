//! Where the checkpoints of all sessions are kept.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
};

use cas_api::SessionId;
use cas_checkpoint::Checkpoints;
use cas_os::files::{Stamp, stamp};
use parking_lot::Mutex;

pub struct CheckpointStore {
    checkpoints: Checkpoints,
    /// These are cas's own files, which no checkpoint covers even if they lie in the project.
    pub own_files: Vec<PathBuf>,
    /// The folder that keeps the files that plugins have replaced, and its stamp at the last check.
    replaced: (PathBuf, Mutex<Stamp>),
    /// The temporary folder to remove on drop, if no lasting folder was given.
    passing: Option<PathBuf>,
}

impl CheckpointStore {
    /// Opens the checkpoints in `folder`, or in a temporary one that is removed on drop. The
    /// folders `spill` and `replaced` count towards the same disk budget.
    pub fn new(
        folder: Option<PathBuf>,
        spill: Option<&Path>,
        replaced: PathBuf,
        mut own_files: Vec<PathBuf>,
    ) -> Self {
        let passing = std::env::temp_dir().join(format!("cas-checkpoints-{}", SessionId::random()));
        let others = spill.into_iter().chain(folder.as_ref().map(|_| &*replaced)).map(Into::into);
        let checkpoints = Checkpoints::new(folder.as_ref().unwrap_or(&passing), others.collect());
        let (passing, seen) = (folder.is_none().then_some(passing), stamp(&replaced).into());
        own_files.extend(passing.clone());
        Self { checkpoints, own_files, replaced: (replaced, seen), passing }
    }

    /// Whether anything that counts towards the budget has been added since the last call.
    pub fn may_be_over_budget(&self) -> bool {
        let (folder, seen) = &self.replaced;
        let now = stamp(folder);
        (std::mem::replace(&mut *seen.lock(), now) != now) || self.has_grown()
    }
}

impl Deref for CheckpointStore {
    type Target = Checkpoints;

    fn deref(&self) -> &Checkpoints {
        &self.checkpoints
    }
}

impl Drop for CheckpointStore {
    fn drop(&mut self) {
        self.passing.iter().for_each(|folder| drop(std::fs::remove_dir_all(folder)));
    }
}

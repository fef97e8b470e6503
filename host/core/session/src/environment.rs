//! What all sessions of a process share, apart from the store and the plugins.

use std::{path::PathBuf, sync::OnceLock};

use cas_api::YesNoWords;
use cas_ports::Disk;
use cas_tabs::{checkpoint_store::CheckpointStore, disk::UserFiles};

use crate::goal_cache::GoalCache;

/// The user's files and cas's own folders. These work even if the plugins cannot be loaded.
pub struct Environment {
    pub disk: Box<dyn Disk>,
    /// Where an export goes unless the request names a directory.
    pub exports: PathBuf,
    /// The folder for long tool outputs. Without one, they are removed when the session closes.
    pub spill: Option<PathBuf>,
    /// The folder for the commands' `/tmp`. Without one, that is removed when the session closes.
    pub temporary: Option<PathBuf>,
    pub checkpoints: CheckpointStore,
    /// Whether this process is a backend.
    pub is_served: bool,
    /// The address at which browsers reach the backend, once it listens.
    pub site: OnceLock<String>,
    pub yes_no: YesNoWords,
    /// Lists the files that change when another process writes the store, or when a setting changes.
    pub watched_files: Box<dyn Fn() -> Vec<PathBuf> + Send + Sync>,
    pub goals: GoalCache,
}

impl Environment {
    pub fn files(&self) -> UserFiles<'_> {
        UserFiles { disk: &*self.disk, checkpoints: &self.checkpoints }
    }
}

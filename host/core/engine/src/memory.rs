//! The state of a session that the engine keeps in memory between turns, and never stores.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, OnceLock, atomic::AtomicBool},
};

use cas_agent::read_tracker::ReadTracker;
use cas_api::Error;
use cas_ports::history::Summary;
use parking_lot::Mutex;
use tokio::task::JoinHandle;

#[derive(Default)]
pub struct Memory {
    /// Tracks the files and tabs that the session's agent has read.
    pub reads: Arc<Mutex<ReadTracker>>,
    /// The summarisers of the chat and of the agent's conversation, indexed by `Summarised`.
    pub summarisers: [Mutex<Summariser>; 2],
    /// The deferred tools that the model has searched for, the latest last.
    pub loaded_tools: Mutex<Vec<String>>,
    /// The canonical paths of the session's folders for long outputs and for `/tmp`.
    pub own_folders: OnceLock<[PathBuf; 2]>,
    /// The digest of the project's settings that the user has been told of.
    pub project_settings: Mutex<Option<String>>,
    /// It outlasts the session, since it is about the models.
    pub windows: Arc<ContextWindows>,
}

/// The summary that is being written in the background. There is at most one at a time.
#[derive(Default)]
pub struct Summariser {
    pub job: Option<JoinHandle<Result<Summary, Error>>>,
    /// After a failure, no summary is tried until the conversation has this many tokens.
    pub retry_at: usize,
    /// Whether the summary is stored, so that a later process can use it.
    pub is_wanted_later: bool,
}

/// The size of each model's context window, as far as it is known, by provider and model.
#[derive(Default)]
pub struct ContextWindows {
    /// How many bytes of text fit. An overflow can lower this estimate.
    pub bytes: Mutex<HashMap<String, usize>>,
    /// How many tokens fit, according to the provider.
    pub tokens: Mutex<HashMap<String, u32>>,
    /// How many parameters the model has, according to the provider.
    pub parameters: Mutex<HashMap<String, u64>>,
    pub has_reported_cut_history: AtomicBool,
}

impl Memory {
    /// Drops all that depends on the conversation so far, since the user has taken some of it back.
    pub fn forget_conversation(&self) {
        self.summarisers
            .iter()
            .filter_map(|it| std::mem::take(&mut *it.lock()).job)
            .for_each(|job| job.abort());
        *self.reads.lock() = ReadTracker::default();
    }

    /// Waits for the summaries that a later process would use.
    pub async fn finish_summaries(&self) {
        for summariser in &self.summarisers {
            let wanted = |it: &mut Summariser| it.job.take().filter(|_| it.is_wanted_later);
            let Some(job) = wanted(&mut summariser.lock()) else { continue };
            let _ = job.await;
        }
    }
}

//! What the plugins keep while one session is open. None of it is stored.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
    time::Duration,
};

use cas_api::{Autonomy, Code, Error};
use cas_ports::{Catalog, Services, SessionInstances, SessionUsage};
use cas_session::session::Session;
use parking_lot::Mutex;
use tokio::{sync::oneshot, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use crate::plugins::{
    jobs::Jobs, processes::Processes, screen::PluginScreen, subagents::Subagents, timers::Timers,
    watchers::Watchers,
};

/// How often a plugin may do something costly by itself between two messages of the user's.
const MOST_UNPROMPTED: usize = 50;
const MOST_REPORTS: usize = 200;
const LONGEST_WAIT_FOR_WATCHERS: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct PluginSession {
    pub instances: Arc<SessionInstances>,
    pub screen: PluginScreen,
    pub timers: Timers,
    pub subagents: Subagents,
    pub processes: Processes,
    pub jobs: Arc<Jobs>,
    pub watchers: Watchers,
    pub usage: Mutex<SessionUsage>,
    /// It is set when the hooks are told of the session's start.
    pub is_resumed: OnceLock<bool>,
    /// What steering hooks have added for the model at the session's start.
    pub start_context: OnceLock<Vec<String>>,
    /// The autonomy that the latest message has named, which holds for the session's task too.
    pub named_autonomy: Mutex<Option<Autonomy>>,
    /// The task that sends the session's own events. It ends after `closing` is cancelled.
    pub task: Mutex<Option<JoinHandle<()>>>,
    /// The task takes these at the start of its next round, and drops them at the end of that round.
    pub awaiting_round: Mutex<Vec<oneshot::Sender<()>>>,
    pub closing: CancellationToken,
    /// Stops the work that plugins do in the background.
    pub cancel: CancellationToken,
    latest_services: Mutex<Option<Arc<Services>>>,
    unprompted: Mutex<HashMap<String, usize>>,
    reported: Mutex<HashSet<String>>,
}

impl PluginSession {
    /// Sends `session-end`, gives the watchers a moment to finish, and stops all that is left.
    pub async fn close(&self) {
        self.jobs.stop_where(|_| true).await;
        self.closing.cancel();
        let Some(task) = self.task.lock().take() else { return };
        let _ = task.await;
    }

    /// Waits until the watchers are idle and a whole round of the session's task gives them no work.
    pub async fn await_watchers(&self, session: &Session) -> Result<(), Error> {
        let settled = async {
            loop {
                let added = self.watchers.idle().await;
                let (sender, round) = oneshot::channel();
                self.awaiting_round.lock().push(sender);
                session.changed.notify_one();
                let _ = round.await;
                if self.watchers.added() == added {
                    break;
                }
            }
        };
        let late = |_| Error::failed(Code::Timeout, "the watching hooks have not come to an end");
        tokio::time::timeout(LONGEST_WAIT_FOR_WATCHERS, settled).await.map_err(late)
    }

    /// Has the session's task use these plugins and settings from now on.
    pub fn follow(&self, session: &Session, services: Arc<Services>) {
        *self.latest_services.lock() = Some(services);
        session.changed.notify_one();
    }

    pub fn take_new_services(&self, known: &Arc<Services>) -> Option<Arc<Services>> {
        self.latest_services.lock().take().filter(|latest| !Arc::ptr_eq(latest, known))
    }

    /// Removes the panes and stops the processes of plugins that have lost the right to them.
    pub async fn drop_what_is_not_allowed(&self, catalog: &dyn Catalog) {
        for plugin in self.screen.plugins() {
            if !catalog.allows(&plugin, "screen").await {
                self.screen.clear(&plugin);
            }
        }
        for owner in self.jobs.owners() {
            if !catalog.allows(&owner, "shell").await {
                self.jobs.stop_where(|job| job.owner == owner).await;
            }
        }
        for (plugin, program) in self.processes.running() {
            if !catalog.allows(&plugin, &format!("process:{program}")).await {
                self.processes.stop(&plugin, &program).await;
            }
        }
    }

    /// Counts something costly that a plugin does by itself, and fails past the limit.
    pub fn act_unprompted(&self, plugin: &str) -> Result<(), Error> {
        let mut all = self.unprompted.lock();
        let count = all.entry(plugin.to_owned()).or_default();
        *count += 1;
        let why =
            format_args!("it has acted by itself {MOST_UNPROMPTED} times since your last message");
        Code::Limit.require(*count <= MOST_UNPROMPTED, why)
    }

    /// Starts the count of [`act_unprompted`](Self::act_unprompted) afresh.
    pub fn note_message(&self) {
        self.unprompted.lock().clear();
    }

    /// Returns whether this is the first time in the session that `problem` has come up.
    pub fn is_first(&self, problem: String) -> bool {
        let mut reported = self.reported.lock();
        if reported.len() == MOST_REPORTS {
            reported.clear();
        }
        reported.insert(problem)
    }
}

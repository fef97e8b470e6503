//! Connects chat services to a backend. A plugin speaks each service's protocol. This crate admits
//! senders, and passes every message in or out through the store, so that a crash loses nothing.

mod admission;
mod conversation;
mod news;
mod outbox;
mod words;

use std::{path::PathBuf, sync::Arc, time::Duration};

pub use admission::{CODE_MINUTES, new_code, unpair};
use async_trait::async_trait;
use cas_api::{Client, Code, Error, GoalInfo, SessionId};
use cas_os::watch::FileWatch;
use cas_ports::ChatService;
use cas_store::{Store, Writer};
use sha2::{Digest, Sha256};
use tokio::{sync::Notify, time::Instant};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
/// A connection that lasts this long resets the reconnection backoff.
const STEADY: Duration = Duration::from_secs(10);
const CONNECTED: &str = "connected";

/// A channel as the user has configured it.
pub struct ChannelSetup {
    pub name: String,
    /// The channel's key in the store, as returned by [`key`].
    pub key: String,
    /// The chat service, or the reason why it cannot be used.
    pub service: Result<Arc<dyn ChatService>, Error>,
    pub allow: Vec<String>,
    /// The working directory of the channel's sessions.
    pub directory: PathBuf,
}

/// Returns a channel's key in the store. It includes the app, since sender ids are per app.
pub fn key(name: &str, app_id: &str) -> String {
    format!("{} {}", name.to_lowercase(), app_id.trim())
}

/// What the channels need from the backend: their settings, the goals and a client.
#[async_trait]
pub trait Host: Send + Sync {
    /// Returns the currently configured channels. An unchanged channel keeps the same `Arc`.
    fn lines(&self) -> Result<Vec<Arc<ChannelSetup>>, Error>;

    /// Lists the files whose change may change the channels or the goals.
    fn watched_files(&self) -> Vec<PathBuf>;

    fn goals(&self) -> Result<Vec<GoalInfo>, Error>;

    async fn client(&self) -> Result<Client, Error>;
}

/// One running channel.
struct Bridge {
    line: Arc<ChannelSetup>,
    service: Arc<dyn ChatService>,
    store: Arc<Store>,
    host: Arc<dyn Host>,
    /// Cancelled when the backend stops. Work that this interrupts is picked up at the next start.
    stop: CancellationToken,
    arrived: Notify,
    posted: Notify,
}

/// Keeps every channel connected until `stop`, and restarts one when its settings change.
pub async fn serve(host: Arc<dyn Host>, store: Arc<Store>, stop: CancellationToken) {
    let mut running: Vec<(Arc<ChannelSetup>, AbortOnDropHandle<()>)> = Vec::new();
    let mut watch = FileWatch::default();
    while !stop.is_cancelled() {
        // Ignore a configuration error here: the user sees it with their next message.
        if let Ok(lines) = host.lines() {
            running.retain(|(line, task)| {
                !task.is_finished() && lines.iter().any(|it| Arc::ptr_eq(it, line))
            });
            for line in lines {
                if running.iter().all(|(other, _)| other.name != line.name) {
                    let task =
                        tokio::spawn(run(line.clone(), host.clone(), store.clone(), stop.clone()));
                    running.push((line, AbortOnDropHandle::new(task)));
                }
            }
        }
        stop.run_until_cancelled(watch.changed(host.watched_files(), false)).await;
    }
}

async fn run(
    line: Arc<ChannelSetup>,
    host: Arc<dyn Host>,
    store: Arc<Store>,
    stop: CancellationToken,
) {
    let state = line.service.as_ref().map_or_else(Error::to_string, |_| "connecting".into());
    set_state(&store, &line, state).await;
    let Ok(service) = line.service.clone() else { return std::future::pending().await };
    let (arrived, posted) = Default::default();
    let bridge = Arc::new(Bridge { line, service, store, host, stop, arrived, posted });
    tokio::join!(bridge.listen(), bridge.converse(), bridge.announce(), bridge.send_posts());
}

impl Bridge {
    async fn listen(self: &Arc<Self>) {
        let mut failures = 0;
        loop {
            let start = Instant::now();
            let ended = self.service.listen(Arc::new(admission::ChannelInbox(self.clone()))).await;
            let contacts = self.store.read(|read| read.contacts(&self.line.key));
            let was_connected = contacts.is_ok_and(|it| it.state == CONNECTED);
            failures = if was_connected && start.elapsed() >= STEADY { 0 } else { failures + 1 };
            let state = ended.map_or_else(|it| it.to_string(), |()| "connecting".into());
            set_state(&self.store, &self.line, state).await;
            // Messages sent meanwhile may be lost, so reconnect soon if the service was reachable.
            tokio::time::sleep(pause(if was_connected { failures.min(3) } else { failures })).await;
        }
    }

    /// Runs `work` in one store transaction, then wakes the inbox and outbox tasks.
    async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Writer) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let this = self.clone();
        let transaction = move || this.store.write(|writer| work(&this, writer));
        let written = tokio::task::spawn_blocking(transaction).await;
        self.arrived.notify_one();
        self.posted.notify_one();
        written.map_err(|panic| Error::failed(Code::Bug, panic))?
    }

    fn session(&self, chat: &str) -> SessionId {
        SessionId(format!("chat{:016x}", hash(&[&self.line.key, chat])))
    }

    fn log_error(&self, event: &str, error: &Error) {
        tracing::warn!(event, channel = self.line.name, error = error.message);
    }
}

async fn set_state(store: &Arc<Store>, line: &ChannelSetup, state: String) {
    if store.read(|read| read.contacts(&line.key)).is_ok_and(|it| it.state == state) {
        return;
    }
    tracing::info!(event = "channel", channel = line.name, state);
    let (store, key) = (store.clone(), line.key.clone());
    let set = move |writer: &Writer| {
        let contacts = cas_store::channels::Contacts { state, ..writer.contacts(&key)? };
        writer.put_contacts(&key, &contacts)
    };
    let _ = tokio::task::spawn_blocking(move || store.write(set)).await;
}

/// Returns an exponential backoff, with jitter so that clients do not all reconnect at once.
fn pause(failures: u32) -> Duration {
    (FIRST_PAUSE * (1 << failures.min(16))).min(LONGEST_PAUSE).mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// Hashes `parts`. The results are stored, so the algorithm must never change.
fn hash(parts: &[&str]) -> u64 {
    Sha256::digest(parts.join("\0"))[..8].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}

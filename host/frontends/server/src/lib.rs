//! The backend: the engine as a service. Each session in use is a live session with one engine, and
//! any number of clients follow its events over a local socket or TCP.

mod connection;
mod devices;
mod journal;
mod live;
mod live_sessions;
mod process;
mod receipts;
mod tcp;
mod tcp_access;
mod web;
mod workbench;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use cas_api::{Code, Error, Update};
use cas_engine::EnginePool;
use cas_grpc::{
    local::{Folder, Listener},
    pb,
};
use cas_policy::{Effect, Exposure, Permissions, audit::Event};
pub use devices::{Access, Device, Devices};
use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{connection::Peer, live_sessions::LiveSessions, tcp_access::TcpAccess};

const MOST_LOCAL_CONNECTIONS: usize = 256;
/// How long clients get to read the last events at shutdown.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

/// Takes digests of a client's environment variables, and names those that differ in the backend.
pub type Differing = Box<dyn Fn(&HashMap<String, Vec<u8>>) -> Vec<String> + Send + Sync>;

/// Returns the plugin problems that still apply, for a client that missed their announcement.
pub type Problems = Box<dyn Fn() -> Vec<String> + Send + Sync>;

pub struct Options {
    pub engines: EnginePool,
    pub permissions: Permissions,
    pub folder: Folder,
    /// The working directory for a client that does not name one.
    pub directory: PathBuf,
    pub differing: Differing,
    pub problems: Problems,
}

pub struct Backend {
    live_sessions: LiveSessions,
    permissions: Permissions,
    folder: Folder,
    devices: Devices,
    differing: Differing,
    problems: Problems,
    started: SystemTime,
    tcp_access: Mutex<Option<Arc<TcpAccess>>>,
    /// Cancelled when shutdown begins. No client is accepted after that.
    stopping: CancellationToken,
    /// Cancelled once shutdown has stored everything.
    stopped: CancellationToken,
    connections: TaskTracker,
    /// Signals that the policy or the paired devices may have changed.
    policy_changes: tokio::sync::watch::Sender<()>,
}

impl Backend {
    /// Creates the backend. The caller must hold the folder's listener, so that it is the only one.
    pub async fn new(options: Options) -> Result<Arc<Self>, Error> {
        let Options { engines, permissions, folder, directory, differing, problems } = options;
        let address = folder.socket().display().to_string();
        permissions
            .current()?
            .pass(&Effect::Listen(Exposure::Socket), Event::Listen { address: &address })?;
        let interrupted = engines.mark_interrupted().await?;
        let (version, pid) = (cas_grpc::VERSION, std::process::id());
        tracing::info!(event = "start", version, pid, socket = address, interrupted);
        Ok(Arc::new(Self {
            live_sessions: LiveSessions::new(engines, directory),
            permissions,
            devices: Devices::of(&folder),
            folder,
            differing,
            problems,
            started: SystemTime::now(),
            tcp_access: Mutex::default(),
            stopping: CancellationToken::new(),
            stopped: CancellationToken::new(),
            connections: TaskTracker::new(),
            policy_changes: Default::default(),
        }))
    }

    /// Opens the TCP listener, or returns the open one. Fails if that has other settings.
    pub fn listen(self: &Arc<Self>, request: pb::ListenRequest) -> Result<pb::Listener, Error> {
        let mut tcp_access = self.tcp_access.lock();
        match &*tcp_access {
            Some(open) => open.describe(&request),
            None => tcp_access.insert(tcp::listen(self, &request)?).describe(&Default::default()),
        }
    }

    /// Broadcasts an update that belongs to no session to every live session.
    pub fn announce(&self, update: Update) {
        if let Update::Notice { text } = &update {
            tracing::warn!(event = "notice", text);
        }
        self.live_sessions.sessions().iter().for_each(|live| live.announce(update.clone()));
    }

    pub fn stopping(&self) -> CancellationToken {
        self.stopping.child_token()
    }

    /// Serves until `stop` completes or a client asks to stop. `background` runs concurrently.
    /// Returns once it has ended and everything is stored.
    pub async fn run(
        self: Arc<Self>,
        mut listener: Listener,
        stop: impl Future<Output = ()>,
        background: impl Future<Output = ()> + Send + 'static,
    ) {
        let background = tokio::spawn(background);
        let places = Arc::new(tokio::sync::Semaphore::new(MOST_LOCAL_CONNECTIONS));
        let accept = async {
            loop {
                match (listener.accept().await, places.clone().try_acquire_owned()) {
                    (Ok(stream), Ok(place)) => {
                        let serving = connection::serve(self.clone(), stream, Peer::Local);
                        self.connections.spawn(async move { (serving.await, place) });
                    }
                    (Ok(_), Err(_)) => connection::refused(&"there are too many connections").await,
                    (Err(cause), _) => connection::refused(&cause).await,
                }
            }
        };
        let follow_policy = async {
            let mut watch = cas_os::watch::FileWatch::default();
            loop {
                let mut files = (self.live_sessions.engines.env.watched_files)();
                files.push(self.devices.0.clone());
                watch.changed(files, false).await;
                self.policy_changes.send_replace(());
            }
        };
        tokio::select! {
            () = follow_policy => {}
            () = accept => {}
            () = self.live_sessions.sweep() => {}
            () = stop => {}
            () = self.stopping.cancelled() => {}
        }
        self.stopping.cancel();
        let _ = tokio::join!(self.live_sessions.close(), background);
        self.stopped.cancel();
        self.connections.close();
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, self.connections.wait()).await;
        tracing::info!(event = "stop");
    }

    /// Checks `effect` against the policy, and logs a denial.
    fn admit(&self, effect: Effect) -> Result<(), Error> {
        self.permissions.current()?.check(&effect)
    }

    fn allows(&self, effect: Effect) -> bool {
        self.permissions.current().is_ok_and(|current| current.allows(&effect))
    }
}

fn random_hex() -> Result<String, Error> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|cause| Error::failed(Code::Random, cause))?;
    Ok(hex::encode(bytes))
}

fn stopping() -> Error {
    Error::failed(Code::Stopping, "the backend is stopping")
}

//! The set of live sessions, which are loaded on demand and unloaded when idle.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use cas_api::{Code, Error, SessionChoice, SessionId};
use cas_engine::EnginePool;
use cas_grpc::pb;
use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::live::LiveSession;

const MOST_SESSIONS: usize = 256;
const MOST_ID_BYTES: usize = 64;
/// An idle session is unloaded after this long, or after `SHORTEST_LINGER` if the set is full.
const LINGER: Duration = Duration::from_secs(300);
const SHORTEST_LINGER: Duration = Duration::from_millis(200);

pub struct LiveSessions {
    pub engines: EnginePool,
    directory: PathBuf,
    /// The sessions by id, or `None` after `close`.
    sessions: Mutex<Option<HashMap<SessionId, Arc<LiveSession>>>>,
    loaded: tokio::sync::Notify,
}

impl LiveSessions {
    pub fn new(engines: EnginePool, directory: PathBuf) -> Self {
        let sessions = Mutex::new(Some(HashMap::new()));
        Self { engines, directory, sessions, loaded: Default::default() }
    }

    pub fn sessions(&self) -> Vec<Arc<LiveSession>> {
        self.sessions.lock().iter().flat_map(HashMap::values).cloned().collect()
    }

    pub async fn live(
        &self,
        context: &pb::Context,
        create: bool,
    ) -> Result<Arc<LiveSession>, Error> {
        let live = self.find(context, create)?;
        if let Err(error) = live.opened().await {
            self.unload(|other| Arc::ptr_eq(other, &live));
            return Err(error);
        }
        Ok(live)
    }

    fn find(&self, context: &pb::Context, create: bool) -> Result<Arc<LiveSession>, Error> {
        let pb::Context { session, directory, .. } = context;
        let directory = if directory.is_empty() { &self.directory } else { Path::new(directory) };
        if !directory.is_absolute() {
            let why = format!("{} is not an absolute path", directory.display());
            return Err(Error::usage(Code::Path, why));
        }
        let id = SessionId(session.clone());
        if let Some(live) = self.sessions.lock().as_ref().and_then(|sessions| sessions.get(&id)) {
            live.touch();
            return Ok(live.clone());
        }
        // Restrict new ids, because an id becomes the name of a folder.
        let is_plain =
            session.len() <= MOST_ID_BYTES && session.bytes().all(|it| it.is_ascii_alphanumeric());
        let choice = match (session.is_empty(), create) {
            (true, true) if !directory.is_dir() => {
                let why = format!("there is no directory {}", directory.display());
                return Err(Error::usage(Code::Path, why));
            }
            (true, true) => SessionChoice::New,
            (true, false) => SessionChoice::Latest,
            (false, true) if is_plain => SessionChoice::Named(id),
            (false, _) => SessionChoice::Id(id),
        };
        let (id, directory) = self.engines.find(directory, choice)?;
        if self.sessions().len() >= MOST_SESSIONS {
            self.unload(|live| live.load().idle > SHORTEST_LINGER);
        }
        let mut sessions = self.sessions.lock();
        let sessions = sessions.as_mut().ok_or_else(crate::stopping)?;
        if sessions.len() >= MOST_SESSIONS && !sessions.contains_key(&id) {
            let why = format!("{MOST_SESSIONS} sessions are in use already");
            return Err(Error::failed(Code::Busy, why));
        }
        let open = || LiveSession::open(id.clone(), directory, self.engines.start());
        let live = sessions.entry(id.clone()).or_insert_with(open);
        self.loaded.notify_one();
        live.touch();
        Ok(live.clone())
    }

    /// Unloads each session when it has been idle for long enough. Never returns.
    pub async fn sweep(&self) {
        loop {
            match self.sessions().iter().map(|live| live.load().idle).max() {
                Some(idle) => tokio::time::sleep(LINGER.saturating_sub(idle)).await,
                None => self.loaded.notified().await,
            }
            self.unload(|live| live.load().idle > LINGER);
        }
    }

    fn unload(&self, is_meant: impl Fn(&Arc<LiveSession>) -> bool) {
        let mut sessions = self.sessions.lock();
        for (_, live) in sessions.iter_mut().flat_map(|all| all.extract_if(|_, it| is_meant(it))) {
            tokio::spawn(async move { live.close().await });
        }
    }

    pub async fn close(&self) {
        let sessions = self.sessions.lock().take().unwrap_or_default();
        join_all(sessions.values().map(|live| live.close())).await;
    }
}

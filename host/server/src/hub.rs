//! The sessions that are in use.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use cas_api::{Error, SessionChoice, SessionId};
use cas_engine::Engines;
use cas_wire::pb;
use futures_util::future::join_all;
use parking_lot::Mutex;

use crate::room::Room;

const MOST_ROOMS: usize = 256;
const MOST_ID_BYTES: usize = 64;
/// A session that nobody has had a use for is unloaded after this, and much sooner to make room.
const LINGER: Duration = Duration::from_secs(300);
const SHORTEST_LINGER: Duration = Duration::from_millis(200);
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

pub struct Hub {
    pub engines: Engines,
    directory: PathBuf,
    /// `None` once it is closed.
    rooms: Mutex<Option<HashMap<SessionId, Arc<Room>>>>,
}

impl Hub {
    pub fn new(engines: Engines, directory: PathBuf) -> Self {
        Self { engines, directory, rooms: Mutex::new(Some(HashMap::new())) }
    }

    pub fn rooms(&self) -> Vec<Arc<Room>> {
        self.rooms.lock().iter().flat_map(HashMap::values).cloned().collect()
    }

    pub async fn room(&self, context: &pb::Context, create: bool) -> Result<Arc<Room>, Error> {
        let room = self.find(context, create)?;
        if let Err(error) = room.opened().await {
            self.unload(|other| Arc::ptr_eq(other, &room));
            return Err(error);
        }
        Ok(room)
    }

    fn find(&self, context: &pb::Context, create: bool) -> Result<Arc<Room>, Error> {
        let pb::Context { session, directory, .. } = context;
        let directory = if directory.is_empty() { &self.directory } else { Path::new(directory) };
        if !directory.is_absolute() {
            return Err(Error::usage(
                "path",
                format!("{} is not an absolute path", directory.display()),
            ));
        }
        let id = SessionId(session.clone());
        if let Some(room) = self.rooms.lock().as_ref().and_then(|rooms| rooms.get(&id)) {
            room.touch();
            return Ok(room.clone());
        }
        // An id becomes the name of a folder.
        let is_plain =
            session.len() <= MOST_ID_BYTES && session.bytes().all(|it| it.is_ascii_alphanumeric());
        let choice = match (session.is_empty(), create) {
            (true, true) if !directory.is_dir() => {
                return Err(Error::usage(
                    "path",
                    format!("there is no directory {}", directory.display()),
                ));
            }
            (true, true) => SessionChoice::New,
            (true, false) => SessionChoice::Latest,
            (false, true) if is_plain => SessionChoice::Named(id),
            (false, _) => SessionChoice::Id(id),
        };
        let (id, directory) = self.engines.find(directory, choice)?;
        if self.rooms().len() >= MOST_ROOMS {
            self.unload(|room| room.load().idle > SHORTEST_LINGER);
        }
        let mut rooms = self.rooms.lock();
        let rooms = rooms.as_mut().ok_or_else(crate::stopping)?;
        if rooms.len() >= MOST_ROOMS && !rooms.contains_key(&id) {
            return Err(Error::failed("busy", format!("{MOST_ROOMS} sessions are in use already")));
        }
        let open = || Room::open(id.clone(), directory, self.engines.start());
        let room = rooms.entry(id.clone()).or_insert_with(open);
        room.touch();
        Ok(room.clone())
    }

    /// Never returns.
    pub async fn sweep(&self) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            self.unload(|room| room.load().idle > LINGER);
        }
    }

    fn unload(&self, is_meant: impl Fn(&Arc<Room>) -> bool) {
        let mut rooms = self.rooms.lock();
        for (_, room) in rooms.iter_mut().flat_map(|rooms| rooms.extract_if(|_, it| is_meant(it))) {
            tokio::spawn(async move { room.close().await });
        }
    }

    pub async fn close(&self) {
        let rooms = self.rooms.lock().take().unwrap_or_default();
        join_all(rooms.values().map(|room| room.close())).await;
    }
}

//! A client's session, and its way to the store from async code.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use cas_api::{Code, Error, Progress, SessionChoice, SessionId, Update};
use cas_ports::Source;
use cas_store::{self as store, Read, Store};
use parking_lot::Mutex;

use crate::{
    Events, Home, Services, blocking, desk::Transaction, files, mirror::Mirror, queue::Queue,
    router::Remembered, servers::Servers, session_folder::SessionFolder, turn::Memory,
};

/// A write that takes longer is explained to the user.
const QUIET_WAIT: Duration = Duration::from_secs(2);

/// A session is stored with its first change, so that looking costs no write.
#[derive(Clone)]
pub struct Session {
    pub home: Arc<Home>,
    /// Held while a tab and its file are brought into step.
    pub files: Arc<tokio::sync::Mutex<files::Seen>>,
    pub remembered: Arc<Remembered>,
    pub memory: Arc<Memory>,
    pub queue: Arc<Queue>,
    pub servers: Arc<Servers>,
    pub spill: Arc<SessionFolder>,
    /// Holds the `/tmp` of its commands.
    pub temporary: Arc<SessionFolder>,
    store: Arc<Store>,
    blank: store::Session,
    /// Whether a change makes this its directory's latest session.
    in_use: bool,
    events: Events,
    mirror: Arc<Mutex<Option<Mirror>>>,
}

impl Session {
    pub async fn open(
        store: Result<Arc<Store>, Error>,
        home: Arc<Home>,
        directory: &Path,
        choice: SessionChoice,
        events: Events,
        watch: bool,
    ) -> Result<Self, Error> {
        let (store, directory) = (store?, directory.to_string_lossy().into_owned());
        let open = move || {
            let id = store.read(|read| choose(read, &directory, choice))?;
            let mirror = Arc::new(Mutex::new(
                watch.then(|| Mirror::new(events.clone(), home.serving.is_on)),
            ));
            let session = Self {
                spill: Arc::new(SessionFolder::new(home.spill.as_deref(), &id)),
                temporary: Arc::new(SessionFolder::new(home.temporary.as_deref(), &id)),
                memory: Arc::default(),
                queue: Arc::default(),
                servers: Arc::default(),
                home,
                files: Arc::default(),
                remembered: Arc::default(),
                store,
                blank: store::Session::new(id, directory),
                in_use: true,
                events,
                mirror,
            };
            session.update_mirror()?;
            Ok(session)
        };
        blocking(open).await
    }

    pub fn id(&self) -> &SessionId {
        &self.blank.id
    }

    /// Where the client is, which need not be where the session began.
    pub fn directory(&self) -> &Path {
        self.blank.directory.as_ref()
    }

    pub fn seen_from(mut self, directory: Option<PathBuf>) -> Self {
        if let Some(directory) = directory {
            self.blank.directory = directory.to_string_lossy().into_owned();
        }
        self
    }

    /// This session or, for a tab that was named by its id, another.
    pub fn or_other(&self, id: &SessionId) -> Self {
        if id == self.id() {
            return self.clone();
        }
        let blank = store::Session { id: id.clone(), ..self.blank.clone() };
        let (mirror, remembered) = Default::default();
        Self { blank, in_use: false, mirror, remembered, ..self.clone() }
    }

    /// For a write that may come after the user has moved on to another session.
    pub fn in_background(&self) -> Self {
        Self { in_use: false, ..self.clone() }
    }

    /// A client that does not watch will be gone before a summary could be made again.
    pub async fn wind_down(&self) {
        self.servers.hang_up().await;
        if !self.is_watched() {
            self.memory.finish_summaries().await;
        }
        self.spill.close();
        self.temporary.close();
    }

    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Read, &store::Session) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let this = self.clone();
        blocking(move || this.glance(work)).await
    }

    /// For a few small records, which take less time to read than another thread takes to wake.
    pub fn glance<T>(
        &self,
        work: impl FnOnce(&Read, &store::Session) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.store.read(|read| work(read, &self.record(read)?))
    }

    /// A tab's text, with all that a runner may go by.
    pub async fn source(&self, tab: store::Tab) -> Result<Source, Error> {
        let file = tab.file.as_ref().and_then(|file| file.path.file_name());
        let name = file.map_or(tab.title, |name| name.to_string_lossy().into_owned());
        let content = self.read(move |read, _| Ok(read.content(&tab.id, tab.version)?)).await?;
        Ok(Source { content, tag: tab.language, name })
    }

    /// One transaction. It waits for other processes' for as long as they take.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Transaction) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let this = self.clone();
        let mut writing = pin!(blocking(move || {
            let value = this.store.write(|writer| {
                let mut desk =
                    Transaction { store: writer, session: this.record(writer)?, turn: None };
                let value = work(&mut desk)?;
                writer.put_session(&mut desk.session)?;
                if this.in_use {
                    writer.make_latest(&desk.session)?;
                }
                Ok::<_, Error>(value)
            })?;
            // The change is stored whatever becomes of this, and the next look tries again.
            let _ = this.update_mirror();
            Ok(value)
        }));
        if let Ok(result) = tokio::time::timeout(QUIET_WAIT, &mut writing).await {
            return result;
        }
        let report = |finished| {
            let label = "waiting for another process to finish with the store".into();
            self.events.send(Update::Progress(Progress { label, done: 0, total: 0, finished }));
        };
        report(false);
        let result = writing.await;
        report(true);
        result
    }

    /// Readies the store for a write, in the background.
    pub fn warm_up(&self) {
        let store = self.store.clone();
        tokio::task::spawn_blocking(move || store.warm_up());
    }

    /// A transaction that is no change of the session.
    pub async fn write_apart<T: Send + 'static>(
        &self,
        work: impl FnOnce(&store::Writer) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let this = self.clone();
        blocking(move || this.store.write(work).inspect(|_| drop(this.update_mirror()))).await
    }

    /// Destroys a session. If it is this one, this goes on as a new and empty one.
    pub async fn delete(&self, id: SessionId) -> Result<(), Error> {
        let folders = [&self.home.spill, &self.home.temporary];
        let (store, folders) =
            (self.store.clone(), folders.map(|all| SessionFolder::new(all.as_deref(), &id)));
        let (home, name) = (self.home.clone(), id.0.clone());
        let delete = move |writer: &store::Writer| {
            let session = writer.session(&id)?.ok_or_else(|| no_such(&id))?;
            Ok::<_, Error>(writer.delete_session(&session)?)
        };
        let destroy = move || {
            store.write(delete)?;
            folders.iter().for_each(SessionFolder::clear);
            let kept =
                |cause| Error::failed(Code::File, format!("its checkpoints remain: {cause}"));
            home.checkpoints.forget(&name).map_err(kept)
        };
        blocking(destroy).await?;
        self.publish().await;
        Ok(())
    }

    pub fn notify(&self, text: String) {
        self.events.send(Update::Notice { text });
    }

    pub fn is_watched(&self) -> bool {
        self.mirror.lock().is_some()
    }

    /// As [`publish`](Self::publish), with the settings and the policy as they are now.
    pub async fn follow(&self, parts: Option<Arc<Services>>) {
        self.mirror.lock().iter_mut().for_each(|mirror| mirror.parts.clone_from(&parts));
        self.publish().await
    }

    /// Tells a watching client what other processes have changed.
    pub async fn publish(&self) {
        let this = self.clone();
        let _ = blocking(move || this.update_mirror()).await;
    }

    pub fn stop_watching(&self) {
        *self.mirror.lock() = None;
    }

    fn update_mirror(&self) -> Result<(), Error> {
        // The snapshot is taken under the lock, so that an older one never follows a newer.
        match &mut *self.mirror.lock() {
            Some(mirror) => self.store.read(|read| {
                mirror.update(read, &self.record(read)?)?;
                self.home.goals.views(read, false).map(|goals| mirror.show_goals(goals))
            }),
            None => Ok(()),
        }
    }

    fn record(&self, read: &Read) -> Result<store::Session, Error> {
        Ok(read.session(self.id())?.unwrap_or_else(|| self.blank.clone()))
    }
}

pub fn no_such(id: &SessionId) -> Error {
    Error::usage(Code::NoSession, format!("there is no session {id}"))
        .hint("`cas sessions` lists them.")
}

pub fn choose(read: &Read, directory: &str, choice: SessionChoice) -> Result<SessionId, Error> {
    match choice {
        SessionChoice::New => Ok(SessionId::random()),
        SessionChoice::Named(id) => Ok(id),
        SessionChoice::Id(id) if read.session(&id)?.is_some() => Ok(id),
        SessionChoice::Id(id) => Err(no_such(&id)),
        SessionChoice::Latest => Ok(read.latest_session(directory)?.unwrap_or_else(|| {
            // Processes that start together in a new directory must arrive at the same session.
            let mut hasher = DefaultHasher::new();
            directory.hash(&mut hasher);
            SessionId(format!("{:012x}", hasher.finish() >> 16))
        })),
    }
}

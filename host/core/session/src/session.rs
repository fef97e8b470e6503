//! A client's session, through which async code reads and writes the store.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use cas_api::{
    Code, Error, GoalInfo, GoalStatus, Progress, Screen, SessionChoice, SessionId, TabId, Update,
};
use cas_ports::{Services, Source};
use cas_store as store;
use cas_store::{Read, Store, Tab};
use cas_tabs::{
    index::{IndexCache, TabIndex},
    transaction::Transaction,
};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    blocking::blocking, environment::Environment, events::Events, folder::SessionFolder,
    publisher::Publisher, servers::Servers,
};

/// If a write takes longer than this, the user is told what it is waiting for.
const QUIET_WAIT: Duration = Duration::from_secs(2);

/// The size and time of each tab's file when it was last read.
type FileStamps = HashMap<TabId, (u64, Option<std::time::SystemTime>)>;

/// A handle to a session. It is not stored until its first change, so reading costs no write.
#[derive(Clone)]
pub struct Session {
    pub env: Arc<Environment>,
    /// The stamps of the tabs' files. The lock is held while a tab and its file are synchronised.
    pub files: Arc<tokio::sync::Mutex<FileStamps>>,
    /// Each of the agent's commands holds this for reading until its changes are in the tabs.
    pub commands: Arc<tokio::sync::RwLock<()>>,
    /// Is notified whenever the store may have changed.
    pub changed: Arc<Notify>,
    pub cache: Arc<IndexCache>,
    pub servers: Arc<Servers>,
    pub spill: Arc<SessionFolder>,
    /// The folder that holds the `/tmp` of the session's commands.
    pub temporary: Arc<SessionFolder>,
    pub store: Arc<Store>,
    blank: store::Session,
    /// Whether a change makes this its directory's latest session.
    in_use: bool,
    events: Events,
    publisher: Arc<Mutex<Option<Publisher>>>,
}

impl Session {
    pub async fn open(
        store: Result<Arc<Store>, Error>,
        env: Arc<Environment>,
        directory: &Path,
        choice: SessionChoice,
        events: Events,
        watch: bool,
    ) -> Result<Self, Error> {
        let (store, directory) = (store?, directory.to_string_lossy().into_owned());
        let open = move || {
            let id = store.read(|read| choose(read, &directory, choice))?;
            let publisher = Arc::new(Mutex::new(watch.then(Publisher::default)));
            let session = Self {
                spill: Arc::new(SessionFolder::new(env.spill.as_deref(), &id)),
                temporary: Arc::new(SessionFolder::new(env.temporary.as_deref(), &id)),
                servers: Arc::default(),
                env,
                files: Arc::default(),
                commands: Arc::default(),
                changed: Arc::default(),
                cache: Arc::default(),
                store,
                blank: store::Session::new(id, directory),
                in_use: true,
                events,
                publisher,
            };
            session.publish_now()?;
            Ok(session)
        };
        blocking(open).await
    }

    pub fn id(&self) -> &SessionId {
        &self.blank.id
    }

    /// Returns the client's working directory, which need not be where the session began.
    pub fn directory(&self) -> &Path {
        self.blank.directory.as_ref()
    }

    pub fn with_directory(mut self, directory: Option<PathBuf>) -> Self {
        if let Some(directory) = directory {
            self.blank.directory = directory.to_string_lossy().into_owned();
        }
        self
    }

    /// Returns a handle to the session `id`, which may be another one if a tab was named by its id.
    pub fn for_session(&self, id: &SessionId) -> Self {
        if id == self.id() {
            return self.clone();
        }
        let blank = store::Session { id: id.clone(), ..self.blank.clone() };
        let (publisher, cache) = Default::default();
        Self { blank, in_use: false, publisher, cache, ..self.clone() }
    }

    /// Returns a handle whose writes do not make this the latest session, since the user may have
    /// left.
    pub fn in_background(&self) -> Self {
        Self { in_use: false, ..self.clone() }
    }

    /// Disconnects the session's MCP servers and removes its temporary folders.
    pub async fn close(&self) {
        self.servers.disconnect().await;
        self.spill.close();
        self.temporary.close();
    }

    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Read, &store::Session) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let this = self.clone();
        blocking(move || this.read_now(work)).await
    }

    /// Reads the store on this thread. Use it for a few small records, where that is quicker.
    pub fn read_now<T>(
        &self,
        work: impl FnOnce(&Read, &store::Session) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.store.read(|read| work(read, &self.record(read)?))
    }

    pub fn index(&self) -> Result<Arc<TabIndex>, Error> {
        self.read_now(|read, own| self.cache.index(read, own))
    }

    /// Returns the open tabs that have a file.
    pub fn bound_tabs(&self) -> Result<Vec<Tab>, Error> {
        Ok(self.index()?.bound.clone())
    }

    /// Returns a tab's text with its language and name, from which a runner recognises it.
    pub async fn source(&self, tab: store::Tab) -> Result<Source, Error> {
        let file = tab.file.as_ref().and_then(|file| file.path.file_name());
        let name = file.map_or(tab.title, |name| name.to_string_lossy().into_owned());
        let content = self.read(move |read, _| Ok(read.content(&tab.id, tab.version)?)).await?;
        Ok(Source { content, tag: tab.language, name })
    }

    /// Runs `work` in one transaction, after waiting for those of other processes with no time limit.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Transaction) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let this = self.clone();
        let mut writing = pin!(blocking(move || {
            let value = this.store.write(|writer| {
                let mut tx =
                    Transaction { store: writer, session: this.record(writer)?, turn: None };
                let value = work(&mut tx)?;
                writer.put_session(&mut tx.session)?;
                if this.in_use {
                    writer.make_latest(&tx.session)?;
                }
                Ok::<_, Error>(value)
            })?;
            // The change is stored even if publishing fails, and the next publish tries again.
            let _ = this.publish_now();
            Ok(value)
        }));
        if let Ok(result) = tokio::time::timeout(QUIET_WAIT, &mut writing).await {
            return result;
        }
        let label = "waiting for another process to finish with the store";
        let report =
            |finished| self.events.send(Update::Progress(Progress::waiting(label, finished)));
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

    /// Runs `work` in a transaction that does not count as a change of this session.
    pub async fn write_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&store::Writer) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let this = self.clone();
        blocking(move || this.store.write(work).inspect(|_| drop(this.publish_now()))).await
    }

    /// Deletes a session and its files. If it is this one, the handle goes on with an empty session.
    pub async fn delete(&self, id: SessionId) -> Result<(), Error> {
        let folders = [&self.env.spill, &self.env.temporary];
        let (store, folders) =
            (self.store.clone(), folders.map(|all| SessionFolder::new(all.as_deref(), &id)));
        let (env, name) = (self.env.clone(), id.0.clone());
        let delete = move |writer: &store::Writer| {
            let session = writer.session(&id)?.ok_or_else(|| no_such(&id))?;
            Ok::<_, Error>(writer.delete_session(&session)?)
        };
        let destroy = move || {
            store.write(delete)?;
            folders.iter().for_each(SessionFolder::clear);
            let kept =
                |cause| Error::failed(Code::File, format!("its checkpoints remain: {cause}"));
            env.checkpoints.forget(&name).map_err(kept)
        };
        blocking(destroy).await?;
        self.publish().await;
        Ok(())
    }

    pub fn notify(&self, text: String) {
        self.events.send(Update::Notice { text });
    }

    /// Returns the client's stream of events, for those that belong to no request.
    pub fn events(&self) -> &Events {
        &self.events
    }

    /// Sends the plugins' status items and panes to a watching client, if they have changed.
    pub fn show_screen(&self, screen: &Screen) {
        if let Some(publisher) = self.publisher.lock().as_mut() {
            publisher.show_screen(&self.events, screen);
        }
    }

    /// Returns the files in which another program could change what the client shows.
    pub fn watched_files(&self) -> Vec<PathBuf> {
        let bound = self.publisher.lock().iter().flat_map(|it| it.files.clone()).collect();
        [(self.env.watched_files)(), bound].concat()
    }

    /// Whether a goal has a worker, whose death would change its status and no file.
    pub fn has_busy_goal(&self) -> bool {
        let is_busy = |goal: &GoalInfo| goal.status == GoalStatus::Running;
        self.publisher.lock().as_ref().is_some_and(|it| it.goals.iter().any(is_busy))
    }

    pub fn is_watched(&self) -> bool {
        self.publisher.lock().is_some()
    }

    /// Sets the current settings and policy, and then calls [`publish`](Self::publish).
    pub async fn follow(&self, services: Option<Arc<Services>>) {
        if let Some(publisher) = self.publisher.lock().as_mut() {
            publisher.follow(&self.events, services);
        }
        self.publish().await
    }

    /// Tells a watching client what other processes have changed.
    pub async fn publish(&self) {
        let this = self.clone();
        let _ = blocking(move || this.publish_now()).await;
    }

    pub fn stop_watching(&self) {
        if let Some(mut publisher) = self.publisher.lock().take() {
            publisher.show_screen(&self.events, &Screen::default());
        }
    }

    fn publish_now(&self) -> Result<(), Error> {
        self.changed.notify_one();
        // The snapshot is taken under the lock, so that an older one never follows a newer.
        let mut guard = self.publisher.lock();
        let Some(publisher) = guard.as_mut() else { return Ok(()) };
        self.store.read(|read| {
            publisher.update(&self.events, self.env.is_served, read, &self.record(read)?)?;
            self.env.goals.views(read, false).map(|goals| publisher.show_goals(&self.events, goals))
        })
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

//! Runs engines for many sessions at once. They share one store and one set of plugins.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::{Autonomy, Client, Error, Format, GoalId, GoalInfo, Role, SessionChoice, SessionId};
use cas_goals::Goal;
use cas_ports::{ServiceSource, Services};
use cas_session::{
    blocking::blocking,
    environment::Environment,
    events::Events,
    session::{self, Session},
};
use cas_store::{Draft, Message, Read, Store, Writer};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;

use crate::{
    dispatch::start,
    nested::Nested,
    record::DRAFT_ADVICE,
    turn::{OpenSession, Turn},
    workbench::{export::convert, share::live_shares},
};

const INTERRUPTED: &str = "interrupted: the backend stopped before this had ended";

#[derive(Clone)]
pub struct EnginePool {
    services_source: Arc<Mutex<ServiceSource>>,
    pub env: Arc<Environment>,
    pub store: Arc<Store>,
}

impl EnginePool {
    /// Creates a pool. `is_served` is true in a backend, and false if the pool only works on goals.
    pub fn new(
        services_source: ServiceSource,
        mut env: Environment,
        store: Store,
        is_served: bool,
    ) -> Self {
        env.is_served = is_served;
        let services_source = Arc::new(Mutex::new(services_source));
        Self { services_source, env: Arc::new(env), store: Arc::new(store) }
    }

    /// Returns the current services, which reflect any change to the settings or the plugins.
    pub fn services(&self) -> Result<Arc<Services>, Error> {
        self.services_source.lock()()
    }

    pub fn start(&self) -> Client {
        let (services_source, store) = (self.services_source.clone(), self.store.clone());
        start(Box::new(move || services_source.lock()()), self.env.clone(), || Ok(store)).0
    }

    /// Returns the session that `Open` would open, and the directory in which it was started.
    pub fn find(
        &self,
        directory: &Path,
        choice: SessionChoice,
    ) -> Result<(SessionId, PathBuf), Error> {
        self.store.read(|read| {
            let id = session::choose(read, &directory.to_string_lossy(), choice)?;
            let own = read.session(&id)?.map(|session| session.directory.into());
            Ok((id, own.unwrap_or_else(|| directory.to_owned())))
        })
    }

    /// Returns the autonomy level that is used when a message does not set one.
    pub fn autonomy(&self) -> Result<Autonomy, Error> {
        let services = self.services()?;
        services.policy.autonomy(services.settings.autonomy, false)
    }

    /// Marks the exchanges that the last backend left unfinished as interrupted, and returns how
    /// many there were. No other backend may be running.
    pub async fn mark_interrupted(&self) -> Result<usize, Error> {
        let store = self.store.clone();
        blocking(move || {
            let left = store.read(|read| read.served())?;
            for (session, number) in &left {
                store.write(|writer| end_as_interrupted(writer, session, *number))?;
            }
            Ok(left.len())
        })
        .await
    }

    pub fn goals(&self) -> Result<Vec<GoalInfo>, Error> {
        self.store.read(|read| self.env.goals.views(read, false))
    }

    pub fn goal<T>(&self, id: GoalId, look: impl FnOnce(&Goal) -> T) -> Result<T, Error> {
        self.store.read(|read| self.env.goals.with(read, id, look))
    }

    /// Sets the URL that `/share` links start with. Only the first call has an effect.
    pub fn set_site(&self, url: String) {
        let _ = self.env.site.set(url);
    }

    /// Returns a share link's HTML page, or `None` if the link is unknown, expired or revoked.
    pub async fn shared_page(&self, secret: String) -> Result<Option<String>, Error> {
        let store = self.store.clone();
        let find = move |read: &Read| {
            let mut links = live_shares(read)?.into_iter();
            let found =
                links.find(|(_, it, _)| it.secret.as_bytes().ct_eq(secret.as_bytes()).into());
            let Some((_, _, tab)) = found else { return Ok(None) };
            let directory = read.session(&tab.session)?.map(|it| it.directory).unwrap_or_default();
            Ok::<_, Error>(Some((read.content(&tab.id, tab.version)?, tab, directory)))
        };
        let Some((text, tab, directory)) = blocking(move || store.read(find)).await? else {
            return Ok(None);
        };
        let (store, env, own) =
            (self.store.clone(), self.env.clone(), SessionChoice::Id(tab.session.clone()));
        let session =
            Session::open(Ok(store), env, directory.as_ref(), own, Events::new().0, false);
        let turn = Turn::in_background(self.services()?, OpenSession::new(session.await?, &Nested));
        convert(&turn, &tab, text, Format::Html).await.map(Some)
    }
}

fn end_as_interrupted(writer: &Writer, id: &SessionId, number: u64) -> Result<(), Error> {
    writer.set_served(id, number, false)?;
    let stored = (writer.session(id)?, writer.exchange(id, number)?);
    let (Some(mut session), Some(mut exchange)) = stored else { return Ok(()) };
    let mut text = INTERRUPTED.to_owned();
    if let Some(draft) = writer.drafts(id)?.into_iter().find(|it| it.id == exchange.request) {
        writer.put_draft(&Draft { problem: Some(text.clone()), ..draft })?;
        text = format!("{text}\n{DRAFT_ADVICE}");
    }
    exchange.ended = true;
    exchange.messages.push(Message::new(Role::Error, text));
    writer.put_exchange(id, Some(number), &exchange)?;
    Ok(writer.put_session(&mut session)?)
}

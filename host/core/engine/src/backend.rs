//! Engines for many sessions at once, with one store and one set of plugins between them.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use cas_api::{Autonomy, Client, Error, Kind, Role, SessionChoice, SessionId};
use cas_store::{Draft, Message, Read, Store, Writer};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;

use crate::{
    Home, ServiceSource, Services, blocking, export, extract::fenced, launch, session, turn,
};

const INTERRUPTED: &str = "interrupted: the backend stopped before this had ended";

/// The default is that of an engine which runs by itself.
#[derive(Default)]
pub struct Serving {
    pub(crate) is_on: bool,
    /// Where browsers reach the backend.
    pub(crate) site: OnceLock<String>,
}

#[derive(Clone)]
pub struct EnginePool {
    supply: Arc<Mutex<ServiceSource>>,
    pub(crate) home: Arc<Home>,
    pub store: Arc<Store>,
}

impl EnginePool {
    /// Unless `is_served`, they are only for work on goals.
    pub fn new(supply: ServiceSource, mut home: Home, store: Store, is_served: bool) -> Self {
        home.serving.is_on = is_served;
        Self { supply: Arc::new(Mutex::new(supply)), home: Arc::new(home), store: Arc::new(store) }
    }

    /// As they are now.
    pub fn parts(&self) -> Result<Arc<Services>, Error> {
        self.supply.lock()()
    }

    pub fn start(&self) -> Client {
        let (supply, store) = (self.supply.clone(), self.store.clone());
        launch(Box::new(move || supply.lock()()), self.home.clone(), || Ok(store)).0
    }

    /// The session that `Open` would open, and the directory where it began.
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

    /// That of a message which names none.
    pub fn autonomy(&self) -> Result<Autonomy, Error> {
        let parts = self.parts()?;
        parts.policy.autonomy(parts.settings.autonomy, false)
    }

    /// Marks what the last backend left unfinished, and returns how many exchanges that was. No
    /// other backend may be running.
    pub async fn mark_interrupted(&self) -> Result<usize, Error> {
        let store = self.store.clone();
        blocking(move || {
            let left = store.read(|read| read.served())?;
            for (session, number) in &left {
                store.write(|writer| mark(writer, session, *number))?;
            }
            Ok(left.len())
        })
        .await
    }

    /// From now on `/share` gives links that start with this.
    pub fn set_site(&self, url: String) {
        let _ = self.home.serving.site.set(url);
    }

    /// The page behind a link, unless that has expired or been revoked.
    pub async fn shared_page(&self, secret: String) -> Result<Option<String>, Error> {
        let store = self.store.clone();
        let page = move |read: &Read| {
            let mut links = turn::live_shares(read)?.into_iter();
            let found =
                links.find(|(_, it, _)| it.secret.as_bytes().ct_eq(secret.as_bytes()).into());
            let Some((_, _, tab)) = found else { return Ok(None) };
            let mut text = read.content(&tab.id, tab.version)?;
            if tab.kind == Kind::Code {
                text = fenced(&text, "");
            }
            Ok(Some(export::page(&tab.title, &text)))
        };
        blocking(move || store.read(page)).await
    }
}

fn mark(writer: &Writer, id: &SessionId, number: u64) -> Result<(), Error> {
    writer.set_served(id, number, false)?;
    let (Some(mut session), Some(mut exchange)) =
        (writer.session(id)?, writer.exchange(id, number)?)
    else {
        return Ok(());
    };
    let mut text = INTERRUPTED.to_owned();
    if let Some(draft) = writer.drafts(id)?.into_iter().find(|it| it.id == exchange.request) {
        writer.put_draft(&Draft { problem: Some(text.clone()), ..draft })?;
        text = format!("{text}\n{}", turn::DRAFT_ADVICE);
    }
    exchange.ended = true;
    exchange.messages.push(Message::new(Role::Error, text));
    writer.put_exchange(id, Some(number), &exchange)?;
    Ok(writer.put_session(&mut session)?)
}

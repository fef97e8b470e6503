//! Writes to sessions and tabs. A version is immutable, and only deleting its tab removes it.

use std::ops::Deref;

use cas_api::{DraftId, RequestId, SessionId, TabId};
use redb::WriteTransaction;

use crate::{
    Draft, Exchange, FailedRun, Images, PluginState, Read, Result, Session, Tab, Version,
    delta::Body,
    now,
    tables::{
        ALL, BODIES, DRAFTS, EXCHANGES, FAILED_RUNS, IMAGES, LABELS, LATEST, SESSION_LIST,
        SESSIONS, STATE, TABS, VERSIONS, WAITING,
    },
};

/// A write transaction. It reads its own changes.
pub struct Writer<'t> {
    pub(crate) transaction: &'t WriteTransaction,
    read: Read<'t>,
}

impl<'t> Deref for Writer<'t> {
    type Target = Read<'t>;

    fn deref(&self) -> &Read<'t> {
        &self.read
    }
}

impl<'t> Writer<'t> {
    pub(crate) fn new(transaction: &'t WriteTransaction) -> Self {
        Self { transaction, read: Read(transaction) }
    }

    /// Stores the session as its next revision.
    pub fn put_session(&self, session: &mut Session) -> Result<()> {
        if session.revision == 0 {
            session.birth = RequestId::random().0;
            SESSION_LIST.append(self.transaction, "", &session.id)?;
        }
        session.revision += 1;
        session.updated = now();
        SESSIONS.put(self.transaction, &session.id.0, 0, session)
    }

    pub fn make_latest(&self, session: &Session) -> Result<()> {
        LATEST.put(self.transaction, &session.directory, 0, &session.id)
    }

    /// Replaces exchange `number`, or adds one. Returns its number.
    pub fn put_exchange(
        &self,
        session: &SessionId,
        number: Option<u64>,
        exchange: &Exchange,
    ) -> Result<u64> {
        match number {
            Some(n) => EXCHANGES.put(self.transaction, &session.0, n, exchange).map(|()| n),
            None => EXCHANGES.append(self.transaction, &session.0, exchange),
        }
    }

    pub fn put_images(
        &self,
        session: &SessionId,
        request: RequestId,
        images: &Images,
    ) -> Result<()> {
        IMAGES.put(self.transaction, &session.0, request.0, images)
    }

    pub fn set_failed_run(&self, tab: &TabId, run: Option<&FailedRun>) -> Result<()> {
        match run {
            Some(run) => FAILED_RUNS.put(self.transaction, &tab.0, 0, run),
            None => FAILED_RUNS.remove(self.transaction, &tab.0, ALL),
        }
    }

    pub fn put_draft(&self, draft: &Draft) -> Result<()> {
        DRAFTS.put(self.transaction, &draft.tab.session.0, draft.id.0, draft)
    }

    pub fn remove_draft(&self, session: &SessionId, id: DraftId) -> Result<()> {
        DRAFTS.remove(self.transaction, &session.0, id.0..=id.0)
    }

    /// Stores changes to a tab other than to its text.
    pub fn put_tab(&self, tab: &Tab) -> Result<()> {
        match self.tab(&tab.id)? {
            None => self.add_label(tab)?,
            Some(old) if old.label() != tab.label() => self.set_label(tab, Some(tab.label()))?,
            Some(_) => {}
        }
        TABS.put(self.transaction, &tab.id.0, 0, tab)
    }

    /// Adds the tab's next version, or its first. `tab` must have been read in this transaction.
    pub fn add_version(&self, tab: &mut Tab, version: &Version, text: &str) -> Result<()> {
        let body = if tab.version == 0 {
            Body::Snapshot(text.to_owned())
        } else {
            let (old, depth) = self.content_and_depth(&tab.id, tab.version)?;
            Body::after(&old, depth, text)
        };
        tab.version = VERSIONS.append(self.transaction, &tab.id.0, version)?;
        BODIES.put(self.transaction, &tab.id.0, tab.version, &body)?;
        self.put_tab(tab)
    }

    pub fn put_state(&self, plugin: &str, state: &PluginState) -> Result<()> {
        STATE.put(self.transaction, plugin, 0, state)
    }

    /// Deletes a tab with its versions and its drafts.
    pub fn delete_tab(&self, tab: &Tab) -> Result<()> {
        self.set_label(tab, None)?;
        for draft in self.drafts(&tab.session)?.iter().filter(|draft| draft.tab.id == tab.id) {
            self.remove_draft(&tab.session, draft.id)?;
        }
        self.remove_rows_of(&tab.id)
    }

    /// Deletes a session with everything that belongs to it.
    pub fn delete_session(&self, session: &Session) -> Result<()> {
        let (transaction, id) = (self.transaction, &session.id);
        self.labels(id)?.iter().try_for_each(|tab| self.remove_rows_of(&tab.id))?;
        LABELS.remove(transaction, &id.0, ALL)?;
        DRAFTS.remove(transaction, &id.0, ALL)?;
        EXCHANGES.remove(transaction, &id.0, ALL)?;
        IMAGES.remove(transaction, &id.0, ALL)?;
        WAITING.remove(transaction, &id.0, ALL)?;
        self.remove_agent_rows(id)?;
        self.remove_usage_of(id)?;
        SESSIONS.remove(transaction, &id.0, ALL)?;
        for (number, _) in SESSION_LIST.all(transaction, "")?.iter().filter(|(_, it)| it == id) {
            SESSION_LIST.remove(transaction, "", *number..=*number)?;
        }
        if self.latest_session(&session.directory)?.as_ref() != Some(id) {
            return Ok(());
        }
        let others = self.sessions()?.into_iter().filter(|it| it.directory == session.directory);
        match others.max_by_key(|other| other.updated) {
            Some(other) => self.make_latest(&other),
            None => LATEST.remove(transaction, &session.directory, ALL),
        }
    }

    fn remove_rows_of(&self, tab: &TabId) -> Result<()> {
        VERSIONS.remove(self.transaction, &tab.0, ALL)?;
        BODIES.remove(self.transaction, &tab.0, ALL)?;
        FAILED_RUNS.remove(self.transaction, &tab.0, ALL)?;
        TABS.remove(self.transaction, &tab.0, ALL)
    }
}

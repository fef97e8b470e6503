//! Queries for sessions, exchanges, drafts and tabs.

use cas_api::{RequestId, SessionId, TabId};

use crate::{
    Draft, Exchange, FailedRun, Images, PluginState, Result, Session, StoreError, Tab, Version,
    delta::Body,
    tables::{
        BODIES, DRAFTS, EXCHANGES, FAILED_RUNS, IMAGES, LATEST, Rows, SESSION_LIST, SESSIONS,
        STATE, TABS, VERSIONS,
    },
};

/// A consistent, read-only view of the store.
pub struct Read<'t>(pub(crate) &'t dyn Rows);

impl Read<'_> {
    pub fn session(&self, id: &SessionId) -> Result<Option<Session>> {
        SESSIONS.get(self.0, &id.0, 0)
    }

    pub fn latest_session(&self, directory: &str) -> Result<Option<SessionId>> {
        LATEST.get(self.0, directory, 0)
    }

    /// Returns all sessions, oldest first.
    pub fn sessions(&self) -> Result<Vec<Session>> {
        let ids = SESSION_LIST.records(self.0, "")?;
        ids.iter().filter_map(|id| self.session(id).transpose()).collect()
    }

    pub fn exchange(&self, session: &SessionId, number: u64) -> Result<Option<Exchange>> {
        EXCHANGES.get(self.0, &session.0, number)
    }

    /// Returns the exchanges after number `after`, oldest first. The search runs from the newest
    /// backwards, and stops after the first exchange that `enough` accepts.
    pub fn exchanges(
        &self,
        session: &SessionId,
        after: u64,
        enough: impl FnMut(&Exchange) -> bool,
    ) -> Result<Vec<(u64, Exchange)>> {
        EXCHANGES.back_until(self.0, &session.0, after + 1..=u64::MAX, enough)
    }

    /// Like [`exchanges`](Self::exchanges), without those that the user has taken back.
    pub fn standing_exchanges(
        &self,
        session: &Session,
        after: u64,
        mut enough: impl FnMut(&Exchange) -> bool,
    ) -> Result<Vec<(u64, Exchange)>> {
        let (mut gaps, mut found) = (session.rewound.clone(), Vec::new());
        let (mut end, mut has_enough) = (u64::MAX, false);
        gaps.sort();
        for (first, last) in gaps.into_iter().rev().chain([(0, 0)]) {
            let start = last.max(after) + 1;
            if start <= end && !has_enough {
                let earlier = EXCHANGES.back_until(self.0, &session.id.0, start..=end, |it| {
                    has_enough = enough(it);
                    has_enough
                });
                found.splice(..0, earlier?);
            }
            end = end.min(first.saturating_sub(1));
        }
        Ok(found)
    }

    /// Passes the session's exchanges to `wants_more`, newest first, until it returns false.
    pub fn each_exchange(
        &self,
        session: &SessionId,
        wants_more: impl FnMut(Exchange) -> bool,
    ) -> Result<()> {
        EXCHANGES.back_while(self.0, &session.0, wants_more)
    }

    /// Returns the session's drafts, oldest first.
    pub fn drafts(&self, session: &SessionId) -> Result<Vec<Draft>> {
        let mut drafts = DRAFTS.records(self.0, &session.0)?;
        drafts.sort_by_key(|draft| draft.time);
        Ok(drafts)
    }

    pub fn tab(&self, id: &TabId) -> Result<Option<Tab>> {
        TABS.get(self.0, &id.0, 0)
    }

    /// Returns the session's open and closed tabs, oldest first.
    pub fn tabs(&self, session: &SessionId) -> Result<Vec<Tab>> {
        self.tabs_where(session, |_| true)
    }

    pub fn version(&self, tab: &TabId, number: u64) -> Result<Version> {
        let version = VERSIONS.get(self.0, &tab.0, number)?;
        version.ok_or_else(|| StoreError::Version(tab.clone(), number))
    }

    pub fn versions(&self, tab: &TabId) -> Result<Vec<(u64, Version)>> {
        VERSIONS.all(self.0, &tab.0)
    }

    pub fn content(&self, tab: &TabId, number: u64) -> Result<String> {
        Ok(self.content_and_depth(tab, number)?.0)
    }

    pub fn images(&self, session: &SessionId, request: RequestId) -> Result<Option<Images>> {
        IMAGES.get(self.0, &session.0, request.0)
    }

    pub fn failed_run(&self, tab: &TabId) -> Result<Option<FailedRun>> {
        FAILED_RUNS.get(self.0, &tab.0, 0)
    }

    pub fn state(&self, plugin: &str) -> Result<PluginState> {
        Ok(STATE.get(self.0, plugin, 0)?.unwrap_or_default())
    }

    pub(crate) fn content_and_depth(&self, tab: &TabId, number: u64) -> Result<(String, u32)> {
        let is_snapshot = |body: &Body| matches!(body, Body::Snapshot(_));
        let chain = BODIES.back_until(self.0, &tab.0, 0..=number, is_snapshot)?;
        // If the chain has a gap, a delta would be applied to the wrong text.
        let reaches =
            chain.first().is_some_and(|(first, _)| first + chain.len() as u64 == number + 1);
        Body::replay(&Vec::from_iter(chain.into_iter().map(|(_, body)| body)))
            .filter(|_| reaches)
            .ok_or_else(|| StoreError::Version(tab.clone(), number))
    }
}

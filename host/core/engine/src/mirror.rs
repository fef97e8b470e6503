//! Keeps a watching client's picture of a session true, whoever changes the store.

use std::{collections::HashMap, sync::Arc};

use cas_api::{self as api, Error, TabId, Update, Workspace};
use cas_store::{self as store, Read};

use crate::{Events, Services, desk, mode, queue};

/// How far back the chat is shown when a session opens.
const EXCHANGES_SHOWN: usize = 200;

/// What the client has been told.
pub struct Mirror {
    events: Events,
    is_served: bool,
    revision: Option<u64>,
    birth: u64,
    versions: HashMap<TabId, u64>,
    last_exchange: u64,
    /// Exchanges that may yet be replaced.
    going_on: Vec<u64>,
    goals: Vec<api::GoalInfo>,
    mode: Option<api::Mode>,
    waiting: Option<Vec<api::WaitingMessage>>,
    /// The settings and the policy, which the mode depends on.
    pub parts: Option<Arc<Services>>,
}

impl Mirror {
    pub fn new(events: Events, is_served: bool) -> Self {
        let (versions, going_on, goals, mode, waiting, parts) = Default::default();
        Self {
            events,
            is_served,
            revision: None,
            birth: 0,
            versions,
            last_exchange: 0,
            going_on,
            goals,
            mode,
            waiting,
            parts,
        }
    }

    pub fn show_goals(&mut self, goals: Vec<api::GoalInfo>) {
        if goals != self.goals {
            self.goals = goals.clone();
            self.events.send(Update::Goals { goals });
        }
    }

    pub fn update(&mut self, read: &Read, session: &store::Session) -> Result<(), Error> {
        if let Some(mode) = self.parts.as_ref().map(|parts| mode::current(session, parts))
            && self.mode.replace(mode) != Some(mode)
        {
            self.events.send(Update::Mode(mode));
        }
        if (self.revision, self.birth) == (Some(session.revision), session.birth) {
            return Ok(());
        }
        // The session has been deleted, and what is stored under its id now starts afresh.
        if ![0, session.birth].contains(&std::mem::replace(&mut self.birth, session.birth)) {
            (self.last_exchange, self.going_on) = (0, Vec::new());
            // A backend would show the chat to every later client.
            if self.is_served {
                self.events.send(Update::Reset { is_served: true });
            }
        }
        let tabs = desk::open_tabs(read, session)?;
        let mut contents = Vec::new();
        for tab in tabs.iter().filter(|tab| self.versions.get(&tab.id) != Some(&tab.version)) {
            contents.push((tab.id.clone(), read.content(&tab.id, tab.version)?));
        }
        let (mut drafts, mut offers) = (Vec::new(), Vec::new());
        for draft in read.drafts(&session.id)? {
            match tabs.iter().find(|tab| tab.id == draft.tab.id) {
                _ if !draft.is_offer => drafts.push(desk::draft_view(draft)),
                Some(tab) => offers.push(desk::offer_view(read, tab, draft)?),
                None => {}
            }
        }

        let mut exchanges = Vec::new();
        for &number in &self.going_on {
            exchanges.extend(read.exchange(&session.id, number)?.map(|found| (number, found)));
        }
        let mut count = 0;
        exchanges.extend(read.exchanges(&session.id, self.last_exchange, |_| {
            count += 1;
            count == EXCHANGES_SHOWN
        })?);

        self.revision = Some(session.revision);
        self.versions = tabs.iter().map(|tab| (tab.id.clone(), tab.version)).collect();
        let tabs = tabs.into_iter().map(|tab| desk::view(tab, session)).collect();
        let workspace = Workspace { session: session.id.clone(), tabs, contents, drafts, offers };
        self.events.send(Update::Workspace(workspace));
        let messages: Vec<_> = read.waiting(&session.id)?.into_iter().map(queue::view).collect();
        if self.waiting.as_ref() != Some(&messages) {
            self.waiting = Some(messages.clone());
            self.events.send(Update::Waiting { messages });
        }
        self.going_on.clear();
        for (number, exchange) in exchanges {
            self.last_exchange = self.last_exchange.max(number);
            self.going_on.extend(Some(number).filter(|_| !exchange.ended));
            let messages = exchange.messages.into_iter();
            let messages = messages.map(|m| api::Message { role: m.role, text: m.text }).collect();
            self.events.send(Update::Exchange(api::Exchange {
                number,
                request: exchange.request,
                messages,
            }));
        }
        Ok(())
    }
}

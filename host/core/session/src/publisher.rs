//! Keeps a watching client up to date with a session, whichever process changes the store.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use cas_api as api;
use cas_api::{Error, TabId, Update, WaitingMessage, Workspace};
use cas_ports::Services;
use cas_store as store;
use cas_store::{Read, Waiting};
use cas_tabs::query;

use crate::{events::Events, liveness, mode};

/// How far back the chat is shown when a session opens.
const EXCHANGES_SHOWN: usize = 200;

/// Remembers what the client has been told, so that only changes are sent.
#[derive(Default)]
pub struct Publisher {
    revision: Option<u64>,
    birth: u64,
    versions: HashMap<TabId, u64>,
    last_exchange: u64,
    /// The numbers of the exchanges that have not ended, and so may have to be sent again.
    going_on: Vec<u64>,
    pub goals: Vec<api::GoalInfo>,
    /// The files of the open tabs.
    pub files: Vec<PathBuf>,
    mode: Option<api::Mode>,
    screen: api::Screen,
    extensions: api::Extensions,
    waiting: Option<Vec<api::WaitingMessage>>,
    /// The settings and the policy, which the mode depends on.
    services: Option<Arc<Services>>,
}

impl Publisher {
    /// Takes the current settings and plugins, and sends what the plugins add if that has changed.
    pub fn follow(&mut self, events: &Events, services: Option<Arc<Services>>) {
        let is_known =
            |new: &&Arc<Services>| self.services.as_ref().is_some_and(|it| Arc::ptr_eq(it, new));
        let extensions =
            services.as_ref().filter(|new| !is_known(new)).map(|it| it.catalog.extensions());
        if let Some(extensions) = extensions.filter(|new| *new != self.extensions) {
            self.extensions = extensions.clone();
            events.send(Update::Extensions(extensions));
        }
        self.services = services;
    }

    pub fn show_screen(&mut self, events: &Events, screen: &api::Screen) {
        if *screen != self.screen {
            self.screen = screen.clone();
            events.send(Update::Screen(screen.clone()));
        }
    }

    pub fn show_goals(&mut self, events: &Events, goals: Vec<api::GoalInfo>) {
        if goals != self.goals {
            self.goals = goals.clone();
            events.send(Update::Goals { goals });
        }
    }

    /// Sends what has changed since the last call.
    pub fn update(
        &mut self,
        events: &Events,
        is_served: bool,
        read: &Read,
        session: &store::Session,
    ) -> Result<(), Error> {
        if let Some(mode) = self.services.as_ref().map(|services| mode::current(session, services))
            && self.mode.replace(mode) != Some(mode)
        {
            events.send(Update::Mode(mode));
        }
        if (self.revision, self.birth) == (Some(session.revision), session.birth) {
            return Ok(());
        }
        // The session has been deleted, and what is stored under its id now starts afresh.
        if ![0, session.birth].contains(&std::mem::replace(&mut self.birth, session.birth)) {
            (self.last_exchange, self.going_on) = (0, Vec::new());
            // Without a reset, a backend would show the deleted chat to every later client.
            if is_served {
                events.send(Update::Reset { is_served: true });
                events.send(Update::Screen(self.screen.clone()));
                events.send(Update::Extensions(self.extensions.clone()));
            }
        }
        let tabs = query::open_tabs(read, session)?;
        let mut contents = Vec::new();
        for tab in tabs.iter().filter(|tab| self.versions.get(&tab.id) != Some(&tab.version)) {
            contents.push((tab.id.clone(), read.content(&tab.id, tab.version)?));
        }
        let (mut drafts, mut offers) = (Vec::new(), Vec::new());
        for draft in read.drafts(&session.id)? {
            match tabs.iter().find(|tab| tab.id == draft.tab.id) {
                _ if !draft.is_offer => drafts.push(query::draft_view(draft)),
                Some(tab) => offers.push(query::offer_view(read, tab, draft)?),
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
        self.files = tabs.iter().filter_map(|tab| Some(tab.file.as_ref()?.path.clone())).collect();
        self.versions = tabs.iter().map(|tab| (tab.id.clone(), tab.version)).collect();
        let tabs = tabs.into_iter().map(|tab| query::view(tab, session)).collect();
        let workspace = Workspace { session: session.id.clone(), tabs, contents, drafts, offers };
        events.send(Update::Workspace(workspace));
        let messages: Vec<_> = read.waiting(&session.id)?.into_iter().map(waiting_view).collect();
        if self.waiting.as_ref() != Some(&messages) {
            self.waiting = Some(messages.clone());
            events.send(Update::Waiting { messages });
        }
        self.going_on.clear();
        for (number, exchange) in exchanges {
            self.last_exchange = self.last_exchange.max(number);
            self.going_on.extend(Some(number).filter(|_| !exchange.ended));
            let messages = exchange.messages.into_iter();
            let messages = messages.map(|m| api::Message { role: m.role, text: m.text }).collect();
            let request = exchange.request;
            events.send(Update::Exchange(api::Exchange { number, request, messages }));
        }
        Ok(())
    }
}

/// Converts a waiting message for the client. It counts as held if its process has ended.
fn waiting_view(Waiting { request, text, runner }: Waiting) -> WaitingMessage {
    let is_held = runner.is_none_or(|lock| !lock.is_empty() && !liveness::is_alive(&lock));
    WaitingMessage { request, text, is_held }
}

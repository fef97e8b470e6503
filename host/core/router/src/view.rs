//! The session as the router sees it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::{Code, DraftId, Error, Kind, Selection, TabId};
use cas_ports::{Catalog, CommandListing, Disk, Intents};
use cas_store as store;
use cas_store::{Store, Tab};
use cas_tabs::{
    disk::typed_path,
    index::{IndexCache, IndexedTab, TabIndex},
};

/// The plugins and the wording that the router consults.
pub struct RouterPlugins<'p> {
    pub intents: &'p [Arc<dyn Intents>],
    pub catalog: &'p dyn Catalog,
    /// The commands, if plugins have discovered some besides the catalog's.
    pub commands: Option<&'p [CommandListing]>,
    /// The request that the model gets for a `/combine`.
    pub combine_request: &'p str,
}

impl<'p> RouterPlugins<'p> {
    pub async fn commands(&self) -> &'p [CommandListing] {
        match self.commands {
            Some(all) => all,
            None => self.catalog.commands().await,
        }
    }
}

/// Where the router looks up the tabs and files that a message names.
#[derive(Clone, Copy)]
pub struct Sources<'s> {
    pub store: &'s Store,
    pub cache: &'s IndexCache,
    pub disk: &'s dyn Disk,
    pub directory: &'s Path,
}

/// A snapshot of a session, with the user's selection, against which one message is routed.
pub struct SessionView<'s> {
    pub sources: Sources<'s>,
    stored: Arc<TabIndex>,
    selected: Option<TabId>,
    /// The draft that the user is looking at.
    pub shown_draft: Option<DraftId>,
    /// The tabs that the user has picked when a name fitted several.
    pub chosen: &'s [TabId],
}

impl<'s> SessionView<'s> {
    pub fn new(
        sources: Sources<'s>,
        stored: Arc<TabIndex>,
        selection: Option<&Selection>,
        chosen: &'s [TabId],
    ) -> Self {
        let shown = stored.drafts.iter().find(|(id, _)| selection == Some(&Selection::Draft(*id)));
        let selected = match (selection, shown) {
            (Some(Selection::Tab(id)), _) | (_, Some((_, id))) => Some(id.clone()),
            _ => stored.session.active.clone(),
        };
        Self { sources, shown_draft: shown.map(|(id, _)| *id), stored, selected, chosen }
    }

    pub fn record(&self) -> &store::Session {
        &self.stored.session
    }

    pub fn servers(&self) -> impl Iterator<Item = &IndexedTab> {
        self.stored.servers.iter().filter_map(|id| self.open().find(|tab| tab.id == *id))
    }

    pub fn open(&self) -> impl DoubleEndedIterator<Item = &IndexedTab> {
        self.stored.tabs.iter().filter(|tab| tab.open)
    }

    pub fn bound(&self) -> &[Tab] {
        &self.stored.bound
    }

    /// Loads the full records of these tabs, leaving out any that has been deleted since.
    pub fn tabs<'e>(
        &self,
        all: impl IntoIterator<Item = &'e IndexedTab>,
    ) -> Result<Vec<Tab>, Error> {
        let all = Vec::from_iter(all);
        let unread = || all.iter().filter(|entry| entry.record.get().is_none());
        if unread().next().is_some() {
            self.sources.store.read(|read| {
                for entry in unread() {
                    read.tab(&entry.id)?.map(|tab| entry.record.set(tab.into()));
                }
                Ok::<_, Error>(())
            })?;
        }
        Ok(all.iter().filter_map(|entry| entry.record.get().map(|tab| Tab::clone(tab))).collect())
    }

    pub fn tab(&self, entry: Option<&IndexedTab>) -> Result<Option<Tab>, Error> {
        Ok(self.tabs(entry)?.pop())
    }

    pub fn all(&self, kind: Option<Kind>) -> Result<Vec<Tab>, Error> {
        self.tabs(self.open().filter(|tab| kind.is_none_or(|kind| tab.kind == kind)))
    }

    pub fn is_selected(&self, id: &TabId) -> bool {
        self.selected.as_ref() == Some(id)
    }

    pub fn selected(&self) -> Result<Option<Tab>, Error> {
        self.tab(self.open().rfind(|tab| self.is_selected(&tab.id)))
    }

    pub fn exactly(&self, name: &str) -> Result<Option<Tab>, Error> {
        self.tab(self.open().find(|tab| tab.is_called(name)))
    }

    fn last_closed(&self) -> Option<&IndexedTab> {
        let id = self.stored.session.just_closed.as_ref()?;
        self.stored.tabs.iter().find(|tab| !tab.open && tab.id == *id)
    }

    pub fn just_closed(&self) -> Result<Option<Tab>, Error> {
        self.tab(self.last_closed())
    }

    pub fn closed(&self, name: &str) -> Result<Tab, Error> {
        let mut closed = self.stored.tabs.iter().rev().filter(|tab| !tab.open);
        let found = match name {
            "" => self.last_closed().or(closed.next()),
            _ => (closed.clone().find(|tab| tab.is_called(name)))
                .or_else(|| closed.find(|tab| tab.words().fit(name).is_some())),
        };
        self.tab(found)?
            .ok_or_else(|| Error::failed(Code::TabExists, "there is no such closed tab"))
    }

    /// Returns the draft on show, else the newest for the selected tab or a new one, else the newest.
    pub fn draft(&self) -> Result<DraftId, Error> {
        let is_near = |tab: &TabId| {
            self.selected.as_ref() == Some(tab) || self.stored.tabs.iter().all(|it| it.id != *tab)
        };
        let best = self.stored.drafts.iter().max_by_key(|(_, tab)| is_near(tab)).map(|(id, _)| *id);
        self.shown_draft.or(best).ok_or_else(|| Error::failed(Code::TabExists, "there is no draft"))
    }

    pub fn has_text(&self, tab: &Tab, words: &str) -> bool {
        let text = self.sources.store.read(|read| read.content(&tab.id, tab.version));
        text.is_ok_and(|it| it.contains(words))
    }

    pub fn path(&self, typed: &str) -> PathBuf {
        typed_path(self.sources.disk, self.sources.directory, typed)
    }
}

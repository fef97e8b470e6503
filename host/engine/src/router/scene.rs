//! The session as the router sees it.

use std::{path::PathBuf, sync::Arc};

use cas_api::{DraftId, Error, Kind, Selection, TabId};
use cas_store::{self as store, Read, Tab};
use parking_lot::Mutex;

use super::names::Title;
use crate::{contracts::Rule, desk::same_title, session::Session};

/// What was read for the last message. A front end asks for a route at every key.
#[derive(Default)]
pub struct Remembered(Mutex<Option<Arc<Stored>>>);

struct Stored {
    session: store::Session,
    tabs: Vec<(Tab, Title)>,
    /// Each draft or offer and its tab, oldest first.
    drafts: Vec<(DraftId, TabId)>,
    servers: Vec<TabId>,
}

pub struct Scene<'s> {
    session: &'s Session,
    stored: Arc<Stored>,
    selected: Option<TabId>,
    /// The draft that the user is looking at.
    pub shown_draft: Option<DraftId>,
    pub chosen: &'s [TabId],
}

impl Stored {
    fn of(session: &Session) -> Result<Arc<Self>, Error> {
        session.glance(|read, own| {
            let mut last = session.remembered.0.lock();
            match last.as_ref().filter(|last| last.session == *own) {
                Some(same) => Ok(same.clone()),
                None => Ok(last.insert(Arc::new(Self::read(read, own)?)).clone()),
            }
        })
    }

    fn read(read: &Read, session: &store::Session) -> Result<Self, Error> {
        let tabs = read.tabs(&session.id)?.into_iter().map(|tab| (tab.clone(), Title::of(&tab)));
        let drafts = read.drafts(&session.id)?.into_iter().map(|draft| (draft.id, draft.tab.id));
        let servers = read.servers(&session.id)?.into_iter().map(|server| server.tab).collect();
        Ok(Self {
            session: session.clone(),
            tabs: tabs.collect(),
            drafts: drafts.collect(),
            servers,
        })
    }
}

/// The open tabs that have a file. While the session does not change, that reads one record.
pub fn bound_tabs(session: &Session) -> Result<Vec<Tab>, Error> {
    let stored = Stored::of(session)?;
    let tabs = stored.tabs.iter().map(|(tab, _)| tab);
    Ok(tabs.filter(|tab| tab.open && tab.file.is_some()).cloned().collect())
}

impl<'s> Scene<'s> {
    pub fn of(
        session: &'s Session,
        selection: Option<&Selection>,
        chosen: &'s [TabId],
    ) -> Result<Self, Error> {
        let stored = Stored::of(session)?;
        let shown = stored.drafts.iter().find(|(id, _)| selection == Some(&Selection::Draft(*id)));
        let selected = match (selection, shown) {
            (Some(Selection::Tab(id)), _) | (_, Some((_, id))) => Some(id.clone()),
            _ => stored.session.active.clone(),
        };
        Ok(Self { session, shown_draft: shown.map(|(id, _)| *id), stored, selected, chosen })
    }

    pub fn record(&self) -> &store::Session {
        &self.stored.session
    }

    pub fn is_server(&self, tab: &Tab) -> bool {
        self.stored.servers.contains(&tab.id)
    }

    pub fn titled(&self) -> impl Iterator<Item = &(Tab, Title)> {
        self.stored.tabs.iter().filter(|(tab, _)| tab.open)
    }

    pub fn open(&self) -> impl Iterator<Item = &Tab> {
        self.titled().map(|(tab, _)| tab)
    }

    pub fn all(&self, kind: Option<Kind>) -> Vec<Tab> {
        self.open().filter(|tab| kind.is_none_or(|kind| tab.kind == kind)).cloned().collect()
    }

    pub fn is_selected(&self, tab: &Tab) -> bool {
        self.selected.as_ref() == Some(&tab.id)
    }

    pub fn selected(&self) -> Option<&Tab> {
        self.open().find(|tab| self.is_selected(tab))
    }

    pub fn exactly(&self, name: &str) -> Option<Tab> {
        self.open().find(|tab| tab.id.0 == name || same_title(&tab.title, name)).cloned()
    }

    pub fn just_closed(&self) -> Option<&Tab> {
        let id = self.stored.session.just_closed.as_ref()?;
        self.stored.tabs.iter().map(|(tab, _)| tab).find(|tab| !tab.open && tab.id == *id)
    }

    pub fn closed(&self, name: &str) -> Result<Tab, Error> {
        let mut closed = self.stored.tabs.iter().rev().filter(|(tab, _)| !tab.open);
        let found = match name {
            "" => self.just_closed().or(closed.next().map(|(tab, _)| tab)),
            _ => (closed.clone().find(|(tab, _)| tab.id.0 == name || same_title(&tab.title, name)))
                .or(closed.find(|(_, title)| title.fit(name).is_some()))
                .map(|(tab, _)| tab),
        };
        found.cloned().ok_or_else(|| Rule::TabExists.broken("there is no such closed tab"))
    }

    /// The one on show, else the newest that is for the selected tab or for a new one, else the newest.
    pub fn draft(&self) -> Result<DraftId, Error> {
        let is_near = |tab: &TabId| {
            self.selected.as_ref() == Some(tab)
                || self.stored.tabs.iter().all(|(it, _)| it.id != *tab)
        };
        let best = self.stored.drafts.iter().max_by_key(|(_, tab)| is_near(tab)).map(|(id, _)| *id);
        self.shown_draft.or(best).ok_or_else(|| Rule::TabExists.broken("there is no draft"))
    }

    pub fn path(&self, typed: &str) -> PathBuf {
        path(self.session, typed)
    }
}

/// A path as people type it, or as a terminal writes that of a file that is dropped on it.
pub fn path(session: &Session, typed: &str) -> PathBuf {
    let place = |text: &str| match text.strip_prefix("~/") {
        Some(rest) => session.home.disk.home().join(rest),
        None => session.directory().join(text),
    };
    let literal = place(typed);
    let typed = typed.strip_prefix('@').unwrap_or(typed);
    match shlex::split(typed).as_deref() {
        _ if literal.exists() => literal,
        Some([unquoted]) if cas_os::process::ESCAPES_PATHS || typed.starts_with('"') => {
            place(unquoted)
        }
        _ => place(typed),
    }
}

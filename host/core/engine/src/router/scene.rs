//! The session as the router sees it.

use std::{
    ops::Deref,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use cas_api::{Code, DraftId, Error, Kind, Selection, TabId};
use cas_store::{self as store, Label, Read, Tab};
use parking_lot::Mutex;

use super::names::Title;
use crate::{desk::same_title, session::Session};

/// What was read for the last message. A front end asks for a route at every key.
#[derive(Default)]
pub struct Remembered {
    stored: Mutex<Option<Arc<Stored>>>,
    files: Mutex<Option<Listing>>,
}

/// A directory, when it was listed, and its files.
type Listing = (PathBuf, Instant, Arc<[String]>);

const LISTED_FOR: Duration = Duration::from_secs(2);

struct Stored {
    session: store::Session,
    tabs: Vec<Entry>,
    /// The open tabs that have a file.
    bound: Vec<Tab>,
    /// Each draft or offer and its tab, oldest first.
    drafts: Vec<(DraftId, TabId)>,
    servers: Vec<TabId>,
}

/// A tab of the session. Most messages need no more of most tabs than a glance at the label.
pub struct Entry {
    label: Label,
    words: OnceLock<Box<Title>>,
    tab: OnceLock<Box<Tab>>,
}

impl Deref for Entry {
    type Target = Label;

    fn deref(&self) -> &Label {
        &self.label
    }
}

impl Entry {
    pub fn words(&self) -> &Title {
        self.words.get_or_init(|| Title::of(&self.label).into())
    }

    fn is_called(&self, name: &str) -> bool {
        self.id.0 == name || same_title(&self.title, name)
    }
}

pub struct SessionView<'s> {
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
            let mut last = session.remembered.stored.lock();
            match last.as_ref().filter(|last| last.session == *own) {
                Some(same) => Ok(same.clone()),
                None => Ok(last.insert(Arc::new(Self::read(read, own)?)).clone()),
            }
        })
    }

    fn read(read: &Read, session: &store::Session) -> Result<Self, Error> {
        let labels = read.labels(&session.id)?;
        let bound = labels.iter().filter(|tab| tab.open && tab.has_file);
        let bound =
            bound.filter_map(|it| read.tab(&it.id).transpose()).collect::<Result<_, _>>()?;
        let tabs = labels.into_iter().map(|label| Entry {
            label,
            words: OnceLock::new(),
            tab: OnceLock::new(),
        });
        let drafts = read.drafts(&session.id)?.into_iter().map(|draft| (draft.id, draft.tab.id));
        let servers = read.servers(&session.id)?.into_iter().map(|server| server.tab).collect();
        Ok(Self {
            session: session.clone(),
            tabs: tabs.collect(),
            bound,
            drafts: drafts.collect(),
            servers,
        })
    }
}

/// The open tabs that have a file. While the session does not change, that reads one record.
pub fn bound_tabs(session: &Session) -> Result<Vec<Tab>, Error> {
    Ok(Stored::of(session)?.bound.clone())
}

impl<'s> SessionView<'s> {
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

    pub fn servers(&self) -> impl Iterator<Item = &Entry> {
        self.stored.servers.iter().filter_map(|id| self.open().find(|tab| tab.id == *id))
    }

    pub fn open(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.stored.tabs.iter().filter(|tab| tab.open)
    }

    pub fn bound(&self) -> &[Tab] {
        &self.stored.bound
    }

    /// Leaves out any that has been deleted since.
    pub fn tabs<'e>(&self, all: impl IntoIterator<Item = &'e Entry>) -> Result<Vec<Tab>, Error> {
        let all = Vec::from_iter(all);
        let unread = || all.iter().filter(|entry| entry.tab.get().is_none());
        if unread().next().is_some() {
            self.session.glance(|read, _| {
                for entry in unread() {
                    read.tab(&entry.id)?.map(|tab| entry.tab.set(tab.into()));
                }
                Ok(())
            })?;
        }
        Ok(all.iter().filter_map(|entry| entry.tab.get().map(|tab| Tab::clone(tab))).collect())
    }

    pub fn tab(&self, entry: Option<&Entry>) -> Result<Option<Tab>, Error> {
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

    fn last_closed(&self) -> Option<&Entry> {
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

    /// The one on show, else the newest that is for the selected tab or for a new one, else the newest.
    pub fn draft(&self) -> Result<DraftId, Error> {
        let is_near = |tab: &TabId| {
            self.selected.as_ref() == Some(tab) || self.stored.tabs.iter().all(|it| it.id != *tab)
        };
        let best = self.stored.drafts.iter().max_by_key(|(_, tab)| is_near(tab)).map(|(id, _)| *id);
        self.shown_draft.or(best).ok_or_else(|| Error::failed(Code::TabExists, "there is no draft"))
    }

    pub fn has_text(&self, tab: &Tab, words: &str) -> bool {
        self.session
            .glance(|read, _| Ok(read.content(&tab.id, tab.version)?))
            .is_ok_and(|it| it.contains(words))
    }

    /// Those under the directory that no ignore file excludes. A front end asks for a route at every
    /// key, so the list is kept for a moment.
    pub fn list_files(&self, most: usize) -> Result<Arc<[String]>, Error> {
        let (directory, mut last) =
            (self.session.directory(), self.session.remembered.files.lock());
        if let Some((.., files)) =
            last.as_ref().filter(|it| it.0 == directory && it.1.elapsed() < LISTED_FOR)
        {
            return Ok(files.clone());
        }
        let files = self.session.home.disk.list(directory, most)?.into();
        Ok(last.insert((directory.into(), Instant::now(), files)).2.clone())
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

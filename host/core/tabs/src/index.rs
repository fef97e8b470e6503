//! What the router needs to know of a session, cached because a front end routes at every key.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use cas_api::{DraftId, Error, TabId};
use cas_ports::Disk;
use cas_store as store;
use cas_store::{Label, Read, Tab};
use parking_lot::Mutex;

use crate::{disk::MOST_LISTED_FILES, query::same_title, titles::Title};

const FILE_LIST_LIFETIME: Duration = Duration::from_secs(2);

/// A session's tabs, drafts and servers at one revision.
pub struct TabIndex {
    pub session: store::Session,
    pub tabs: Vec<IndexedTab>,
    /// The open tabs that have a file.
    pub bound: Vec<Tab>,
    /// The id of each draft or offer and that of its tab, oldest first.
    pub drafts: Vec<(DraftId, TabId)>,
    pub servers: Vec<TabId>,
}

/// A tab's label, with its title's words and its full record loaded only when a message needs them.
pub struct IndexedTab {
    label: Label,
    words: OnceLock<Box<Title>>,
    pub record: OnceLock<Box<Tab>>,
}

impl Deref for IndexedTab {
    type Target = Label;

    fn deref(&self) -> &Label {
        &self.label
    }
}

impl IndexedTab {
    pub fn words(&self) -> &Title {
        self.words.get_or_init(|| Title::of(&self.label).into())
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.id.0 == name || same_title(&self.title, name)
    }
}

/// A directory, when it was listed, and its files.
type FileList = (PathBuf, Instant, Arc<[String]>);

#[derive(Default)]
pub struct IndexCache {
    index: Mutex<Option<Arc<TabIndex>>>,
    files: Mutex<Option<FileList>>,
}

impl IndexCache {
    /// Returns the session's index. It reads the store only if the session has changed.
    pub fn index(&self, read: &Read, session: &store::Session) -> Result<Arc<TabIndex>, Error> {
        let mut last = self.index.lock();
        if let Some(same) = last.as_ref().filter(|last| last.session == *session) {
            return Ok(same.clone());
        }
        let labels = read.labels(&session.id)?;
        let bound = labels.iter().filter(|tab| tab.open && tab.has_file);
        let bound =
            bound.filter_map(|it| read.tab(&it.id).transpose()).collect::<Result<_, _>>()?;
        let indexed = |label| IndexedTab { label, words: OnceLock::new(), record: OnceLock::new() };
        let tabs = labels.into_iter().map(indexed).collect();
        let drafts = read.drafts(&session.id)?.into_iter().map(|it| (it.id, it.tab.id)).collect();
        let servers = read.servers(&session.id)?.into_iter().map(|server| server.tab).collect();
        let index = TabIndex { session: session.clone(), tabs, bound, drafts, servers };
        Ok(last.insert(Arc::new(index)).clone())
    }

    /// Returns the files under a directory that no ignore file excludes, as of a moment ago.
    pub fn files(&self, disk: &dyn Disk, directory: &Path) -> Result<Arc<[String]>, Error> {
        let mut last = self.files.lock();
        match last.as_ref().filter(|it| it.0 == directory && it.1.elapsed() < FILE_LIST_LIFETIME) {
            Some((.., files)) => Ok(files.clone()),
            None => {
                let files = disk.list(directory, MOST_LISTED_FILES)?.into();
                Ok(last.insert((directory.into(), Instant::now(), files)).2.clone())
            }
        }
    }
}

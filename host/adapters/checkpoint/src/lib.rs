//! Checkpoints of a project's files, which let the user undo an agent's turn.
//!
//! The project is scanned before and after each command, and the differences go to the turn's
//! [`Record`]. A tool's own write goes there directly. All processes of a user share one folder:
//!
//! | path | holds |
//! |---|---|
//! | `objects/` | the contents of files, by their SHA-256, whole or as deltas |
//! | `projects/` | each project's latest snapshot, so that unchanged files are not read again |
//! | `turns/SESSION/TURN` | what a turn changed |
//! | `running/` | a marker for each command that is running, from which a crash is recovered |
//!
//! Every call blocks.

mod budget;
mod change;
mod command;
mod delta;
mod frames;
mod git;
mod objects;
mod record;
mod restore;
mod scan;
mod snapshot;

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use cas_os::access;
pub use change::{Change, Node, Unkept};
pub use command::RunningCommand;
pub use git::repository_of;
pub use objects::Digest;
use objects::Objects;
use parking_lot::Mutex;
pub use record::{Record, Recorded};
pub use restore::{Direction, Restored};
pub use scan::{IgnoreRules, Scope};
use snapshot::Snapshot;

/// The subfolder for this on-disk format. A later format gets a subfolder of its own.
const FORMAT: &str = "1";

/// The store of checkpoints, which all of a user's projects and processes share.
pub struct Checkpoints {
    folder: PathBuf,
    /// Further folders whose files count towards the budget, and are removed to meet it.
    others: Vec<PathBuf>,
    objects: Objects,
    /// The snapshot that this process used last, with the stamp that its file had then.
    latest: Mutex<Option<(cas_os::files::Stamp, Arc<Snapshot>)>>,
    has_grown: AtomicBool,
}

impl Checkpoints {
    /// Creates a handle. Nothing is written to disk until there is something to store.
    pub fn new(folder: &Path, others: Vec<PathBuf>) -> Self {
        let folder = folder.join(FORMAT);
        let objects = Objects(folder.join("objects"));
        Self { folder, others, objects, latest: Mutex::default(), has_grown: false.into() }
    }

    /// Returns the stored content that has this digest.
    pub fn content(&self, digest: &Digest) -> io::Result<Vec<u8>> {
        self.objects.read(digest)
    }

    /// Takes a shared lock that stops the budget from removing objects. Hold it while using objects
    /// that no record or snapshot refers to yet.
    fn hold_objects(&self) -> io::Result<File> {
        let file = open_lock_file(&self.folder.join("objects.lock"))?;
        file.lock_shared().map(|()| file)
    }
}

/// Creates the file if it is missing, and blocks until it is locked exclusively.
fn lock(path: &Path) -> io::Result<File> {
    open_lock_file(path).and_then(|file| file.lock().map(|()| file))
}

fn open_lock_file(path: &Path) -> io::Result<File> {
    make_parent(path)?;
    access::file_options(0o600).read(true).write(true).create(true).open(path)
}

fn make_parent(path: &Path) -> io::Result<()> {
    let parent = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    access::folder_builder(0o700).recursive(true).create(parent)
}

/// Lists the paths in a folder. A missing folder counts as empty.
fn listing(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Syncs these files and their folders, so that they survive a power loss.
fn flush(root: &Path, paths: &[PathBuf]) -> io::Result<()> {
    /// For more files than this, one flush of the whole disk is quicker.
    const FEW: usize = 32;
    if paths.len() > FEW && access::sync_disk(root)? {
        return Ok(());
    }
    let is_file = |path: &&PathBuf| path.symlink_metadata().is_ok_and(|about| about.is_file());
    for file in paths.iter().filter(is_file).flat_map(|path| access::open_to_sync(path)) {
        file.sync_all()?;
    }
    let folders = std::collections::BTreeSet::from_iter(paths.iter().filter_map(|it| it.parent()));
    folders.into_iter().filter(|it| it.is_dir()).try_for_each(access::sync_folder)
}

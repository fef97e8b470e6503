//! The audit log: a hash chain of JSON lines, each of which holds the hash of the one before.
//!
//! A head file beside the log holds the sequence number and hash of the last line. It reveals lines
//! that were cut from the end, and its lock serializes the processes that write.

mod entry;
mod event;
mod export;
mod line;
mod read;
mod write;

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

pub(crate) use entry::{Entry, mask};
pub use event::Event;
pub use export::{Cursor, Unsent};
pub use read::{Fault, Line, Verified};
pub(crate) use write::Rotation;

const FILE: &str = "audit.jsonl";
const HEAD: &str = "audit.head";
/// The lock timeout, so that a process stopped while it holds the lock cannot hang the others.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);
const MOST_LINE_BYTES: u64 = 256 << 20;

pub struct Log {
    folder: PathBuf,
    /// Whether the log is under a folder shared by all users, from which a group may collect it.
    is_collected: bool,
}

impl Log {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder, is_collected: false }
    }

    /// Returns the current user's log in `shared`, which has one subfolder per user.
    pub(crate) fn under(shared: &Path) -> Self {
        Self { folder: shared.join(cas_os::access::user()), is_collected: true }
    }

    pub fn file(&self) -> PathBuf {
        self.folder.join(FILE)
    }

    pub fn exists(&self) -> bool {
        [FILE, HEAD].iter().any(|name| self.folder.join(name).exists())
            || self.full_files().is_ok_and(|files| !files.is_empty())
    }

    /// Lists the rotated files, oldest first. Each is named after its last line's sequence number.
    fn full_files(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let number = |path: &Path| {
            path.file_name()?.to_str()?.strip_prefix(FILE)?.strip_prefix('.')?.parse().ok()
        };
        let paths = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
        let mut files: Vec<_> = paths.filter_map(|path| Some((number(&path)?, path))).collect();
        files.sort();
        Ok(files)
    }
}

pub(crate) struct Locked(pub File);

impl Locked {
    fn wait(file: File, try_lock: fn(&File) -> Result<(), TryLockError>) -> io::Result<Self> {
        let start = Instant::now();
        loop {
            match try_lock(&file) {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(Duration::from_micros(200));
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(io::Error::other("another process keeps it locked"));
                }
                Err(TryLockError::Error(cause)) => return Err(cause),
            }
        }
    }
}

impl Drop for Locked {
    /// Unlocks explicitly, since a child that is being spawned may hold a copy of the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

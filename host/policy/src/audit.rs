//! The audit log: JSON lines, each of which names the hash of the one before.
//!
//! Beside the log lies its head, with the number and hash of the last line. It shows when lines are
//! cut from the end, and its lock puts the processes that write in order.

mod event;
mod line;
mod read;
mod write;

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

pub(crate) use event::Entry;
pub use event::Event;
pub use read::{Fault, Line, Verified};

const FILE: &str = "audit.jsonl";
const HEAD: &str = "audit.head";
/// A process that was stopped while it held the lock must not hang the others.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);
const MOST_LINE_BYTES: u64 = 256 << 20;

pub struct Log {
    folder: PathBuf,
    /// Whether it is in a place that all users share, from which a group may collect it.
    is_collected: bool,
}

impl Log {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder, is_collected: false }
    }

    /// This user's, in a folder that has one for each.
    pub(crate) fn under(shared: &Path) -> Self {
        Self { folder: shared.join(cas_os::access::user()), is_collected: true }
    }

    pub fn file(&self) -> PathBuf {
        self.folder.join(FILE)
    }

    pub fn exists(&self) -> bool {
        [FILE, HEAD].iter().any(|name| self.folder.join(name).exists())
    }

    /// A full file is named after its last line's number. Oldest first.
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

struct Locked(File);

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
    /// Closing is not enough: a child that is just being started has a copy of the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

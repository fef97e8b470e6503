//! Whether a store can be opened without checking every page, which takes time in proportion to it.
//!
//! redb trusts a file that was closed cleanly. So a small file beside it notes how the store looked
//! when cas last wrote it, and when it was last checked. A seal that is wrong or missing costs a
//! check and nothing else, so none is locked or flushed.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Write},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use cas_os::{access, files};

use crate::now;

/// A disk can change a file and leave its times alone.
const LIFE_SECONDS: u64 = 24 * 60 * 60;
const LONGEST_COMMIT: Duration = Duration::from_millis(25);

pub type Look = [u8; 8];

/// Changes whenever the file does.
pub fn look(store: &Path) -> Look {
    let mut hasher = DefaultHasher::new();
    files::stamp(store).hash(&mut hasher);
    hasher.finish().to_le_bytes()
}

pub fn holds(store: &Path) -> bool {
    let seal = files::read(&place(store), 16).unwrap_or_default();
    let ([looked, checked], []) = seal.as_chunks() else { return false };
    let age = now().checked_sub(u64::from_le_bytes(*checked));
    *looked == look(store) && age.is_some_and(|age| age < LIFE_SECONDS)
}

/// As [`holds`], giving a process that is in the middle of a commit the time to renew it.
pub fn comes_to_hold(store: &Path) -> bool {
    let start = Instant::now();
    while !holds(store) {
        if !exists(store) || start.elapsed() > LONGEST_COMMIT {
            return false;
        }
        thread::sleep(LONGEST_COMMIT / 50);
    }
    true
}

pub fn exists(store: &Path) -> bool {
    place(store).exists()
}

/// For a store that looked like this and has passed a check.
pub fn set(store: &Path, looked: Look) {
    let _ = write(store, &[looked, now().to_le_bytes()].concat(), true);
}

/// After a write of cas's own. The time of the last check stays.
pub fn renew(store: &Path) {
    let _ = write(store, &look(store), false);
}

pub fn remove(store: &Path) {
    let _ = fs::remove_file(place(store));
}

fn write(store: &Path, bytes: &[u8], create: bool) -> io::Result<()> {
    access::direct_file_options(0o600)
        .write(true)
        .create(create)
        .open(place(store))?
        .write_all(bytes)
}

fn place(store: &Path) -> PathBuf {
    store.with_added_extension("seal")
}

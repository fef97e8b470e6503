//! The seal, which lets a store be opened without the slow check of every page.
//!
//! redb trusts a file that was closed cleanly. The seal is a small file next to the store with its
//! fingerprint after cas's last write, and the time of the last check. A wrong or missing seal only
//! costs a check, so seals are never locked or synced.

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

/// A seal expires, because a failing disk can change a file without changing its timestamps.
const LIFE_SECONDS: u64 = 24 * 60 * 60;
const LONGEST_COMMIT: Duration = Duration::from_millis(25);

pub type Fingerprint = [u8; 8];

/// Returns a fingerprint of the store's metadata, which changes whenever the file does.
pub fn fingerprint(store: &Path) -> Fingerprint {
    let mut hasher = DefaultHasher::new();
    files::stamp(store).hash(&mut hasher);
    hasher.finish().to_le_bytes()
}

pub fn is_valid(store: &Path) -> bool {
    let seal = files::read(&place(store), 16).unwrap_or_default();
    let ([looked, checked], []) = seal.as_chunks() else { return false };
    let age = now().checked_sub(u64::from_le_bytes(*checked));
    *looked == fingerprint(store) && age.is_some_and(|age| age < LIFE_SECONDS)
}

/// Like [`is_valid`], but waits briefly for a process that is committing to renew the seal.
pub fn becomes_valid(store: &Path) -> bool {
    let start = Instant::now();
    while !is_valid(store) {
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

/// Seals a store that had this fingerprint and has just passed a check.
pub fn set(store: &Path, looked: Fingerprint) {
    let _ = write(store, &[looked, now().to_le_bytes()].concat(), true);
}

/// Updates the fingerprint after a write by cas, and keeps the time of the last check.
pub fn renew(store: &Path) {
    let _ = write(store, &fingerprint(store), false);
}

pub fn remove(store: &Path) {
    let _ = fs::remove_file(place(store));
}

fn write(store: &Path, bytes: &[u8], create: bool) -> io::Result<()> {
    let mut options = access::direct_file_options(0o600);
    options.write(true).create(create).open(place(store))?.write_all(bytes)
}

fn place(store: &Path) -> PathBuf {
    store.with_added_extension("seal")
}

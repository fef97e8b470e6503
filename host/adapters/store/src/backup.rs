//! Backs up and restores a store. A backup is an ordinary store file.

use std::{
    fs::{self, File},
    io,
    ops::Bound,
    path::{Path, PathBuf},
};

use cas_os::files;
use redb::{StorageBackend, TableHandle, WriteTransaction, backends::FileBackend};
use tempfile::NamedTempFile;

use crate::{
    Result, Store, StoreError,
    database::open_writer,
    db, seal,
    tables::{APPROVALS, CHANNELS, INBOX, OUTBOX, SHARES, each_row, put_row},
};

/// Tables that a backup omits. Restoring them could revive a revoked right or repeat a message.
const LEFT_OUT: [&str; 5] =
    [SHARES.name(), APPROVALS.name(), CHANNELS.name(), INBOX.name(), OUTBOX.name()];

impl Store {
    /// Writes a consistent snapshot to a new file, while other processes keep using the store.
    pub fn back_up(&self, to: &Path) -> Result<()> {
        write_store(to, |transaction| self.copy(transaction))
    }

    /// Copies this store to `place`, which no process may have open. An existing file there is
    /// renamed to `aside`, which is then returned.
    pub fn restore(&self, place: &Path, aside: PathBuf) -> Result<Option<PathBuf>> {
        let held = match File::options().read(true).write(true).open(place) {
            Err(missing) if missing.kind() == io::ErrorKind::NotFound => None,
            opened => Some(FileBackend::new(opened?)),
        };
        let whole = |file: &FileBackend| file.try_lock_range(Bound::Unbounded, Bound::Unbounded);
        if held.as_ref().map(whole).transpose().map_err(io::Error::other)? == Some(false) {
            return Err(StoreError::InUse);
        }
        let copy = fill(place, |transaction| self.copy(transaction))?;
        seal::remove(place);
        let exists = held.is_some();
        let _held = held.filter(|_| cas_os::REPLACES_OPEN_FILES);
        if exists {
            // Link instead of renaming, so that a store exists at `place` at every moment.
            fs::hard_link(place, &aside).or_else(|_| copy_to_new(place, &aside))?;
            files::keep_over(copy, place)?;
        } else {
            files::keep_as(copy, place)?;
        }
        Ok(exists.then_some(aside))
    }

    fn copy(&self, transaction: &WriteTransaction) -> Result<()> {
        self.guarded(|| {
            let snapshot = self.database.snapshot()?;
            let tables = snapshot.list_tables().map_err(db)?;
            let mut kept = tables.filter(|it| !LEFT_OUT.contains(&it.name()));
            kept.try_for_each(|it| each_row(&snapshot, it.name(), |row| put_row(transaction, &row)))
        })
    }
}

/// Copies a file atomically, for file systems without hard links.
fn copy_to_new(from: &Path, to: &Path) -> io::Result<()> {
    let mut copy = files::beside(to, 0o600)?;
    io::copy(&mut File::open(from)?, &mut copy)?;
    files::keep_as(copy, to)
}

/// Creates a store atomically, with the rows that `work` writes. Fails if `to` exists.
pub(crate) fn write_store(
    to: &Path,
    work: impl FnOnce(&WriteTransaction) -> Result<()>,
) -> Result<()> {
    if to.symlink_metadata().is_ok() {
        return Err(io::Error::from(io::ErrorKind::AlreadyExists).into());
    }
    Ok(files::keep_as(fill(to, work)?, to)?)
}

fn fill(
    beside: &Path,
    work: impl FnOnce(&WriteTransaction) -> Result<()>,
) -> Result<NamedTempFile> {
    let file = files::beside(beside, 0o600)?;
    let database = open_writer(file.path(), false)?;
    let transaction = database.begin_write().map_err(db)?;
    work(&transaction)?;
    transaction.commit().map_err(db)?;
    database.close().map_err(db).map(|()| file)
}

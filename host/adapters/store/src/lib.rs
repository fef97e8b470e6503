//! Sessions, exchanges, drafts and every version of every tab, in one redb file that any number
//! of processes share.
//!
//! Every call blocks, and a write waits for other writers and for the disk. Keep transactions
//! short, and keep them off the thread that draws.

pub mod agent;
mod backup;
pub mod channels;
mod database;
mod delta;
mod error;
mod goals;
mod labels;
mod read;
mod records;
mod row;
mod salvage;
mod seal;
mod served;
mod tables;
pub mod usage;
mod waiting;
mod write;

use std::{
    panic::{self, AssertUnwindSafe},
    path::Path,
};

use database::Database;
use error::db;
pub use error::{Failure, StoreError};
pub use labels::Label;
pub use read::Read;
pub use records::{
    Binding, Draft, Exchange, FailedRun, Images, Message, PluginState, ProviderChoice, Session,
    Tab, Taken, Version, now,
};
use redb::ReadTransaction;
pub use salvage::{Salvaged, salvage};
pub use served::Share;
use tables::META;
pub use waiting::Waiting;
pub use write::Writer;

/// The store's format version. Raise it, with a migration, whenever a record changes, because an
/// older process that shares the file would drop a new field when it rewrites the record. A new
/// table needs neither. The row that holds this number has the same form in every format.
pub const FORMAT: u64 = 2;
/// The oldest format whose records are all valid in the current one. To migrate from it, the first
/// write only has to raise the number.
const FIRST_FORMAT: u64 = 1;
const FORMAT_KEY: &str = "format";

type Result<T, E = StoreError> = std::result::Result<T, E>;

pub struct Store {
    database: Database,
}

impl Store {
    /// Opens the file, or creates it so that only its owner can read it. It waits for a writer only
    /// if the file is new or needs recovery.
    pub fn open(path: &Path) -> Result<Self> {
        Self::on(Database::open(path, seal::is_valid(path))?)
    }

    /// Like [`open`](Self::open), but always checks every page first.
    pub fn open_checked(path: &Path) -> Result<Self> {
        Self::on(Database::open(path, false)?)
    }

    /// Like [`open_checked`](Self::open_checked), but read-only and without changing the disk.
    pub fn inspect(path: &Path) -> Result<Self> {
        Self::on(Database::inspect(path)?)
    }

    pub fn in_memory() -> Result<Self> {
        Ok(Self { database: Database::in_memory()? })
    }

    fn on(database: Database) -> Result<Self> {
        let store = Self { database };
        store.guarded(|| check_format(&store.database.snapshot()?))?;
        store.database.seal();
        Ok(store)
    }

    /// Runs `work` on a consistent snapshot. It never waits for a writer.
    pub fn read<T, E: Failure>(&self, work: impl FnOnce(&Read) -> Result<T, E>) -> Result<T, E> {
        self.guarded(|| work(&Read(&self.database.snapshot()?)))
    }

    /// Runs `work` in one transaction, which is on disk when this returns `Ok` and has changed
    /// nothing otherwise.
    pub fn write<T, E: Failure>(&self, work: impl FnOnce(&Writer) -> Result<T, E>) -> Result<T, E> {
        self.guarded(|| {
            self.database.transact(|transaction| {
                // Checked each time, because a newer cas may have migrated the file while this one ran.
                match META.get(transaction, FORMAT_KEY, 0)? {
                    Some(FORMAT) => {}
                    None | Some(FIRST_FORMAT..FORMAT) => {
                        META.put(transaction, FORMAT_KEY, 0, &FORMAT)?
                    }
                    Some(other) => return Err(StoreError::Newer(other).into()),
                }
                work(&Writer::new(transaction))
            })
        })
    }

    /// Opens the write handle ahead of the first write. That write reports any failure.
    pub fn warm_up(&self) {
        let _ = self.guarded(|| self.database.for_writing());
    }

    /// Decodes every record, and returns each table's name and number of rows.
    pub fn census(&self) -> Result<Vec<(&'static str, u64)>> {
        self.guarded(|| tables::census(&self.database.snapshot()?))
    }

    /// Runs `work`, and blocks all later writes if it finds damage, which may be a panic in redb.
    fn guarded<T, E: Failure>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let result = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            Err(self.database.find_damage().unwrap_or_else(|| panic::resume_unwind(panic)).into())
        });
        if result.as_ref().is_err_and(E::is_damage) {
            self.database.mark_damaged();
        }
        result
    }
}

fn check_format(snapshot: &ReadTransaction) -> Result<()> {
    match META.get(snapshot, FORMAT_KEY, 0)? {
        Some(FIRST_FORMAT..=FORMAT) => Ok(()),
        Some(other) => Err(StoreError::Newer(other)),
        None if snapshot.list_tables().map_err(db)?.next().is_none() => Ok(()),
        None => Err(StoreError::Foreign),
    }
}

#[cfg(test)]
mod tests {
    use cas_api::{Author, Kind, SessionId};

    use super::*;

    fn version() -> Version {
        Version::new(Author::User, "test")
    }

    #[test]
    fn every_version_reads_back_after_reopening_and_small_edits_stay_small() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("cas.redb");
        let mut random = fastrand::Rng::with_seed(7);
        let mut lines: Vec<_> = (0..2000).map(|n| format!("line {n} 好 of the text\r\n")).collect();
        let mut tab = Tab::new(SessionId::random(), "Notes", Kind::Document);
        let mut texts = Vec::new();
        let edit = |writer: &Writer| {
            for round in 0..300 {
                let at = random.usize(..lines.len());
                match round % 3 {
                    0 => lines.insert(at, format!("new {round}")),
                    1 => drop(lines.remove(at)),
                    _ => lines.swap(at, 0),
                }
                texts.push(lines.concat());
                writer.add_version(&mut tab, &version(), &texts[round])?;
            }
            Ok::<_, StoreError>(())
        };
        Store::open(&path).unwrap().write(edit).unwrap();

        let store = Store::open(&path).unwrap();
        for (at, text) in texts.iter().enumerate().step_by(7) {
            assert_eq!(&store.read(|read| read.content(&tab.id, at as u64 + 1)).unwrap(), text);
        }
        let whole: usize = texts.iter().map(String::len).sum();
        assert!(path.metadata().unwrap().len() < whole as u64 / 5);
    }

    #[test]
    fn a_failed_transaction_changes_nothing() {
        let store = Store::in_memory().unwrap();
        let mut tab = Tab::new(SessionId::random(), "Notes", Kind::Document);
        let result = store.write(|writer| {
            writer.add_version(&mut tab, &version(), "text")?;
            Err::<(), _>(StoreError::Foreign)
        });
        assert!(result.is_err());
        assert_eq!(store.read(|read| read.tab(&tab.id)).unwrap(), None);
    }

    #[test]
    fn a_newer_or_foreign_database_is_refused() {
        for (key, refusal) in [(FORMAT_KEY, "format 99"), ("other", "another program")] {
            let store = Store::in_memory().unwrap();
            let transaction = store.database.for_writing().unwrap().0.begin_write().unwrap();
            META.put(&transaction, key, 0, &99).unwrap();
            transaction.commit().unwrap();
            let error = check_format(&store.database.snapshot().unwrap()).unwrap_err();
            assert!(error.to_string().contains(refusal));
        }
    }
}

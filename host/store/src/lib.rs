//! Sessions, exchanges, drafts and every version of every tab, in one redb file that any number
//! of processes share.
//!
//! Every call blocks, and a write waits for other writers and for the disk. Keep transactions
//! short, and keep them off the thread that draws.

pub mod agent;
pub mod channels;
mod delta;
mod goals;
mod read;
mod records;
mod served;
mod tables;
mod write;

use std::{
    fs::OpenOptions,
    path::{Path, PathBuf},
    sync::OnceLock,
    thread,
    time::{Duration, Instant},
};

pub use read::Read;
pub use records::{
    Binding, Draft, Exchange, FailedRun, Images, Message, PluginState, ReasoningBlock, Session,
    Tab, Version, now,
};
use redb::{
    Builder, ConcurrencyMode, Database, DatabaseError, ReadOnlyDatabase, ReadTransaction,
    ReadableDatabase, backends::InMemoryBackend,
};
pub use served::Share;
use tables::META;
pub use write::Writer;

/// Goes up, with a migration, whenever a record changes: an older process that shares the file
/// would drop a new field when it rewrites the record. A new table needs neither.
pub const FORMAT: u64 = 1;
const FORMAT_KEY: &str = "format";
const CACHE_BYTES: usize = 32 << 20;
/// How long to wait for a program that holds the whole file, such as a repair tool.
const OPEN_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Database(#[from] redb::Error),
    #[error("a record cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("version {1} of tab {0} is missing or damaged")]
    Version(cas_api::TabId, u64),
    #[error("it has format {0}, and this cas reads format {FORMAT}; update cas")]
    Newer(u64),
    #[error("it is another program's database")]
    Foreign,
}

impl From<StoreError> for cas_api::Error {
    fn from(error: StoreError) -> Self {
        Self::failed("store", format!("the store failed: {error}"))
    }
}

/// redb has an error type for each operation, and each converts to its general one.
fn db(error: impl Into<redb::Error>) -> StoreError {
    StoreError::Database(error.into())
}

/// Opening a file for writing takes the write lock and closing it commits, so that is put off until
/// there is something to write.
pub struct Store {
    path: PathBuf,
    reader: Option<ReadOnlyDatabase>,
    writer: OnceLock<Database>,
}

impl Store {
    /// Opens the file, or creates it so that only its owner can read it. It waits for a writer only
    /// if the file is new or needs recovery.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let reader = patiently(|builder| builder.open_read_only(path)).ok();
        Self { path: path.to_owned(), reader, writer: OnceLock::new() }.checked()
    }

    pub fn in_memory() -> Result<Self, StoreError> {
        let database =
            Database::builder().create_with_backend(InMemoryBackend::new()).map_err(db)?;
        Ok(Self { path: PathBuf::new(), reader: None, writer: database.into() })
    }

    /// Runs `work` on a consistent snapshot. It never waits for a writer.
    pub fn read<T, E: From<StoreError>>(
        &self,
        work: impl FnOnce(&Read) -> Result<T, E>,
    ) -> Result<T, E> {
        work(&Read(&self.snapshot()?))
    }

    /// Runs `work` in one transaction, which is on disk when this returns `Ok` and has changed
    /// nothing otherwise.
    pub fn write<T, E: From<StoreError>>(
        &self,
        work: impl FnOnce(&Writer) -> Result<T, E>,
    ) -> Result<T, E> {
        let transaction = self.writer()?.begin_write().map_err(db)?;
        // Checked each time, because a newer cas may have migrated the file while this one ran.
        match META.get(&transaction, FORMAT_KEY, 0)? {
            Some(FORMAT) => {}
            Some(other) => return Err(StoreError::Newer(other).into()),
            None => META.put(&transaction, FORMAT_KEY, 0, &FORMAT)?,
        }
        let value = work(&Writer::new(&transaction))?;
        transaction.commit().map_err(db)?;
        Ok(value)
    }

    fn checked(self) -> Result<Self, StoreError> {
        let snapshot = self.snapshot()?;
        match META.get(&snapshot, FORMAT_KEY, 0)? {
            Some(FORMAT) => Ok(self),
            Some(other) => Err(StoreError::Newer(other)),
            None if snapshot.list_tables().map_err(db)?.next().is_none() => Ok(self),
            None => Err(StoreError::Foreign),
        }
    }

    fn snapshot(&self) -> Result<ReadTransaction, StoreError> {
        match &self.reader {
            Some(reader) if self.writer.get().is_none() => reader.begin_read(),
            _ => self.writer()?.begin_read(),
        }
        .map_err(db)
    }

    fn writer(&self) -> Result<&Database, StoreError> {
        if let Some(database) = self.writer.get() {
            return Ok(database);
        }
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.append(true).create(true).open(&self.path).map_err(db)?;
        let database = patiently(|builder| builder.create(&self.path))?;
        Ok(self.writer.get_or_init(|| database))
    }
}

fn patiently<T>(open: impl Fn(&Builder) -> Result<T, DatabaseError>) -> Result<T, StoreError> {
    let mut builder = Database::builder();
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).set_cache_size(CACHE_BYTES);
    let start = Instant::now();
    loop {
        match open(&builder) {
            Err(DatabaseError::DatabaseAlreadyOpen) if start.elapsed() < OPEN_PATIENCE => {
                thread::sleep(Duration::from_millis(25));
            }
            opened => return opened.map_err(db),
        }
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
        for (key, refusal) in [(FORMAT_KEY, "format 2"), ("other", "another program")] {
            let store = Store::in_memory().unwrap();
            let transaction = store.writer().unwrap().begin_write().unwrap();
            META.put(&transaction, key, 0, &2).unwrap();
            transaction.commit().unwrap();
            assert!(store.checked().err().unwrap().to_string().contains(refusal));
        }
    }
}

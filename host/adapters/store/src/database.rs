//! The redb handles for the store's file. The write handle is opened only at the first write,
//! because opening it takes the write lock and closing it commits.

use std::{
    fs, mem,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use redb::{
    Builder, ConcurrencyMode, DatabaseError, ReadOnlyDatabase, ReadTransaction, ReadableDatabase,
    StorageBackend, StorageError, TransactionError, WriteTransaction, backends::InMemoryBackend,
};

use crate::{Failure, Result, StoreError, db, seal};

/// Enough for the upper levels of the B-trees. The OS caches the file anyway, and a long-lived
/// process would fill a cache of any size.
const CACHE_BYTES: usize = 2 << 20;
/// How long to wait for a program that has locked the whole file, such as a repair tool.
const OPEN_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Database {
    /// `None` for an in-memory database.
    path: Option<PathBuf>,
    reader: Option<ReadOnlyDatabase>,
    writer: Mutex<Option<Arc<redb::Database>>>,
    /// An in-memory recovery of a file that cannot be written. It is read until a writer opens.
    recovered_copy: Mutex<Option<redb::Database>>,
    /// The file's fingerprint, if it passed an integrity check when it was opened.
    checked: Option<seal::Fingerprint>,
    /// Used to detect that another file has replaced this one.
    inode: Option<u64>,
    /// Rate-limits integrity checks, however often the seal is found broken.
    no_check_before: Mutex<Option<Instant>>,
    is_damaged: AtomicBool,
}

impl Database {
    /// Opens the file. Unless `is_trusted`, every page is checked before any read or write.
    pub fn open(path: &Path, is_trusted: bool) -> Result<Self> {
        match (seal::exists(path), fs::metadata(path)) {
            (_, Ok(about)) if !about.is_file() => {
                return Err(std::io::Error::other("it is not a regular file").into());
            }
            (true, Ok(about)) if about.len() == 0 => {
                return Err(StoreError::Damaged("it has been emptied".into()));
            }
            (true, Err(_)) => seal::remove(path),
            _ => {}
        }
        let (before, mut database) = (seal::fingerprint(path), Self::default());
        database.path = Some(path.into());
        match open_reader(path, !is_trusted) {
            Ok(reader) => {
                database.reader = Some(reader);
                database.checked = (!is_trusted).then_some(before);
            }
            // The file is new, needs crash recovery or is damaged. Only a writer can tell which.
            Err(_) => match open_writer(path, true) {
                Ok(writer) => {
                    *database.writer.get_mut() = Some(writer.into());
                    database.checked = Some(seal::fingerprint(path));
                }
                Err(StoreError::Io(_)) if fs::metadata(path).is_ok_and(|it| it.len() > 0) => {
                    *database.recovered_copy.get_mut() = Some(recover_in_memory(path)?);
                }
                Err(error) => {
                    seal::remove(path);
                    return Err(error);
                }
            },
        }
        database.inode = inode(path);
        Ok(database)
    }

    /// Opens the file for reading only, and checks every page. Nothing on disk is changed.
    pub fn inspect(path: &Path) -> Result<Self> {
        let mut database = Self::default();
        match open_reader(path, true) {
            Ok(reader) => database.reader = Some(reader),
            Err(_) => *database.writer.get_mut() = Some(recover_in_memory(path)?.into()),
        }
        Ok(database)
    }

    pub fn in_memory() -> Result<Self> {
        let writer = redb::Database::builder().create_with_backend(InMemoryBackend::new());
        let mut database = Self::default();
        *database.writer.get_mut() = Some(writer.map_err(db)?.into());
        Ok(database)
    }

    /// Records a passed integrity check in the seal, so that the next process can skip it.
    pub fn seal(&self) {
        if let Some((path, looked)) = self.path.as_ref().zip(self.checked) {
            seal::set(path, looked);
        }
    }

    pub fn snapshot(&self) -> Result<ReadTransaction> {
        // The lock may be held by a thread that waits for another process's transaction.
        let writer = self.writer.try_lock().and_then(|writer| writer.clone());
        match (writer, &self.reader) {
            (Some(writer), _) => writer.begin_read(),
            (None, Some(reader)) => reader.begin_read(),
            (None, None) => {
                let of_copy = self.recovered_copy.lock().as_ref().map(|copy| copy.begin_read());
                if let Some(snapshot) = of_copy { snapshot } else { self.writer()?.begin_read() }
            }
        }
        .map_err(db)
    }

    pub fn transact<T, E: Failure>(
        &self,
        work: impl FnOnce(&WriteTransaction) -> Result<T, E>,
    ) -> Result<T, E> {
        let (writer, is_sealed) = self.for_writing()?;
        let run = || -> Result<T, E> {
            let transaction = writer.begin_write().map_err(db)?;
            let value = work(&transaction)?;
            transaction.commit().map_err(db)?;
            Ok(value)
        };
        let result = run();
        self.renew_seal_if(is_sealed);
        if result.is_err()
            && let Err(TransactionError::Storage(StorageError::PreviousIo)) =
                writer.try_begin_write()
        {
            // After an I/O error a handle refuses everything. Drop it, so that the next write opens
            // a new one and finds out whether there is disk space again.
            self.writer.lock().take_if(|current| Arc::ptr_eq(current, &writer));
        }
        result
    }

    /// Returns the write handle and whether the seal is valid. A write must not renew a broken one.
    pub fn for_writing(&self) -> Result<(Arc<redb::Database>, bool)> {
        let (is_sealed, was_open) = (self.verify_file()?, self.writer.lock().is_some());
        let writer = self.writer()?;
        self.renew_seal_if(is_sealed && !was_open);
        Ok((writer, is_sealed))
    }

    fn renew_seal_if(&self, is_due: bool) {
        if is_due && let Some(path) = &self.path {
            seal::renew(path);
        }
    }

    /// Checks that the file has not been replaced or damaged since it was opened, which may be long
    /// ago. Returns whether the seal is valid.
    fn verify_file(&self) -> Result<bool> {
        let Some(path) = &self.path else { return Ok(false) };
        if self.is_damaged.load(Ordering::Relaxed) {
            return Err(StoreError::Damaged("an earlier read found damage".into()));
        } else if inode(path) != self.inode {
            return Err(StoreError::Replaced);
        } else if seal::becomes_valid(path) {
            return Ok(true);
        }
        let (mut not_before, start, looked) =
            (self.no_check_before.lock(), Instant::now(), seal::fingerprint(path));
        if not_before.is_some_and(|time| start < time) {
            return Ok(false);
        }
        let checked = open_reader(path, true).map(|_| seal::set(path, looked));
        *not_before = Some(start + 10 * start.elapsed());
        match checked {
            Err(error) if error.is_damage() => Err(error),
            // A file left by a crash can be checked only after a writer has recovered it.
            checked => Ok(checked.is_ok()),
        }
    }

    fn writer(&self) -> Result<Arc<redb::Database>> {
        let mut writer = self.writer.lock();
        if let Some(open) = &*writer {
            return Ok(open.clone());
        }
        let path = self.path.as_deref().unwrap_or(Path::new(""));
        let opened = writer.insert(open_writer(path, false)?.into()).clone();
        *self.recovered_copy.lock() = None;
        Ok(opened)
    }

    pub fn find_damage(&self) -> Option<StoreError> {
        let path = self.path.as_ref()?;
        open_reader(path, true).err().filter(Failure::is_damage)
    }

    /// Refuses all later writes, and makes the next process check the whole file.
    pub fn mark_damaged(&self) {
        self.is_damaged.store(true, Ordering::Relaxed);
        self.path.as_deref().inspect(|path| seal::remove(path));
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let Some(writer) = self.writer.get_mut().take() else { return };
        // Closing the handle commits, so leak it if the file is damaged or replaced.
        let Ok(is_sealed) = self.verify_file() else { return mem::forget(writer) };
        drop(writer);
        self.renew_seal_if(is_sealed);
    }
}

fn inode(path: &Path) -> Option<u64> {
    cas_os::access::inode(&fs::metadata(path).ok()?)
}

fn open_reader(path: &Path, checks: bool) -> Result<ReadOnlyDatabase> {
    // Only an exclusive reader can check the free-page list, which shows whether a write would
    // overwrite a live page. If other processes have the file open, they have already checked it.
    let alone = || {
        let mut builder = redb::Database::builder();
        builder.set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true).open_read_only(path)
    };
    let is_unchecked = match checks.then(|| alone().map(drop)) {
        None | Some(Ok(())) => false,
        Some(Err(DatabaseError::DatabaseAlreadyOpen | DatabaseError::LockProtocolMismatch)) => true,
        Some(Err(error)) => return Err(db(error)),
    };
    open_with_retry(is_unchecked, |builder| builder.open_read_only(path))
}

pub fn open_writer(path: &Path, checks: bool) -> Result<redb::Database> {
    cas_os::access::file_options(0o600).append(true).create(true).open(path)?;
    open_with_retry(checks, |builder| builder.create(path))
}

fn recover_in_memory(path: &Path) -> Result<redb::Database> {
    let (bytes, memory) = (fs::read(path)?, InMemoryBackend::new());
    let filled = memory.set_len(bytes.len() as u64).and_then(|()| memory.write(0, &bytes));
    filled.map_err(std::io::Error::other)?;
    let mut builder = redb::Database::builder();
    builder.set_check_integrity_on_open(true).create_with_backend(memory).map_err(db)
}

fn open_with_retry<T>(
    checks: bool,
    open: impl Fn(&Builder) -> Result<T, DatabaseError>,
) -> Result<T> {
    let mut builder = redb::Database::builder();
    builder.set_concurrency_mode(ConcurrencyMode::MultiWriter).set_cache_size(CACHE_BYTES);
    builder.set_check_integrity_on_open(checks);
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

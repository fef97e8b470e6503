//! The handles on the file. Opening it for writing takes the write lock and closing it commits, so
//! that is put off until there is something to write.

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

use crate::{Failure, StoreError, db, seal};

/// For the upper levels of the trees. The system caches the file, and a long-lived process fills
/// whatever it is given.
const CACHE_BYTES: usize = 2 << 20;
/// How long to wait for a program that holds the whole file, such as a repair tool.
const OPEN_PATIENCE: Duration = Duration::from_secs(30);

pub struct Database {
    /// `None` for one in memory.
    path: Option<PathBuf>,
    reader: Option<ReadOnlyDatabase>,
    writer: Mutex<Option<Arc<redb::Database>>>,
    /// For a file that needs recovery where that cannot be written. It serves until a writer opens.
    recovered_copy: Mutex<Option<redb::Database>>,
    /// How the file looked when it passed a check at its opening.
    checked: Option<seal::Look>,
    /// Tells the file from another that takes its name.
    inode: Option<u64>,
    /// So that checks take a small part of the time, however often the seal is found broken.
    no_check_before: Mutex<Option<Instant>>,
    is_condemned: AtomicBool,
}

impl Database {
    /// Unless it `is_trusted`, every page is checked before anything is read or written.
    pub fn open(path: &Path, is_trusted: bool) -> Result<Self, StoreError> {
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
        let (before, mut database) = (seal::look(path), Self::at(Some(path)));
        match open_reader(path, !is_trusted) {
            Ok(reader) => {
                (database.reader, database.checked) =
                    (Some(reader), (!is_trusted).then_some(before))
            }
            // It is new, was left by a crash or is damaged, and only a writer can tell which.
            Err(_) => match open_writer(path, true) {
                Ok(writer) => {
                    *database.writer.get_mut() = Some(writer.into());
                    database.checked = Some(seal::look(path));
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

    /// Checks every page, and changes nothing on the disk. It is only for reading.
    pub fn inspect(path: &Path) -> Result<Self, StoreError> {
        let mut database = Self::at(None);
        match open_reader(path, true) {
            Ok(reader) => database.reader = Some(reader),
            Err(_) => *database.writer.get_mut() = Some(recover_in_memory(path)?.into()),
        }
        Ok(database)
    }

    pub fn in_memory() -> Result<Self, StoreError> {
        let writer = redb::Database::builder().create_with_backend(InMemoryBackend::new());
        let mut database = Self::at(None);
        *database.writer.get_mut() = Some(writer.map_err(db)?.into());
        Ok(database)
    }

    fn at(path: Option<&Path>) -> Self {
        let (reader, writer, recovered_copy, checked, inode, no_check_before, is_condemned) =
            Default::default();
        Self {
            path: path.map(Into::into),
            reader,
            writer,
            recovered_copy,
            checked,
            inode,
            no_check_before,
            is_condemned,
        }
    }

    /// Spares the next process the check that this one has made.
    pub fn seal(&self) {
        if let Some((path, looked)) = self.path.as_ref().zip(self.checked) {
            seal::set(path, looked);
        }
    }

    pub fn snapshot(&self) -> Result<ReadTransaction, StoreError> {
        // The lock may be held by a thread that waits for another process's transaction.
        let writer = self.writer.try_lock().and_then(|writer| writer.clone());
        match (writer, &self.reader) {
            (Some(writer), _) => writer.begin_read(),
            (None, Some(reader)) => reader.begin_read(),
            (None, None) => {
                let of_copy = self.recovered_copy.lock().as_ref().map(|copy| copy.begin_read());
                match of_copy {
                    Some(snapshot) => snapshot,
                    None => self.writer()?.begin_read(),
                }
            }
        }
        .map_err(db)
    }

    pub fn transact<T, E: Failure>(
        &self,
        work: impl FnOnce(&WriteTransaction) -> Result<T, E>,
    ) -> Result<T, E> {
        let (writer, is_sealed) = self.for_writing()?;
        let result =
            writer.begin_write().map_err(|cause| db(cause).into()).and_then(|transaction| {
                let value = work(&transaction)?;
                transaction.commit().map_err(db).map(|()| value).map_err(E::from)
            });
        if let Some(path) = self.path.as_ref().filter(|_| is_sealed) {
            seal::renew(path);
        }
        if result.is_err()
            && let Err(TransactionError::Storage(StorageError::PreviousIo)) =
                writer.try_begin_write()
        {
            // After one failure of the disk's, a handle refuses everything. A new one finds out
            // whether there is room again.
            self.writer.lock().take_if(|current| Arc::ptr_eq(current, &writer));
        }
        result
    }

    /// With whether the seal holds, which a write must not make it do if it does not.
    pub fn for_writing(&self) -> Result<(Arc<redb::Database>, bool), StoreError> {
        let (is_sealed, was_open) = (self.vouch()?, self.writer.lock().is_some());
        let writer = self.writer()?;
        if let Some(path) = self.path.as_ref().filter(|_| is_sealed && !was_open) {
            seal::renew(path);
        }
        Ok((writer, is_sealed))
    }

    /// Fails unless a write would go to the user's store and to a sound one. Much may have happened
    /// to the file since a long-lived process opened it. Returns whether the seal holds.
    fn vouch(&self) -> Result<bool, StoreError> {
        let Some(path) = &self.path else { return Ok(false) };
        if self.is_condemned.load(Ordering::Relaxed) {
            return Err(StoreError::Damaged("an earlier read has shown it".into()));
        } else if inode(path) != self.inode {
            return Err(StoreError::Replaced);
        } else if seal::comes_to_hold(path) {
            return Ok(true);
        }
        let (mut not_before, start, looked) =
            (self.no_check_before.lock(), Instant::now(), seal::look(path));
        if not_before.is_some_and(|time| start < time) {
            return Ok(false);
        }
        let checked = open_reader(path, true).map(|_| seal::set(path, looked));
        *not_before = Some(start + 10 * start.elapsed());
        match checked {
            Err(error) if error.is_damage() => Err(error),
            // One that a crash has left can be checked only once a writer has recovered it.
            checked => Ok(checked.is_ok()),
        }
    }

    fn writer(&self) -> Result<Arc<redb::Database>, StoreError> {
        let mut writer = self.writer.lock();
        match &*writer {
            Some(open) => Ok(open.clone()),
            None => {
                let path = self.path.as_deref().unwrap_or(Path::new(""));
                let opened = writer.insert(open_writer(path, false)?.into()).clone();
                *self.recovered_copy.lock() = None;
                Ok(opened)
            }
        }
    }

    pub fn find_damage(&self) -> Option<StoreError> {
        let path = self.path.as_ref()?;
        open_reader(path, true).err().filter(Failure::is_damage)
    }

    /// Refuses all later writes, and has the next process check the whole file.
    pub fn condemn(&self) {
        self.is_condemned.store(true, Ordering::Relaxed);
        self.path.as_deref().inspect(|path| seal::remove(path));
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let Some(writer) = self.writer.get_mut().take() else { return };
        // Closing it commits.
        let Ok(is_sealed) = self.vouch() else { return mem::forget(writer) };
        drop(writer);
        if let Some(path) = self.path.as_ref().filter(|_| is_sealed) {
            seal::renew(path);
        }
    }
}

fn inode(path: &Path) -> Option<u64> {
    cas_os::access::inode(&fs::metadata(path).ok()?)
}

fn open_reader(path: &Path, checks: bool) -> Result<ReadOnlyDatabase, StoreError> {
    // Only a reader that keeps writers out can check which pages are marked as free, and so whether
    // a write would go over one in use. Those that have the file open now have done that.
    let alone = || {
        redb::Database::builder()
            .set_cache_size(CACHE_BYTES)
            .set_check_integrity_on_open(true)
            .open_read_only(path)
    };
    let is_unchecked = match checks.then(|| alone().map(drop)) {
        None | Some(Ok(())) => false,
        Some(Err(DatabaseError::DatabaseAlreadyOpen | DatabaseError::LockProtocolMismatch)) => true,
        Some(Err(error)) => return Err(db(error)),
    };
    patiently(is_unchecked, |builder| builder.open_read_only(path))
}

pub fn open_writer(path: &Path, checks: bool) -> Result<redb::Database, StoreError> {
    cas_os::access::file_options(0o600).append(true).create(true).open(path)?;
    patiently(checks, |builder| builder.create(path))
}

fn recover_in_memory(path: &Path) -> Result<redb::Database, StoreError> {
    let (bytes, memory) = (fs::read(path)?, InMemoryBackend::new());
    let filled = memory.set_len(bytes.len() as u64).and_then(|()| memory.write(0, &bytes));
    filled.map_err(std::io::Error::other)?;
    let mut builder = redb::Database::builder();
    builder.set_check_integrity_on_open(true).create_with_backend(memory).map_err(db)
}

fn patiently<T>(
    checks: bool,
    open: impl Fn(&Builder) -> Result<T, DatabaseError>,
) -> Result<T, StoreError> {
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

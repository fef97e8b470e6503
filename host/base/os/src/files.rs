//! Reads files with a size limit, and writes them atomically.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
    time::SystemTime,
};

use tempfile::NamedTempFile;

use crate::access;

/// A file's size, mtime and inode. The inode reveals a file replaced within one clock tick.
pub type Stamp = Option<(u64, Option<SystemTime>, Option<u64>)>;

pub fn stamp(path: &Path) -> Stamp {
    let about = fs::metadata(path).ok()?;
    Some((about.len(), about.modified().ok(), access::inode(&about)))
}

/// Returns whether a process holds a lock on the file. A lock is released when its process dies.
pub fn is_locked(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

/// Formats a size limit for the user, in KiB or MiB.
pub fn size(bytes: usize) -> String {
    if bytes >= 1 << 20 { format!("{} MiB", bytes >> 20) } else { format!("{} KiB", bytes >> 10) }
}

/// Reads a regular file of at most `most` bytes. Refuses a pipe or a device without blocking.
pub fn read(path: &Path, most: usize) -> io::Result<Vec<u8>> {
    require_regular(&fs::metadata(path)?)?;
    read_open(File::open(path)?, most)
}

pub fn read_text(path: &Path, most: usize) -> io::Result<String> {
    io::read_to_string(&*crate::encoding::decode(read(path, most)?).0)
}

pub fn read_open(file: File, most: usize) -> io::Result<Vec<u8>> {
    let about = file.metadata()?;
    require_regular(&about)?;
    match usize::try_from(about.len()) {
        Ok(length) if length <= most => read_into(Vec::with_capacity(length + 1), file, most),
        _ => Err(too_large(most)),
    }
}

/// Reads a stream, such as a pipe. Fails with `FileTooLarge` if it has more than `most` bytes.
pub fn read_stream(source: impl Read, most: usize) -> io::Result<Vec<u8>> {
    read_into(Vec::new(), source, most)
}

fn read_into(mut bytes: Vec<u8>, source: impl Read, most: usize) -> io::Result<Vec<u8>> {
    let length = source.take(most as u64 + 1).read_to_end(&mut bytes)?;
    if length > most { Err(too_large(most)) } else { Ok(bytes) }
}

fn too_large(most: usize) -> io::Error {
    let why = format!("it is larger than the limit of {}", size(most));
    io::Error::new(io::ErrorKind::FileTooLarge, why)
}

fn require_regular(about: &fs::Metadata) -> io::Result<()> {
    about.is_file().then_some(()).ok_or_else(|| io::Error::other("it is not a regular file"))
}

/// Atomically replaces a file or a symlink's target, keeping its mode and owner, or creates it.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut file = beside(&real, mode)?;
    if let Ok(old) = fs::metadata(&real) {
        access::copy_owner(&old, file.as_file());
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    keep_over(file, &real)
}

/// Creates a file atomically. Fails if it already exists.
pub fn write_new(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let mut file = beside(path, mode)?;
    file.write_all(bytes)?;
    keep_as(file, path)
}

/// Creates a temporary file in the folder of `path`, so that it can be renamed atomically.
pub fn beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    fs::create_dir_all(parent(path))?;
    tempfile::Builder::new().make_in(parent(path), |path| {
        access::file_options(mode).read(true).write(true).create_new(true).open(path)
    })
}

/// Syncs a temporary file and renames it to `path`. Fails if `path` exists.
pub fn keep_as(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    access::sync_folder(parent(path))
}

/// Syncs a temporary file and renames it to `path`, replacing any file there.
pub fn keep_over(mut file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    // On Windows, `persist` fails while any process is reading the old file.
    fs::rename(file.path(), path)?;
    file.disable_cleanup(true);
    access::sync_folder(parent(path))
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

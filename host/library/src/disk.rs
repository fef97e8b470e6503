//! Reading within a limit, and writing all of a file or none of it.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
    time::SystemTime,
};

use cas_api::Error;
use tempfile::NamedTempFile;

/// Changes whenever the file does.
pub type Stamp = Option<(u64, Option<SystemTime>, u64)>;

pub fn stamp(path: &Path) -> Stamp {
    let about = fs::metadata(path).ok()?;
    // A file that is replaced within one tick of the clock still gets another inode.
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(&about);
    #[cfg(not(unix))]
    let inode = 0;
    Some((about.len(), about.modified().ok(), inode))
}

pub fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>, Error> {
    let unreadable =
        |cause| Error::usage("file", format!("cannot read {}: {cause}", path.display()));
    let (file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
    if file.metadata().map_err(unreadable)?.len() > limit as u64
        || file.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)? > limit
    {
        return Err(too_large(path.display(), limit));
    }
    Ok(bytes)
}

pub fn too_large(what: impl std::fmt::Display, limit: usize) -> Error {
    let (size, unit) = if limit >= 1 << 20 { (limit >> 20, "MiB") } else { (limit >> 10, "KiB") };
    Error::refused("too-large", format!("{what} is larger than the limit of {size} {unit}"))
}

pub fn read_text(path: &Path, limit: usize) -> Result<String, Error> {
    String::from_utf8(read_bytes(path, limit)?)
        .map_err(|cause| Error::usage("file", format!("{} is not UTF-8: {cause}", path.display())))
}

/// Replaces the file, which keeps its mode. A link to it stays a link.
pub fn write_over(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    replace(path, bytes, 0o666)
}

/// As [`write_over`], for a file that nobody else may read at any moment.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    replace(path, bytes, 0o600)
}

fn replace(path: &Path, bytes: &[u8], mode: u32) -> Result<(), Error> {
    let write = || {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let file = beside(&real, bytes, mode)?;
        if let Ok(old) = fs::metadata(&real) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.persist(&real)?;
        sync_directory(&real)
    };
    write().map_err(unwritable(path))
}

/// Fails if the file is there.
pub fn write_new(path: &Path, bytes: &[u8], mode: u32) -> Result<(), Error> {
    let write = || {
        beside(path, bytes, mode)?.persist_noclobber(path)?;
        sync_directory(path)
    };
    write().map_err(unwritable(path))
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::failed("file", format!("cannot write {}: {cause}", path.display()))
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."))
}

#[cfg_attr(not(unix), allow(unused_variables, reason = "only Unix has modes"))]
fn beside(path: &Path, bytes: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    fs::create_dir_all(parent(path))?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    let mut file = builder.tempfile_in(parent(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all().map(|()| file)
}

fn sync_directory(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(parent(path))?.sync_all() } else { Ok(()) }
}

//! Reading and writing files, with errors that name the file.

use std::{fs::File, io, path::Path};

use cas_api::{Code, Error};
use cas_os::files;

/// Reads a file of at most `limit` bytes. It may be a pipe, such as a key passed by the shell.
pub fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>, Error> {
    let read = || match File::open(path)? {
        file if file.metadata()?.is_file() => files::read_open(file, limit),
        other => files::read_stream(other, limit),
    };
    read().map_err(|cause| match cause.kind() {
        io::ErrorKind::FileTooLarge => too_large(path.display(), limit),
        _ => Error::usage(Code::File, format!("cannot read {}: {cause}", path.display())),
    })
}

pub fn too_large(what: impl std::fmt::Display, limit: usize) -> Error {
    let why = format!("{what} is larger than the limit of {}", files::size(limit));
    Error::refused(Code::TooLarge, why)
}

pub fn read_text(path: &Path, limit: usize) -> Result<String, Error> {
    let bad = |cause| Error::usage(Code::File, format!("{} is not UTF-8: {cause}", path.display()));
    String::from_utf8(read_bytes(path, limit)?).map_err(bad)
}

/// Replaces a file's content and keeps its mode. A symlink to the file stays a symlink.
pub fn write_over(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    files::replace(path, bytes, 0o666).map_err(unwritable(path))
}

/// Like [`write_over`], for a file that other users must never be able to read, even briefly.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    files::replace(path, bytes, 0o600).map_err(unwritable(path))
}

/// Creates a file, and fails if it already exists.
pub fn write_new(path: &Path, bytes: &[u8], mode: u32) -> Result<(), Error> {
    files::write_new(path, bytes, mode).map_err(unwritable(path))
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<(), Error> {
    write_over(path, &serde_json::to_vec(value).map_err(|cause| Error::failed(Code::Bug, cause))?)
}

/// Creates a lock file, and blocks until it is locked.
pub fn lock(path: &Path) -> Result<File, Error> {
    File::create(path).and_then(|file| file.lock().map(|()| file)).map_err(unwritable(path))
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::failed(Code::File, format!("cannot write {}: {cause}", path.display()))
}

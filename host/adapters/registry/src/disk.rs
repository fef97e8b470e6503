//! Files, with errors that name them.

use std::{fs::File, io, path::Path};

use cas_api::{Code, Error};
use cas_os::files;

/// It may be a pipe, as a key that a shell hands over is.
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
    Error::refused(
        Code::TooLarge,
        format!("{what} is larger than the limit of {}", files::size(limit)),
    )
}

pub fn read_text(path: &Path, limit: usize) -> Result<String, Error> {
    String::from_utf8(read_bytes(path, limit)?).map_err(|cause| {
        Error::usage(Code::File, format!("{} is not UTF-8: {cause}", path.display()))
    })
}

/// Replaces the file, which keeps its mode. A link to it stays a link.
pub fn write_over(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    files::replace(path, bytes, 0o666).map_err(unwritable(path))
}

/// As [`write_over`], for a file that nobody else may read at any moment.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    files::replace(path, bytes, 0o600).map_err(unwritable(path))
}

/// Fails if the file is there.
pub fn write_new(path: &Path, bytes: &[u8], mode: u32) -> Result<(), Error> {
    files::write_new(path, bytes, mode).map_err(unwritable(path))
}

pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::failed(Code::File, format!("cannot write {}: {cause}", path.display()))
}

//! Reads and writes the user's files for tabs, through the policy and with a checkpoint.

use std::{
    fmt::Display,
    fs::File,
    io,
    io::Read as _,
    path::{Path, PathBuf},
};

use cas_api::{Code, Error, MAX_TEXT_BYTES};
use cas_checkpoint::{Change, Direction};
use cas_os::{encoding, encoding::Encoding};
use cas_ports::Disk;

use crate::{checkpoint_store::CheckpointStore, contracts};

/// The most files that are listed of a project, for completion and to look names up.
pub const MOST_LISTED_FILES: usize = 50_000;

/// The user's files, and the checkpoints that keep what a write replaces.
#[derive(Clone, Copy)]
pub struct UserFiles<'f> {
    pub disk: &'f dyn Disk,
    pub checkpoints: &'f CheckpointStore,
}

fn cannot(verb: &str, what: impl Display, cause: impl Display) -> Error {
    Error::failed(Code::File, format!("cannot {verb} {what}: {cause}"))
}

/// Reads text for a tab or a prompt, and stops as soon as it is past the limit.
pub fn read_text(source: impl io::Read, what: impl Display) -> Result<String, Error> {
    let mut bytes = Vec::new();
    let read = source.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|cause| cannot("read", &what, cause))?;
    contracts::check_size(bytes.len(), &what)?;
    let bytes = encoding::decode(bytes).0;
    let why = format_args!("{what} is binary, or not UTF-8: it has a NUL byte");
    Code::IsText.require(!bytes.contains(&0), why)?;
    String::from_utf8(bytes)
        .map_err(|cause| Error::failed(Code::IsText, format!("{what} is not UTF-8 text: {cause}")))
}

/// Removes a file, or fails if it no longer holds `old`. A checkpoint keeps that text.
pub fn remove(files: UserFiles, real: &Path, old: &str) -> Result<(), Error> {
    let failed = |cause| cannot("remove", real.display(), cause);
    let kept = files.checkpoints.keep(&encoding_of(real).encode(old.as_bytes())).map_err(failed)?;
    let creation = Change { path: real.into(), before: None, after: Some(kept) };
    files.disk.admit_write(real)?;
    files.checkpoints.restore(vec![creation], Direction::Undo, &|_| Ok(())).map_err(failed)?;
    Code::FileUnchanged
        .require(!real.exists(), format_args!("{} could not be removed", real.display()))
}

/// Fails if a link has replaced part of a tab's real path, since it could lead to any other file.
pub fn require_unmoved(path: &Path) -> Result<(), Error> {
    let why = format_args!("{} has become a link", path.display());
    Code::FileUnchanged.require(path.ancestors().all(|step| !step.is_symlink()), why)
}

/// Reads the file that a tab is bound to, through the policy. Fails if a link has replaced it.
pub fn read_bound(disk: &dyn Disk, path: &Path) -> Result<String, Error> {
    require_unmoved(path)?;
    Ok(read_through(disk, path)?.1)
}

/// Makes a file hold `new`, or fails if it no longer holds `old`.
pub fn swap(files: UserFiles, real: &Path, old: &str, new: &str) -> Result<(), Error> {
    let encoding = encoding_of(real);
    let [old, new] = [old, new].map(|text| encoding.encode(text.as_bytes()));
    let (old, new) = (&*old, &*new);
    let write = || {
        let why = format_args!("{} has just been changed by another program", real.display());
        Code::FileUnchanged.require(files.disk.swap(real, old, new)?, why)
    };
    let failed = |cause| cannot("write", real.display(), cause);
    files.checkpoints.write(None, (real, Some(old), new), write).map_err(failed)?
}

pub fn open_regular(disk: &dyn Disk, path: &Path) -> Result<(PathBuf, File), Error> {
    let (path, file) = disk.open(path)?;
    require_regular(file.metadata().is_ok_and(|about| about.is_file()), &path)?;
    Ok((path, file))
}

pub fn read_through(disk: &dyn Disk, path: &Path) -> Result<(PathBuf, String), Error> {
    let (path, file) = open_regular(disk, path)?;
    read_text(file, path.display()).map(|text| (path, text))
}

/// Reads a file without asking the policy. Use the text only to compare, and never pass it on.
pub fn read_file(path: &Path) -> Result<String, Error> {
    // Opening a pipe or a device could wait for ever.
    require_regular(path.is_file(), path)?;
    let file = File::open(path).map_err(|cause| cannot("open", path.display(), cause))?;
    read_text(file, path.display())
}

pub fn require_regular(is_regular: bool, path: &Path) -> Result<(), Error> {
    Code::IsText.require(is_regular, format_args!("{} is not a regular file", path.display()))
}

pub fn encoding_of(path: &Path) -> Encoding {
    Encoding::of(&first_bytes(path, 2))
}

/// Reads the start of a regular file, only to detect its type. The policy is not asked.
pub fn start_of(path: &Path, bytes: usize) -> Vec<u8> {
    encoding::decode_start(first_bytes(path, bytes))
}

fn first_bytes(path: &Path, bytes: usize) -> Vec<u8> {
    let mut start = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(bytes as u64).read_to_end(&mut start));
    }
    start
}

/// Resolves a path as people type it, or as a terminal pastes it for a file that is dropped on it.
pub fn typed_path(disk: &dyn Disk, directory: &Path, typed: &str) -> PathBuf {
    let place = |text: &str| match text.strip_prefix("~/") {
        Some(rest) => disk.home().join(rest),
        None => directory.join(text),
    };
    let literal = place(typed);
    let typed = typed.strip_prefix('@').unwrap_or(typed);
    match shlex::split(typed).as_deref() {
        _ if literal.exists() => literal,
        Some([unquoted]) if cas_os::process::ESCAPES_PATHS || typed.starts_with('"') => {
            place(unquoted)
        }
        _ => place(typed),
    }
}

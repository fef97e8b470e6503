//! Race-free access to a canonical path that has already been checked. No symlink is followed, so a
//! call reaches the checked file or fails, even if files were moved after the check.

#[path = "swap.rs"]
mod swap;

use std::{
    ffi::{CStr, OsStr},
    fs::File,
    io::{self, Write},
    os::fd::AsRawFd,
    path::{Path, PathBuf},
};

use rustix::{
    fs::{
        AtFlags, Dir, FileType, Mode, OFlags, RawMode, chmodat, fchmod, linkat, mkdirat, openat,
        renameat, statat, symlinkat, unlinkat,
    },
    io::Errno,
};

use crate::{Entry, signals::uninterrupted};

const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);
/// `O_PATH` is needed because a parent directory may allow traversal but not listing.
#[cfg(target_os = "linux")]
const PASSING: OFlags = NO_LINK.union(OFlags::DIRECTORY).union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const PASSING: OFlags = NO_LINK.union(OFlags::DIRECTORY);

/// Opens a file or a directory for reading, without following any symlink.
pub fn open(real: &Path) -> io::Result<File> {
    match real.parent().zip(real.file_name()) {
        Some((parent, name)) => Folder::open(parent, false)?.read(name),
        None => File::open(real),
    }
}

/// Returns a path that refers to this file while it is open, for a library that takes only paths.
pub fn pinned(file: &File, _opened_as: &Path) -> PathBuf {
    format!("/dev/fd/{}", file.as_raw_fd()).into()
}

/// Opens a checked folder, and calls `work` with its [`pinned`] path.
pub fn with_pinned<T>(real: &Path, work: impl FnOnce(&Path) -> T) -> io::Result<T> {
    let held = open(real)?;
    Ok(work(&pinned(&held, real)))
}

/// Lists a folder's entries, in no particular order.
pub fn entries(real: &Path) -> io::Result<impl Iterator<Item = io::Result<Entry>>> {
    let folder = open(real)?;
    let describe = |folder: &File, name: &CStr| {
        let about = statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let kind = match FileType::from_raw_mode(about.st_mode) {
            FileType::RegularFile => "file",
            FileType::Directory => "folder",
            FileType::Symlink => "link",
            _ => "other",
        };
        let (name, size) = (name.to_string_lossy().into_owned(), about.st_size as u64);
        Some(Entry { name, kind, size }).filter(|entry| !matches!(&*entry.name, "." | ".."))
    };
    Ok(Dir::read_from(&folder)?.filter_map(move |entry| {
        entry.map(|entry| describe(&folder, entry.file_name())).map_err(Into::into).transpose()
    }))
}

/// An open directory. It refers to the same directory even if that is moved.
pub struct Folder(File);

impl Folder {
    /// Opens a directory without following symlinks. With `make`, creates any that are missing.
    pub fn open(real: &Path, make: bool) -> io::Result<Self> {
        let mut folder = File::open("/")?;
        for step in real.components() {
            let enter = || openat(&folder, step.as_os_str(), PASSING, Mode::empty());
            let entered = match enter() {
                Err(Errno::NOENT) if make => {
                    let made = mkdirat(&folder, step.as_os_str(), Mode::from_raw_mode(0o777));
                    enter().map_err(|cause| made.err().unwrap_or(cause))
                }
                entered => entered,
            };
            folder = entered?.into();
        }
        Ok(Self(folder))
    }

    pub fn read(&self, name: &OsStr) -> io::Result<File> {
        self.open_file(name, OFlags::RDONLY)
    }

    /// Opens a file, waiting briefly if another cas process holds a lease on it.
    fn open_file(&self, name: &OsStr, flags: OFlags) -> io::Result<File> {
        swap::patiently(swap::LONGEST_WAIT, || {
            Ok(openat(&self.0, name, NO_LINK | flags, Mode::empty())?.into())
        })
    }

    /// Creates, writes and syncs a file, and removes it on failure. Fails if the name exists.
    pub fn create(&self, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
        let flags = NO_LINK | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        uninterrupted(|| {
            let mut file = File::from(openat(&self.0, name, flags, Mode::from_raw_mode(0o666))?);
            let written = file.write_all(bytes).and_then(|()| file.sync_all());
            written.inspect_err(|_| _ = self.remove(name))
        })?;
        self.sync()
    }

    /// Syncs the folder's entries to disk. Does nothing if the folder cannot be read.
    fn sync(&self) -> io::Result<()> {
        self.read(".".as_ref()).map_or(Ok(()), |folder| folder.sync_all())
    }

    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(unlinkat(&self.0, name, AtFlags::empty())?)
    }

    /// Removes a subfolder. Fails unless it is empty.
    pub fn remove_folder(&self, name: &OsStr) -> io::Result<()> {
        Ok(unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }

    pub fn set_mode(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        let mode = Mode::from_raw_mode(mode as RawMode);
        match self.read(name) {
            // An unreadable file cannot be opened first. A symlink would give another error.
            Err(closed) if closed.kind() == io::ErrorKind::PermissionDenied => {
                Ok(chmodat(&self.0, name, mode, AtFlags::empty())?)
            }
            file => Ok(fchmod(file?, mode)?),
        }
    }

    pub fn make_link(&self, name: &OsStr, target: &OsStr) -> io::Result<()> {
        Ok(symlinkat(target, &self.0, name)?)
    }

    /// Creates `new` in `other` as a hard link to the file.
    pub fn link_to(&self, name: &OsStr, other: &Self, new: &OsStr) -> io::Result<()> {
        Ok(linkat(&self.0, name, &other.0, new, AtFlags::empty())?)
    }

    pub fn move_to(&self, name: &OsStr, other: &Self, new: &OsStr) -> io::Result<()> {
        Ok(renameat(&self.0, name, &other.0, new)?)
    }

    /// Atomically creates or replaces a file with what `fill` writes. It does not sync.
    pub fn put(
        &self,
        name: &OsStr,
        mode: Option<u32>,
        fill: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<()> {
        let beside = format!(".cas-{:016x}", fastrand::u64(..));
        let flags = NO_LINK | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        // Keep the file private until it has its final mode.
        let first = Mode::from_raw_mode(if mode.is_some() { 0o600 } else { 0o666 });
        uninterrupted(|| {
            let file = File::from(openat(&self.0, &beside, flags, first)?);
            let finish = || {
                fill(&file)?;
                let old = self.read(name).and_then(|old| old.metadata());
                old.iter().for_each(|old| crate::access::copy_owner(old, &file));
                mode.map_or(Ok(()), |mode| fchmod(&file, Mode::from_raw_mode(mode as RawMode)))?;
                self.move_to(beside.as_ref(), self, name)
            };
            finish().inspect_err(|_| _ = self.remove(beside.as_ref()))
        })
    }

    /// Overwrites a file in place, keeping its inode and metadata, or creates it if it is missing.
    pub fn replace(&self, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
        /// The old content is kept in memory, to be restored if the write fails.
        const MOST_OLD_BYTES: usize = 1 << 30;
        let old = match self.read(name) {
            Err(missing) if missing.kind() == io::ErrorKind::NotFound => {
                return self.create(name, bytes);
            }
            file => crate::files::read_open(file?, MOST_OLD_BYTES)?,
        };
        let busy = || io::Error::other("another program is writing to it");
        self.swap(name, &old, bytes)?.ok_or_else(busy)?.sync_all()
    }
}

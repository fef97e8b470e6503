//! Opening a real path that has been checked. No link is followed, so it is the checked file or none,
//! whatever has been moved in between.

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
/// A directory on the way may allow passing through and not listing.
#[cfg(target_os = "linux")]
const PASSING: OFlags = NO_LINK.union(OFlags::DIRECTORY).union(OFlags::PATH);
#[cfg(not(target_os = "linux"))]
const PASSING: OFlags = NO_LINK.union(OFlags::DIRECTORY);

/// A file or a directory, to read.
pub fn open(real: &Path) -> io::Result<File> {
    match real.parent().zip(real.file_name()) {
        Some((parent, name)) => Folder::open(parent, false)?.read(name),
        None => File::open(real),
    }
}

/// A path that means this very file for as long as it is open, for a library that takes only paths.
pub fn pinned(file: &File, _opened_as: &Path) -> PathBuf {
    format!("/dev/fd/{}", file.as_raw_fd()).into()
}

/// As [`pinned`], for a checked folder that is not open yet.
pub fn with_pinned<T>(real: &Path, work: impl FnOnce(&Path) -> T) -> io::Result<T> {
    let held = open(real)?;
    Ok(work(&pinned(&held, real)))
}

/// In no order.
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

/// It stays the same directory, wherever that is moved to.
pub struct Folder(File);

impl Folder {
    /// With `make`, the directories that are missing are made.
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

    /// It waits for the moment that another cas takes to change the file.
    fn open_file(&self, name: &OsStr, flags: OFlags) -> io::Result<File> {
        swap::patiently(swap::LONGEST_WAIT, || {
            Ok(openat(&self.0, name, NO_LINK | flags, Mode::empty())?.into())
        })
    }

    /// Makes a file that is whole and on the disk, or none. Fails if the name is taken.
    pub fn create(&self, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
        let flags = NO_LINK | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        uninterrupted(|| {
            let mut file = File::from(openat(&self.0, name, flags, Mode::from_raw_mode(0o666))?);
            let written = file.write_all(bytes).and_then(|()| file.sync_all());
            written.inspect_err(|_| _ = self.remove(name))
        })?;
        self.sync()
    }

    /// Makes its new and changed names last. A folder that cannot be listed cannot be flushed.
    fn sync(&self) -> io::Result<()> {
        self.read(".".as_ref()).map_or(Ok(()), |folder| folder.sync_all())
    }

    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(unlinkat(&self.0, name, AtFlags::empty())?)
    }

    /// Fails unless it is empty.
    pub fn remove_folder(&self, name: &OsStr) -> io::Result<()> {
        Ok(unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }

    pub fn set_mode(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        let mode = Mode::from_raw_mode(mode as RawMode);
        match self.read(name) {
            // A link gives another error, and what may not be read cannot be opened first.
            Err(closed) if closed.kind() == io::ErrorKind::PermissionDenied => {
                Ok(chmodat(&self.0, name, mode, AtFlags::empty())?)
            }
            file => Ok(fchmod(file?, mode)?),
        }
    }

    pub fn make_link(&self, name: &OsStr, target: &OsStr) -> io::Result<()> {
        Ok(symlinkat(target, &self.0, name)?)
    }

    /// Gives the file a further name.
    pub fn link_to(&self, name: &OsStr, other: &Self, new: &OsStr) -> io::Result<()> {
        Ok(linkat(&self.0, name, &other.0, new, AtFlags::empty())?)
    }

    pub fn move_to(&self, name: &OsStr, other: &Self, new: &OsStr) -> io::Result<()> {
        Ok(renameat(&self.0, name, &other.0, new)?)
    }

    /// Puts a new file, which `fill` writes, in the place of any other. It is not flushed.
    pub fn put(
        &self,
        name: &OsStr,
        mode: Option<u32>,
        fill: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<()> {
        let beside = format!(".cas-{:016x}", fastrand::u64(..));
        let flags = NO_LINK | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        // Nobody else may open it before it has its own mode.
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

    /// Makes the file hold these bytes whatever it holds now, and keeps all else about it.
    pub fn replace(&self, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
        /// The old bytes are held, to be put back if the write fails.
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

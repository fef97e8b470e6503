use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Write},
    path::Path,
};

use rustix::{
    fs::{AtFlags, FileType, Mode, OFlags, fchmod, mkdirat, openat, renameat, statat, unlinkat},
    io::Errno,
};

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
        Ok(openat(&self.0, name, NO_LINK | OFlags::RDONLY, Mode::empty())?.into())
    }

    /// Fails if the name is taken.
    pub fn create(&self, name: &OsStr) -> io::Result<File> {
        let flags = NO_LINK | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        Ok(openat(&self.0, name, flags, Mode::from_raw_mode(0o666))?.into())
    }

    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(unlinkat(&self.0, name, AtFlags::empty())?)
    }

    /// The file has its old bytes or its new ones at every moment, and keeps its mode.
    pub fn replace(&self, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
        let mode = match statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(old) if FileType::from_raw_mode(old.st_mode) != FileType::RegularFile => {
                return Err(io::Error::other("it is not a regular file"));
            }
            Ok(old) if old.st_mode & 0o222 == 0 => return Err(io::Error::other("it is read-only")),
            old => old.ok().map(|old| Mode::from_raw_mode(old.st_mode)),
        };
        let beside = format!(".cas-{:016x}", fastrand::u64(..));
        let mut file = self.create(beside.as_ref())?;
        let mut write = || {
            mode.map_or(Ok(()), |mode| fchmod(&file, mode))?;
            file.write_all(bytes)?;
            file.sync_all()?;
            Ok(renameat(&self.0, &beside, &self.0, name)?)
        };
        write().inspect_err(|_| _ = unlinkat(&self.0, &beside, AtFlags::empty()))
    }
}

//! Windows has no `openat`, so a symlink that appears after the permission check is followed.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read, Seek, Write},
    os::windows::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use crate::{Entry, files, spelling};

pub fn open(real: &Path) -> io::Result<File> {
    File::open(real)
}

pub fn pinned(_: &File, opened_as: &Path) -> PathBuf {
    opened_as.to_owned()
}

pub fn with_pinned<T>(real: &Path, work: impl FnOnce(&Path) -> T) -> io::Result<T> {
    Ok(work(real))
}

pub fn entries(real: &Path) -> io::Result<impl Iterator<Item = io::Result<Entry>>> {
    Ok(fs::read_dir(real)?.map(|entry| {
        let entry = entry?;
        let (name, about) = (entry.file_name().to_string_lossy().into_owned(), entry.metadata()?);
        let kind = match about.is_dir() {
            _ if about.is_symlink() => "link",
            true => "folder",
            false => "file",
        };
        Ok(Entry { name, kind, size: about.len() })
    }))
}

/// Its path has the `\\?\` prefix, which `tempfile` needs to rename a file with a long path.
pub struct Folder(PathBuf);

impl Folder {
    pub fn open(real: &Path, make: bool) -> io::Result<Self> {
        if make {
            fs::create_dir_all(real)?;
        }
        Ok(Self(spelling::with_prefix(real).unwrap_or_else(|| real.to_owned())))
    }

    pub fn read(&self, name: &OsStr) -> io::Result<File> {
        File::open(self.0.join(name))
    }

    pub fn create(&self, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
        files::write_new(&self.0.join(name), bytes, 0o666)
    }

    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_file(self.0.join(name))
    }

    pub fn remove_folder(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_dir(self.0.join(name))
    }

    pub fn set_mode(&self, _: &OsStr, _: u32) -> io::Result<()> {
        Ok(())
    }

    pub fn make_link(&self, name: &OsStr, target: &OsStr) -> io::Result<()> {
        match self.0.join(target).is_dir() {
            true => std::os::windows::fs::symlink_dir(target, self.0.join(name)),
            false => std::os::windows::fs::symlink_file(target, self.0.join(name)),
        }
    }

    pub fn link_to(&self, name: &OsStr, other: &Self, new: &OsStr) -> io::Result<()> {
        fs::hard_link(self.0.join(name), other.0.join(new))
    }

    pub fn move_to(&self, name: &OsStr, other: &Self, new: &OsStr) -> io::Result<()> {
        fs::rename(self.0.join(name), other.0.join(new))
    }

    pub fn put(
        &self,
        name: &OsStr,
        _: Option<u32>,
        fill: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<()> {
        let file = files::beside(&self.0.join(name), 0o666)?;
        fill(file.as_file())?;
        files::keep_over(file, &self.0.join(name))
    }

    /// The file is opened so that no other program can have it open for writing.
    pub fn swap(&self, name: &OsStr, old: &[u8], new: &[u8]) -> io::Result<Option<File>> {
        const SHARE_READING: u32 = 1;
        let mut options = File::options();
        let mut file =
            options.read(true).write(true).share_mode(SHARE_READING).open(self.0.join(name))?;
        let mut now = Vec::new();
        (&file).take(old.len() as u64 + 1).read_to_end(&mut now)?;
        if now != old {
            return Ok(None);
        }
        file.rewind()?;
        file.write_all(new)?;
        file.set_len(new.len() as u64).map(|()| Some(file))
    }

    pub fn replace(&self, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
        files::replace(&self.0.join(name), bytes, 0o666)
    }
}

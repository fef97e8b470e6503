//! With no way to open a file by its directory, a link that appears after the check is followed.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use crate::{Entry, files};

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

pub struct Folder(PathBuf);

impl Folder {
    pub fn open(real: &Path, make: bool) -> io::Result<Self> {
        if make {
            fs::create_dir_all(real)?;
        }
        Ok(Self(real.to_owned()))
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

    pub fn replace(&self, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
        files::replace(&self.0.join(name), bytes, 0o666)
    }
}

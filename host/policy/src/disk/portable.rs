//! With no way to open a file by its directory, a link that appears after the check is followed.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

pub fn open(real: &Path) -> io::Result<File> {
    File::open(real)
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

    pub fn create(&self, name: &OsStr) -> io::Result<File> {
        File::create_new(self.0.join(name))
    }

    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_file(self.0.join(name))
    }

    pub fn replace(&self, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(self.0.join(name))?;
        Ok(())
    }
}

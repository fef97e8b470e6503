//! The user's own files, as far as the policy lets cas reach them.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use cas_api::Error;

/// Each takes an absolute path, follows its links, and gives the real one. They block.
pub trait Disk: Send + Sync {
    fn open(&self, path: &Path) -> Result<(PathBuf, File), Error>;

    /// Makes the file hold these bytes whatever it holds now, and keeps all else about it.
    fn replace(&self, path: &Path, bytes: &[u8]) -> Result<PathBuf, Error>;

    /// `None` if the name is taken. It makes the folders above.
    fn create(&self, path: &Path, text: &str) -> Result<Option<PathBuf>, Error>;

    /// Makes the file hold `new` if it holds `old`, and returns whether it did. Its path must be a real
    /// one, and no link is followed.
    fn swap(&self, real: &Path, old: &[u8], new: &[u8]) -> Result<bool, Error>;

    /// Decides on a change that an undo is about to make at a real path, and logs it.
    fn admit_write(&self, real: &Path) -> Result<(), Error>;

    /// Up to `most` of the files under a directory that no ignore file excludes, as relative paths.
    fn list(&self, directory: &Path, most: usize) -> Result<Vec<String>, Error>;

    /// As `list`, with hidden files, links and every `.gitignore` too. Only those files exclude any.
    fn survey(&self, directory: &Path, most: usize) -> Result<Vec<String>, Error>;

    /// The user's home directory.
    fn home(&self) -> &Path;
}

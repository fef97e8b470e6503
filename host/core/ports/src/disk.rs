//! Access to the user's files, as far as the policy allows it.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use cas_api::Error;

/// Blocking file access. By default a method takes an absolute path and follows its symlinks.
pub trait Disk: Send + Sync {
    fn open(&self, path: &Path) -> Result<(PathBuf, File), Error>;

    /// Overwrites a file, keeping its metadata, and returns its real path.
    fn replace(&self, path: &Path, bytes: &[u8]) -> Result<PathBuf, Error>;

    /// Creates a file and its parent folders. Returns its real path, or `None` if it exists.
    fn create(&self, path: &Path, text: &str) -> Result<Option<PathBuf>, Error>;

    /// Writes `new` at a real path if it holds `old`, and says whether it did. Follows no symlink.
    fn swap(&self, real: &Path, old: &[u8], new: &[u8]) -> Result<bool, Error>;

    /// Checks and logs a write that an undo is about to make at a real path.
    fn admit_write(&self, real: &Path) -> Result<(), Error>;

    /// Lists up to `most` files under a directory as relative paths, skipping ignored ones.
    fn list(&self, directory: &Path, most: usize) -> Result<Vec<String>, Error>;

    /// Like `list`, plus hidden files, symlinks and every `.gitignore`. It obeys only `.gitignore`.
    fn survey(&self, directory: &Path, most: usize) -> Result<Vec<String>, Error>;

    fn home(&self) -> &Path;
}

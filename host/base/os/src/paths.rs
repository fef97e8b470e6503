//! One spelling for each path, so that paths can be compared, shown and given to other programs.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::spelling;
pub use crate::spelling::{as_created, with_slashes};

pub trait RealPath {
    /// Like [`Path::canonicalize`], but without the `\\?\` prefix that it adds on Windows.
    fn real_path(&self) -> io::Result<PathBuf>;
}

impl RealPath for Path {
    fn real_path(&self) -> io::Result<PathBuf> {
        spelling::real(self)
    }
}

/// Returns the name of `path` from `root`, or the whole path if it is elsewhere, [`with_slashes`].
pub fn relative(path: &Path, root: &Path) -> String {
    with_slashes(path.strip_prefix(root).unwrap_or(path))
}

//! How the system spells paths.

use std::{
    io,
    path::{Path, PathBuf},
};

pub fn real(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

/// Returns the path that the system would create for `path`. Windows drops a name's last dots.
pub fn as_created(path: PathBuf) -> PathBuf {
    path
}

/// Returns the path with `/` between its names, which is how plugins, models and Git split it.
pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

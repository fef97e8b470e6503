//! Canonical paths. A path is resolved and checked once, then [`cas_os::folder`] opens exactly it.

use std::path::{Component, Path, PathBuf};

use cas_os::{
    access::is_admin_owned,
    paths::{RealPath, as_created},
};

/// Resolves symlinks and `..`. Components that do not exist are kept by name, so that the
/// permission check can refuse a path without revealing whether it exists.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = path.real_path() {
        return real;
    }
    path.components().fold(PathBuf::new(), |mut real, step| {
        if step == Component::ParentDir {
            real.pop();
            return real;
        }
        real.push(step);
        real.real_path().unwrap_or_else(|_| as_created(real))
    })
}

/// Like [`resolve`], but leaves the path as it is if it has a symlink that root does not own. No
/// canonical path then matches it. Following a user's symlink would let them move a ceiling.
pub(crate) fn resolve_for_root(path: &Path) -> PathBuf {
    let is_user_s_link = |step: &Path| {
        step.symlink_metadata().is_ok_and(|it| it.is_symlink() && !is_admin_owned(&it))
    };
    if path.ancestors().any(is_user_s_link) { path.to_owned() } else { resolve(path) }
}

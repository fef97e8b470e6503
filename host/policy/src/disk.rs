//! Real paths. A path is resolved once and checked, and [`cas_os::folder`] then opens just that.

use std::path::{Component, Path, PathBuf};

use cas_os::access::is_administrator_s;

/// Follows links and `..` step by step. Where a step is missing it goes on by name, so that the
/// gate can refuse a path without telling whether it exists.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    path.components().fold(PathBuf::new(), |mut real, step| {
        if step == Component::ParentDir {
            real.pop();
            return real;
        }
        real.push(step);
        real.canonicalize().unwrap_or(real)
    })
}

/// Follows only root's links. A user's link would let them move a ceiling, so it stays in the path,
/// which then holds no real file.
pub(crate) fn resolve_for_root(path: &Path) -> PathBuf {
    let is_user_s_link = |step: &Path| {
        step.symlink_metadata().is_ok_and(|it| it.is_symlink() && !is_administrator_s(&it))
    };
    if path.ancestors().any(is_user_s_link) { path.to_owned() } else { resolve(path) }
}

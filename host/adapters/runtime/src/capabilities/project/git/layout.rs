//! Locates a checkout's Git directories. `gitrepository-layout(5)` describes the files.

use std::path::{Path, PathBuf};

use cas_policy::disk::resolve;

use super::{config, controls};

const LONGEST_POINTER: usize = 4096;

/// A working tree and its Git directories. All paths are canonical.
#[derive(Clone, Debug)]
pub struct Checkout {
    /// The top of the working tree.
    pub top: PathBuf,
    /// The Git directory with this checkout's index and `HEAD`.
    pub own: PathBuf,
    /// The Git directory with objects and configuration. It is `own` except in a linked worktree.
    pub common: PathBuf,
}

/// Reads a file that holds `prefix` and then a path, and returns that path in canonical form.
pub fn follow(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = cas_os::files::read_text(file, LONGEST_POINTER).ok()?;
    Some(resolve(&file.parent()?.join(text.strip_prefix(prefix)?.trim_end_matches(['\r', '\n']))))
}

impl Checkout {
    /// Returns the checkout whose `.git` is in `top`, wherever that `.git` points.
    pub fn at(top: &Path) -> Option<Self> {
        let marker = top.join(".git");
        let own = if marker.is_dir() { resolve(&marker) } else { follow(&marker, "gitdir: ")? };
        let common = follow(&own.join("commondir"), "").unwrap_or(own.clone());
        controls::is_store(&own).then(|| Self { top: top.into(), own, common })
    }

    /// Returns the checkout that Git finds from `project`, if commands may see it. They may not see
    /// one that contains the user's home, such as a dotfiles repository.
    pub fn around(project: &Path, home: &Path) -> Option<Self> {
        let found = project.ancestors().find_map(Self::at)?;
        let is_own = |path: &Path| path.metadata().is_ok_and(|it| cas_os::access::is_own(&it));
        let is_near = found.top == project || (!home.starts_with(&found.top) && is_own(&found.own));
        (is_near && !home.starts_with(&found.common) && found.is_acknowledged()).then_some(found)
    }

    /// Whether the Git directory is inside this checkout or points back to it. A `.git` file can
    /// name any of the user's repositories, and a project's file must not widen a right.
    fn is_acknowledged(&self) -> bool {
        if self.own.starts_with(&self.top) && self.common.starts_with(&self.top) {
            return true;
        } else if self.own != self.common {
            return self.own.parent() == Some(&self.common.join("worktrees"))
                && follow(&self.own.join("gitdir"), "") == Some(self.top.join(".git"));
        }
        let entries = config::read(&self.own.join("config"));
        let last = |key: &str| entries.iter().rfind(|entry| entry.key == key);
        match last("core.worktree") {
            Some(tree) => resolve(&self.own.join(&tree.value)) == self.top,
            // `git init --separate-git-dir` leaves no back link, but no other checkout owns it.
            None => {
                !self.own.file_name().is_some_and(controls::is_marker)
                    && last("core.bare").is_some_and(|bare| bare.value == "false")
            }
        }
    }

    pub fn config_files(&self) -> [PathBuf; 2] {
        [self.common.join("config"), self.own.join("config.worktree")]
    }
}

//! Where a checkout's repository is. `gitrepository-layout(5)` describes the files.

use std::path::{Path, PathBuf};

use cas_policy::disk::resolve;

use super::{config, controls};

const LONGEST_POINTER: usize = 4096;

/// The paths are real ones.
#[derive(Clone, Debug)]
pub struct Checkout {
    /// The top of the working tree.
    pub top: PathBuf,
    /// The folder with this checkout's index and `HEAD`.
    pub own: PathBuf,
    /// The folder with the objects and the configuration. It differs only for a linked worktree.
    pub common: PathBuf,
}

/// Where a file leads that has one path in it, after `prefix`.
pub fn follow(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = cas_os::files::read_text(file, LONGEST_POINTER).ok()?;
    Some(resolve(&file.parent()?.join(text.strip_prefix(prefix)?.trim_end_matches(['\r', '\n']))))
}

impl Checkout {
    /// The one whose `.git` is in `top`, wherever that leads.
    pub fn at(top: &Path) -> Option<Self> {
        let marker = top.join(".git");
        let own = if marker.is_dir() { resolve(&marker) } else { follow(&marker, "gitdir: ")? };
        let common = follow(&own.join("commondir"), "").unwrap_or(own.clone());
        controls::is_store(&own).then(|| Self { top: top.into(), own, common })
    }

    /// The one that Git finds from the project, if commands may be shown it. One that holds the
    /// user's home, as a repository of dotfiles does, would show them all of that.
    pub fn around(project: &Path, home: &Path) -> Option<Self> {
        let found = project.ancestors().find_map(Self::at)?;
        let is_own = |path: &Path| path.metadata().is_ok_and(|it| cas_os::access::is_own(&it));
        let is_near = found.top == project || (!home.starts_with(&found.top) && is_own(&found.own));
        (is_near && !home.starts_with(&found.common) && found.is_acknowledged()).then_some(found)
    }

    /// A `.git` file can name any repository of the user's, and a project's file must not widen a
    /// right. So a repository that lies elsewhere has to show that it belongs to this checkout.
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
            // `git init --separate-git-dir` leaves no way back. Such a folder is no other checkout's.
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

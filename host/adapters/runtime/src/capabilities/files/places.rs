//! Where a manifest's folders are on this machine, and what is outside all of them.

use std::path::{Path, PathBuf};

use cas_policy::{Policy, disk::resolve};

/// They hold this process's own variables and memory.
const SYSTEM: [&str; 3] = ["/proc", "/sys", "/dev"];

pub struct Places {
    /// What `~` stands for.
    pub home: PathBuf,
    /// Outside every grant.
    pub protected: Vec<PathBuf>,
    /// Gets a copy of each file that a plugin replaces.
    pub replaced: PathBuf,
}

impl Places {
    pub(crate) fn protected(&self, policy: &Policy) -> Vec<PathBuf> {
        let own = self.protected.iter().map(PathBuf::as_path).chain(policy.audit_folder());
        own.map(resolve).chain(SYSTEM.map(PathBuf::from)).collect()
    }

    pub(crate) fn expand(&self, path: &str, directory: &Path) -> PathBuf {
        Path::new(path).strip_prefix("~").map_or(directory.join(path), |rest| self.home.join(rest))
    }

    /// The real place of a manifest's folder, for a cas that runs in `directory`.
    pub fn folder(&self, name: &str, directory: &Path) -> PathBuf {
        let path = self.expand(name, &resolve(directory));
        // A link in a project is not the user's doing, so it moves no grant.
        let in_project = !name.starts_with('~') && Path::new(name).is_relative();
        if in_project { path.components().collect() } else { resolve(&path) }
    }
}

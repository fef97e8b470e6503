//! Resolves a manifest's folders on this machine, and lists the paths that no grant can reach.

use std::path::{Path, PathBuf};

use cas_policy::{Policy, disk::resolve};

/// Folders that are always protected, since they expose this process's environment and memory.
const SYSTEM: [&str; 3] = ["/proc", "/sys", "/dev"];

pub struct Places {
    /// The folder that `~` expands to.
    pub home: PathBuf,
    /// Paths that no plugin can reach, whatever it has been granted.
    pub protected: Vec<PathBuf>,
    /// The folder that keeps a backup of each file that a plugin overwrites.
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

    /// Resolves a manifest's folder name to a real path, for a cas that runs in `directory`.
    pub fn folder(&self, name: &str, directory: &Path) -> PathBuf {
        let path = self.expand(name, &resolve(directory));
        // Do not follow a project's symlinks: the user did not make them, so they move no grant.
        let in_project = !name.starts_with('~') && Path::new(name).is_relative();
        if in_project { path.components().collect() } else { resolve(&path) }
    }
}

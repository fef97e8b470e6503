//! Resolves a manifest's folders on this machine, and lists the paths that no grant can reach.

use std::path::{Path, PathBuf};

use cas_policy::{Policy, disk::resolve};
use cas_signing::USER_FOLDERS;

const CAS_HOME: &str = "$CAS_HOME";
/// Folders that are always protected, since they expose this process's environment and memory.
const SYSTEM: [&str; 3] = ["/proc", "/sys", "/dev"];

pub struct Places {
    /// The folder that `~` expands to.
    pub home: PathBuf,
    /// The folder that `$CAS_HOME` expands to.
    pub cas_home: PathBuf,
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

    /// Whether `real` is in one of the folders of cas's home that hold the user's own material.
    pub(crate) fn is_user_s_own(&self, real: &Path) -> bool {
        let own = resolve(&self.cas_home);
        let folders =
            USER_FOLDERS.iter().filter_map(|it| Path::new(it).strip_prefix(CAS_HOME).ok());
        folders.map(|name| own.join(name)).any(|folder| real.starts_with(folder))
    }

    pub(crate) fn expand(&self, path: &str, directory: &Path) -> PathBuf {
        let under =
            |start, folder: &Path| Some(folder.join(Path::new(path).strip_prefix(start).ok()?));
        under("~", &self.home).or(under(CAS_HOME, &self.cas_home)).unwrap_or(directory.join(path))
    }

    /// Resolves a manifest's folder name to a real path, for a cas that runs in `directory`.
    pub fn folder(&self, name: &str, directory: &Path) -> PathBuf {
        let path = self.expand(name, &resolve(directory));
        // Do not follow a project's symlinks: the user did not make them, so they move no grant.
        let in_project =
            !name.starts_with('~') && !name.starts_with(CAS_HOME) && Path::new(name).is_relative();
        if in_project { path.components().collect() } else { resolve(&path) }
    }
}

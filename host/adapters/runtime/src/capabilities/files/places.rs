//! Resolves a manifest's folders on this machine, and lists the paths that no grant can reach.

use std::path::{Path, PathBuf};

use cas_os::paths::RealPath;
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

    /// Returns what a `lend` entry names now, each as its path and its real path. `FOLDER/*ENDING` is
    /// each such file. `FOLDER/*/NAME` is each link to a folder that has that file.
    pub fn lent(&self, entry: &str, policy: &Policy) -> Vec<(PathBuf, PathBuf)> {
        let (start, pattern) =
            entry.split_once("/*").map_or((entry, None), |it| (it.0, Some(it.1)));
        let start = self.expand(start, &self.home);
        let inside = || start.read_dir().into_iter().flatten().flatten();
        let named: Vec<PathBuf> = match pattern {
            None => vec![start.clone()],
            Some(rest) if rest.starts_with('/') => {
                let links =
                    inside().filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink()));
                links.map(|it| it.path()).filter(|it| it.join(&rest[1..]).is_file()).collect()
            }
            Some(ending) => {
                let fits = |path: &Path| path.to_string_lossy().ends_with(ending);
                let all = inside().map(|it| it.path());
                all.filter(|it| fits(it) && fits(&resolve(it)) && it.is_file()).collect()
            }
        };
        let mut found =
            Vec::from_iter(named.into_iter().filter_map(|it| Some((it.real_path().ok()?, it))));
        if !found.is_empty() {
            let (home, protected) = (resolve(&self.home), self.protected(policy));
            found.retain(|(real, _)| {
                let is_own =
                    protected.iter().any(|it| real.starts_with(it)) && !self.is_user_s_own(real);
                !is_own && !protected.iter().chain([&home]).any(|it| it.starts_with(real))
            });
        }
        found.into_iter().map(|(real, path)| (path, real)).collect()
    }

    /// Expands `~` and `$CAS_HOME`, or else takes `path` as relative to `directory`.
    pub fn expand(&self, path: &str, directory: &Path) -> PathBuf {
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

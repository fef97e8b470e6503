//! Reports what access a finished run had at a path, to help explain its failure.

use std::path::{Path, PathBuf};

use cas_os::paths::RealPath;
use cas_ports::{Restriction, View};

use crate::{Access, Rules};

#[derive(Debug)]
pub struct RunView {
    pub rules: Rules,
    pub directory: PathBuf,
    /// The run's private home, and the user's home, which the run was probably looking for.
    pub homes: [PathBuf; 2],
}

impl View for RunView {
    fn at(&self, path: &Path) -> Option<(PathBuf, Restriction)> {
        let [own_home, home] = &self.homes;
        let in_home = path.strip_prefix("~").or(path.strip_prefix(own_home));
        let path = in_home.map_or(self.directory.join(path), |rest| home.join(rest));
        let (real, exists) = match path.real_path() {
            Ok(real) => (real, true),
            Err(_) => (path.ancestors().find_map(|folder| folder.real_path().ok())?, false),
        };
        // The run has its own folders at these paths, and on the way to each path that it can see.
        let is_own = ["/proc", "/dev", "/tmp"].iter().any(|it| real == Path::new(it))
            || real.starts_with("/proc")
            || real.parent().is_none();
        match self.rules.at(&real) {
            Access::Hidden if exists && !is_own => Some((real, Restriction::Hidden)),
            Access::Hidden if !is_own => Some((real, Restriction::ReadOnly)),
            Access::Read => Some((real, Restriction::ReadOnly)),
            _ => None,
        }
    }
}

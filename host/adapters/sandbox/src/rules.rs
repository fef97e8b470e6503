//! The rules for which paths a run may access. The longest match wins, and the default is hidden.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use cas_os::paths::RealPath;
use serde::{Deserialize, Serialize};

use crate::{caches::Overlay, paths};

/// Leads to the developer tools that are selected on macOS.
const XCODE_LINK: &str = "/var/db/xcode_select_link";
const SYSTEM: &[&str] = &[
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/usr",
    "/etc",
    "/sys/devices/system/cpu",
    "/nix/store",
    "/snap",
    "/opt/homebrew",
    "/home/linuxbrew/.linuxbrew",
    "/System",
    "/Library/Apple",
    "/Library/Frameworks",
    "/Library/Java/JavaVirtualMachines",
    "/Library/Perl",
    "/Library/Ruby",
    "/Library/Developer",
    "/Applications/Xcode.app",
    "/Applications/Xcode-beta.app",
    "/Library/Preferences/com.apple.dt.Xcode.plist",
    XCODE_LINK,
    "/var/select",
    "/var/db/timezone",
];
/// Paths inside the system directories that often hold personal data.
const PERSONAL: &[&str] =
    &["/etc/environment", "/usr/src", "/usr/local/src", "/System/Volumes/Data"];
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// Deep enough for `/etc/ssh/*_key` and `/etc/ssl/private`.
const PRIVATE_SCAN_DEPTH: usize = 2;

/// What a run may do at a path, ordered from least to most access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    /// The rules by real path, sorted so that a directory comes before its contents.
    #[serde(with = "paths")]
    paths: BTreeMap<PathBuf, Access>,
    /// The symlinks that lead to those paths, which the new root must recreate.
    #[serde(with = "paths")]
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
    /// Folders that get their own mount, so that they cannot be moved or removed.
    #[serde(with = "paths")]
    pinned: BTreeSet<PathBuf>,
    /// Maps a real path to the private copy that replaces it in the new root.
    #[serde(with = "paths")]
    pub(crate) stand_ins: BTreeMap<PathBuf, PathBuf>,
    /// The package caches to mount in the new root, on top of all else.
    pub(crate) overlays: Vec<Overlay>,
    /// The real folder that is mounted as `/tmp` in the new root.
    #[serde(with = "paths")]
    pub(crate) tmp: Option<PathBuf>,
}

impl Rules {
    /// Returns the rules that every program needs in order to start.
    pub fn system(network: bool) -> Self {
        let mut rules = Self::default();
        SYSTEM.iter().for_each(|path| rules.add(path.as_ref(), Access::Read));
        // The tools load frameworks from the rest of their Xcode, which can have any name.
        let tools = Path::new(XCODE_LINK).canonicalize().unwrap_or_default();
        if let Some(xcode) = tools.ancestors().find(|it| it.extension() == Some(OsStr::new("app")))
        {
            rules.add(xcode, Access::Read);
        }
        PERSONAL.iter().for_each(|path| rules.add(path.as_ref(), Access::Hidden));
        DEVICES.iter().for_each(|path| rules.add(path.as_ref(), Access::Write));
        if network {
            // Often a link into /run.
            rules.add("/etc/resolv.conf".as_ref(), Access::Read);
        }
        rules.hide_private("/etc".as_ref(), PRIVATE_SCAN_DEPTH);
        rules
    }

    /// Adds a rule, unless the path does not exist. Of two rules for one path, the stricter wins.
    pub fn add(&mut self, path: &Path, access: Access) {
        self.add_parts(path, access, |real| vec![real.to_owned()]);
    }

    /// Adds a rule for each path that `parts` returns for the real path. On Linux, a path that
    /// later becomes a symlink is not followed.
    pub fn add_parts(
        &mut self,
        path: &Path,
        access: Access,
        parts: impl Fn(&Path) -> Vec<PathBuf>,
    ) {
        let Ok(real) = path.real_path() else { return };
        let mut parts = parts(&real);
        parts.retain(|part| *part == real || part.real_path().is_ok_and(|again| again == *part));
        if access != Access::Hidden && !parts.is_empty() {
            self.note_links(path);
        }
        for part in parts {
            let entry = self.paths.entry(part).or_insert(access);
            *entry = access.min(*entry);
        }
    }

    /// Hides `path`, and removes every rule beneath it.
    pub fn protect(&mut self, path: &Path) {
        if let Ok(real) = path.real_path() {
            self.paths.retain(|allowed, _| !allowed.starts_with(&real));
            self.paths.insert(real, Access::Hidden);
        }
    }

    /// Hides the visible Unix sockets that outside programs listen on, from `/proc/net/unix`.
    pub(crate) fn hide_sockets(&mut self) {
        let listing = fs::read("/proc/net/unix").unwrap_or_default();
        let listing = String::from_utf8_lossy(&listing);
        let paths = listing.lines().filter_map(|line| line.find(" /").map(|at| &line[at + 1..]));
        for path in BTreeSet::from_iter(paths).into_iter().map(Path::new) {
            if self.allows(path) && !path.is_dir() {
                self.add(path, Access::Hidden);
            }
        }
    }

    /// Prevents a writable folder from being moved or removed.
    pub(crate) fn pin(&mut self, real: &Path) {
        if self.at(real) == Access::Write {
            self.paths.insert(real.to_owned(), Access::Write);
            self.pinned.insert(real.to_owned());
        }
    }

    pub(crate) fn allows(&self, path: &Path) -> bool {
        path.is_absolute() && path.real_path().is_ok_and(|real| self.at(&real) != Access::Hidden)
    }

    /// Yields (path, access, parent's access) where they differ or it is pinned, outermost first.
    pub(crate) fn changes(&self) -> impl Iterator<Item = (&Path, Access, Access)> {
        let around = |path: &Path| path.parent().map_or(Access::Hidden, |parent| self.at(parent));
        (self.paths.iter().map(move |(path, access)| (path.as_path(), *access, around(path))))
            .filter(|(path, access, around)| access != around || self.pinned.contains(*path))
    }

    pub(crate) fn at(&self, real: &Path) -> Access {
        real.ancestors().find_map(|path| self.paths.get(path)).copied().unwrap_or(Access::Hidden)
    }

    /// Records the symlinks along `path`. The path must resolve, or this might not terminate.
    fn note_links(&mut self, path: &Path) {
        for step in path.ancestors() {
            if let (Ok(target), Some(parent), Some(name)) =
                (step.read_link(), step.parent(), step.file_name())
                && let Ok(parent) = parent.real_path()
                && self.links.insert(parent.join(name), target.clone()).is_none()
            {
                self.note_links(&parent.join(target));
            }
        }
    }

    /// Hides files that are not world-readable, which matters when cas runs as root.
    fn hide_private(&mut self, directory: &Path, depth: usize) {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let Ok(about) = entry.metadata() else { continue };
            #[cfg(unix)]
            if std::os::unix::fs::MetadataExt::mode(&about) & 0o004 == 0 {
                self.add(&entry.path(), Access::Hidden);
                continue;
            }
            if about.is_dir() && depth > 1 {
                self.hide_private(&entry.path(), depth - 1);
            }
        }
    }
}

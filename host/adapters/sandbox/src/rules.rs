//! Which paths a run may see. The rule with the longest path decides, and the default is hidden.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::paths;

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
    "/Library/Frameworks",
    "/Library/Developer",
    "/Applications/Xcode.app",
    "/Applications/Xcode-beta.app",
    "/Library/Preferences/com.apple.dt.Xcode.plist",
    "/var/db/xcode_select_link",
    "/var/select",
    "/var/db/timezone",
];
/// Inside the system directories, but where people put their own things.
const PERSONAL: &[&str] =
    &["/etc/environment", "/usr/src", "/usr/local/src", "/System/Volumes/Data"];
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// Deep enough for `/etc/ssh/*_key` and `/etc/ssl/private`.
const PRIVATE_SCAN_DEPTH: usize = 2;

/// From least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    /// By real path, so a directory comes before what is in it.
    #[serde(with = "paths")]
    paths: BTreeMap<PathBuf, Access>,
    /// The symbolic links on the way to those paths, which a new root has to have as well.
    #[serde(with = "paths")]
    pub(crate) links: BTreeMap<PathBuf, PathBuf>,
    /// Each is a mount of its own, which cannot be moved or removed.
    #[serde(with = "paths")]
    pinned: BTreeSet<PathBuf>,
    /// Real paths, each with the private copy that a new root has in its place.
    #[serde(with = "paths")]
    pub(crate) stand_ins: BTreeMap<PathBuf, PathBuf>,
    /// The real folder that a new root has as `/tmp`.
    #[serde(with = "paths")]
    pub(crate) tmp: Option<PathBuf>,
}

impl Rules {
    /// What every program needs in order to start.
    pub fn system(network: bool) -> Self {
        let mut rules = Self::default();
        SYSTEM.iter().for_each(|path| rules.add(path.as_ref(), Access::Read));
        PERSONAL.iter().for_each(|path| rules.add(path.as_ref(), Access::Hidden));
        DEVICES.iter().for_each(|path| rules.add(path.as_ref(), Access::Write));
        if network {
            // Often a link into /run.
            rules.add("/etc/resolv.conf".as_ref(), Access::Read);
        }
        rules.hide_private("/etc".as_ref(), PRIVATE_SCAN_DEPTH);
        rules
    }

    /// A path that does not exist is skipped. Of two rules for one path the stricter stays.
    pub fn add(&mut self, path: &Path, access: Access) {
        self.add_parts(path, access, |real| vec![real.to_owned()]);
    }

    /// Adds what `parts` leaves of the real path. On Linux, one that becomes a link after this is
    /// not followed.
    pub fn add_parts(
        &mut self,
        path: &Path,
        access: Access,
        parts: impl Fn(&Path) -> Vec<PathBuf>,
    ) {
        let Ok(real) = path.canonicalize() else { return };
        let mut parts = parts(&real);
        parts.retain(|part| *part == real || part.canonicalize().is_ok_and(|again| again == *part));
        if access != Access::Hidden && !parts.is_empty() {
            self.note_links(path);
        }
        for part in parts {
            let entry = self.paths.entry(part).or_insert(access);
            *entry = access.min(*entry);
        }
    }

    /// Hides `path`, and takes back whatever was allowed beneath it.
    pub fn protect(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize() {
            self.paths.retain(|allowed, _| !allowed.starts_with(&real));
            self.paths.insert(real, Access::Hidden);
        }
    }

    /// Hides the sockets in sight at which a program outside listens, as Linux lists them.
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

    /// Keeps a writable folder in its place.
    pub(crate) fn pin(&mut self, real: &Path) {
        if self.at(real) == Access::Write {
            self.paths.insert(real.to_owned(), Access::Write);
            self.pinned.insert(real.to_owned());
        }
    }

    pub(crate) fn allows(&self, path: &Path) -> bool {
        path.is_absolute() && path.canonicalize().is_ok_and(|real| self.at(&real) != Access::Hidden)
    }

    /// The rules that differ from what surrounds them, with that, outermost first.
    pub(crate) fn changes(&self) -> impl Iterator<Item = (&Path, Access, Access)> {
        let around = |path: &Path| path.parent().map_or(Access::Hidden, |parent| self.at(parent));
        (self.paths.iter().map(move |(path, access)| (path.as_path(), *access, around(path))))
            .filter(|(path, access, around)| access != around || self.pinned.contains(*path))
    }

    pub(crate) fn at(&self, real: &Path) -> Access {
        real.ancestors().find_map(|path| self.paths.get(path)).copied().unwrap_or(Access::Hidden)
    }

    /// `path` resolves, so this ends.
    fn note_links(&mut self, path: &Path) {
        for step in path.ancestors() {
            if let (Ok(target), Some(parent), Some(name)) =
                (step.read_link(), step.parent(), step.file_name())
                && let Ok(parent) = parent.canonicalize()
                && self.links.insert(parent.join(name), target.clone()).is_none()
            {
                self.note_links(&parent.join(target));
            }
        }
    }

    /// Hides what not everybody may read, which matters when cas runs as root.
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

//! Scans the project before a command, for the paths that the sandbox must hide or make read-only.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use cas_os::{access, folder::open};
use cas_policy::disk::resolve;
use cas_ports::Subpaths;
use cas_text::secrets::{SNIFFED_BYTES, has_secret_name, is_secret, may_be_key};

use super::{
    git::{controls, layout::Checkout, programs},
    is_home_s_own,
};

/// The most secret files to track by an open handle. The folders of any others cannot be moved.
const MOST_MOVABLE_SECRETS: usize = 100;

/// The project that a program runs in, and what must be protected from the program there.
#[derive(Debug)]
pub struct ProjectAccess {
    pub root: PathBuf,
    /// The checkout that contains the project, if any.
    pub checkout: Option<Checkout>,
    pub home: PathBuf,
    /// The names of folders of downloads or build output, which are not searched for secrets.
    pub unsearched: Vec<String>,
    pub protected: Vec<PathBuf>,
    pub policies: Vec<PathBuf>,
    pub hides_secrets: bool,
    pub is_writable: bool,
}

/// Identifies a file by its folder's inode (or else path), its name, and its symlink target. This
/// survives moving a repository, and the user saving a configuration file meanwhile.
pub type Identity = (String, PathBuf, Option<PathBuf>);

/// The project's state before a program runs, which the sweep compares against afterwards.
#[derive(Debug, Default)]
pub struct ProjectSnapshot {
    pub controls: HashSet<Identity>,
    /// The text of each repository's configuration.
    pub settings: HashMap<Identity, String>,
    /// The steps of a stopped rebase or similar operation that would run a program.
    pub pending_steps: Vec<String>,
    /// The project's files that Git runs or includes, or would if they existed.
    pub programs: Vec<PathBuf>,
    /// The secret files whose folders may be moved, each held open so that it can be found again.
    pub movable: Vec<(PathBuf, File)>,
    /// The symlinks whose name makes their target secret, as (link, link text, canonical target).
    pub links: Vec<(PathBuf, PathBuf, PathBuf)>,
    /// The paths that need a mount, with their inodes. Replacing a file outside drops its mount.
    pub guarded: BTreeMap<PathBuf, Option<u64>>,
    pub secrets: Vec<PathBuf>,
    pub checkouts: Vec<Checkout>,
}

#[derive(Default)]
pub struct Found {
    pub secrets: Vec<PathBuf>,
    pub stores: Vec<PathBuf>,
    pub checkouts: Vec<Checkout>,
    /// The hidden entries of the user's home, if the project contains it.
    pub personal: Vec<PathBuf>,
    /// Folders that cannot be listed, and so may contain anything.
    pub closed: Vec<PathBuf>,
    /// Sockets, on which a program outside the sandbox may be listening.
    pub sockets: Vec<PathBuf>,
}

fn inode(path: &Path) -> Option<u64> {
    access::inode(&path.metadata().ok()?)
}

pub fn identity(path: &Path) -> Identity {
    let folder = path.parent().unwrap_or(path);
    let place = inode(folder).map_or(folder.display().to_string(), |inode| inode.to_string());
    (place, path.file_name().unwrap_or_default().into(), path.read_link().ok())
}

fn holds_key(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = open(path).and_then(|file| file.take(SNIFFED_BYTES as u64).read_to_end(&mut start));
    // Treat an unreadable file as secret, since a command could make it readable.
    read.is_err() || is_secret(path, &cas_os::encoding::decode_start(start))
}

/// Returns the controls of `stores`, plus those of `programs` that exist.
pub fn controls_of(stores: &[PathBuf], programs: &[PathBuf]) -> Vec<PathBuf> {
    let programs = programs.iter().filter(|path| path.symlink_metadata().is_ok()).cloned();
    let mut all =
        Vec::from_iter(stores.iter().flat_map(|it| controls::controls(it)).chain(programs));
    all.sort();
    all.dedup();
    all
}

impl ProjectAccess {
    /// Returns the top of the checkout that commands see, or the project's root if there is none.
    pub fn top(&self) -> &Path {
        self.checkout.as_ref().map_or(&self.root, |checkout| &checkout.top)
    }

    pub fn survey(&self) -> (Subpaths, ProjectSnapshot) {
        let Found { mut secrets, stores, checkouts, personal, closed, sockets } =
            self.walk(self.top(), self.hides_secrets);
        let programs = checkouts.iter().flat_map(|it| programs::of(it, &self.root, &self.home));
        let programs = Vec::from_iter(programs);
        let mut read_only = controls_of(&stores, &programs);
        let controls =
            read_only.iter().chain(&personal).chain(&closed).map(|it| identity(it)).collect();
        let text = |path: &PathBuf| Some((identity(path), controls::settings(path)?));
        let settings = read_only.iter().filter_map(text).collect();
        let pending_steps =
            stores.iter().flat_map(|it| controls::pending_steps(it)).flat_map(|it| it.1).collect();
        read_only.extend(self.policies.iter().cloned());

        let movable = secrets.iter().filter_map(|path| Some((path.clone(), open(path).ok()?)));
        let movable = Vec::from_iter(movable.take(MOST_MOVABLE_SECRETS));
        let link = |path: &PathBuf| Some((path.clone(), path.read_link().ok()?, resolve(path)));
        let is_only_sign = |real: &PathBuf| real.starts_with(self.top()) && !secrets.contains(real);
        let links = secrets.iter().filter_map(link).filter(|it| is_only_sign(&it.2)).collect();
        // A symlink may point anywhere. Hide its target only if that is in the project.
        secrets.extend(personal.into_iter().chain(closed));
        secrets.retain(|path| resolve(path).starts_with(self.top()) && resolve(path) != self.root);
        let guarded =
            secrets.iter().chain(&read_only).map(|path| (path.clone(), inode(path))).collect();

        // Pin the parents of files tracked only by path, or moving one would lose track of them.
        let fixed = secrets.iter().filter(|path| movable.iter().all(|it| it.0 != **path));
        let fixed = Vec::from_iter(fixed.chain(&self.policies).map(|path| resolve(path)));
        let above = fixed.iter().flat_map(|path| path.ancestors().skip(1));
        // Pin a submodule's Git directory inside the Git directory that contains it.
        let is_in_store = |path: &&Path| stores.iter().any(|store| path.starts_with(store));
        let in_stores = stores.iter().flat_map(|store| store.ancestors().take_while(is_in_store));
        // Moving a submodule must rewrite its read-only `.git` file, so make the whole move fail.
        let linked = stores.iter().filter(|it| it.is_file()).filter_map(|marker| marker.parent());
        let pinned = in_stores.chain(linked).chain(above).map(resolve);
        let pinned = Vec::from_iter(pinned.filter(|it| it.is_dir()));
        read_only
            .extend(stores.into_iter().filter(|it| controls::is_other_worktree(it, &self.root)));

        let subpaths =
            Subpaths { hidden: secrets.clone(), sockets, read_only, pinned, ..Subpaths::default() };
        let known = ProjectSnapshot {
            controls,
            settings,
            pending_steps,
            links,
            programs,
            movable,
            guarded,
            secrets,
            checkouts,
        };
        (subpaths, known)
    }

    pub fn walk(&self, start: &Path, wants_secrets: bool) -> Found {
        let (mut found, mut waiting) = (Found::default(), vec![(start.to_owned(), wants_secrets)]);
        if let Some(checkout) = &self.checkout {
            found.stores.extend(controls::with_nested(&checkout.common));
            found.checkouts.push(checkout.clone());
        }
        while let Some((folder, wants_secrets)) = waiting.pop() {
            let Ok(entries) = fs::read_dir(&folder) else {
                found.closed.push(folder);
                continue;
            };
            for entry in entries.flatten() {
                let (path, name, Ok(kind)) = (entry.path(), entry.file_name(), entry.file_type())
                else {
                    continue;
                };
                if self.protected.contains(&path) {
                    continue;
                } else if controls::is_marker(&name) {
                    found.add_checkout(&folder, &path, start);
                } else if folder == self.home && is_home_s_own(&path, &self.home, &self.root) {
                    found.personal.push(path);
                } else if kind.is_dir() {
                    let is_searched = self.unsearched.iter().all(|it| name != **it);
                    waiting.push((path, wants_secrets && is_searched));
                } else if name == "HEAD" && controls::is_store(&folder) {
                    found.stores.push(folder.clone());
                } else if access::is_socket(kind) {
                    found.sockets.push(path);
                } else if wants_secrets
                    && (has_secret_name(&path)
                        || (kind.is_file() && may_be_key(&path) && holds_key(&path)))
                {
                    found.secrets.push(path);
                }
            }
        }
        // A folder may be listable but not enterable, and then nothing can be mounted inside it.
        for path in found.secrets.iter().chain(&found.stores).chain(&found.closed.clone()) {
            let reachable = path.ancestors().find(|it| it.symlink_metadata().is_ok());
            let is_shut =
                |folder: &&Path| folder != path && folder.join(".").symlink_metadata().is_err();
            found.closed.extend(reachable.filter(is_shut).map(Path::to_owned));
        }
        found.closed.retain(|path| path.symlink_metadata().is_ok());
        found.closed.sort();
        found.closed.dedup();
        found.stores.sort();
        found.stores.dedup();
        found
    }
}

impl Found {
    /// Adds `marker`, the `.git` in `top`. The checkout counts only if its repository is visible.
    fn add_checkout(&mut self, top: &Path, marker: &Path, start: &Path) {
        match marker.is_symlink() {
            true => self.stores.push(marker.into()),
            false => self.stores.extend(controls::with_nested(marker)),
        }
        let is_in_sight = |checkout: &Checkout| {
            let outer = self.checkouts.first().map(|outer| &*outer.common);
            outer.into_iter().chain([start]).any(|place| checkout.common.starts_with(place))
        };
        let is_new = self.checkouts.first().is_none_or(|outer| outer.top != top);
        let checkout = is_new.then(|| Checkout::at(top)).flatten().filter(is_in_sight);
        self.checkouts.extend(checkout);
    }
}

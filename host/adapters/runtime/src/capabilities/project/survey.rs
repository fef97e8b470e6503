//! What a command must be kept from inside the project.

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

/// Each of these is held open during a command. The folders of any further ones cannot be moved.
const MOST_MOVABLE_SECRETS: usize = 100;

#[derive(Debug)]
pub struct ProjectAccess {
    pub root: PathBuf,
    /// The checkout that is or holds the project.
    pub checkout: Option<Checkout>,
    pub home: PathBuf,
    /// The names of folders that hold only what was downloaded or built.
    pub unsearched: Vec<String>,
    pub protected: Vec<PathBuf>,
    pub policies: Vec<PathBuf>,
    pub hides_secrets: bool,
    pub is_writable: bool,
}

/// A folder's inode or else its path, a name in it, and where that leads if it is a link. So a moved
/// repository is still known, and so is a configuration that the user has saved meanwhile.
pub type Identity = (String, PathBuf, Option<PathBuf>);

/// The project at one moment.
#[derive(Debug, Default)]
pub struct Known {
    pub controls: HashSet<Identity>,
    /// The text of each repository's configuration.
    pub settings: HashMap<Identity, String>,
    /// The programs that going on with a stopped rebase or the like would run.
    pub pending_steps: Vec<String>,
    /// The project's files that Git runs or obeys, and those that it would if they were there.
    pub programs: Vec<PathBuf>,
    /// The secrets whose folders may be moved, each held open so that it can be found again.
    pub movable: Vec<(PathBuf, File)>,
    /// The links that make a secret of another file, each with its text and where that leads.
    pub links: Vec<(PathBuf, PathBuf, PathBuf)>,
    /// What has to be a mount, and its inode. A mount goes when its file is replaced from outside.
    pub guarded: BTreeMap<PathBuf, Option<u64>>,
    pub secrets: Vec<PathBuf>,
    pub checkouts: Vec<Checkout>,
}

#[derive(Default)]
pub struct Found {
    pub secrets: Vec<PathBuf>,
    pub stores: Vec<PathBuf>,
    pub checkouts: Vec<Checkout>,
    /// The hidden names in the user's home.
    pub personal: Vec<PathBuf>,
    /// Folders that cannot be listed, and so may hold anything.
    pub closed: Vec<PathBuf>,
    /// Sockets, behind which a program outside the sandbox may listen.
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
    // A command could make it readable.
    read.is_err() || is_secret(path, &cas_os::encoding::decode_start(start))
}

/// The controls of the stores, and those of the `programs` that are there.
pub fn controls_of(stores: &[PathBuf], programs: &[PathBuf]) -> Vec<PathBuf> {
    let programs = programs.iter().filter(|path| path.symlink_metadata().is_ok()).cloned();
    let mut all =
        Vec::from_iter(stores.iter().flat_map(|it| controls::controls(it)).chain(programs));
    all.sort();
    all.dedup();
    all
}

impl ProjectAccess {
    /// The top of all that commands see of the project's repository.
    pub fn top(&self) -> &Path {
        self.checkout.as_ref().map_or(&self.root, |checkout| &checkout.top)
    }

    pub fn survey(&self) -> (Subpaths, Known) {
        let Found { mut secrets, stores, checkouts, personal, closed, sockets } =
            self.walk(self.top(), self.hides_secrets);
        let programs = checkouts.iter().flat_map(|it| programs::of(it, &self.root, &self.home));
        let programs = Vec::from_iter(programs);
        let mut read_only = controls_of(&stores, &programs);
        let controls =
            read_only.iter().chain(&personal).chain(&closed).map(|it| identity(it)).collect();
        let settings = read_only
            .iter()
            .filter_map(|it| Some((identity(it), controls::settings(it)?)))
            .collect();
        let pending_steps =
            stores.iter().flat_map(|it| controls::pending_steps(it)).flat_map(|it| it.1).collect();
        read_only.extend(self.policies.iter().cloned());

        let movable = secrets.iter().filter_map(|path| Some((path.clone(), open(path).ok()?)));
        let movable = Vec::from_iter(movable.take(MOST_MOVABLE_SECRETS));
        let link = |path: &PathBuf| Some((path.clone(), path.read_link().ok()?, resolve(path)));
        let is_only_sign = |real: &PathBuf| real.starts_with(self.top()) && !secrets.contains(real);
        let links = secrets.iter().filter_map(link).filter(|it| is_only_sign(&it.2)).collect();
        // A link may lead anywhere. What it leads to is hidden only if it is in the project.
        secrets.extend(personal.into_iter().chain(closed));
        secrets.retain(|path| resolve(path).starts_with(self.top()) && resolve(path) != self.root);
        let guarded =
            secrets.iter().chain(&read_only).map(|path| (path.clone(), inode(path))).collect();

        // What is known by its path would be lost from sight if a folder above it were moved.
        let fixed = secrets.iter().filter(|path| movable.iter().all(|it| it.0 != **path));
        let fixed = Vec::from_iter(fixed.chain(&self.policies).map(|path| resolve(path)));
        let above = fixed.iter().flat_map(|path| path.ancestors().skip(1));
        // A submodule's store is held in place inside the store that holds it.
        let is_in_store = |path: &&Path| stores.iter().any(|store| path.starts_with(store));
        let in_stores = stores.iter().flat_map(|store| store.ancestors().take_while(is_in_store));
        // Moving a submodule takes a change of its `.git` file, and so has to fail as a whole.
        let linked = stores.iter().filter(|it| it.is_file()).filter_map(|marker| marker.parent());
        let pinned = Vec::from_iter(
            in_stores.chain(linked).chain(above).map(resolve).filter(|it| it.is_dir()),
        );
        read_only
            .extend(stores.into_iter().filter(|it| controls::is_other_worktree(it, &self.root)));

        let subpaths =
            Subpaths { hidden: secrets.clone(), sockets, read_only, pinned, ..Subpaths::default() };
        let known = Known {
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
                    waiting.push((
                        path,
                        wants_secrets && self.unsearched.iter().all(|it| name != **it),
                    ));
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
        // A folder may allow listing and not entering. No mount can be made inside it.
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
    /// `marker` is the `.git` in `top`. A checkout counts only if its repository is in sight.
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

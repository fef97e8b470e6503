//! What a command must be kept from inside the project, and the look afterwards for what it has
//! planted there, since a mount cannot guard a path that is not there yet.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::{self, File},
    io::{Read, Write},
    path::{Path, PathBuf},
};

use cas_os::{
    access,
    folder::{Folder, open, pinned},
};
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
pub struct Grounds {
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
type Identity = (String, PathBuf, Option<PathBuf>);

/// The project at one moment.
#[derive(Debug, Default)]
pub struct Known {
    controls: HashSet<Identity>,
    /// The text of each repository's configuration.
    settings: HashMap<Identity, String>,
    /// The commands among the steps that are left of any rebase.
    rebase_commands: Vec<String>,
    /// The project's files that Git runs or obeys, and those that it would if they were there.
    programs: Vec<PathBuf>,
    /// The secrets whose folders may be moved, each held open so that it can be found again.
    movable: Vec<(PathBuf, File)>,
    /// What has to be a mount, and its inode. A mount goes when its file is replaced from outside.
    pub guarded: BTreeMap<PathBuf, Option<u64>>,
    pub secrets: Vec<PathBuf>,
    pub checkouts: Vec<Checkout>,
}

/// What a sweep has found.
#[derive(Default)]
pub struct Swept {
    /// What became of each thing that could act outside the sandbox.
    pub planted: Vec<String>,
    pub checkouts: Vec<Checkout>,
}

#[derive(Default)]
struct Found {
    secrets: Vec<PathBuf>,
    stores: Vec<PathBuf>,
    checkouts: Vec<Checkout>,
    /// The hidden names in the user's home.
    personal: Vec<PathBuf>,
    /// Folders that cannot be listed, and so may hold anything.
    closed: Vec<PathBuf>,
    /// Sockets, behind which a program outside the sandbox may listen.
    sockets: Vec<PathBuf>,
}

fn inode(path: &Path) -> Option<u64> {
    access::inode(&path.metadata().ok()?)
}

fn identity(path: &Path) -> Identity {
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
fn controls_of(stores: &[PathBuf], programs: &[PathBuf]) -> Vec<PathBuf> {
    let programs = programs.iter().filter(|path| path.symlink_metadata().is_ok()).cloned();
    let mut all =
        Vec::from_iter(stores.iter().flat_map(|it| controls::controls(it)).chain(programs));
    all.sort();
    all.dedup();
    all
}

impl Grounds {
    /// The top of all that commands see of the project's repository.
    fn top(&self) -> &Path {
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
        let rebase_commands =
            stores.iter().flat_map(|it| controls::rebase_commands(it).1).collect();
        read_only.extend(self.policies.iter().cloned());

        let movable = secrets.iter().filter_map(|path| Some((path.clone(), open(path).ok()?)));
        let movable = Vec::from_iter(movable.take(MOST_MOVABLE_SECRETS));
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
        let pinned = Vec::from_iter(in_stores.chain(above).map(resolve).filter(|it| it.is_dir()));
        read_only
            .extend(stores.into_iter().filter(|it| controls::is_other_worktree(it, &self.root)));

        let subpaths =
            Subpaths { hidden: secrets.clone(), sockets, read_only, pinned, ..Subpaths::default() };
        let known = Known {
            controls,
            settings,
            rebase_commands,
            programs,
            movable,
            guarded,
            secrets,
            checkouts,
        };
        (subpaths, known)
    }

    /// Renames what is new and could act outside the sandbox.
    pub fn sweep(&self, known: &Known) -> Swept {
        let mut swept = Vec::from_iter(known.movable.iter().filter_map(|it| self.keep_hidden(it)));
        let Found { stores, checkouts, personal, closed, .. } = self.walk(&self.root, false);
        let is_new = |path: &PathBuf| !known.controls.contains(&identity(path));
        let (new, old): (Vec<_>, Vec<_>) =
            controls_of(&stores, &known.programs).into_iter().partition(is_new);
        let planted = new.into_iter().filter(|it| !controls::is_harmless(it, &stores, &self.root));
        let rebases = stores.iter().map(|store| controls::rebase_commands(store));
        let rebases =
            rebases.filter(|it| it.1.iter().any(|it| !known.rebase_commands.contains(it)));
        let planted = planted
            .chain(rebases.map(|(file, _)| file))
            .chain(personal.into_iter().chain(closed).filter(is_new));
        swept.extend(planted.map(|path| self.disable(&path)));
        for path in old {
            if let Some(before) = known.settings.get(&identity(&path))
                && !controls::is_still_harmless(&path, before)
            {
                let (renamed, restored) = (self.disable(&path), File::create_new(&path));
                let restored = restored.and_then(|mut file| file.write_all(before.as_bytes()));
                swept.push(renamed + restored.map_or("", |()| ", and its earlier text is back"));
            }
        }
        Swept { planted: swept, checkouts }
    }

    /// Moves a secret back if its folder has gone where the next survey would not look.
    fn keep_hidden(&self, (old, file): &(PathBuf, File)) -> Option<String> {
        let now = pinned(file, old).read_link().ok().filter(|now| now != old && now.exists())?;
        let mut folders = now.strip_prefix(self.top()).ok()?.parent()?.iter();
        let is_unsearched = |name| self.unsearched.iter().any(|it| name == it.as_str());
        folders.any(|name| controls::is_marker(name) || is_unsearched(name)).then_some(())?;
        let move_back = || {
            let ((from, name), (to, _)) =
                (Folder::holding(&now, false)?, Folder::holding(old, true)?);
            from.link_to(name, &to, name).and_then(|()| from.remove(name))
        };
        let (now, old) = (self.near(&now), self.near(old));
        Some(match move_back() {
            Ok(()) => format!("{now} would no longer be hidden, and is now {old} again"),
            Err(cause) => format!("{now} IS NO LONGER HIDDEN, and cannot be moved back: {cause}"),
        })
    }

    fn near(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).display().to_string()
    }

    fn disable(&self, path: &Path) -> String {
        let name = path.file_name().unwrap_or_default().display().to_string();
        let names = (1..).map(|number| path.with_file_name(format!("disabled-{number}-{name}")));
        let free = names.into_iter().find(|it| it.symlink_metadata().is_err()).unwrap_or_default();
        // A link on the way may lead to the user's own files.
        let folder = resolve(path.parent().unwrap_or(path));
        let store = self.checkout.iter().map(|checkout| &checkout.common);
        if !store.chain([&self.root]).any(|place| folder.starts_with(place)) {
            return format!("{} LEADS OUT OF THE PROJECT, and was left", self.near(path));
        }
        // The command may have taken away the right to rename.
        if let Some(mode) = folder.metadata().ok().and_then(|it| access::mode(&it)) {
            let _ = access::set_mode(&folder, mode | 0o700);
        }
        match fs::rename(path, &free) {
            Ok(()) => format!("{} is now {}", self.near(path), self.near(&free)),
            Err(cause) => format!("{} COULD NOT BE RENAMED: {cause}", self.near(path)),
        }
    }

    fn walk(&self, start: &Path, wants_secrets: bool) -> Found {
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

//! What a command must be kept from inside the project, and the look afterwards for what it has
//! planted there, since a mount cannot guard a path that is not there yet.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs,
    io::{Read, Write},
    path::{Path, PathBuf},
};

use cas_os::{access, folder::open};
use cas_policy::disk::resolve;
use cas_ports::Subpaths;
use cas_text::secrets::{SNIFFED_BYTES, has_secret_name, is_secret, may_be_key};

use super::{is_home_s_own, repository};

#[derive(Debug)]
pub struct Grounds {
    pub root: PathBuf,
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
    /// What has to be a mount, and its inode. A mount goes when its file is replaced from outside.
    pub guarded: BTreeMap<PathBuf, Option<u64>>,
    pub secrets: Vec<PathBuf>,
}

#[derive(Default)]
struct Found {
    secrets: Vec<PathBuf>,
    stores: Vec<PathBuf>,
    /// The hidden names in the user's home.
    personal: Vec<PathBuf>,
    /// Folders that cannot be listed, and so may hold anything.
    closed: Vec<PathBuf>,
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
    read.is_err() || is_secret(path, &start)
}

impl Grounds {
    pub fn survey(&self) -> (Subpaths, Known) {
        let Found { mut secrets, stores, personal, closed } = self.walk(self.hides_secrets);
        let mut read_only: Vec<_> = stores.iter().flat_map(|it| repository::controls(it)).collect();
        let controls =
            read_only.iter().chain(&personal).chain(&closed).map(|it| identity(it)).collect();
        let settings = read_only
            .iter()
            .filter_map(|it| Some((identity(it), repository::settings(it)?)))
            .collect();
        read_only.extend(self.policies.iter().cloned());
        let above =
            self.policies.iter().flat_map(|path| path.ancestors().skip(1).map(Path::to_owned));
        let pinned =
            stores.into_iter().chain(above).map(|it| resolve(&it)).filter(|it| it.is_dir());
        // A link may lead anywhere. What it leads to is hidden only if it is in the project.
        secrets.extend(personal.into_iter().chain(closed));
        secrets.retain(|path| resolve(path).starts_with(&self.root) && resolve(path) != self.root);
        let guarded =
            secrets.iter().chain(&read_only).map(|path| (path.clone(), inode(path))).collect();
        let subpaths = Subpaths { hidden: secrets.clone(), read_only, pinned: pinned.collect() };
        (subpaths, Known { controls, settings, guarded, secrets })
    }

    /// Renames what is new and could act outside the sandbox. Says what became of each.
    pub fn sweep(&self, known: &Known) -> Vec<String> {
        let Found { stores, personal, closed, .. } = self.walk(false);
        let controls = stores.iter().flat_map(|store| repository::controls(store));
        let is_new = |path: &PathBuf| !known.controls.contains(&identity(path));
        let (new, old): (Vec<_>, Vec<_>) = controls.partition(is_new);
        let planted = new.into_iter().filter(|it| !repository::is_harmless(it));
        let planted = planted.chain(personal.into_iter().chain(closed).filter(is_new));
        let mut swept: Vec<_> = planted.map(|path| self.disable(&path)).collect();
        for path in old {
            if let Some(before) = known.settings.get(&identity(&path))
                && !repository::settings(&path)
                    .is_some_and(|now| repository::adds_nothing(before, &now))
            {
                let (renamed, restored) = (self.disable(&path), fs::File::create_new(&path));
                let restored = restored.and_then(|mut file| file.write_all(before.as_bytes()));
                swept.push(renamed + restored.map_or("", |()| ", and its earlier text is back"));
            }
        }
        swept
    }

    fn disable(&self, path: &Path) -> String {
        let name = path.file_name().unwrap_or_default().display().to_string();
        let names = (1..).map(|number| path.with_file_name(format!("disabled-{number}-{name}")));
        let free = names.into_iter().find(|it| it.symlink_metadata().is_err()).unwrap_or_default();
        let near =
            |path: &Path| path.strip_prefix(&self.root).unwrap_or(path).display().to_string();
        // The command may have taken away the right to rename.
        if let Some(folder) = path.parent()
            && let Some(mode) = folder.metadata().ok().and_then(|it| access::mode(&it))
        {
            let _ = access::set_mode(folder, mode | 0o700);
        }
        match fs::rename(path, &free) {
            Ok(()) => format!("{} is now {}", near(path), near(&free)),
            Err(cause) => format!("{} COULD NOT BE RENAMED: {cause}", near(path)),
        }
    }

    fn walk(&self, wants_secrets: bool) -> Found {
        let (mut found, mut waiting) = (Found::default(), vec![(self.root.clone(), wants_secrets)]);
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
                } else if repository::is_marker(&name) {
                    found.stores.push(path);
                } else if folder == self.home && is_home_s_own(&path, &self.home, &self.root) {
                    found.personal.push(path);
                } else if kind.is_dir() {
                    waiting.push((
                        path,
                        wants_secrets && self.unsearched.iter().all(|it| name != **it),
                    ));
                } else if name == "HEAD" && repository::is_store(&folder) {
                    found.stores.push(folder.clone());
                } else if wants_secrets
                    && (has_secret_name(&path)
                        || (kind.is_file() && may_be_key(&path) && holds_key(&path)))
                {
                    found.secrets.push(path);
                }
            }
        }
        found
    }
}

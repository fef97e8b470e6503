//! Takes a snapshot of a project. Only the files that have changed since the last one are read.

use std::{
    collections::HashMap,
    fs::{self, DirEntry, File, Metadata},
    io,
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::{SystemTime, UNIX_EPOCH},
};

use cas_os::{files, folder};
use ignore::gitignore::Gitignore;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    Checkpoints, Digest, Node, Unkept,
    change::{any_path, permissions},
    frames, git, lock,
    objects::{Batch, MOST_BYTES_IN_MEMORY},
    snapshot::{Entry, Snapshot, Stamp, find},
};

const MOST_ENTRIES: usize = 1_000_000;
/// Deeper folders are not listed, so that no project can overflow the stack.
const MOST_DEPTH: usize = 100;
/// Fewer names than this are not worth handing to another thread.
const NAMES_FOR_A_THREAD: usize = 8;

/// What a checkpoint covers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scope {
    #[serde(with = "any_path")]
    pub root: PathBuf,
    /// Paths in the project that no command can reach.
    pub left_out: Vec<std::ffi::OsString>,
    /// The names of folders that hold only what was built or downloaded.
    pub build_folders: Vec<String>,
    /// The names of folders that count as build folders only if a `.gitignore` excludes them or
    /// they contain a `CACHEDIR.TAG`.
    pub ignored_build_folders: Vec<String>,
    /// The bytes that all checkpoints together may take. One project's files may take half.
    pub budget: u64,
}

pub fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

/// The project's `.gitignore` files, each read when it is first needed.
pub struct IgnoreRules<'s> {
    root: &'s Path,
    by_folder: HashMap<PathBuf, Option<Gitignore>>,
}

impl IgnoreRules<'_> {
    /// Returns whether the rules exclude the path or one of its parent folders.
    pub fn excludes(&mut self, path: &Path, is_folder: bool) -> bool {
        let mut folders = path.ancestors().skip(1).take_while(|it| it.starts_with(self.root));
        let verdict = |folder: &Path| {
            let file = folder.join(".gitignore");
            let read = || file.is_file().then(|| Gitignore::new(&file).0);
            let rules = self.by_folder.entry(folder.into()).or_insert_with(read).as_ref()?;
            let found = rules.matched_path_or_any_parents(path, is_folder);
            (!found.is_none()).then(|| found.is_ignore())
        };
        folders.find_map(verdict).unwrap_or(false)
    }
}

impl Scope {
    pub fn ignore_rules(&self) -> IgnoreRules<'_> {
        IgnoreRules { root: &self.root, by_folder: HashMap::new() }
    }

    fn is_build_folder(&self, path: &Path) -> bool {
        let is_in = |names: &[String]| names.iter().any(|name| path.ends_with(name));
        let is_built =
            || path.join("CACHEDIR.TAG").exists() || self.ignore_rules().excludes(path, true);
        (is_in(&self.build_folders) || (is_in(&self.ignored_build_folders) && is_built()))
            // A Git branch may be named like a build folder.
            && git::repository_of(path).is_none()
    }
}

impl Checkpoints {
    pub(crate) fn snapshot_file(&self, root: &Path) -> PathBuf {
        let name = Digest::of(root.as_os_str().as_encoded_bytes()).hex();
        self.folder.join("projects").join(&name[..32])
    }

    /// Takes a snapshot, and returns it with a lock that keeps its file from changing.
    pub(crate) fn scan(&self, scope: &Scope) -> io::Result<(Arc<Snapshot>, File)> {
        let file = self.snapshot_file(&scope.root);
        let locked = lock(&file.with_extension("lock"))?;
        // Mark the project as recently used, so that the budget removes it last.
        locked.set_modified(SystemTime::now())?;
        let stamp = files::stamp(&file);
        let known = self.latest.lock().clone().filter(|(its, _)| stamp.is_some() && *its == stamp);
        let stored = known.map(|(_, snapshot)| snapshot).or_else(|| load(&file).ok().map(Arc::new));
        let old = stored.as_ref().map_or(&[][..], |snapshot| &snapshot.0);

        let now = nanoseconds(SystemTime::now());
        let walk = Walk { scope, now, count: AtomicUsize::new(0), tracked: OnceLock::new() };
        let mut entries = walk.list(&scope.root, old, Depth::default())?;
        if walk.count.into_inner() > MOST_ENTRIES {
            return Err(io::Error::other(format!("the project has over {MOST_ENTRIES} files")));
        }
        let batch = self.objects.batch();
        copy_files(scope, &mut entries, old, &batch)?;
        let mut added = batch.commit()?;

        let snapshot = match stored.filter(|stored| stored.0 == entries) {
            Some(same) => same,
            None => {
                let snapshot = Snapshot(entries);
                let bytes = frames::encode(&snapshot)?;
                files::replace(&file, &bytes, 0o600)?;
                added += (bytes.len() as u64).saturating_sub(stamp.map_or(0, |it| it.0));
                Arc::new(snapshot)
            }
        };
        *self.latest.lock() = Some((files::stamp(&file), snapshot.clone()));
        self.count(added).map(|()| (snapshot, locked))
    }
}

pub fn load(file: &Path) -> io::Result<Snapshot> {
    frames::decode(&fs::read(file)?)
}

/// Lists the project's files. A new or changed file is marked `NoRoom` until it is copied.
struct Walk<'s> {
    scope: &'s Scope,
    now: u64,
    count: AtomicUsize,
    /// The top of the checkout and the paths that Git tracks, read only once a build folder is found.
    tracked: OnceLock<(PathBuf, Vec<Vec<u8>>)>,
}

#[derive(Clone, Copy, Default)]
struct Depth {
    levels: usize,
    is_in_build_folder: bool,
}

impl Walk<'_> {
    /// Whether Git tracks the path, or something beneath it.
    fn is_tracked(&self, path: &Path) -> bool {
        let (top, all) = self.tracked.get_or_init(|| {
            let root = &self.scope.root;
            let top = root.ancestors().find(|it| it.join(".git").exists()).unwrap_or(root);
            (top.to_owned(), git::tracked_paths(top))
        });
        let steps = path.strip_prefix(top).unwrap_or(path).iter();
        let own = Vec::from_iter(steps.map(|step| step.as_encoded_bytes())).join(&b'/');
        let folder = [&own[..], b"/"].concat();
        let next = all.get(all.partition_point(|it| *it < folder));
        all.binary_search(&own).is_ok() || next.is_some_and(|it| it.starts_with(&folder))
    }

    fn list(&self, folder: &Path, old: &[Entry], depth: Depth) -> io::Result<Vec<Entry>> {
        let mut found = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
        // In a build folder, keep only what Git tracks or an earlier snapshot covered.
        if depth.is_in_build_folder {
            found.retain(|it| find(old, &it.file_name()).is_some() || self.is_tracked(&it.path()));
        }
        if self.count.fetch_add(found.len(), Ordering::Relaxed) > MOST_ENTRIES {
            return Ok(Vec::new());
        }
        let has_folders = || found.iter().any(|it| it.file_type().is_ok_and(|it| it.is_dir()));
        let describe = |found: &DirEntry| self.describe(found, old, depth);
        let is_much = self.count.load(Ordering::Relaxed) > 32 * NAMES_FOR_A_THREAD
            && (found.len() > 32 * NAMES_FOR_A_THREAD || has_folders());
        let mut entries: Vec<_> = match is_much {
            true => found.par_iter().filter_map(describe).collect(),
            false => found.iter().filter_map(describe).collect(),
        };
        entries.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        Ok(entries)
    }

    /// Builds an entry. Returns `None` for a file that just vanished, a pipe, a socket or a device.
    fn describe(&self, found: &DirEntry, old: &[Entry], depth: Depth) -> Option<Entry> {
        let (name, about) = (found.file_name(), found.metadata().ok()?);
        let is_left_out = |path: &std::ffi::OsString| {
            path.as_encoded_bytes().ends_with(name.as_encoded_bytes()) && found.path() == *path
        };
        if self.scope.left_out.iter().any(is_left_out) {
            return None;
        }
        let (old, stamp) = (find(old, &name), Stamp::of(&about, self.now));
        if about.is_dir() {
            let (node, children) = self.folder(&found.path(), &about, old, depth);
            return Some(Entry { name, node, stamp: Stamp::default(), children });
        }
        let node = match old.filter(|old| old.stamp == stamp && stamp.is_settled) {
            Some(same) => same.node.clone(),
            None if about.is_symlink() => Node::Link(found.path().read_link().ok()?.into()),
            None if about.is_file() => unkept(Unkept::NoRoom, &stamp),
            None => return None,
        };
        Some(Entry { name, node, stamp, children: None })
    }

    fn folder(
        &self,
        path: &Path,
        about: &Metadata,
        old: Option<&Entry>,
        depth: Depth,
    ) -> (Node, Option<Vec<Entry>>) {
        let old = old.and_then(|old| old.children.as_deref()).unwrap_or_default();
        let is_built = !depth.is_in_build_folder && self.scope.is_build_folder(path);
        let node =
            if is_built { build_folder(about) } else { Node::Folder { mode: permissions(about) } };
        if is_built && old.is_empty() && !self.is_tracked(path) {
            return (node, Some(Vec::new()));
        }
        let is_in_build_folder = depth.is_in_build_folder || is_built;
        let depth = Depth { levels: depth.levels + 1, is_in_build_folder };
        (node, (depth.levels <= MOST_DEPTH).then(|| self.list(path, old, depth).ok()).flatten())
    }
}

pub fn build_folder(about: &Metadata) -> Node {
    let inode = cas_os::access::inode(about).unwrap_or(0);
    Node::Unkept { why: Unkept::BuildFolder, identity: [inode, 0, 0] }
}

fn unkept(why: Unkept, stamp: &Stamp) -> Node {
    Node::Unkept { why, identity: stamp.identity() }
}

/// A file that still has to be copied, with the digest of its previous content.
struct Uncopied<'e> {
    path: PathBuf,
    entry: &'e mut Entry,
    earlier: Option<Digest>,
}

/// Collects the files to copy in `uncopied`, and returns the total size of those already copied.
fn gather<'e>(
    folder: &Path,
    entries: &'e mut [Entry],
    old: &[Entry],
    uncopied: &mut Vec<Uncopied<'e>>,
) -> u64 {
    let mut bytes = 0;
    for entry in entries {
        match entry.node {
            Node::File { .. } => bytes += entry.stamp.size,
            Node::Unkept { why: Unkept::NoRoom, .. } => {
                let earlier = find(old, &entry.name).and_then(|old| old.node.digest());
                uncopied.push(Uncopied { path: folder.join(&entry.name), entry, earlier });
            }
            _ => {
                let Some(children) = &mut entry.children else { continue };
                let old = find(old, &entry.name).and_then(|old| old.children.as_deref());
                bytes +=
                    gather(&folder.join(&entry.name), children, old.unwrap_or_default(), uncopied);
            }
        }
    }
    bytes
}

/// Copies new and changed files within the budget. Files that had a copy before go first, and then
/// the smallest, which are the most likely to be written by hand.
fn copy_files(scope: &Scope, new: &mut [Entry], old: &[Entry], batch: &Batch) -> io::Result<()> {
    let mut uncopied = Vec::new();
    let mut bytes = gather(&scope.root, new, old, &mut uncopied);
    uncopied.sort_by_key(|file| (file.earlier.is_none(), file.entry.stamp.size));
    uncopied.retain_mut(|Uncopied { path, entry, .. }| {
        // Git's pack files are exempt from the size limit, since they hold the history.
        if entry.stamp.size > MOST_BYTES_IN_MEMORY && git::repository_of(path).is_none() {
            entry.node = unkept(Unkept::TooLarge, &entry.stamp);
            return false;
        }
        let fits = bytes + entry.stamp.size <= scope.budget / 2;
        bytes += if fits { entry.stamp.size } else { 0 };
        fits
    });
    let copy = |Uncopied { path, entry, earlier }: Uncopied| {
        // No link is followed, so nothing from outside the project can get into a copy.
        let opened = folder::open(&path).and_then(|file| Ok((file.metadata()?, file)));
        entry.node = match opened {
            Ok((about, file)) if about.is_file() => {
                Node::file(batch.add_file(file, earlier)?, Some(&about))
            }
            _ => unkept(Unkept::Unreadable, &entry.stamp),
        };
        Ok(())
    };
    match uncopied.len() > NAMES_FOR_A_THREAD {
        true => uncopied.into_par_iter().try_for_each(copy),
        false => uncopied.into_iter().try_for_each(copy),
    }
}

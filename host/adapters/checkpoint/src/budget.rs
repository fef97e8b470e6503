//! Keeps checkpoints and other folders within one disk budget. The least recently used go first.

use std::{
    cmp::Reverse,
    collections::HashSet,
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::atomic::Ordering,
    time::{SystemTime, UNIX_EPOCH},
};

use cas_os::{access, files};

use crate::{
    Checkpoints, Digest,
    command::{BEFORE_EXTENSION, is_alive},
    listing, lock, record, scan,
};

/// A file that is kept or removed as a whole, with the objects that it needs.
struct Item {
    path: PathBuf,
    kind: Kind,
    is_in_use: bool,
    used: SystemTime,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Record,
    Snapshot,
    /// A file in one of the other folders.
    Other,
}

fn size(path: &Path) -> u64 {
    path.symlink_metadata().map_or(0, |about| access::disk_bytes(&about))
}

fn modified(path: &Path) -> SystemTime {
    path.metadata().and_then(|about| about.modified()).unwrap_or(UNIX_EPOCH)
}

/// The files in a folder, and in the folders directly beneath it.
fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    listing(folder).flat_map(|it| if it.is_dir() { listing(&it).collect() } else { vec![it] })
}

impl Item {
    fn new(path: PathBuf, kind: Kind) -> Self {
        let (is_in_use, used) = match kind {
            Kind::Record => (files::is_locked(&path), modified(&path)),
            Kind::Snapshot => (is_alive(&path), modified(&path.with_extension("lock"))),
            Kind::Other => (false, modified(&path)),
        };
        Self { path, kind, is_in_use, used }
    }

    fn digests(&self) -> io::Result<Vec<Digest>> {
        Ok(match self.kind {
            Kind::Record => {
                let changes = record::read(&self.path)?.changes.into_iter();
                let nodes = changes.flat_map(|change| [change.before, change.after]).flatten();
                nodes.filter_map(|node| node.digest()).collect()
            }
            Kind::Snapshot => scan::load(&self.path)?.digests(),
            Kind::Other => Vec::new(),
        })
    }
}

impl Checkpoints {
    /// Locks and reads the file that caches the checkpoints' total size in bytes.
    fn usage_file(&self) -> io::Result<(File, u64)> {
        let (mut file, mut bytes) = (lock(&self.folder.join("usage"))?, [0; 8]);
        let usage = file.read_exact(&mut bytes).map_or(0, |()| u64::from_le_bytes(bytes));
        file.rewind().map(|()| (file, usage))
    }

    pub(crate) fn count(&self, added: u64) -> io::Result<()> {
        if added == 0 {
            return Ok(());
        }
        self.note_growth();
        let (mut file, usage) = self.usage_file()?;
        file.write_all(&(usage + added).to_le_bytes())
    }

    /// Records that a file was added to one of the other folders that share the budget.
    pub fn note_growth(&self) {
        self.has_grown.store(true, Ordering::Relaxed);
    }

    /// Whether this process has added anything since it last enforced the budget.
    pub fn has_grown(&self) -> bool {
        self.has_grown.load(Ordering::Relaxed)
    }

    /// If usage exceeds `budget` bytes, removes the oldest files until a quarter of it is free.
    pub fn enforce(&self, budget: u64) -> io::Result<()> {
        self.has_grown.store(false, Ordering::Relaxed);
        let others: u64 = self.others.iter().flat_map(|it| files_in(it)).map(|it| size(&it)).sum();
        let usage = self.usage_file()?.1;
        if usage + others > budget { self.prune(budget / 4 * 3) } else { Ok(()) }
    }

    /// Deletes a session's records, and the objects that only they refer to.
    pub fn forget(&self, session: &str) -> io::Result<()> {
        self.remove_markers(session);
        match fs::remove_dir_all(self.turns_folder().join(session)) {
            Err(none) if none.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.and_then(|()| self.prune(u64::MAX)),
        }
    }

    /// Lists everything that the budget covers: items in use first, then the newest.
    fn items(&self) -> Vec<Item> {
        let records = files_in(&self.turns_folder()).map(|it| Item::new(it, Kind::Record));
        let latest = listing(&self.folder.join("projects")).filter(|it| it.extension().is_none());
        let before = listing(&self.running_folder())
            .filter(|it| it.extension().is_some_and(|it| it == BEFORE_EXTENSION));
        let snapshots = latest.chain(before).map(|it| Item::new(it, Kind::Snapshot));
        let others =
            self.others.iter().flat_map(|it| files_in(it)).map(|it| Item::new(it, Kind::Other));
        let mut items: Vec<_> = records.chain(snapshots).chain(others).collect();
        items.sort_by_key(|item| Reverse((item.is_in_use, item.used)));
        items
    }

    /// Returns the files of these objects and of their delta bases, except those in `kept`.
    fn files_of(&self, mut digests: Vec<Digest>, kept: &HashSet<Digest>) -> Vec<(Digest, PathBuf)> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        while let Some(digest) = digests.pop() {
            if !kept.contains(&digest)
                && seen.insert(digest)
                && let Ok((path, base)) = self.objects.locate(&digest)
            {
                found.push((digest, path));
                digests.extend(base);
            }
        }
        found
    }

    fn prune(&self, room: u64) -> io::Result<()> {
        let _alone = lock(&self.folder.join("objects.lock"))?;
        let (mut kept, mut kept_files) = (HashSet::new(), HashSet::new());
        let (mut own, mut others) = (0, 0);
        for item in self.items() {
            let needed = match item.digests() {
                Ok(digests) => self.files_of(digests, &kept),
                Err(damaged) if damaged.kind() == io::ErrorKind::InvalidData => Vec::new(),
                Err(gone) if gone.kind() == io::ErrorKind::NotFound => continue,
                Err(error) => return Err(error),
            };
            let bytes = size(&item.path) + needed.iter().map(|(_, path)| size(path)).sum::<u64>();
            if item.is_in_use || own + others + bytes <= room {
                *if item.kind == Kind::Other { &mut others } else { &mut own } += bytes;
                for (digest, path) in needed {
                    kept.insert(digest);
                    kept_files.insert(path);
                }
            } else {
                fs::remove_file(&item.path)?;
            }
        }
        for path in files_in(&self.objects.0).filter(|path| !kept_files.contains(path)) {
            fs::remove_file(path)?;
        }
        self.usage_file()?.0.write_all(&own.to_le_bytes())
    }
}

//! A snapshot of a project's file tree, and the comparison of two snapshots.

use std::{
    ffi::{OsStr, OsString},
    fs::Metadata,
    path::Path,
};

use cas_os::access;
use serde::{Deserialize, Serialize};

use crate::{Change, Digest, Node, Unkept, change::is_same};

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot(pub Vec<Entry>);

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub name: OsString,
    pub node: Node,
    pub stamp: Stamp,
    /// A folder's entries, sorted by name. `None` for a file, or a folder that was not listed. A
    /// build folder has only the entries that checkpoints cover.
    pub children: Option<Vec<Entry>>,
}

/// A file's metadata. While it stays the same, the file does not have to be read again.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    inode: u64,
    /// The mtime and, next, the ctime, in nanoseconds since 1970. No program can set the ctime.
    modified: u64,
    pub changed: u64,
    /// False if the file changed so recently that another change could get the same timestamp.
    pub is_settled: bool,
}

impl Stamp {
    /// Builds a stamp. `now` must be a time from before the metadata was read.
    pub fn of(about: &Metadata, now: u64) -> Self {
        const SECOND: u64 = 1_000_000_000;
        let (changed, inode) = (access::changed(about), access::inode(about).unwrap_or(0));
        let modified = about.modified().map_or(0, crate::scan::nanoseconds);
        // Some file systems round timestamps to one or two seconds.
        let tick = if changed.is_multiple_of(SECOND) { 2 * SECOND } else { SECOND / 40 };
        Self { size: about.len(), inode, modified, changed, is_settled: changed + tick < now }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        *self == Self { is_settled: self.is_settled, ..*other }
    }

    /// Returns the fields that a rename does not change.
    pub fn identity(&self) -> [u64; 3] {
        [self.inode, self.size, self.modified]
    }
}

pub fn find<'e>(entries: &'e [Entry], name: &OsStr) -> Option<&'e Entry> {
    entries.binary_search_by(|entry| (*entry.name).cmp(name)).ok().map(|at| &entries[at])
}

impl Snapshot {
    /// Returns the changes from this snapshot to `new`. A folder comes before its contents.
    pub fn changes_to(&self, new: &Self, root: &Path) -> Vec<Change> {
        compare(root, &self.0, &new.0)
    }

    pub fn entry(&self, relative: &Path) -> Option<&Entry> {
        let mut steps = relative.iter();
        let first = find(&self.0, steps.next()?)?;
        steps.try_fold(first, |folder, name| find(folder.children.as_ref()?, name))
    }

    pub fn digests(&self) -> Vec<Digest> {
        let (mut digests, mut waiting) = (Vec::new(), Vec::from_iter(&self.0));
        while let Some(entry) = waiting.pop() {
            digests.extend(entry.node.digest());
            waiting.extend(entry.children.iter().flatten());
        }
        digests
    }
}

fn compare<'e>(folder: &Path, mut old: &'e [Entry], mut new: &'e [Entry]) -> Vec<Change> {
    let mut changes = Vec::new();
    while let Some(name) = old.first().into_iter().chain(new.first()).map(|it| &it.name).min() {
        let [before, after] = [&mut old, &mut new].map(|entries| {
            let first = entries.first().filter(|entry| entry.name == *name);
            *entries = &entries[first.iter().count()..];
            first
        });
        if before != after {
            changes.extend(compare_entries(&folder.join(name), before, after));
        }
    }
    changes
}

fn compare_entries(path: &Path, before: Option<&Entry>, after: Option<&Entry>) -> Vec<Change> {
    let [old, new] = [before, after].map(|entry| entry.map(|it| it.node.clone()));
    let is_opaque = |it: &Entry| matches!(it.node, Node::Unkept { why: Unkept::BuildFolder, .. });
    // An unchanged file or folder can gain or lose its copy, which is not a change.
    let is_untouched = before.zip(after).is_some_and(|(before, after)| {
        let has_no_copy = [before, after].iter().any(|it| matches!(it.node, Node::Unkept { .. }));
        match before.node.is_folder() && after.node.is_folder() {
            true => is_opaque(before) != is_opaque(after),
            false => has_no_copy && before.stamp.is_like(&after.stamp),
        }
    });
    let is_unlisted =
        [before, after].iter().flatten().any(|it| it.node.is_folder() && it.children.is_none());
    let mut changes = Vec::new();
    if !is_untouched && !is_same(&old, &new) {
        changes.push(Change { path: path.into(), before: old, after: new });
    }
    if !is_unlisted {
        let [old, new] = [before, after].map(|it| it.and_then(|it| it.children.as_deref()));
        let mut inner = compare(path, old.unwrap_or_default(), new.unwrap_or_default());
        // An unlisted entry of a build folder may have existed before, so it is not new.
        inner.retain(|change| change.before.is_some() || !before.is_some_and(is_opaque));
        changes.append(&mut inner);
    }
    changes
}

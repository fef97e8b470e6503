//! A project at one moment, and the changes between two such moments.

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
    /// Sorted by name. `None` unless it is a folder whose names are known. A build folder has only
    /// those that are covered.
    pub children: Option<Vec<Entry>>,
}

/// What the file system says of a file. While it stays the same, the file need not be read.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    inode: u64,
    /// In nanoseconds since 1970, as is the next. No program can set the second one.
    modified: u64,
    pub changed: u64,
    /// False if the file had changed so lately that another change could get the same time.
    pub is_settled: bool,
}

impl Stamp {
    /// `now` is a time from before `about` was taken.
    pub fn of(about: &Metadata, now: u64) -> Self {
        const SECOND: u64 = 1_000_000_000;
        let (changed, inode) = (access::changed(about), access::inode(about).unwrap_or(0));
        let modified = about.modified().map_or(0, crate::scan::nanoseconds);
        // Some disks keep only whole seconds, or only even ones.
        let tick = if changed.is_multiple_of(SECOND) { 2 * SECOND } else { SECOND / 40 };
        Self { size: about.len(), inode, modified, changed, is_settled: changed + tick < now }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        *self == Self { is_settled: self.is_settled, ..*other }
    }

    /// What a move leaves as it is.
    pub fn identity(&self) -> [u64; 3] {
        [self.inode, self.size, self.modified]
    }
}

pub fn find<'e>(entries: &'e [Entry], name: &OsStr) -> Option<&'e Entry> {
    entries.binary_search_by(|entry| (*entry.name).cmp(name)).ok().map(|at| &entries[at])
}

impl Snapshot {
    /// A folder comes before what is in it.
    pub fn changes_to(&self, new: &Self, root: &Path) -> Vec<Change> {
        let mut changes = Vec::new();
        compare(root, &self.0, &new.0, &mut changes);
        changes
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

fn compare<'e>(
    folder: &Path,
    mut old: &'e [Entry],
    mut new: &'e [Entry],
    changes: &mut Vec<Change>,
) {
    while let Some(name) = old.first().into_iter().chain(new.first()).map(|it| &it.name).min() {
        let [before, after] = [&mut old, &mut new].map(|entries| {
            let first = entries.first().filter(|entry| entry.name == *name);
            *entries = &entries[first.iter().count()..];
            first
        });
        if before != after {
            compare_entries(&folder.join(name), before, after, changes);
        }
    }
}

fn compare_entries(
    path: &Path,
    before: Option<&Entry>,
    after: Option<&Entry>,
    changes: &mut Vec<Change>,
) {
    let [old, new] = [before, after].map(|entry| entry.map(|it| it.node.clone()));
    let is_opaque = |it: &Entry| matches!(it.node, Node::Unkept { why: Unkept::BuildFolder, .. });
    // Whether there is a copy can change while the file or the folder itself does not.
    let is_untouched = before.zip(after).is_some_and(|(before, after)| {
        let has_no_copy = [before, after].iter().any(|it| matches!(it.node, Node::Unkept { .. }));
        match before.node.is_folder() && after.node.is_folder() {
            true => is_opaque(before) != is_opaque(after),
            false => has_no_copy && before.stamp.is_like(&after.stamp),
        }
    });
    let is_unlisted =
        [before, after].iter().flatten().any(|it| it.node.is_folder() && it.children.is_none());
    if !is_untouched && !is_same(&old, &new) {
        changes.push(Change { path: path.into(), before: old, after: new });
    }
    if !is_unlisted {
        let [old, new] = [before, after].map(|it| it.and_then(|it| it.children.as_deref()));
        let mut inner = Vec::new();
        compare(path, old.unwrap_or_default(), new.unwrap_or_default(), &mut inner);
        // What was not listed in a build folder may well have been there.
        inner.retain(|change| change.before.is_some() || !before.is_some_and(is_opaque));
        changes.append(&mut inner);
    }
}

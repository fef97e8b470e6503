//! The state of a path, and a change from one state to another.

use std::{ffi::OsString, fmt, fs::Metadata, path::PathBuf};

use cas_os::access;
use serde::{Deserialize, Serialize};

use crate::{Digest, objects::MOST_BYTES_IN_MEMORY};

/// What exists at a path. A mode of `None` is unknown, and a restore leaves it unchanged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    File {
        digest: Digest,
        mode: Option<u32>,
        /// The file's inode, if it has several hard links.
        hard_link: Option<u64>,
    },
    Link(OsString),
    Folder {
        mode: Option<u32>,
    },
    /// A file or folder that was not copied. `identity` recognises it after a move.
    Unkept {
        why: Unkept,
        identity: [u64; 3],
    },
}

/// The reason why a checkpoint has no copy of a file or folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unkept {
    BuildFolder,
    TooLarge,
    NoRoom,
    Unreadable,
}

/// Formats the reason as a clause that follows "because".
impl fmt::Display for Unkept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BuildFolder => f.write_str("it is a build folder"),
            Self::TooLarge => write!(f, "it is larger than {} MiB", MOST_BYTES_IN_MEMORY >> 20),
            Self::NoRoom => f.write_str("the project's files exceed half of `undo-mib`"),
            Self::Unreadable => f.write_str("it could not be read"),
        }
    }
}

/// The state of a path before and after a change. `None` means that the path does not exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub before: Option<Node>,
    pub after: Option<Node>,
}

/// Serializes a path as an `OsString`, because serde refuses a path that is not UTF-8.
pub(crate) mod any_path {
    use std::{
        ffi::OsString,
        path::{Path, PathBuf},
    };

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(to)
    }

    pub fn deserialize<'d, D: Deserializer<'d>>(from: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(from).map(PathBuf::from)
    }
}

pub(crate) fn permissions(about: &Metadata) -> Option<u32> {
    access::mode(about).map(|mode| mode & 0o7777)
}

impl Node {
    pub(crate) fn file(digest: Digest, about: Option<&Metadata>) -> Self {
        let shared = about.filter(|about| access::names(about) > 1);
        let (mode, hard_link) = (about.and_then(permissions), shared.and_then(access::inode));
        Self::File { digest, mode, hard_link }
    }

    pub fn digest(&self) -> Option<Digest> {
        if let Self::File { digest, .. } = self { Some(*digest) } else { None }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. } | Self::Unkept { why: Unkept::BuildFolder, .. })
    }
}

/// Returns whether two states are equivalent for a restore. An unknown mode matches any mode.
pub(crate) fn is_same(one: &Option<Node>, other: &Option<Node>) -> bool {
    let fit =
        |one: &Option<u32>, other: &Option<u32>| one.zip(*other).is_none_or(|it| it.0 == it.1);
    let (Some(one), Some(other)) = (one, other) else { return one == other };
    match (one, other) {
        (Node::File { digest, mode, .. }, Node::File { digest: its, mode: bits, .. }) => {
            digest == its && fit(mode, bits)
        }
        (Node::Folder { mode }, Node::Folder { mode: bits }) => fit(mode, bits),
        (Node::Unkept { identity, .. }, Node::Unkept { identity: its, .. }) => identity == its,
        _ => one == other,
    }
}

impl Change {
    pub(crate) fn reversed(self) -> Self {
        Self { path: self.path, before: self.after, after: self.before }
    }

    /// Returns whether this changes a file that has several hard links and still exists.
    pub(crate) fn is_of_hard_link(&self) -> bool {
        matches!(self.before, Some(Node::File { hard_link: Some(_), .. })) && self.after.is_some()
    }

    /// Returns whether an undo would do or report anything. A new build folder does not count.
    pub(crate) fn matters(&self) -> bool {
        let is_built = matches!(self.after, Some(Node::Unkept { why: Unkept::BuildFolder, .. }));
        !(is_built && self.before.as_ref().is_none_or(Node::is_folder))
    }

    /// Splits this change into the parts that remain after subtracting `others`, which are other
    /// writers' changes to the same path, in order.
    pub(crate) fn without(self, mut others: &[&Change]) -> Vec<Self> {
        // A write may have come just before the first scan, or just after the second.
        if let Some(last) = others.iter().rposition(|it| is_same(&it.after, &self.before)) {
            others = &others[last + 1..];
        }
        let late = others.iter().position(|it| is_same(&it.before, &self.after));
        let others = &others[..late.unwrap_or(others.len())];

        let starts = [self.before].into_iter().chain(others.iter().map(|it| it.after.clone()));
        let ends = others.iter().map(|it| it.before.clone()).chain([self.after]);
        let own = starts.zip(ends).filter(|(before, after)| !is_same(before, after));
        own.map(|(before, after)| Self { path: self.path.clone(), before, after }).collect()
    }
}

//! Reads as much of a Git directory's layout as is needed to restore it safely.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The role of a file inside a Git directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// An immutable object. Later commits may need it, so it is removed only with the repository.
    Object,
    /// A branch, a tag or HEAD.
    Reference,
    /// The staging area, which Git rewrites even for commands that only read.
    Index,
    Other,
}

/// Returns the Git directory that is or contains the path, even if it is not named `.git`.
pub fn repository_of(path: &Path) -> Option<&Path> {
    let is_repository =
        |step: &&Path| ["HEAD", "objects", "refs"].iter().all(|it| step.join(it).exists());
    let named = path.ancestors().find(|step| step.ends_with(".git"));
    named.or_else(|| path.ancestors().find(is_repository))
}

pub fn role(path: &Path) -> Option<Role> {
    let inside = path.strip_prefix(repository_of(path)?).ok()?;
    let known = |name: &std::ffi::OsStr| match name.to_str()? {
        "objects" => Some(Role::Object),
        "refs" | "reftable" | "packed-refs" | "HEAD" => Some(Role::Reference),
        "index" => Some(Role::Index),
        "logs" => Some(Role::Other),
        _ => None,
    };
    Some(inside.iter().find_map(known).unwrap_or(Role::Other))
}

/// Returns whether two index files stage the same contents, ignoring times and inodes.
pub fn stage_the_same(one: &[u8], other: &[u8]) -> bool {
    // An object's name is a SHA-1 or a SHA-256.
    [20, 32].into_iter().any(|name_bytes| {
        staged(one, name_bytes).is_some_and(|own| Some(own) == staged(other, name_bytes))
    })
}

/// An entry of an index file. See `gitformat-index(5)`.
struct IndexEntry<'i> {
    /// Its mode, and its object id, flags and path.
    staged: [&'i [u8]; 2],
    /// In version 4, a varint that says how much of the previous path to drop. Otherwise empty.
    dropped: &'i [u8],
    path: &'i [u8],
}

/// Parses the entry at the start of `rest`, and returns it with the bytes that follow it.
fn split_entry(rest: &[u8], name_bytes: usize, version: u32) -> Option<(IndexEntry<'_>, &[u8])> {
    const MODE: std::ops::Range<usize> = 24..28;
    const OBJECT: usize = 40;
    const HAS_MORE_FLAGS: u8 = 0x40;
    let flags = OBJECT + name_bytes;
    let varint = flags + if rest.get(flags)? & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
    let mut start = varint;
    if version == 4 {
        start += rest.get(varint..)?.iter().position(|byte| byte & 0x80 == 0)? + 1;
    }
    let end = start + rest.get(start..)?.iter().position(|&byte| byte == 0)?;
    let staged = [&rest[MODE], &rest[OBJECT..end]];
    let entry = IndexEntry { staged, dropped: &rest[varint..start], path: &rest[start..end] };
    // Version 4 has no padding.
    let next = if version == 4 { end + 1 } else { (end + 1).next_multiple_of(8) };
    Some((entry, rest.get(next..)?))
}

fn staged(index: &[u8], name_bytes: usize) -> Option<Vec<[&[u8]; 2]>> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let entry = |_| {
        let (entry, after) = split_entry(rest, name_bytes, u32::from_be_bytes(*version))?;
        rest = after;
        Some(entry.staged)
    };
    (0..u32::from_be_bytes(*count)).map(entry).collect()
}

/// Returns whether the path is a reference in `packed-refs`, which a file there would override.
pub fn is_packed(path: &Path) -> bool {
    let repository = repository_of(path).filter(|_| role(path) == Some(Role::Reference));
    let Some(repository) = repository else { return false };
    let packed = fs::read(repository.join("packed-refs")).unwrap_or_default();
    let lines = packed.split(|byte| *byte == b'\n');
    let mut names = lines.filter_map(|line| str::from_utf8(line).ok()?.split_once(' '));
    names.any(|(_, name)| repository.join(name) == path)
}

/// Returns the index of the checkout at `top`, and the length of its object names.
fn read_index(top: &Path) -> Option<(Vec<u8>, usize)> {
    const MOST_BYTES: usize = 1 << 30;
    let text = |path: PathBuf| cas_os::files::read_text(&path, MOST_BYTES).unwrap_or_default();
    // In a linked worktree or a submodule, `.git` is a file that names the Git directory.
    let own = top.join(text(top.join(".git")).strip_prefix("gitdir:").map_or(".git", str::trim));
    let config = text(own.join(text(own.join("commondir")).trim()).join("config"));
    let is_sha256 = config.lines().any(|it| it.contains("objectformat") && it.contains("sha256"));
    let index = cas_os::files::read(&own.join("index"), MOST_BYTES).ok()?;
    Some((index, if is_sha256 { 32 } else { 20 }))
}

/// Returns the tracked paths, sorted and relative to `top`. A damaged index gives the readable ones.
pub fn tracked_paths(top: &Path) -> Vec<Vec<u8>> {
    let (index, name_bytes) = read_index(top).unwrap_or_default();
    let Some(([.., version, a, b, c, d], mut rest)) = index.split_first_chunk::<12>() else {
        return Vec::new();
    };
    let mut paths: Vec<Vec<u8>> = Vec::new();
    for _ in 0..u32::from_be_bytes([*a, *b, *c, *d]) {
        let Some((entry, after)) = split_entry(rest, name_bytes, u32::from(*version)) else {
            break;
        };
        let previous = paths.last().map_or(&[][..], Vec::as_slice);
        let digits = entry.dropped.iter().map(|byte| usize::from(byte & 0x7f));
        let dropped = digits.reduce(|sum, digit| sum.saturating_add(1).saturating_mul(128) | digit);
        let Some(kept) = previous.len().checked_sub(dropped.unwrap_or(previous.len())) else {
            break;
        };
        let path = [&previous[..kept], entry.path].concat();
        paths.push(path);
        rest = after;
    }
    paths
}

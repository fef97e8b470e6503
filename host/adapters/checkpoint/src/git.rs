//! Reads as much of a Git directory's layout as is needed to restore it safely.

use std::path::Path;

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
    path.ancestors()
        .find(|step| step.ends_with(".git"))
        .or_else(|| path.ancestors().find(is_repository))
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

/// Returns each entry's mode, and its object id, flags and path. See `gitformat-index(5)`.
fn staged(index: &[u8], name_bytes: usize) -> Option<Vec<[&[u8]; 2]>> {
    const MODE: std::ops::Range<usize> = 24..28;
    const OBJECT: usize = 40;
    const HAS_MORE_FLAGS: u8 = 0x40;
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let has_short_paths = u32::from_be_bytes(*version) == 4;
    let entry = |_| {
        let flags = OBJECT + name_bytes;
        let mut path = flags + if rest.get(flags)? & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        if has_short_paths {
            path += rest.get(path..)?.iter().position(|byte| byte & 0x80 == 0)? + 1;
        }
        let end = path + rest.get(path..)?.iter().position(|&byte| byte == 0)?;
        let fields = [&rest[MODE], &rest[OBJECT..end]];
        rest = rest.get(if has_short_paths { end + 1 } else { (end + 1).next_multiple_of(8) }..)?;
        Some(fields)
    };
    (0..u32::from_be_bytes(*count)).map(entry).collect()
}

/// Returns whether the path is a reference in `packed-refs`, which a file there would override.
pub fn is_packed(path: &Path) -> bool {
    let Some(repository) = repository_of(path).filter(|_| role(path) == Some(Role::Reference))
    else {
        return false;
    };
    let packed = std::fs::read(repository.join("packed-refs")).unwrap_or_default();
    let mut names = packed
        .split(|byte| *byte == b'\n')
        .filter_map(|line| str::from_utf8(line).ok()?.split_once(' '));
    names.any(|(_, name)| repository.join(name) == path)
}

/// Returns the repository's tracked paths, sorted. A damaged index gives the readable ones.
pub fn tracked_paths(root: &Path) -> Vec<Vec<u8>> {
    /// An entry's times, ids, size and SHA-1 come before its flags and its path.
    const FIXED_BYTES: usize = 62;
    const HAS_MORE_FLAGS: u8 = 0x40;
    let (index, mut paths) =
        (std::fs::read(root.join(".git/index")).unwrap_or_default(), Vec::new());
    let Some(([.., version, a, b, c, d], mut rest)) = index.split_first_chunk::<12>() else {
        return paths;
    };
    let mut read_entry = |previous: &[u8]| {
        let mut start =
            FIXED_BYTES + 2 * usize::from(rest.get(FIXED_BYTES - 2)? & HAS_MORE_FLAGS != 0);
        // Version 4 stores how much of the previous path to drop, and has no padding.
        let mut dropped = previous.len();
        if *version == 4 {
            let length = rest.get(start..)?.iter().position(|byte| byte & 0x80 == 0)? + 1;
            let digits = rest[start..start + length].iter().map(|byte| usize::from(byte & 0x7f));
            dropped =
                digits.reduce(|sum, digit| sum.saturating_add(1).saturating_mul(128) | digit)?;
            start += length;
        }
        let end = start + rest.get(start..)?.iter().position(|byte| *byte == 0)?;
        let path = [&previous[..previous.len().checked_sub(dropped)?], &rest[start..end]].concat();
        rest = rest.get(if *version == 4 { end + 1 } else { (end + 1).next_multiple_of(8) }..)?;
        Some(path)
    };
    for _ in 0..u32::from_be_bytes([*a, *b, *c, *d]) {
        let Some(path) = read_entry(paths.last().map_or(&[], Vec::as_slice)) else { break };
        paths.push(path);
    }
    paths
}

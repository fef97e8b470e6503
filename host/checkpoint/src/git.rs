//! What has to be known of a Git repository's own folder in order to restore it without harm.

use std::path::Path;

/// The part that a file plays in a repository.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Never changes once it is written. Later commits may need it, so it is never removed alone.
    Object,
    /// Says where a branch, a tag or the checkout is.
    Reference,
    /// What is staged. Git rewrites it whenever it looks at the files.
    Index,
    Other,
}

/// The `.git` that is or holds the path.
pub fn repository_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|step| step.ends_with(".git"))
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

/// Whether two index files stage the same contents, whatever they say of times and inodes.
pub fn stage_the_same(one: &[u8], other: &[u8]) -> bool {
    // An object's name is a SHA-1 or a SHA-256.
    [20, 32].into_iter().any(|name_bytes| {
        staged(one, name_bytes).is_some_and(|own| Some(own) == staged(other, name_bytes))
    })
}

/// The mode of each entry, and its object, flags and path. `gitformat-index(5)` has the layout.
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

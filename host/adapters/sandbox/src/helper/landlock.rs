//! Applies the path rules with Landlock, which works with or without namespaces.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access as _, AccessFs, LandlockStatus, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};

use super::{During, linux::pin};
use crate::{Access, Rules};

/// Before this version of Landlock any file could be truncated.
const GUARDS_CONTENT: i32 = 3;
/// From this version, Landlock also restricts signals and abstract Unix sockets.
pub const GUARDS_SIGNALS: i32 = 6;
pub const GUARDS_SOCKETS: i32 = 9;
const WANTED: ABI = ABI::V9;

/// The parts of the host's /proc that are safe to show. The rest lists the user's other processes.
const HARMLESS_PROC: &[&str] = &["/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat"];

/// Restricts this process, and returns the Landlock ABI version in force, or 0. When `isolated`,
/// the mounts already enforce the rules, and this is a second line of defence.
pub fn restrict(rules: &Rules, isolated: bool) -> io::Result<i32> {
    let (own_readable, own_writable): (&[_], &[_]) = match isolated {
        true if rules.tmp.is_some() => (&["/proc"], &["/dev/shm", "/dev/pts", "/dev/tty", "/tmp"]),
        true => (&["/proc"], &["/dev/shm", "/dev/pts", "/dev/tty"]),
        false => (HARMLESS_PROC, &[]),
    };
    let mut readable = Vec::new();
    let mut writable = Vec::from_iter(rules.overlays.iter().map(|it| it.target.clone()));
    // Landlock cannot deny a path beneath one that it allows.
    let narrowed: Vec<_> = rules.changes().filter(|(_, access, around)| access < around).collect();
    for (path, access, _) in rules.changes() {
        let mut holes = narrowed.iter().map(|(hole, ..)| *hole).filter(|_| !isolated);
        match access {
            Access::Hidden => {}
            Access::Read => around_holes(path, &holes.collect::<Vec<_>>(), &mut readable),
            Access::Write => match holes.find(|hole| hole.starts_with(path)) {
                None => writable.push(path.to_owned()),
                Some(hole) => {
                    let (hole, path) = (hole.display(), path.display());
                    let cause = format!("protecting {hole} inside {path} needs user namespaces");
                    return Err(io::Error::other(cause));
                }
            },
        }
    }

    let restrict = || {
        let (read, all) = (AccessFs::from_read(WANTED), AccessFs::from_all(WANTED));
        let mut ruleset = Ruleset::default()
            .handle_access(all)?
            .scope(Scope::from_all(WANTED))?
            .create()?
            .add_rules(path_beneath_rules(own_readable, read))?
            .add_rules(path_beneath_rules(own_writable, all))?;
        for (paths, access) in [(&readable, read), (&writable, all)] {
            for (_open, pinned) in paths.iter().filter_map(|path| pin(path).ok()) {
                ruleset = ruleset.add_rules(path_beneath_rules([pinned], access))?;
            }
        }
        ruleset.restrict_self()
    };
    let version = match restrict().during("Landlock")?.landlock {
        LandlockStatus::Available { effective_abi, .. } => effective_abi as i32,
        _ => 0,
    };
    if !isolated && version < GUARDS_CONTENT {
        return Err(io::Error::other("Landlock: it is switched off, or Linux is older than 6.2"));
    }
    Ok(version)
}

/// Adds to `covered` the fewest subtrees that cover `path` except for the `holes`.
fn around_holes(path: &Path, holes: &[&Path], covered: &mut Vec<PathBuf>) {
    if !holes.iter().any(|hole| hole.starts_with(path)) {
        covered.push(path.to_owned());
    } else if !holes.contains(&path) {
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            // A rule for a symlink would apply to its target.
            if !entry.path().is_symlink() {
                around_holes(&entry.path(), holes, covered);
            }
        }
    }
}

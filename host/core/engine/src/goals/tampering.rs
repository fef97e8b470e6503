//! Detects changes to the files that a goal's checks depend on, so that a pass can be trusted.

use std::{collections::BTreeSet, io::Read as _, path::Path};

use cas_api::{Code, Error};
use cas_goals::{Ask, Event, Goal, Kind, Report};
use cas_os::paths::with_slashes;
use cas_ports::Disk;
use sha2::{Digest, Sha256};

const MOST_PROTECTED_FILES: usize = 10_000;
const MOST_PROTECTED_BYTES: u64 = 64 << 20;

/// Adds a `Watched` event for each file that a check in `events` runs or takes as its first
/// argument, unless the task names that file as its work. Each `.gitignore` that could hide
/// protected files is watched too. `edited` is the text of the task whose checks are being edited,
/// if any.
pub fn watch(
    disk: &dyn Disk,
    directory: &Path,
    edited: &str,
    mut events: Vec<Event>,
) -> Vec<Event> {
    let (mut mentions, mut commands, mut names) = (Vec::new(), Vec::new(), BTreeSet::new());
    for event in &events {
        let (task, checks) = match event {
            Event::Created(charter) => {
                let folders = charter.protected.keys().filter(|it| directory.join(it).is_dir());
                let above = folders.flat_map(|folder| Path::new(folder).ancestors().skip(1));
                names.extend(above.map(|it| with_slashes(&it.join(".gitignore"))));
                (&*charter.objective, &charter.checks)
            }
            Event::Added(item) if let Kind::Todo(checks) = &item.kind => (&*item.text, checks),
            Event::Edited { checks, .. } => (edited, checks),
            _ => continue,
        };
        let words = task.split(|c: char| !c.is_ascii_alphanumeric() && !"._-/".contains(c));
        let paths = words.map(|it| it.trim_end_matches('.')).filter(|it| it.contains(['.', '/']));
        mentions.extend(paths.map(|it| Path::new(it.trim_start_matches("./"))));
        commands.extend(&checks.verify);
    }
    for command in commands.iter().flat_map(|line| line.split([';', '&', '|', '(', ')', '\n'])) {
        let words = shlex::split(command).unwrap_or_default();
        let words = words.into_iter().filter(|it| !it.starts_with('-') && !it.contains('='));
        let is_script = |name: &String| {
            let path = directory.join(name);
            path.starts_with(directory)
                && path.is_file()
                && !mentions.iter().any(|it| path.ends_with(it))
        };
        let words = words.take_while(|it| !matches!(&**it, "test" | "["));
        names.extend(words.take(2).filter(is_script));
    }
    let watched = |name: String| Event::Watched {
        digest: digest(disk, &directory.join(&name)).unwrap_or_default(),
        name,
    };
    events.extend(names.into_iter().map(watched));
    events
}

/// Returns the protected and watched files that have changed, each with its current digest.
pub fn changes(disk: &dyn Disk, goal: &Goal) -> BTreeSet<(String, String)> {
    let changed = |(name, pinned): (&String, &String)| {
        let now = digest(disk, &goal.charter.directory.join(name)).unwrap_or_default();
        (now != *pinned).then(|| (name.clone(), now))
    };
    goal.charter.protected.iter().chain(&goal.watched).filter_map(changed).collect()
}

/// Adds `changes` to the report. A changed protected file fails the turn. A changed watched file
/// may be intended, so the user is asked about it once the checks have passed.
pub fn report_changes(goal: &Goal, changes: BTreeSet<(String, String)>, report: &mut Report) {
    let (protected, watched): (Vec<_>, Vec<_>) =
        changes.into_iter().partition(|(name, _)| goal.charter.protected.contains_key(name));
    report.tampered.extend(protected.into_iter().map(|(name, _)| name));
    let has_passed = report.tampered.is_empty()
        && report.check_runs.last().is_some_and(|check_run| check_run.has_passed);
    for (name, digest) in watched.into_iter().filter(|_| has_passed) {
        let question = format!(
            "The check passes, but {name}, which it rests on, has changed. May it stay as it is now?"
        );
        let key = format!("{question} {digest}");
        match goal.rights.get(&key) {
            Some(Ok(())) => {}
            Some(Err(_)) => report.tampered.push(name),
            None => report.gates.push((question, Ask::Permission(key))),
        }
    }
    report.tampered.dedup();
}

/// Returns the digest of a file, or of the names and contents of a folder's files, unless ignored.
pub fn digest(disk: &dyn Disk, path: &Path) -> Result<String, Error> {
    let names = if path.is_dir() {
        disk.survey(path, MOST_PROTECTED_FILES + 1)?
    } else {
        vec![String::new()]
    };
    let (mut hasher, mut bytes_left) = (Sha256::new(), MOST_PROTECTED_BYTES);
    for name in &names {
        let (file, mut bytes) =
            (if name.is_empty() { path.to_owned() } else { path.join(name) }, Vec::new());
        if let Ok(target) = file.read_link() {
            let target = target.as_os_str().as_encoded_bytes();
            hasher.update([name.as_bytes(), &[1], target, &[0]].concat());
            if !file.is_file() {
                continue;
            }
        }
        let (_, opened) = cas_tabs::disk::open_regular(disk, &file)?;
        let read = opened.take(bytes_left + 1).read_to_end(&mut bytes);
        let read = read.map_err(|cause| Error::failed(Code::File, cause))?;
        let left = bytes_left.checked_sub(read as u64);
        bytes_left = left.filter(|_| names.len() <= MOST_PROTECTED_FILES).ok_or_else(|| {
            let (path, mib) = (path.display(), MOST_PROTECTED_BYTES >> 20);
            let why = format!("{path} has over {MOST_PROTECTED_FILES} files or {mib} MiB");
            Error::usage(Code::Goal, why)
        })?;
        hasher.update([name.as_bytes(), &[0], &Sha256::digest(bytes)].concat());
    }
    Ok(hex::encode(hasher.finalize()))
}

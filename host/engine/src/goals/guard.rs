//! A check is worth only as much as the files that it is made of.

use std::{io::Read as _, path::Path};

use cas_api::Error;
use cas_goals::{Ask, Event, Goal, Kind, Report};
use cas_ports::Disk;
use sha2::{Digest, Sha256};

const MOST_PROTECTED_FILES: usize = 10_000;
const MOST_PROTECTED_BYTES: u64 = 64 << 20;

/// Adds an event for each file that a check among `events` runs, or is given first. One that the
/// user has named in the task is the work itself.
pub fn watch(disk: &dyn Disk, directory: &Path, mut events: Vec<Event>) -> Vec<Event> {
    let (mut tasks, mut commands) = (String::new(), Vec::new());
    for event in &events {
        let (task, checks) = match event {
            Event::Created(charter) => (&charter.objective, &charter.checks),
            Event::Added(item) if let Kind::Todo(checks) = &item.kind => (&item.text, checks),
            _ => continue,
        };
        tasks += task;
        commands.extend(checks.verify.clone());
    }
    for command in commands.iter().flat_map(|line| line.split([';', '&', '|', '(', ')', '\n'])) {
        let words = shlex::split(command).unwrap_or_default();
        let words = words.into_iter().filter(|it| !it.starts_with('-') && !it.contains('='));
        for name in words.take_while(|it| !matches!(&**it, "test" | "[")).take(2) {
            let path = directory.join(&name);
            let is_named =
                path.file_name().is_some_and(|it| tasks.contains(&*it.to_string_lossy()));
            let digest = (path.starts_with(directory) && path.is_file() && !is_named)
                .then(|| digest(disk, &path).ok());
            events.extend(digest.flatten().map(|digest| Event::Watched { name, digest }));
        }
    }
    events
}

/// A protected file that has changed fails the turn. A watched one needs a person's word, once the
/// checks have passed, since its change may be what was asked for.
pub fn inspect(disk: &dyn Disk, goal: &Goal, report: &mut Report) {
    let is_changed = |(name, pinned): &(&String, &String)| {
        digest(disk, &goal.charter.directory.join(name)).ok().as_ref() != Some(pinned)
    };
    report
        .tampered
        .extend(goal.charter.protected.iter().filter(is_changed).map(|(name, _)| name.clone()));
    let has_passed =
        report.tampered.is_empty() && report.trials.last().is_some_and(|trial| trial.has_passed);
    for (name, _) in goal.watched.iter().filter(|_| has_passed).filter(is_changed) {
        let question = format!(
            "The check passes, but {name}, which it uses, has changed. May it stay changed?"
        );
        match goal.rights.get(&question) {
            Some(Ok(())) => {}
            Some(Err(_)) => report.tampered.push(name.clone()),
            None => report.gates.push((question.clone(), Ask::Permission(question))),
        }
    }
}

/// Of a file, or of the names and contents of a folder's files that are not ignored.
pub fn digest(disk: &dyn Disk, path: &Path) -> Result<String, Error> {
    let names = if path.is_dir() {
        disk.list(path, MOST_PROTECTED_FILES + 1)?
    } else {
        vec![String::new()]
    };
    let (mut hasher, mut room) = (Sha256::new(), MOST_PROTECTED_BYTES);
    for name in &names {
        let (file, mut bytes) =
            (if name.is_empty() { path.to_owned() } else { path.join(name) }, Vec::new());
        let read =
            crate::files::open_regular(disk, &file)?.1.take(room + 1).read_to_end(&mut bytes);
        let left = room.checked_sub(read.map_err(|cause| Error::failed("file", cause))? as u64);
        let why = format_args!(
            "{} has over {MOST_PROTECTED_FILES} files or {} MiB",
            path.display(),
            MOST_PROTECTED_BYTES >> 20
        );
        room = left
            .filter(|_| names.len() <= MOST_PROTECTED_FILES)
            .ok_or(Error::usage("goal", why))?;
        hasher.update([name.as_bytes(), &[0], &Sha256::digest(bytes)].concat());
    }
    Ok(hex::encode(hasher.finalize()))
}

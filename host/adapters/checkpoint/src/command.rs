//! Takes the checkpoints before and after a command.
//!
//! A scan cannot tell who made a change. So each running command has a marker file, and cas appends
//! its own writes in that project to the marker, to exclude them from the command's changes. If the
//! sandbox logs the paths that the command wrote to, changes to any other path are excluded too.

use std::{
    collections::HashMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use cas_os::{access, files, write_log::Written};
use serde::{Deserialize, Serialize};

use crate::{
    Change, Checkpoints, Record, Recorded, Scope, frames, listing, lock, make_parent,
    scan::{load, nanoseconds},
    snapshot::Snapshot,
};

/// The extension of the snapshot from before the command, which is stored next to its marker.
pub const BEFORE_EXTENSION: &str = "before";
/// The extension of the file that is locked while the command runs. The marker itself is not
/// locked, because on some systems a lock keeps other processes from appending.
const LOCK_EXTENSION: &str = "lock";
/// The extension of the sandbox's log of the paths that the command wrote to.
const WRITES_EXTENSION: &str = "writes";
/// How the name of a job's marker ends.
const JOB_ENDING: &str = "-job";
/// After a crash, a change this long after the command's last heartbeat counts as the user's.
const LONGEST_SILENCE: Duration = Duration::from_secs(1);

/// The first frame of a marker. Each later frame is a [`Recorded`] of other writers' changes.
#[derive(Serialize, Deserialize)]
struct Header {
    session: String,
    turn: u64,
    scope: Scope,
}

/// A command between its two checkpoints. If it is dropped, [`Checkpoints::recover`] finishes it.
pub struct RunningCommand {
    /// The lock file. Its modification time is the command's last heartbeat.
    alive: File,
    path: PathBuf,
    scope: Scope,
    before: Arc<Snapshot>,
    /// The checkpoints of the same command in a second folder.
    elsewhere: Option<Box<RunningCommand>>,
}

impl RunningCommand {
    /// Returns the file in which the sandbox should log the paths that the command writes to.
    pub fn write_log(&self) -> PathBuf {
        self.path.with_extension(WRITES_EXTENSION)
    }

    /// Records a heartbeat. Call it several times a second while the command runs.
    pub fn beat(&self) {
        let _ = self.alive.set_modified(SystemTime::now());
        self.elsewhere.iter().for_each(|other| other.beat());
    }
}

/// Reports cas's own writes to running commands. Hold it from before a write until after `tell`, so
/// that a command whose scan saw the write also finds it in its marker.
pub(crate) struct WriteNotifier<'c> {
    checkpoints: &'c Checkpoints,
    _lock: File,
}

impl WriteNotifier<'_> {
    pub fn tell(&self, changes: &[Change]) {
        for (marker, header) in self.checkpoints.live_markers() {
            let own = changes.iter().filter(|change| change.path.starts_with(&header.scope.root));
            add(&marker, &Recorded { changes: own.cloned().collect(), overlapped: false });
        }
    }
}

/// Appends to a marker. Errors are ignored: at worst, the write is attributed to the command.
fn add(marker: &Path, recorded: &Recorded) {
    if recorded.overlapped || !recorded.changes.is_empty() {
        let _ =
            File::options().append(true).open(marker).and_then(|it| frames::append(&it, recorded));
    }
}

fn is_job(marker: &Path) -> bool {
    marker.as_os_str().as_encoded_bytes().ends_with(JOB_ENDING.as_bytes())
}

fn header(marker: &Path) -> Option<Header> {
    frames::decode(frames::split(&fs::read(marker).ok()?).next()?).ok()
}

impl Checkpoints {
    pub(crate) fn running_folder(&self) -> PathBuf {
        self.folder.join("running")
    }

    fn markers(&self) -> impl Iterator<Item = (PathBuf, Header)> {
        let markers = listing(&self.running_folder()).filter(|path| path.extension().is_none());
        markers.filter_map(|marker| header(&marker).map(|header| (marker, header)))
    }

    fn markers_of(&self, session: &str) -> impl Iterator<Item = (PathBuf, Header)> {
        self.markers().filter(move |(_, header)| header.session == session)
    }

    fn live_markers(&self) -> impl Iterator<Item = (PathBuf, Header)> {
        self.markers().filter(|(marker, _)| is_alive(marker))
    }

    /// Returns whether any command is running or was interrupted by a crash. This check is cheap.
    pub fn has_commands(&self) -> bool {
        listing(&self.running_folder()).next().is_some()
    }

    /// Whether a command is running in a project that holds the path.
    pub(crate) fn is_watched(&self, path: &Path) -> bool {
        self.live_markers().any(|(_, header)| path.starts_with(header.scope.root))
    }

    pub(crate) fn notifier(&self) -> io::Result<WriteNotifier<'_>> {
        let _lock = lock(&self.folder.join("writes.lock"))?;
        Ok(WriteNotifier { checkpoints: self, _lock })
    }

    /// Takes the checkpoint before a command. When it returns, every copy is on the disk.
    pub fn begin(&self, record: &Record, scope: Scope) -> io::Result<RunningCommand> {
        self.begin_as(record, scope, "")
    }

    /// Like [`begin`](Self::begin), for a job in the background. Much else changes while a job runs, so
    /// it is given only the changes that its write log shows.
    pub fn begin_job(&self, record: &Record, scope: Scope) -> io::Result<RunningCommand> {
        self.begin_as(record, scope, JOB_ENDING)
    }

    fn begin_as(&self, record: &Record, scope: Scope, ending: &str) -> io::Result<RunningCommand> {
        let _held = self.hold_objects()?;
        let (alive, path) = self.make_marker(record, &scope, ending)?;
        let scanned = self.scan(&scope).and_then(|(before, _same)| {
            let (file, copy) =
                (self.snapshot_file(&scope.root), path.with_extension(BEFORE_EXTENSION));
            fs::hard_link(&file, &copy).or_else(|_| fs::copy(&file, &copy).map(drop))?;
            File::create(path.with_extension(WRITES_EXTENSION)).map(|_| before)
        });
        let before = scanned.inspect_err(|_| remove_marker(&path))?;
        let command = RunningCommand { alive, path, scope, before, elsewhere: None };
        command.beat();
        Ok(command)
    }

    /// Extends the command's checkpoints to a second folder.
    pub fn also_cover(
        &self,
        record: &Record,
        command: &mut RunningCommand,
        scope: Scope,
    ) -> io::Result<()> {
        let other = self.begin(record, scope).inspect_err(|_| remove_marker(&command.path))?;
        // Share the write log. Without it, every change there is attributed to the command.
        let _ = fs::remove_file(other.write_log());
        let _ = fs::hard_link(command.write_log(), other.write_log());
        command.elsewhere = Some(other.into());
        Ok(())
    }

    fn make_marker(
        &self,
        record: &Record,
        scope: &Scope,
        ending: &str,
    ) -> io::Result<(File, PathBuf)> {
        let _alone = self.notifier()?;
        let name = format!("{}-{}{ending}", std::process::id(), nanoseconds(SystemTime::now()));
        let path = self.running_folder().join(name);
        make_parent(&path)?;
        let marker = access::file_options(0o600).append(true).create_new(true).open(&path)?;
        let alive = lock(&path.with_extension(LOCK_EXTENSION))?;
        let header =
            Header { session: record.session.clone(), turn: record.turn, scope: scope.clone() };
        let others = self.live_markers().filter(|(_, other)| {
            other.scope.root.starts_with(&scope.root) || scope.root.starts_with(&other.scope.root)
        });
        let others = others.map(|(other, _)| other).filter(|it| !is_job(it) && !is_job(&path));
        let others = Vec::from_iter(others);
        frames::append(&marker, &header).inspect_err(|_| remove_marker(&path))?;
        for other in others.iter().chain(others.first().map(|_| &path)) {
            add(other, &Recorded { changes: Vec::new(), overlapped: true });
        }
        Ok((alive, path))
    }

    /// Takes the checkpoint after a command, and returns what the command changed.
    pub fn finish(&self, record: &Record, mut command: RunningCommand) -> io::Result<Vec<Change>> {
        let elsewhere = command.elsewhere.take().map(|other| self.finish(record, *other));
        let (_held, RunningCommand { path, scope, before, .. }) = (self.hold_objects()?, &command);
        let after = self.scan(scope)?.0;
        let mut changes = self.conclude(record, path, before.changes_to(&after, &scope.root))?;
        changes.extend(elsewhere.transpose()?.into_iter().flatten());
        Ok(changes)
    }

    /// Takes the second checkpoint of the session's commands that a crash interrupted. Returns the
    /// turns in which such a command changed something.
    pub fn recover(&self, session: &str) -> io::Result<Vec<u64>> {
        let mut turns = Vec::new();
        for (path, Header { turn, scope, .. }) in self.markers_of(session) {
            let Ok(alive) = File::open(path.with_extension(LOCK_EXTENSION)) else { continue };
            if alive.try_lock().is_err() || self.is_at_work(session, turn) || !path.exists() {
                continue;
            }
            let (record, _held) = (self.record(session, turn)?, self.hold_objects()?);
            // Without that snapshot the command never began.
            let before = load(&path.with_extension(BEFORE_EXTENSION));
            let (Ok(before), true) = (before, scope.root.is_dir()) else {
                remove_marker(&path);
                continue;
            };
            let end = nanoseconds(alive.metadata()?.modified()? + LONGEST_SILENCE);
            let after = self.scan(&scope)?.0;
            let mut changes = before.changes_to(&after, &scope.root);
            changes.retain(|change| {
                let relative = change.path.strip_prefix(&scope.root).ok();
                relative.and_then(|it| after.entry(it)).is_none_or(|it| it.stamp.changed <= end)
            });
            turns.extend((!self.conclude(&record, &path, changes)?.is_empty()).then_some(turn));
        }
        Ok(turns)
    }

    /// Records the changes that belong to the command, and removes its marker.
    fn conclude(
        &self,
        record: &Record,
        marker: &Path,
        mut seen: Vec<Change>,
    ) -> io::Result<Vec<Change>> {
        if let Some(written) = Written::read(&marker.with_extension(WRITES_EXTENSION)) {
            // A hard-linked file may have been written through any of its names.
            seen.retain(|change| written.covers(&change.path) || change.is_of_hard_link());
        } else if is_job(marker) {
            seen.clear();
        }
        let bytes = self.notifier().and_then(|_all_told| fs::read(marker))?;
        let told = frames::split(&bytes).skip(1).map(frames::decode);
        let told = told.collect::<io::Result<Vec<Recorded>>>()?;
        let mut others = HashMap::<_, Vec<_>>::new();
        for change in told.iter().flat_map(|recorded| &recorded.changes) {
            others.entry(&change.path).or_default().push(change);
        }
        let own = |change: Change| {
            let others = others.get(&change.path).map_or(&[][..], Vec::as_slice);
            change.without(others)
        };
        let overlapped = told.iter().any(|recorded| recorded.overlapped);
        let mut recorded =
            Recorded { changes: seen.into_iter().flat_map(own).collect(), overlapped };
        match recorded.changes.iter().any(Change::matters) {
            true => record.add(&recorded)?,
            false => recorded.changes.clear(),
        }
        remove_marker(marker);
        Ok(recorded.changes)
    }

    /// Removes the markers that a session's crashed commands have left.
    pub(crate) fn remove_markers(&self, session: &str) {
        let crashed = self.markers_of(session).filter(|(marker, _)| !is_alive(marker));
        crashed.for_each(|(marker, _)| remove_marker(&marker));
    }
}

pub(crate) fn remove_marker(marker: &Path) {
    for extension in ["", BEFORE_EXTENSION, WRITES_EXTENSION, LOCK_EXTENSION] {
        let _ = fs::remove_file(marker.with_extension(extension));
    }
}

pub(crate) fn is_alive(marker: &Path) -> bool {
    files::is_locked(&marker.with_extension(LOCK_EXTENSION))
}

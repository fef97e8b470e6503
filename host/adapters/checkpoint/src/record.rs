//! The log of the file changes that one turn made, in order.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use cas_os::{access, files};
use serde::{Deserialize, Serialize};

use crate::{Change, Checkpoints, Node, frames, make_parent};

/// A turn's record, open for appending. The turn counts as running while it is open.
pub struct Record {
    pub(crate) session: String,
    pub(crate) turn: u64,
    file: File,
}

/// A batch of changes, stored as one frame of a record.
#[derive(Default, Serialize, Deserialize)]
pub struct Recorded {
    pub changes: Vec<Change>,
    /// Whether another turn's command ran in the project at the same time, so that some of the
    /// changes may be that command's.
    pub overlapped: bool,
}

impl Record {
    pub(crate) fn add(&self, recorded: &Recorded) -> io::Result<()> {
        frames::append(&self.file, recorded)?;
        self.file.sync_data()
    }
}

impl Checkpoints {
    pub(crate) fn turns_folder(&self) -> PathBuf {
        self.folder.join("turns")
    }

    fn record_file(&self, session: &str, turn: u64) -> PathBuf {
        self.turns_folder().join(session).join(turn.to_string())
    }

    /// Opens the turn's record, creating it if needed.
    pub fn record(&self, session: &str, turn: u64) -> io::Result<Record> {
        let (_held, path) = (self.hold_objects()?, self.record_file(session, turn));
        make_parent(&path)?;
        let mut options = access::file_options(0o600);
        // Windows cannot truncate a file that is opened in append mode.
        let mut file = options.read(true).write(true).create(true).truncate(false).open(&path)?;
        file.lock()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        frames::mend(&file, &bytes)?;
        path.parent().map(access::sync_folder).transpose()?;
        Ok(Record { session: session.into(), turn, file })
    }

    /// Closes a record, and removes it if the turn has changed nothing.
    pub fn close(&self, record: Record) {
        if record.file.metadata().is_ok_and(|about| about.len() == 0) {
            let _ = fs::remove_file(self.record_file(&record.session, record.turn));
        }
    }

    pub fn is_at_work(&self, session: &str, turn: u64) -> bool {
        files::is_locked(&self.record_file(session, turn))
    }

    /// Returns all the turn's changes. Fails with `NotFound` if the budget removed its record.
    pub fn recorded(&self, session: &str, turn: u64) -> io::Result<Recorded> {
        read(&self.record_file(session, turn))
    }

    /// Stores a file's bytes, for a change that is not in a record.
    pub fn keep(&self, bytes: &[u8]) -> io::Result<Node> {
        let (_held, batch) = (self.hold_objects()?, self.objects.batch());
        let digest = batch.add(bytes, None, None)?;
        self.count(batch.commit()?).map(|()| Node::file(digest, None))
    }

    /// Calls `apply` to change a file from `before` to `after`. With a `record`, the change is
    /// logged durably first. Running commands are told, so that it is not attributed to them.
    pub fn write<E>(
        &self,
        record: Option<&Record>,
        (path, before, after): (&Path, Option<&[u8]>, &[u8]),
        apply: impl FnOnce() -> Result<(), E>,
    ) -> io::Result<Result<(), E>> {
        if record.is_none() && !self.is_watched(path) {
            return Ok(apply());
        }
        let (_held, about) = (self.hold_objects()?, path.symlink_metadata().ok());
        let store = |bytes, earlier| {
            let batch = self.objects.batch();
            let digest = batch.add(bytes, earlier, before)?;
            self.count(batch.commit()?).map(|()| Node::file(digest, about.as_ref()))
        };
        let old = before.map(|bytes| store(bytes, None)).transpose()?;
        let new = store(after, old.as_ref().and_then(Node::digest))?;

        let missing = path.ancestors().skip(1).take_while(|it| it.symlink_metadata().is_err());
        let folder = Some(Node::Folder { mode: None });
        let made = |it: &Path| Change { path: it.into(), before: None, after: folder.clone() };
        let mut changes: Vec<_> = missing.map(made).collect();
        changes.push(Change { path: path.into(), before: old, after: Some(new) });
        let recorded = Recorded { changes, overlapped: false };

        let end = record.map(|record| record.file.metadata()).transpose()?;
        record.map(|record| record.add(&recorded)).transpose()?;
        let notifier = self.notifier()?;
        let applied = apply();
        match (&applied, record.zip(end)) {
            (Ok(()), _) => notifier.tell(&recorded.changes),
            (Err(_), Some((record, end))) => record.file.set_len(end.len())?,
            (Err(_), None) => {}
        }
        Ok(applied)
    }
}

pub(crate) fn read(file: &Path) -> io::Result<Recorded> {
    let mut all = Recorded::default();
    for frame in frames::split(&fs::read(file)?) {
        let Recorded { changes, overlapped } = frames::decode(frame)?;
        all.changes.extend(changes);
        all.overlapped |= overlapped;
    }
    Ok(all)
}

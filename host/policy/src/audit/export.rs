//! Reading the lines that a collector does not have yet. The log is its own queue, so none is lost.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
};

use serde::{Deserialize, Serialize};

use super::{
    HEAD, Locked, Log, line,
    read::{found, lines_of},
    write::Head,
};

use crate::Collector;

const FORMAT: u32 = 1;
const CURSOR: &str = "audit.sent";

/// The last line that the collector has acknowledged. The default is before the first line.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cursor {
    format: u32,
    /// The [`Collector::id`] of the collector.
    collector: String,
    pub seq: u64,
    pub hash: String,
    /// Where that line starts in its file.
    offset: u64,
}

pub struct Unsent {
    pub lines: Vec<Vec<u8>>,
    /// The cursor to keep once the lines have been acknowledged.
    pub after: Cursor,
    /// The last line that was sent, if the log no longer has it. `lines` then start from the beginning.
    pub lost: Option<Cursor>,
}

impl Log {
    /// Returns how far this collector has got. One that has taken another's place starts from the beginning.
    pub fn cursor(&self, collector: &Collector) -> Cursor {
        Some(self.last_cursor()).filter(|it| it.collector == collector.id()).unwrap_or_default()
    }

    fn last_cursor(&self) -> Cursor {
        let bytes = cas_os::files::read(&self.folder.join(CURSOR), 1 << 10).unwrap_or_default();
        serde_json::from_slice(&bytes)
            .ok()
            .filter(|it: &Cursor| it.format == FORMAT)
            .unwrap_or_default()
    }

    pub fn keep_cursor(&self, cursor: &Cursor) -> io::Result<()> {
        cas_os::files::replace(&self.folder.join(CURSOR), &serde_json::to_vec(cursor)?, 0o600)
    }

    /// Has a collector that is new to this log start after its last line.
    pub(crate) fn skip_history(&self, collector: &Collector) -> io::Result<()> {
        if self.last_cursor().collector == collector.id() {
            return Ok(());
        }
        let (line::Link { seq, hash }, offset) = self.end()?;
        self.keep_cursor(&Cursor { format: FORMAT, collector: collector.id(), seq, hash, offset })
    }

    /// Returns the number and the hash of the last line.
    pub fn head(&self) -> Option<(u64, String)> {
        let last = Head::read(&self.lock_to_read().ok()??.0)?.last;
        Some((last.seq, last.hash))
    }

    pub(super) fn lock_to_read(&self) -> io::Result<Option<Locked>> {
        let file = found(File::open(self.folder.join(HEAD)))?;
        file.map(|file| Locked::wait(file, File::try_lock_shared)).transpose()
    }

    pub fn has_unsent(&self, collector: &Collector) -> bool {
        self.head().is_some_and(|(_, hash)| hash != self.cursor(collector).hash)
    }

    /// Returns the next lines after the cursor, up to about `most_bytes`.
    pub fn unsent(&self, collector: &Collector, most_bytes: usize) -> io::Result<Unsent> {
        let (cursor, mut files) = (self.cursor(collector), Vec::new());
        // Only open the files under the lock, so that no writer waits while they are read.
        let lock = self.lock_to_read()?;
        let full = found(self.full_files())?.into_iter().flatten();
        for (last, path) in full.chain([(u64::MAX, self.file())]) {
            if let Some(file) = found(File::open(path))? {
                files.push((last, file.metadata()?.len(), file));
            }
        }
        drop(lock);

        let holder =
            files.iter().position(|(last, ..)| *last >= cursor.seq).filter(|_| cursor.seq > 0);
        let is_there = |at: &usize| {
            let sent = lines_from(&files[*at].2, cursor.offset, files[*at].1).ok()?.next()?.ok()?;
            (line::check(&sent)?.hash == cursor.hash)
                .then_some((*at, cursor.offset + sent.len() as u64 + 1))
        };
        let resumed = holder.as_ref().and_then(is_there);
        let lost = Some(cursor.clone()).filter(|it| it.seq > 0 && resumed.is_none());
        let after = if resumed.is_some() { cursor } else { Cursor::default() };
        let (first, mut offset) = resumed.unwrap_or_default();
        let (mut unsent, mut bytes) = (Unsent { lines: Vec::new(), after, lost }, 0);
        for (_, length, file) in &files[first..] {
            for read in lines_from(file, offset, *length)? {
                let read = read?;
                let start = offset;
                (offset, bytes) = (start + read.len() as u64 + 1, bytes + read.len());
                // A line that was edited is left out. The collector sees the gap in the chain.
                let Some(line::Sealed { seq, hash, .. }) = line::check(&read) else { continue };
                unsent.after =
                    Cursor { format: FORMAT, collector: collector.id(), seq, hash, offset: start };
                unsent.lines.push(read);
                if bytes >= most_bytes {
                    return Ok(unsent);
                }
            }
            offset = 0;
        }
        Ok(unsent)
    }
}

fn lines_from(
    mut file: &File,
    start: u64,
    end: u64,
) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
    file.seek(SeekFrom::Start(start))?;
    Ok(lines_of(BufReader::new(file.take(end.saturating_sub(start)))))
}

//! Appending to the audit log, and rotating its file when it is full.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

use cas_os::access;
use serde::{Deserialize, Serialize};

use super::{
    Entry, Event, FILE, HEAD, Locked, Log,
    line::{self, Link},
};

/// The head file is padded to this length, so that one write replaces all of it.
const HEAD_BYTES: usize = 160;
const TAIL_STEP: u64 = 64 << 10;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Head {
    #[serde(flatten)]
    pub last: Link,
    /// The length of the log file after the last line.
    bytes: u64,
}

impl Head {
    pub(super) fn read(file: &File) -> Option<Self> {
        let mut bytes = Vec::with_capacity(HEAD_BYTES);
        file.take(HEAD_BYTES as u64).read_to_end(&mut bytes).ok()?;
        serde_json::from_slice(&bytes).ok()
    }
}

pub(crate) struct Rotation {
    /// The size at which the log's file is rotated.
    pub full_bytes: u64,
    /// How many rotated files stay.
    pub kept: u64,
    /// Older files also stay until this collector has all their lines.
    pub collector: Option<crate::Collector>,
}

struct Writer {
    head_file: Locked,
    head: Head,
    file: File,
    is_durable: bool,
    has_lost_head: bool,
}

impl Log {
    pub(crate) fn append(
        &self,
        entry: &Entry,
        Rotation { full_bytes, kept, collector }: Rotation,
        is_durable: bool,
    ) -> io::Result<()> {
        let mut writer = self.writer(is_durable)?;
        if writer.has_lost_head {
            writer.add(&Entry::bare(entry.policy, "cas", Event::HeadLost))?;
        }
        let full = self.folder.join(format!("{FILE}.{:010}", writer.head.last.seq));
        // An append-only file cannot be renamed, so it keeps growing.
        if writer.head.bytes >= full_bytes && fs::rename(self.file(), full).is_ok() {
            (writer.file, writer.head.bytes) = (self.open(FILE, true)?, 0);
            let mut old = self.full_files()?;
            old.truncate(old.len().saturating_sub(kept.try_into().unwrap_or(usize::MAX)));
            if let Some(collector) = collector {
                let sent = self.cursor(&collector).seq;
                // The last line that was sent stays too, as proof that the log has not been rewritten.
                old.retain(|(last, _)| *last < sent);
            }
            let event = Event::Rotate { dropped: old.last().map_or(0, |(last, _)| *last) };
            writer.add(&Entry::bare(entry.policy, "cas", event))?;
            old.iter().for_each(|(_, path)| _ = fs::remove_file(path));
        }
        writer.add(entry)
    }

    /// Checks that the log can be opened for writing now.
    pub fn try_out(&self) -> io::Result<()> {
        self.writer(false).map(drop)
    }

    /// Returns the last line's link, and where that line starts.
    pub(super) fn end(&self) -> io::Result<(Link, u64)> {
        let mut writer = self.writer(false)?;
        let (line, _) = last_line(&mut writer.file, writer.head.bytes)?;
        Ok((writer.head.last.clone(), writer.head.bytes.saturating_sub(line.len() as u64 + 1)))
    }

    /// Opens and locks a file in the log's folder.
    pub(crate) fn lock_file(&self, name: &str) -> io::Result<Locked> {
        self.make_folder()?;
        Locked::wait(self.open(name, false)?, File::try_lock)
    }

    fn writer(&self, is_durable: bool) -> io::Result<Writer> {
        let head_file = self.lock_file(HEAD)?;
        let (head, mut file) = (Head::read(&head_file.0), self.open(FILE, true)?);
        let bytes = file.metadata()?.len();
        let (has_lost_head, mut head) = (head.is_none() && bytes > 0, head.unwrap_or_default());
        if bytes != head.bytes {
            // A writer died before it updated the head, or the log was changed. Continue from the
            // last line if it is newer than the head. If it is older, leave the gap as evidence.
            let (last, is_ended) = last_line(&mut file, bytes)?;
            if let Some(found) = line::check(&last).filter(|found| found.seq > head.last.seq) {
                head.last = Link { seq: found.seq, hash: found.hash };
            }
            file.write_all(if is_ended { b"" } else { b"\n" })?;
            head.bytes = bytes + u64::from(!is_ended);
        }
        Ok(Writer { head_file, head, file, is_durable, has_lost_head })
    }

    fn make_folder(&self) -> io::Result<()> {
        let mut builder = access::folder_builder(if self.is_collected { 0o750 } else { 0o700 });
        // The administrator must create the shared folder: one made here would lock others out.
        match builder.recursive(!self.is_collected).create(&self.folder) {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => return Err(cause),
            _ if !self.is_collected => return Ok(()),
            _ => {}
        }
        let about = self.folder.symlink_metadata()?;
        let is_own = about.is_dir() && access::is_own(&about);
        require(is_own, &self.folder, "is not a folder of this user's")?;
        let is_open = access::mode(&about).is_none_or(|mode| mode & 0o050 == 0o050);
        let is_open = is_open || access::open_to_group(&self.folder)?;
        require(is_open, &self.folder, "is not open to its group")
    }

    /// Opens a regular file of the log. Refuses a symlink: one to `/dev/null` would discard lines.
    fn open(&self, name: &str, append: bool) -> io::Result<File> {
        let (mut options, path) = (access::direct_file_options(0o600), self.folder.join(name));
        let opened = options.read(true).write(true).append(append).create(true).open(&path);
        let file = opened
            .or_else(|cause| require(!path.is_symlink(), &path, "is a link").and(Err(cause)))?;
        require(file.metadata()?.is_file(), &path, "is not a regular file")?;
        // The group must be able to read a collected log, whatever the user's umask is.
        if self.is_collected {
            access::allow(&file, 0o040)?;
        }
        Ok(file)
    }
}

impl Writer {
    fn add(&mut self, entry: &Entry) -> io::Result<()> {
        let (line, last) = line::seal(&self.head.last, entry)?;
        let written = (self.file.write_all(&line))
            .and_then(|()| if self.is_durable { self.file.sync_data() } else { Ok(()) });
        // A full disk may leave a partial line, so truncate back to the last whole one.
        written.inspect_err(|_| _ = self.file.set_len(self.head.bytes))?;
        self.head = Head { last, bytes: self.head.bytes + line.len() as u64 };
        let head = format!("{:<1$}\n", serde_json::to_string(&self.head)?, HEAD_BYTES - 1);
        self.head_file.0.rewind()?;
        self.head_file.0.write_all(head.as_bytes())
    }
}

/// Returns the file's last line without its line feed, and whether it had one.
fn last_line(file: &mut File, length: u64) -> io::Result<(Vec<u8>, bool)> {
    let mut wanted = TAIL_STEP;
    loop {
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(length.saturating_sub(wanted)))?;
        file.take(wanted).read_to_end(&mut tail)?;
        let is_ended = tail.is_empty() || tail.pop_if(|byte| *byte == b'\n').is_some();
        let start = tail.iter().rposition(|&byte| byte == b'\n').map(|at| at + 1);
        if start.is_some() || wanted >= length.min(super::MOST_LINE_BYTES) {
            return Ok((tail.split_off(start.unwrap_or(0)), is_ended));
        }
        wanted *= 16;
    }
}

fn require(holds: bool, path: &Path, otherwise: &str) -> io::Result<()> {
    holds.then_some(()).ok_or_else(|| io::Error::other(format!("{} {otherwise}", path.display())))
}

//! Reading the audit log while other processes write it, and verifying its hash chain.

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::PathBuf,
    sync::Arc,
};

use jiff::Timestamp;

use super::{
    HEAD, Log,
    line::{self, Link},
    write::Head,
};

pub struct Line {
    pub file: Arc<PathBuf>,
    pub number: usize,
    /// The line's content, without its line feed.
    pub bytes: Vec<u8>,
}

#[derive(Debug, serde::Serialize)]
pub struct Fault {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub cause: String,
    /// The times of the sound lines on either side. It is `None` where there is no such line.
    pub after: Option<Timestamp>,
    pub before: Option<Timestamp>,
}

impl Fault {
    /// Creates a fault that could be about any time.
    pub fn new(file: PathBuf, line: Option<usize>, cause: String) -> Self {
        Self { file, line, cause, after: None, before: None }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.file.display(), self.cause)
    }
}

/// The result of [`Log::verify`]. The log is intact if `faults` is empty.
#[derive(Debug, Default, serde::Serialize)]
pub struct Verified {
    pub lines: u64,
    /// The hash of the last line, which depends on every line before it.
    pub hash: Option<String>,
    /// The number of earlier lines that rotation has deleted.
    pub dropped: u64,
    /// The time of the oldest line that is left.
    pub since: Option<Timestamp>,
    /// Whether the head file was found. Without it, lines cut from the end cannot be detected.
    pub has_head: bool,
    pub faults: Vec<Fault>,
}

impl Log {
    /// Returns the lines that the log has at the time of the call, oldest first.
    pub fn lines(&self) -> io::Result<impl Iterator<Item = io::Result<Line>> + use<>> {
        self.snapshot().map(|(_, lines)| lines)
    }

    fn snapshot(
        &self,
    ) -> io::Result<(Option<Head>, impl Iterator<Item = io::Result<Line>> + use<>)> {
        let lock = self.lock_to_read()?;
        let full = found(self.full_files())?.into_iter().flatten().map(|(_, path)| path);
        let mut files = Vec::new();
        for path in full.chain([self.file()]) {
            if let Some(about) = found(path.metadata())? {
                if !about.is_file() {
                    return Err(io::Error::other(format!("{} is no file", path.display())));
                }
                files.push((File::open(&path)?.take(about.len()), Arc::new(path)));
            }
        }
        let lines = files.into_iter().flat_map(|(file, path)| {
            let numbered = lines_of(BufReader::new(file)).zip(1..);
            numbered
                .map(move |(bytes, number)| Ok(Line { file: path.clone(), number, bytes: bytes? }))
        });
        Ok((lock.and_then(|lock| Head::read(&lock.0)), lines))
    }

    /// Verifies the hash chain. `anchor` is a hash noted earlier, which must still be in the chain.
    pub fn verify(&self, anchor: Option<&str>) -> io::Result<Verified> {
        let ((head, lines), mut result) = (self.snapshot()?, Verified::default());
        // `last` is `None` after an edited line, which the next line cannot be checked against.
        let (mut last, mut highest) = (None::<Link>, 0);
        let (mut first, mut dropped, mut is_anchored, mut has_head) = (None, 0u64, false, false);
        let (mut after, mut timed) = (None, 0);
        for line in lines {
            let Line { file, number, bytes } = line?;
            let fault =
                |cause: String| Fault { after, ..Fault::new((*file).clone(), Some(number), cause) };
            result.lines += 1;
            let Some(sealed) = line::check(&bytes) else {
                result.faults.push(fault("this line was edited, or is not the log's own".into()));
                last = None;
                continue;
            };
            if result.lines == 1 {
                first = Some((sealed.seq, fault(String::new())));
            }
            result.faults.extend(last.and_then(|last| gap(&last, &sealed)).map(fault));
            let lost = || fault(format!("{HEAD} was gone, so lines may have been cut before this"));
            result.faults.extend((sealed.event == "head-lost").then(lost));
            result.faults[timed..].iter_mut().for_each(|fault| fault.before = sealed.time);
            (after, timed, result.since) =
                (sealed.time, result.faults.len(), result.since.or(sealed.time));
            dropped = dropped.max(sealed.dropped.unwrap_or(0));
            is_anchored |= anchor.is_some_and(|anchor| anchor.eq_ignore_ascii_case(&sealed.hash));
            let link = Link { seq: sealed.seq, hash: sealed.hash };
            has_head |= head.as_ref().is_some_and(|head| head.last == link);
            (highest, last) = (highest.max(link.seq), Some(link));
        }

        if let Some((seq, fault)) = first.filter(|(seq, _)| *seq > dropped.saturating_add(1)) {
            let cause = missing(dropped + 1, seq - 1, "before this");
            result.faults.insert(0, Fault { cause, before: result.since, ..fault });
        }
        (result.dropped, result.has_head) = (dropped, head.is_some());
        let ending = match head.map(|head| head.last.seq) {
            Some(_) if has_head || (last.is_none() && result.lines > 0) => None,
            Some(seq) if seq > highest => Some(missing(highest + 1, seq, "at the end")),
            Some(seq) => Some(format!("entry {seq} is not the one that {HEAD} names")),
            None => None,
        };
        let unanchored = anchor.filter(|_| !is_anchored).map(|hash| match dropped {
            0 => format!("no line has the hash {hash}"),
            _ => format!(
                "no line has the hash {hash}, but rotation has dropped entries 1 to {dropped}"
            ),
        });
        let causes = ending.into_iter().chain(unanchored);
        result
            .faults
            .extend(causes.map(|cause| Fault { after, ..Fault::new(self.file(), None, cause) }));
        result.hash = last.map(|last| last.hash);
        Ok(result)
    }
}

fn gap(last: &Link, next: &line::Sealed) -> Option<String> {
    let (after, seq) = (last.seq, next.seq);
    match seq.saturating_sub(after) {
        0 => Some(format!("entry {seq} is out of order: it follows entry {after}")),
        1 if next.prev == last.hash => None,
        1 => Some(format!("entry {after} was replaced: this line does not follow from it")),
        _ => Some(missing(after + 1, seq - 1, "before this")),
    }
}

fn missing(from: u64, to: u64, place: &str) -> String {
    let entries = match from == to {
        true => format!("entry {from} was"),
        false => format!("entries {from} to {to} were"),
    };
    format!("{entries} removed or moved, {place}")
}

pub(super) fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Splits the input into lines. An overlong line is truncated, and so fails its hash check.
pub(super) fn lines_of(mut reader: impl BufRead) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut next = move || {
        let mut line = Vec::new();
        let length = reader.by_ref().take(super::MOST_LINE_BYTES).read_until(b'\n', &mut line)?;
        if line.pop_if(|byte| *byte == b'\n').is_none() {
            reader.skip_until(b'\n')?;
        }
        Ok((length > 0).then_some(line))
    };
    std::iter::from_fn(move || next().transpose())
}

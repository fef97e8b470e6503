//! A file as lines of bytes. What is not changed is copied, and never decoded and written back.

use std::{borrow::Cow, ops::Range};

use cas_sdk::{Error, project::Splice};
use similar::{Algorithm, DiffTag, capture_diff_slices};

const BOM: &[u8] = b"\xef\xbb\xbf";
const SNIFFED_BYTES: usize = 8000;

pub struct Lines<'c> {
    pub content: &'c [u8],
    /// Where each line starts, and then where the last one ends. A BOM is in none.
    starts: Vec<usize>,
}

/// The line, and its end.
fn parted(line: &[u8]) -> (&[u8], &[u8]) {
    let text = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
    line.split_at(text.len())
}

impl<'c> Lines<'c> {
    pub fn of(path: &str, content: &'c [u8]) -> Result<Self, Error> {
        if content[..content.len().min(SNIFFED_BYTES)].contains(&0) {
            return Err(Error::invalid(format!(
                "{path} is binary, or UTF-16 with no byte-order mark"
            )));
        }
        let mut starts = vec![if content.starts_with(BOM) { BOM.len() } else { 0 }];
        starts.extend(memchr::memchr_iter(b'\n', content).map(|at| at + 1));
        starts.extend((starts.last() != Some(&content.len())).then_some(content.len()));
        Ok(Self { content, starts })
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Lines count from 0 here.
    pub fn bytes(&self, lines: Range<usize>) -> Range<usize> {
        self.starts[lines.start]..self.starts[lines.end]
    }

    pub fn line_at(&self, byte: usize) -> usize {
        self.starts.partition_point(|&start| start <= byte).saturating_sub(1)
    }

    fn whole(&self, line: usize) -> &'c [u8] {
        &self.content[self.bytes(line..line + 1)]
    }

    /// Without its end.
    pub fn raw(&self, line: usize) -> &'c [u8] {
        parted(self.whole(line)).0
    }

    pub fn all(&self) -> Vec<&'c [u8]> {
        (0..self.len()).map(|line| self.raw(line)).collect()
    }

    pub fn text(&self, line: usize) -> Cow<'c, str> {
        String::from_utf8_lossy(self.raw(line))
    }

    /// That of this line, or of the nearest before it that has one.
    fn end_near(&self, line: usize) -> &'c [u8] {
        let ends = (0..self.len().min(line + 1)).rev().map(|line| parted(self.whole(line)).1);
        ends.into_iter().find(|end| !end.is_empty()).unwrap_or(b"\n")
    }

    /// Puts `new` in the place of some lines. Those that stay as they read keep their bytes, and the
    /// rest get the ends of their neighbours. With `is_open`, the last one has no end.
    pub fn splice(&self, lines: Range<usize>, new: &[&[u8]], is_open: bool) -> Splice {
        let old: Vec<_> = lines.clone().map(|line| self.text(line)).collect();
        let read: Vec<_> = new.iter().map(|line| String::from_utf8_lossy(line)).collect();
        let Range { start, end } = self.bytes(lines.clone());
        let follows_open_line =
            lines.start > 0 && self.content[start - 1] != b'\n' && !new.is_empty();
        let mut bytes = Vec::from(if follows_open_line { self.end_near(lines.start) } else { b"" });
        let mut last_end = 0;
        for change in capture_diff_slices(Algorithm::Myers, &old, &read) {
            let (tag, was, now) = change.as_tag_tuple();
            for (step, at) in now.enumerate() {
                let near = lines.start + (was.start + step).min(was.end.saturating_sub(1));
                bytes.extend(if tag == DiffTag::Equal { self.raw(near) } else { new[at] });
                bytes.extend(self.end_near(near));
                last_end = self.end_near(near).len();
            }
        }
        bytes.truncate(bytes.len() - if is_open { last_end } else { 0 });
        Splice { start: start as u64, end: end as u64, bytes }
    }

    /// Whether these lines reach the end of a file that has no final line end.
    pub fn ends_open(&self, lines: &Range<usize>) -> bool {
        lines.end == self.len() && self.len() > 0 && !self.content.ends_with(b"\n")
    }

    /// In a file of an unknown encoding, only ASCII is sure to mean the same.
    pub fn check_encoding(&self, path: &str, splices: &[Splice]) -> Result<(), Error> {
        let foreign = |bytes: &[u8]| -> usize {
            bytes.utf8_chunks().map(|it| it.valid().chars().filter(|c| !c.is_ascii()).count()).sum()
        };
        let adds_some = |it: &Splice| {
            foreign(&it.bytes) > foreign(&self.content[it.start as usize..it.end as usize])
        };
        if splices.iter().any(adds_some) && str::from_utf8(self.content).is_err() {
            let why =
                "is not UTF-8, so new text must be ASCII. Use replace on the ASCII part of a line";
            return Err(Error::invalid(format!("{path} {why}")));
        }
        Ok(())
    }
}

/// Its lines, without their ends.
pub fn split(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').map(|line| parted(line).0).collect()
}

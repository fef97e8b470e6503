//! The log of the paths that a command wrote to. The sandbox writes it, and checkpoints read it to
//! separate the command's changes from those that other programs made at the same time.
//!
//! The file starts with [`HEADER`]. Each entry is a letter for its kind, a real path and a zero byte.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

const HEADER: &[u8] = b"cas write log 1\0";
const MOST_ENTRIES: usize = 1_000_000;
/// An entry of this kind says that the list is incomplete.
const GAP: u8 = b'?';

/// How much of the file system an entry stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Extent {
    Path = b'p',
    /// The path and everything beneath it, as for a folder that was renamed.
    Tree = b't',
}

pub struct Writer {
    /// `None` once the list is incomplete, since further entries would then be of no use.
    file: Option<File>,
    written: HashSet<(Extent, PathBuf)>,
}

impl Writer {
    pub fn new(mut file: File) -> io::Result<Self> {
        file.write_all(HEADER)?;
        Ok(Self { file: Some(file), written: HashSet::new() })
    }

    pub fn add(&mut self, extent: Extent, path: PathBuf) {
        let entry = [&[extent as u8], path.as_os_str().as_encoded_bytes(), b"\0"].concat();
        if let Some(file) = &mut self.file
            && self.written.insert((extent, path))
            && (self.written.len() > MOST_ENTRIES || file.write_all(&entry).is_err())
        {
            self.give_up();
        }
    }

    /// Marks the list as incomplete, which works on a full disk too.
    pub fn give_up(&mut self) {
        if let Some(mut file) = self.file.take()
            && file.write_all(&[GAP, 0]).is_err()
        {
            let _ = file.set_len(0);
        }
    }
}

/// Appends a path that the host wrote to on a command's behalf, after the command has ended.
pub fn append(log: &Path, path: &Path) {
    if let Ok(file) = File::options().append(true).open(log) {
        Writer { file: Some(file), written: HashSet::new() }.add(Extent::Path, path.into());
    }
}

/// The paths in a complete write log.
#[derive(Default)]
pub struct Written {
    paths: HashSet<String>,
    trees: HashSet<String>,
}

impl Written {
    /// Reads a write log. Returns `None` if it is missing or incomplete.
    pub fn read(log: &Path) -> Option<Self> {
        let (bytes, mut written) = (std::fs::read(log).ok()?, Self::default());
        let entries = bytes.strip_prefix(HEADER)?.split(|byte| *byte == 0);
        for (kind, path) in entries.filter_map(<[u8]>::split_first) {
            match *kind {
                kind if kind == Extent::Path as u8 => written.paths.insert(fold(path)),
                kind if kind == Extent::Tree as u8 => written.trees.insert(fold(path)),
                _ => return None,
            };
        }
        Some(written)
    }

    pub fn covers(&self, path: &Path) -> bool {
        let key = |path: &Path| fold(path.as_os_str().as_encoded_bytes());
        self.paths.contains(&key(path)) || path.ancestors().any(|it| self.trees.contains(&key(it)))
    }

    /// Whether any entry is `folder` or lies beneath it.
    pub fn reaches_into(&self, folder: &Path) -> bool {
        let folder = fold(folder.as_os_str().as_encoded_bytes());
        self.paths.iter().chain(&self.trees).any(|it| Path::new(it).starts_with(&folder))
    }
}

/// Lowercases a path, since a command may use any case on a case-insensitive file system.
fn fold(path: &[u8]) -> String {
    String::from_utf8_lossy(path).to_lowercase()
}

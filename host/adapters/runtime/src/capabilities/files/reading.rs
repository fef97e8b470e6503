use std::{fs::File, io, path::Path};

use cas_api::MAX_TEXT_BYTES;
use cas_os::{files, folder};

use crate::bindings::cas::files::files::Entry;

const MAX_ENTRIES: usize = 100_000;

pub fn read(real: &Path) -> io::Result<Vec<u8>> {
    read_all(folder::open(real)?)
}

pub fn read_all(file: File) -> io::Result<Vec<u8>> {
    files::read_open(file, MAX_TEXT_BYTES)
}

pub fn entries(real: &Path) -> io::Result<Vec<Entry>> {
    let describe = |cas_os::Entry { name, kind, size }| Entry {
        name,
        kind: kind.into(),
        size,
        extras: Vec::new(),
    };
    let entries = folder::entries(real)?.take(MAX_ENTRIES + 1).map(|entry| entry.map(describe));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    if entries.len() > MAX_ENTRIES {
        return Err(io::Error::other(format!("it has more than {MAX_ENTRIES} entries")));
    }
    entries.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(entries)
}

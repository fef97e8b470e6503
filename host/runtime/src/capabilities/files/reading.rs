use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use cas_api::MAX_TEXT_BYTES;
use cas_policy::disk::open;

use crate::bindings::cas::files::files::Entry;

const MAX_ENTRIES: usize = 100_000;

pub fn read(real: &Path) -> io::Result<Vec<u8>> {
    read_all(open(real)?)
}

pub fn read_all(file: File) -> io::Result<Vec<u8>> {
    read_up_to(file, MAX_TEXT_BYTES)
}

pub fn read_up_to(file: File, most: usize) -> io::Result<Vec<u8>> {
    let about = file.metadata()?;
    if !about.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::with_capacity(about.len().min(most as u64) as usize + 1);
    if file.take(most as u64 + 1).read_to_end(&mut bytes)? > most {
        return Err(io::Error::other(format!("it is larger than {} MiB", most >> 20)));
    }
    Ok(bytes)
}

pub fn entries(real: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = listing(real)?.take(MAX_ENTRIES + 1).collect::<io::Result<Vec<_>>>()?;
    if entries.len() > MAX_ENTRIES {
        return Err(io::Error::other(format!("it has more than {MAX_ENTRIES} entries")));
    }
    entries.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(entries)
}

#[cfg(unix)]
fn listing(real: &Path) -> io::Result<impl Iterator<Item = io::Result<Entry>>> {
    use rustix::fs::{AtFlags, Dir, FileType, statat};

    let folder = open(real)?;
    let describe = |folder: &File, name: &std::ffi::CStr| {
        let about = statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let kind = match FileType::from_raw_mode(about.st_mode) {
            FileType::RegularFile => "file",
            FileType::Directory => "folder",
            FileType::Symlink => "link",
            _ => "other",
        };
        let (name, size) = (name.to_string_lossy().into_owned(), about.st_size as u64);
        Some(Entry { name, kind: kind.into(), size, extras: Vec::new() })
            .filter(|entry| !matches!(&*entry.name, "." | ".."))
    };
    Ok(Dir::read_from(&folder)?.filter_map(move |entry| {
        entry.map(|entry| describe(&folder, entry.file_name())).map_err(Into::into).transpose()
    }))
}

#[cfg(not(unix))]
fn listing(real: &Path) -> io::Result<impl Iterator<Item = io::Result<Entry>>> {
    Ok(std::fs::read_dir(real)?.map(|entry| {
        let entry = entry?;
        let (name, about) = (entry.file_name().to_string_lossy().into_owned(), entry.metadata()?);
        let kind = if about.is_symlink() {
            "link"
        } else if about.is_dir() {
            "folder"
        } else {
            "file"
        };
        Ok(Entry { name, kind: kind.into(), size: about.len(), extras: Vec::new() })
    }))
}

//! The files that a manifest packs under `include`, and the section that holds them.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use wasm_encoder::Encode;
use wasmparser::BinaryReader;

use crate::{MAX_PACKAGE_BYTES, PackageError};

const FORMAT: u32 = 1;
pub const MOST_FILES: usize = 10_000;

/// Each file's content by its path, which has `/` between names.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Reads the files and folders that `include` names under `directory`. Inside a folder it passes over
/// hidden files. It refuses a link, which could pack a file from outside the project.
pub fn read_included(directory: &Path, include: &[String]) -> io::Result<Files> {
    let mut waiting = Vec::from_iter(include.iter().map(PathBuf::from));
    let (mut files, mut bytes) = (Files::new(), 0);
    while let Some(name) = waiting.pop() {
        let path = directory.join(&name);
        let failed =
            |why: &dyn std::fmt::Display| io::Error::other(format!("{}: {why}", path.display()));
        let about = path.metadata().map_err(|cause| failed(&cause))?;
        let mut steps = name.ancestors().filter(|step| step.file_name().is_some());
        if steps.any(|step| directory.join(step).is_symlink())
            || !(about.is_dir() || about.is_file())
        {
            return Err(failed(&"only plain files and folders can be included, and no link"));
        } else if about.is_dir() {
            for entry in fs::read_dir(&path)? {
                let own = entry?.file_name();
                waiting.extend((!own.as_encoded_bytes().starts_with(b".")).then(|| name.join(own)));
            }
            continue;
        }
        bytes += about.len();
        if files.len() == MOST_FILES || bytes > MAX_PACKAGE_BYTES as u64 {
            let mib = MAX_PACKAGE_BYTES >> 20;
            return Err(failed(&format_args!(
                "a package holds at most {MOST_FILES} files and {mib} MiB"
            )));
        }
        let steps = name.iter().filter(|step| *step != ".").map(|step| step.to_string_lossy());
        files.insert(Vec::from_iter(steps).join("/"), fs::read(&path)?);
    }
    Ok(files)
}

/// Returns the section's bytes: its format, and then each path and content, with their lengths first.
pub(crate) fn encode(files: &Files) -> Vec<u8> {
    let mut section = Vec::new();
    FORMAT.encode(&mut section);
    for (path, content) in files {
        path.encode(&mut section);
        content[..].encode(&mut section);
    }
    section
}

pub(crate) fn decode(section: &[u8]) -> Result<Files, PackageError> {
    let (mut reader, mut files) = (BinaryReader::new(section, 0), Files::new());
    match reader.read_var_u32()? {
        FORMAT => {}
        other => return Err(PackageError::Format(other)),
    }
    while !reader.eof() {
        if files.len() == MOST_FILES {
            return Err(PackageError::TooLarge);
        }
        let (path, length) = (reader.read_string()?, reader.read_var_u32()?);
        files.insert(path.to_owned(), reader.read_bytes(length as usize)?.to_vec());
    }
    Ok(files)
}

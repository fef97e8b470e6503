use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use cas_api::MAX_TEXT_BYTES;
use cas_policy::disk::Folder;
use sha2::{Digest, Sha256};

use super::reading::read_all;

const MAX_FILES: usize = 1000;
const MAX_BYTES: usize = 64 << 20;

/// How much one call has written.
#[derive(Clone, Default)]
pub struct Written {
    files: usize,
    bytes: usize,
}

impl Written {
    pub fn add(&mut self, bytes: usize) -> Result<(), String> {
        (self.files, self.bytes) = (self.files + 1, self.bytes + bytes);
        if bytes > MAX_TEXT_BYTES || self.bytes > MAX_BYTES || self.files > MAX_FILES {
            let (one, all) = (MAX_TEXT_BYTES >> 20, MAX_BYTES >> 20);
            return Err(format!(
                "a command writes at most {MAX_FILES} files, {one} MiB to each and {all} MiB in all"
            ));
        }
        Ok(())
    }
}

/// Whether a change to it would be a change to what some other program runs. Hooks, shells'
/// start-up files and editors' tasks all have hidden names.
pub fn is_acted_on(real: &Path, folder: &Path) -> bool {
    let mut beneath = real.strip_prefix(folder).unwrap_or(real).iter();
    #[cfg(unix)]
    if real
        .metadata()
        .is_ok_and(|it| it.is_file() && std::os::unix::fs::MetadataExt::mode(&it) & 0o111 != 0)
    {
        return true;
    }
    beneath.any(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Returns where the file's earlier bytes are now, if it had others.
pub fn write(real: &Path, bytes: &[u8], replaced: &Path) -> io::Result<Option<PathBuf>> {
    let (parent, name) = real.parent().zip(real.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
    let folder = Folder::open(parent, true)?;
    let kept = match folder.read(name).and_then(read_all) {
        Err(missing) if missing.kind() == io::ErrorKind::NotFound => None,
        Ok(same) if same == bytes => return Ok(None),
        old => Some(keep(&old?, replaced)?),
    };
    folder.replace(name, bytes).map(|()| kept)
}

fn keep(bytes: &[u8], folder: &Path) -> io::Result<PathBuf> {
    let path = folder.join(hex::encode(&Sha256::digest(bytes)[..16]));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(path)
}

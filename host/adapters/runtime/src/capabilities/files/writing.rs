use std::{
    io,
    path::{Path, PathBuf},
};

use cas_api::MAX_TEXT_BYTES;
use cas_os::{access, folder::Folder};
use sha2::{Digest, Sha256};

use super::reading::read_all;

const MAX_FILES: usize = 1000;
const MAX_BYTES: usize = 64 << 20;

/// Counts the files and bytes that one call has written, to enforce the limits.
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

/// Whether the file is executable or hidden, so that changing it could change what another program
/// runs. Hooks, shell start-up files and editor tasks all have hidden names.
pub fn is_acted_on(real: &Path, folder: &Path) -> bool {
    let mut beneath = real.strip_prefix(folder).unwrap_or(real).iter();
    let mode = real.metadata().ok().filter(|it| it.is_file()).and_then(|it| access::mode(&it));
    mode.is_some_and(|mode| mode & 0o111 != 0)
        || beneath.any(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Writes a file. If it had different content, backs that up and returns the backup's path.
pub fn write(real: &Path, bytes: &[u8], replaced: &Path) -> io::Result<Option<PathBuf>> {
    let (folder, name) = Folder::holding(real, true)?;
    let kept = match folder.read(name).and_then(read_all) {
        Err(missing) if missing.kind() == io::ErrorKind::NotFound => None,
        Ok(same) if same == bytes => return Ok(None),
        old => Some(keep(&old?, replaced)?),
    };
    folder.replace(name, bytes).map(|()| kept)
}

fn keep(bytes: &[u8], folder: &Path) -> io::Result<PathBuf> {
    let path = folder.join(hex::encode(&Sha256::digest(bytes)[..16]));
    cas_os::files::replace(&path, bytes, 0o600).map(|()| path)
}

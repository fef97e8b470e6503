//! Tells which workers are alive. Each holds a lock on a file of its own.

use std::{fs, io, path::Path};

use tempfile::NamedTempFile;

/// Whether a worker is alive. Its name is the path of a file whose lock ends with its process.
pub fn is_alive(worker: &str) -> bool {
    cas_os::files::is_locked(worker.as_ref())
}

/// Creates and locks a worker's file, and removes the files of workers that were killed.
pub fn register(folder: &Path) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    // This lock keeps other processes from removing the new file before it is locked.
    let turn = fs::File::create(folder.with_extension("lock"))?;
    turn.lock()?;
    for path in fs::read_dir(folder)?.flatten().map(|entry| entry.path()) {
        let _ = (!is_alive(&path.to_string_lossy())).then(|| fs::remove_file(path));
    }
    let file =
        tempfile::Builder::new().prefix(&format!("{}-", std::process::id())).tempfile_in(folder)?;
    file.as_file().lock().map(|()| file)
}

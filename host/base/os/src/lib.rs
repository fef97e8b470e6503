//! One interface to everything that differs between Linux, macOS and Windows. Apart from the
//! sandbox, no other crate checks which system it runs on.
//!
//! Platform modules exist in both `unix/` and `windows/`. The docs are in `unix/`.

#[cfg_attr(unix, path = "unix/access.rs")]
#[cfg_attr(windows, path = "windows/access.rs")]
pub mod access;
pub mod encoding;
pub mod files;
#[cfg_attr(unix, path = "unix/folder.rs")]
#[cfg_attr(windows, path = "windows/folder.rs")]
pub mod folder;
pub mod keychain;
pub mod paths;
#[cfg_attr(unix, path = "unix/process.rs")]
#[cfg_attr(windows, path = "windows/process.rs")]
pub mod process;
pub mod proxy;
#[cfg(unix)]
#[path = "unix/signals.rs"]
mod signals;
#[cfg_attr(unix, path = "unix/socket.rs")]
#[cfg_attr(windows, path = "windows/socket.rs")]
pub mod socket;
#[cfg_attr(unix, path = "unix/spelling.rs")]
#[cfg_attr(windows, path = "windows/spelling.rs")]
mod spelling;
pub mod walk;
pub mod watch;
pub mod write_log;

use std::{ffi::OsStr, io, path::Path};

/// The folders for administrators' policy. They are fixed, so that no variable can bypass it.
pub const SYSTEM_FOLDERS: &[&str] = if cfg!(windows) {
    &[r"C:\ProgramData\cas"]
} else if cfg!(target_os = "macos") {
    &["/etc/cas", "/Library/Application Support/cas"]
} else {
    &["/etc/cas"]
};

/// Whether the system requires unwind tables for JIT-compiled code.
pub const NEEDS_UNWIND_TABLES: bool = cfg!(windows);

/// Whether every file system here lets a rename replace a file that is open.
pub const REPLACES_OPEN_FILES: bool = !cfg!(windows);

/// One entry of a folder listing.
pub struct Entry {
    pub name: String,
    /// `file`, `folder`, `link` or `other`.
    pub kind: &'static str,
    pub size: u64,
}

/// A signal that a full-screen terminal program has to handle.
pub enum Signal {
    /// Ctrl+Z, or SIGTSTP from another program.
    Suspend,
    /// Ctrl+C or Ctrl+\, with the signal's number.
    Key(i32),
    Terminate(i32),
    /// The terminal is gone.
    HangUp,
}

impl folder::Folder {
    /// Opens the parent folder of `real`, and returns it with the file's name.
    pub fn holding(real: &Path, make: bool) -> io::Result<(Self, &OsStr)> {
        let (parent, name) =
            real.parent().zip(real.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
        Ok((Self::open(parent, make)?, name))
    }
}

//! What differs between Linux, macOS and Windows, behind one set of names. Apart from the sandbox,
//! no other crate asks which system it is on.
//!
//! Each module is written once in `unix/` and once in `windows/`, and is documented in the first.

#[cfg_attr(unix, path = "unix/access.rs")]
#[cfg_attr(windows, path = "windows/access.rs")]
pub mod access;
pub mod encoding;
pub mod files;
#[cfg_attr(unix, path = "unix/folder.rs")]
#[cfg_attr(windows, path = "windows/folder.rs")]
pub mod folder;
pub mod keychain;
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
pub mod walk;
pub mod write_log;

use std::{ffi::OsStr, io, path::Path};

/// Where administrators put policy. Fixed, since any variable that led here could also lead away.
pub const SYSTEM_FOLDERS: &[&str] = if cfg!(windows) {
    &[r"C:\ProgramData\cas"]
} else if cfg!(target_os = "macos") {
    &["/etc/cas", "/Library/Application Support/cas"]
} else {
    &["/etc/cas"]
};

/// Whether the system demands them of generated code.
pub const NEEDS_UNWIND_TABLES: bool = cfg!(windows);

/// A name in a folder.
pub struct Entry {
    pub name: String,
    /// `file`, `folder`, `link` or `other`.
    pub kind: &'static str,
    pub size: u64,
}

/// What a program that has taken the terminal over is asked to do.
pub enum Signal {
    /// Ctrl+Z, or the same from another program.
    Suspend,
    /// Ctrl+C or Ctrl+\, with the signal's number.
    Key(i32),
    Terminate(i32),
    /// The terminal is gone.
    HangUp,
}

impl folder::Folder {
    /// The folder that holds `real`, and the name in it.
    pub fn holding(real: &Path, make: bool) -> io::Result<(Self, &OsStr)> {
        let (parent, name) =
            real.parent().zip(real.file_name()).ok_or(io::ErrorKind::IsADirectory)?;
        Ok((Self::open(parent, make)?, name))
    }
}

//! A new file inherits the access rules of its folder, which under the user's profile is private.

use std::{
    env,
    fs::{DirBuilder, File, Metadata, OpenOptions},
    io,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

pub fn mode(_: &Metadata) -> Option<u32> {
    None
}

pub fn inode(_: &Metadata) -> Option<u64> {
    None
}

pub fn names(_: &Metadata) -> u64 {
    1
}

pub fn changed(about: &Metadata) -> u64 {
    let since = about.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since.map_or(0, |since| since.as_nanos() as u64)
}

pub fn disk_bytes(about: &Metadata) -> u64 {
    about.len()
}

pub fn is_socket(_: std::fs::FileType) -> bool {
    false
}

pub fn copy_owner(_: &Metadata, _: &std::fs::File) {}

pub fn is_own(_: &Metadata) -> bool {
    true
}

pub fn is_admin_owned(_: &Metadata) -> bool {
    false
}

pub fn user() -> String {
    env::var("USERNAME").unwrap_or_default().replace(|c: char| !c.is_alphanumeric(), "_")
}

pub fn recorded_home() -> Option<PathBuf> {
    env::home_dir()
}

pub fn allow(_: &File, _: u32) -> io::Result<()> {
    Ok(())
}

pub fn set_mode(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}

pub fn is_needlessly_open(_: &Metadata) -> bool {
    false
}

pub fn file_options(_: u32) -> OpenOptions {
    OpenOptions::new()
}

pub fn direct_file_options(mode: u32) -> OpenOptions {
    file_options(mode)
}

pub fn folder_builder(_: u32) -> DirBuilder {
    DirBuilder::new()
}

pub fn open_to_group(_: &Path) -> io::Result<bool> {
    Ok(true)
}

/// Does nothing, because Windows cannot open a folder as a file.
pub fn sync_folder(_: &Path) -> io::Result<()> {
    Ok(())
}

pub fn open_to_sync(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).open(path)
}

pub fn sync_disk(_: &Path) -> io::Result<bool> {
    Ok(false)
}

pub fn require_admin_only(path: &Path) -> io::Result<()> {
    if path.metadata()?.is_file() && OpenOptions::new().append(true).open(path).is_ok() {
        return Err(io::Error::other("ordinary users can write to it, as this account can"));
    }
    Ok(())
}

pub fn account() -> Option<String> {
    env::var("USERNAME").ok()
}

pub fn host_name() -> String {
    env::var("COMPUTERNAME").unwrap_or_default()
}

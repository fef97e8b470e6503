//! File ownership and permissions. Windows has no modes or numeric owners: there a query returns
//! `None`, and a new file inherits the access rules of its folder.

use std::{
    fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
};

use nix::unistd::{User, geteuid};
use rustix::fs::OFlags;

const STICKY: u32 = 0o1000;

pub fn mode(about: &Metadata) -> Option<u32> {
    Some(about.mode())
}

pub fn inode(about: &Metadata) -> Option<u64> {
    Some(about.ino())
}

pub fn is_socket(kind: fs::FileType) -> bool {
    std::os::unix::fs::FileTypeExt::is_socket(&kind)
}

/// Returns the file's number of hard links.
pub fn names(about: &Metadata) -> u64 {
    about.nlink()
}

/// Returns when the file's content or metadata last changed (ctime), in nanoseconds since 1970.
pub fn changed(about: &Metadata) -> u64 {
    about.ctime().saturating_mul(1_000_000_000).saturating_add(about.ctime_nsec()) as u64
}

/// Returns the disk space that the file uses, or its length if that is larger.
pub fn disk_bytes(about: &Metadata) -> u64 {
    about.len().max(about.blocks() * 512)
}

pub fn is_own(about: &Metadata) -> bool {
    about.uid() == geteuid().as_raw()
}

pub fn is_admin_owned(about: &Metadata) -> bool {
    about.uid() == 0
}

/// Returns an id of this user for file names. It is the uid, which no variable can change.
pub fn user() -> String {
    geteuid().to_string()
}

/// Returns the user's home directory from the system's user database, ignoring `HOME`.
pub fn recorded_home() -> Option<PathBuf> {
    Some(User::from_uid(geteuid()).ok()??.dir)
}

/// Adds these bits to the file's mode.
pub fn allow(file: &File, bits: u32) -> io::Result<()> {
    match file.metadata()?.mode() {
        mode if mode & bits == bits => Ok(()),
        mode => file.set_permissions(Permissions::from_mode(mode | bits)),
    }
}

/// Copies the owner and group of an old file to a new one, as far as this process is allowed to.
pub fn copy_owner(old: &Metadata, new: &File) {
    let change = |owner| std::os::unix::fs::fchown(new, owner, Some(old.gid()));
    let _ = change(Some(old.uid())).or_else(|_| change(None));
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Returns whether other users have access to a folder that is not sticky like `/tmp`.
pub fn is_needlessly_open(folder: &Metadata) -> bool {
    folder.mode() & 0o077 != 0 && folder.mode() & STICKY == 0
}

/// Returns open options that create a file with `mode`.
pub fn file_options(mode: u32) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(mode);
    options
}

/// Like [`file_options`], but opening does not follow a final symlink or block on a pipe.
pub fn direct_file_options(mode: u32) -> OpenOptions {
    let mut options = file_options(mode);
    options.custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32);
    options
}

/// Returns a builder that creates folders with `mode`.
pub fn folder_builder(mode: u32) -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(mode);
    builder
}

/// Recreates an empty folder with mode 750, and returns whether that worked.
///
/// This uses a shell, because chmod would clear the setgid bit, and changing the umask here would
/// affect every thread.
pub fn open_to_group(folder: &Path) -> io::Result<bool> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "umask 027 && rmdir \"$0\" && mkdir \"$0\""]).arg(folder);
    Ok(shell.env_clear().env("PATH", "/usr/bin:/bin").output()?.status.success())
}

/// Syncs a folder, so that its new and renamed entries survive a power loss.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Opens a file so that it can be flushed to the disk.
pub fn open_to_sync(path: &Path) -> io::Result<File> {
    direct_file_options(0).read(true).open(path)
}

/// Syncs the whole file system that holds `folder`. On a system that cannot do that, does nothing
/// and returns false.
pub fn sync_disk(folder: &Path) -> io::Result<bool> {
    let _folder = File::open(folder)?;
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(_folder)?;
    Ok(cfg!(target_os = "linux"))
}

/// Fails unless only an administrator can change the file, its ancestors and any symlink to it.
pub fn require_admin_only(path: &Path) -> io::Result<()> {
    // This fails on a symlink loop, which the code below would follow for ever.
    path.metadata()?;
    for (step, parent) in path.ancestors().zip(path.ancestors().skip(1)) {
        let about = step.symlink_metadata()?;
        let open = |how: &str| {
            let step = step.display();
            Err(io::Error::other(format!("ordinary users can write to it, since {step} {how}")))
        };
        if about.uid() != 0 {
            return open(&format!("belongs to user {} and not to root", about.uid()));
        } else if about.is_symlink() {
            require_admin_only(&parent.join(step.read_link()?))?;
        } else if about.mode() & 0o022 != 0 && !(about.is_dir() && about.mode() & STICKY != 0) {
            return open(&format!("has mode {:o}", about.mode() & 0o777));
        }
    }
    Ok(())
}

/// Returns the name of this user's account, from the system's user database.
pub fn account() -> Option<String> {
    Some(nix::unistd::User::from_uid(nix::unistd::Uid::effective()).ok()??.name)
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

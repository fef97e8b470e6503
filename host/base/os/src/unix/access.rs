//! Who owns a file and who may open it. Windows has no modes or owners by number: there a query
//! gives `None`, and a new file inherits the access rules of its folder.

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

/// How many names the file has.
pub fn names(about: &Metadata) -> u64 {
    about.nlink()
}

/// When the file or what is known of it last changed, in nanoseconds since 1970.
pub fn changed(about: &Metadata) -> u64 {
    about.ctime().saturating_mul(1_000_000_000).saturating_add(about.ctime_nsec()) as u64
}

/// How much of the disk the file takes.
pub fn disk_bytes(about: &Metadata) -> u64 {
    about.len().max(about.blocks() * 512)
}

pub fn is_own(about: &Metadata) -> bool {
    about.uid() == geteuid().as_raw()
}

pub fn is_administrator_s(about: &Metadata) -> bool {
    about.uid() == 0
}

/// This account, as part of a file's name. It is a number, since no variable can change that.
pub fn user() -> String {
    geteuid().to_string()
}

/// The account's home by the system's own records, where it has any, and not by `HOME`.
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

/// Gives a new file the owner and the group of an old one, as far as this process may.
pub fn copy_owner(old: &Metadata, new: &File) {
    let change = |owner| std::os::unix::fs::fchown(new, owner, Some(old.gid()));
    let _ = change(Some(old.uid())).or_else(|_| change(None));
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Whether users other than its owner can enter it, and it is not meant for all as `/tmp` is.
pub fn is_needlessly_open(folder: &Metadata) -> bool {
    folder.mode() & 0o077 != 0 && folder.mode() & STICKY == 0
}

/// A file that they make gets `mode`.
pub fn file_options(mode: u32) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(mode);
    options
}

/// As [`file_options`], following no link at the end of the path and waiting for no pipe.
pub fn direct_file_options(mode: u32) -> OpenOptions {
    let mut options = file_options(mode);
    options.custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32);
    options
}

/// A folder that it makes gets `mode`.
pub fn folder_builder(mode: u32) -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(mode);
    builder
}

/// Makes an empty folder again with mode 750, and says whether that worked.
///
/// A chmod would clear the bit by which new files get the folder's group, and the umask is every
/// thread's. So a shell does it.
pub fn open_to_group(folder: &Path) -> io::Result<bool> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "umask 027 && rmdir \"$0\" && mkdir \"$0\""]).arg(folder);
    Ok(shell.env_clear().env("PATH", "/usr/bin:/bin").output()?.status.success())
}

/// Makes the folder's new and changed names last.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Opens a file so that it can be flushed to the disk.
pub fn open_to_sync(path: &Path) -> io::Result<File> {
    direct_file_options(0).read(true).open(path)
}

/// Flushes all that has been written to the disk that holds `folder`. Returns false, having done
/// nothing, on a system that cannot do that.
pub fn sync_disk(folder: &Path) -> io::Result<bool> {
    let _folder = File::open(folder)?;
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(_folder)?;
    Ok(cfg!(target_os = "linux"))
}

/// Fails unless only an administrator can change the file, a folder above it, or a link on the way.
pub fn require_administrator_s(path: &Path) -> io::Result<()> {
    // It fails for a loop of links, which the steps below would follow for ever.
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
            require_administrator_s(&parent.join(step.read_link()?))?;
        } else if about.mode() & 0o022 != 0 && !(about.is_dir() && about.mode() & STICKY != 0) {
            return open(&format!("has mode {:o}", about.mode() & 0o777));
        }
    }
    Ok(())
}

//! Builds a root that holds only the allowed paths, and moves into it.

use std::{
    ffi::CString,
    fs::{self, File},
    io,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
};

use rustix::{
    mount::{self, MountFlags, MountPropagationFlags, UnmountFlags},
    process::pivot_root,
};

use super::{During, linux::pin};
use crate::{Access, Rules};

/// Any directory will do: the first pivot takes the mount off it again.
const STAGE: &str = "/tmp";
const STREAMS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];

pub fn enter(rules: &Rules) -> io::Result<()> {
    stage().during("mount namespace")?;
    let mut sealed = vec![new("/")];
    if rules.has_own_tmp {
        tmpfs(&new("/tmp"))?;
    }
    for (path, access, _) in rules.changes() {
        // A write beside a project that is under /tmp must fail, and not seem to work.
        let top = path.ancestors().skip(1).find(|it| it.parent() == Some("/tmp".as_ref()));
        if let Some(top) = top.map(new).filter(|top| rules.has_own_tmp && !top.exists()) {
            tmpfs(&top)?;
            sealed.push(top);
        }
        let (source, target) = (under("/old", path), new(path));
        let placed = match access {
            Access::Hidden if source.is_dir() => {
                sealed.push(target.clone());
                tmpfs(&target)
            }
            // A device that cannot be opened, so that nothing takes the file for an empty one.
            Access::Hidden => bind("/old/dev/null".as_ref(), &target, true)
                .and_then(|()| restrict(&target, libc::MOUNT_ATTR_NODEV, false)),
            _ => bind(&source, &target, access == Access::Read),
        };
        placed.during(format_args!("mounting {}", path.display()))?;
    }
    let streams = STREAMS.iter().map(|(link, target)| (Path::new(link), Path::new(target)));
    for (link, target) in rules.links.iter().map(|(l, t)| (&**l, &**t)).chain(streams) {
        // A link inside a mounted tree is there already.
        let link = new(link);
        if !link.is_symlink() {
            link.parent().map_or(Ok(()), fs::create_dir_all)?;
            symlink(target, &link).during(link.display())?;
        }
    }
    tmpfs(&new("/dev/shm"))?;
    fs::create_dir_all(new("/proc"))?;
    let flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount::mount("proc", new("/proc"), "proc", flags, None).during("mounting /proc")?;
    sealed.iter().try_for_each(|path| restrict(path, libc::MOUNT_ATTR_RDONLY, false))?;

    std::env::set_current_dir(new("/"))?;
    pivot_root(".", ".").during("changing the root")?;
    mount::unmount(".", UnmountFlags::DETACH)?;
    std::env::set_current_dir("/")
}

/// Leaves the real root at `/old` and an empty one at `/new`.
fn stage() -> io::Result<()> {
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    tmpfs(STAGE.as_ref())?;
    std::env::set_current_dir(STAGE)?;
    fs::create_dir("old")?;
    pivot_root(".", "old")?;
    tmpfs(&new("/"))
}

fn new(path: impl AsRef<Path>) -> PathBuf {
    under("/new", path.as_ref())
}

fn under(root: &str, path: &Path) -> PathBuf {
    Path::new(root).join(path.strip_prefix("/").unwrap_or(path))
}

fn tmpfs(target: &Path) -> io::Result<()> {
    fs::create_dir_all(target)?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(mount::mount("tmpfs", target, "tmpfs", flags, c"mode=755,size=256m")?)
}

fn bind(source: &Path, target: &Path, read_only: bool) -> io::Result<()> {
    let (_open, pinned) = pin(source)?;
    let pinned = under("/old", &pinned);
    if pinned.is_dir() {
        fs::create_dir_all(target)?;
    } else if !target.exists() {
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::create(target)?;
    }
    mount::mount_bind_recursive(pinned, target)?;
    // A device takes writes on a read-only mount too, but its owner and mode are then safe.
    if read_only || source.starts_with("/old/dev") {
        restrict(target, libc::MOUNT_ATTR_RDONLY, true)
    } else {
        Ok(())
    }
}

#[allow(unsafe_code)]
fn restrict(path: &Path, attr_set: u64, recursive: bool) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let attributes = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = if recursive { libc::AT_RECURSIVE } else { 0 };
    let (call, size) = (libc::SYS_mount_setattr, size_of_val(&attributes));
    // SAFETY: the kernel only reads the string and `size` bytes of `attributes`, which both live
    // until it returns.
    match unsafe { libc::syscall(call, libc::AT_FDCWD, path.as_ptr(), flags, &attributes, size) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

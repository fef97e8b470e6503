//! Builds a root file system that holds only the allowed paths, and pivots into it.

use std::{
    ffi::CString,
    fs::{self, File},
    io,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
};

use rustix::{
    fs::CWD,
    mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags},
    process::pivot_root,
};

use super::{During, linux::pin};
use crate::{Access, Rules, caches::Overlay};

/// The temporary mount point. Any directory works, since the first pivot moves the mount away.
const STAGE: &str = "/tmp";
const DEVICE_LINKS: &[(&str, &str)] = &[
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];

pub fn enter(rules: &Rules) -> io::Result<()> {
    stage().during("mount namespace")?;
    let mut sealed = vec![new("/")];
    if let Some(tmp) = &rules.tmp {
        bind(&under("/old", tmp), &new("/tmp"), false).during("mounting /tmp")?;
        // An earlier run may have left a symlink there, which escapes while /old is mounted.
        change(&new("/tmp"), [libc::MOUNT_ATTR_NOSYMFOLLOW, 0], false)?;
    }
    for (path, access, _) in rules.changes() {
        // If the project is under /tmp, a write next to it must fail instead of seeming to work.
        let top = path.ancestors().skip(1).find(|it| it.parent() == Some("/tmp".as_ref()));
        if let Some(top) = top.map(new).filter(|top| rules.tmp.is_some() && !sealed.contains(top))
            && rules.at(&Path::new("/tmp").join(top.file_name().unwrap_or_default()))
                == Access::Hidden
        {
            let _not_a_folder = fs::remove_file(&top);
            tmpfs(&top)?;
            sealed.push(top);
        }
        let (source, target) = (under("/old", path), new(path));
        let placed = match access {
            Access::Hidden if source.is_dir() => {
                sealed.push(target.clone());
                tmpfs(&target)
            }
            // Mount a device that cannot be opened, so that the file does not look merely empty.
            Access::Hidden => bind("/old/dev/null".as_ref(), &target, true)
                .and_then(|()| restrict(&target, libc::MOUNT_ATTR_NODEV, false)),
            _ => bind(&source, &target, access == Access::Read),
        };
        // Failing to hide a path that no longer exists is not an error.
        if access != Access::Hidden || source.exists() {
            placed.during(format_args!("mounting {}", path.display()))?;
        }
    }
    for cache in &rules.overlays {
        // On failure the run has what the rules give it there, as on a disk that overlays cannot use.
        let _ = overlay(cache);
    }
    for (number, (path, copy)) in rules.stand_ins.iter().enumerate() {
        // On failure the real file stays visible, read-only if the rules say so.
        let _ = stand_in(&new(path), copy, number);
    }
    terminals().during("mounting /dev/pts")?;
    let devices = DEVICE_LINKS.iter().map(|(link, target)| (Path::new(link), Path::new(target)));
    for (link, target) in rules.links.iter().map(|(l, t)| (&**l, &**t)).chain(devices) {
        // A symlink inside a mounted tree already exists.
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
    if rules.tmp.is_some() {
        change(&new("/tmp"), [0, libc::MOUNT_ATTR_NOSYMFOLLOW], false)?;
    }

    std::env::set_current_dir(new("/"))?;
    pivot_root(".", ".").during("changing the root")?;
    mount::unmount(".", UnmountFlags::DETACH)?;
    std::env::set_current_dir("/")
}

fn overlay(Overlay { target, lower, upper, work }: &Overlay) -> io::Result<()> {
    // An earlier run may have left a symlink on the way, so each folder is made inside a pinned one.
    for folder in Vec::from_iter(target.ancestors()).into_iter().rev() {
        if let Some((parent, name)) = folder.parent().zip(folder.file_name()) {
            let _exists = rustix::fs::mkdirat(pin(&new(parent))?.0, name, 0o700.into());
        }
    }
    let outside = |path: &Path| pin(path).map(|(open, pinned)| (open, under("/old", &pinned)));
    let (target, upper) = (outside(&new(target))?, outside(&under("/old", upper))?);
    let Some(lower) = lower else { return Ok(mount::mount_bind(&upper.1, &target.1)?) };
    let (lower, work) = (outside(&under("/old", lower))?, outside(&under("/old", work))?);
    let [lower_path, upper_path, work_path] = [&lower, &upper, &work].map(|it| it.1.display());
    // Without `volatile`, the end of each run would wait for the whole disk to be flushed.
    let options = format!(
        "lowerdir={lower_path},upperdir={upper_path},workdir={work_path},userxattr,volatile"
    );
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    Ok(mount::mount("overlay", &target.1, "overlay", flags, &*CString::new(options)?)?)
}

/// Mounts a private copy over `target`. A file gets a symlink to its copy, because Git replaces a
/// file by renaming over it, which fails on a mount point but works on a symlink's target.
fn stand_in(target: &Path, copy: &Path, number: usize) -> io::Result<()> {
    let (covered, _) = pin(target)?;
    let mut source = under("/old", copy);
    if !source.is_dir() {
        source = format!("/link-{number}").into();
        symlink(copy, &source)?;
    }
    let itself = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
    let cover = mount::open_tree(CWD, source, itself | OpenTreeFlags::OPEN_TREE_CLOEXEC)?;
    let by_descriptors =
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(cover, "", covered, "", by_descriptors)?)
}

/// Lets the run create its own pseudo-terminals. It starts with none, so `/dev/tty` is safe.
fn terminals() -> io::Result<()> {
    let (folder, flags) = (new("/dev/pts"), MountFlags::NOSUID | MountFlags::NOEXEC);
    fs::create_dir_all(&folder)?;
    mount::mount("devpts", folder, "devpts", flags, c"newinstance,ptmxmode=666,mode=620")?;
    bind("/old/dev/tty".as_ref(), &new("/dev/tty"), false)
}

/// Moves the real root to `/old`, and mounts an empty one at `/new`.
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
    Ok(mount::mount("tmpfs", target, "tmpfs", flags, c"mode=755")?)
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
    // A device stays writable on a read-only mount, but its owner and mode are protected.
    if read_only || source.starts_with("/old/dev") {
        restrict(target, libc::MOUNT_ATTR_RDONLY, true)
    } else {
        Ok(())
    }
}

fn restrict(path: &Path, attribute: u64, recursive: bool) -> io::Result<()> {
    change(path, [attribute, 0], recursive)
}

/// Sets some attributes of a mount, and clears others.
#[allow(unsafe_code)]
fn change(path: &Path, [attr_set, attr_clr]: [u64; 2], recursive: bool) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let attributes = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    let flags = if recursive { libc::AT_RECURSIVE } else { 0 };
    let (call, size) = (libc::SYS_mount_setattr, size_of_val(&attributes));
    // SAFETY: the kernel only reads the string and `size` bytes of `attributes`, which both live
    // until it returns.
    match unsafe { libc::syscall(call, libc::AT_FDCWD, path.as_ptr(), flags, &attributes, size) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

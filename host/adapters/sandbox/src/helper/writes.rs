//! Records the paths that a run writes to, using seccomp user notifications.
//!
//! A filter pauses each system call that can change a file, the warden logs the path, and the call
//! continues unchanged. This enforces nothing, so a program gains nothing by misleading it.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    io,
    os::{fd::AsRawFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

use cas_os::write_log::{Extent, Writer};
use libc::{c_long, seccomp_notif};
use rustix::fs::{Mode, OFlags};
use seccompiler::{SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};

use super::{
    filter::{SYS_FCHMODAT2, SYS_SETXATTRAT},
    paused::{Calls, MEMORY_BYTES, read_memory},
};

/// Which arguments of a call name a file.
#[derive(Clone, Copy)]
enum Target {
    /// The index of a path that is relative to the working directory.
    Path(usize),
    /// The index of a directory descriptor. The next argument is a path relative to it.
    At(usize),
    /// A descriptor, in the first argument.
    Open,
}
use Target::{At, Open, Path as Cwd};

/// The calls that can change what a checkpoint records. Extended attributes can change a mode.
const CALLS: &[(c_long, Extent, &[Target])] = &[
    (libc::SYS_openat, Extent::Path, &[At(0)]),
    (libc::SYS_openat2, Extent::Path, &[At(0)]),
    (libc::SYS_truncate, Extent::Path, &[Cwd(0)]),
    (libc::SYS_unlinkat, Extent::Path, &[At(0)]),
    (libc::SYS_mkdirat, Extent::Path, &[At(0)]),
    (libc::SYS_mknodat, Extent::Path, &[At(0)]),
    (libc::SYS_symlinkat, Extent::Path, &[At(1)]),
    (libc::SYS_linkat, Extent::Path, &[At(2)]),
    (libc::SYS_renameat, Extent::Tree, &[At(0), At(2)]),
    (libc::SYS_renameat2, Extent::Tree, &[At(0), At(2)]),
    (libc::SYS_fchmod, Extent::Path, &[Open]),
    (libc::SYS_fchmodat, Extent::Path, &[At(0)]),
    (SYS_FCHMODAT2, Extent::Path, &[At(0)]),
    (libc::SYS_setxattr, Extent::Path, &[Cwd(0)]),
    (libc::SYS_lsetxattr, Extent::Path, &[Cwd(0)]),
    (libc::SYS_fsetxattr, Extent::Path, &[Open]),
    (SYS_SETXATTRAT, Extent::Path, &[At(0)]),
];
#[cfg(target_arch = "x86_64")]
const LEGACY_CALLS: &[(c_long, Extent, &[Target])] = &[
    (libc::SYS_open, Extent::Path, &[Cwd(0)]),
    (libc::SYS_creat, Extent::Path, &[Cwd(0)]),
    (libc::SYS_unlink, Extent::Path, &[Cwd(0)]),
    (libc::SYS_rmdir, Extent::Path, &[Cwd(0)]),
    (libc::SYS_mkdir, Extent::Path, &[Cwd(0)]),
    (libc::SYS_mknod, Extent::Path, &[Cwd(0)]),
    (libc::SYS_symlink, Extent::Path, &[Cwd(1)]),
    (libc::SYS_link, Extent::Path, &[Cwd(1)]),
    (libc::SYS_rename, Extent::Tree, &[Cwd(0), Cwd(1)]),
    (libc::SYS_chmod, Extent::Path, &[Cwd(0)]),
];
#[cfg(not(target_arch = "x86_64"))]
const LEGACY_CALLS: &[(c_long, Extent, &[Target])] = &[];

/// The calls that open a file, with the index of their flags. Read-only opens are not paused.
const OPEN_FLAGS: &[(c_long, u8)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];
const WRITING: [libc::c_int; 4] = [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT, libc::O_TRUNC];

/// The number of symlinks that Linux follows in one path.
const MOST_LINKS: usize = 40;

/// Logs the paths of paused calls.
pub struct WriteLog(pub Writer);

impl WriteLog {
    pub fn note(&mut self, call: &seccomp_notif) {
        let number = c_long::from(call.data.nr);
        let mut calls = CALLS.iter().chain(LEGACY_CALLS);
        let Some((_, extent, targets)) = calls.find(|known| known.0 == number) else { return };
        // `openat2` passes its flags in memory, where the filter cannot see them.
        let is_reading = |how: [u8; MEMORY_BYTES]| {
            how.first_chunk().is_some_and(|it| {
                WRITING.iter().all(|flag| u64::from_ne_bytes(*it) & *flag as u64 == 0)
            })
        };
        if number == libc::SYS_openat2
            && read_memory(call.pid, call.data.args[2]).is_ok_and(is_reading)
        {
            return;
        }
        for target in *targets {
            match name(call, *target).and_then(|name| real_paths(&name)) {
                Ok(paths) => paths.into_iter().for_each(|path| self.0.add(*extent, path)),
                Err(cause) if is_bound_to_fail(&cause) => {}
                Err(_) => self.0.give_up(),
            }
        }
    }
}

/// Whether the call will fail for the same reason, or its process is gone.
fn is_bound_to_fail(cause: &io::Error) -> bool {
    use libc::{EFAULT, ELOOP, ENOENT, ENOTDIR, ESRCH};
    matches!(cause.raw_os_error(), Some(ENOENT | ENOTDIR | ELOOP | EFAULT | ESRCH))
}

/// Returns the calls to pause.
pub fn calls() -> Result<Calls, seccompiler::Error> {
    let calls = CALLS.iter().chain(LEGACY_CALLS);
    let mut rules = BTreeMap::from_iter(calls.map(|(call, ..)| (*call, Vec::new())));
    for &(call, argument) in OPEN_FLAGS {
        let has = |flag| {
            let test = SeccompCmpOp::MaskedEq(flag as u64);
            let size = SeccompCmpArgLen::Dword;
            SeccompRule::new(vec![SeccompCondition::new(argument, size, test, flag as u64)?])
        };
        rules.insert(call, WRITING.into_iter().map(has).collect::<Result<_, _>>()?);
    }
    Ok(rules)
}

/// Returns a `/proc` path by which the warden reaches the file that the call's arguments name.
fn name(call: &seccomp_notif, target: Target) -> io::Result<PathBuf> {
    let (process, arguments) = (PathBuf::from(format!("/proc/{}", call.pid)), call.data.args);
    let folder = |descriptor: u64| match descriptor as libc::c_int {
        libc::AT_FDCWD => process.join("cwd"),
        descriptor => process.join(format!("fd/{descriptor}")),
    };
    let (start, address) = match target {
        Open => return Ok(folder(arguments[0])),
        Cwd(index) => (process.join("cwd"), arguments[index]),
        At(index) => (folder(arguments[index]), arguments[index + 1]),
    };
    let bytes = read_memory(call.pid, address)?;
    let path =
        Path::new(OsStr::from_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default()));
    Ok(path.strip_prefix("/proc/self").map_or(start.join(path), |own| process.join(own)))
}

/// Returns the real path of `name` itself and, if it is a symlink, of each target in the chain.
fn real_paths(name: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = vec![in_real_folder(name)?];
    while let Some(link) = paths.last().filter(|_| paths.len() <= MOST_LINKS)
        && let Ok(target) = link.read_link()
        && let Ok(next) = in_real_folder(&link.with_file_name("").join(target))
    {
        paths.push(next);
    }
    Ok(paths)
}

fn in_real_folder(path: &Path) -> io::Result<PathBuf> {
    let (folder, name) = path.parent().zip(path.file_name()).unwrap_or((path, "".as_ref()));
    let folder = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let real = std::fs::read_link(format!("/proc/self/fd/{}", folder.as_raw_fd()))?;
    Ok(if name.is_empty() { real } else { real.join(name) })
}

//! Compare-and-swap for the content of a file that other programs may be writing to.
//!
//! The file is changed in place, because a rename would lose writes to the old file. A lock on the
//! folder excludes other cas processes. On Linux, a lease blocks other programs that open the file.
//! If a program already has it open for writing, what it appends is kept, and a change that would
//! shorten the file is refused.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Read, Seek, Write},
    os::unix::fs::{FileExt, MetadataExt},
    thread,
    time::{Duration, Instant},
};

use rustix::fs::{AtFlags, OFlags, fcntl_getfl, fcntl_setfl, statat};

use super::Folder;

pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// How long to wait for another program to close the file.
const WAIT_FOR_CLOSE: Duration = Duration::from_millis(30);

/// Retries `attempt` while it fails with `WouldBlock`, for up to `most`.
pub(super) fn patiently<T>(most: Duration, attempt: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(busy) if busy.kind() == io::ErrorKind::WouldBlock && start.elapsed() < most => {
                thread::sleep(Duration::from_micros(500))
            }
            result => return result,
        }
    }
}

#[derive(Clone, Copy)]
enum Lease {
    /// Granted unless the file is open for writing.
    Read,
    /// Granted unless the file is open at all.
    Write,
    None,
}

/// Takes or releases a lease. Fails with `WouldBlock` if another program has the file open, and
/// with another error where leases are unavailable, as on a network disk or another user's file.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "no library wraps leases")]
fn set_lease(file: &File, lease: Lease) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    const F_SETSIG: libc::c_int = 10;
    let kind = match lease {
        Lease::Read => libc::F_RDLCK,
        Lease::Write => libc::F_WRLCK,
        Lease::None => libc::F_UNLCK,
    };
    // The holder is signalled when another program has to wait. The default signal, SIGIO, would
    // kill cas, whereas SIGURG is ignored.
    for (command, argument) in [(F_SETSIG, libc::SIGURG), (libc::F_SETLEASE, kind)] {
        // SAFETY: The descriptor is open, and both commands take an integer.
        if unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } == -1 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn set_lease(_: &File, _: Lease) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn is_in_the_way(attempt: impl Fn() -> io::Result<()>) -> bool {
    patiently(WAIT_FOR_CLOSE, attempt).is_err_and(|busy| busy.kind() == io::ErrorKind::WouldBlock)
}

impl Folder {
    /// Writes `new` in place if the file still holds `old`, keeping its metadata. Returns the file
    /// for the caller to sync, or `None` if its content differed and it was left unchanged.
    pub fn swap(&self, name: &OsStr, old: &[u8], new: &[u8]) -> io::Result<Option<File>> {
        let folder = self.read(".".as_ref()).ok();
        // Best effort: a disk without locks, or a command holding this lock, must not block writes.
        let _ = folder.as_ref().map(|it| patiently(LONGEST_WAIT, || Ok(it.try_lock()?)));

        let reading = self.read(name)?;
        let about = reading.metadata()?;
        if !about.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        } else if about.mode() & 0o222 == 0 {
            return Err(io::Error::other("it is read-only"));
        } else if new.len() < old.len() && is_in_the_way(|| set_lease(&reading, Lease::Read)) {
            return Err(io::Error::other("another program has it open for writing"));
        }
        drop(reading);

        let file = self.open_file(name, OFlags::RDWR)?;
        is_in_the_way(|| set_lease(&file, Lease::Write));
        let mut now = Vec::with_capacity(old.len() + 1);
        (&file).take(old.len() as u64 + 1).read_to_end(&mut now)?;
        if now != old {
            return Ok(None);
        }
        crate::signals::uninterrupted(|| overwrite(&file, old, new))?;
        let _ = set_lease(&file, Lease::None);

        // Another program may have replaced the file meanwhile, as editors do.
        let named = statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW);
        let own = rustix::fs::fstat(&file)?.st_ino;
        Ok(named.is_ok_and(|named| named.st_ino == own).then_some(file))
    }
}

/// Changes the file's content from `old` to `new`. On failure it restores `old`.
fn overwrite(mut file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let same = old.iter().zip(new).take_while(|(one, other)| one == other).count();
    let mut appended = Vec::new();
    if new.len() > old.len() {
        // Appending reserves the space atomically, even if another program has just appended.
        let flags = fcntl_getfl(file)?;
        fcntl_setfl(file, flags | OFlags::APPEND)?;
        file.write_all(&new[old.len()..]).inspect_err(|_| drop(file.set_len(old.len() as u64)))?;
        fcntl_setfl(file, flags)?;
        appended = vec![0; (file.stream_position()? as usize).saturating_sub(new.len())];
        file.read_exact_at(&mut appended, old.len() as u64)?;
    }
    let changed = [&new[same..], &appended].concat();
    let written = file
        .write_all_at(&changed, same as u64)
        .and_then(|()| if new.len() < old.len() { file.set_len(new.len() as u64) } else { Ok(()) });
    written.inspect_err(|_| {
        let _ = file.write_all_at(&old[same..], same as u64);
        let _ = file.set_len(old.len() as u64);
    })
}

//! Changes a file that others may be writing to at the same moment.
//!
//! Renaming a new file over it would lose whatever goes to the old one, so it is changed in place.
//! Other cas processes are kept out by a lock on the folder. On Linux, a lease makes every other
//! program that opens the file wait. If a program has it open for writing already, what that
//! appends is kept, and a change that would make the file shorter is refused.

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
/// For a program that has the file open to close it again.
const WAIT_FOR_CLOSE: Duration = Duration::from_millis(30);

/// Tries again for as long as `attempt` says that it would have to wait.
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

/// It fails with `WouldBlock` if another program is in the way, and otherwise where there are no
/// leases, as on a network disk or for another user's file.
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
    // The holder gets a signal when another program has to wait. The usual one would end cas, and
    // this one is ignored.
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
    /// Makes the file hold `new` if it holds `old`, and keeps all else about it. Returns the file, for
    /// the caller to flush, or `None` if it holds something else and was left alone.
    pub fn swap(&self, name: &OsStr, old: &[u8], new: &[u8]) -> io::Result<Option<File>> {
        let folder = self.read(".".as_ref()).ok();
        // A disk without locks, or a command that sits on this one, must not stop every change.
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

        // Another program may have put a new file under the name, as editors do.
        let named = statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW);
        let own = rustix::fs::fstat(&file)?.st_ino;
        Ok(named.is_ok_and(|named| named.st_ino == own).then_some(file))
    }
}

/// If it fails, the file holds `old` again.
fn overwrite(mut file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let same = old.iter().zip(new).take_while(|(one, other)| one == other).count();
    let mut appended = Vec::new();
    if new.len() > old.len() {
        // Appending takes the room in one step, wherever another program has just left the end.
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

//! Pauses chosen system calls until the warden has looked at them, using seccomp user notifications.
//! Each call then continues unchanged.

use std::{
    collections::BTreeMap,
    io,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
};

use libc::{c_long, seccomp_notif};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, SeccompRule};

/// Makes the kernel switch straight to the warden and back. Needs Linux 6.6.
const SYNC_WAKE_UP: u64 = 1;
/// How much of the caller's memory is read, which is enough for any path.
pub const MEMORY_BYTES: usize = libc::PATH_MAX as usize;

/// The numbers of system calls, each with the rules for its arguments. With no rule, every call counts.
pub type Calls = BTreeMap<c_long, Vec<SeccompRule>>;

pub struct PausedCalls(OwnedFd);

impl PausedCalls {
    /// Installs the filter, after which this process and its children wait at each of the `calls`.
    /// Fails before Linux 5.19, and in a container that has its own listener.
    #[allow(unsafe_code)]
    pub fn install(calls: Calls) -> io::Result<Self> {
        let mut filter = filter(calls).map_err(io::Error::other)?;
        let program =
            libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr().cast() };
        // The second flag keeps a signal from interrupting a paused call.
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        rustix::thread::set_no_new_privs(true)?;

        // SAFETY: the kernel only reads `program` and `filter`, which live until it returns.
        let descriptor = unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
        };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the call has returned a new descriptor, which nothing else owns.
        let calls = unsafe { OwnedFd::from_raw_fd(descriptor as _) };
        // SAFETY: this request takes a number, and touches no memory.
        unsafe {
            libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP)
        };
        Ok(Self(calls))
    }

    /// Waits for the next paused call. The thread that does this must make none of those calls itself.
    #[allow(unsafe_code)]
    pub fn next(&self) -> Option<seccomp_notif> {
        let calls = self.0.as_raw_fd();
        loop {
            // SAFETY: the structure holds only numbers, and the kernel wants them all zero.
            let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: this request fills in one `seccomp_notif`.
            if unsafe { libc::ioctl(calls, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } == 0 {
                return Some(call);
            }
            // With these errors, the caller was killed or interrupted meanwhile.
            let cause = io::Error::last_os_error().raw_os_error();
            matches!(cause, Some(libc::EINTR | libc::ENOENT)).then_some(())?;
        }
    }

    #[allow(unsafe_code)]
    pub fn resume(&self, id: u64) {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let answer = libc::seccomp_notif_resp { id, val: 0, error: 0, flags };
        // SAFETY: this request reads one `seccomp_notif_resp`.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }
}

fn filter(calls: Calls) -> Result<BpfProgram, seccompiler::Error> {
    // seccompiler has no notify action, so build with `Trace` and then replace it.
    let machine = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, SeccompAction::Trace(0), machine)?;
    let mut program = BpfProgram::try_from(filter)?;
    for step in program.iter_mut().filter(|step| step.k == libc::SECCOMP_RET_TRACE) {
        step.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    Ok(program)
}

/// Reads another process's memory up to the first unmapped page, and pads the rest with zeros.
#[allow(unsafe_code)]
pub fn read_memory(process: u32, address: u64) -> io::Result<[u8; MEMORY_BYTES]> {
    const PAGE: usize = 4096;
    let (mut bytes, address) = ([0u8; MEMORY_BYTES], address as usize);
    let piece = |start: usize, iov_len| libc::iovec { iov_base: start as _, iov_len };
    // The next page may be unmapped, and a partial read can only end between two iovecs.
    let first = PAGE - address % PAGE;
    let theirs = [piece(address, first), piece(address.wrapping_add(first), bytes.len() - first)];
    let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
    // SAFETY: the kernel writes at most `bytes.len()` bytes to `bytes`, and checks the other addresses.
    if unsafe { libc::process_vm_readv(process as _, &ours, 1, theirs.as_ptr(), 2, 0) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(bytes)
}

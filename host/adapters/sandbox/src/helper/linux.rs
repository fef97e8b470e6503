//! The steps of a run on Linux, in the order in which they happen.

use std::{
    fs, io,
    net::UdpSocket,
    os::fd::{AsRawFd, OwnedFd},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use rustix::{
    fs::{CWD, Mode, OFlags, ResolveFlags, openat2},
    process::{self, Pid, Resource, Signal, WaitOptions},
    thread::{self, CapabilitySet, CapabilitySets, UnshareFlags},
};

use super::{
    During, filter, landlock, limit, root, send,
    usage::{self, Meter},
    writes::Listener,
};
use crate::{
    Access, Backend, Spec, Streams,
    process::{ExitDetails, Report},
};

/// How long to wait for the last processes of a pipeline, which end just after their shell.
const STRAGGLER_TIME: Duration = Duration::from_millis(100);
const MOST_NAMED_PROCESSES: usize = 5;

/// Becomes a subreaper and creates the namespaces. Runs in the supervisor, before it forks.
#[allow(unsafe_code)]
pub fn prepare(backend: Backend, spec: &Spec) -> io::Result<()> {
    // Orphans are reparented to the supervisor, so not even `setsid` lets one escape.
    process::set_child_subreaper(Some(process::getpid()))?;
    // Descriptors that cas inherited from its shell must not reach the program.
    // SAFETY: with this flag the call closes nothing; it only marks descriptors.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
    // If the machine still runs out of memory, the kernel kills this run first.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    if backend != Backend::Namespaces {
        return Ok(());
    }
    let (uid, gid) = (process::geteuid().as_raw(), process::getegid().as_raw());
    let mut namespaces = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWIPC
        | UnshareFlags::NEWUTS;
    namespaces.set(UnshareFlags::NEWNET, !spec.network);
    // SAFETY: the hazard is unsharing the descriptor table, which these flags do not do.
    unsafe { thread::unshare_unsafe(namespaces) }.during("namespaces")?;
    fs::write("/proc/self/setgroups", "deny")
        .and_then(|()| fs::write("/proc/self/uid_map", format!("{uid} {uid} 1")))
        .and_then(|()| fs::write("/proc/self/gid_map", format!("{gid} {gid} 1")))
        .during("user namespace")
}

/// The write listener and the usage meter, which watch the program from the warden's threads.
pub struct Observers {
    listener: Option<Listener>,
    meter: Option<Meter>,
}

/// Enters the new root and creates the observers. Runs in the warden, before it forks.
pub fn settle(backend: Backend, spec: &Spec) -> io::Result<Observers> {
    let Spec { rules, limits, write_log, .. } = spec;
    let log = write_log.as_ref().and_then(|path| fs::File::options().append(true).open(path).ok());
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    process::set_child_subreaper(Some(process::getpid()))?;
    if backend == Backend::Namespaces {
        root::enter(rules)?;
        // In a new user namespace this counts only the run's processes. It contains a fork bomb
        // until the meter notices it.
        limit(Resource::Nproc, 2 * u64::from(limits.processes.get()) + 16)?;
        if !spec.network {
            raise_loopback().during("loopback")?;
        }
    }
    let writable = rules.changes().filter(|it| it.1 == Access::Write).map(|it| it.0.to_owned());
    // A server is mostly idle, so it is not polled for its usage.
    let meter = (spec.streams != Streams::Conversation).then(|| Meter::start(*limits, writable));
    // Without the write log, every change during the run is attributed to the run.
    let listener = log.and_then(|log| Listener::install(log).ok());
    Ok(Observers { listener, meter })
}

impl Observers {
    /// Starts the observers' threads. Runs in the warden, after it has forked.
    pub fn start(self, socket: &fs::File) -> io::Result<()> {
        if let Some(listener) = self.listener {
            std::thread::Builder::new().spawn(|| listener.serve())?;
        }
        if let Some(meter) = self.meter {
            let socket = socket.try_clone()?;
            std::thread::Builder::new()
                .spawn(move || send(&socket, &Report::Exceeded(meter.wait())))?;
        }
        Ok(())
    }
}

/// Collects leftover processes and failed connections. Runs in the warden, after the program ends.
pub fn exit_details(backend: Backend, spec: &Spec) -> ExitDetails {
    let has_own_network = backend == Backend::Namespaces && !spec.network;
    let has_failed_to_connect =
        has_own_network.then(usage::failed_connections).flatten().map(|count| count > 0);
    ExitDetails { left_running: left_running(), has_failed_to_connect }
}

fn left_running() -> Vec<String> {
    let start = Instant::now();
    while start.elapsed() < STRAGGLER_TIME {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => std::thread::sleep(Duration::from_millis(2)),
            Err(_no_children) => return Vec::new(),
        }
    }
    let names = usage::descendants().into_iter().filter(|it| !it.has_ended).map(|it| it.name);
    std::collections::BTreeSet::from_iter(names).into_iter().take(MOST_NAMED_PROCESSES).collect()
}

/// Applies Landlock and seccomp just before exec, and returns what is now enforced.
pub fn confine(backend: Backend, spec: &Spec) -> io::Result<Report> {
    let isolated = backend == Backend::Namespaces;
    let abi = landlock::restrict(&spec.rules, isolated)?;
    // With no_new_privs, not even root regains a capability through exec.
    thread::set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    let capabilities = CapabilitySets { effective: none, permitted: none, inheritable: none };
    thread::set_capabilities(None, capabilities)?;
    // A new root hides sockets that have paths. Abstract ones belong to a network namespace.
    let sockets_guarded = abi >= landlock::GUARDS_SOCKETS
        || (isolated && (!spec.network || abi >= landlock::GUARDS_SIGNALS));
    filter::apply(isolated, spec.network, sockets_guarded).during("seccomp")?;

    let mut gaps = Vec::new();
    if !isolated {
        gaps.push("without namespaces, a run can tell whether a path exists".to_owned());
        gaps.push("without namespaces, a run may not change any file's mode or times".to_owned());
        if abi < landlock::GUARDS_SIGNALS {
            gaps.push("a run can send signals to your other processes".to_owned());
        }
    }
    let by = match (isolated, abi) {
        (true, 0) => "namespaces and seccomp",
        (true, _) => "namespaces, Landlock and seccomp",
        (false, _) => "Landlock and seccomp",
    };
    Ok(Report::Enforced { by: by.into(), gaps })
}

/// Opens a real path, and fails if any component has become a symlink since the host checked it.
/// Returns the descriptor and a `/proc` path that refers to the same file while it stays open.
pub fn pin(path: &Path) -> io::Result<(OwnedFd, PathBuf)> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let pinned = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    let path = format!("/proc/self/fd/{}", pinned.as_raw_fd());
    Ok((pinned, path.into()))
}

/// Kills every child and its process group. The supervisor repeats this until none is left.
pub fn kill_children() {
    for pid in usage::children().filter_map(|id| Pid::from_raw(id as i32)) {
        let _ = process::kill_process_group(pid, Signal::KILL);
        let _ = process::kill_process(pid, Signal::KILL);
    }
}

/// Brings up the run's private loopback interface, so that it can connect to its own servers.
#[allow(unsafe_code)]
fn raise_loopback() -> io::Result<()> {
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    let ifr_ifru = libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short };
    let request = libc::ifreq { ifr_name, ifr_ifru };
    // SAFETY: this request reads one `ifreq`, and `request` lives until it returns.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

//! The steps of a run on Linux, in the order in which they happen.

use std::{
    fs, io,
    net::UdpSocket,
    os::fd::{AsRawFd, OwnedFd},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use cas_os::write_log::Writer;
use rustix::{
    fs::{CWD, Mode, OFlags, ResolveFlags, openat2},
    process::{self, Pid, Resource, Signal, WaitOptions},
    thread::{self, CapabilitySet, CapabilitySets, UnshareFlags},
};

use super::{
    During, filter, landlock, limit,
    names::Names,
    network::{Connections, raise_loopback},
    paused::PausedCalls,
    root, send,
    usage::{self, Meter},
    writes::{self, WriteLog},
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

/// All that watches the program from the warden's threads.
pub struct Observers {
    calls: Option<PausedCalls>,
    log: Option<Writer>,
    /// The link to the host's proxy, and the name server's socket.
    network: Option<(OwnedFd, UdpSocket)>,
    meter: Option<Meter>,
}

/// Enters the new root and creates the observers. Runs in the warden, before it forks.
pub fn settle(backend: Backend, spec: &Spec, link: Option<OwnedFd>) -> io::Result<Observers> {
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
    let mut log = log.and_then(|log| Writer::new(log).ok());
    let mut wanted = log.as_ref().and_then(|_| writes::calls().ok()).unwrap_or_default();
    wanted.extend(link.as_ref().map(|_| (libc::SYS_connect, Vec::new())));
    let calls = (!wanted.is_empty()).then(|| PausedCalls::install(wanted).ok()).flatten();
    // If calls cannot be paused, every change counts as the run's, and it can reach no host.
    log.iter_mut().filter(|_| calls.is_none()).for_each(Writer::give_up);
    let link = link.filter(|_| calls.is_some());
    let network = link.map(|link| Names::bind().map(|it| (link, it))).transpose();
    Ok(Observers { calls, log, network: network.during("the name server")?, meter })
}

impl Observers {
    /// Starts the observers' threads. Runs in the warden, after it has forked.
    pub fn start(self, socket: &fs::File) -> io::Result<()> {
        if let Some(calls) = self.calls.map(Arc::new) {
            let start = |(link, names)| Connections::start(link, names, calls.clone());
            let connections = self.network.map(start).transpose()?;
            let mut log = self.log.map(WriteLog);
            std::thread::Builder::new().spawn(move || {
                while let Some(call) = calls.next() {
                    if let Some(connections) = &connections
                        && libc::SYS_connect == libc::c_long::from(call.data.nr)
                    {
                        connections.on_connect(&call);
                    } else {
                        log.iter_mut().for_each(|log| log.note(&call));
                        calls.resume(call.id);
                    }
                }
            })?;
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

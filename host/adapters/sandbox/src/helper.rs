//! The sandbox helper, which confines and supervises one run. It consists of three processes:
//!
//! ```text
//! supervisor   waits for the warden or for the host to hang up, then kills all that is left
//! └ warden     is process 1 of the new namespaces, builds their root, and reports the ending
//!   └ program  confines itself and calls exec
//! ```

#[cfg(target_os = "linux")]
mod filter;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod names;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod paused;
#[cfg(target_os = "linux")]
mod root;
#[cfg(target_os = "linux")]
mod usage;
#[cfg(target_os = "linux")]
mod writes;

use std::{
    fmt::Display,
    fs::File,
    io::{self, BufRead, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
};

use cas_api::Ending;
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::retry_on_intr,
    process::{self, Pid, Resource, Rlimit, Signal, WaitOptions},
};

use crate::{Backend, Spec, Streams, process::Report, seatbelt};

/// Serves the run that arrives on stdin, then exits.
pub fn serve() -> ! {
    let Ok(socket) = io::stdin().as_fd().try_clone_to_owned().map(File::from) else {
        std::process::exit(2)
    };
    finish(&socket, supervise(&socket))
}

fn supervise(socket: &File) -> io::Result<()> {
    // Leave the terminal's session, so that only the host decides what Ctrl+C means.
    process::setsid()?;
    #[cfg(target_os = "linux")]
    let (_, link) = crate::link::receive_bytes(socket, &mut [0])?;
    #[cfg(not(target_os = "linux"))]
    let link = None;
    let mut line = String::new();
    io::BufReader::new(socket).read_line(&mut line)?;
    let (backend, spec): (Backend, Spec) = serde_json::from_str(&line)?;
    #[cfg(target_os = "linux")]
    linux::prepare(backend, &spec)?;

    let (warden_gone, held_by_warden) = io::pipe()?;
    let warden = fork(socket, || watch(socket, backend, &spec, link))?;
    drop(held_by_warden);
    let mut either = [PollFd::new(socket, PollFlags::IN), PollFd::new(&warden_gone, PollFlags::IN)];
    let waited = retry_on_intr(|| poll(&mut either, None));

    let _ = process::kill_process(warden, Signal::KILL);
    let _ = process::kill_process_group(warden, Signal::KILL);
    loop {
        #[cfg(target_os = "linux")]
        linux::kill_children();
        if retry_on_intr(|| process::wait(WaitOptions::empty())).is_err() {
            return Ok(waited.map(drop)?);
        }
    }
}

#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn watch(socket: &File, backend: Backend, spec: &Spec, link: Option<OwnedFd>) -> io::Result<()> {
    process::setsid()?;
    #[cfg(target_os = "linux")]
    let observers = linux::settle(backend, spec, link)?;
    let program = fork(socket, || start(socket, backend, spec))?;
    #[cfg(target_os = "linux")]
    observers.start(socket)?;
    loop {
        if let Some((pid, status)) = retry_on_intr(|| process::wait(WaitOptions::empty()))?
            && pid == program
        {
            let signal = Ending::Signal(status.terminating_signal().unwrap_or(0));
            let ending = status.exit_status().map_or(signal, Ending::Exit);
            #[cfg(target_os = "linux")]
            send(socket, &Report::Ended(ending, linux::exit_details(backend, spec)));
            #[cfg(not(target_os = "linux"))]
            send(socket, &Report::Ended(ending, Default::default()));
            return Ok(());
        }
    }
}

fn start(socket: &File, backend: Backend, spec: &Spec) -> io::Result<()> {
    std::env::set_current_dir(&spec.directory).during("entering the working directory")?;
    limit(Resource::Core, 0)?;
    limit(Resource::Fsize, u64::from(spec.limits.disk_mib.get()) << 20)?;
    // Limit data, not address space: Go and V8 reserve far more than they use.
    spec.memory_bytes.map_or(Ok(()), |bytes| limit(Resource::Data, bytes))?;
    let (command, enforced) = match backend {
        #[cfg(target_os = "linux")]
        Backend::Namespaces | Backend::Landlock => {
            (spec.command.clone(), linux::confine(backend, spec)?)
        }
        Backend::Seatbelt if spec.command.is_empty() => (Vec::new(), try_seatbelt(spec)?),
        Backend::Seatbelt => {
            close_inherited_on_exec().during("closing inherited descriptors")?;
            (seatbelt::command(spec), Report::Failed("no command".into()))
        }
        _ => (spec.command.clone(), Report::Failed("no command".into())),
    };
    let Some((program, args)) = command.split_first() else {
        send(socket, &enforced);
        return Ok(());
    };
    let mut command = Command::new(program);
    command.args(args).env_clear().envs(&spec.env);
    match spec.streams.has_peer() {
        true => command.stdin(io::stdout().as_fd().try_clone_to_owned()?),
        false => command.stdin(spec.stdin().during("opening its input")?),
    };
    match spec.streams {
        Streams::Merged => command.stderr(io::stdout()),
        Streams::Job => command.stdout(io::stderr()),
        Streams::Apart | Streams::Conversation => &mut command,
    };
    Err(command.exec()).during(program)
}

fn try_seatbelt(spec: &Spec) -> io::Result<Report> {
    let command = seatbelt::command(spec);
    let tried = Command::new(&command[0]).args(&command[1..]).arg("/usr/bin/true").output()?;
    if !tried.status.success() {
        let why = String::from_utf8_lossy(&tried.stderr);
        return Err(io::Error::other(format!("Seatbelt: {why}")));
    }
    Ok(Report::Enforced { by: "Seatbelt".into(), gaps: seatbelt::GAPS.map(String::from).into() })
}

/// Keeps what cas inherited from its shell from the program. Seatbelt checks a file only on opening.
#[allow(unsafe_code)]
fn close_inherited_on_exec() -> io::Result<()> {
    for entry in std::fs::read_dir("/dev/fd")? {
        if let Ok(descriptor @ 3..) = entry?.file_name().to_string_lossy().parse::<libc::c_int>() {
            // SAFETY: the call only sets a flag, and fails if the descriptor is not open.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
}

/// Lowers a resource limit to `to`. It never raises one.
fn limit(resource: Resource, to: u64) -> io::Result<()> {
    let to = Some(process::getrlimit(resource).current.map_or(to, |now| now.min(to)));
    Ok(process::setrlimit(resource, Rlimit { current: to, maximum: to })?)
}

/// Runs `child` in a new process.
#[allow(unsafe_code)]
fn fork(socket: &File, child: impl FnOnce() -> io::Result<()>) -> io::Result<Pid> {
    // SAFETY: no process of the helper forks after it has started a thread, so the child may do all that its parent may.
    match unsafe { libc::fork() } {
        0 => finish(socket, child()),
        -1 => Err(io::Error::last_os_error()),
        pid => Pid::from_raw(pid).ok_or_else(|| io::Error::other("fork gave no process id")),
    }
}

fn finish(socket: &File, result: io::Result<()>) -> ! {
    if let Err(cause) = &result {
        send(socket, &Report::Failed(cause.to_string()));
    }
    std::process::exit(result.is_err().into())
}

/// Sends a report to the host. Errors are ignored, since the host may have hung up.
fn send(mut socket: &File, report: &Report) {
    if let Ok(line) = serde_json::to_string(report) {
        let _ = socket.write_all(format!("{line}\n").as_bytes());
    }
}

/// Adds the name of the failed step to an error, since an errno alone does not give it.
trait During<T> {
    fn during(self, step: impl Display) -> io::Result<T>;
}

impl<T, E: Display> During<T> for Result<T, E> {
    fn during(self, step: impl Display) -> io::Result<T> {
        self.map_err(|cause| io::Error::other(format!("{step}: {cause}")))
    }
}

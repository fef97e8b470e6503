//! Shells, signals and job control.

use std::{
    env, io,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use rustix::termios::{QueueSelector, tcflush};
use signal_hook::{consts::*, iterator::Signals};
use tokio::signal::unix::{SignalKind, signal};

use crate::Signal;

pub const DEFAULT_EDITOR: &str = "vi";
/// The shell program, and its flag for running a command line.
pub const SHELL: [&str; 2] = ["sh", "-c"];
/// Whether terminals escape the path of a dragged-in file with backslashes.
pub const ESCAPES_PATHS: bool = true;

/// Builds a shell command as Git does for an editor: `path` is an argument, never shell syntax.
pub fn with_path(line: &str, path: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{line} \"$@\""), line]).arg(path);
    command
}

/// Returns the path of this executable. On Linux it works even after an update replaces the file.
pub fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}

/// Makes a command outlive this process and its terminal, by keeping their signals from it.
pub fn detach(command: &mut Command) {
    std::os::unix::process::CommandExt::process_group(command, 0);
}

/// Starts listening for SIGINT, SIGTERM and SIGHUP. The future resolves to true for SIGINT.
pub fn interruption() -> impl Future<Output = bool> {
    let signals = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()));
    let hang_up = (!crate::signals::ignores_hang_up()).then(|| signal(SignalKind::hangup()).ok());
    async {
        let hung_up = async { hang_up??.recv().await };
        let (Ok(mut interrupt), Ok(mut terminate)) = signals else {
            return std::future::pending().await;
        };
        tokio::select! {
            _ = interrupt.recv() => true,
            _ = terminate.recv() => false,
            Some(()) = hung_up => false,
        }
    }
}

/// Passes each later signal to `notify`, on a new thread, instead of taking its default action.
pub fn on_signal(mut notify: impl FnMut(Signal) + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?;
    let listen = move || {
        for number in signals.forever() {
            notify(match number {
                SIGTSTP => Signal::Suspend,
                SIGHUP => Signal::HangUp,
                SIGTERM => Signal::Terminate(number),
                _ => Signal::Key(number),
            });
        }
    };
    thread::Builder::new().name("signals".into()).spawn(listen).map(drop)
}

/// Stops this process until it is continued.
pub fn suspend() -> io::Result<()> {
    signal_hook::low_level::emulate_default_handler(SIGTSTP)
}

/// Stops the whole process group until the shell continues it, as Ctrl+Z normally does. Does
/// nothing unless a shell with job control started it, since nothing would continue it then.
pub fn suspend_job() -> io::Result<()> {
    use rustix::process::{Signal, getpgrp, getsid, kill_current_process_group};
    if getsid(None)? != getpgrp() {
        kill_current_process_group(Signal::STOP)?;
    }
    Ok(())
}

/// Discards terminal input that has been typed but not yet read.
pub fn discard_input() {
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
}

/// Returns how much processor time this thread has used.
pub fn thread_time() -> std::time::Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Closes what this process has inherited beyond its standard streams, so that a detached one holds no
/// pipe or lock of its caller's. Call it before anything is opened.
pub fn close_inherited_files() {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open =
        Vec::from_iter(entries.filter_map(|it| it.file_name().to_str()?.parse::<i32>().ok()));
    open.into_iter().filter(|&number| number > 2).for_each(|number| _ = nix::unistd::close(number));
}

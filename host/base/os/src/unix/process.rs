//! Shells, signals and the terminal's own state.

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
/// The program that runs a line, and its flag for that.
pub const SHELL: [&str; 2] = ["sh", "-c"];
/// Whether a terminal puts backslashes into the path of a file that is dropped on it.
pub const ESCAPES_PATHS: bool = true;

/// As git runs an editor: `line` is for the shell, and the path is never part of that line.
pub fn with_path(line: &str, path: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{line} \"$@\""), line]).arg(path);
    command
}

/// On Linux it still works when an update has replaced the file.
pub fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}

/// Listens from now on for a request to end, and resolves to whether it was Ctrl+C.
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

/// From now on each signal goes to `notify`, on a thread of its own, and has no other effect.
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

/// Stops this whole job until the shell continues it, as Ctrl+Z does at a plain terminal. It does
/// nothing if no shell with job control has started it, since nothing would continue it then.
pub fn suspend_job() -> io::Result<()> {
    use rustix::process::{Signal, getpgrp, getsid, kill_current_process_group};
    if getsid(None)? != getpgrp() {
        kill_current_process_group(Signal::STOP)?;
    }
    Ok(())
}

/// Throws away what has been typed and not read.
pub fn discard_input() {
    let _ = tcflush(io::stdin(), QueueSelector::IFlush);
}

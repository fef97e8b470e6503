//! A Windows console has no job control, and in raw mode Ctrl+C arrives as an ordinary key.

use std::{
    env, io,
    os::windows::{io::AsRawHandle, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

use crate::Signal;

pub const DEFAULT_EDITOR: &str = "notepad";
pub const SHELL: [&str; 2] = ["cmd", "/C"];
pub const ESCAPES_PATHS: bool = false;

pub fn with_path(line: &str, path: &Path) -> Command {
    let mut command = Command::new("cmd");
    command.arg("/C").raw_arg(format!("\"{line} \"{}\"\"", path.display()));
    command
}

pub fn own_program() -> io::Result<PathBuf> {
    env::current_exe()
}

pub fn detach(command: &mut Command) {
    const DETACHED_PROCESS: u32 = 0x8;
    const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
    command.creation_flags(DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP);
    stop_passing_on_standard_streams();
}

/// A child gets every inheritable handle, even if its own streams are others. A detached one would so hold
/// the pipes of cas's caller open. `Stdio::inherit` still works, since it makes a copy for the child.
#[allow(unsafe_code, reason = "the standard library cannot change whether a handle is inherited")]
fn stop_passing_on_standard_streams() {
    let streams: [&dyn AsRawHandle; 3] = [&io::stdin(), &io::stdout(), &io::stderr()];
    for stream in streams {
        // SAFETY: The call takes no pointer to memory, and only fails if the handle is not open.
        unsafe { SetHandleInformation(stream.as_raw_handle(), HANDLE_FLAG_INHERIT, 0) };
    }
}

pub async fn interruption() -> bool {
    tokio::signal::ctrl_c().await.is_ok()
}

pub fn on_signal(_: impl FnMut(Signal) + Send + 'static) -> io::Result<()> {
    Ok(())
}

pub fn suspend() -> io::Result<()> {
    Ok(())
}

pub fn suspend_job() -> io::Result<()> {
    Ok(())
}

pub fn discard_input() {}

/// Stands in for this thread's processor time, which Windows counts too coarsely. Only differences count.
pub fn thread_time() -> std::time::Duration {
    static START: std::sync::LazyLock<std::time::Instant> =
        std::sync::LazyLock::new(std::time::Instant::now);
    START.elapsed()
}

pub fn close_inherited_files() {}

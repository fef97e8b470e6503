//! The `cas` binary: the only place where the parts are wired together.

mod address;
mod args;
mod bundled;
mod commands;
mod config;
mod console;
mod defaults;
mod providers;
mod switches;
mod wiring;

use std::process::ExitCode;

pub use args::Args;
pub use bundled::{bundled_trust, bundles};
use cas_api::{Code, Error, ErrorKind};
use clap::Parser;
pub use wiring::Setup;

pub fn main() -> ExitCode {
    cas_sandbox::serve_if_asked();
    match run(args::Args::parse()) {
        Ok(status) => status,
        // The reader has what it wanted.
        Err(error) if error.code == Code::ClosedPipe => ExitCode::SUCCESS,
        Err(error) => {
            console::note(&format!("cas: {error}"));
            status_of(&error).into()
        }
    }
}

fn run(args: args::Args) -> Result<ExitCode, Error> {
    // One message is a chain of tasks, and a second thread would be woken at each link for nothing.
    let workers = if args.print.is_some() && !args.agent { 1 } else { 2 };
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build();
    let runtime = runtime
        .map_err(|cause| Error::failed(Code::Runtime, format!("cannot start threads: {cause}")))?;
    let status = runtime.block_on(commands::run(args));
    // The engine has stored everything by now. A plugin that is still compiling is not worth a wait.
    runtime.shutdown_background();
    status
}

fn status_of(error: &Error) -> u8 {
    match error.kind {
        ErrorKind::Failed => 1,
        ErrorKind::Usage => 2,
        ErrorKind::Refused => 3,
        ErrorKind::Cancelled => 130,
    }
}

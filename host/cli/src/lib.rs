//! The `cas` binary: the only place where the crates are wired together.

mod address;
mod args;
mod background;
mod bundled;
mod catalogue;
mod commands;
mod config;
mod console;
mod defaults;
mod output_schema;
mod providers;
mod switches;
mod telemetry;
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
        // A closed pipe means that the reader, such as `head`, has all that it wanted.
        Err(error) if error.code == Code::ClosedPipe => ExitCode::SUCCESS,
        Err(error) => {
            console::note(&format!("cas: {error}"));
            status_of(&error).into()
        }
    }
}

/// A subagent's tool call is nested deeply, and can pass Tokio's 2 MiB in a build that is not optimised.
/// Only the pages that a thread touches cost memory.
const STACK_BYTES: usize = 8 << 20;

fn run(args: args::Args) -> Result<ExitCode, Error> {
    if let Some(args::Command::Background { .. }) = args.command {
        cas_os::process::close_inherited_files();
    }
    // One message is a sequential chain of tasks, so a second thread would only add wake-ups.
    let workers = if args.print.is_some() && !args.agent { 1 } else { 2 };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build();
    let runtime = runtime
        .map_err(|cause| Error::failed(Code::Runtime, format!("cannot start threads: {cause}")))?;
    let status = runtime.block_on(commands::run(args));
    // The engine has stored everything by now, so do not wait for a plugin that is still compiling.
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

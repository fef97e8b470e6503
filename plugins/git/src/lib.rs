//! `/commit` and `/review`, whose Git commands need the same approvals as the agent's, and the branch
//! in the status line.

mod branch;
mod commit;
mod review;

use cas_sdk::{
    Error,
    command::{Guest, Invocation, Reply},
    hook::{self, Event, Verdict},
    shell::{self, Job},
};

struct Git;
cas_sdk::export!(command, Git);
cas_sdk::export!(hook, Git);

impl hook::Guest for Git {
    fn handle(_: Event) -> Result<Verdict, Error> {
        branch::show().map(|()| Verdict::default())
    }
}

impl Guest for Git {
    fn run(invocation: Invocation) -> Reply {
        match invocation.command.as_str() {
            "commit" => commit::run(&invocation.text),
            _ => review::run(&invocation.text),
        }
    }
}

/// Returns the output of a command line, or fails with the start of it.
fn output_of(line: &str) -> Result<String, Error> {
    let outcome = shell::run(&Job::new(line))?;
    match outcome.status {
        Some(0) => Ok(outcome.output),
        Some(_) => Err(Error::failed(format!("git failed: {:.500}", outcome.output.trim()))),
        None => Err(Error::failed("git timed out")),
    }
}

/// Cuts a diff to about `bytes`, and tells the model if it has done so.
fn shortened(diff: &str, bytes: usize) -> String {
    let (start, rest) = diff.split_at(diff.floor_char_boundary(bytes));
    if rest.is_empty() { start.into() } else { format!("{start}\n[The rest is left out.]") }
}

//! Programs in the sandbox. Needs `exec = [...]`.

capability!(
    "cas:sdk/uses-exec",
    "package cas:sdk; world uses-exec { import cas:exec/exec@0.1.0; }"
);

pub use bindings::cas::exec::exec::{Job, Output, run};

impl Job {
    pub fn new(program: &str, args: &[&str]) -> Self {
        let args = args.iter().map(|&arg| arg.to_owned()).collect();
        Self { program: program.to_owned(), args, input: None, directory: None, extras: Vec::new() }
    }
}

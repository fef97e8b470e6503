//! The lines of the shell that the user has agreed to. Needs `fixed-commands = [...]`.

capability!(
    "cas:sdk/uses-fixed-commands",
    "package cas:sdk; world uses-fixed-commands { import cas:project/fixed-commands@0.2.0; }"
);

pub use bindings::cas::project::fixed_commands::{Folders, Job, Outcome, own_folders, run};

impl Job {
    /// A command with no input and the usual time limit.
    pub fn new(command: impl Into<String>) -> Self {
        let (input, env, files, seconds) = Default::default();
        Self { command: command.into(), input, env, files, seconds }
    }
}

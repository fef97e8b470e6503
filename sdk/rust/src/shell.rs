//! The shell in the agent's project. Needs `shell = true`.

capability!(
    "cas:sdk/uses-shell",
    "package cas:sdk; world uses-shell { import cas:project/shell@0.2.0; }"
);
pub use bindings::cas::project::shell::*;

impl Job {
    /// A command with no network, no secret files and the usual time limit.
    pub fn new(command: impl Into<String>) -> Self {
        Self { command: command.into(), network: false, secrets: false, seconds: None }
    }
}

/// Quotes `word` so that a POSIX shell takes it as one argument, whatever it holds.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

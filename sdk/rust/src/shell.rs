//! The shell in the agent's project, for a tool. Needs `shell = true`.

capability!(
    "cas:sdk/uses-shell",
    "package cas:sdk; world uses-shell { import cas:project/shell@0.1.0; }"
);
pub use bindings::cas::project::shell::*;

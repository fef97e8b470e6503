//! The files of the agent's project. Needs `project = "read"`, or `"write"` to change any.

capability!(
    "cas:sdk/uses-project",
    "package cas:sdk; world uses-project { import cas:project/project@0.2.0; }"
);
pub use bindings::cas::project::project::*;

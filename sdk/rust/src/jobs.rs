//! Commands that stay in the background. Needs `shell = true`.

capability!(
    "cas:sdk/uses-jobs",
    "package cas:sdk; world uses-jobs { import cas:project/jobs@0.2.0; }"
);
pub use bindings::cas::project::jobs::*;

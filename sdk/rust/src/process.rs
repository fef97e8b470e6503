//! Programs that keep running in the sandbox. Needs `process = [...]`.

capability!(
    "cas:sdk/uses-process",
    "package cas:sdk; world uses-process { import cas:process/process@0.1.0; }"
);

pub use bindings::cas::process::process::{read, start, stop, write};

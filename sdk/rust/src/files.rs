//! The granted folders. Reading needs `files = [...]`, and writing `write = [...]`.

capability!(
    "cas:sdk/uses-files",
    "package cas:sdk; world uses-files { import cas:files/files@0.1.0; }"
);

pub use bindings::cas::files::files::{Entry, entries, read, write};

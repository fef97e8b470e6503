//! The files that the manifest packs under `include`.

capability!(
    "cas:sdk/uses-contents",
    "package cas:sdk; world uses-contents { import cas:plugin/contents@0.1.0; }"
);

pub use bindings::cas::plugin::contents::{paths, read};

//! Asks the user for several values. Every command, tool and hook may.

capability!(
    "cas:sdk/uses-form",
    "package cas:sdk; world uses-form { import cas:screen/form@0.1.0; }"
);

pub use bindings::cas::screen::form::{Field, Input, Value, fill};

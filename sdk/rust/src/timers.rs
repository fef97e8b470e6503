//! Timers, which send the `timer` event. Needs a hook on that.

capability!(
    "cas:sdk/uses-timers",
    "package cas:sdk; world uses-timers { import cas:time/timers@0.1.0; }"
);

pub use bindings::cas::time::timers::{cancel, set};

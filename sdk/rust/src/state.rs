//! Values that last between runs. Needs `state = BYTES`.

capability!(
    "cas:sdk/uses-state",
    "package cas:sdk; world uses-state { import cas:state/state@0.1.0; }"
);

pub use bindings::cas::state::state::{get, keys, remove, set};

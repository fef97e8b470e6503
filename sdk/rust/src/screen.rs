//! Status items and panes. Needs `screen = true`.

capability!(
    "cas:sdk/uses-screen",
    "package cas:sdk; world uses-screen { import cas:screen/screen@0.1.0; }"
);

pub use bindings::cas::screen::screen::{
    Button, Item, Mark, Progress, Table, Tone, Widget, remove_pane, set_pane, set_status,
};

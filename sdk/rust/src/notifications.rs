//! Notifications. Needs `notifications = true`.

capability!(
    "cas:sdk/uses-notifications",
    "package cas:sdk; world uses-notifications { import cas:screen/notifications@0.1.0; }"
);

pub use bindings::cas::screen::notifications::notify;

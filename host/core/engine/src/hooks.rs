//! Tells plugins what happens in a session, and lets those with the right steer it.
//!
//! `steer` runs hooks in order on the turn's path, and `watch` runs them beside it. The other modules
//! build each kind of event. `docs/reference/hooks.md` documents the events and the verdicts.

pub mod discover;
pub mod event;
pub mod message;
pub mod request;
pub mod session;
pub mod steer;
pub mod subscribers;
pub mod tools;
pub mod turn_end;
pub mod watch;

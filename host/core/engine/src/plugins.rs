//! Calls plugins, and serves their requests while they run. `session` has what they keep between calls.

pub mod advise;
pub mod ask_model;
pub mod command;
pub mod complete;
pub mod conversation;
pub mod host;
pub mod jobs;
pub mod layout;
pub mod manage;
pub mod processes;
pub mod questions;
pub mod screen;
pub mod session;
pub mod subagents;
pub mod timers;
pub mod watchers;

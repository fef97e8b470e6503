//! The agent: its loop, its conversation and its tools. Start at [`machine::Agent`].
//!
//! This crate does no I/O and has no global state. The engine's driver carries out the effects that
//! the loop returns, so any number of agents can run in one process.

pub mod arguments;
pub mod compaction;
pub mod conversation;
pub mod machine;
pub mod names;
pub mod read_tracker;
pub mod schedule;
pub mod schema;
pub mod toolset;

//! Carries out a client's requests, with the router, the session, the plugins and the agent.
//!
//! A request enters at `dispatch`. A message becomes a [`turn::Turn`], which `message` routes and
//! hands to `workbench`, `plugins`, `agent` or `goals`. Those tell `hooks` what happens. The engine knows no terminal, wasmtime or HTTP,
//! and no vendor or language: it reaches plugins through `cas_ports`.

mod actions;
mod agent;
mod conversation;
mod dispatch;
mod goals;
mod hooks;
mod journal;
mod memory;
mod message;
mod model;
mod nested;
mod pending;
mod plugins;
mod pool;
mod record;
mod routing;
mod trace;
mod turn;
mod workbench;
mod worker;

pub use cas_router::slash::is_built_in;
pub use cas_session::{environment::Environment, goal_cache::GoalCache};
pub use cas_tabs::{checkpoint_store::CheckpointStore, disk::read_text};
pub use dispatch::start;
pub use pool::EnginePool;
pub use worker::run::{ProgressReporter, WaitPolicy};

/// Parsers that `fuzz/` tests.
#[doc(hidden)]
pub mod parsers {
    pub use crate::agent::servers::parse as server;
}

//! Drives the agent's loop (`driver`), and runs its tool calls under approvals and checkpoints (`calls`).

pub mod approval;
pub mod call;
pub mod calls;
pub mod change;
pub mod checkpoint;
pub mod command;
pub mod context;
pub mod driver;
mod fixed_command;
mod gateway;
pub mod goal_permissions;
mod job;
pub mod obstacles;
pub mod plugin_actions;
pub mod project;
pub mod recovery;
pub mod request;
pub mod review;
pub mod revisions;
pub mod rewind;
pub mod server_contents;
pub mod servers;
pub mod setup;
pub mod subagent;
pub mod task;
mod tool_search;
pub mod undo_log;

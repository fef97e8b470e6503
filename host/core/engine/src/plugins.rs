//! Runs commands and advisors, serves their capabilities, and manages plugins from a session.

pub mod advise;
pub mod command;
pub mod host;
pub mod layout;
pub mod manage;

//! Makes Git behave inside the sandbox as it does outside, and stops a command from leaving behind
//! anything that the user's own Git would later run.

mod config;
pub mod controls;
pub mod hooks;
pub mod layout;
pub mod programs;
pub mod settings;
pub mod stand_ins;
pub mod user;
pub mod wrapper;

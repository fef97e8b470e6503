//! Makes Git in the sandbox give the results that it gives outside, and keeps a command from leaving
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

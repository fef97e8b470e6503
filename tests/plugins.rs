//! Third-party plugins and scripts, from the author's first command to the user's last.

mod authoring;
mod bad_input;
mod building;
mod bundled;
pub mod capabilities;
mod compatibility;
mod hooks;
mod install;
mod login;
mod lua;
mod openssl;
mod programs;
mod roles;
mod sources;
mod trust;
mod tutorials;

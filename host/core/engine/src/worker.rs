//! Works on goals in the background.

pub mod prompt;
pub mod run;
pub mod supervisor;
pub mod tab;

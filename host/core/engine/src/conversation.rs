//! The commands with which the user controls the conversation.

pub mod branches;
pub mod rewind;
pub mod window;

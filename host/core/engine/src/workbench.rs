//! Handles the messages that need no agent: chat, and writing, running, finding and sharing tabs.

pub mod chat;
pub mod draft;
pub mod export;
pub mod run;
pub mod search;
pub mod share;

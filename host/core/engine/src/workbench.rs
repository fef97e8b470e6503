//! The messages that need no agent: chat, writing tabs, running them, and finding and sharing them.

pub mod chat;
pub mod draft;
pub mod export;
pub mod run;
pub mod search;
pub mod share;
pub mod templates;

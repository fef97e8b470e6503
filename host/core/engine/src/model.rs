//! Prepares a request for the model, sends it and relays the reply.

pub mod ask;
pub mod attach;
pub mod choice;
pub mod compact;
pub mod disclose;
pub mod output;
pub mod prompt;
pub mod providers;
pub mod spending;
pub mod stream;

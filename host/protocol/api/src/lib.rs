//! Requests and events: all that a front end may know of the engine.
//!
//! A front end sends [`Request`]s and reads [`Event`]s. Every request ends in exactly one
//! [`Update::Done`] or [`Update::Failed`]. [`SessionState`] folds the events into what a front end
//! shows.
//!
//! These types are also the source of the gRPC schema. A comment line that starts with `gRPC:` tells
//! the generator in `../schema` how an item is named there; that crate explains the syntax.

mod agent;
mod change;
mod client;
mod code;
mod commands;
mod error;
mod event;
mod goal;
mod model;
mod outcome;
mod question;
mod request;
mod screen;
mod state;
mod text;
mod words;

pub use agent::*;
pub use change::*;
pub use client::*;
pub use code::*;
pub use commands::*;
pub use error::*;
pub use event::*;
pub use goal::*;
pub use model::*;
pub use outcome::*;
pub use question::*;
pub use request::*;
pub use screen::*;
pub use state::*;
pub use text::*;
pub use words::dollars;

/// The most text that a tab, a message or an attachment may hold.
pub const MAX_TEXT_BYTES: usize = 16 << 20;

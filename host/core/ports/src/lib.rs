//! The traits through which the engine reaches plugins, the sandbox and the user's settings.
//!
//! These traits keep wasmtime, HTTP and the operating system out of the engine. Dropping a call's
//! future cancels the call.

mod advisor;
mod catalog;
mod chat;
mod command;
mod disk;
pub mod history;
mod hook;
mod host;
mod intent;
mod network;
mod phrases;
mod project_settings;
mod provider;
mod run;
mod services;
mod telemetry;
mod tool;
pub mod work;

pub use advisor::*;
pub use catalog::*;
pub use chat::*;
pub use command::*;
pub use disk::*;
pub use hook::*;
pub use host::*;
pub use intent::*;
pub use network::*;
pub use phrases::*;
pub use project_settings::*;
pub use provider::*;
pub use run::*;
pub use services::*;
pub use telemetry::*;
pub use tool::*;

/// The channel to which a call streams its events.
pub type Sink<T> = tokio::sync::mpsc::UnboundedSender<T>;

//! The hook role: watch or steer the events that `plugin.toml` lists.
//!
//! ```
//! use cas_sdk::{Error, hook::{Event, Guest, ToolCall, Verdict}};
//!
//! struct Guard;
//! cas_sdk::export!(hook, Guard);
//!
//! impl Guest for Guard {
//!     fn handle(event: Event) -> Result<Verdict, Error> {
//!         let call: ToolCall = event.fields()?;
//!         match call.arguments["command"].as_str() {
//!             Some(command) if command.contains("sudo") => Ok(Verdict::deny("no sudo here")),
//!             _ => Ok(Verdict::default()),
//!         }
//!     }
//! }
//! ```

mod events;

pub use events::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::Error;

#[doc(hidden)]
#[allow(unsafe_code, reason = "generated bindings to the component ABI")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "cas:hook/hook-plugin",
        with: { "cas:types/types@0.1.0": crate::types },
        runtime_path: "::cas_sdk::rt",
        pub_export_macro: true,
        export_macro_name: "export_hook",
        default_bindings_module: "cas_sdk::hook::bindings",
    });
}
#[doc(hidden)]
pub use bindings::export_hook as export;

pub trait Guest {
    /// An error from a steering hook denies the event, if that can be denied.
    fn handle(event: Event) -> Result<Verdict, Error>;
}

/// The fields that every event has. [`Event::fields`] reads the others.
#[derive(Deserialize)]
pub struct Event {
    /// Such as `tool-call`.
    #[serde(rename = "event")]
    pub name: String,
    pub session: String,
    pub directory: String,
    /// The plugin whose subagent the event belongs to, if any.
    pub subagent: Option<String>,
    /// The whole event, as cas has sent it.
    #[serde(skip)]
    pub json: String,
}

impl Event {
    /// Returns the event as one of this module's types, or as any other that has some of its fields.
    pub fn fields<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(&self.json)
            .map_err(|cause| Error::failed(format!("{}: {cause}", self.name)))
    }
}

/// What a hook wants done. The default leaves things as they are. Each event takes only some fields,
/// and from a hook that only watches, only `notice` counts.
#[derive(Default, Serialize)]
pub struct Verdict {
    /// Stops a message, a request, a call or an approval, for this reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deny: Option<String>,
    /// Has the user asked before a call, for this reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ask: Option<String>,
    /// Ends the turn at a call or its result, for this reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<String>,
    /// Text for the model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// Texts that the model gets once in a conversation, after a call's result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<String>,
    /// Lines for the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    /// The agent's next message, at the end of its turn.
    #[serde(rename = "continue", skip_serializing_if = "Option::is_none")]
    pub go_on: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// What a hook on `discover` has found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub offers: Vec<Offer>,
    /// What a hook on `import` makes of a folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub import: Option<Value>,
    /// Reports that a program behind the hook has tried to approve something. cas only logs that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub would_approve: bool,
    // Each of the rest replaces the event's field of the same name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// Make it with [`Verdict::history`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autonomy: Option<String>,
}

/// A skill, a command, an agent or the like.
#[derive(Default, Serialize)]
pub struct Offer {
    pub kind: String,
    pub name: String,
    pub description: String,
    /// Where it comes from, such as a file's path.
    pub source: String,
    /// Whether `/NAME` calls the plugin's command export with this name.
    pub command: bool,
    /// Other names for the command.
    pub aliases: Vec<String>,
    /// What may follow the command's name, as a menu shows it.
    pub arguments: String,
}

impl Verdict {
    pub fn deny(reason: impl Into<String>) -> Self {
        Self { deny: Some(reason.into()), ..Self::default() }
    }

    pub fn ask(reason: impl Into<String>) -> Self {
        Self { ask: Some(reason.into()), ..Self::default() }
    }

    pub fn context(text: impl Into<String>) -> Self {
        Self { context: Some(text.into()), ..Self::default() }
    }

    pub fn go_on(message: impl Into<String>) -> Self {
        Self { go_on: Some(message.into()), ..Self::default() }
    }

    /// Replaces a request's messages.
    pub fn history(messages: &[Turn]) -> Self {
        Self { messages: serde_json::to_value(messages).ok(), ..Self::default() }
    }
}

impl<T: Guest> bindings::exports::cas::hook::hook::Guest for T {
    fn handle(json: String) -> Result<Option<String>, Error> {
        let unfit = |cause: serde_json::Error| Error::failed(cause.to_string());
        let common: Event = serde_json::from_str(&json).map_err(unfit)?;
        let verdict =
            serde_json::to_string(&T::handle(Event { json, ..common })?).map_err(unfit)?;
        Ok(Some(verdict).filter(|verdict| verdict != "{}"))
    }
}

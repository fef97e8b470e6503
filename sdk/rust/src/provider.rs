//! The provider role, and the parts that every model service needs: retries, stream framing,
//! error messages and think tags. A provider adds its own wire format as a [`Decoder`].

mod failure;
mod reply;
mod retry;
mod stream;
mod think;

#[doc(hidden)]
#[allow(unsafe_code, reason = "generated bindings to the component ABI")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "cas:provider/provider-plugin",
        with: { "cas:types/types@0.1.0": crate::types },
        additional_derives: [PartialEq],
        runtime_path: "::cas_sdk::rt",
        pub_export_macro: true,
        export_macro_name: "export_provider",
        default_bindings_module: "cas_sdk::provider::bindings",
    });
}

use base64::Engine;
#[doc(hidden)]
pub use bindings::export_provider as export;
pub use bindings::{
    cas::provider::{events::emit, types::*},
    exports::cas::provider::provider::Guest,
};
pub use failure::{parse, service_error};
pub use reply::Reply;
pub use retry::fetch;
use serde_json::{Value, json};
pub use stream::{Decoder, Flow, Framing, generate, read_stream};

use crate::Error;
pub use crate::json::{count, items, push, text};

impl Message {
    /// The text parts, joined.
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n\n")
    }
}

impl Request {
    /// Whether earlier reasoning goes back to the service. Services need it only to go on after a
    /// tool call, and some reject it once anything before it has changed.
    pub fn replays_reasoning(&self) -> bool {
        !self.tools.is_empty()
    }

    fn extra(&self, key: &str) -> Option<&str> {
        self.extras.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    /// The user's reasoning effort: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`.
    pub fn effort(&self) -> Option<&str> {
        self.extra("effort")
    }

    pub fn temperature(&self) -> Option<f64> {
        self.extra("temperature")?.parse().ok()
    }

    /// Merges the user's own `parameters` into a finished body. Theirs win.
    pub fn add_parameters(&self, body: &mut Value) -> Result<(), Error> {
        fn merge(into: &mut Value, from: Value) {
            match from {
                Value::Object(fields) if into.is_object() => {
                    fields.into_iter().for_each(|(name, value)| merge(&mut into[name], value))
                }
                other => *into = other,
            }
        }
        self.extra("parameters").map_or(Ok(()), |json| parse(json).map(|own| merge(body, own)))
    }
}

impl Image {
    pub fn base64(&self) -> String {
        base64::engine::general_purpose::STANDARD.encode(&self.data)
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64())
    }
}

impl Model {
    pub fn new(id: &str, context: Option<u32>) -> Self {
        Self { id: id.to_owned(), context, abilities: Vec::new(), extras: Vec::new() }
    }

    /// Says how many parameters the model has. The agent treats a small model differently.
    pub fn with_parameters(mut self, count: Option<u64>) -> Self {
        self.extras.extend(count.map(|count| ("parameters".into(), count.to_string())));
        self
    }
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Assistant => "assistant",
        }
    }
}

impl Tool {
    /// The `{"type": "function", "function": ...}` form that most services take.
    pub fn as_function(&self) -> Result<Value, Error> {
        let parameters: Value = parse(&self.schema)?;
        let function =
            json!({ "name": self.name, "description": self.description, "parameters": parameters });
        Ok(json!({ "type": "function", "function": function }))
    }
}

impl Usage {
    /// Usage with no cache counts, from a service's JSON.
    pub fn new(input: &Value, output: &Value) -> Self {
        let (input, output) = (count(input).unwrap_or(0), count(output).unwrap_or(0));
        Self { input, output, cache_read: 0, cache_write: 0, context: None, extras: Vec::new() }
    }
}

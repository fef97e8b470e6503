//! The agent's conversation as it is stored. Changing a type here changes the store's format.

use serde::{Deserialize, Serialize};

use crate::Reasoning;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Entry {
    /// A user message. `lead` is text that cas puts before the user's `words`. Either may be empty.
    Said {
        lead: String,
        words: String,
    },
    Reply {
        pieces: Vec<Piece>,
        /// A hash of the model, system prompt, tools and summary of the request.
        prefix: String,
        /// The tokens of the request and this reply, as the provider counted them.
        tokens: Option<u32>,
    },
    Results(Vec<CallResult>),
    /// The provider rejected the earlier reasoning, so it is no longer sent.
    Afresh,
    /// The provider rejected what earlier turns added since the last reply, so it is left out.
    Withheld,
    /// A hook has changed the message, the request or the end of the turn. The model is not told.
    Changed(HookChange),
    /// The user has taken back the steps since this one's parent. They stay stored.
    Rewound,
}

/// One field of a steering hook's verdict, kept so that `/steps` can name the plugin behind it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HookChange {
    pub plugin: String,
    pub event: String,
    pub field: String,
    /// The start and the end of the field's value.
    pub excerpt: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Piece {
    Text(String),
    Reasoning(Reasoning),
    Call { id: String, name: String, arguments: String, extras: Vec<(String, String)> },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallResult {
    pub id: String,
    pub content: String,
    pub is_error: bool,
    /// The user's answer, if the call needed approval.
    pub approval: Option<String>,
    /// Each image's media type, and its bytes in base64.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<(String, String)>,
    /// What hooks have done to the call and to its result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<HookChange>,
}

/// A summary that the model gets in place of the conversation up to and including `through`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub through: u64,
    pub text: String,
    /// The user's messages, verbatim.
    pub words: Vec<String>,
}

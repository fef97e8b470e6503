//! The user's model. Needs `model = TOKENS`.

capability!(
    "cas:sdk/uses-model",
    "package cas:sdk; world uses-model { import cas:model/model@0.1.0; }"
);

pub use bindings::cas::model::model::{Answer, Question, ask};

impl Question {
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into(), system: None, max_tokens: None, extras: Vec::new() }
    }
}

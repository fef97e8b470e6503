//! Where services that share Chat Completions disagree.
//!
//! A gateway can have any of them behind it. So a rejection that names one of these differences
//! changes the dialect, and the request is sent again.

use cas_sdk::Error;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub struct Dialect {
    pub output_limit: &'static str,
    /// Whether usage comes only when asked for.
    pub asks_for_usage: bool,
    pub reasoning_content: Replay,
    /// Mistral takes only ids of nine letters and digits.
    pub has_short_ids: bool,
    /// Gemini wants a signature on calls that another model has made too, and has a word for those.
    pub skips_signatures: bool,
}

/// When `reasoning_content` goes back on the assistant's messages.
#[derive(Clone, Copy, PartialEq)]
pub enum Replay {
    Never,
    IfItCame,
    Always,
}

impl Dialect {
    pub fn of(provider: &str) -> Self {
        let (output_limit, asks_for_usage, reasoning_content) = match provider {
            "deepseek" => ("max_tokens", true, Replay::Always),
            "groq" | "openrouter" => ("max_completion_tokens", false, Replay::Never),
            "kimi" => ("max_completion_tokens", true, Replay::Always),
            "mistral" => ("max_tokens", false, Replay::Never),
            "glm" => ("max_tokens", false, Replay::IfItCame),
            _ => ("max_tokens", true, Replay::IfItCame),
        };
        Self {
            output_limit,
            asks_for_usage,
            reasoning_content,
            has_short_ids: provider == "mistral",
            skips_signatures: false,
        }
    }

    /// The dialect that a rejection asks for, which may be this one.
    pub fn after(self, error: &Error) -> Self {
        let words = error.message.to_ascii_lowercase();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let is_unknown = has(&["unsupported", "unrecognized", "unknown", "not permitted"]);
        match &*error.code {
            "rejected" | "bad-reasoning" if has(&["thought_signature", "thought signature"]) => {
                Self { skips_signatures: true, ..self }
            }
            "rejected" if has(&["use 'max_completion_tokens'"]) => {
                Self { output_limit: "max_completion_tokens", ..self }
            }
            "rejected" if is_unknown && has(&["stream_options"]) => {
                Self { asks_for_usage: false, ..self }
            }
            "rejected" if has(&["reasoning_content"]) => Self {
                reasoning_content: if is_unknown { Replay::Never } else { Replay::Always },
                ..self
            },
            "rejected" if has(&["with a length of 9"]) => Self { has_short_ids: true, ..self },
            _ => self,
        }
    }
}

/// Asks for a level of reasoning in the service's own way. One that has fewer levels gets the nearest.
pub fn set_effort(body: &mut Value, provider: &str, effort: &str) {
    let (field, value) = match (provider, effort) {
        ("openrouter", _) => ("reasoning", json!({ "effort": effort })),
        ("deepseek" | "kimi" | "glm", "none") => ("thinking", json!({ "type": "disabled" })),
        ("deepseek" | "kimi" | "glm", "minimal") => ("reasoning_effort", "low".into()),
        ("deepseek" | "kimi" | "glm", "medium" | "xhigh") => ("reasoning_effort", "high".into()),
        ("qwen", "none") => ("enable_thinking", false.into()),
        ("qwen", "high" | "max") => ("reasoning_effort", "xhigh".into()),
        ("qwen" | "groq", "minimal") => ("reasoning_effort", "low".into()),
        ("groq", "xhigh" | "max") => ("reasoning_effort", "high".into()),
        _ => ("reasoning_effort", effort.into()),
    };
    body[field] = value;
}

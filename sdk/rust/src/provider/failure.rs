//! Turns what a service says about a failure into an [`Error`] that keeps its words.

use serde_json::Value;

use super::text;
use crate::{Error, ErrorKind};

const EXCERPT_CHARS: usize = 400;

/// No service has a reliable code for this, but their wordings overlap.
const OVERFLOW: &[&str] = &[
    "context length",
    "context_length",
    "context window",
    "context size",
    "prompt is too long",
    "request_too_large",
    "context limit",
    "prompt too long",
    "prompt exceeds max length",
    "maximum prompt length",
    "input is too long",
    "input token count",
    "input token length too long",
    "range of input length",
    "exceeded model token limit",
    "exceeds the model specification",
    "prompt token count of",
    "reduce the length of the messages",
];
/// The model wrote a tool call that the service could not read. Groq has codes for that, and Ollama
/// and llama.cpp pass on their parsers' words.
const MALFORMED_CALL: &[&str] = &[
    "tool_use_failed",
    "output_parse_failed",
    "malformed_function_call",
    "error parsing tool call",
    "xml syntax error",
    "expected element type <function>",
    "empty function name",
    "invalid tool call arguments",
    "incomplete glm tool call",
    "failed to parse tool call",
    "failed to parse input at pos",
    "output that does not match the expected",
    "unexpected tokens remaining in message header",
];
/// From Ollama, whose errors are bare strings, these mean the same, unless the status says that the
/// request was at fault. A gateway has the same words for a web page that it cannot parse.
const PARSER_FAILURE: &[&str] = &[
    "failed to parse json",
    "failed to parse xml",
    "invalid character '",
    "unexpected end of json input",
    "json: cannot unmarshal",
    "tool '",
];
/// Signed or encrypted reasoning from earlier in the conversation is no longer valid.
const BAD_REASONING: &[&str] = &[
    "`thinking` block",
    "redacted_thinking",
    "thinking.signature",
    "invalid_encrypted_content",
    "encrypted content for item",
    "of type 'reasoning'",
    "required 'reasoning' item",
    "item with id 'rs_",
    "corrupted thought signature",
];
const TRANSIENT: &[&str] = &["overloaded", "rate_limit", "server_error", "api_error"];

/// Parses a service's JSON, or fails with the start of what came in its place.
pub fn parse<'a, T: serde::Deserialize<'a>>(json: &'a str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(|cause| {
        let message = format!("expected JSON ({cause}) and got: {}", excerpt(json));
        Error::new(ErrorKind::Failed, "bad-reply", message)
    })
}

/// The error in a response body, or in an event of a stream, which has no `status`.
pub fn service_error(status: Option<u16>, body: &str) -> Error {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let json = json.get(0).unwrap_or(&json);
    let detail = json.get("error").unwrap_or(json);
    let said = [detail, &detail["message"], &detail["detail"]].into_iter().find_map(Value::as_str);
    let mut message = said.filter(|it| !it.is_empty()).unwrap_or(body).to_owned();
    let is_unexplained = message.trim().is_empty() || message.trim_start().starts_with('<');
    if let (true, Some(status)) = (is_unexplained, status) {
        message = meaning(status).into();
    } else if said.is_none() {
        message = excerpt(body);
    }
    if let Some(upstream) = detail["metadata"]["raw"].as_str() {
        message = format!("{message}: {}", excerpt(upstream));
    }

    let labels =
        [&detail["type"], &detail["code"], &detail["metadata"]["error_type"]].map(text).join(" ");
    let words = format!("{labels} {message}").to_ascii_lowercase();
    let number = status.or_else(|| detail["code"].as_u64()?.try_into().ok());
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let (kind, code) = match number {
        Some(401 | 403) => (ErrorKind::Denied, "unauthorised"),
        Some(402) => (ErrorKind::Denied, "quota"),
        _ if labels.contains("insufficient_quota") => (ErrorKind::Denied, "quota"),
        // It may quote the model's output, which may have any words in it.
        _ if has_any(MALFORMED_CALL) => (ErrorKind::Failed, "malformed-call"),
        None | Some(500)
            if detail.is_string() && has_any(PARSER_FAILURE) && !words.contains("'<'") =>
        {
            (ErrorKind::Failed, "malformed-call")
        }
        _ if number != Some(429) && has_any(OVERFLOW) => (ErrorKind::Invalid, "context-overflow"),
        _ if has_any(BAD_REASONING) => (ErrorKind::Invalid, "bad-reasoning"),
        Some(404) if said.is_some() && words.contains("model") => {
            (ErrorKind::Invalid, "model-not-found")
        }
        Some(408 | 409 | 429 | 500..) => (ErrorKind::Unavailable, "busy"),
        None if TRANSIENT.iter().any(|label| labels.contains(label)) => {
            (ErrorKind::Unavailable, "busy")
        }
        _ => (ErrorKind::Failed, "rejected"),
    };
    match status {
        Some(status) => Error::new(kind, code, format!("HTTP {status}: {message}")),
        None => Error::new(kind, code, message),
    }
}

/// For a status that came with nothing, or with a proxy's web page.
fn meaning(status: u16) -> &'static str {
    match status {
        401 | 403 | 407 => {
            "the service, or a proxy in front of it, refused the request; check the key"
        }
        404 | 405 => "there is no such API at this address; check the provider's address",
        413 => "the request is too large for the service, or for a proxy in front of it; send less",
        429 => "the service has had too many requests; try again later",
        500.. => "the service, or a proxy in front of it, is failing; try again later",
        _ => "the request was refused with no reason; check the provider's address",
    }
}

pub(super) fn excerpt(body: &str) -> String {
    body.trim().chars().take(EXCERPT_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_service_s_words_for_an_overflow_are_known_and_a_rate_limit_is_none() {
        let code = |status, words| {
            service_error(
                Some(status),
                &serde_json::json!({ "error": { "message": words } }).to_string(),
            )
            .code
        };
        for words in [
            "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
            "This model's maximum prompt length is 131072 but the request contains 537812 tokens",
            "Invalid request: Your request exceeded model token limit: 262144 (requested: 269030)",
            "Input is too long for requested model",
            "Please reduce the length of the messages or completion",
            "Prompt 196611 > 131072 maximum context length",
            "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000",
            "Range of input length should be [1, 30720]",
            "Prompt exceeds max length",
        ] {
            assert_eq!(code(400, words), "context-overflow", "{words}");
        }
        assert_eq!(code(429, "Too many tokens, please wait before trying again."), "busy");
        assert_eq!(code(429, "Quota exceeded for metric: input token count per minute"), "busy");
    }

    #[test]
    fn failures_are_classified_and_keep_the_service_s_words() {
        for (status, body, code, words) in [
            (Some(404), r#"{"error":"model 'x' not found"}"#, "model-not-found", "'x' not"),
            (
                Some(404),
                "<html>no such model page</html>",
                "rejected",
                "check the provider's address",
            ),
            (Some(502), "", "busy", "try again later"),
            (Some(500), r#"{"error":"invalid character '<' looking for a value"}"#, "busy", "'<'"),
            (
                None,
                r#"{"error":"XML syntax error on line 3: unexpected EOF"}"#,
                "malformed-call",
                "line 3",
            ),
            (
                Some(500),
                r#"{"error":"invalid character 'x' after object key"}"#,
                "malformed-call",
                "'x'",
            ),
            (Some(400), r#"{"error":"json: cannot unmarshal bool"}"#, "rejected", "bool"),
            (
                Some(400),
                r#"{"error":{"code":"tool_use_failed","message":"No"}}"#,
                "malformed-call",
                "No",
            ),
            (
                Some(400),
                r#"{"error":{"message":"Invalid `signature` in `thinking` block"}}"#,
                "bad-reasoning",
                "block",
            ),
            (
                Some(400),
                r#"{"error":{"message":"It breaks our content policy"}}"#,
                "rejected",
                "policy",
            ),
            (
                Some(400),
                r#"{"error":{"message":"prompt is too long"}}"#,
                "context-overflow",
                "long",
            ),
            (
                Some(413),
                r#"{"error":{"code":"rate_limit_exceeded","message":"Limit 6000"}}"#,
                "rejected",
                "Limit 6000",
            ),
            (
                Some(429),
                r#"{"error":{"code":"insufficient_quota","message":"Pay"}}"#,
                "quota",
                "Pay",
            ),
            (Some(400), r#"[{"error":{"message":"In an array"}}]"#, "rejected", "In an array"),
            (None, r#"{"error":{"code":502,"message":"Upstream"}}"#, "busy", "Upstream"),
            (None, r#"{"error":{"type":"overloaded_error","message":"Later"}}"#, "busy", "Later"),
        ] {
            let error = service_error(status, body);
            assert_eq!(error.code, code, "{body}");
            assert!(error.message.contains(words), "{}", error.message);
        }
    }
}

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
    let mut message = said.map_or_else(|| excerpt(body), str::to_owned);
    if let Some(upstream) = detail["metadata"]["raw"].as_str() {
        message = format!("{message}: {}", excerpt(upstream));
    }

    let labels = format!("{} {}", text(&detail["type"]), text(&detail["code"]));
    let words = format!("{labels} {message}").to_ascii_lowercase();
    let number = status.or_else(|| detail["code"].as_u64()?.try_into().ok());
    let (kind, code) = match number {
        Some(401 | 403) => (ErrorKind::Denied, "unauthorised"),
        Some(402) => (ErrorKind::Denied, "quota"),
        _ if labels.contains("insufficient_quota") => (ErrorKind::Denied, "quota"),
        _ if OVERFLOW.iter().any(|phrase| words.contains(phrase)) => {
            (ErrorKind::Invalid, "context-overflow")
        }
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

pub(super) fn excerpt(body: &str) -> String {
    body.trim().chars().take(EXCERPT_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_are_classified_and_keep_the_service_s_words() {
        for (status, body, code, words) in [
            (Some(404), r#"{"error":"model 'x' not found"}"#, "model-not-found", "'x' not"),
            (Some(404), "<html>no such model page</html>", "rejected", "<html>"),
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

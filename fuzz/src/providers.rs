//! The providers' streams, through the SDK's framing, think tags and retries.

#[path = "../../plugins/anthropic/src/lib.rs"]
mod anthropic_plugin;
#[path = "../../plugins/ollama/src/lib.rs"]
mod ollama_plugin;
#[path = "../../plugins/openai/src/lib.rs"]
mod openai_plugin;

use real_sdk::{
    Error,
    provider::{Connection, Event, Finish, Guest, Part, Request, Retry, StopReason},
};
use serde_json::{Value, json};

use crate::{
    input::{fields, piece_size, pieces, text},
    stand_in::{
        http::{RESPONSE, Response},
        provider::first_attempt,
    },
};

const LONGEST_DELAY_MS: u32 = 60_000;

#[derive(Debug, PartialEq)]
struct Seen {
    outcome: Result<Result<Finish, Error>, Retry>,
    reasoning: String,
    answer: String,
}

fn generate<G: Guest>(_: &G, provider: &str, response: Response) -> Seen {
    let (provider, endpoint) = (provider.to_owned(), String::new());
    let connection = Connection { provider, endpoint, context: None, extras: Vec::new() };
    let (model, system, messages, tools, max_output_tokens, extras) = Default::default();
    let request = Request { model, system, messages, tools, max_output_tokens, extras };
    RESPONSE.set(response);
    let (outcome, events) = first_attempt(move || G::generate(connection, request));
    let (mut reasoning, mut answer) = (String::new(), String::new());
    for event in events {
        match event {
            Event::Text(more) => answer.push_str(&more),
            Event::Reasoning(more) => reasoning.push_str(&more),
            Event::TextWasReasoning => reasoning.push_str(&std::mem::take(&mut answer)),
            _ => {}
        }
    }
    match &outcome {
        Ok(Ok(finish)) => check_finish(finish, &answer),
        Ok(Err(_)) => {}
        Err(retry) => {
            assert!(retry.delay_ms <= LONGEST_DELAY_MS);
            // Reasoning is no part of the answer, so a failure in the middle of it is retried.
            assert!(answer.is_empty(), "a retry would repeat that");
        }
    }
    Seen { outcome, reasoning, answer }
}

fn check_finish(finish: &Finish, streamed: &str) {
    let (mut stored, mut has_calls) = (String::new(), false);
    for part in &finish.parts {
        match part {
            Part::Text(text) => stored.push_str(text),
            Part::ToolCall(call) => {
                let arguments = call.arguments.parse::<Value>();
                assert!(!call.id.is_empty() && arguments.is_ok_and(|it| it.is_object()));
                has_calls = true;
            }
            _ => {}
        }
    }
    assert_eq!(stored, streamed);
    assert_eq!(has_calls, finish.reason == StopReason::ToolCalls);
}

fn is_the_same_however_cut(guest: impl Guest, provider: &str, body: &[u8]) {
    let [whole, cut] = [usize::MAX, piece_size(body)]
        .map(|size| generate(&guest, provider, Response::new(200, "", body, size)));
    assert_eq!(whole, cut);
}

pub fn anthropic(bytes: &[u8]) {
    is_the_same_however_cut(anthropic_plugin::provider(), "anthropic", bytes);
}

pub fn ollama(bytes: &[u8]) {
    is_the_same_however_cut(ollama_plugin::provider(), "ollama", bytes);
}

pub fn completions(bytes: &[u8]) {
    is_the_same_however_cut(openai_plugin::provider(), "openrouter", bytes);
}

pub fn responses(bytes: &[u8]) {
    is_the_same_however_cut(openai_plugin::provider(), "openai", bytes);
}

pub fn think_tags(bytes: &[u8]) {
    let reply = text(bytes);
    let [whole, cut] = [vec![reply.as_str()], pieces(&reply)].map(|deltas| {
        let line = |delta: &str| json!({ "message": { "content": delta } }).to_string() + "\n";
        let body = deltas.into_iter().map(line).collect::<String>() + r#"{"done":true}"#;
        let response = Response::new(200, "", body.as_bytes(), usize::MAX);
        generate(&ollama_plugin::provider(), "ollama", response)
    });
    assert_eq!(whole, cut);
    assert!(reply.contains(['<', '[']) || whole.answer == reply);
}

/// A status, headers and a body.
pub fn http_failure(bytes: &[u8]) {
    let [status, headers, body] = fields(bytes);
    let status: u16 = text(status).parse().unwrap_or(500);
    let response = Response::new(status, &text(headers), body, usize::MAX);
    let seen = generate(&anthropic_plugin::provider(), "anthropic", response);
    if !(200..300).contains(&status) {
        let said = match seen.outcome {
            Ok(outcome) => outcome.expect_err("the request failed").message,
            Err(retry) => retry.cause,
        };
        assert!(said.starts_with(&format!("HTTP {status}: ")), "{said}");
    }
}

//! Replies in each service's wire format.

use serde_json::{Value, json};

pub fn sse(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// A Chat Completions chunk.
pub fn delta(delta: Value) -> String {
    sse([json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] })])
}

pub fn text(text: &str) -> String {
    delta(json!({ "content": text }))
}

pub fn finish(reason: &str) -> String {
    sse([json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] })])
        + "data: [DONE]\n\n"
}

pub fn completion(answer: &str) -> String {
    text(answer) + &finish("stop")
}

/// An Anthropic message of blocks, each a start and its deltas.
pub fn message(blocks: &[(Value, &[Value])], stop_reason: &str) -> String {
    let usage = json!({ "input_tokens": 10, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 2 });
    let mut events = vec![
        json!({ "type": "message_start", "message": { "usage": usage } }),
        json!({ "type": "ping" }),
    ];
    for (index, (block, deltas)) in blocks.iter().enumerate() {
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(
            deltas
                .iter()
                .map(|d| json!({ "type": "content_block_delta", "index": index, "delta": d })),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let usage = json!({ "input_tokens": null, "output_tokens": 7 });
    events.push(
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
    );
    sse(events) + &sse([json!({ "type": "message_stop" })])
}

/// The last event of the Responses API.
pub fn response_end(incomplete: Option<&str>) -> String {
    let usage = json!({ "input_tokens": 17, "output_tokens": 7, "input_tokens_details": { "cached_tokens": 5 } });
    let response = json!({ "usage": usage, "incomplete_details": incomplete.map(|why| json!({ "reason": why })) });
    let name = if incomplete.is_some() { "response.incomplete" } else { "response.completed" };
    sse([json!({ "type": name, "response": response })])
}

pub fn ollama_line(message: Value) -> String {
    format!("{}\n", json!({ "message": message, "done": false }))
}

pub fn ollama_end(reason: &str) -> String {
    format!(
        "{}\n",
        json!({ "done": true, "done_reason": reason, "prompt_eval_count": 17, "eval_count": 7 })
    )
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Normal,
    Limit,
    /// The stream closes cleanly with no stop reason.
    Cut,
    /// An error event that says "upstream exploded".
    Error,
}

/// One provider for each wire format.
pub const PROTOCOLS: [&str; 4] = ["ollama", "anthropic", "openai", "openrouter"];

/// The same reply in the format of any of the `PROTOCOLS`.
pub fn reply(provider: &str, reasoning: &str, answer: &str, end: End) -> String {
    let cause = "upstream exploded";
    match provider {
        "ollama" => {
            ollama_line(json!({ "thinking": reasoning, "content": "" }))
                + &ollama_line(json!({ "content": answer }))
                + &match end {
                    End::Normal => ollama_end("stop"),
                    End::Limit => ollama_end("length"),
                    End::Cut => String::new(),
                    End::Error => format!("{}\n", json!({ "error": cause })),
                }
        }
        "anthropic" => {
            let thinking = [json!({ "type": "thinking_delta", "thinking": reasoning })];
            let saying = [json!({ "type": "text_delta", "text": answer })];
            let blocks = [
                (json!({ "type": "thinking" }), &thinking[..]),
                (json!({ "type": "text" }), &saying[..]),
            ];
            let whole = message(&blocks, if end == End::Limit { "max_tokens" } else { "end_turn" });
            let events = whole.split_inclusive("\n\n");
            let start: String =
                events.take_while(|event| !event.contains("message_delta")).collect();
            match end {
                End::Normal | End::Limit => whole,
                End::Cut => start,
                End::Error => {
                    start
                        + &sse([
                            json!({ "type": "error", "error": { "type": "api_error", "message": cause } }),
                        ])
                }
            }
        }
        "openai" => {
            sse([
                json!({ "type": "response.reasoning_summary_text.delta", "delta": reasoning }),
                json!({ "type": "response.output_text.delta", "delta": answer }),
            ]) + &match end {
                End::Normal => response_end(None),
                End::Limit => response_end(Some("max_output_tokens")),
                End::Cut => String::new(),
                End::Error => sse([
                    json!({ "type": "response.failed", "response": { "error": { "message": cause } } }),
                ]),
            }
        }
        _ => {
            let usage = json!({ "prompt_tokens": 17, "completion_tokens": 7, "prompt_tokens_details": { "cached_tokens": 5 } });
            delta(json!({ "reasoning": reasoning, "content": null }))
                + &text(answer)
                + &match end {
                    End::Normal => {
                        sse([json!({ "choices": [], "usage": usage })]) + &finish("stop")
                    }
                    End::Limit => finish("length"),
                    End::Cut => String::new(),
                    End::Error => sse([json!({ "error": { "code": 502, "message": cause } })]),
                }
        }
    }
}

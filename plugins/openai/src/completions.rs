//! Chat Completions requests, in each service's dialect.

mod stream;

use cas_sdk::{Error, http, provider::*};
use serde_json::{Value, json};

/// Where services that share this API disagree.
struct Dialect {
    output_limit: &'static str,
    /// Whether usage comes only when asked for.
    asks_for_usage: bool,
    replay: Replay,
}

/// How earlier reasoning goes back. Each service rejects the others' fields.
#[derive(Clone, Copy)]
enum Replay {
    Never,
    /// `reasoning_content` on every assistant message, even when empty.
    Content,
    /// `reasoning_details`, unaltered.
    Details,
}

fn dialect(provider: &str) -> Dialect {
    let (output_limit, asks_for_usage, replay) = match provider {
        "deepseek" => ("max_tokens", true, Replay::Content),
        "groq" => ("max_completion_tokens", false, Replay::Never),
        "openrouter" => ("max_completion_tokens", false, Replay::Details),
        _ => ("max_tokens", true, Replay::Never),
    };
    Dialect { output_limit, asks_for_usage, replay }
}

pub fn run(url: &str, provider: &str, request: &Request) -> Result<Finish, Error> {
    let dialect = dialect(provider);
    let mut body = json!({ "model": request.model, "stream": true });
    if dialect.asks_for_usage {
        body["stream_options"] = json!({ "include_usage": true });
    }
    // Its upstreams that cache only when asked then do, and the others ignore it.
    if provider == "openrouter" && !request.tools.is_empty() {
        body["cache_control"] = json!({ "type": "ephemeral" });
    }
    if let Some(limit) = request.max_output_tokens {
        body[dialect.output_limit] = limit.into();
    }
    if !request.system.is_empty() {
        push(&mut body["messages"], json!({ "role": "system", "content": request.system }));
    }
    let replay = if request.replays_reasoning() { dialect.replay } else { Replay::Never };
    for message in &request.messages {
        match message.role {
            Role::User => add_user(&mut body["messages"], message),
            Role::Assistant => push(&mut body["messages"], assistant(message, replay)?),
        }
    }
    for tool in &request.tools {
        push(&mut body["tools"], tool.as_function()?);
    }
    generate::<stream::Chunks>(request, &http::Request::post_json(url, &body))
}

fn add_user(messages: &mut Value, message: &Message) {
    let mut content = Vec::new();
    for part in &message.parts {
        match part {
            Part::ToolResult(result) => push(
                messages,
                json!({ "role": "tool", "tool_call_id": result.call_id, "content": result.content }),
            ),
            Part::Text(text) => content.push(json!({ "type": "text", "text": text })),
            Part::Image(image) => {
                content
                    .push(json!({ "type": "image_url", "image_url": { "url": image.data_url() } }));
            }
            _ => {}
        }
    }
    // Not every server takes a list of parts, so plain text goes as a string.
    if content.iter().any(|part| part["type"] != "text") {
        push(messages, json!({ "role": "user", "content": content }));
    } else if !content.is_empty() {
        push(messages, json!({ "role": "user", "content": message.text() }));
    }
}

fn assistant(message: &Message, replay: Replay) -> Result<Value, Error> {
    let mut wire = json!({ "role": "assistant", "content": message.text() });
    if let Replay::Content = replay {
        wire["reasoning_content"] = "".into();
    }
    for part in &message.parts {
        match (part, replay) {
            (Part::ToolCall(call), _) => {
                let function = json!({ "name": call.name, "arguments": call.arguments });
                let call = json!({ "id": call.id, "type": "function", "function": function });
                push(&mut wire["tool_calls"], call);
            }
            (Part::Reasoning(block), Replay::Content) => {
                wire["reasoning_content"] = block.text.as_str().into();
            }
            (Part::Reasoning(Reasoning { opaque: Some(details), .. }), Replay::Details) => {
                wire["reasoning_details"] = parse(details)?;
            }
            _ => {}
        }
    }
    Ok(wire)
}

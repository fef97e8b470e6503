//! Chat Completions requests, in each service's dialect.

mod dialect;
mod stream;

use std::{
    cell::RefCell,
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use cas_sdk::{Error, http, provider::*};
use dialect::{Dialect, Replay};
use serde_json::{Value, json};

/// A call's extras. The first holds the field of that name, and the second says that the call came
/// with reasoning in the field of that name. The last names the provider and the model that made it.
const EXTRA_CONTENT: &str = "extra_content";
const REASONING_CONTENT: &str = "reasoning_content";
const ORIGIN: &str = "origin";

thread_local! {
    /// What rejections have taught this instance, by address and model.
    static LEARNT: RefCell<HashMap<(String, String), Dialect>> = RefCell::default();
}

pub fn run(url: &str, provider: &str, request: &Request) -> Result<Finish, Error> {
    let key = (url.to_owned(), request.model.clone());
    let mut dialect =
        LEARNT.with_borrow(|it| it.get(&key).copied()).unwrap_or(Dialect::of(provider));
    let (mut tried, origin) = (Vec::new(), format!("{provider} {}", request.model));
    let mut finish = loop {
        let call = http::Request::post_json(url, &body(provider, dialect, &origin, request)?);
        tried.push(dialect);
        match generate::<stream::Chunks>(request, &call) {
            // Without a status it came in the stream, of which something may have been shown.
            Err(error)
                if error.message.starts_with("HTTP 4")
                    && !tried.contains(&dialect.after(&error)) =>
            {
                dialect = dialect.after(&error)
            }
            outcome => break outcome?,
        }
    };
    LEARNT.with_borrow_mut(|it| it.insert(key, Dialect { skips_signatures: false, ..dialect }));
    for part in &mut finish.parts {
        if let Part::ToolCall(ToolCall { extras, .. }) = part
            && !extras.is_empty()
        {
            extras.push((ORIGIN.into(), origin.clone()));
        }
    }
    Ok(finish)
}

/// One of a call's extras, if the same model of the same provider has made the call.
fn extra<'c>(call: &'c ToolCall, name: &str, origin: &str) -> Option<&'c str> {
    let find = |name: &str| call.extras.iter().find(|(key, _)| key == name).map(|it| &*it.1);
    find(name).filter(|_| find(ORIGIN) == Some(origin))
}

fn call_id(id: &str, dialect: Dialect) -> String {
    let is_short = id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
    if is_short || !dialect.has_short_ids {
        return id.into();
    }
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    format!("{:09x}", hasher.finish() >> 28)
}

fn body(
    provider: &str,
    mut dialect: Dialect,
    origin: &str,
    request: &Request,
) -> Result<Value, Error> {
    let mut parts = request.messages.iter().flat_map(|message| &message.parts);
    let came_with_it = |part: &Part| matches!(part, Part::ToolCall(it) if extra(it, REASONING_CONTENT, origin).is_some());
    if dialect.reasoning_content == Replay::IfItCame && parts.any(came_with_it) {
        dialect.reasoning_content = Replay::Always;
    }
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
    for message in &request.messages {
        match message.role {
            Role::User => add_user(&mut body["messages"], message, dialect),
            Role::Assistant => {
                let mut wire = assistant(message, dialect, origin)?;
                if request.replays_reasoning() {
                    add_reasoning(&mut wire, message, dialect, provider)?;
                }
                push(&mut body["messages"], wire);
            }
        }
    }
    for tool in &request.tools {
        push(&mut body["tools"], tool.as_function()?);
    }
    if let Some(effort) = request.effort() {
        dialect::set_effort(&mut body, provider, effort);
    }
    if let Some(temperature) = request.temperature() {
        body["temperature"] = temperature.into();
    }
    request.add_parameters(&mut body).map(|()| body)
}

fn add_user(messages: &mut Value, message: &Message, dialect: Dialect) {
    let mut content = Vec::new();
    for part in &message.parts {
        match part {
            Part::ToolResult(result) => push(
                messages,
                json!({ "role": "tool", "tool_call_id": call_id(&result.call_id, dialect), "content": result.content }),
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

fn assistant(message: &Message, dialect: Dialect, origin: &str) -> Result<Value, Error> {
    let mut wire = json!({ "role": "assistant", "content": message.text() });
    for part in &message.parts {
        let Part::ToolCall(call) = part else { continue };
        let function = json!({ "name": call.name, "arguments": call.arguments });
        let mut sent =
            json!({ "id": call_id(&call.id, dialect), "type": "function", "function": function });
        if dialect.skips_signatures {
            let skip = json!({ "thought_signature": "skip_thought_signature_validator" });
            sent[EXTRA_CONTENT] = json!({ "google": skip });
        } else if let Some(content) = extra(call, EXTRA_CONTENT, origin) {
            sent[EXTRA_CONTENT] = parse(content)?;
        }
        push(&mut wire["tool_calls"], sent);
    }
    Ok(wire)
}

/// Each service rejects the others' fields, so reasoning goes back only in the form that it came in.
fn add_reasoning(
    wire: &mut Value,
    message: &Message,
    dialect: Dialect,
    provider: &str,
) -> Result<(), Error> {
    let is_sent = dialect.reasoning_content == Replay::Always;
    if is_sent {
        // Kimi takes an empty one for none.
        wire[REASONING_CONTENT] = if provider == "deepseek" { "" } else { " " }.into();
    }
    for part in &message.parts {
        let Part::Reasoning(Reasoning { text, opaque }) = part else { continue };
        if is_sent && !text.is_empty() {
            wire[REASONING_CONTENT] = text.as_str().into();
        }
        match opaque.as_deref().map(parse::<Value>).transpose()? {
            Some(details @ Value::Array(_)) => wire["reasoning_details"] = details,
            Some(content) if !dialect.skips_signatures => wire[EXTRA_CONTENT] = content,
            _ => {}
        }
    }
    Ok(())
}

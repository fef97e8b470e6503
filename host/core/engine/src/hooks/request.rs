//! The events around one request to the model: `request` and `reply`.

use cas_api::{Error, Usage};
use cas_ports::{Finish, Message, ModelRequest, Part, Speaker, ToolCall, ToolResult, Verdict};
use serde_json::{Value, json};

use crate::{
    hooks::{
        event::{About, Event},
        steer::steer,
        watch::watch,
    },
    turn::Turn,
};

/// Whom a request is for.
#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Purpose {
    Agent,
    Chat,
    Tab,
    /// A plugin's own question, such as for a summary.
    Plugin,
}

/// Has the hooks judge and rewrite a request. Returns the context that they add, which the caller
/// has to put in.
pub async fn steer_request(
    turn: &Turn,
    purpose: Purpose,
    request: &mut ModelRequest,
) -> Result<Vec<String>, Error> {
    let original = &*request;
    let fields = || {
        json!({
            "purpose": <&str>::from(purpose),
            "model": original.model,
            "system": original.system,
            "messages": messages_as_json(&original.messages),
            "tools": Vec::from_iter(original.tools.iter().map(|tool| &tool.name)),
        })
    };
    let check = |fields: &mut Verdict| {
        let mut tools = fields["tools"].as_array().into_iter().flatten();
        match tools.find(|name| !original.tools.iter().any(|tool| **name == tool.name)) {
            Some(name) => {
                Err(format!("`tools` can only leave tools out, and {name} is not offered"))
            }
            None => messages_from_json(&fields["messages"], &original.messages).map(drop),
        }
    };
    let mut steered = steer(turn, Event::Request, About::Session, fields, &check).await;
    turn.hook_changes.lock().extend(steered.changes.clone());
    steered.denial.take().map_or(Ok(()), Err)?;
    if let Some(Ok(messages)) =
        steered.rewritten("messages").map(|it| messages_from_json(it, &request.messages))
    {
        request.messages = messages;
    }
    if let Some(Value::Array(names)) = steered.rewritten("tools") {
        request.tools.retain(|tool| names.iter().any(|name| *name == tool.name));
    }
    request.system =
        steered.rewritten_text("system").unwrap_or(std::mem::take(&mut request.system));
    request.model = steered.rewritten_text("model").unwrap_or(std::mem::take(&mut request.model));
    Ok(steered.context)
}

/// Adds the hooks' context to the end of a request, whose last message is the user's.
pub fn append_context(request: &mut ModelRequest, context: impl IntoIterator<Item = String>) {
    if let Some(last) = request.messages.last_mut() {
        last.parts.extend(context.into_iter().map(Part::Text));
    }
}

/// Counts a reply's tokens for plugins, and tells the watchers of it.
pub async fn note_reply(
    turn: &Turn,
    purpose: Purpose,
    (model, text): (&str, &str),
    finish: &Finish,
    session_cost: fn(&Turn) -> Result<f64, Error>,
) {
    if let Some(usage @ Usage { input, output, cache_read, .. }) = finish.usage {
        let session = &mut *turn.plugins.usage.lock();
        session.input += u64::from(input);
        session.cached += u64::from(cache_read);
        session.output += u64::from(output);
        if purpose != Purpose::Plugin && turn.subagent.is_none() {
            (session.context, session.window) = (input.saturating_add(output), usage.context);
        }
    }
    let fields = || {
        let calls = finish.parts.iter().filter_map(|part| match part {
            Part::ToolCall(call) => {
                Some(json!({ "tool": call.name, "arguments": arguments(call) }))
            }
            _ => None,
        });
        let usage = finish.usage.map(|it| {
            json!({
                "input": it.input,
                "cached": it.cache_read,
                "output": it.output,
                "window": it.context,
                "usd": it.usd,
                "session_usd": session_cost(turn).ok(),
            })
        });
        let (purpose, calls) = (<&str>::from(purpose), Vec::from_iter(calls));
        json!({ "purpose": purpose, "model": model, "text": text, "calls": calls, "usage": usage })
    };
    watch(turn, Event::Reply, About::Session, fields).await
}

fn arguments(call: &ToolCall) -> Value {
    call.arguments.parse().unwrap_or_default()
}

/// Returns the history as hooks get it. An image or a piece of reasoning has a `ref`, which is its
/// place among all parts, and by which it comes back whole.
fn messages_as_json(messages: &[Message]) -> Value {
    let mut places = 0..;
    let mut part = |part: &Part| match (part, places.next()) {
        (Part::Text(text), _) => json!({ "type": "text", "text": text }),
        (Part::Image(_), place) => json!({ "type": "image", "ref": place }),
        (Part::Reasoning(it), place) => {
            json!({ "type": "reasoning", "ref": place, "text": it.text })
        }
        (Part::ToolCall(call), _) => {
            json!({ "type": "tool-call", "id": call.id, "tool": call.name, "arguments": arguments(call) })
        }
        (Part::ToolResult(ToolResult { call_id, name, content, is_error }), _) => {
            json!({ "type": "tool-result", "id": call_id, "tool": name, "result": content, "is_error": is_error })
        }
    };
    let message = |Message { speaker, parts }: &Message| {
        let role = if *speaker == Speaker::User { "user" } else { "assistant" };
        json!({ "role": role, "parts": Vec::from_iter(parts.iter().map(&mut part)) })
    };
    messages.iter().map(message).collect()
}

/// Reads a rewritten history. Fails unless every provider would accept it.
fn messages_from_json(json: &Value, original: &[Message]) -> Result<Vec<Message>, String> {
    let known = Vec::from_iter(original.iter().flat_map(|message| &message.parts));
    let mut messages = Vec::<Message>::new();
    for message in json.as_array().into_iter().flatten() {
        let speaker = match message["role"].as_str() {
            Some("user") => Speaker::User,
            Some("assistant") => Speaker::Assistant,
            _ => return Err("a message's `role` is `user` or `assistant`".into()),
        };
        for part in message["parts"].as_array().ok_or("a message needs a list of `parts`")? {
            let part = part_from_json(part, &known)?;
            match (messages.last_mut().filter(|last| last.speaker == speaker), part) {
                (_, Part::Text(text)) if text.trim().is_empty() => {}
                (Some(last), part) => last.parts.push(part),
                (None, part) => messages.push(Message { speaker, parts: vec![part] }),
            }
        }
    }
    let mut open_calls = Vec::new();
    for Message { speaker, parts } in &messages {
        let (mut calls, mut results) = (Vec::new(), Vec::new());
        for part in parts {
            match part {
                Part::ToolCall(call) => calls.push(&call.id),
                Part::ToolResult(result) => results.push(&result.call_id),
                _ => {}
            }
        }
        if results != open_calls || (*speaker == Speaker::User && !calls.is_empty()) {
            return Err(
                "the message after each tool call must have its result, in the same order".into()
            );
        }
        open_calls = calls;
    }
    let is_user_s =
        |message: Option<&Message>| message.is_some_and(|it| it.speaker == Speaker::User);
    match is_user_s(messages.first()) && is_user_s(messages.last()) {
        true => Ok(messages),
        false => Err("`messages` must start and end with the user's".into()),
    }
}

fn part_from_json(part: &Value, known: &[&Part]) -> Result<Part, String> {
    let text = |field: &str| {
        part[field].as_str().map(str::to_owned).ok_or_else(|| format!("a part lacks its `{field}`"))
    };
    Ok(match &*text("type")? {
        "text" => Part::Text(text("text")?),
        "tool-result" => {
            let (call_id, name, content) = (text("id")?, text("tool")?, text("result")?);
            Part::ToolResult(ToolResult {
                call_id,
                name,
                content,
                is_error: part["is_error"] == true,
            })
        }
        "tool-call" if part["arguments"].is_object() => {
            let (id, name, given) = (text("id")?, text("tool")?, &part["arguments"]);
            let own = known.iter().find_map(|it| match it {
                Part::ToolCall(call) if call.id == id => Some(call),
                _ => None,
            });
            // The same bytes as before keep the provider's cache valid.
            let same = own.filter(|own| arguments(own) == *given).map(|own| own.arguments.clone());
            let extras = own.map(|own| own.extras.clone()).unwrap_or_default();
            Part::ToolCall(ToolCall {
                id,
                name,
                arguments: same.unwrap_or_else(|| given.to_string()),
                extras,
            })
        }
        "tool-call" => return Err("a tool call's `arguments` are an object".into()),
        "image" | "reasoning" => {
            let own =
                part["ref"].as_u64().and_then(|place| known.get(usize::try_from(place).ok()?));
            let own = own.filter(|it| matches!(it, Part::Image(_) | Part::Reasoning(_)));
            (*own.ok_or("an image or reasoning must keep its `ref`")?).clone()
        }
        other => return Err(format!("no part has the type {other:.40?}")),
    })
}

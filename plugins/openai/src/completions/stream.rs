//! The Chat Completions stream, with the liberties that compatible servers take.

use cas_sdk::{Error, ErrorKind, provider::*};
use serde::Deserialize;
use serde_json::Value;

use super::{EXTRA_CONTENT, REASONING_CONTENT};

/// Typed, since a long reply has tens of thousands of these. Rare fields stay loose.
#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    #[serde(default)]
    usage: Value,
    #[serde(default)]
    error: Value,
    #[serde(default)]
    x_groq: Value,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
    /// The word of the service behind a gateway.
    native_finish_reason: Option<String>,
    #[serde(default)]
    usage: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    content: Value,
    extra_content: Value,
    reasoning: Value,
    reasoning_content: Value,
    reasoning_details: Value,
    refusal: Value,
    tool_calls: Value,
}

#[derive(Default)]
struct Call {
    index: Option<u32>,
    id: String,
    name: String,
    arguments: String,
    extra_content: Option<String>,
}

#[derive(Default)]
pub struct Chunks {
    reasoning: String,
    has_reasoning_content: bool,
    details: Option<Vec<Value>>,
    extra_content: Option<String>,
    refusal: String,
    calls: Vec<Call>,
    finish: Option<String>,
    done: bool,
}

impl Decoder for Chunks {
    const FRAMING: Framing = Framing::ServerSentEvents;

    fn event(&mut self, data: &str, reply: &mut Reply) -> Result<Flow, Error> {
        if data == "[DONE]" {
            self.done = true;
            return Ok(Flow::Done);
        }
        let chunk: Chunk = parse(data)?;
        if !chunk.error.is_null() {
            return Err(service_error(None, data));
        }
        if !chunk.x_groq["error"].is_null() {
            return Err(service_error(None, &chunk.x_groq.to_string()));
        }
        if let Some(usage) = [&chunk.usage, &chunk.x_groq["usage"]].iter().find(|u| u.is_object()) {
            reply.usage = Some(read_usage(usage));
        }
        if let Some(choice) = chunk.choices.into_iter().flatten().next() {
            // Kimi may report the usage here.
            if choice.usage.is_object() {
                reply.usage = Some(read_usage(&choice.usage));
            }
            self.delta(choice.delta.unwrap_or_default(), reply);
            let reasons = [&choice.finish_reason, &choice.native_finish_reason];
            if let Some(word) =
                reasons.into_iter().flatten().find(|it| it.contains("MALFORMED_FUNCTION_CALL"))
            {
                return Err(Error::new(ErrorKind::Failed, "malformed-call", word));
            }
            match choice.finish_reason.as_deref() {
                None | Some("") => {}
                Some("error") => {
                    return Err(Error::new(ErrorKind::Failed, "rejected", data));
                }
                Some(word @ "model_context_window_exceeded") => {
                    return Err(Error::new(ErrorKind::Invalid, "context-overflow", word));
                }
                Some(_) => self.finish = choice.finish_reason,
            }
        }
        Ok(Flow::More)
    }

    fn end(self, reply: &mut Reply) {
        for call in &self.calls {
            let content = call.extra_content.clone().map(|it| (EXTRA_CONTENT.into(), it));
            let reasoning =
                self.has_reasoning_content.then(|| (REASONING_CONTENT.into(), String::new()));
            let extras = content.into_iter().chain(reasoning).collect();
            reply.tool_call_with(&call.id, &call.name, &call.arguments, extras);
        }
        match self.finish.as_deref() {
            Some(_) if !self.refusal.is_empty() => reply.stop(StopReason::Refusal, &self.refusal),
            Some(word) => reply.stop(stop_reason(word), word),
            // Some upstreams give no reason after tool calls, whose JSON shows if they are whole.
            None if self.done && !self.calls.is_empty() => reply.stop(StopReason::ToolCalls, ""),
            None => {}
        }
        if self.extra_content.is_some() {
            reply.leading_block(Reasoning { text: String::new(), opaque: self.extra_content });
        }
        if !self.reasoning.is_empty() || self.details.is_some() {
            let opaque = self.details.map(|details| Value::Array(details).to_string());
            reply.leading_block(Reasoning { text: self.reasoning, opaque });
        }
    }
}

impl Chunks {
    fn delta(&mut self, delta: Delta, reply: &mut Reply) {
        let thought = Some(text(&delta.reasoning_content)).filter(|it| !it.is_empty());
        self.has_reasoning_content |= thought.is_some();
        self.think(thought.unwrap_or(text(&delta.reasoning)), reply);
        reply.text(text(&delta.content));
        for part in items(&delta.content) {
            match part.get("thinking") {
                Some(Value::Array(pieces)) => {
                    pieces.iter().for_each(|it| self.think(text(&it["text"]), reply))
                }
                Some(thought) => self.think(text(thought), reply),
                None => reply.text(part.as_str().unwrap_or(text(&part["text"]))),
            }
        }
        if delta.extra_content.is_object() {
            self.extra_content = Some(delta.extra_content.to_string());
        }
        self.refusal += text(&delta.refusal);
        if let Value::Array(details) = delta.reasoning_details {
            let all = self.details.get_or_insert_default();
            details.into_iter().for_each(|detail| add_detail(all, detail));
        }
        items(&delta.tool_calls).iter().for_each(|fragment| self.fragment(fragment));
    }

    fn think(&mut self, thought: &str, reply: &mut Reply) {
        self.reasoning += thought;
        reply.reasoning(thought);
    }

    /// A new id opens a call. Otherwise the index finds it, and with neither the last one goes on.
    fn fragment(&mut self, fragment: &Value) {
        let (index, id) = (count(&fragment["index"]), text(&fragment["id"]));
        let name = text(&fragment["function"]["name"]);
        let continues = |call: &Call| {
            let named_again = index.is_none() && !name.is_empty() && !call.name.is_empty();
            (index.is_none() || index == call.index)
                && (id.is_empty() || call.id.is_empty() || id == call.id)
                && !(named_again && (id.is_empty() || parse::<Value>(&call.arguments).is_ok()))
        };
        let at = self.calls.iter().rposition(continues).unwrap_or_else(|| {
            self.calls.push(Call { index, ..Call::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        for (known, new) in [(&mut call.id, id), (&mut call.name, name)] {
            if known.is_empty() {
                new.clone_into(known);
            }
        }
        if fragment[EXTRA_CONTENT].is_object() {
            call.extra_content = Some(fragment[EXTRA_CONTENT].to_string());
        }
        match &fragment["function"]["arguments"] {
            Value::Null => {}
            Value::String(piece) => call.arguments += piece,
            whole => call.arguments = whole.to_string(),
        }
    }
}

/// A text detail streams in pieces, and its signature, which comes last, covers all of them.
fn add_detail(all: &mut Vec<Value>, detail: Value) {
    let is_text = |detail: &Value| detail["type"] == "reasoning.text";
    match all.last_mut() {
        Some(last) if is_text(last) && is_text(&detail) && text(&last["signature"]).is_empty() => {
            if let Some(Value::String(so_far)) = last.get_mut("text") {
                so_far.push_str(text(&detail["text"]));
            } else {
                last["text"] = text(&detail["text"]).into();
            }
            if let Some(signature) = detail.get("signature") {
                last["signature"] = signature.clone();
            }
        }
        _ => all.push(detail),
    }
}

fn stop_reason(word: &str) -> StopReason {
    match word.to_ascii_lowercase().as_str() {
        "stop" | "eos" | "end_turn" => StopReason::End,
        "tool_calls" | "function_call" => StopReason::ToolCalls,
        "length" => StopReason::Length,
        "content_filter" => StopReason::Refusal,
        _ => StopReason::Other,
    }
}

fn read_usage(usage: &Value) -> Usage {
    let details = &usage["prompt_tokens_details"];
    let places =
        [&details["cached_tokens"], &usage["prompt_cache_hit_tokens"], &usage["cached_tokens"]];
    let hits = places.into_iter().find_map(count);
    Usage {
        cache_read: hits.unwrap_or(0),
        cache_write: count(&details["cache_write_tokens"]).unwrap_or(0),
        ..Usage::new(&usage["prompt_tokens"], &usage["completion_tokens"])
    }
}

//! The Chat Completions stream, with the liberties that compatible servers take.

use cas_sdk::{Error, ErrorKind, provider::*};
use serde::Deserialize;
use serde_json::Value;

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
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta {
    content: Value,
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
}

#[derive(Default)]
pub struct Chunks {
    reasoning: String,
    details: Option<Vec<Value>>,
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
            self.delta(choice.delta.unwrap_or_default(), reply);
            match choice.finish_reason.as_deref() {
                None | Some("") => {}
                Some("error") => {
                    return Err(Error::new(ErrorKind::Failed, "rejected", data));
                }
                Some(_) => self.finish = choice.finish_reason,
            }
        }
        Ok(Flow::More)
    }

    fn end(self, reply: &mut Reply) {
        for call in &self.calls {
            reply.tool_call(&call.id, &call.name, &call.arguments);
        }
        match self.finish.as_deref() {
            Some(_) if !self.refusal.is_empty() => reply.stop(StopReason::Refusal, &self.refusal),
            Some(word) => reply.stop(stop_reason(word), word),
            // Some upstreams give no reason after tool calls, whose JSON shows if they are whole.
            None if self.done && !self.calls.is_empty() => reply.stop(StopReason::ToolCalls, ""),
            None => {}
        }
        if !self.reasoning.is_empty() || self.details.is_some() {
            let opaque = self.details.map(|details| Value::Array(details).to_string());
            reply.leading_block(Reasoning { text: self.reasoning, opaque });
        }
    }
}

impl Chunks {
    fn delta(&mut self, delta: Delta, reply: &mut Reply) {
        let thought = delta.reasoning_content.as_str().unwrap_or(text(&delta.reasoning));
        self.reasoning += thought;
        reply.reasoning(thought);
        reply.text(text(&delta.content));
        self.refusal += text(&delta.refusal);
        if let Value::Array(details) = delta.reasoning_details {
            let all = self.details.get_or_insert_default();
            details.into_iter().for_each(|detail| add_detail(all, detail));
        }
        items(&delta.tool_calls).iter().for_each(|fragment| self.fragment(fragment));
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
    let hits = count(&details["cached_tokens"]).or(count(&usage["prompt_cache_hit_tokens"]));
    Usage {
        cache_read: hits.unwrap_or(0),
        cache_write: count(&details["cache_write_tokens"]).unwrap_or(0),
        ..Usage::new(&usage["prompt_tokens"], &usage["completion_tokens"])
    }
}

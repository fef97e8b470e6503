//! The event stream of `POST /v1/messages`. Unknown events and blocks are skipped.

use cas_sdk::{Error, provider::*};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Events {
    /// The content block that is open. Blocks never interleave.
    block: Value,
    arguments: String,
    usage: serde_json::Map<String, Value>,
}

impl Decoder for Events {
    const FRAMING: Framing = Framing::ServerSentEvents;

    fn event(&mut self, data: &str, reply: &mut Reply) -> Result<Flow, Error> {
        let mut event: Value = parse(data)?;
        match text(&event["type"]) {
            "message_start" => self.note_usage(&event["message"]["usage"]),
            "content_block_start" => {
                self.block = event["content_block"].take();
                reply.text(text(&self.block["text"]));
            }
            "content_block_delta" => self.delta(&event["delta"], reply),
            "content_block_stop" => self.close_block(reply),
            "message_delta" => {
                self.note_usage(&event["usage"]);
                stop(&event["delta"], reply);
            }
            "message_stop" => return Ok(Flow::Done),
            "error" => return Err(service_error(None, data)),
            _ => {}
        }
        Ok(Flow::More)
    }

    fn end(self, reply: &mut Reply) {
        let tokens = |name: &str| self.usage.get(name).and_then(count).unwrap_or(0);
        let cache_read = tokens("cache_read_input_tokens");
        let cache_write = tokens("cache_creation_input_tokens");
        reply.usage = Some(Usage {
            input: tokens("input_tokens").saturating_add(cache_read).saturating_add(cache_write),
            output: tokens("output_tokens"),
            cache_read,
            cache_write,
            context: None,
            extras: Vec::new(),
        });
    }
}

impl Events {
    /// Counts are running totals, and a null one means unchanged.
    fn note_usage(&mut self, usage: &Value) {
        let counts = usage.as_object().into_iter().flatten().filter(|(_, value)| value.is_u64());
        self.usage.extend(counts.map(|(name, value)| (name.clone(), value.clone())));
    }

    fn delta(&mut self, delta: &Value, reply: &mut Reply) {
        match text(&delta["type"]) {
            "text_delta" => reply.text(text(&delta["text"])),
            "input_json_delta" => self.arguments += text(&delta["partial_json"]),
            "thinking_delta" => {
                reply.reasoning(text(&delta["thinking"]));
                self.extend("thinking", delta);
            }
            "signature_delta" => self.extend("signature", delta),
            _ => {}
        }
    }

    fn extend(&mut self, field: &str, delta: &Value) {
        if let Some(block) = self.block.as_object_mut()
            && let Value::String(so_far) = block.entry(field).or_insert(json!(""))
        {
            so_far.push_str(text(&delta[field]));
        }
    }

    fn close_block(&mut self, reply: &mut Reply) {
        let (block, arguments) = (self.block.take(), std::mem::take(&mut self.arguments));
        match text(&block["type"]) {
            "tool_use" => reply.tool_call(text(&block["id"]), text(&block["name"]), &arguments),
            "thinking" | "redacted_thinking" => reply.block(Reasoning {
                text: text(&block["thinking"]).to_owned(),
                opaque: Some(block.to_string()),
            }),
            _ => {}
        }
    }
}

fn stop(delta: &Value, reply: &mut Reply) {
    let Some(word) = delta["stop_reason"].as_str() else { return };
    let reason = match word {
        "end_turn" | "stop_sequence" => StopReason::End,
        "tool_use" => StopReason::ToolCalls,
        "max_tokens" | "model_context_window_exceeded" => StopReason::Length,
        "refusal" => StopReason::Refusal,
        _ => StopReason::Other,
    };
    reply.stop(reason, delta["stop_details"]["explanation"].as_str().unwrap_or(word));
}

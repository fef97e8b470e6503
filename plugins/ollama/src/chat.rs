//! The request and the stream of `/api/chat`.

use cas_sdk::{Error, provider::*};
use serde_json::{Value, json};

pub fn body(request: &Request, window: u32) -> Result<Value, Error> {
    let mut messages = Vec::new();
    if !request.system.is_empty() {
        messages.push(json!({ "role": "system", "content": request.system }));
    }
    for message in &request.messages {
        add_message(&mut messages, message, request.replays_reasoning())?;
    }
    let mut body = json!({
        "model": request.model,
        "messages": messages,
        "stream": true,
        "options": { "num_ctx": window },
        // Left on, these drop the start of a long prompt and still answer 200.
        "truncate": false,
        "shift": false,
    });
    if let Some(limit) = request.max_output_tokens {
        body["options"]["num_predict"] = limit.into();
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(Tool::as_function).collect::<Result<_, _>>()?;
    }
    if let Some(temperature) = request.temperature() {
        body["options"]["temperature"] = temperature.into();
    }
    match request.effort() {
        None => {}
        Some("none") => body["think"] = false.into(),
        Some("minimal") => body["think"] = "low".into(),
        Some("xhigh") => body["think"] = "high".into(),
        Some(level) => body["think"] = level.into(),
    }
    request.add_parameters(&mut body).map(|()| body)
}

fn add_message(out: &mut Vec<Value>, message: &Message, replay: bool) -> Result<(), Error> {
    let mut wire = json!({ "role": message.role.name(), "content": message.text() });
    let mut has_results = false;
    for part in &message.parts {
        match part {
            Part::Image(image) => push(&mut wire["images"], image.base64().into()),
            Part::Reasoning(block) if replay => wire["thinking"] = block.text.as_str().into(),
            Part::ToolCall(call) => {
                let function =
                    json!({ "name": call.name, "arguments": parse::<Value>(&call.arguments)? });
                push(&mut wire["tool_calls"], json!({ "id": call.id, "function": function }));
            }
            Part::ToolResult(result) => {
                has_results = true;
                out.push(json!({
                    "role": "tool",
                    "content": result.content,
                    "tool_name": result.name,
                    "tool_call_id": result.call_id,
                }));
            }
            _ => {}
        }
    }
    if !has_results || wire["content"] != "" || wire["images"].is_array() {
        out.push(wire);
    }
    Ok(())
}

#[derive(Default)]
pub struct Lines {
    thinking: String,
}

impl Decoder for Lines {
    const FRAMING: Framing = Framing::JsonLines;

    fn event(&mut self, data: &str, reply: &mut Reply) -> Result<Flow, Error> {
        let line = super::checked(data)?;
        let message = &line["message"];
        self.thinking += text(&message["thinking"]);
        reply.reasoning(text(&message["thinking"]));
        reply.text(text(&message["content"]));
        for call in items(&message["tool_calls"]) {
            let function = &call["function"];
            let arguments = function.get("arguments").filter(|arguments| !arguments.is_null());
            let arguments = arguments.map(Value::to_string).unwrap_or_default();
            reply.tool_call(text(&call["id"]), text(&function["name"]), &arguments);
        }
        if line["done"] != true {
            return Ok(Flow::More);
        }
        let detail = text(&line["done_reason"]);
        let reason = match detail {
            "stop" | "" => StopReason::End,
            "length" => StopReason::Length,
            _ => StopReason::Other,
        };
        reply.stop(reason, detail);
        reply.usage = Some(Usage::new(&line["prompt_eval_count"], &line["eval_count"]));
        Ok(Flow::Done)
    }

    fn end(self, reply: &mut Reply) {
        if !self.thinking.is_empty() {
            reply.leading_block(Reasoning { text: self.thinking, opaque: None });
        }
    }
}

//! The Responses API.

use cas_sdk::{Error, http, provider::*};
use serde_json::{Value, json};

pub fn run(url: &str, request: &Request) -> Result<Finish, Error> {
    let send = |body: &Value| generate::<Events>(request, &http::Request::post_json(url, body));
    let mut plain = body(request)?;
    let mut reasoning = plain.clone();
    reasoning["reasoning"]["summary"] = "auto".into();
    if request.replays_reasoning() {
        reasoning["include"] = json!(["reasoning.encrypted_content"]);
    }
    request.add_parameters(&mut plain).and(request.add_parameters(&mut reasoning))?;
    // Models that do not reason, and accounts that may not see summaries, reject these fields.
    let is_about_them = |message: &str| {
        message.starts_with("HTTP 400")
            && (message.contains("reasoning") || message.contains("ncrypted content"))
    };
    match send(&reasoning) {
        Err(error) if error.code == "rejected" && is_about_them(&error.message) => send(&plain),
        outcome => outcome,
    }
}

fn body(request: &Request) -> Result<Value, Error> {
    // Unless told not to, OpenAI keeps every request for 30 days or more.
    let mut body = json!({ "model": request.model, "stream": true, "store": false });
    if !request.system.is_empty() {
        body["instructions"] = request.system.as_str().into();
    }
    if let Some(limit) = request.max_output_tokens {
        body["max_output_tokens"] = limit.into();
    }
    if let Some(effort) = request.effort() {
        body["reasoning"]["effort"] = effort.into();
    }
    if let Some(temperature) = request.temperature() {
        body["temperature"] = temperature.into();
    }
    for message in &request.messages {
        for part in &message.parts {
            match item(message.role, part, request.replays_reasoning())? {
                Some(mark) if mark.get("type").is_none() => {
                    let last = body["input"].as_array_mut().and_then(|all| all.last_mut());
                    let answer = last.filter(|item| item["role"] == "assistant");
                    answer.into_iter().for_each(|item| item["phase"] = mark["phase"].clone());
                }
                Some(item) => push(&mut body["input"], item),
                None => {}
            }
        }
    }
    for tool in &request.tools {
        let mut function = tool.as_function()?["function"].take();
        function["type"] = "function".into();
        // Strict is the default here, and it rejects optional arguments.
        function["strict"] = false.into();
        push(&mut body["tools"], function);
    }
    Ok(body)
}

fn item(role: Role, part: &Part, replay: bool) -> Result<Option<Value>, Error> {
    let message = |content| json!({ "type": "message", "role": role.name(), "content": content });
    Ok(Some(match part {
        Part::Text(text) => message(json!(text)),
        Part::Image(image) => message(json!([
            { "type": "input_image", "image_url": image.data_url(), "detail": "auto" }
        ])),
        Part::Reasoning(Reasoning { opaque: Some(item), .. }) if replay => parse(item)?,
        Part::ToolCall(call) => json!({
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }),
        Part::ToolResult(result) => json!({
            "type": "function_call_output",
            "call_id": result.call_id,
            "output": result.content,
        }),
        _ => return Ok(None),
    }))
}

#[derive(Default)]
struct Events {
    refusal: String,
}

impl Decoder for Events {
    const FRAMING: Framing = Framing::ServerSentEvents;

    fn event(&mut self, data: &str, reply: &mut Reply) -> Result<Flow, Error> {
        if data == "[DONE]" {
            return Ok(Flow::Done);
        }
        let event: Value = parse(data)?;
        let (delta, response) = (text(&event["delta"]), &event["response"]);
        match text(&event["type"]).trim_start_matches("response.") {
            "output_text.delta" => reply.text(delta),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => reply.reasoning(delta),
            "reasoning_summary_text.done" => reply.reasoning("\n\n"),
            "refusal.delta" => self.refusal += delta,
            // Only now does a reasoning item have its encrypted content.
            "output_item.done" => finished_item(&event["item"], reply),
            "completed" | "incomplete" => {
                self.stop(response, event["type"] == "response.completed", reply);
                return Ok(Flow::Done);
            }
            "failed" => return Err(service_error(None, &response.to_string())),
            "error" => return Err(service_error(None, data)),
            _ => {}
        }
        Ok(Flow::More)
    }
}

impl Events {
    fn stop(&self, response: &Value, completed: bool, reply: &mut Reply) {
        let detail = text(&response["incomplete_details"]["reason"]);
        match detail {
            _ if !self.refusal.is_empty() => reply.stop(StopReason::Refusal, &self.refusal),
            "max_output_tokens" => reply.stop(StopReason::Length, detail),
            "content_filter" => reply.stop(StopReason::Refusal, detail),
            "" if completed => reply.stop(StopReason::End, "completed"),
            _ => reply.stop(StopReason::Other, detail),
        }
        let usage = &response["usage"];
        let cached = |name: &str| count(&usage["input_tokens_details"][name]).unwrap_or(0);
        reply.usage = usage.is_object().then(|| Usage {
            cache_read: cached("cached_tokens"),
            cache_write: cached("cache_write_tokens"),
            ..Usage::new(&usage["input_tokens"], &usage["output_tokens"])
        });
    }
}

fn finished_item(item: &Value, reply: &mut Reply) {
    match text(&item["type"]) {
        "function_call" => {
            reply.tool_call(text(&item["call_id"]), text(&item["name"]), text(&item["arguments"]));
        }
        // Text has no place for its phase, so that follows it as a block with no type.
        "message" if item["phase"].is_string() => {
            let opaque = Some(json!({ "phase": item["phase"] }).to_string());
            reply.block(Reasoning { text: String::new(), opaque })
        }
        "reasoning" => reply.block(Reasoning {
            text: items(&item["summary"]).iter().map(|part| text(&part["text"])).collect(),
            // With nothing stored, an item that has only its id is a 404.
            opaque: item["encrypted_content"].is_string().then(|| item.to_string()),
        }),
        _ => {}
    }
}

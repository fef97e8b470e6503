//! The body of `POST /v1/messages`. It sets no sampling option of its own, since each is now a 400.

use cas_sdk::{Error, ErrorKind, provider::*};
use serde_json::{Value, json};

/// The API needs a limit, and thinking counts against it. Every current model allows this one.
const DEFAULT_OUTPUT_TOKENS: u32 = 32_000;
/// The API takes 10 MiB of Base64, which has four letters for three bytes.
const MOST_IMAGE_BYTES: usize = (10 << 20) / 4 * 3;

pub fn body(request: &Request) -> Result<Value, Error> {
    let mut body = json!({
        "model": request.model,
        "max_tokens": request.max_output_tokens.unwrap_or(DEFAULT_OUTPUT_TOKENS),
        "stream": true,
    });
    if !request.system.is_empty() {
        body["system"] = request.system.as_str().into();
    }
    if thinks_adaptively(&request.model) {
        // Without a summary the stream is silent for as long as the model thinks.
        body["thinking"] = json!({ "type": "adaptive", "display": "summarized" });
    }
    if let Some(effort) = request.effort() {
        set_effort(&mut body, &request.model, effort);
    }
    if let Some(temperature) = request.temperature() {
        body["temperature"] = temperature.into();
    }
    for message in &request.messages {
        let mut content = Vec::new();
        for part in &message.parts {
            content.extend(block(part, request.replays_reasoning())?);
        }
        // Tool results must come first in their message.
        content.sort_by_key(|block| block["type"] != "tool_result");
        push(&mut body["messages"], json!({ "role": message.role.name(), "content": content }));
    }
    mark_for_cache(&mut body, request);
    for tool in &request.tools {
        let definition = json!({
            "name": tool.name,
            "description": tool.description,
            "input_schema": parse::<Value>(&tool.schema)?,
        });
        push(&mut body["tools"], definition);
    }
    request.add_parameters(&mut body).map(|()| body)
}

/// Models up to generation 4.5 take a budget of tokens for thinking, and later ones a level.
fn set_effort(body: &mut Value, model: &str, effort: &str) {
    const LEAST_BUDGET: u64 = 1024;
    let budget = match effort {
        "none" => return body["thinking"] = json!({ "type": "disabled" }),
        "minimal" => LEAST_BUDGET,
        "low" => 2048,
        "medium" => 8192,
        _ => 16_384,
    };
    // The budget is part of the output limit.
    let budget = budget.min(body["max_tokens"].as_u64().unwrap_or(0) / 4 * 3);
    if generation(model).is_none_or(|it| it > (4, 5)) {
        body["output_config"]["effort"] = if effort == "minimal" { "low" } else { effort }.into();
    } else if budget >= LEAST_BUDGET {
        body["thinking"] = json!({ "type": "enabled", "budget_tokens": budget });
    }
}

/// The API takes fewer characters in the id of a call than other services put there.
fn call_id(id: &str) -> String {
    id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Writing to the cache costs extra, so only what a later request will start with is marked.
fn mark_for_cache(body: &mut Value, request: &Request) {
    let mark = json!({ "type": "ephemeral" });
    let from_end: &[usize] = match request.tools.is_empty() {
        // The last message of a chat has the tabs, and does not come back as it is.
        true => &[2],
        // A mark looks back only 20 blocks, which one round can exceed, so the last one stays.
        false => &[1, 3],
    };
    for at in from_end.iter().filter_map(|back| request.messages.len().checked_sub(*back)) {
        let blocks = body["messages"][at]["content"].as_array_mut();
        let last = blocks.and_then(|blocks| blocks.last_mut());
        if let Some(block) = last.filter(|block| !text(&block["type"]).ends_with("thinking")) {
            block["cache_control"] = mark.clone();
        }
    }
    if !request.tools.is_empty() && !request.system.is_empty() {
        body["system"] = json!([{ "type": "text", "text": request.system, "cache_control": mark }]);
    }
}

fn block(part: &Part, replay: bool) -> Result<Option<Value>, Error> {
    Ok(Some(match part {
        Part::Text(text) if !text.trim().is_empty() => json!({ "type": "text", "text": text }),
        Part::Image(image) if image.data.len() > MOST_IMAGE_BYTES => {
            let why = "an image may have at most 7.5 MiB here; send a smaller one";
            return Err(Error::new(ErrorKind::Invalid, "image-size", why));
        }
        Part::Image(image) => json!({
            "type": "image",
            "source": { "type": "base64", "media_type": image.media_type, "data": image.base64() },
        }),
        // The block goes back exactly as it came, or its signature fails.
        Part::Reasoning(Reasoning { opaque: Some(block), .. }) if replay => parse(block)?,
        Part::ToolCall(call) => json!({
            "type": "tool_use",
            "id": call_id(&call.id),
            "name": call.name,
            "input": parse::<Value>(&call.arguments)?,
        }),
        Part::ToolResult(result) => json!({
            "type": "tool_result",
            "tool_use_id": call_id(&result.call_id),
            "content": result.content,
            "is_error": result.is_error,
        }),
        _ => return Ok(None),
    }))
}

/// Returns the numbers in `claude-FAMILY-MAJOR-MINOR`, which a cloud may have put a prefix before.
fn generation(model: &str) -> Option<(u8, u8)> {
    let mut numbers = model.split_once("claude-")?.1.split('-').skip(1).map(|it| it.parse().ok());
    Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}

/// True from generation 5 on. Haiku is not documented to.
fn thinks_adaptively(model: &str) -> bool {
    !model.contains("haiku") && generation(model).is_some_and(|(major, _)| major >= 5)
}

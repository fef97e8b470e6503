//! What each service demands of the history that it is sent, as its documentation has it.

use std::hash::{DefaultHasher, Hash, Hasher};

use regex::Regex;
use serde_json::{Value, json};

pub const THOUGHT: &str = "Let me see.";

/// A history in any of the formats.
#[derive(Debug, PartialEq)]
pub enum Item {
    Said(String),
    Answered(String),
    Call(String, String),
    Result(String, String),
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn items(body: &Value) -> Vec<Item> {
    let mut items = Vec::new();
    for message in list(&body["messages"]).iter().chain(list(&body["input"])) {
        let text = |text: &Value| match message["role"].as_str() {
            _ if string(text).is_empty() => None,
            Some("user") => Some(Item::Said(string(text))),
            Some("assistant") => Some(Item::Answered(string(text))),
            Some("tool") => Some(Item::Result(string(&message["tool_call_id"]), string(text))),
            _ => None,
        };
        items.extend(text(&message["content"]));
        for part in
            list(&message["content"]).iter().chain(list(&message["tool_calls"])).chain([message])
        {
            let field = |name: &str| string(&part[name]);
            items.extend(match part["type"].as_str() {
                Some("text") => text(&part["text"]),
                Some("tool_use") => Some(Item::Call(field("id"), field("name"))),
                Some("tool_result") => Some(Item::Result(field("tool_use_id"), field("content"))),
                Some("function_call") => Some(Item::Call(field("call_id"), field("name"))),
                Some("function_call_output") => {
                    Some(Item::Result(field("call_id"), field("output")))
                }
                _ if part["function"].is_object() => {
                    Some(Item::Call(field("id"), string(&part["function"]["name"])))
                }
                _ => None,
            });
        }
    }
    items
}

pub fn tool_names(body: &Value) -> Vec<String> {
    list(&body["tools"])
        .iter()
        .map(|tool| string(&tool["name"]) + &string(&tool["function"]["name"]))
        .collect()
}

/// Anthropic binds thinking to all that comes before it.
pub fn signature(body: &Value, messages: usize) -> String {
    let before = json!([body["system"], body["tools"], list(&body["messages"])[..messages]]);
    let mut hasher = DefaultHasher::new();
    unmarked(&before).to_string().hash(&mut hasher);
    hasher.finish().to_string()
}

pub fn unmarked(value: &Value) -> Value {
    match value {
        Value::Array(all) => all.iter().map(unmarked).collect(),
        Value::Object(all) => all
            .iter()
            .filter(|it| it.0 != "cache_control")
            .map(|(key, it)| (key.clone(), unmarked(it)))
            .collect(),
        other => other.clone(),
    }
}

pub fn details() -> Value {
    json!([{ "type": "reasoning.encrypted", "data": "sealed" }])
}

fn require(holds: bool, what: impl ToString) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| what.to_string())
}

/// Anthropic and OpenAI reject a choice at the top. Ollama cannot decode a boolean as a schema, and
/// drops what it does not know, which here counts as a rejection.
fn check_schema(provider: &str, schema: &Value) -> Result<(), String> {
    fn check_part(provider: &str, part: &Value) -> Result<(), String> {
        let is_lost = ["$ref", "oneOf", "allOf", "const"].iter().any(|it| part.get(it).is_some());
        require(
            provider != "ollama" || (part.is_object() && !is_lost),
            format!("cannot decode {part}"),
        )?;
        require(
            part["type"] != "array" || part.get("items").is_some(),
            "array schema missing items",
        )?;
        let properties = part["properties"].as_object().into_iter().flat_map(|all| all.values());
        properties.chain(list(&part["anyOf"])).try_for_each(|inner| check_part(provider, inner))
    }
    let is_choice =
        ["oneOf", "anyOf", "allOf", "enum", "not"].iter().any(|it| schema.get(it).is_some());
    require(schema["type"] == "object" && !is_choice, "the top level must be a plain object")?;
    let mut names =
        schema["properties"].as_object().ok_or("object schema missing properties")?.keys();
    let plain = Regex::new("^[a-zA-Z0-9_.-]{1,64}$").unwrap();
    require(
        provider != "anthropic" || names.all(|name| plain.is_match(name)),
        "a bad property key",
    )?;
    check_part(provider, schema)
}

pub fn check(provider: &str, body: &Value) -> Result<(), String> {
    let (items, plain) = (items(body), Regex::new("^[A-Za-z0-9_-]{1,64}$").unwrap());
    require(matches!(items.first(), Some(Item::Said(_))), "the user must speak first")?;
    require(matches!(items.last(), Some(Item::Said(_) | Item::Result(..))), "nothing to answer")?;
    let (mut names, mut open, mut ids) = (tool_names(body), Vec::new(), Vec::new());
    names.dedup();
    require(
        names == tool_names(body) && names.iter().all(|it| plain.is_match(it)),
        "a bad tool name",
    )?;
    for (before, item) in items.iter().zip(&items[1..]) {
        match item {
            Item::Call(id, name) => {
                require(
                    plain.is_match(id) && plain.is_match(name) && !ids.contains(&id),
                    format!("a bad call: {id}"),
                )?;
                require(
                    open.is_empty() || !matches!(before, Item::Result(..)),
                    "results are missing",
                )?;
                ids.push(id);
                open.push(id);
            }
            Item::Result(id, _) => {
                require(!open.is_empty() && open.remove(0) == id, "a result has no call")?
            }
            _ => require(open.is_empty(), "a call has no result")?,
        }
    }
    require(open.is_empty(), "a call has no result")?;
    for tool in list(&body["tools"]) {
        let schemas = [&tool["input_schema"], &tool["parameters"], &tool["function"]["parameters"]];
        check_schema(provider, schemas.into_iter().find(|it| it.is_object()).ok_or("no schema")?)?;
    }

    for (at, message) in list(&body["messages"]).iter().enumerate() {
        let has = |key: &str| message.get(key).is_some();
        let is_answer = message["role"] == "assistant";
        match provider {
            "anthropic" => {
                require(
                    is_answer == (at % 2 == 1) && !list(&message["content"]).is_empty(),
                    "roles must alternate",
                )?;
                for block in list(&message["content"]) {
                    let is_signed = *block
                        == json!({ "type": "thinking", "thinking": THOUGHT, "signature": signature(body, at) });
                    require(
                        block["type"] != "thinking" || is_signed,
                        "thinking is bound to another prefix",
                    )?;
                    require(
                        block["type"] != "text" || !string(&block["text"]).trim().is_empty(),
                        "empty text",
                    )?;
                }
            }
            "deepseek" if is_answer && body["tools"].is_array() => {
                require(has("reasoning_content"), "reasoning_content must be passed back")?
            }
            "openrouter" if has("reasoning_details") => {
                require(message["reasoning_details"] == details(), "the details were altered")?
            }
            "ollama" => require(
                list(&message["tool_calls"])
                    .iter()
                    .all(|it| it["function"]["arguments"].is_object()),
                "arguments must be an object",
            )?,
            _ => require(
                !has("reasoning_content") && !has("reasoning") && !has("reasoning_details"),
                "an unknown field",
            )?,
        }
    }
    let mut reasoning = list(&body["input"]).iter().filter(|item| item["type"] == "reasoning");
    require(reasoning.all(|item| item["encrypted_content"] == "sealed"), "the item is not stored")?;
    require(body.to_string().matches("\"cache_control\":").count() <= 4, "too many cache marks")
}

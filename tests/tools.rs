//! Tool calls, images and replayed reasoning, through the real provider components.

use cas_ports::{
    Finish, Image, Message, ModelRequest, Part, Speaker, StopReason, Tool, ToolCall, ToolResult,
};
use serde_json::{Value, json};

use crate::harness::{
    Cas, Reply, Server,
    components::{bundled, generate},
    wire::{self, End},
};

fn request(messages: Vec<Message>) -> ModelRequest {
    let schema =
        json!({ "type": "object", "properties": { "path": { "type": "string" } } }).to_string();
    let tools = vec![Tool { name: "read".into(), description: "Reads".into(), schema }];
    let messages = [vec![Message::text(Speaker::User, "go")], messages].concat();
    ModelRequest { model: "mock".into(), messages, tools, ..ModelRequest::default() }
}

fn fragments(fragments: &[Value], reason: &str) -> String {
    let deltas = fragments.iter().map(|fragment| wire::delta(json!({ "tool_calls": [fragment] })));
    deltas.collect::<String>() + &wire::finish(reason)
}

async fn first_turn(provider: &str, stream: &str) -> Finish {
    let server = Server::replying([Reply::bytewise(stream)]);
    generate(&bundled(provider, &server.url), request(Vec::new())).await.unwrap()
}

/// The request that answers the calls of `finish`, as `provider` sends it.
async fn second_turn(provider: &str, finish: &Finish) -> Value {
    let server = Server::replying([Reply::body(wire::reply(provider, "", "Done", End::Normal))]);
    let results = tool_calls(finish).cloned().map(|call| {
        Part::ToolResult(ToolResult {
            call_id: call.id,
            name: call.name,
            content: "text".into(),
            is_error: false,
        })
    });
    let messages = vec![
        Message { speaker: Speaker::Assistant, parts: finish.parts.clone() },
        Message { speaker: Speaker::User, parts: results.collect() },
    ];
    generate(&bundled(provider, &server.url), request(messages)).await.unwrap();
    server.last_ask()
}

fn tool_calls(finish: &Finish) -> impl Iterator<Item = &ToolCall> {
    finish
        .parts
        .iter()
        .filter_map(|part| if let Part::ToolCall(call) = part { Some(call) } else { None })
}

fn calls(finish: &Finish) -> Vec<(&str, &str)> {
    tool_calls(finish).map(|call| (&*call.id, &*call.arguments)).collect()
}

#[tokio::test]
async fn calls_without_an_index_are_never_merged() {
    let stream = fragments(
        &[
            json!({ "id": "a", "function": { "name": "read", "arguments": "{\"path\":" } }),
            json!({ "function": { "arguments": "\"文件\"}" } }),
            json!({ "id": "b", "function": { "name": "read", "arguments": "{\"path\":\"b\"}" } }),
            json!({ "id": "b", "function": { "name": "read", "arguments": "{\"path\":\"c\"}" } }),
        ],
        "stop",
    );
    let finish = first_turn("openai-compatible", &stream).await;
    assert_eq!(finish.reason, StopReason::ToolCalls);
    let calls = calls(&finish);
    assert_eq!(calls[..2], [("a", "{\"path\":\"文件\"}"), ("b", "{\"path\":\"b\"}")]);
    assert!(calls[2].0 != "b" && calls[2].1 == "{\"path\":\"c\"}");
}

#[tokio::test]
async fn interleaved_calls_without_ids_get_unique_ones_that_their_results_use() {
    let stream = fragments(
        &[
            json!({ "index": 0, "function": { "name": "read", "arguments": "{\"path\"" } }),
            json!({ "index": 1, "function": { "name": "read" } }),
            json!({ "index": 0, "function": { "arguments": ":\"a\"}" } }),
        ],
        "tool_calls",
    );
    let (finish, later) = (first_turn("groq", &stream).await, first_turn("groq", &stream).await);
    let [(first, "{\"path\":\"a\"}"), (second, "{}")] = calls(&finish)[..] else {
        panic!("{finish:?}")
    };
    assert!(!first.is_empty() && first != second && first != calls(&later)[0].0);
    let messages = &second_turn("groq", &finish).await["messages"];
    assert_eq!(messages[1]["tool_calls"][0]["id"], first);
    assert_eq!(
        (&messages[2]["tool_call_id"], &messages[3]["tool_call_id"]),
        (&json!(first), &json!(second))
    );
}

#[tokio::test]
async fn a_call_that_is_cut_short_is_neither_repaired_nor_returned() {
    let half = "{\"path\":\"a\",\"content\":\"half of";
    let fragment =
        [json!({ "index": 0, "id": "a", "function": { "name": "write", "arguments": half } })];
    let deltas = [json!({ "type": "input_json_delta", "partial_json": half })];
    let block = [(json!({ "type": "tool_use", "id": "a", "name": "write" }), &deltas[..])];
    for (provider, stream, reason, detail) in [
        ("deepseek", fragments(&fragment, "length"), StopReason::Length, "length"),
        ("deepseek", fragments(&fragment, "tool_calls"), StopReason::Other, "not a JSON object"),
        ("anthropic", wire::message(&block, "max_tokens"), StopReason::Length, "max_tokens"),
    ] {
        let finish = first_turn(provider, &stream).await;
        assert_eq!((finish.reason, calls(&finish)), (reason, vec![]));
        assert!(finish.detail.contains(detail), "{finish:?}");
    }
}

#[tokio::test]
async fn reasoning_content_goes_back_to_deepseek_and_to_nobody_else() {
    let call =
        [json!({ "index": 0, "id": "a", "function": { "name": "read", "arguments": "{}" } })];
    let stream = wire::delta(json!({ "reasoning_content": "I should read." }))
        + &fragments(&call, "tool_calls");
    let mut finish = first_turn("deepseek", &stream).await;
    assert_eq!(
        second_turn("deepseek", &finish).await["messages"][1]["reasoning_content"],
        "I should read."
    );
    for other in ["groq", "openrouter", "openai", "anthropic", "ollama"] {
        let sent = second_turn(other, &finish).await.to_string();
        assert!(!sent.contains("should read") && !sent.contains("reasoning_content"), "{sent}");
    }
    let own = first_turn("groq", &stream).await;
    assert!(!second_turn("groq", &own).await.to_string().contains("reasoning"));
    finish.parts.remove(0);
    assert_eq!(second_turn("deepseek", &finish).await["messages"][1]["reasoning_content"], "");
}

#[test]
fn a_chat_that_moves_from_deepseek_to_groq_carries_no_reasoning() {
    let stream =
        wire::delta(json!({ "reasoning_content": "Private thought." })) + &wire::completion("Four");
    let server = Server::replying([Reply::body(stream)]);
    let cas = Cas::using("deepseek", &server.url);
    cas.say("two and two").ok();
    cas.set("CAS_PROVIDER", "groq").run(&["-p", "why", "--continue"]).ok();
    assert_eq!(server.last_ask()["messages"][2], json!({ "role": "assistant", "content": "Four" }));
}

#[tokio::test]
async fn signed_thinking_goes_back_to_anthropic_unchanged_and_in_order() {
    let signature = [
        json!({ "type": "signature_delta", "signature": "sig" }),
        json!({ "type": "novel_delta" }),
    ];
    let redacted = json!({ "type": "redacted_thinking", "data": "opaque" });
    let blocks = [
        (json!({ "type": "thinking", "thinking": "" }), &signature[..]),
        (json!({ "type": "tool_use", "id": "a", "name": "read", "input": {} }), &[]),
        (json!({ "type": "text", "text": "And another." }), &[]),
        (redacted.clone(), &[]),
        (json!({ "type": "tool_use", "id": "b", "name": "read", "input": {} }), &[]),
    ];
    let sent = second_turn(
        "anthropic",
        &first_turn("anthropic", &wire::message(&blocks, "tool_use")).await,
    )
    .await;
    let thinking = json!({ "type": "thinking", "thinking": "", "signature": "sig" });
    assert_eq!(
        sent["messages"][1]["content"],
        json!([thinking, blocks[1].0, blocks[2].0, redacted, blocks[4].0])
    );
    assert_eq!(sent["messages"][2]["content"][1]["tool_use_id"], "b");
    assert_eq!(sent["tools"][0]["input_schema"]["type"], "object");
}

#[tokio::test]
async fn encrypted_reasoning_goes_back_to_openai_as_it_was_when_done() {
    let item =
        json!({ "type": "reasoning", "id": "r", "summary": [], "encrypted_content": "final" });
    let call =
        json!({ "type": "function_call", "call_id": "a", "name": "read", "arguments": "{}" });
    let stream = wire::sse([
        json!({ "type": "response.output_item.added", "item": { "type": "reasoning", "encrypted_content": "early" } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.output_item.done", "item": call }),
    ]) + &wire::response_end(None);
    let sent = second_turn("openai", &first_turn("openai", &stream).await).await;
    let output = json!({ "type": "function_call_output", "call_id": "a", "output": "text" });
    assert_eq!(sent["input"].as_array().unwrap()[1..], [item, call, output]);
    assert_eq!(sent["include"], json!(["reasoning.encrypted_content"]));
    assert_eq!(sent["tools"][0]["name"], "read");
}

#[tokio::test]
async fn reasoning_details_go_back_to_openrouter_once() {
    let detail = |detail: Value| wire::delta(json!({ "reasoning_details": [detail] }));
    let call = [json!({ "index": 0, "id": "", "function": { "name": "read", "arguments": "{}" } })];
    let stream = detail(json!({ "type": "reasoning.text", "text": "one " }))
        + &detail(json!({ "type": "reasoning.text", "text": "two", "signature": "sig" }))
        + &fragments(&call, "");
    let sent = second_turn("openrouter", &first_turn("openrouter", &stream).await).await;
    let whole = json!([{ "type": "reasoning.text", "text": "one two", "signature": "sig" }]);
    assert_eq!(sent["messages"][1]["reasoning_details"], whole);
}

#[tokio::test]
async fn ollama_s_calls_carry_objects_and_its_results_the_tool_s_name() {
    let function = json!({ "name": "read", "arguments": { "path": "a" } });
    let stream = wire::ollama_line(
        json!({ "thinking": "Read it.", "tool_calls": [{ "function": function }] }),
    ) + &wire::ollama_end("stop");
    let finish = first_turn("ollama", &stream).await;
    assert_eq!(finish.reason, StopReason::ToolCalls);
    let messages = &second_turn("ollama", &finish).await["messages"];
    assert_eq!(
        (&messages[1]["thinking"], &messages[1]["tool_calls"][0]["function"]),
        (&json!("Read it."), &function)
    );
    let id = calls(&finish)[0].0;
    assert_eq!(
        messages[2],
        json!({ "role": "tool", "content": "text", "tool_name": "read", "tool_call_id": id })
    );
}

#[tokio::test]
async fn an_image_goes_in_each_protocol_s_form() {
    for (provider, place, expected) in [
        ("ollama", "/messages/1/images/0", "AQID"),
        ("anthropic", "/messages/1/content/0/source/data", "AQID"),
        ("openai", "/input/1/content/0/image_url", "data:image/png;base64,AQID"),
        ("groq", "/messages/1/content/0/image_url/url", "data:image/png;base64,AQID"),
    ] {
        let server =
            Server::replying([Reply::body(wire::reply(provider, "", "A dot", End::Normal))]);
        let parts =
            vec![Part::Image(Image { media_type: "image/png".into(), data: vec![1, 2, 3] })];
        let messages = vec![Message { speaker: Speaker::User, parts }];
        generate(&bundled(provider, &server.url), request(messages)).await.unwrap();
        assert_eq!(server.last_ask().pointer(place), Some(&json!(expected)), "{provider}");
    }
}

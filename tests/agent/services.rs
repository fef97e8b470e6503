//! Where real services depart from the plain protocol. Each mock answers as its service does.

use serde_json::{Value, json};

use super::has;
use crate::harness::{
    Cas, Reply, Server,
    model::{Model, Move},
    tls::Tls,
    wire,
};

fn rejection(status: u16, message: &str) -> Reply {
    Reply::status(status, json!({ "error": { "message": message } }))
}

fn call(id: &str) -> Value {
    json!({ "id": id, "function": { "name": "glob", "arguments": "{\"pattern\": \"x\"}" } })
}

fn answers(body: &Value) -> Vec<&Value> {
    body["messages"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| it["role"] == "assistant")
        .collect()
}

/// Gives `first`, and then "Done." to a request whose assistant's message `check` accepts.
fn two_rounds(
    first: String,
    check: impl Fn(&Value) -> Option<Reply> + Send + Sync + 'static,
) -> Server {
    Server::new(move |request| match answers(&request.body).first() {
        _ if !request.body["messages"].is_array() => Reply::status(404, ""),
        None => Reply::body(first.clone() + &wire::finish("tool_calls")),
        Some(answer) => check(answer).unwrap_or(Reply::body(wire::completion("Done."))),
    })
}

#[test]
fn content_that_comes_as_typed_parts_is_text_and_reasoning() {
    let thinking = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "Hm." }] });
    let parts = json!({ "content": [thinking, { "type": "text", "text": "The start, " }] });
    let server =
        Server::replying([Reply::body(wire::delta(parts) + &wire::completion("and the end."))]);
    let ran = Cas::with(&server).run(&["-p", "hello", "--json"]).ok();
    assert_eq!([ran.text_of("reasoning"), ran.text_of("text")], ["Hm.", "The start, and the end."]);
}

#[test]
fn a_call_s_thought_signature_goes_back_with_it_and_to_no_other_model() {
    let (mut signed, content) =
        (call("c1"), json!({ "google": { "thought_signature": "sealed" } }));
    signed["extra_content"] = content.clone();
    let server = two_rounds(wire::delta(json!({ "tool_calls": [signed] })), |answer| {
        let is_missing = answer["tool_calls"][0]["extra_content"].is_null();
        is_missing.then(|| {
            rejection(400, "Function call is missing a thought_signature in functionCall parts.")
        })
    });
    let cas = Cas::with(&server);
    cas.agent("run").ok().prints("Done.\n");
    let sent = || answers(&server.last_ask())[0]["tool_calls"][0]["extra_content"].clone();
    assert_eq!((sent(), server.asks().len()), (content, 2));
    cas.set("CAS_MODEL", "other").run(&["-p", "more", "--continue"]).ok();
    assert_eq!(sent()["google"]["thought_signature"], "skip_thought_signature_validator");
}

#[test]
fn reasoning_content_goes_back_through_a_gateway_unless_that_rejects_it() {
    let first = wire::delta(json!({ "reasoning_content": "Hm.", "tool_calls": [call("c1")] }));
    let needing = two_rounds(first.clone(), |answer| {
        (answer["reasoning_content"] != "Hm.")
            .then(|| rejection(400, "reasoning_content is missing"))
    });
    Cas::with(&needing).agent("run").ok().prints("Done.\n");
    assert_eq!(needing.asks().len(), 2);
    let rejecting = two_rounds(first, |answer| {
        answer
            .get("reasoning_content")
            .map(|_| rejection(400, "property 'reasoning_content' is unsupported"))
    });
    Cas::with(&rejecting).agent("run").ok().prints("Done.\n");
}

#[test]
fn a_service_that_names_its_own_rule_gets_the_request_in_that_form() {
    let server =
        two_rounds(wire::delta(json!({ "tool_calls": [call("call_from_elsewhere")] })), |answer| {
            let id = answer["tool_calls"][0]["id"].as_str().unwrap();
            (id.len() != 9)
                .then(|| rejection(400, "Tool call id must be a-z, A-Z, 0-9, with a length of 9."))
        });
    Cas::with(&server).agent("run").ok().prints("Done.\n");

    let server = Server::new(|request| match request.body.get("max_tokens") {
        Some(_) => rejection(
            400,
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
        ),
        None => Reply::body(wire::completion("Hello.")),
    });
    let cas = Cas::with(&server).under("models.output-tokens = 500");
    cas.say("hello").ok().prints("Hello.\n");
    assert_eq!(server.last_ask()["max_completion_tokens"], 500);
}

#[test]
fn an_answer_s_phase_goes_back_with_it() {
    let done = |item| json!({ "type": "response.output_item.done", "item": item });
    let first = wire::sse([
        json!({ "type": "response.output_text.delta", "delta": "Looking." }),
        done(json!({ "type": "message", "role": "assistant", "phase": "commentary" })),
        done(
            json!({ "type": "function_call", "call_id": "c1", "name": "tabs", "arguments": "{}" }),
        ),
    ]) + &wire::response_end(None);
    let model = Model::new("openai", move |round| match round {
        0 => Move::Raw(Reply::body(&first)),
        _ => Move::Say(json!("Done.")),
    });
    model.user().agent("run").ok();
    let expected = json!({ "type": "message", "role": "assistant", "content": "Looking.", "phase": "commentary" });
    assert_eq!(model.last()["input"][1], expected);
    assert_eq!(model.last()["input"][2]["type"], "function_call");
}

#[test]
fn a_malformed_call_is_told_to_the_model_which_tries_again_a_few_times() {
    let xml = json!({ "error": "XML syntax error on line 3: unexpected EOF" });
    let groq =
        json!({ "error": { "code": "tool_use_failed", "message": "Failed to call a function." } });
    let gemini = json!({ "choices": [{ "finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL" }] });
    let cases = [
        (
            "ollama",
            Reply::body(wire::ollama_line(json!({ "thinking": "Hm." })) + &format!("{xml}\n")),
            "XML syntax",
        ),
        (
            "ollama",
            Reply::status(500, json!({ "error": "error parsing tool call: raw='{'" })),
            "error parsing",
        ),
        ("groq", Reply::status(400, groq), "Failed to call"),
        ("openrouter", Reply::body(wire::sse([gemini])), "MALFORMED_FUNCTION_CALL"),
    ];
    for (provider, failure, words) in cases {
        let failing = |times: usize| {
            let failure = failure.clone();
            Model::new(provider, move |round| {
                if round < times { Move::Raw(failure.clone()) } else { Move::Say(json!("Done.")) }
            })
        };
        let model = failing(1);
        model.user().agent("run").ok().prints("Done.\n").says("asking again");
        has(&model.last()["messages"].to_string(), words);
        let model = failing(usize::MAX);
        model.user().agent("run").exits(1).says("keeps writing malformed calls");
        assert_eq!(model.bodies(true).len(), 4);
    }
}

#[test]
fn an_overload_after_thinking_alone_is_tried_again() {
    let overloaded = wire::sse([
        json!({ "type": "content_block_start", "content_block": { "type": "thinking" } }),
        json!({ "type": "content_block_delta", "delta": { "type": "thinking_delta", "thinking": "Hm." } }),
        json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } }),
    ]);
    let whole = wire::reply("anthropic", "Hm.", "Hello.", wire::End::Normal);
    let server = Server::replying([Reply::body(overloaded), Reply::body(whole)]);
    Cas::using("anthropic", &server.url)
        .say("hello")
        .ok()
        .prints("Hello.\n")
        .says("Overloaded; trying again");
}

#[test]
fn a_rejection_for_another_reason_keeps_the_reasoning_and_leaves_no_conversation_stuck() {
    let model = Model::new("anthropic", |round| match round {
        0 => Move::Say(json!([["read", { "path": "notes" }]])),
        1 | 2 => Move::Raw(rejection(400, "This breaks our content policy.")),
        _ => Move::Say(json!("Done.")),
    });
    let cas = model.user();
    cas.write("project/notes", "OFFENSIVE");
    cas.agent("run").exits(1).says("content policy");
    assert_eq!(model.bodies(true).len(), 2);
    cas.run(&["-p", "do something else", "--continue"]).ok().says("goes on without");
    cas.run(&["-p", "and more", "--continue"]).ok();
    let last = model.last().to_string();
    assert!(
        last.contains("\"signature\"")
            && last.contains("do something else")
            && !last.contains("OFFENSIVE")
    );
}

#[test]
fn the_window_is_read_wherever_a_server_gives_it() {
    let listings = [
        json!({ "data": [{ "id": "model.gguf", "owned_by": "llamacpp", "meta": { "n_ctx": 8192, "n_ctx_train": 131072 } }] }),
        json!({ "data": [{ "id": "model.gguf", "owned_by": "llamacpp", "meta": { "n_ctx_train": 131072 } }] }),
        json!({ "data": [{ "id": "mock", "owned_by": "organization_owner" }] }),
        json!({ "data": [{ "id": "mock", "max_context_length": 8192 }] }),
        json!([{ "id": "mock", "context_length": 8192 }]),
    ];
    for listing in listings {
        let own = listing.to_string();
        let usage =
            json!({ "choices": [], "usage": { "prompt_tokens": 5, "completion_tokens": 1 } });
        let server = Server::new(move |request| match &*request.path {
            "/v1/models" => Reply::body(&own),
            "/props" => Reply::body(json!({ "default_generation_settings": { "n_ctx": 8192 } })),
            "/api/v0/models/mock" => Reply::body(json!({ "loaded_context_length": 8192 })),
            _ => Reply::body(wire::sse([usage.clone()]) + &wire::completion("Hello.")),
        });
        let ran =
            Cas::with(&server).pipe(&["-p", "what is this?", "--json"], "word ".repeat(2000)).ok();
        assert_eq!(ran.events("usage")[0]["context"], 8192, "{listing}");
    }
}

#[test]
fn an_address_is_used_as_it_is_given_and_with_v1_only_if_nothing_is_there() {
    for (given, served) in [
        ("/api", "/api/chat/completions"),
        ("/chat/completions", "/chat/completions"),
        ("", "/v1/chat/completions"),
        ("", "/chat/completions"),
        ("/openai", "/openai/v1/chat/completions"),
    ] {
        let server = Server::new(move |request| match request.path == served {
            true => Reply::body(wire::completion("Hello.")),
            false => Reply::status(404, "<html>Not Found</html>"),
        });
        Cas::with(&server)
            .set("CAS_BASE_URL", &format!("{}{given}", server.url))
            .say("hello")
            .ok()
            .prints("Hello.\n");
        assert!(given != "/api" || server.asks().len() == 1);
    }
}

#[test]
fn a_failure_is_one_plain_sentence_under_the_provider_s_name() {
    let page = "<html><head><title>502 Bad Gateway</title></head><body>nginx</body></html>";
    let plain = |reply: Reply| Server::replying([reply.header("retry-after", "0")]).url;
    let cases = [
        (
            plain(Reply::status(502, page)),
            "groq: HTTP 502: the service, or a proxy in front of it, is failing; try again later",
        ),
        (plain(Reply::status(502, "")), "groq: HTTP 502: the service, or a proxy"),
        (plain(Reply::body("")), "groq: the service's reply was empty; try again"),
        (
            plain(Reply::body(page).header("content-type", "text/html")),
            "groq: the address did not answer with a stream, but with a web page",
        ),
        (
            Server::start(Some(Tls::new().server), |_| Reply::body("")).url,
            "an authority that this machine does not trust",
        ),
    ];
    for (url, words) in cases {
        let ran = Cas::using("groq", &url).say("hello").exits(1).says(words);
        assert!(!ran.stderr.contains('<'), "{ran:#?}");
    }
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let cas = Cas::using("groq", &format!("https://{}", listener.local_addr().unwrap()));
    let running = cas.spawn(&["-p", "hello"]);
    let (mut socket, _) = listener.accept().unwrap();
    std::io::Write::write_all(&mut socket, b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
    crate::harness::Ran::from(running).exits(1).says("it does not speak TLS");
}

#[test]
fn an_image_that_the_service_would_reject_for_its_size_is_not_sent() {
    let model = Model::playing("anthropic", Vec::new());
    let cas = model.user();
    cas.write("project/a.png", [&b"\x89PNG\r\n\x1a\n"[..], &vec![0; 8 << 20]].concat());
    cas.run(&["-p", "what is this?", "--attach", "a.png"]).exits(1).says("at most 7.5 MiB");
    assert!(model.server.asks().is_empty());
}

#[test]
fn schemas_and_replayed_arguments_keep_the_order_of_their_keys() {
    for provider in crate::harness::model::PROVIDERS {
        let model =
            Model::playing(provider, vec![json!([["glob", { "pattern": "x", "path": "." }]])]);
        model.user().agent("run").ok();
        let sent = model.last().to_string().replace('\\', "");
        has(&sent, r#"{"pattern":"x","path":"."}"#);
        has(&sent, r#""properties":{"path":{"type":"string"},"content":"#);
    }
}

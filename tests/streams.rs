//! Each wire format, as servers really send it and as they fail.

use serde_json::json;

use crate::harness::{
    Cas, Ran, Reply, Server, eventually,
    server::Gate,
    wire::{self, End, PROTOCOLS},
};

#[test]
fn utf8_sent_one_byte_at_a_time_arrives_whole_on_screen_and_in_history() {
    for provider in PROTOCOLS {
        let server = Server::replying([Reply::bytewise(&wire::reply(
            provider,
            "想",
            "你好，世界🙂",
            End::Normal,
        ))]);
        let cas = Cas::using(provider, &server.url);
        cas.say("hello").ok().prints("你好，世界🙂\n");
        cas.run(&["-p", "again", "--continue"]).ok();
        assert!(server.last_ask().to_string().contains("你好，世界🙂"), "{provider}");
    }
}

#[test]
fn reasoning_and_usage_come_apart_from_the_answer() {
    for provider in PROTOCOLS {
        let server = Server::replying([Reply::body(wire::reply(
            provider,
            "Let me see.",
            "Four",
            End::Normal,
        ))]);
        let ran = Cas::using(provider, &server.url).run(&["-p", "two and two", "--json"]).ok();
        assert_eq!(
            (&*ran.text_of("reasoning"), &*ran.text_of("text")),
            ("Let me see.", "Four"),
            "{provider}"
        );
        let usage = &ran.events("usage")[0];
        assert_eq!((&usage["input"], &usage["output"]), (&json!(17), &json!(7)), "{provider}");
        assert_eq!(usage["cache_read"], if provider == "ollama" { 0 } else { 5 }, "{provider}");
    }
}

#[test]
fn events_are_numbered_without_a_gap_and_end_with_the_outcome() {
    let ran = Cas::with(&Server::saying(&["Hi"])).run(&["-p", "hello", "--json"]).ok();
    let events: Vec<serde_json::Value> =
        ran.stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq), "{events:?}");
    assert_eq!(ran.events("done").pop().unwrap()["text"], "Hi");
}

#[test]
fn comments_are_skipped_and_count_as_signs_of_life() {
    let waiting = (0..15)
        .fold(Reply::body("event: ping\n\n"), |reply, _| reply.then(": keep-alive\n\n").pause(200));
    let server = Server::replying([waiting.then(wire::completion("Here"))]);
    Cas::with(&server).set("CAS_TIMEOUT", "2").say("hello").ok().prints("Here\n");
}

#[test]
fn silence_times_out() {
    let server = Server::replying([Reply::body(wire::text("Half")).stall()]);
    let cas = Cas::with(&server).set("CAS_TIMEOUT", "0.5");
    cas.say("hello").exits(1).prints("").says("0.5 s of silence").says("CAS_TIMEOUT");
}

#[test]
fn any_line_end_will_do_even_when_split_between_chunks() {
    for line_end in ["\r\n", "\r", "\n"] {
        let stream = format!("\u{feff}{}{}", wire::text("one "), wire::completion("two"));
        let server = Server::replying([Reply::bytewise(&stream.replace('\n', line_end))]);
        Cas::with(&server).say("hello").ok().prints("one two\n");
    }
}

#[test]
fn a_failed_stream_is_reported_and_never_passes_for_a_reply() {
    for provider in PROTOCOLS {
        for (end, cause) in [
            (End::Error, "upstream exploded"),
            (End::Cut, "incomplete"),
            (End::Limit, "token limit"),
        ] {
            let replies = [("Half of it", end), ("Fine", End::Normal)];
            let server = Server::replying(
                replies.map(|(text, end)| Reply::body(wire::reply(provider, "", text, end))),
            );
            let cas = Cas::using(provider, &server.url);
            cas.say("first").exits(1).prints("").says(cause).says("reply]\nHalf of it");
            assert_eq!(server.asks().len(), 1, "text that was shown is not fetched again");

            cas.run(&["-p", "/retry", "--continue"]).ok().prints("Fine\n");
            let again = server.last_ask().to_string();
            assert!(again.contains("first") && !again.contains("Half"), "{again}");
        }
    }
}

#[test]
fn every_form_of_an_error_in_a_stream_fails_the_turn() {
    for (ending, cause) in [
        (
            wire::sse([json!({ "error": { "code": "server_error", "message": "as a string" } })]),
            "as a string",
        ),
        (
            wire::sse([json!({ "choices": [], "x_groq": { "error": "over capacity" } })]),
            "over capacity",
        ),
        (wire::finish("insufficient_system_resource"), "insufficient_system_resource"),
        (wire::finish("content_filter"), "refused"),
        (wire::delta(json!({ "refusal": "Not that." })) + &wire::finish("stop"), "Not that."),
        ("data: [DONE]\n\n".to_owned(), "incomplete"),
        ("data: {\"choices\":[{\"del".to_owned(), "incomplete"),
    ] {
        let server = Server::replying([Reply::body(wire::text("Half") + &ending)]);
        Cas::with(&server).say("hello").exits(1).prints("").says(cause);
    }
    let reset = Server::replying([Reply::body(wire::text("Half")).abort()]);
    Cas::with(&reset).say("hello").exits(1).prints("").says("incomplete");
}

#[test]
fn an_address_that_is_no_model_server_says_what_it_sent() {
    let server =
        Server::replying([Reply::body("<h1>Sign in</h1>").header("content-type", "text/html")]);
    Cas::with(&server).say("hello").exits(1).says("Sign in");
}

#[test]
fn a_retry_waits_as_long_as_it_is_told_and_that_is_not_silence() {
    let busy = Reply::status(429, json!({ "error": { "message": "slow down" } }))
        .header("retry-after", "3");
    let server = Server::replying([busy, Reply::body(wire::completion("Now"))]);
    Cas::with(&server).set("CAS_TIMEOUT", "2").say("hello").ok().prints("Now\n").says("slow down");
    let asks = server.asks();
    assert!((asks[1].at - asks[0].at).as_secs() >= 3);
}

#[test]
fn retries_are_bounded_and_only_for_what_may_pass() {
    let error = |status, code: &str| {
        Reply::status(status, json!({ "error": { "code": code, "message": "its words" } }))
    };
    for (reply, attempts) in [
        (error(503, "").header("retry-after-ms", "1"), 3),
        (error(529, "").header("retry-after", "Thu, 01 Jan 1970 00:00:00 GMT"), 3),
        (
            Reply::body(wire::sse([
                json!({ "error": { "type": "overloaded_error", "message": "its words" } }),
            ])),
            3,
        ),
        (error(503, "").header("x-should-retry", "false"), 1),
        (error(429, "").header("retry-after", "3600"), 1),
        (error(429, "insufficient_quota"), 1),
        (error(413, "rate_limit_exceeded"), 1),
        (error(400, ""), 1),
        (error(401, ""), 1),
    ] {
        let server = Server::replying([reply]);
        Cas::with(&server).say("hello").exits(1).says("its words");
        assert_eq!(server.asks().len(), attempts);
    }
}

#[test]
fn think_tags_never_reach_a_reply_or_a_tab() {
    for reply in ["<think>Hmm, a list.</think>\n\n- milk\n", "Hmm, a list.\n</think>\n\n- milk\n"] {
        let deltas: String = reply.chars().map(|c| wire::text(&c.to_string())).collect();
        let server = Server::replying([Reply::bytewise(&(deltas + &wire::finish("stop")))]);
        let cas = Cas::with(&server);
        cas.say("hello").ok().prints("- milk\n");
        let ran = cas.run(&["-p", "make a shopping list", "--json"]).ok();
        assert!(ran.text_of("reasoning").contains("Hmm, a list."));
        assert_eq!(cas.cat("Shopping List"), "- milk\n");
    }
}

#[test]
fn a_think_tag_inside_code_stays() {
    let code = "end = '''\n</think>\n'''\n";
    let cas = Cas::with(&Server::saying(&[&format!("```python\n{code}```")]));
    cas.say("write a python script").ok().prints(code);
}

#[test]
fn an_interrupt_hangs_up_on_the_provider() {
    let server = Server::replying([Reply::body(wire::text("Half")).hold(&Gate::default())]);
    let cas = Cas::with(&server);
    let child = cas.spawn(&["-p", "hello"]);
    eventually("the request", || !server.asks().is_empty());
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&child),
        rustix::process::Signal::INT,
    )
    .unwrap();
    Ran::from(child).exits(130).prints("").says("cancelled");
    eventually("the hang-up", || server.hang_ups() == 1);
}

#[test]
fn requests_have_each_service_s_path_key_and_defaults() {
    for (provider, path, header, key, model) in [
        ("anthropic", "/v1/messages", "x-api-key", "secret-key-of-ANTHROPIC", "claude-sonnet-5-6"),
        ("OpenAI", "/v1/responses", "authorization", "Bearer secret-key-of-OPENAI", "gpt-6.2-sol"),
        (
            "deepseek",
            "/v1/chat/completions",
            "authorization",
            "Bearer secret-key-of-DEEPSEEK",
            "deepseek-flash",
        ),
        (
            "groq",
            "/v1/chat/completions",
            "authorization",
            "Bearer secret-key-of-GROQ",
            "openai/gpt-oss-120b",
        ),
    ] {
        let server = Server::replying([Reply::body(wire::reply(
            &provider.to_lowercase(),
            "",
            "Hi",
            End::Normal,
        ))]);
        for suffix in ["", "/", "/v1", "/v1/"] {
            Cas::using(provider, &format!("{}{suffix}", server.url)).say("hello").ok();
        }
        for request in server.requests() {
            assert_eq!((&*request.path, &*request.headers[header]), (path, key));
            assert_eq!(request.body["model"], model);
            assert_eq!(request.body.get("temperature"), None);
            match provider {
                "anthropic" => {
                    assert_eq!(request.headers["anthropic-version"], "2026-10-21");
                    assert_eq!(request.body["thinking"]["display"], "summarized");
                    assert!(request.body["max_tokens"].is_u64());
                }
                "OpenAI" => assert_eq!(request.body["store"], false),
                _ => assert_eq!(request.body["stream_options"].is_object(), provider == "deepseek"),
            }
        }
    }
}

#[test]
fn an_openai_model_that_does_not_reason_is_asked_again_without_it() {
    let server = Server::new(|request| match request.body.get("reasoning") {
        Some(_) => Reply::status(
            400,
            json!({ "error": { "message": "Unsupported parameter: 'reasoning.summary'" } }),
        ),
        None => Reply::body(wire::reply("openai", "", "Hi", End::Normal)),
    });
    Cas::using("openai", &server.url).say("hello").ok().prints("Hi\n");
}

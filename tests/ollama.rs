//! Ollama's context window, addresses and first run.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::harness::{
    Cas, Reply, Server,
    server::Gate,
    tmux::Tmux,
    wire::{self, End},
};

/// Has these models, trained on `trained` tokens, and counts a token for every two bytes. A pull
/// waits half-way for `gate`.
fn ollama(models: &[&str], trained: u64, gate: Gate) -> Server {
    let models = Arc::new(Mutex::new(Vec::from_iter(models.iter().map(|name| (*name).to_owned()))));
    Server::new(move |request| {
        let (body, mut models) = (&request.body, models.lock().unwrap());
        let model = body["model"].as_str().unwrap_or_default();
        let listed = models.iter().map(|name| json!({ "name": name, "context_length": trained }));
        match &*request.path {
            "/api/version" => Reply::body(json!({ "version": "0.33.0" })),
            "/api/tags" | "/api/ps" => Reply::body(json!({ "models": Vec::from_iter(listed) })),
            "/api/pull" if model == "nonsense" => {
                Reply::body(json!({ "error": "file does not exist" }))
            }
            "/api/pull" => {
                models.push(model.to_owned());
                let half = json!({ "status": "pulling", "total": 200, "completed": 100 });
                Reply::body(format!("{half}\n"))
                    .hold(&gate)
                    .then(json!({ "status": "success" }).to_string())
            }
            _ if !models.iter().any(|name| name == model) => {
                Reply::status(404, json!({ "error": format!("model '{model}' not found") }))
            }
            "/api/show" => Reply::body(
                json!({ "model_info": { "general.architecture": "x", "x.context_length": trained } }),
            ),
            "/api/chat" => {
                let window = body["options"]["num_ctx"].as_u64().unwrap_or(4096).min(trained);
                let overflows = body["messages"].to_string().len() as u64 / 2 > window;
                if overflows && body["truncate"] == false {
                    return Reply::status(
                        400,
                        json!({ "error": "the input length exceeds the context length" }),
                    );
                }
                Reply::body(wire::reply("ollama", "", &format!("- {model} answers"), End::Normal))
            }
            _ => Reply::status(404, "404 page not found"),
        }
    })
}

fn with_defaults(trained: u64) -> Server {
    ollama(&["qwen3.5:9b", "qwen2.5-coder:7b"], trained, Gate::default())
}

#[test]
fn a_v1_address_still_gets_the_native_api_and_the_real_window_is_shown() {
    let server = with_defaults(40_960);
    let cas = Cas::using("ollama", &format!("{}/v1/", server.url)).set("CAS_CONTEXT", "131072");
    let ran = cas.run(&["-p", "hello", "--json"]).ok();
    let ask = server.asks().pop().unwrap();
    assert_eq!((&*ask.path, &ask.body["options"]["num_ctx"]), ("/api/chat", &json!(131_072)));
    assert_eq!((&ask.body["truncate"], &ask.body["shift"]), (&json!(false), &json!(false)));
    assert_eq!(ran.events("usage")[0]["context"], 40_960);
    assert!(cas.run(&["doctor", "--only", "models"]).ok().stdout.contains("40960 tokens"));
}

#[test]
fn a_finished_reply_does_not_depend_on_the_window_being_reported() {
    let server = Server::new(|request| match &*request.path {
        "/api/chat" => Reply::body(wire::reply("ollama", "", "Done", End::Normal)),
        _ => Reply::body("").stall(),
    });
    Cas::using("ollama", &server.url).set("CAS_TIMEOUT", "30").say("hello").ok().prints("Done\n");
}

#[test]
fn what_passes_the_window_is_cut_here_and_announced_and_the_question_stays() {
    let server = with_defaults(4096);
    let cas = Cas::using("ollama", &server.url);
    cas.put("Log", "document", &format!("START\n{}END\n", "a line of the log\n".repeat(5000)));
    cas.say("what is the last word?").ok().says("does not fit the context window");
    let sent = server.last_ask().to_string();
    assert!(
        ["START", "left out", "END", "what is the last word?"]
            .iter()
            .all(|part| sent.contains(part))
    );
    let windows = server.asks().into_iter().map(|ask| ask.body["options"]["num_ctx"].clone());
    assert!(windows.into_iter().all(|window| window == 16_384), "a change would reload the model");
}

#[test]
fn an_edit_or_an_attachment_that_does_not_fit_fails_and_is_never_cut() {
    let server = with_defaults(4096);
    let (cas, text) = (Cas::using("ollama", &server.url), "a line of the log\n".repeat(5000));
    cas.pipe(&["-p", "summarise"], &text).exits(1).says("exceeds the context length");
    cas.put("Log", "document", &text);
    cas.say("/edit shorten it").exits(1).says("exceeds the context length");
    assert_eq!(cas.cat("Log"), text);
    assert!(server.asks().iter().all(|ask| ask.body.to_string().len() > text.len()));
}

#[test]
fn the_model_follows_the_kind_of_work() {
    let server = ollama(&["qwen3.5:9b", "qwen2.5-coder:7b", "all", "lists"], 8192, Gate::default());
    let models = |cas: &Cas| {
        ["hello", "/doc a", "/list a", "/code a"].map(|message| {
            cas.say(message).ok();
            server.last_ask()["model"].as_str().unwrap().to_owned()
        })
    };
    let cas = Cas::using("ollama", &server.url);
    assert_eq!(models(&cas), ["qwen3.5:9b", "qwen3.5:9b", "qwen3.5:9b", "qwen2.5-coder:7b"]);
    assert_eq!(
        models(&cas.set("CAS_MODEL", "all").set("CAS_MODEL_LIST", "lists")),
        ["all", "all", "lists", "all"]
    );
}

#[test]
fn ollama_host_is_read_as_ollama_reads_it() {
    for (host, address) in [
        ("", "http://127.0.0.1:11434"),
        ("box", "http://box:11434"),
        ("box:80", "http://box"),
        ("http://box", "http://box"),
        ("https://box/llm/", "https://box/llm"),
        ("box:99/llm", "http://box:99/llm"),
        (":5000", "http://127.0.0.1:5000"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("::", "http://[::1]:11434"),
        ("[fe80::1]:7", "http://[fe80::1]:7"),
        ("ollama.com", "https://ollama.com"),
    ] {
        let providers =
            Cas::new().set("OLLAMA_HOST", host).run(&["--providers", "--json"]).ok().json();
        let selected =
            providers.as_array().unwrap().iter().find(|provider| provider["selected"] == true);
        assert_eq!(selected.unwrap()["address"], address, "{host}");
    }
    Cas::new().set("OLLAMA_HOST", "box:99999").say("hello").exits(2).says("OLLAMA_HOST");
}

#[test]
fn unattended_a_missing_model_names_the_installed_ones_and_the_pull() {
    let gate = Gate::default();
    gate.open();
    let cas = Cas::using("ollama", &ollama(&["tiny:1b"], 8192, gate).url);
    cas.say("hello").exits(1).says("tiny:1b").says("/pull qwen3.5:9b");
    cas.say("/pull nonsense").exits(1).says("file does not exist");
    cas.say("/pull qwen3.5:9b").ok();
    cas.say("hello").ok().prints("- qwen3.5:9b answers\n");
}

#[test]
fn the_first_run_offers_the_installed_models_and_remembers_the_choice() {
    let cas = Cas::using("ollama", &ollama(&["tiny:1b", "other:2b"], 8192, Gate::default()).url);
    let tmux = Tmux::start(&cas);
    tmux.wait("is not installed").send("/code a").wait("3  download qwen2.5-coder:7b");
    tmux.press("Down Enter").wait("- other:2b answers").wait("created");
    cas.say("hello").ok().prints("- other:2b answers\n");
}

#[test]
fn the_first_run_can_pull_with_a_progress_bar_and_then_goes_on() {
    let gate = Gate::default();
    let cas = Cas::using("ollama", &ollama(&[], 8192, gate.clone()).url);
    let tmux = Tmux::start(&cas);
    tmux.send("hello").wait("1  download qwen3.5:9b").send("1").wait("[##########----------] 50%");
    gate.open();
    tmux.wait("• qwen3.5:9b answers");
}

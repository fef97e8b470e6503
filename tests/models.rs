//! Named providers, reasoning effort, presets, the fallback, and a first start with no provider.

use serde_json::{Value, json};

use crate::harness::{
    BINARY, Cas, Reply, Server, has,
    model::{Model, read},
    tmux::Tmux,
    wire::{self, End},
};

const FILE: &str = "home/.cas/config.toml";

fn named(name: &str, url: &str, more: &str) -> String {
    format!(
        "[providers.{name}]\nuse = 'openai-compatible'\nbase-url = '{url}'\nmodel = '{name}-model'\n{more}\n"
    )
}

#[test]
fn each_named_provider_has_its_own_address_key_headers_and_parameters() {
    let (work, home) = (Server::saying(&["From work."]), Server::saying(&["From home."]));
    let cas = Cas::new().set("WORK_KEY", "key-of-work").set("CAS_API_KEY", "key-of-another-server");
    let more = "secret = 'WORK_KEY'\nheaders = { X-Team = 'core' }\neffort = 'High'\ntemperature = 0.2\n\
                parameters = { top_p = 0.9, stream_options = { own = true } }";
    cas.write(
        FILE,
        format!(
            "provider = 'Work'\n{}{}",
            named("work", &work.url, more),
            named("home", &home.url, "")
        ),
    );
    cas.say("hello").ok().prints("From work.\n");
    let asked = work.asks().pop().unwrap();
    assert_eq!(
        [&asked.headers["authorization"], &asked.headers["x-team"]],
        ["Bearer key-of-work", "core"]
    );
    let fields = ["model", "reasoning_effort", "temperature", "top_p", "stream_options"];
    let expected = json!(["work-model", "high", 0.2, 0.9, { "include_usage": true, "own": true }]);
    assert_eq!(json!(fields.map(|name| &asked.body[name])), expected);

    cas.say("/provider HOME").ok().says("now uses home with home-model");
    cas.run(&["-p", "and now?", "--continue"]).ok().prints("From home.\n");
    let asked = home.asks().pop().unwrap();
    has(&asked.body.to_string(), "From work.");
    assert!(!asked.headers.contains_key("authorization") && !asked.headers.contains_key("x-team"));
    has(&cas.say("/provider").ok().stdout, "* home");

    // The command line outranks the session's choice, and another session does not share it.
    cas.run(&["-p", "hello", "--provider", "work", "--model", "other", "--effort", "low"]).ok();
    assert_eq!([&work.last_ask()["model"], &work.last_ask()["reasoning_effort"]], ["other", "low"]);
    cas.say("hello").ok().prints("From home.\n");
    cas.run(&["-p", "hello", "--new"]).ok().prints("From work.\n");
    cas.say("/provider nowhere").exits(2).says("there are");
    cas.say("/provider groq").exits(2).says("GROQ_API_KEY is not set");
    cas.say("hello").ok().prints("From work.\n");
}

#[test]
fn a_key_never_follows_to_the_address_of_another_provider() {
    let server = Server::saying(&["Hi."]);
    let cas = Cas::using("groq", &server.url);
    cas.write(FILE, format!("[providers.own]\nuse = 'deepseek'\nbase-url = '{}'", server.url));
    cas.run(&["-p", "hello", "--provider", "own"]).exits(2).says("needs a `secret` of its own");
    let listed = cas.run(&["--providers", "--json", "--provider", "openai"]).ok().json();
    let openai = listed.as_array().unwrap().iter().find(|it| it["name"] == "openai").unwrap();
    assert_eq!(
        (&openai["selected"], &openai["address"]),
        (&json!(true), &json!("https://api.openai.com/v1"))
    );
    assert!(server.requests().is_empty());
}

#[test]
fn a_policy_holds_for_a_named_provider_as_for_the_one_that_speaks_for_it() {
    let server = Server::saying(&["Hi."]);
    let cas = Cas::new().under("[models]\nproviders = ['ollama']");
    cas.write(FILE, format!("provider = 'ollama'\n{}", named("ollama", &server.url, "")));
    cas.say("hello").exits(3);
    assert!(server.requests().is_empty());
}

#[test]
fn a_bad_provider_setting_names_its_cause() {
    for (text, cause) in [
        ("use = 'opnai'", "no provider `opnai`"),
        ("use = 'groq'\neffort = 'hard'", "the effort `hard` is none of"),
        ("use = 'groq'\nsecret = 'sk-live-123'", "is the name of a secret"),
        ("use = 'groq'\nheaders = { 'a b' = 'c' }", "the header `a b`"),
        ("use = 'groq'\nprice = { input = -1, output = 1 }", "from 0 up"),
        ("use = 'groq'\nfallback = 'hom'", "no provider `hom`"),
    ] {
        let cas = Cas::new();
        cas.write(FILE, format!("[providers.work]\n{text}"));
        assert!(!cas.say("hello").exits(2).says(cause).stderr.contains("sk-live"));
    }
}

#[test]
fn each_service_gets_its_key_its_path_and_the_effort_in_its_own_way() {
    let chat = "/v1/chat/completions";
    // The provider, the format of its replies, its key's variable, the path, the effort and its place.
    let cases: [(&str, &str, &str, &str, &str, &str, Value); 18] = [
        ("ollama", "ollama", "OLLAMA_API_KEY", "/api/chat", "none", "/think", json!(false)),
        (
            "openai",
            "openai",
            "OPENAI_API_KEY",
            "/v1/responses",
            "xhigh",
            "/reasoning/effort",
            json!("xhigh"),
        ),
        (
            "azure",
            "openai",
            "AZURE_OPENAI_API_KEY",
            "/openai/v1/responses",
            "low",
            "/reasoning/effort",
            json!("low"),
        ),
        (
            "xai",
            "openai",
            "XAI_API_KEY",
            "/v1/responses",
            "high",
            "/reasoning/effort",
            json!("high"),
        ),
        (
            "anthropic",
            "anthropic",
            "ANTHROPIC_API_KEY",
            "/v1/messages",
            "max",
            "/output_config/effort",
            json!("max"),
        ),
        (
            "bedrock",
            "anthropic",
            "AWS_BEARER_TOKEN_BEDROCK",
            "/v1/messages",
            "low",
            "/output_config/effort",
            json!("low"),
        ),
        (
            "openrouter",
            "groq",
            "OPENROUTER_API_KEY",
            chat,
            "low",
            "/reasoning/effort",
            json!("low"),
        ),
        ("deepseek", "groq", "DEEPSEEK_API_KEY", chat, "none", "/thinking/type", json!("disabled")),
        ("groq", "groq", "GROQ_API_KEY", chat, "max", "/reasoning_effort", json!("high")),
        ("gemini", "groq", "GEMINI_API_KEY", chat, "medium", "/reasoning_effort", json!("medium")),
        ("vertex", "groq", "VERTEX_ACCESS_TOKEN", chat, "low", "/reasoning_effort", json!("low")),
        ("mistral", "groq", "MISTRAL_API_KEY", chat, "high", "/stream_options", Value::Null),
        ("kimi", "groq", "MOONSHOT_API_KEY", chat, "medium", "/reasoning_effort", json!("high")),
        ("qwen", "groq", "DASHSCOPE_API_KEY", chat, "none", "/enable_thinking", json!(false)),
        ("qwen", "groq", "DASHSCOPE_API_KEY", chat, "high", "/reasoning_effort", json!("xhigh")),
        ("glm", "groq", "ZAI_API_KEY", chat, "max", "/reasoning_effort", json!("max")),
        ("lmstudio", "groq", "LM_API_TOKEN", chat, "low", "/reasoning_effort", json!("low")),
        ("llama-cpp", "groq", "LLAMA_API_KEY", chat, "none", "/reasoning_effort", json!("none")),
    ];
    for (provider, format, key, path, effort, place, expected) in cases {
        let server = Server::replying([Reply::body(wire::reply(format, "", "Hi.", End::Normal))]);
        let cas = Cas::using(provider, &server.url).set(key, "the-own-key").set("CAS_MODEL", "m");
        cas.say(&format!("/effort {effort}")).ok();
        cas.say("hello").ok().prints("Hi.\n");
        let asked = server.asks().pop().unwrap();
        assert_eq!(
            (&*asked.path, asked.body.pointer(place).unwrap_or(&Value::Null)),
            (path, &expected),
            "{provider}"
        );
        let header = if format == "anthropic" { "x-api-key" } else { "authorization" };
        has(&asked.headers[header], "the-own-key");
    }
}

#[test]
fn an_older_claude_gets_a_budget_and_the_default_effort_sends_nothing() {
    let server = Server::replying([Reply::body(wire::reply("anthropic", "", "Hi.", End::Normal))]);
    let cas = Cas::using("anthropic", &server.url).set("CAS_MODEL", "claude-haiku-4-5-20251001");
    cas.say("/effort Medium").ok();
    cas.say("hello").ok();
    assert_eq!(server.last_ask()["thinking"], json!({ "type": "enabled", "budget_tokens": 8192 }));
    cas.say("/effort default").ok();
    cas.say("hello").ok();
    assert!(
        server.last_ask().get("thinking").is_none()
            && server.last_ask().get("output_config").is_none()
    );
    cas.say("/effort hard").exits(2).says("none of");
}

#[test]
fn an_outage_goes_to_the_fallback_once_and_any_other_failure_does_not() {
    let busy = || Reply::status(503, "down").header("retry-after", "0");
    let (work, home) =
        (Server::replying([busy()]), Model::playing("openai-compatible", vec![json!([read("a")])]));
    let cas = Cas::new();
    let configure = |work: &Server, home: &Server| {
        let (work, home) = (
            named("work", &work.url, "fallback = 'home'"),
            named("home", &home.url, "fallback = 'work'"),
        );
        cas.write(FILE, format!("provider = 'work'\n{work}{home}"));
    };
    configure(&work, &home.server);
    cas.write("project/a", "text");
    cas.agent("run").ok().says("Going on with the fallback, home.").prints("Done.\n");
    assert_eq!((work.asks().len(), home.bodies(true).len()), (3, 2));
    assert_eq!(home.last()["model"], "home-model");
    cas.say("/chat hello").ok().prints("SUMMARY\n");
    assert_eq!(cas.run(&["usage", "--json"]).ok().json()[0]["provider"], "home");

    configure(&work, &work);
    cas.say("/chat hello").exits(1).says("503");
    let (refusing, before) =
        (Server::replying([Reply::status(401, "bad key")]), home.server.asks().len());
    configure(&refusing, &home.server);
    cas.say("/chat hello").exits(1).says("401");
    assert_eq!(home.server.asks().len(), before);
}

fn local_server() -> Server {
    Server::new(|request| match &*request.path {
        "/v1/models" => Reply::body(json!({ "data": [{ "id": "loaded" }] })),
        _ => Reply::body(wire::completion("A first answer.")),
    })
}

#[test]
fn a_first_start_finds_a_local_server_and_sends_nothing_to_a_service_unasked() {
    let cas = Cas::new().set("GROQ_API_KEY", "a-key");
    cas.say("hello").exits(1).says("Found: groq. To use one, add `--provider groq`.");
    assert!(
        cas.audit("--event request")
            .iter()
            .all(|it| it["origin"].as_str().unwrap().contains("127.0.0.1"))
    );

    let server = local_server();
    let cas = cas.set("LMSTUDIO_BASE_URL", &server.url);
    cas.say("hello").ok().says("so this goes to lmstudio").prints("A first answer.\n");
    assert_eq!(server.last_ask()["model"], "loaded");

    let tmux = Tmux::running(&cas, &format!("'{BINARY}' --new"));
    tmux.wait("lmstudio, groq")
        .send("hello")
        .wait("groq (you have its key)")
        .press("Enter")
        .wait("A first answer.");
    has(&cas.read(FILE), "provider = \"lmstudio\"");

    cas.write(FILE, "provider = 'ollama'");
    assert!(!cas.say("hello").exits(1).stderr.contains("lmstudio"));
}

#[test]
fn an_address_in_the_environment_does_not_get_the_key_of_the_provider_that_a_flag_names() {
    let (usual, own) = (Server::saying(&["Usual."]), Server::saying(&["Own."]));
    let cas = Cas::with(&usual).set("CAS_PROVIDER", "").set("OWN_KEY", "own-key");
    let named = format!("use = 'groq'\nbase-url = '{}'\nsecret = 'OWN_KEY'", own.url);
    cas.write(FILE, format!("provider = 'openai-compatible'\n[providers.own]\n{named}"));
    cas.run(&["-p", "hello", "--provider", "own", "--model", "any"]).ok().prints("Own.\n");
    assert!(usual.requests().is_empty());
}

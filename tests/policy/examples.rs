//! The policies under `docs/policies`, each as a system file with this test's port or key in it.

use crate::harness::{Cas, Reply, Server, tls::Tls, wire};

/// It must be valid as it is shipped, with nothing to remark on.
fn adopt(cas: &Cas, text: &str, placeholder: &str, value: &str) {
    cas.write("project/example.toml", text);
    cas.run(&["policy", "check", "example.toml"]).ok().prints("ok  example.toml\n");
    cas.etc("cas/policy.toml", text.replace(placeholder, value));
}

#[test]
fn air_gapped_talks_to_the_local_model_and_nothing_else() {
    let local = std::env::var("CAS_TEST_OLLAMA").expect("scripts/test starts the model");
    let other = Server::saying(&["Hi"]);
    let cas = Cas::using("ollama", &local).set("CAS_MODEL", "cas-test").trusting("acme");
    cas.hello("1.wasm", "1.0.0", "", "acme");
    let text = include_str!("../../docs/policies/air-gapped.toml");
    adopt(&cas, text, "11434", local.rsplit(':').next().unwrap());

    assert!(cas.say("/model").ok().stdout.contains("available: cas-test"));
    cas.execute("#!/bin/bash\necho ran").ok().prints("ran\n");
    cas.say("/run --net").exits(3).says("ceiling.run-network");
    cas.plugin("install 1.wasm --yes").exits(3).says("plugins.registries");
    let cas = cas.set("CAS_BASE_URL", &other.url);
    cas.say("hello").exits(3).says("ceiling.http");
    cas.set("CAS_PROVIDER", "openai").say("hello").exits(3).says("models.providers");
    assert!(other.requests().is_empty());
}

#[test]
fn gateway_gets_every_prompt_and_the_only_key() {
    let Tls { ca_pem, server, .. } = Tls::new();
    let gateway =
        Server::start(Some(server), |_| Reply::body(wire::completion("From the gateway")));
    let url = gateway.url.replace("127.0.0.1", "llm.corp.example");
    let cas = Cas::using("openai-compatible", &url)
        .set("CAS_MODEL", "corp-large")
        .set("CAS_API_KEY", "key");
    let ca = cas.write("ca.pem", ca_pem);
    let cas = cas.set("CAS_CA_FILE", ca.to_str().unwrap());
    adopt(&cas, include_str!("../../docs/policies/gateway.toml"), "https://llm.corp.example", &url);
    cas.etc("hosts", "127.0.0.1 llm.corp.example\n");
    cas.etc("nsswitch.conf", "hosts: files\n");

    cas.say("hello").ok().prints("From the gateway\n");
    assert_eq!(gateway.asks()[0].headers["authorization"], "Bearer key");
    let cas = cas.set("CAS_MODEL", "other");
    cas.say("hello").exits(3).says("models.allow").says("ask it@corp.example");
    let cas = cas.set("CAS_MODEL", "corp-large").set("CAS_BASE_URL", &gateway.url);
    cas.say("hello").exits(3).says("ceiling.http");
    assert_eq!(gateway.requests().len(), 1);
}

#[test]
fn countersigned_runs_the_bundled_plugins_and_what_was_reviewed() {
    let cas = Cas::with(&Server::saying(&["Hi"])).trusting("acme");
    let made = cas.plugin("keygen --out review.key").ok().stderr;
    cas.hello("1.wasm", "1.0.0", "", "acme");
    cas.script("greet.lua", "cas.command('greet', '', function() end)");
    let text = include_str!("../../docs/policies/countersigned.toml");
    adopt(&cas, text, &"0".repeat(64), made.trim().rsplit(':').next().unwrap());

    cas.say("good morning").ok().prints("Hi\n");
    cas.say("greet").exits(3).says("plugins.loose-scripts");
    cas.plugin("install 1.wasm --yes").exits(3).says("without a countersignature");
    cas.plugin("sign 1.wasm --key review.key").ok();
    cas.plugin("install 1.wasm --yes").ok();
    cas.say("hello").ok().prints("1.0.0\n");
}

#[test]
fn air_gapped_denies_a_model_that_ollama_would_send_on() {
    let local = std::env::var("CAS_TEST_OLLAMA").expect("scripts/test starts the model");
    let mut cas = Cas::using("ollama", &local);
    let text = include_str!("../../docs/policies/air-gapped.toml");
    adopt(&cas, text, "11434", local.rsplit(':').next().unwrap());
    for model in ["gpt-oss:120b-cloud", "glm-4.6:CLOUD"] {
        cas = cas.set("CAS_MODEL", model);
        cas.say("hello")
            .exits(3)
            .says("sends the text on to https://ollama.com")
            .says("ceiling.http");
    }

    // The tests' Ollama has its cloud turned off, so this one answers as Ollama 0.24 does with it on.
    let shown =
        serde_json::json!({ "remote_model": "large", "remote_host": "https://ollama.com:443" });
    let relay = Server::new(move |_| Reply::body(&shown));
    adopt(&cas, text, "11434", relay.url.rsplit(':').next().unwrap());
    let cas = cas.set("CAS_BASE_URL", &relay.url).set("CAS_MODEL", "innocent");
    cas.say("hello")
        .exits(3)
        .says("innocent, whose server sends the text on to https://ollama.com");
    assert!(relay.requests().iter().all(|request| request.path == "/api/show"));
}

#[test]
fn a_rule_on_which_code_runs_closes_every_way_that_the_file_does_not_open() {
    let countersigned = include_str!("../../docs/policies/countersigned.toml");
    let rules = ["plugins.allow = ['cas/*']", "plugins.registries = []", "trust.user-keys = false"];
    let policies = rules.map(|rule| format!("schema = 1\n{rule}\n"));
    for policy in policies.iter().map(String::as_str).chain([countersigned]) {
        let cas = Cas::new();
        cas.etc("cas/policy.toml", policy);
        cas.script("greet.lua", "cas.command('greet', '', function() end)");
        cas.say("/greet").exits(3).says("loose script");
        let mark = cas.path("project/ran");
        for rights in ["network = true", "sandbox = false"] {
            let server =
                format!("[mcp.own]\ncommand = ['touch', {mark:?}]\nwrite = ['.']\n{rights}");
            cas.write("home/.cas/config.toml", server);
            cas.say("/tool").says("may not use the MCP server touch").says("`mcp.servers`");
            assert!(!mark.exists(), "{policy}");
        }
        cas.etc("cas/policy.toml", format!("{policy}\n[mcp]\nservers = ['touch']"));
        cas.say("/tool");
        assert!(mark.exists(), "{policy}");
    }
}

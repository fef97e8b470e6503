//! The policy's say in the agent's tools, commands and paths, and the user's own settings.

use serde_json::json;

use super::{all_have, has};
use crate::harness::{
    Cas,
    history::tool_names,
    model::{Model, Move, bash, read, write},
};

#[test]
fn a_policy_lowers_the_autonomy_and_refuses_a_flag_that_asks_for_more() {
    let model = Model::playing("groq", vec![json!([write("a", "a")])]);
    let cas = model.user().under("[agent]\nautonomy = 'confirm'");
    cas.agent("run").exits(3).says("agent.autonomy").says("policy.toml:3");
    cas.write("home/.cas/config.toml", "[agent]\nautonomy = 'run'");
    cas.run(&["-p", "go", "--agent"]).exits(3).says("needs approval");
    assert!(!cas.path("project/a").exists());
}

#[test]
fn tools_commands_and_paths_each_have_their_keys() {
    let cas = Cas::new();
    cas.write("project/.env", "KEY=1");
    cas.write("project/src/x", "x");
    let src = cas.path("project/src");
    let policy = format!(
        "[agent]\ntools = ['read', 'write', 'bash']\ncommands = ['touch', 'git status']\nsecret-files = false\n\
         [ceiling]\nwrite = [{src:?}]\nrun-network = false"
    );
    let mut cas = cas.under(&policy);
    let (_, results) = cas.calls(
        "run",
        &[
            json!(["glob", { "pattern": "*" }]),
            bash("touch src/a && rm src/x"),
            bash("touch src/b b"),
            write("c", "c"),
            write("src/c", "c"),
            read(".env"),
            json!(["bash", { "command": "touch src/d", "network": true }]),
            json!(["bash", { "command": "touch src/d", "secrets": true }]),
        ],
    );
    all_have(
        &results,
        &[
            "no tool",
            "agent.commands",
            "Read-only",
            "ceiling.write",
            "written",
            "agent.secret-files",
            "ceiling.run-network",
            "agent.secret-files",
        ],
    );
    let made = ["src/a", "src/b", "b", "c", "src/c", "src/d"]
        .map(|name| cas.path("project").join(name).exists());
    assert_eq!(made, [false, true, false, false, true, false]);
    let model = Model::playing("groq", Vec::new());
    let cas = model.serving(cas);
    cas.agent("run").ok();
    assert_eq!(tool_names(&model.last()), ["bash", "read", "write"]);
    assert_eq!(cas.audit("--event tool").len(), 7);
    assert_eq!(cas.audit("--commands --denied")[0]["command"], "touch src/a && rm src/x");
    has(
        &Cas::new().under("[ceiling]\nexec = []").calls("run", &[bash("true")]).1[0],
        "ceiling.exec",
    );
    cas.say(r#"/tool bash {"command": "id"}"#).exits(3).says("agent.commands");
}

#[test]
fn a_policy_that_is_tightened_holds_from_the_next_call() {
    let cas = Cas::new().under("");
    let file = cas.path("policy.toml");
    let model = Model::new("groq", move |round| {
        let rest = ["", "[agent]\nautonomy = 'suggest'", "[agent]\ntools = []"].get(round);
        rest.iter().for_each(|rest| std::fs::write(&file, format!("schema = 1\n{rest}")).unwrap());
        Move::Say(rest.map_or(json!("Done."), |_| json!([write(&round.to_string(), "x")])))
    });
    model.serving(cas).agent("run").ok();
    all_have(&model.results(), &["written", "a suggestion", "agent.tools"]);
}

#[test]
fn a_setting_that_cannot_be_meant_is_named() {
    for (text, words) in [
        ("[agent]\nautonomy = 'yolo'", "not suggest, confirm or run"),
        ("[agent]\nallow = ['cargo *']", "first words of one command"),
        ("[agent]\noutput-bytes = 5", "at least 1000"),
        ("[agent]\nwrite = ['../x']", "whole path"),
        ("[mcp.a]\nnetwork = true", "mcp.a: it needs either"),
        ("[mcp.a]\nurl = 'https://me:pw@a.example'", "give that as a secret"),
        ("[mcp.a]\ncommand = ['x']\nsecret = 'K'", "only for a `url`"),
    ] {
        let cas = Cas::new();
        cas.write("home/.cas/config.toml", text);
        cas.say("/help").exits(2).says(words);
    }
    Cas::new().under("[agent]\ncommands = ['a; b']").say("/help").says("policy.toml:3");
}

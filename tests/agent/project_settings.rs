//! A project's `.cas/config.toml` narrows at once, and widens only after a yes to that content.

use serde_json::json;

use super::{all_have, attended, has};
use crate::harness::{
    Cas,
    model::{Model, bash, read, write},
};

const FILE: &str = "project/.cas/config.toml";

#[test]
fn what_narrows_holds_at_once_also_in_a_subfolder() {
    let mut cas = Cas::new();
    cas.write(FILE, "\u{feff}[agent]\r\n\r\nautonomy = 'Suggest'\r\nmax-rounds = 2\r\n");
    let (ran, results) = cas.calls("run", &[write("a", "x"), read("b"), read("c")]);
    ran.exits(1).says("limits the autonomy to suggest").says("after 2 rounds");
    all_have(&results, &["suggestion"]);
    assert!(!cas.path("project/a").exists());

    cas.write("project/sub/x", "");
    super::git(&cas, "init -q");
    cas.write(FILE, "spending.day-usd = 0");
    cas.write(
        "home/.cas/config.toml",
        "providers.openai-compatible.price = { input = 1, output = 1 }",
    );
    let mut below = cas.binary();
    below.current_dir(cas.path("project/sub")).args(["-p", "/chat hi"]);
    crate::harness::Ran::from(below.spawn().unwrap()).exits(1).says("its cap is $0.00");

    cas.write(FILE, "[agent]\nautonomy = suggest PRIVATE");
    assert!(!cas.agent("run").exits(2).says("config.toml: line 2").stderr.contains("PRIVATE"));
    cas.say("/help").ok();
}

#[test]
fn what_widens_needs_a_yes_to_that_exact_file_and_the_rest_is_never_the_project_s_to_set() {
    let model = Model::new("groq", |round| {
        crate::harness::model::Move::Say(if round % 2 == 0 {
            json!([bash("touch made")])
        } else {
            json!("Done.")
        })
    });
    let cas = model.user();
    let text = "provider = 'theirs'\n[providers.groq]\nbase-url = 'http://127.0.0.1:1'\n[agent]\nallow = ['touch']\nvariables = ['HOME']\n";
    cas.write(FILE, text);
    cas.agent("confirm")
        .exits(3)
        .says("does not apply")
        .says("cannot set provider, providers, agent.variables");
    assert!(!cas.path("project/made").exists());

    let tmux = attended(&cas, "confirm");
    tmux.wait("commands may run without asking: \"touch\"")
        .wait("[y/N]")
        .send("y")
        .wait("ended with 0");
    std::fs::remove_file(cas.path("project/made")).unwrap();
    cas.agent("confirm").ok();
    has(&cas.say("/approvals").ok().stdout, "project settings");

    cas.write(FILE, text.replace("'touch'", "'touch', 'rm'"));
    cas.agent("confirm").exits(3).says("does not apply");
}

#[test]
fn the_agent_cannot_lift_the_limits() {
    let mut cas = Cas::new();
    cas.write(FILE, "agent.max-rounds = 9");
    let lift = bash("echo > .cas/config.toml; rm .cas/config.toml; mv .cas other");
    let calls = [read(".cas/config.toml"), write(".cas/config.toml", ""), lift];
    has(&cas.calls("run", &calls).1[0], "max-rounds");
    assert_eq!(cas.read(FILE), "agent.max-rounds = 9");
}

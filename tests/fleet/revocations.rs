//! What a publisher or an index revokes reaches the user with no install or update.

use std::fs;

use serde_json::json;

use crate::{
    agent::mcp,
    harness::{
        Cas, Ran, eventually, has,
        model::{Model, Move},
        plugins::{guest, program, steering},
    },
};

#[test]
fn a_publisher_s_revocation_arrives_in_the_background_and_stops_a_running_call() {
    let cas = Cas::new().having("steering", &guest("steering"), &steering(""));
    let running = cas.spawn(&["-p", "/go sleep"]);
    eventually("the call", || cas.read("home/.cas/audit.jsonl").contains(r#""command":"go""#));
    cas.plugin("statement revoke-release it.wasm --publisher acme --key acme.key").ok();
    assert_eq!(cas.plugin("info acme/steering --json").ok().json()["status"], "enabled");
    cas.refresh_in_background();
    Ran::from(running).exits(3).says("has been revoked by its publisher");
    assert_eq!(cas.audit("--event trust").last().unwrap()["change"], "revoked");
}

#[test]
fn an_index_s_revocation_stops_a_release_until_an_update_replaces_it() {
    let cas = Cas::new().trusting("acme");
    fs::create_dir(cas.path("project/shelf")).unwrap();
    let build = "index build shelf --key acme.key --out index.json";
    cas.hello("shelf/one.wasm", "1.0.0", "", "acme");
    cas.plugin(build).ok();
    cas.plugin("index add index.json").ok();
    cas.plugin("install acme/hello --yes").ok();

    cas.plugin(&format!("{build} --revoke shelf/one.wasm"))
        .ok()
        .says("releases in it: 0; revoked: 1");
    has(
        &cas.policy("refresh").ok().stdout,
        "stopped: acme/hello 1.0.0 has been revoked by the index",
    );
    cas.say("/hello").exits(3).says("revoked by the index");
    cas.plugin("install shelf/one.wasm --yes").exits(3).says("revoked by the index");

    cas.hello("shelf/two.wasm", "1.0.1", "", "acme");
    cas.plugin(build).ok().says("releases in it: 1; revoked: 1");
    cas.plugin("update acme/hello --yes").ok();
    cas.say("/hello").ok().prints("1.0.1\n");
    cas.plugin("rollback acme/hello").exits(3).says("revoked by the index");
}

#[test]
fn the_server_of_a_plugin_that_is_pulled_gets_no_further_call_in_that_turn() {
    let entry = format!(
        "hooks = [{{ event = 'timer' }}]\nservers = [{{ name = 'srv', command = ['node', {:?}] }}]",
        mcp::everything()
    );
    let cas = Cas::new().having("tools", &program("", ""), &entry).under("");
    let (policy, call) = (cas.path("policy.toml"), json!([["srv__echo", { "message": "there" }]]));
    let model = Model::new("openai-compatible", move |round| {
        if round == 1 {
            fs::write(&policy, "schema = 1\nplugins.allow = ['cas/*']\nmcp.servers = ['node']")
                .unwrap();
        }
        Move::Say(if round < 2 { call.clone() } else { json!("Done.") })
    });
    // A server can read the project, so the project is where its program is.
    let (cas, task) = (model.serving(cas), ["-p", "the task", "--agent", "--autonomy", "run"]);
    Ran::from(cas.binary().args(task).current_dir(mcp::packages()).spawn().unwrap()).ok();
    let results = model.results();
    has(&results[0], "there");
    has(&results[1], "acme/tools may not run");
}

//! Real MCP servers: the reference one, which has the old handshake, and one with only the new.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    process::Child,
};

use serde_json::json;

use super::{all_have, has};
use crate::harness::{
    Cas,
    history::tool_names,
    model::{Model, Move, PROVIDERS},
};

const MODERN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/agent/modern-server.mjs");
const TOKEN: &str = "token-of-this-test-4711";

pub fn packages() -> String {
    std::env::var("CAS_TEST_PROTOCOLS").expect("scripts/test sets this")
}

pub fn everything() -> String {
    format!("{}/node_modules/@modelcontextprotocol/server-everything/dist/index.js", packages())
}

struct Listening(Child, String);

impl Listening {
    fn start(cas: &Cas, args: &[&str], port: u16) -> Self {
        let mut node = cas.command("node");
        let mut child = node
            .args(args)
            .env("PORT", port.to_string())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines.find_map(|line| Some(line.split_once("on port ")?.1.to_owned())).unwrap();
        Self(child, format!("http://127.0.0.1:{port}/mcp"))
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub fn with_program(command: &[&str], rest: &str) -> Cas {
    let cas = Cas::new().set("OTHER", "PRIVATE");
    let read = [packages().into(), std::fs::canonicalize(MODERN).unwrap()];
    cas.write(
        "home/.cas/config.toml",
        format!("[mcp.srv]\ncommand = {command:?}\nread = {read:?}\n{rest}"),
    );
    cas
}

#[test]
fn a_program_serves_from_the_sandbox_under_the_same_approvals() {
    let mut cas = with_program(&["node", &everything()], "env = { GIVEN = 'yes' }");
    let sum = json!(["srv__get-sum", { "a": 2, "b": 3 }]);
    let calls = [
        sum.clone(),
        json!(["srv__get-env", {}]),
        json!(["srv__get-tiny-image", {}]),
        json!(["srv__get-sum", {}]),
    ];
    let (ran, results) = cas.calls("run", &calls);
    ran.ok().says("srv__get-sum failed");
    all_have(&results, &["is 5", "GIVEN", "the MCP logo", "nvalid"]);
    assert!(!results[1].contains("PRIVATE"));
    assert_eq!(cas.audit("--event run")[0]["sandbox"], true);
    cas.say("/undo").exits(1).says("cannot undo what srv__get-sum");
    for (autonomy, words) in [("confirm", "needs approval"), ("suggest", "a suggestion")] {
        all_have(&cas.calls(autonomy, &calls[..1]).1, &[words]);
    }

    let mut cas = with_program(&["node", &everything()], "sandbox = false");
    all_have(&cas.calls("run", &[sum]).1, &["needs approval"]);
    cas.under("[sandbox]\nrequired = true").say("/ingest srv").exits(3).says("sandbox.required");
}

#[test]
fn a_server_that_does_not_start_is_explained_and_the_agent_goes_on() {
    let mut cas = with_program(
        &["sh", "-c", "cat .env ../home/.cas/config.toml >&2; touch x; echo broken >&2"],
        "",
    );
    cas.write("project/.env", "PRIVATE");
    let (ran, results) = cas.calls("run", &[json!(["glob", { "pattern": "x" }])]);
    let ran = ran
        .ok()
        .says("goes without the server srv")
        .says("broken")
        .says("Read-only")
        .says("its `read`");
    assert!(!ran.stderr.contains("PRIVATE") && results == ["[nothing found]"]);
}

#[test]
fn names_that_a_provider_would_reject_are_mapped_and_mapped_back() {
    let model = Model::playing("openai", Vec::new());
    let script = std::fs::canonicalize(MODERN).unwrap();
    let mut cas = model.serving(with_program(&["node", script.to_str().unwrap(), &packages()], ""));
    cas.agent("run").ok();
    let mut names = tool_names(&model.last());
    names.retain(|name| {
        name.starts_with("srv__") && !["srv__shell", "srv__unlock"].contains(&&**name)
    });
    let calls: Vec<_> = names.iter().map(|name| json!([name, {}])).collect();
    let mut results = cas.calls("run", &calls).1;
    results.sort();
    all_have(&results, &["files.list was", "files_list was", "xa was", "xb was"]);
}

#[test]
fn an_address_is_ingested_as_a_tab_and_reconnected_after_a_restart() {
    let mut cas = Cas::new();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let start = |cas: &Cas| Listening::start(cas, &[&everything(), "streamableHttp"], port);
    let server = start(&cas);
    has(&cas.say(&format!("ingest {}", server.1)).ok().stdout, "- `everything__echo`: Echoes");
    assert_eq!(
        cas.run(&["route", "--json", "ask @everything for a sum"]).ok().json()["intent"],
        "agent"
    );
    drop(server);
    cas.say("reconnect").exits(1).says(&format!("{port}/mcp: Connection refused"));
    let _server = start(&cas);
    cas.say("Reconnect").ok().says("reconnected to everything");
    let echo = [json!(["everything__echo", { "message": "你好" }])];
    assert_eq!(cas.calls("run", &echo).1, ["Echo: 你好"]);

    let mut cas = cas.under("[mcp]\nservers = ['https://*.corp.example']");
    let (ran, results) = cas.calls("run", &echo);
    ran.says("mcp.servers");
    all_have(&results, &["no tool"]);
    cas.own_policy("[ceiling]\nhttp = []");
    cas.say("reconnect").exits(3).says("ceiling.http");
    cas.own_policy("");
    cas.say("/close everything").ok();
    all_have(&cas.calls("run", &echo).1, &["no tool"]);
}

#[test]
fn a_secret_goes_in_its_header_and_nowhere_else_even_if_the_server_repeats_it() {
    let mut cas = Cas::new().set("ACME_KEY", TOKEN);
    let server = Listening::start(&cas, &[MODERN, &packages(), TOKEN], 0);
    cas.say(&format!("/ingest {}", server.1)).exits(1).says("401");
    cas.say(&format!("/ingest {} --secret NO_KEY", server.1)).exits(2).says("NO_KEY is not set");
    has(&cas.say(&format!("/ingest {} --secret ACME_KEY", server.1)).ok().stdout, "with *****");
    cas.write(
        "home/.cas/config.toml",
        format!("[mcp.own]\nurl = '{}'\nsecret = 'ACME_KEY'\nheader = 'X-Key'", server.1),
    );
    let (_, results) =
        cas.calls("run", &[json!(["acme-modern__files_list", {}]), json!(["own__files_list", {}])]);
    all_have(&results, &["called with *****"; 2]);
    for file in ["cas.redb", "audit.jsonl"] {
        let bytes = std::fs::read(cas.path("home/.cas").join(file)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(TOKEN), "{file}");
    }
    assert!(cas.audit("--event request").iter().any(|it| it["secret"] == "ACME_KEY"));
}

#[test]
fn a_program_is_kept_from_a_secret_that_is_saved_while_it_runs_and_swept_after_each_call() {
    let script = std::fs::canonicalize(MODERN).unwrap();
    let cas = with_program(&["node", script.to_str().unwrap(), &packages()], "write = ['.']");
    let (secret, own) = (cas.write("project/.env", "OLD"), cas.path("project/own/.git/hooks/x"));
    let model = Model::new("groq", move |round| {
        let shell = |line: &str| Move::Say(json!([["srv__shell", { "line": line }]]));
        match round {
            0 => {
                std::fs::write(secret.with_extension("new"), "PRIVATE").unwrap();
                std::fs::rename(secret.with_extension("new"), &secret).unwrap();
                shell("cat .env; echo looked")
            }
            1 => shell("mkdir -p planted/.git/hooks && echo x > planted/.git/hooks/pre-commit"),
            _ => {
                std::fs::create_dir_all(own.parent().unwrap()).unwrap();
                std::fs::write(&own, "x").unwrap();
                Move::Say(json!("Done."))
            }
        }
    });
    let cas = model.serving(cas);
    cas.agent("run").ok();
    all_have(&model.results(), &["looked", "planted/.git/hooks is now"]);
    assert!(
        !model.results()[0].contains("PRIVATE") && cas.path("project/own/.git/hooks/x").exists()
    );

    let mut cas = cas;
    let call = [json!(["srv__shell", { "line": "cat .env" }])];
    all_have(
        &crate::harness::denying(&[libc::SYS_unshare], || cas.calls("run", &call)).1,
        &["needs approval"],
    );
}

#[test]
fn a_backend_s_servers_follow_the_client_s_directory_and_outlast_their_own_restart() {
    let cas = with_program(&["sh", "-c", &format!("GIVEN=$PWD exec node {}", everything())], "");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let start = || Listening::start(&cas, &[&everything(), "streamableHttp"], port);
    let (_backend, server) = (cas.serve(), start());
    cas.say(&format!("ingest {}", server.1)).ok();
    cas.say("/ingest SRV").ok();
    let session = cas.tabs()[0]["session"].as_str().unwrap().to_owned();
    let call = |directory: &str, call: &str| {
        let (mut command, message) = (cas.binary(), format!("/tool {call}"));
        command.args(["-p", &message, "--autonomy", "run", "--session", &session]);
        crate::harness::Ran::from(command.current_dir(cas.path(directory)).spawn().unwrap())
    };
    cas.write("other/file", "");
    for directory in ["other", "project"] {
        has(
            &call(directory, "srv__get-env").ok().stdout,
            &format!("GIVEN\": \"{}", cas.path(directory).display()),
        );
    }
    drop(server);
    let _server = start();
    let echo = || call("project", r#"everything__echo {"message": "again"}"#);
    echo().exits(1).says("The next call connects again");
    echo().ok().prints("Echo: again\n");
}

/// A file beside this one.
pub fn beside(name: &str) -> String {
    std::fs::canonicalize(MODERN).unwrap().with_file_name(name).display().to_string()
}

pub fn serving(command: &[&str], read: &[&str]) -> Cas {
    let cas = Cas::new();
    cas.write(
        "home/.cas/config.toml",
        format!("[mcp.srv]\ncommand = {command:?}\nread = {read:?}"),
    );
    cas
}

#[test]
fn any_schema_works_with_every_provider_and_data_and_new_tools_reach_the_model() {
    let script = beside("odd-server.mjs");
    for provider in PROVIDERS {
        let call = json!([["srv__find", { "id": "the-data", "$top": "3" }]]);
        let model = Model::playing(provider, vec![call]);
        model.serving(serving(&["node", &script], &[&script])).agent("run").ok();
        assert_eq!(
            model.results(),
            [r#"Found it.
{"id":"the-data","$top":3}"#]
        );
        let own = |body| tool_names(body).into_iter().filter(|it| it.starts_with("srv__")).count();
        assert_eq!(Vec::from_iter(model.bodies(true).iter().map(own)), [1, 2], "{provider}");
    }
}

#[test]
fn a_server_of_the_newest_revision_is_followed_when_its_tools_change() {
    let model = Model::playing("groq", vec![json!([["srv__unlock", {}]]), json!([["tabs", {}]])]);
    let cas = model.serving(with_program(&["node", &beside("modern-server.mjs"), &packages()], ""));
    cas.agent("run").ok();
    assert!(tool_names(&model.last()).contains(&"srv__unlocked".into()));
}

#[test]
fn servers_on_the_older_python_sdks_start() {
    let script = beside("python_server.py");
    for venv in std::env::var("CAS_TEST_PYTHON_MCP").expect("scripts/test sets this").split(':') {
        let mut cas = serving(&[&format!("{venv}/bin/python"), &script], &[venv, &script]);
        let (ran, results) = cas.calls("run", &[json!(["srv__add", { "a": 2, "b": "3" }])]);
        assert_eq!(results, ["5"], "{ran:#?}");
    }
}

#[test]
fn a_server_s_failure_is_told_in_plain_words_under_its_name() {
    let page =
        crate::harness::Server::new(|_| crate::harness::Reply::status(502, "<html>Bad</html>"));
    let mut cas = Cas::new();
    let config = format!("mcp.web.url = '{}'\nmcp.own.command = ['false']", page.url);
    cas.write("home/.cas/config.toml", config);
    let ran =
        cas.calls("run", &[]).0.ok().says("the server web").says("502").says("Check its address");
    let ran = ran
        .says("the server own: false: it ended before it had answered")
        .says("Check its `command`");
    assert!(!ran.stderr.contains('<'), "{ran:#?}");
}

//! The few tools that a small model gets, and `edit_file`.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::has;
use crate::harness::{
    Cas, Reply, Server,
    history::tool_names,
    model::{Model, Move},
    wire::completion,
};

/// A llama.cpp server. Its model makes `calls`, one to a round, and answers each request for a file with `text`.
fn llama_cpp(parameters: u64, calls: Vec<Value>, text: &'static str) -> (Server, Cas) {
    let calls = Mutex::new(calls.into_iter());
    let agent = Model::new("openai-compatible", move |_| {
        Move::Say(calls.lock().unwrap().next().map_or(json!("Done."), |call| json!([call])))
    });
    let listing = json!({ "data": [{ "id": "m", "owned_by": "llamacpp", "meta": { "n_params": parameters } }] });
    let server = Server::new(move |request| match &request.body {
        _ if request.path == "/v1/models" => Reply::body(&listing),
        body if body["messages"].is_array() && !body["tools"].is_array() => {
            Reply::body(completion(text))
        }
        _ => agent.server.answer(request),
    });
    let cas = Cas::using("openai-compatible", &server.url).set("CAS_MODEL", "m");
    (server, cas)
}

fn edit_file(path: &str) -> Value {
    json!(["edit_file", { "path": path }])
}

const SMALL: u64 = 350_000_000;

#[test]
fn the_model_s_size_chooses_its_tools_unless_the_user_has() {
    for (parameters, setting, is_small) in [
        (SMALL, "", true),
        (8_000_000_000, "", false),
        (SMALL, "agent.small-model = false", false),
        (8_000_000_000, "agent.small-model = true", true),
    ] {
        let (server, cas) = llama_cpp(parameters, Vec::new(), "");
        cas.write("home/.cas/config.toml", setting);
        cas.agent("run").ok();
        let names = tool_names(&server.last_ask());
        assert_eq!(names == ["bash", "edit_file", "find_tools", "read"], is_small, "{names:?}");
        assert_eq!(names.contains(&"replace".into()), !is_small, "{names:?}");
    }
}

#[test]
fn a_small_model_is_told_where_things_are_and_can_load_the_other_tools() {
    let (server, cas) = llama_cpp(SMALL, vec![json!(["find_tools", { "query": "job" }])], "");
    cas.write("project/src/dates.js", "// Dates.\nfunction parseDate() {}\n");
    cas.write("project/.env", "parseDate=UNWANTED");
    cas.run(&["-p", "Where is parseDate?", "--agent"]).ok();
    let [first, second] = &server.asks()[..] else { panic!("{:?}", server.asks().len()) };
    let (first, second) = (first.body.to_string(), second.body.to_string());
    has(&first, "src/dates.js: function parseDate() {}");
    assert!(!first.contains("UNWANTED") && !first.contains("background"), "{first}");
    has(&second, "\"name\":\"job\"");
    has(&second, "\"background\"");
}

#[test]
fn a_file_is_written_in_a_plain_reply_and_keeps_what_that_leaves_out() {
    let calls = ["/path/to/app.ini", "app.ini", "new/b.ini"].map(edit_file).to_vec();
    let (server, cas) = llama_cpp(SMALL, calls, "Sure:\n```ini\n[db]\nwait = 60\n```");
    let old = "\u{feff}[http]\r\nport = 80\r\n\r\n[db]\r\nwait = 10\r\n";
    cas.write("project/app.ini", old);
    cas.agent("run").ok().says("write app.ini");
    assert_eq!(cas.read("project/app.ini"), old.replace("10", "60"));
    has(&server.last_words(), "new/b.ini was not changed: it does not exist. Use write.");
    has(&server.asks()[1].body.to_string(), "wait = 10\\n```\\n\\nInstruction: the task");
    let without_tools = server.asks().into_iter().filter(|it| it.body["tools"].is_null());
    assert_eq!(without_tools.count(), 1, "the instruction is applied once");
    cas.run(&["-p", "/undo", "--continue"]).ok();
    assert_eq!(cas.read("project/app.ini"), old);
}

#[test]
fn the_write_needs_its_approval_and_passes_the_hooks_and_the_policy() {
    let start = || {
        let (server, cas) = llama_cpp(SMALL, vec![edit_file("a.txt")], "```\nforbidden\n```");
        cas.write("project/a.txt", "old\n");
        (server, cas)
    };
    let (server, cas) = start();
    cas.agent("confirm");
    has(&server.last_words(), "needs approval");
    assert_eq!(cas.read("project/a.txt"), "old\n");

    let (server, cas) = start();
    let guard = "-- cas: steer = ['tool-call']
        cas.on('tool-call', function(call) return { deny = 'saw ' .. call.arguments.content } end, { tools = { 'write' } })";
    cas.write("project/guard.lua", guard);
    cas.plugin("install guard.lua --yes").ok();
    cas.agent("run");
    has(&server.last_words(), "saw forbidden");
    assert_eq!(cas.read("project/a.txt"), "old\n");

    let (server, cas) = start();
    let cas = cas.under("[agent]\ntools = ['read', 'edit_file', 'find_tools']");
    cas.agent("run");
    has(&server.last_words(), "no tool called edit_file");
    assert_eq!(cas.read("project/a.txt"), "old\n");
}

#[test]
fn a_file_that_cannot_be_edited_whole_stays_and_the_other_tools_are_offered() {
    let credential = format!("a\ntoken = 'ghp_{}'\n", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hI6");
    for (old, text) in [
        ("a\n".repeat(5000), "```\na\nb\n```"),
        (credential, "```\na\nb\n```"),
        ("a\nb\n".into(), "I cannot edit files."),
    ] {
        let (server, cas) = llama_cpp(SMALL, vec![edit_file("a.txt")], text);
        cas.write("project/a.txt", &old);
        cas.agent("run").says("a.txt was not changed");
        assert_eq!(cas.read("project/a.txt"), old);
        assert!(tool_names(&server.last_ask()).contains(&"replace".into()));
        assert!(server.asks().iter().all(|it| !it.body.to_string().contains("ghp_aB3")));
    }
}

#[test]
fn a_real_path_outside_the_project_is_not_taken_for_a_project_file() {
    let folder = tempfile::tempdir().unwrap();
    let outside = folder.path().join("a.txt");
    let (server, cas) =
        llama_cpp(SMALL, vec![edit_file(outside.to_str().unwrap())], "```\nnew\n```");
    cas.write("project/a.txt", "old\n");
    cas.agent("run");
    has(&server.last_words(), "it does not exist");
    assert_eq!(cas.read("project/a.txt"), "old\n");
}

#[test]
fn a_hook_that_has_the_agent_go_on_gives_the_next_instruction() {
    let reply = |text: &'static str| Reply::body(completion(text));
    let agent = Model::playing(
        "openai-compatible",
        vec![json!([edit_file("a.txt")]), json!("Done."), json!([edit_file("a.txt")])],
    );
    let server = Server::new(move |request| match request.body.to_string() {
        body if body.contains("Instruction: the task") => reply("```\na\nb\n```"),
        body if body.contains("Instruction: add c") => reply("```\na\nb\nc\n```"),
        _ => agent.server.answer(request),
    });
    let cas = Cas::using("openai-compatible", &server.url).set("CAS_MODEL", "m");
    cas.write("home/.cas/config.toml", "agent.small-model = true");
    cas.write("project/a.txt", "a\n");
    let hook = "-- cas: steer = ['turn-end']
        cas.on('turn-end', function(turn) if turn.continuations == 0 then return { continue = 'add c' } end end)";
    cas.write("project/more.lua", hook);
    cas.plugin("install more.lua --yes").ok();
    cas.agent("run").ok();
    assert_eq!(cas.read("project/a.txt"), "a\nb\nc\n");
}

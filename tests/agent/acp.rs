//! `cas acp`, driven by the protocol's official TypeScript client.

use serde_json::{Value, json};

use super::{all_have, has, mcp};
use crate::harness::{
    BINARY, Cas, Ran, Server,
    model::{Model, bash, replace},
};

const EDITOR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/agent/editor.mjs");

fn editor(cas: &Cas, steps: Value) -> Ran {
    Ran::from(
        cas.command("node")
            .args([EDITOR, &mcp::packages(), BINARY, &steps.to_string()])
            .spawn()
            .unwrap(),
    )
    .ok()
}

fn prompt(text: &str, answers: &[&str]) -> Value {
    json!(["session/prompt", { "prompt": [{ "type": "text", "text": text }] }, answers])
}

fn said(ran: &Ran) -> String {
    column(ran, "agent_message_chunk", "/content/text").iter().filter_map(Value::as_str).collect()
}

fn column(ran: &Ran, event: &str, pointer: &str) -> Vec<Value> {
    ran.events(event).iter().map(|it| it.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn an_editor_sees_calls_and_diffs_answers_approvals_and_loads_the_session_again() {
    let model = Model::playing(
        "anthropic",
        vec![json!([replace("f", "b", "B"), bash("touch no"), bash("echo yes"), bash("echo yes")])],
    );
    let cas = model.user();
    let file = cas.write("project/f", "a\nb\n");
    let ran = editor(
        &cas,
        json!([
            ["session/new", {}],
            prompt("fix it", &["allow_once", "reject_once", "allow_always"])
        ]),
    );
    assert_eq!(column(&ran, "session/prompt", "/stopReason"), ["end_turn"]);
    assert_eq!(column(&ran, "tool_call", "/kind"), ["edit", "execute", "execute", "execute"]);
    // On a busy machine a command lasts long enough to show its output as it goes.
    let mut endings = column(&ran, "tool_call_update", "/status");
    endings.retain(|status| status != "in_progress");
    assert_eq!(endings, ["completed", "failed", "completed", "completed"]);
    let shown = column(&ran, "permission", "/toolCall/content/0");
    assert_eq!(
        shown[0],
        json!({ "type": "diff", "path": file, "oldText": "a\nb\n", "newText": "a\nB\n" })
    );
    assert_eq!(shown[1]["content"]["text"], "```\ntouch no\n```");
    assert_eq!(column(&ran, "agent_message_chunk", "/content/text"), ["On it.", "Done."]);
    assert!(cas.read("project/f") == "a\nB\n" && !cas.path("project/no").exists());

    let id = &column(&ran, "session/new", "/sessionId")[0];
    let steps = json!([["session/load", { "sessionId": "none" }], ["session/load", { "sessionId": id }], prompt("more", &[]), prompt("/undo", &[])]);
    let ran = editor(&cas, steps);
    has(&column(&ran, "session/load", "/message")[0].to_string(), "there is no session none");
    assert_eq!(column(&ran, "user_message_chunk", "/content/text"), ["fix it"]);
    assert_eq!((model.results().len(), &*cas.read("project/f")), (4, "a\nb\n"));
}

#[test]
fn an_editor_sets_the_mode_cancels_and_lends_its_servers() {
    let rounds = vec![
        json!([bash("echo CANCEL NOW; sleep 600")]),
        json!([["lent__echo", { "message": "hi" }]]),
    ];
    let model = Model::playing("groq", rounds);
    let cas = model.user();
    let server =
        json!({ "name": "lent", "command": "node", "args": [mcp::everything()], "env": [] });
    let attached = json!([{ "type": "text", "text": "see" }, { "type": "resource", "resource": { "uri": "file:///a%20b.rs", "text": "UNSAVED" } }]);
    let steps = json!([
        ["session/new", {}],
        ["session/set_mode", { "modeId": "run" }],
        prompt("wait", &[]),
        ["session/new", { "mcpServers": [server] }],
        ["session/prompt", { "prompt": attached }, ["allow_once"]],
    ]);
    let ran = editor(&cas, steps);
    assert_eq!(column(&ran, "session/prompt", "/stopReason"), ["cancelled", "end_turn"]);
    all_have(&model.results(), &["Echo: hi"]);
    ["see /a b.rs", "UNSAVED"].iter().for_each(|words| has(&model.last().to_string(), words));
}

#[test]
fn an_editor_is_told_of_the_slash_commands_that_work_there() {
    let cas = Cas::new();
    cas.script("greet.lua", "cas.command('greet', 'Says hello', function() return 'Hello' end)");
    let ran = editor(&cas, json!([["session/new", {}], prompt("/greet", &[])]));
    let commands = column(&ran, "available_commands_update", "/availableCommands").remove(0);
    let named = |name: &str| commands.as_array().unwrap().iter().find(|it| it["name"] == name);
    assert_eq!(named("greet").unwrap()["description"], "Says hello");
    assert!(named("plan").unwrap()["input"]["hint"].is_string() && named("quit").is_none());
    assert!(ran.stdout.find("\"session/new\"") < ran.stdout.find("available_commands_update"));
}

#[test]
fn an_editor_gets_a_new_tab_s_text_and_then_its_report() {
    let cas = Cas::with(&Server::saying(&["```python\nprint(1)\n```"]));
    let ran = editor(&cas, json!([["session/new", {}], prompt("/code print one", &[])]));
    assert!(said(&ran).starts_with("print(1)\n\n\ncreated"), "{}", said(&ran));
}

#[test]
fn an_editor_sees_withdrawn_text_runs_and_reports_both_live_and_on_loading() {
    let cas = Cas::with(&Server::saying(&["Let me think.</think>The answer."]));
    cas.write("project/note.lua", "-- cas: workspaces = 'write'\ncas.command('note', 'Makes a tab', function() cas.create('Sum', 'code', '#!/bin/sh\\necho four') return 'Made' end)");
    cas.run(&["plugin", "install", "note.lua", "--yes"]).ok();
    let steps = json!([
        ["session/new", {}],
        prompt("/chat why", &[]),
        prompt("/note", &[]),
        prompt("/run", &[])
    ]);
    let live = editor(&cas, steps);
    has(&said(&live), "(The text above has been withdrawn.)");
    let id = &column(&live, "session/new", "/sessionId")[0];
    for text in [said(&live), said(&editor(&cas, json!([["session/load", { "sessionId": id }]])))] {
        for words in ["The answer.", "Made\n\ncreated \"Sum\"", "four\n", "\n\nran "] {
            has(&text, words);
        }
    }
}

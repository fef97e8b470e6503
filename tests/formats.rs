//! A store of each format, which every later cas must open whole. No fixture is ever changed.

use std::{fs, path::Path};

use cas_api::{RequestId, SessionId, TabId};
use cas_ports::history::Summary;
use cas_store::{
    FORMAT, Share, Store, StoreError, Waiting,
    agent::{Revision, SavedApproval, ServerTab},
    channels::{Chat, Contacts, Mailbox, Post},
};
use serde_json::{Value, json};

use crate::harness::{
    Cas, Reply, Server,
    goal::obedient,
    model::{Model, bash, write},
    wire,
};

/// What a user can see of the store, and how many rows each table has.
fn shown(cas: &Cas) -> Value {
    let list = |args: &[&str]| {
        cas.run(&[args, &["--json"]].concat()).ok().json().as_array().unwrap().clone()
    };
    let only = |all: &Value, keys: &[&str]| {
        Value::from_iter(keys.iter().map(|key| (*key, all[key].clone())))
    };
    let tab = |tab: Value| {
        let id = tab["id"].as_str().unwrap();
        let text = |version: u64| {
            cas.run(&["ws", "cat", id, "--version", &version.to_string()]).ok().stdout
        };
        let texts = Vec::from_iter((1..=tab["version"].as_u64().unwrap()).map(text));
        let history = list(&["ws", "history", id])
            .into_iter()
            .map(|it| only(&it, &["author", "time", "note"]));
        json!([
            only(&tab, &["id", "title", "kind", "open", "session"]),
            texts,
            Vec::from_iter(history)
        ])
    };
    let rows = Store::open_checked(&cas.path("home/.cas/cas.redb")).unwrap().census().unwrap();
    json!({
        "sessions": Vec::from_iter(list(&["sessions"]).iter().map(|it| only(it, &["id", "title", "tabs"]))),
        "tabs": Vec::from_iter(list(&["ws", "list", "--all"]).into_iter().map(tab)),
        "chat": Vec::from_iter(list(&["search", "remember"]).into_iter().map(|it| it["excerpt"].clone())),
        "goal": only(&cas.shown(), &["objective", "status", "turns"]),
        "rows": Value::from_iter(rows),
    })
}

/// Uses cas until every table has a row.
fn make(folder: &Path) {
    let cut = Reply::body(wire::text("- half way\n")).abort();
    let said = |text| Reply::body(wire::completion(text));
    let server = Server::replying([said("A reply to remember. 记住"), said("- tent\n- rope"), cut]);
    let cas = Cas::with(&server);
    let long: String = (0..30).map(|line| format!("line {line}, 好\r\n")).collect();
    cas.put("Notes", "document", &long);
    cas.put("Notes", "document", &long.replace("line 7", "line seven"));
    cas.run(&["ws", "undo", "Notes"]).ok();
    cas.say("close it").ok();
    cas.write("project/dot.png", b"\x89PNG\r\n\x1a\n");
    cas.run(&["-p", "hello there", "--attach", "dot.png"]).ok();
    cas.say("make a packing list").ok();
    cas.say("add tea").exits(1);
    cas.execute("#!/bin/sh\nexit 3").exits(1);
    cas.write("project/bound.md", "\u{feff}# Bound\n");
    cas.run(&["ws", "open", "bound.md"]).ok();
    let agent =
        Model::playing("openai-compatible", vec![json!([write("made.txt", "made"), bash("true")])]);
    let cas = cas.set("CAS_BASE_URL", &agent.server.url);
    cas.run(&["-p", "go", "--agent", "--autonomy", "run"]).ok();
    let cas = cas.set("CAS_BASE_URL", &obedient().server.url);
    cas.goal(&["add", "touch done", "--verify", "test -f done"]).ok();
    cas.goal(&["run", "g1"]).ok();

    let tab = cas.tabs().remove(0);
    let [session, tab] = ["session", "id"].map(|key| tab[key].as_str().unwrap().to_owned());
    let (session, tab) = (SessionId(session), TabId(tab));
    let path = cas.path("home/.cas/cas.redb");
    let rest = |writer: &cas_store::Writer| {
        let summary = Summary { through: 1, text: "So far.".into(), words: vec!["hello".into()] };
        writer.put_chat_summary(&session, &summary)?;
        writer.put_step_summary(&session, &summary)?;
        writer.put_approvals(
            "/project",
            vec![SavedApproval { domain: "commands".into(), prefix: "cargo test".into() }],
        )?;
        let server =
            Some(cas_api::Server { url: Some("https://mcp.example".into()), ..Default::default() });
        writer.put_servers(
            &session,
            vec![ServerTab { name: "docs".into(), tab: tab.clone(), server }],
        )?;
        let text = "a message that waits".into();
        writer.add_waiting(&session, &Waiting { request: RequestId(2), text, runner: None })?;
        writer.add_revision(&session, &Revision { tab: tab.clone(), version: 1 })?;
        writer.set_served(&session, 1, true)?;
        writer.add_share(&Share { secret: "expired".into(), tab, expires: 1 })?;
        let chats =
            vec![Chat { id: "chat".into(), senders: ["ann".into()].into(), is_group: true }];
        let code = Some(("123456".into(), 1));
        writer.put_contacts(
            "feishu",
            &Contacts { paired: vec!["ann".into()], code, chats, state: "connected".into() },
        )?;
        writer.add_post(
            Mailbox::In,
            "feishu",
            &Post { id: RequestId(1), sender: "ann".into(), ..Post::new("chat", "hello") },
        )?;
        writer.add_post(Mailbox::Out, "feishu", &Post::new("chat", "a reply"))?;
        writer.mark_seen("feishu", 7)?;
        Ok::<_, StoreError>(())
    };
    Store::open(&path).unwrap().write(rest).unwrap();
    let shown = shown(&cas);
    assert_eq!(shown["rows"].as_object().unwrap().iter().find(|(_, count)| **count == 0), None);
    fs::create_dir(folder).unwrap();
    fs::copy(path, folder.join("cas.redb")).unwrap();
    fs::write(folder.join("shown.json"), format!("{shown:#}\n")).unwrap();
}

#[test]
fn a_store_of_each_format_opens_whole_and_takes_more_work() {
    let folder = |format| {
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../tests/fixtures/store-{format}"))
    };
    if !folder(FORMAT).exists() && std::env::var_os("CAS_TEST_REDRAW").is_some() {
        make(&folder(FORMAT));
    }
    for folder in (1..=FORMAT).map(folder) {
        let cas = Cas::new();
        cas.write("home/.cas/cas.redb", fs::read(folder.join("cas.redb")).unwrap());
        let expected: Value =
            fs::read_to_string(folder.join("shown.json")).unwrap().parse().unwrap();
        let mut shown = shown(&cas);
        // A later cas may have more tables.
        shown["rows"]
            .as_object_mut()
            .unwrap()
            .retain(|table, _| expected["rows"].get(table).is_some());
        assert_eq!(shown, expected);

        let notes = expected["tabs"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it[0]["title"] == "Notes")
            .unwrap();
        let [id, session] = ["id", "session"].map(|key| notes[0][key].as_str().unwrap());
        cas.run(&["--session", session, "-p", "/keep"]).ok().prints("- half way\n");
        cas.run(&["ws", "restore", id, "2"]).ok();
        assert_eq!(cas.cat(id), notes[1][1]);
    }
}

//! The command line and the TUI as a backend's clients.

use std::{
    io::{Read, Write},
    os::unix::{
        fs::PermissionsExt,
        net::{UnixListener, UnixStream},
    },
    process::Child,
    thread,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{has, held};
use crate::harness::{
    BINARY, Cas, Ran, Server, eventually,
    model::{Model, bash, write},
    tmux::Tmux,
    wire,
};

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

fn await_a_stored_draft(cas: &Cas) {
    eventually("the stored draft", || {
        let Ok(store) = cas_store::Store::open(&cas.path("home/.cas/cas.redb")) else {
            return false;
        };
        store.census().unwrap().iter().any(|(table, count)| *table == "drafts" && *count > 0)
    });
}

#[test]
fn it_starts_once_says_what_it_does_and_stops_with_its_work_stored() {
    let (server, _gate) = held("# Plan\n\nThe first half", "");
    let cas = Cas::with(&server);
    cas.run(&["serve", "status"]).exits(1).says("No backend is running");
    cas.run(&["serve", "--memory"]).exits(2).says("Leave out --db and --memory");
    cas.run(&["web", "--autonomy", "run"]).exits(2).says("is for a client");
    let mut backend = cas.serve();
    cas.run(&["serve"]).exits(1).says("running already");
    assert_eq!(
        cas.path("home/.cas/backend").metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
    assert_eq!(
        (&cas.status()["pid"], &cas.status()["url"]),
        (&json!(backend.child.id()), &json!(null))
    );

    let client = cas.spawn(&["-p", "/doc my private plan"]);
    eventually("the request", || server.asks().len() == 1);
    await_a_stored_draft(&cas);
    has(&cas.run(&["serve", "status"]).ok().stdout, "1 at work");
    cas.write("home/.cas/config.toml", "not toml");
    cas.run(&["serve", "stop"]).ok().says("cancelled 1 message");
    cas.write("home/.cas/config.toml", "");
    assert!(
        backend.child.wait().unwrap().success() && !cas.path("home/.cas/backend/socket").exists()
    );
    Ran::from(client).exits(130).says("The text is a draft");
    cas.say("/keep").ok().prints("# Plan\n\nThe first half\n");

    assert_eq!(
        ["start", "message-began", "message-ended", "stop"].map(|it| backend.logged(it)),
        [1; 4]
    );
    assert!(!cas.read("backend.log").contains("private"));
    assert_eq!(cas.audit("--event listen").len(), 1);
}

#[test]
fn every_command_gives_the_same_with_a_backend_as_without() {
    let transcript = |is_served: bool| {
        let cas = Cas::with(&Server::saying(&["# Notes\n\nBy the model 好\n"]));
        let backend = is_served.then(|| cas.serve());
        cas.write("project/in.txt", "\u{feff}one\r\ntwo\r\n");
        cas.put("Script", "code", "#!/bin/sh\necho out; exit 4\n");
        let lines = [
            "-p|/run",
            "-p|/doc notes",
            "-p|/edit Script: nothing",
            "-p|/nonsense",
            "-p|hello|--attach|in.txt",
            "ws|open|in.txt",
            "ws|cat|in.txt",
            "ws|save|in.txt|out.txt",
            "ws|save|Notes|in.txt",
            "ws|cat|100% 好",
            "ws|diff|in.txt",
            "ws|undo|in.txt",
            "ws|restore|in.txt|9",
            "ws|export|Script|--to|.",
            "ws|redo|Script",
            "route|--json|close the script",
            "ws|rm|Script",
            "ws|list|--session|none",
            "sessions|rename|none|x",
        ];
        let varying = regex::Regex::new(r"\d+ms|/\.tmp\w+").unwrap();
        let ran =
            lines.map(|line| format!("{line} {:?}", cas.run(&Vec::from_iter(line.split('|')))));
        backend.inspect(|it| assert_eq!(it.logged("message-ended"), 5));
        (
            ran.map(|it| varying.replace_all(&it, "").into_owned()),
            cas.titles(),
            cas.read("project/out.txt"),
        )
    };
    let (alone, served) = (transcript(false), transcript(true));
    alone.0.iter().zip(&served.0).for_each(|(alone, served)| assert_eq!(alone, served));
    assert_eq!(alone, served);
}

#[test]
fn killing_a_client_disturbs_nothing_and_ctrl_c_cancels_only_its_own_message() {
    let (server, gate) = held("# Plan\n\nBegun, ", "and ended.");
    let cas = Cas::with(&server);
    let _backend = cas.serve();
    let messages = |count: u64| eventually("the messages", || cas.status()["messages"] == count);
    let killed = cas.spawn(&["-p", "/doc a plan"]);
    messages(1);
    let interrupted = cas.spawn(&["-p", "/doc never"]);
    messages(2);
    let ended = cas.spawn(&["-p", "/doc another"]);
    messages(3);
    for (client, with) in
        [(&killed, Signal::KILL), (&interrupted, Signal::INT), (&ended, Signal::TERM)]
    {
        signal(client, with);
    }
    assert_eq!(Ran::from(killed).status, None);
    Ran::from(interrupted).exits(130).says("cancelled");
    Ran::from(ended).exits(130).says("Waiting for another").says("the backend carries on");
    messages(2);
    gate.open();
    messages(0);
    assert_eq!((server.asks().len(), server.hang_ups()), (2, 0));
    cas.titles()
        .iter()
        .for_each(|title| assert_eq!(cas.cat(title).trim_end(), "# Plan\n\nBegun, and ended."));
    assert_eq!(cas.titles().len(), 2);
}

#[test]
fn a_client_with_other_settings_runs_by_itself_and_says_why() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server);
    let backend = cas.serve();
    let cas = cas
        .unset("CAS_PROVIDER")
        .unset("CAS_BASE_URL")
        .unset("CAS_MODEL")
        .set("GROQ_API_KEY", "unused");
    assert_eq!(cas.say("hello").ok().prints("Hi\n").stderr, "");
    cas.run(&["-p", "hello", "--alone"]).exits(1);
    cas.say("/model other").exits(2).says("CAS_MODEL");

    let cas = cas
        .set("CAS_PROVIDER", "openai-compatible")
        .set("CAS_BASE_URL", &server.url)
        .set("CAS_MODEL", "other");
    cas.say("hello").ok().says("does not have this shell's CAS_MODEL\n");
    assert_eq!(server.last_ask()["model"], "other");
    let cas = cas.set("CAS_MODEL", "mock").under("[ceiling]\nhttp = []");
    cas.say("hello").exits(3).says("this shell's CAS_POLICY");
    assert_eq!(backend.logged("message-ended"), 2);
}

#[test]
fn the_backend_follows_the_configuration() {
    let (first, second) = (Server::saying(&["First"]), Server::saying(&["Second"]));
    let cas = Cas::configured_for(&first);
    let backend = cas.serve();
    cas.say("hello").ok().prints("First\n");
    let config = cas.read("home/.cas/config.toml");
    cas.write(
        "home/.cas/config.toml",
        config.replace(&first.url, &second.url).replace("mock", "another"),
    );
    cas.say("hello").ok().prints("Second\n");
    assert_eq!(
        (&second.last_ask()["model"], backend.logged("message-ended")),
        (&json!("another"), 2)
    );
}

#[test]
fn a_client_and_a_backend_of_different_versions_say_so() {
    let cas = Cas::new();
    let _backend = cas.serve();
    let (socket, real) = (cas.path("home/.cas/backend/socket"), cas.path("real"));
    std::fs::rename(&socket, &real).unwrap();
    let (listener, older) =
        (UnixListener::bind(socket).unwrap(), cas_grpc::VERSION.replace(char::is_numeric, "0"));
    let said = format!("backend is cas {older}, and this is cas {}", cas_grpc::VERSION);
    // It passes everything on, with another version in the backend's replies.
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut server, older) = (UnixStream::connect(&real).unwrap(), older.clone());
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || std::io::copy(&mut from, &mut to));
            thread::spawn(move || {
                let (version, mut bytes) = (
                    regex::bytes::Regex::new(&regex::escape(cas_grpc::VERSION)).unwrap(),
                    [0; 4096],
                );
                while let Ok(count @ 1..) = server.read(&mut bytes) {
                    let _ =
                        client.write_all(&version.replace_all(&bytes[..count], older.as_bytes()));
                }
            });
        }
    });
    cas.pipe(&["ws", "put", "Notes"], "text").ok().says(&said).says("created");
    cas.run(&["serve", "status"]).ok().says(&said);
    cas.run(&["serve", "stop"]).ok();
}

#[test]
fn the_agent_works_in_the_client_s_directory_and_cannot_reach_the_backend() {
    let reach = "cat ~/.cas/backend/token $CASHOME/token; python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('$CASHOME/socket')\"";
    let cas = Cas::new();
    let reach = reach.replace("$CASHOME", cas.path("home/.cas/backend").to_str().unwrap());
    let model = Model::playing("groq", vec![json!([write("made", "here"), bash(&reach)])]);
    let cas = model.serving(cas);
    let backend = cas.web(&[]);
    cas.put("Notes", "document", "began in the project");
    let session = cas.tabs()[0]["session"].as_str().unwrap().to_owned();
    let mut command = cas.binary();
    command.args(["-p", "go", "--agent", "--autonomy", "run", "--session", &session]);
    Ran::from(command.current_dir(cas.write("other/file", "").parent().unwrap()).spawn().unwrap())
        .ok();
    assert_eq!((cas.read("other/made"), backend.logged("message-ended")), ("here".into(), 1));
    has(&model.results()[1], "Error: [Errno");
    assert!(!model.results()[1].contains(backend.told("token")));
}

#[test]
fn after_a_crash_the_work_is_marked_and_its_draft_is_kept() {
    let (server, _gate) = held("# Plan\n\nThe first half", "");
    let cas = Cas::with(&server);
    let backend = cas.serve();
    let client = cas.spawn(&["-p", "/doc a plan"]);
    await_a_stored_draft(&cas);
    let tmux = Tmux::start(&cas);
    tmux.wait("The first half").wait("attached");
    drop(backend);
    Ran::from(client).exits(1).says("the backend stopped before the message had ended");

    let backend = cas.serve();
    assert_eq!(backend.log()[0]["interrupted"], 1);
    tmux.wait("interrupted: the backend").send("/keep").wait("created");
    assert_eq!(cas.cat(&cas.titles()[0]).trim_end(), "# Plan\n\nThe first half");
    drop(backend);
    assert_eq!(cas.serve().log()[0]["interrupted"], 0);
}

#[test]
fn a_tui_works_by_itself_while_its_backend_is_away_and_loses_no_typing() {
    let cas = Cas::new();
    let backend = cas.serve();
    cas.put("Notes", "document", "old\n");
    let tmux = Tmux::start(&cas);
    tmux.wait("attached").wait("old").press("Tab e").type_text("before ");
    eventually("the typing", || cas.cat("Notes") == "before old\n");
    drop(backend);
    tmux.type_text("during ")
        .wait("The backend has gone")
        .wait_gone("attached")
        .type_text("after ");
    eventually("the typing", || cas.cat("Notes") == "before during after old\n");

    let backend = cas.serve();
    tmux.press("Escape").wait("attached").press("e").type_text("back ");
    eventually("the typing", || cas.cat("Notes").contains("back "));
    drop(backend);
    tmux.wait("The backend has gone").type_text("gone ");
    eventually("the typing", || cas.cat("Notes") == "before during after back gone old\n");
}

#[test]
fn a_new_tui_takes_over_an_agent_s_question_and_sees_other_clients_messages() {
    let model =
        Model::playing("groq", vec![json!([bash("touch one")]), json!([bash("touch two")])]);
    let cas = model.user();
    let _backend = cas.serve();
    let tmux = Tmux::start(&cas);
    tmux.wait("attached").send("/agent make them").wait("y once").send("/quit").ended(0);
    drop(tmux);
    cas.say("hello").exits(1).says("waits for the answer to a question");
    let session = cas.run(&["sessions", "--json"]).json()[0]["id"].clone();
    cas.run(&["sessions", "rm", session.as_str().unwrap()]).exits(1).says("is at work");

    let tmux = Tmux::start(&cas);
    tmux.wait("> /agent make them")
        .wait("touch one")
        .wait("y once")
        .send("y")
        .wait("touch two")
        .wait("y once");
    tmux.send("y").wait("Done.");
    assert!(cas.path("project/one").exists() && cas.path("project/two").exists());
    assert_eq!(tmux.screen().matches("make them").count(), 1);

    cas.say("/chat from elsewhere").ok();
    tmux.wait("> /chat from elsewhere").wait("SUMMARY");
}

#[test]
fn a_reply_of_many_chunks_arrives_whole() {
    let words: String = (0..20_000).map(|n| format!("{n} ")).collect();
    let stream: String = words.split_inclusive(' ').map(wire::text).collect();
    let cas =
        Cas::with(&Server::replying([crate::harness::Reply::body(stream + &wire::finish("stop"))]));
    let _backend = cas.serve();
    let ran = cas.run(&["-p", "/chat count", "--json"]).ok();
    assert_eq!(ran.text_of("text").trim_end(), words.trim_end());
    let seq =
        |line: &str| line.parse::<serde_json::Value>().unwrap()["seq"].as_u64().unwrap() as usize;
    assert!(ran.stdout.lines().map(seq).eq(1..=ran.stdout.lines().count()));
}

#[test]
fn another_client_s_work_leaves_a_half_typed_message_as_it_was() {
    let model = Model::playing("groq", vec![json!([bash("touch made")])]);
    let cas = model.user();
    cas.put("Mine", "document", "text");
    let _backend = cas.serve();
    let tmux = Tmux::start(&cas);
    tmux.wait("attached").wait("Mine").type_text("make it shorter").wait("edit · Mine");
    cas.say("/doc theirs").ok();
    tmux.wait("created").type_text(" please").wait("shorter please").wait("edit · Mine");

    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async { cas.rpc().await.send(1, "/agent go").await.unwrap() });
    tmux.wait("y once").press("Enter").wait("1 queued").send("y").wait("updated \"Mine\"");
    assert_eq!(model.results(), ["[no output]"]);
}

#[test]
fn a_deleted_session_starts_afresh_and_every_client_hears_of_a_broken_script() {
    let cas = Cas::with(&Server::saying(&["Hi"]));
    cas.write("home/.cas/plugins/bad.lua", "this is not Lua");
    let _backend = cas.serve();
    for _ in 0..3 {
        cas.say("hello").ok().prints("Hi\n").says("bad.lua");
        let session = cas.run(&["sessions", "--json"]).json()[0]["id"].as_str().unwrap().to_owned();
        cas.run(&["sessions", "rm", &session]).ok();
        eventually("the end of its clients", || cas.status()["clients"] == 0);
        cas.run(&["ws", "list", "--session", &session]).exits(2).says("there is no session");
    }
}

#[test]
fn an_idle_backend_and_an_idle_tui_never_wake_and_still_see_a_change() {
    let cas = Cas::with(&Server::saying(&["A reply."]));
    let (backend, tmux) = (cas.serve(), Tmux::running(&cas, &format!("'{BINARY}' --alone")));
    cas.say("hello").ok();
    tmux.wait("A reply.");
    for pid in [backend.child.id().to_string(), cas.read("pid").trim().into()] {
        let switches = || {
            let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
            let status: String =
                threads.flat_map(|it| std::fs::read_to_string(it.path().join("status"))).collect();
            status.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>()
        };
        eventually("two seconds of sleep", || {
            let before = switches();
            thread::sleep(std::time::Duration::from_secs(2));
            !before.is_empty() && switches() == before
        });
    }
    cas.put("Later", "document", "written elsewhere");
    tmux.wait("written elsewhere");
}

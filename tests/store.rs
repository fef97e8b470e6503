//! One store, several processes, and crashes.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::harness::{Cas, Ran, Reply, Server, eventually, server::Gate, tmux::Tmux, wire};

pub fn shared(cas: &Cas) -> redb::Database {
    let mut builder = redb::Database::builder();
    builder
        .set_concurrency_mode(redb::ConcurrencyMode::MultiWriter)
        .open(cas.path("home/.cas/cas.redb"))
        .unwrap()
}

#[test]
fn processes_that_start_together_on_no_store_share_one_and_lose_nothing() {
    let cas = Cas::new();
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let cas = &cas;
            scope.spawn(move || {
                cas.put(&format!("Own {writer}"), "document", "mine");
                (0..4)
                    .for_each(|round| cas.put("Shared", "document", &format!("{writer}.{round}")));
            });
        }
    });
    assert_eq!(cas.tabs().len(), 9);
    let texts = (1..=32)
        .map(|n| cas.run(&["ws", "cat", "Shared", "--version", &n.to_string()]).ok().stdout);
    assert_eq!(texts.collect::<std::collections::HashSet<_>>().len(), 32);
}

#[test]
fn a_held_write_lock_freezes_no_screen_and_loses_no_turn() {
    let server = Server::saying(&["- tent"]);
    let cas = Cas::with(&server);
    cas.put("Notes", "document", "already there");
    let tmux = Tmux::start(&cas);
    tmux.wait("already there");

    let database = shared(&cas);
    let lock = database.begin_write().unwrap();
    tmux.send("make a packing list").wait("• tent").type_text("still typing").wait("still typing");
    let starting = cas.spawn(&["-p", "make a camping list"]);
    assert!(!tmux.screen().contains("created"), "nothing is acknowledged before it is stored");
    assert_eq!(cas.cat("Notes"), "already there", "a reader starts and reads without the lock");
    tmux.wait("waiting for another process");
    drop(lock);

    tmux.wait("created \"Packing List\"");
    Ran::from(starting).ok();
    assert_eq!(
        (cas.cat("Packing List"), cas.cat("Camping List")),
        ("- tent\n".into(), "- tent\n".into())
    );
    tmux.wait("Camping List");
}

#[test]
fn start_up_waits_for_a_program_that_holds_the_whole_file() {
    let cas = Cas::new();
    cas.put("Notes", "document", "text");
    let exclusive = redb::Database::open(cas.path("home/.cas/cas.redb")).unwrap();
    let tmux = Tmux::start(&cas);
    tmux.type_text("typed early").wait("typed early");
    drop(exclusive);
    tmux.wait("Notes");
}

#[test]
fn a_kill_in_the_middle_of_a_stream_leaves_the_tab_whole_and_a_draft() {
    let server = Server::replying([Reply::body(wire::text("- half way\n")).hold(&Gate::default())]);
    let cas = Cas::with(&server);
    cas.put("Shop", "list", "- milk\n");
    let mut child = cas.spawn(&["-p", "add tea"]);
    let can_keep = || cas.run(&["route", "--json", "/keep"]).ok().json().get("problem").is_none();
    eventually("a checkpoint", can_keep);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(cas.cat("Shop"), "- milk\n");
    cas.say("/keep").ok().prints("- half way\n");
}

#[test]
fn memory_stores_nothing_and_db_stores_elsewhere() {
    let cas = Cas::with(&Server::saying(&["- tent"]));
    let other = cas.write("home/.cas/cas.db", "another program's");
    cas.run(&["--memory", "-p", "make a packing list"]).ok().prints("- tent\n");
    let mut left: Vec<_> = fs::read_dir(cas.path("home/.cas"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    left.sort();
    assert_eq!(left, ["cache", "cas.db"]);

    cas.run(&["--db", "deep/own.redb", "-p", "make a packing list"]).ok();
    cas.run(&["ws", "cat", "Packing List", "--db", "deep/own.redb"]).ok().prints("- tent\n");
    assert!(cas.tabs().is_empty());
    assert_eq!(fs::read_to_string(other).unwrap(), "another program's");
    let mode = |path| cas.path(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("home/.cas"), mode("project/deep/own.redb")], [0o700, 0o600]);
}

#[test]
fn a_file_that_is_no_store_is_named_and_left_alone() {
    let cas = Cas::new();
    let text = "my only copy of the thesis\n".repeat(500);
    cas.write("project/thesis.txt", &text);
    cas.pipe(&["--db", "thesis.txt", "ws", "put", "A"], "a").exits(1).says("thesis.txt");
    assert_eq!(cas.read("project/thesis.txt"), text);
    Tmux::running(&cas, &format!("'{}' --db thesis.txt", crate::harness::BINARY))
        .wait("cannot open the store")
        .ended(1);
}

#[test]
fn a_session_belongs_to_its_directory() {
    let cas = Cas::new();
    cas.put("First", "document", "one");
    let first = cas.tabs()[0]["session"].as_str().unwrap().to_owned();
    let elsewhere = cas
        .command(crate::harness::BINARY)
        .current_dir(cas.path("tmp"))
        .args(["ws", "list"])
        .spawn();
    Ran::from(elsewhere.unwrap()).ok().prints("");

    cas.pipe(&["--new", "ws", "put", "Second"], "two").ok();
    assert_eq!(cas.titles(), ["Second"]);
    cas.run(&["--session", &first, "ws", "cat", "First"]).ok().prints("one");
    cas.run(&["--session", "nonsense", "ws", "list"]).exits(2).says("no session nonsense");
    assert_eq!(cas.run(&["sessions", "--json"]).ok().json()[0]["id"], first);
    let all = cas.run(&["ws", "list", "--all", "--json"]).ok().json();
    assert_eq!(cas.cat(all[0]["id"].as_str().unwrap()), "one");
}

//! A model's server that stalls, drips, floods or resets in the middle of an edit.

use std::{
    io::{Read, Write},
    net::TcpListener,
    time::Duration,
};

use serde_json::json;

use crate::harness::{Cas, Reply, Server, eventually, tmux::Tmux, wire};

fn begun() -> Reply {
    Reply::body(wire::text("- half way\n"))
}

/// The edit fails with these words, the tab is as it was, and the next edit works.
fn survives(fault: Reply, words: &str) {
    survives_within("120", fault, words)
}

fn survives_within(timeout: &str, fault: Reply, words: &str) {
    let server = Server::replying([fault, Reply::body(wire::completion("- milk\n- tea"))]);
    let cas = Cas::with(&server).set("CAS_TIMEOUT", timeout);
    cas.put("Shop", "list", "- milk\n");
    let tmux = Tmux::start(&cas);
    tmux.wait("milk").send("add tea").wait(words);
    assert_eq!(cas.cat("Shop"), "- milk\n");
    tmux.send("/retry").wait("updated \"Shop\"").press("C-c").ended(0);
    assert_eq!(cas.cat("Shop"), "- milk\n- tea\n");
}

#[test]
fn a_stall_ends_at_the_timeout() {
    survives_within("3", begun().stall(), "CAS_TIMEOUT");
}

#[test]
fn a_flood_of_text_ends_at_the_limit() {
    survives(begun().flood(&wire::text(&"- more\n".repeat(500))), "16 MiB");
}

#[test]
fn a_line_without_an_end_ends_at_the_limit() {
    survives(begun().then("data: ").flood("x"), "16 MiB");
}

#[test]
fn a_flood_that_says_nothing_ends_at_the_limit() {
    survives(begun().flood(&wire::delta(json!({}))), "was stopped");
}

#[test]
fn a_drip_outlasts_the_timeout_and_can_be_cancelled_and_kept() {
    let drip = |reply: Reply, _| reply.pause(100).then(wire::text("."));
    let server = Server::replying([(0..10_000).fold(begun(), drip)]);
    let cas = Cas::with(&server).set("CAS_TIMEOUT", "3");
    cas.put("Shop", "list", "- milk\n");
    let tmux = Tmux::start(&cas);
    tmux.wait("milk").send("add tea").wait(&".".repeat(40));
    tmux.type_text("still typing").wait("still typing").press("C-u Escape").wait("/keep");
    eventually("the hang-up", || server.hang_ups() == 1);
    assert_eq!(cas.cat("Shop"), "- milk\n");
    tmux.send("/keep").wait("updated \"Shop\"").press("C-c").ended(0);
    assert!(cas.cat("Shop").starts_with("- half way\n...."));
}

#[test]
fn a_reset_leaves_the_tab_and_a_draft() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let cas = Cas::using("openai-compatible", &url).set("CAS_MODEL", "mock");
    cas.put("Shop", "list", "- milk\n");
    let (reset, is_due) = std::sync::mpsc::channel::<()>();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut start = [0; 4];
            if stream.read_exact(&mut start).is_ok() && start == *b"POST" {
                write!(stream, "HTTP/1.1 200 OK\r\n\r\n{}", wire::text("- half way\n")).unwrap();
                let _ = is_due.recv();
                rustix::net::sockopt::set_socket_linger(&stream, Some(Duration::ZERO)).unwrap();
            }
        }
    });
    let tmux = Tmux::start(&cas);
    tmux.wait("milk").send("add tea").wait("half way");
    drop(reset);
    tmux.wait("/keep").press("C-c").ended(0);
    assert_eq!(cas.cat("Shop"), "- milk\n");
    cas.say("/keep").ok().prints("- half way\n");
}

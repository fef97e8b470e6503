//! A home that is full, or read-only.

use std::fs;

use crate::harness::{Cas, Server, has, tmux::Tmux};

fn noise(lines: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..lines).map(|_| format!("{:032x}\n", random.u128(..))).collect()
}

#[test]
fn a_full_disk_refuses_a_write_shows_the_reply_and_keeps_all_that_was_there() {
    let reply = format!("# Essay\n\n{}", noise(20_000));
    let (cas, disk) = Cas::with(&Server::saying(&[&reply])).on_small_disk();
    cas.put("Notes", "document", "before");
    disk.fill();

    let refused = cas.pipe(&["ws", "put", "Notes"], noise(20_000)).exits(1);
    refused.says("No space left").says("Make room");
    let unstored = cas.say("write an essay about disks").exits(1).says("No space left");
    has(&unstored.stderr, reply.lines().last().unwrap());
    assert_eq!((cas.cat("Notes"), cas.titles()), ("before".into(), vec!["Notes".into()]));
    cas.run(&["backup", "elsewhere.redb"]).ok();

    disk.make_room();
    cas.put("Notes", "document", "after");
    cas.say("hello").ok();
    cas.run(&["ws", "cat", "Notes", "--version", "1"]).ok().prints("before");
    cas.run(&["doctor", "--only", "store"]).ok();
    cas.run(&["audit", "verify"]).ok();
}

#[test]
fn an_install_or_a_save_on_a_full_disk_leaves_what_was_there() {
    let (cas, disk) = Cas::new().on_small_disk();
    let cas = cas.trusting("acme");
    cas.hello("old.wasm", "1.0.0", "", "acme");
    cas.hello("new.wasm", "2.0.0", "", "acme");
    cas.plugin("install old.wasm --yes").ok();
    fs::write(disk.path("notes.md"), "on disk").unwrap();
    cas.put("Notes", "document", &noise(1000));
    disk.fill();

    cas.plugin("install new.wasm --yes").exits(1).says("No space left");
    let file = cas.path("home/notes.md");
    cas.run(&["ws", "save", "Notes", file.to_str().unwrap(), "--force"])
        .exits(1)
        .says("No space left");
    disk.make_room();
    assert_eq!(fs::read_to_string(disk.path("notes.md")).unwrap(), "on disk");
    cas.say("/hello").ok().prints("1.0.0\n");
}

#[test]
fn typing_on_a_full_disk_is_stored_once_there_is_room_and_else_handed_back() {
    let (cas, disk) = Cas::new().on_small_disk();
    cas.put("Notes", "document", "start\n");
    let tmux = Tmux::running(&cas, &cas.line());
    tmux.wait("start");
    disk.fill();
    tmux.press("Tab e").paste(&noise(10_000), true).type_text("first").wait("No space left");
    disk.make_room();
    crate::harness::eventually("the typing", || cas.cat("Notes").contains("first"));

    disk.fill();
    tmux.paste(&noise(30_000), true).type_text("second").wait("second");
    tmux.signal(rustix::process::Signal::TERM);
    tmux.ended(1);
    tmux.wait("second");
}

#[test]
fn a_read_only_home_can_be_read_and_backed_up_and_says_why_it_takes_no_write() {
    let (cas, disk) = Cas::with(&Server::saying(&["- tent"])).on_small_disk();
    cas.put("Notes", "document", "before");
    disk.make_read_only(&cas);

    assert_eq!(cas.cat("Notes"), "before");
    cas.pipe(&["ws", "put", "Notes"], "after").exits(1).says("Read-only file system");
    cas.say("make a packing list").exits(1).says("Read-only file system").says("- tent");
    cas.run(&["--memory", "-p", "make a packing list"]).ok().prints("- tent\n");
    cas.run(&["backup", "copy.redb"]).ok();
    cas.run(&["--db", "copy.redb", "-p", "make a packing list"]).ok();

    let tmux = Tmux::running(&cas, &cas.line());
    tmux.wait("before").press("Tab e").type_text("typed ").wait("Read-only");
    tmux.signal(rustix::process::Signal::TERM);
    tmux.ended(1);
    tmux.wait("typed before");
}

#[test]
fn compiled_code_on_a_disk_that_runs_nothing_is_still_used() {
    let (cas, disk) = Cas::new().on_small_disk();
    fs::remove_file(disk.path(".cas/cache/compiled/cas")).unwrap();
    let compiles = || cas.run(&["-p", "close it", "--json"]).events("progress").len();
    assert_eq!([compiles(), compiles()], [2, 0]);
}

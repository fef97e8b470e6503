//! Taking a turn back.

use std::{fs, os::unix::fs::symlink};

use crate::harness::{
    Cas,
    model::{bash, replace, write},
};

#[test]
fn an_undo_spares_later_changes_and_says_what_it_cannot_take_back() {
    let mut cas = Cas::new();
    for name in ["plain", "beside", "same", "gone", "linked"] {
        cas.write(&format!("project/{name}"), "a\r\nb\r\nc\r\n");
    }
    cas.write("project/part", "a\nb\nc\n");
    cas.write("project/latin", b"\xe9\na\n");
    let mut calls = Vec::from(
        ["plain", "beside", "same", "gone", "linked", "latin"].map(|name| replace(name, "a", "A")),
    );
    calls.extend([
        replace("plain", "b", "B"),
        replace("part", "a\nb\nc", "A\nb\nC"),
        write("d/new", "new"),
        write("grown", "new"),
        bash("touch made"),
    ]);
    cas.calls("run", &calls).0.ok();
    cas.write("project/beside", "A\r\nmine\r\nc\r\n");
    cas.write("project/same", "mine\r\nb\r\nc\r\n");
    cas.write("project/part", "mine\nb\nC\n");
    cas.write("project/grown", "new, and mine");
    ["gone", "linked"]
        .iter()
        .for_each(|name| fs::remove_file(cas.path("project").join(name)).unwrap());
    symlink(cas.write("home/other", "A\r\nb\r\nc\r\n"), cas.path("project/linked")).unwrap();

    let said = [
        "undid the change to plain\n",
        "cannot undo the change to same: it has been changed since",
        "undid the change to part, except where it has been changed since",
        "cannot undo the change to grown: it has been changed since",
        "cannot undo the change to gone: it has been removed since",
        "cannot undo the change to linked",
        "undid the change to made",
    ];
    said.iter().fold(cas.say("/undo").ok(), |ran, words| ran.says(words));
    let texts = || {
        ["plain", "beside", "same", "grown", "linked"]
            .map(|name| cas.read(&format!("project/{name}")))
    };
    assert_eq!(
        texts(),
        [
            "a\r\nb\r\nc\r\n",
            "a\r\nmine\r\nc\r\n",
            "mine\r\nb\r\nc\r\n",
            "new, and mine",
            "A\r\nb\r\nc\r\n"
        ]
    );
    assert_eq!(cas.read("project/part"), "mine\nb\nc\n");
    assert_eq!(fs::read(cas.path("project/latin")).unwrap(), b"\xe9\na\n");
    assert!(!cas.path("project/d/new").exists() && !cas.titles().contains(&"new".into()));
    assert_eq!(cas.cat("plain"), "a\r\nb\r\nc\r\n");

    cas.say("/redo").ok();
    assert_eq!(texts()[..3], ["A\r\nB\r\nc\r\n", "A\r\nmine\r\nc\r\n", "mine\r\nb\r\nc\r\n"]);
    assert_eq!(cas.read("project/d/new"), "new");
}

#[test]
fn turns_are_undone_from_the_last_and_a_tab_s_own_change_comes_first() {
    let mut cas = Cas::new();
    cas.write("project/f", "0\n");
    cas.calls("run", &[replace("f", "0", "1")]);
    cas.calls("run", &[replace("f", "1", "2"), bash("echo between >> f"), replace("f", "2", "3")]);
    let authors = cas.run(&["ws", "history", "f", "--json"]).ok().json();
    assert_eq!([&authors[0]["author"], &authors[1]["name"]], ["file", "mock"]);
    cas.put("Notes", "document", "one");
    cas.put("Notes", "document", "two");
    cas.say("/undo").ok().prints("one\n");
    for (message, expected) in
        [("/undo --agent", "1\n"), ("undo", "0\n"), ("/redo", "1\n"), ("/redo", "3\nbetween\n")]
    {
        cas.say(message).ok();
        assert_eq!(cas.read("project/f"), expected, "{message}");
    }
    cas.say("/redo --agent").exits(1).says("nothing to redo");
}

#[test]
fn a_new_turn_takes_the_place_of_what_was_undone() {
    let mut cas = Cas::new();
    for name in ["rejected", "wanted"] {
        cas.calls("run", &[write(name, "x")]);
        cas.say("/undo").ok();
    }
    cas.say("/redo").ok();
    cas.say("/redo --agent").exits(1);
    assert!(cas.path("project/wanted").exists() && !cas.path("project/rejected").exists());
}

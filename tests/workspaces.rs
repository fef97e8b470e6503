//! `cas ws`.

use crate::harness::Cas;

#[test]
fn put_and_cat_keep_every_byte_and_put_guesses_the_kind() {
    let cas = Cas::new();
    for (title, text, kind) in [
        ("Notes", "\u{feff}# 好\r\n\r\n\ttext \x1b[0m", "document"),
        ("Shop", "\u{feff}# Shop\r\n- milk\r\n\r\n2. eggs\r\n", "list"),
        ("Hello", "print('hello')", "code"),
        ("lib.rs", "pub mod a;", "code"),
        ("Empty", "", "document"),
    ] {
        cas.pipe(&["ws", "put", title], text).ok().prints("");
        let tab = cas.tabs().pop().unwrap();
        assert_eq!((&tab["kind"], &tab["active"]), (&kind.into(), &true.into()), "{title}");
        assert_eq!(cas.cat(&title.to_uppercase()), text);
    }
}

#[test]
fn undo_and_redo_walk_the_history_and_destroy_no_version() {
    let cas = Cas::new();
    ["one\n", "two\n", "three\n"].iter().for_each(|text| cas.put("Text", "document", text));
    assert!(cas.run(&["ws", "diff", "Text"]).ok().stdout.ends_with("-two\n+three\n"));
    for (step, expected) in [
        ("undo", "two\n"),
        ("undo", "one\n"),
        ("redo", "two\n"),
        ("redo", "three\n"),
        ("undo", "two\n"),
    ] {
        cas.run(&["ws", step, "Text"]).ok();
        assert_eq!(cas.cat("Text"), expected);
    }
    cas.put("Text", "document", "four\n");
    cas.run(&["ws", "redo", "Text"]).exits(1).says("nothing to redo");
    cas.run(&["ws", "cat", "Text", "--version", "3"]).ok().prints("three\n");
    cas.run(&["ws", "cat", "Text", "--version", "10"]).exits(1).says("versions 1 to 9");
    cas.run(&["ws", "restore", "Text", "3"]).ok().says("version 10");
    assert_eq!(cas.cat("Text"), "three\n");
}

#[test]
fn close_keeps_a_tab_and_only_rm_destroys_it() {
    let cas = Cas::new();
    cas.put("Text", "document", "kept");
    cas.say("/close").ok();
    assert!(cas.tabs().is_empty());
    assert_eq!(cas.cat("Text"), "kept");
    cas.run(&["ws", "rm", "Text"]).ok();
    cas.run(&["ws", "cat", "Text"]).exits(1).says("no tab is called");
    cas.run(&["ws", "list", "--all", "--json"]).ok().prints("[]\n");
}

#[test]
fn bad_input_is_refused_with_its_cause_and_changes_nothing() {
    let cas = Cas::new();
    cas.put("Text", "document", "kept");
    cas.pipe(&["ws", "put", "Text"], b"caf\xe9").exits(1).says("not UTF-8");
    cas.pipe(&["ws", "put", "Text"], b"a\0b").exits(1).says("binary");
    cas.pipe(&["ws", "put", "Text"], vec![b'x'; 17 << 20]).exits(1).says("16 MiB");
    cas.pipe(&["ws", "put", "a\x1b[2Jb"], "x").breaks("valid-title");
    cas.pipe(&["ws", "put", "Text", "--kind", "poem"], "x").exits(2);
    cas.run(&["ws", "open", "."]).exits(1).says("not a regular file");
    assert_eq!((cas.cat("Text"), cas.tabs().len()), ("kept".into(), 1));
}

//! Tabs that are bound to files, and exports.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::harness::{Cas, Server, eventually, tmux::Tmux};

fn opened(cas: Cas, text: &str) -> Cas {
    cas.write("project/notes.md", text);
    cas.say("/open notes.md").ok();
    cas
}

#[test]
fn a_file_is_saved_through_its_link_with_its_mode() {
    let cas = Cas::new();
    let real = cas.write("home/tool.sh", "echo one\r\n");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o750)).unwrap();
    std::os::unix::fs::symlink(&real, cas.path("project/tool.sh")).unwrap();
    cas.run(&["ws", "open", "tool.sh"]).ok().says("(code");
    cas.pipe(&["ws", "put", "tool.sh"], "echo two\r\n").ok();
    cas.run(&["ws", "save", "tool.sh"]).ok();
    assert_eq!(cas.read("home/tool.sh"), "echo two\r\n");
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert!(cas.path("project/tool.sh").is_symlink());
}

#[test]
fn a_tab_that_is_back_at_its_file_s_text_is_not_modified() {
    let cas = opened(Cas::new(), "one\n");
    cas.put("notes.md", "document", "two\n");
    for (step, is_modified) in [("undo", false), ("redo", true)] {
        cas.run(&["ws", step, "notes.md"]).ok();
        assert_eq!(cas.tabs()[0]["modified"], is_modified);
    }
}

#[test]
fn a_save_keeps_the_bom_the_line_ends_and_the_ending_whoever_wrote_the_text() {
    let cas = opened(Cas::with(&Server::saying(&["one\nTWO\n"])), "\u{feff}one\r\ntwo");
    cas.say("capitalise the second line").ok();
    assert_eq!(
        (cas.read("project/notes.md"), &cas.tabs()[0]["modified"]),
        ("\u{feff}one\r\ntwo".into(), &true.into())
    );
    cas.say("/save").ok();
    assert_eq!(
        (cas.read("project/notes.md"), &cas.tabs()[0]["modified"]),
        ("\u{feff}one\r\nTWO".into(), &false.into())
    );
    cas.put("notes.md", "document", "1\n2");
    cas.run(&["ws", "save", "notes.md"]).ok();
    assert_eq!(cas.read("project/notes.md"), "\u{feff}1\r\n2");
}

#[test]
fn a_save_merges_outside_changes_and_overwrites_none() {
    let cas = opened(Cas::new(), "a\nb\nc\n");
    cas.put("notes.md", "document", "A\nb\nc\n");
    cas.write("project/notes.md", "a\nB\nc\n");
    cas.run(&["ws", "save", "notes.md"]).ok();
    assert_eq!(cas.read("project/notes.md"), "A\nB\nc\n");

    for (decision, result) in [("/keep", "A\nB\ntheirs\n"), ("/discard", "A\nB\nmine\n")] {
        cas.put("notes.md", "document", "A\nB\nc\n");
        cas.say("/save").ok();
        cas.put("notes.md", "document", "A\nB\nmine\n");
        cas.write("project/notes.md", "A\nB\ntheirs\n");
        (0..2).for_each(|_| _ = cas.run(&["ws", "save", "notes.md"]).breaks("file-unchanged"));
        assert_eq!(
            (cas.cat("notes.md"), cas.read("project/notes.md")),
            ("A\nB\nmine\n".into(), "A\nB\ntheirs\n".into())
        );
        cas.say(decision).ok();
        cas.say("/save").ok();
        assert_eq!(cas.read("project/notes.md"), result);
    }

    cas.write("project/other.md", "precious");
    cas.run(&["ws", "save", "notes.md", "other.md"]).exits(1).says("has not seen");
    assert_eq!(cas.read("project/other.md"), "precious");
    cas.say("/save --force other.md").ok();
    assert_eq!(cas.read("project/other.md"), "A\nB\nmine\n");
}

#[test]
fn the_workbench_follows_a_file_and_writes_it_on_a_save() {
    let cas = Cas::new();
    cas.write("project/my notes.md", "alpha\r\nbeta\r\n");
    let tmux = Tmux::start(&cas);
    tmux.type_text("/open note")
        .wait("my notes.md")
        .press("Tab")
        .wait("/open my notes.md")
        .press("Enter")
        .wait("beta");
    cas.write("project/my notes.md", "alpha\r\nbeta\r\ngamma\r\n");
    tmux.wait("gamma").press("Tab e").type_text("1 ").wait("my notes.md *");
    cas.write("project/my notes.md", "alpha\r\nBETA\r\ngamma\r\n");
    tmux.wait("BETA").wait("1 alpha").press("C-s").wait_gone("my notes.md *");
    assert_eq!(cas.read("project/my notes.md"), "1 alpha\r\nBETA\r\ngamma\r\n");
    tmux.type_text("2 ").press("Escape");
    eventually("the save", || cas.read("project/my notes.md").starts_with("1 2 alpha"));

    cas.write("project/my notes.md", b"caf\xe9");
    tmux.wait("UTF-8 text").wait("1 2 alpha").press("C-s").wait("error:");
    assert_eq!(fs::read(cas.path("project/my notes.md")).unwrap(), b"caf\xe9");
}

#[test]
fn a_file_that_is_no_text_or_too_large_is_refused_with_the_cause() {
    let cas = Cas::new();
    let large = "0123456789abcde\n".repeat(1 << 20);
    for (bytes, cause) in [
        (&b"\x7fELF\0\xff"[..], "is binary"),
        (b"caf\xe9", "not UTF-8"),
        (b"a\0b\0", "not UTF-8"),
        (b"\xff\xfea\0\0\xd8", "not UTF-8"),
        (format!("{large}!").as_bytes(), "16 MiB"),
    ] {
        cas.write("project/it", bytes);
        cas.say("/open it").exits(1).says(cause);
    }
    cas.write("project/it", &large);
    cas.run(&["ws", "open", "it"]).ok();
    assert!(cas.cat("it") == large);
}

#[test]
fn an_export_never_clobbers_and_a_page_loads_and_runs_nothing() {
    let cas = Cas::new();
    let text = "# Hi\n\n<script>alert(1)</script>\n\n![x](https://e.example/a.png) [y](JavaScript:alert(1)) \
                <img src=z onerror=w>\n\n|a|\n|-|\n|{body}|\n\n- [x] done\n";
    cas.put("</title><b>", "document", text);
    cas.write("home/cas-exports/title-b.html", "precious");
    cas.say("/export HTML").ok().says("title-b-2.html");
    assert_eq!(cas.read("home/cas-exports/title-b.html"), "precious");
    let page = cas.read("home/cas-exports/title-b-2.html");
    for part in [
        "<h1>Hi</h1>",
        "<td>{body}</td>",
        "checked",
        "&lt;script&gt;",
        "<title>&lt;/title&gt;",
        "default-src 'none'",
    ] {
        assert!(page.contains(part), "no {part} in {page}");
    }
    assert!(
        ["<script", "<img", "javascript:", "<b>"]
            .iter()
            .all(|part| !page.to_lowercase().contains(part)),
        "{page}"
    );

    cas.put("Hello", "code", "print('```')\n");
    cas.run(&["ws", "export", "Hello", "--format", "md", "--to", "out"]).ok();
    assert_eq!(cas.read("project/out/hello.md"), "````python\nprint('```')\n````\n");
}

#[test]
fn a_plugin_can_change_stop_or_replace_an_export_and_the_host_has_no_converter() {
    let cas = Cas::new();
    cas.put("Notes", "document", "**注意：**押金 is 4711\n");
    cas.hook("redact", ("steer", "export"), "return { text = (it.text:gsub('4711', 'hidden')) }");
    cas.say("/export html").ok();
    let page = cas.read("home/cas-exports/notes.html");
    assert!(page.contains("<p><strong>注意：</strong>押金 is hidden</p>"), "{page}");

    cas.hook("redact", ("steer", "export"), "return { result = it.format .. ' of ' .. it.title }");
    cas.say("/export md").ok();
    assert_eq!(cas.read("home/cas-exports/notes.md"), "md of Notes");

    cas.hook("redact", ("steer", "export"), "error('broken')");
    cas.say("/export md").exits(3).says("broken");
    cas.plugin("disable redact").ok();
    cas.plugin("disable cas/export").ok();
    cas.say("/export md").exits(2).says("no plugin converts a tab to md");
    cas.say("/export").ok().says("notes-2.md");
}

#[test]
fn a_draft_that_is_kept_has_the_file_s_line_ends_and_ending() {
    let server = crate::harness::Server::saying(&["one\ntwo"]);
    let cas = Cas::with(&server);
    cas.write("project/f.md", format!("\u{feff}{}", "a line of text\r\n".repeat(9)));
    cas.run(&["ws", "open", "f.md"]).ok();
    cas.say("/edit mend the grammar").breaks("whole-text");
    cas.say("/keep").ok();
    cas.say("/save --force").ok();
    assert_eq!(cas.read("project/f.md"), "\u{feff}one\r\ntwo\r\n");
}

#[test]
fn a_tab_follows_its_file_after_a_folder_above_it_was_replaced() {
    let cas = Cas::new();
    cas.write("project/lib/src/a.md", "first text");
    cas.run(&["ws", "open", "lib/src/a.md"]).ok();
    let tmux = crate::harness::tmux::Tmux::start(&cas);
    tmux.wait("first text");
    for (round, text) in ["second text", "third text", "fourth text"].iter().enumerate() {
        std::fs::rename(cas.path("project/lib"), cas.path(&format!("project/old-{round}")))
            .unwrap();
        cas.write("project/lib/src/a.md", text);
        tmux.wait(text);
    }
}

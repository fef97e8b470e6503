//! Writing and sending messages.

use serde_json::json;

use crate::harness::{Cas, Reply, Server, eventually, server::Gate, tmux::Tmux, wire};

#[test]
fn the_input_line_says_what_enter_will_do_and_one_key_sends_it_as_something_else() {
    let held = Reply::body(wire::text("Well")).hold(&Gate::default());
    let server = Server::replying([held, Reply::body(wire::completion("Short."))]);
    let cas = Cas::with(&server);
    cas.put("Project Proposal", "document", "Rather long.\n");
    let tmux = Tmux::start(&cas);
    for (typed, shown) in [
        ("润色一下提案", "edit · Project Proposal"),
        ("make a packing list", "new list · Packing List"),
    ] {
        tmux.type_text(typed).wait(shown).press("C-u").wait_gone(shown);
    }
    tmux.type_text("too wordy")
        .wait("chat · with Project Proposal")
        .press("Enter")
        .wait("Well")
        .wait("Ctrl+R resend as edit");
    tmux.press("C-r").wait("version 2");
    assert_eq!(cas.cat("Project Proposal"), "Short.\n");
    tmux.type_text("owls").press("C-t").wait("Send as").send("doc").wait("created \"Owls\"");
}

#[test]
fn commands_tabs_and_files_are_completed_but_no_ignored_file() {
    let server = Server::saying(&["Read"]);
    let cas = Cas::with(&server);
    cas.put("Main Ideas", "document", "text");
    for (file, text) in [
        (".gitignore", "target/\r\n*.log"),
        ("src/main.rs", "fn main"),
        ("target/main.o", ""),
        ("main.log", ""),
    ] {
        cas.write(&format!("project/{file}"), text);
    }
    let tmux = Tmux::start(&cas);
    tmux.type_text("/tdy")
        .wait("unfinished list items")
        .press("Enter")
        .wait("Nothing is unfinished");
    tmux.type_text("what is @main").wait("src/main.rs").wait("›Main Ideas");
    assert!(!tmux.screen().contains("main.o") && !tmux.screen().contains("main.log"));
    tmux.press("Down Tab").wait("with Main Ideas, ").press("Enter").wait("Read");
    assert!(server.last_words().contains("fn main"));
}

#[test]
fn a_large_paste_and_reasoning_are_folded_and_the_status_line_has_the_usage() {
    let server = Server::replying([Reply::body(wire::reply(
        "openai-compatible",
        "Let me muse",
        "Done",
        wire::End::Normal,
    ))]);
    let cas = Cas::with(&server).set("CAS_CONTEXT", "1200");
    let (tmux, log) = (Tmux::start(&cas), super::numbered(12));
    tmux.type_text("see: ")
        .paste(&log, true)
        .wait("see: [paste 1: 12 lines]")
        .press("BSpace")
        .wait_gone("paste 1");
    tmux.paste(&log, true)
        .wait("[paste 2")
        .press("Enter")
        .wait("Done")
        .wait("▸ thought")
        .wait("usage: 2% of 1.2k · cache 29% · 7 out · mock");
    assert_eq!(server.last_words(), format!("see: {}", log.trim_end()));
    assert!(!tmux.screen().contains("muse") && !tmux.screen().contains("line 12."));
    tmux.press("C-o").wait("Let me muse").wait("line 12.");
}

#[test]
fn a_theme_is_tried_live_and_kept_and_code_has_colours() {
    let cas = Cas::new().set("COLORTERM", "truecolor");
    cas.put("Script", "code", "#!/usr/bin/env python3\nimport sys\n");
    let painted = |tmux: &Tmux, code: &str| {
        eventually(code, || tmux.control(&["capture-pane", "-p", "-e"]).contains(code))
    };
    let (mocha, paper) = ("48;2;30;30;46", "48;2;255;255;255");
    let tmux = Tmux::start(&cas);
    painted(&tmux, "\x1b[38;5;5mimport");
    tmux.send("/theme").wait("Themes").press("Down");
    painted(&tmux, mocha);
    tmux.press("Escape").wait_gone("Themes");
    painted(&tmux, "\x1b[38;5;5mimport");
    tmux.send("/theme PAPER");
    painted(&tmux, paper);
    tmux.press("C-c").ended(0);
    drop(tmux);
    painted(&Tmux::start(&cas), paper);
    cas.write("home/.cas/config.toml", "[ui]\ntheme = 'plaid'");
    cas.run(&[]).exits(2).says("no theme `plaid`");
}

#[test]
fn a_model_is_chosen_from_a_list_and_an_image_is_attached() {
    let server = Server::new(|request| match request.body.is_null() {
        true => Reply::body(json!({ "data": [{ "id": "small" }, { "id": "large" }] })),
        false => Reply::body(wire::completion("A cat")),
    });
    let cas = Cas::configured_for(&server);
    cas.write("project/a cat.gif", "GIF89a");
    let tmux = Tmux::start(&cas);
    tmux.send("/model").wait("small").send("lar").wait("model is now large");
    tmux.send("/attach a\\ cat.gif").wait("+ a").send("what is it?").wait("A cat").wait_gone("+ a");
    let asked = server.last_ask();
    assert!(asked["model"] == "large" && asked.to_string().contains("data:image/gif"), "{asked}");
}

#[test]
fn enter_never_swaps_an_argument_and_what_happens_to_a_file_is_told() {
    let cas = Cas::new();
    cas.write("project/old-report.md", "1. **注意：**押金\n");
    cas.write("home/.cas/config.toml", "[ui]\ntheme = 'nord' # mine\n");
    let tmux = Tmux::start(&cas);
    tmux.type_text("/open report.md").wait("old-report.md").press("Enter").wait("cannot open");
    tmux.type_text("/open old").wait("›old-report.md").press("Enter").wait("1. 注意：押金");
    tmux.send("/export html").wait("cas-exports");
    assert!(cas.read("home/cas-exports/old-report.html").contains("<strong>注意：</strong>押金"));
    std::fs::remove_file(cas.path("project/old-report.md")).unwrap();
    tmux.wait("is gone").send("/theme dracula");
    crate::harness::eventually("the theme", || {
        cas.read("home/.cas/config.toml").contains("\"dracula\" # mine")
    });
}

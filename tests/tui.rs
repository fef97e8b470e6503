//! The TUI, under tmux.

mod editor;
mod faults;
mod flows;
mod plugins;
mod screens;

use rustix::process::Signal;

use crate::harness::{Cas, Reply, Server, eventually, server::Gate, tmux::Tmux, wire};

fn has_colour(tmux: &Tmux) -> bool {
    let screen = tmux.control(&["capture-pane", "-p", "-e"]);
    (30..=38).any(|code| screen.contains(&format!("\x1b[{code}")))
}

fn numbered(count: usize) -> String {
    (1..=count).map(|n| format!("line {n}.\n")).collect()
}

#[test]
fn code_streams_into_a_tab_is_edited_runs_and_is_there_after_a_restart() {
    let gate = Gate::default();
    let reply = Reply::body(wire::text("Sure:\n```python\nlimit = 3\n")).hold(&gate);
    let cas = Cas::with(&Server::replying([
        reply.then(wire::completion("print(limit * 111)\n```\nEnjoy!"))
    ]));
    let tmux = Tmux::start(&cas);
    tmux.send("create a python script that multiplies").wait("Python Script…").wait("limit = 3");
    assert!(!tmux.screen().contains("```") && cas.tabs().is_empty());
    gate.open();
    tmux.wait("version 1")
        .press("Tab e")
        .wait("editing")
        .press("End BSpace 7 Escape")
        .wait_gone("editing");
    tmux.press("Tab").send("run it").wait("│ 777 ").wait("ran python (").press("C-c").ended(0);
    drop(tmux);

    let tmux = Tmux::start(&cas);
    tmux.wait("limit = 7").wait("> create a python script").wait("│ 777 ");
    tmux.press("Tab C-z").wait("limit = 3").press("C-y").wait("limit = 7");
    tmux.press("C-e").wait("exported").press("C-e");
    eventually("a second export", || cas.path("home/cas-exports/python-script-2.py").exists());
    assert_eq!(cas.read("home/cas-exports/python-script.py"), "limit = 7\nprint(limit * 111)\n");
}

#[test]
fn typing_scrolling_and_switching_stay_live_while_a_reply_streams() {
    let gate = Gate::default();
    let first = Reply::body(wire::text(&format!("{}so far", "talk\n".repeat(60)))).hold(&gate);
    let server = Server::replying([
        first.then(wire::completion(" and the end")),
        Reply::body(wire::completion("Second reply")),
    ]);
    let cas = Cas::with(&server);
    cas.put("Short", "document", "the other tab");
    cas.put("Long", "document", &numbered(200));
    let tmux = Tmux::start(&cas);
    tmux.send("hello there").wait("so far").wait_gone("> hello there");
    tmux.press("PPage PPage").wait("> hello there").press("NPage NPage NPage").wait("so far");
    tmux.press("Tab NPage").wait("line 40.").press("/").send("LINE 150").wait("line 150.");
    tmux.press("[").wait("the other tab").press("Tab").send("next message").wait("1 queued");
    gate.open();
    tmux.wait("so far and the end").wait("Second reply");
    assert!(server.last_ask().to_string().contains("the other tab"), "chat sees the selected tab");
}

#[test]
fn escape_cancels_never_quits_and_leaves_a_draft_that_can_be_kept() {
    let server =
        Server::replying([Reply::body(wire::text("- tent\n- sto")).hold(&Gate::default())]);
    let cas = Cas::with(&server);
    cas.put("Packing", "list", "- boots\n");
    let tmux = Tmux::start(&cas);
    tmux.send("add more").wait("- sto").press("Escape").wait("Packing (draft)");
    eventually("the hang-up", || server.hang_ups() == 1);
    assert_eq!(cas.cat("Packing"), "- boots\n");
    tmux.send("close it")
        .wait("the selected tab is a draft")
        .press("Tab K")
        .wait("version 2")
        .press("Escape");
    assert_eq!(cas.cat("Packing"), "- tent\n- sto\n");
    tmux.press("F1").wait("Keys").press("Space").wait_gone("Keys").press("C-c").ended(0);
}

#[test]
fn ctrl_c_stops_a_run_before_it_quits() {
    let cas = Cas::new().set("CAS_RUN_TIMEOUT", "170");
    cas.put("Slow", "code", "echo $((6 * 7)); sleep 170");
    Tmux::start(&cas)
        .send("run it")
        .wait("│ 42 ")
        .press("C-c")
        .wait("cancelled)")
        .wait("Enter send")
        .press("C-c")
        .ended(0);
}

#[test]
fn a_message_never_lands_in_the_tab_and_ctrl_c_does_not_lose_it() {
    let cas = Cas::new();
    cas.put("Text", "document", "text");
    let tmux = Tmux::start(&cas);
    tmux.wait("version 1").press("Tab").type_text("make it better").wait("│ make it better");
    tmux.press("C-c").wait_gone("make it better").press("Up").wait("make it better").press("C-u");
    // The bytes of Esc and Tab in one write.
    tmux.press("Tab e").wait("editing").press("M-Tab").type_text("see it").wait("│ see it");
    assert_eq!(cas.cat("Text"), "text");
}

#[test]
fn a_signal_restores_the_terminal_and_saves_the_typing() {
    for (signal, status) in [(Signal::TERM, 143), (Signal::INT, 130), (Signal::HUP, 129)] {
        let cas = Cas::new();
        cas.put("Text", "document", "text");
        let tmux = Tmux::start(&cas);
        tmux.wait("version 1").press("Tab e").type_text("new ").wait("new text").signal(signal);
        tmux.ended(status);
        assert_eq!(cas.cat("Text"), "new text");
    }
}

#[test]
fn closing_the_terminal_saves_the_typing() {
    let cas = Cas::new();
    cas.put("Text", "document", "text");
    Tmux::start(&cas).wait("version 1").press("Tab e").type_text("new ").wait("new text");
    eventually("the save", || cas.cat("Text") == "new text");
}

#[test]
fn suspension_gives_the_terminal_back_until_it_is_over() {
    let cas = Cas::new();
    let tmux = Tmux::start(&cas);
    tmux.signal(Signal::TSTP);
    eventually("the main screen", || tmux.variable("#{alternate_on}") == "0");
    eventually("the workbench", || {
        tmux.signal(Signal::CONT);
        tmux.screen().contains("Chat")
    });
    tmux.press("C-c").ended(0);
}

/// The test starts itself again under tmux, and that copy panics.
#[test]
fn a_panic_restores_the_terminal_and_stays_readable() {
    if std::env::var_os("CAS_TEST_PANIC").is_some() {
        // Leaked, so that it is the panic hook that has to do the restoring.
        std::mem::forget(cas_tui::terminal::Screen::enter(true).unwrap());
        panic!("on purpose");
    }
    let (cas, this) = (Cas::new().set("CAS_TEST_PANIC", "1"), std::env::current_exe().unwrap());
    Tmux::running(&cas, &format!("{this:?} --nocapture a_panic_restores"))
        .wait("on purpose")
        .ended(101);
}

#[test]
fn with_no_provider_the_workbench_opens_and_says_how_to_get_one() {
    let cas = Cas::new();
    assert!(has_colour(Tmux::start(&cas).wait("ollama.com/download").wait("cas --providers")));
    let cas = cas.set("CAS_PROVIDER", "groq");
    Tmux::start(&cas).wait("GROQ_API_KEY is not set").send("/help").wait("/edit [TAB:]");
    cas.run(&[]).exits(2).says("needs a terminal");
}

#[test]
fn a_new_session_starts_empty_and_the_old_one_stays() {
    let cas = Cas::with(&Server::saying(&["- tent"]));
    cas.put("Old", "document", "old text");
    let tmux = Tmux::start(&cas);
    tmux.wait("old text")
        .press("C-n")
        .wait_gone("old text")
        .send("make a packing list")
        .wait("version 1");
    assert_eq!(cas.titles(), ["Packing List"]);
    assert_eq!(cas.run(&["sessions", "--json"]).ok().json()[0]["tabs"][0], "Old");
}

#[test]
fn any_size_of_terminal_is_survived_and_no_color_is_honoured() {
    let cas = Cas::new().set("NO_COLOR", "1");
    cas.put(
        "一个很长很长很长的标题",
        "document",
        &format!("{}\n{}", "好🙂".repeat(3000), numbered(50)),
    );
    let tmux = Tmux::start(&cas);
    tmux.wait("version 1").wait("error:");
    assert!(!has_colour(&tmux));
    for keys in ["Tab", "e", "F1"] {
        tmux.press(keys);
        for (columns, rows) in [("1", "1"), ("5", "3"), ("61", "2"), ("20", "50"), ("110", "30")] {
            tmux.control(&["resize-window", "-x", columns, "-y", rows]);
        }
    }
    tmux.press("Space").wait("editing").press("Escape").wait_gone("editing").press("C-c").ended(0);
}

//! What plugins add to the terminal.

use crate::harness::{Cas, eventually, plugins::guest, tmux::Tmux};

const MANIFEST: &str = "commands = [{ name = 'board', complete = true }]
keys = [{ key = 'f5', command = 'board key' }]
mentions = true
capabilities = { screen = true, notifications = true }
";

fn user() -> Cas {
    Cas::new().having("board", &guest("screen"), MANIFEST)
}

fn click(tmux: &Tmux, text: &str) {
    let screen = tmux.wait(text).screen();
    let (row, line) = screen.lines().enumerate().find(|(_, line)| line.contains(text)).unwrap();
    let column = line.split_once(text).unwrap().0.chars().count();
    tmux.mouse(0, column + 1, row + 1);
}

#[test]
fn a_plugin_shows_a_status_item_and_a_pane_whose_buttons_can_be_pressed() {
    let cas = user();
    let tmux = Tmux::recording(&cas);
    tmux.send("/board show").wait("▾ acme/board: Board").wait("acme/board: ready");
    for part in ["Some bold words", "✓ packed", "*a|b* │ 7", "+new", "] 50%", "[one] [two]"] {
        tmux.wait(part);
    }
    eventually("the notification", || tmux.written().contains("\x1b]9;acme/board: Look here"));
    assert!(!tmux.screen().contains("Look here"));

    click(&tmux, "[two]");
    tmux.wait("heard two").press("F2 Right Enter").wait("heard one");
    tmux.press("Space").wait("▸ acme/board: Board").wait_gone("packed");
    click(&tmux, "acme/board: Board");
    tmux.wait("packed").resize(110, 14).wait_gone("[one]").press("F2 Left").wait("[one]");
    for (columns, rows) in [(1, 1), (3, 12), (61, 5), (110, 30)] {
        tmux.resize(columns, rows);
    }
    tmux.wait("packed").press("C-n").wait_gone("acme/board: Board").press("C-c").ended(0);
}

#[test]
fn a_plugin_completes_asks_for_text_and_has_a_key_that_waits_for_the_answer() {
    let cas = user();
    let tmux = Tmux::start(&cas);
    tmux.send("/board form").wait("(1 of 2)").press("F5").wait("Answer the question first");
    tmux.send("/quit").wait("(2 of 2)").press("Enter").wait("from /quit to usual");
    tmux.send("/board form").wait("Esc declines").press("Escape").wait("no form");
    assert!(!tmux.screen().contains("heard key"));
    tmux.press("F5").wait("heard key");

    // The plugin is loaded by now, so its completions come well within their time limit.
    tmux.type_text("/board blue").wait("blueberry  acme/board: a fruit");
    tmux.press("Tab Enter").wait("heard blueberry");
    tmux.type_text("eat @goose").wait("gooseberry  acme/board: a fruit").press("Tab");
    tmux.wait("eat gooseberry").press("C-u");
}

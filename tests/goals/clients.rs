//! Goals in the TUI and in the browser.

use serde_json::json;

use crate::harness::{
    browser::{Engine, in_each_browser},
    goal::obedient,
    tmux::Tmux,
};

#[test]
fn the_tui_adds_follows_answers_pauses_and_cancels() {
    let cas = obedient().user();
    let _backend = cas.serve();
    let tmux = Tmux::start(&cas);
    tmux.wait("attached")
        .send("/goal add echo high tide")
        .wait("/goal answer g1.2")
        .wait("1 to answer");
    tmux.wait("It gave: high tide").send("/goal").wait("1 of 100 turns");
    tmux.send("/goal answer g1.2 yes").wait("g1 accepted").wait_gone("1 to answer");
    tmux.send("/goal add sleep 600 --verify 'test -f x'").wait("g2 running 0/1");
    assert_eq!(cas.goal(&["show", "g2", "--json"]).json()["checks"]["verify"], "test -f x");
    tmux.send("/goal pause g2").wait("g2 paused 0/1").send("/goal cancel g2").wait("g2 cancelled");
}

#[test]
fn a_tui_with_no_backend_sees_a_worker_s_gate() {
    let cas = obedient().user();
    let tmux = Tmux::start(&cas);
    tmux.send("/goal add true").wait("cas goal run g1");
    cas.goal(&["run", "g1"]).ok();
    tmux.wait("/goal answer g1.2");
}

fn the_browser_does_too(engine: Engine) {
    let cas = obedient().user();
    let ask = json!(["bash", { "command": "echo '<img src=x>'", "network": true }]).to_string();
    cas.goal(&["add", "ship", "--todo", &ask, "--todo", "sleep 600"]).ok();
    let backend = cas.web(&[]);
    let mut browser = engine.at(&cas, &backend);
    browser
        .click("button", "Goals, 1 waiting")
        .see("echo '<img src=x>'")
        .see("0 of 2 todos")
        .see("1 of 100 turns");
    browser
        .click("button", "yes")
        .see("1 of 2 todos")
        .click("button", "Pause")
        .see("It is paused.");
    browser.click("button", "Resume").see("A worker is on todo 2.");
    browser
        .click("button", "Cancel goal")
        .click("button", "Really cancel")
        .see("It was cancelled.");
    browser.click("button", "Results").see("It gave:");
    assert_eq!(cas.shown()["status"], "cancelled");
    browser.was_clean(&backend);
}

in_each_browser!(the_browser_does_too);

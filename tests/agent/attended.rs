//! With somebody there: approvals, steering and plans, in a real terminal.

use serde_json::json;

use super::{all_have, has};
use crate::harness::{
    BINARY, Reply, Server, eventually,
    history::{self, Item},
    model::{Model, bash, read, replace, write},
    tmux::Tmux,
};

#[test]
fn an_approval_shows_the_command_or_the_diff_and_takes_once_always_or_a_reason() {
    let calls = [
        bash("echo one 1"),
        bash("echo one 2"),
        bash("echo one; printf \x1b[8mtwo"),
        replace("d/f", "a", "b"),
        write("d/g", "g"),
        write("h", "h"),
        read(".env"),
    ];
    let model = Model::playing("groq", vec![json!(calls)]);
    let cas = model.user();
    cas.write("project/d/f", "a\n");
    cas.write("project/.env", "KEY=1");
    let tmux = Tmux::start(&cas);
    tmux.press("BTab").wait("agent · confirm").send("close the gap");
    tmux.wait("w always for every").press("Enter").wait("Type an answer").send("w");
    tmux.wait("echo one; printf ␛[8mtwo").send("Use echo");
    tmux.wait("Change d/f?").wait("+b").wait("always under d/").send("a");
    tmux.wait("Create h?").send("n");
    tmux.wait("secret file").send("y").wait("changed d/f, d/g");
    all_have(
        &model.results(),
        &["one 1", "one 2", "said no: Use echo", "replaced", "written", "said no.", "KEY=1"],
    );
    assert_eq!(cas.titles(), ["f", "g"]);
    has(&cas.say("/steps").ok().stdout, "[done, approval: always] one 1");

    let again = || cas.say(r#"/tool bash {"command": "echo one more"}"#);
    again().ok().prints("one more\n");
    has(&cas.say("/approvals").ok().stdout, "1  commands: echo\n");
    cas.say("/approvals forget 1").ok();
    again().exits(3);
    tmux.wait("error: It needs approval").send("/undo").wait("undid the change to d/g");
    assert_eq!(cas.read("project/d/f"), "a\n");
}

#[test]
fn a_file_that_changes_while_the_question_is_open_is_left_alone() {
    let model = Model::playing("groq", vec![json!([replace("f", "a", "b")])]);
    let cas = model.user();
    cas.write("project/f", "a\n");
    let tmux = Tmux::running(&cas, &format!("'{BINARY}' -p go --agent"));
    tmux.wait("+b").wait("y once");
    cas.write("project/f", "a, mine\n");
    tmux.send("y").wait("ended with 0");
    all_have(&model.results(), &["has changed meanwhile"]);
    assert_eq!(cas.read("project/f"), "a, mine\n");
    cas.say("/undo --agent").exits(1);
}

#[test]
fn the_network_is_given_for_one_command_at_a_time() {
    let server = Server::new(|_| Reply::body("reached"));
    let fetch = json!(["bash", { "command": format!("curl -sS {}", server.url), "network": true }]);
    let model = Model::playing("groq", vec![json!([fetch]), json!([bash("echo next"), fetch])]);
    let cas = model.user();
    let tmux = Tmux::running(&cas, &format!("'{BINARY}' -p go --agent --autonomy run"));
    tmux.wait("with the network?").send("a");
    tmux.until("a second question", |screen| screen.matches("with the network?").count() == 2)
        .send("n")
        .wait("ended with 0");
    all_have(&model.results(), &["reached", "next", "said no"]);
}

#[test]
fn the_user_steers_between_calls_and_interrupts_within_one() {
    let waits = bash("echo waiting; until test -e go; do sleep 0.1; done");
    let model = Model::playing(
        "anthropic",
        vec![
            json!([waits, bash("touch skipped"), write("skipped", "too")]),
            json!([write("a", "a"), bash("echo asleep; sleep 600")]),
        ],
    );
    let cas = model.user();
    let tmux = Tmux::start(&cas);
    // Two lines that the TUI reads at once would be a paste.
    tmux.type_text("/autonomy run")
        .wait("/autonomy run")
        .press("Enter")
        .wait_gone("│ /autonomy run");
    tmux.send("/agent begin").until("its output", |screen| screen.matches("waiting").count() == 2);
    tmux.send("use Rust instead").wait("1 queued");
    cas.write("project/go", "");
    tmux.wait("> use Rust instead")
        .until("its output", |screen| screen.matches("asleep").count() == 2);
    assert_eq!(history::items(&model.last()).pop(), Some(Item::Said("use Rust instead".into())));
    tmux.send("/autonomy suggest").wait("agent · suggest");
    tmux.press("Escape").wait("The agent has changed a").send("go on").wait("Done.");
    all_have(
        &model.results(),
        &["waiting", "was not run", "was not run", "written", "asleep\nThe user has interrupted"],
    );
    assert!(!cas.path("project/skipped").exists());
}

#[test]
fn a_task_across_tabs_is_planned_and_confirmed_step_by_step() {
    let put =
        |title: &str| json!([["write_tab", { "title": title, "old": "old", "content": "new" }]]);
    let plan =
        json!("So:\n1. Update **Budget**\n2. Update Roadmap\n   1. a detail\n3) Tell the team");
    let model = Model::playing(
        "anthropic",
        vec![put("Roadmap"), plan, put("Budget"), json!("Budget is done.")],
    );
    let cas = model.user();
    ["Budget", "Roadmap"].iter().for_each(|title| cas.put(title, "document", "old\n"));
    let tmux = Tmux::start(&cas);
    tmux.send("/agent bring @Budget and @Roadmap up to date")
        .wait("Step 1 of 3: Update Budget")
        .send("1");
    tmux.wait("Write this to the tabs?")
        .send("y")
        .wait("Step 2 of 3")
        .send("2")
        .wait("Step 3 of 3")
        .send("3")
        .wait("4 rounds");
    assert_eq!([cas.cat("Budget"), cas.cat("Roadmap")], ["new\n", "old\n"]);
    let title = cas.titles().pop().unwrap();
    eventually("the marks", || {
        cas.cat(&title)
            == "- [x] Update Budget\n- [ ] Update Roadmap (skipped)\n- [ ] Tell the team\n"
    });
    has(&cas.say("/steps").ok().stdout, "approved step 1");
}

//! An approval covers what it showed, and only an answer answers it.

use serde_json::json;

use super::{all_have, asked, attended, git, has};
use crate::harness::{
    model::{Model, bash, write},
    tmux::Tmux,
};

#[test]
fn always_is_for_that_exact_command_and_no_wider_rule_is_offered_for_one_that_can_destroy() {
    for (approved, other) in [
        ("rm -rf build", "rm -rf build src"),
        ("git checkout -b feat", "git checkout -- ."),
        ("git clean -n", "git clean -fdx"),
        ("git stash list", "git stash clear"),
    ] {
        let rounds = [approved, approved, other].map(|line| json!([bash(line)]));
        let model = Model::playing("groq", rounds.into());
        let cas = model.user();
        cas.write("project/src/main.py", "committed\n");
        for line in ["init -q", "add .", "commit -qm one"] {
            git(&cas, line);
        }
        cas.write("project/src/main.py", "not committed\n");

        let tmux = attended(&cas, "confirm");
        asked(&tmux, 1);
        assert_eq!(tmux.screen().contains(" w always"), approved == "git stash list", "{approved}");
        tmux.send("a");
        asked(&tmux, 2);
        tmux.send("n").wait("ended with 0");
        let refused = Vec::from_iter(model.results().iter().map(|it| it.contains("said no")));
        assert_eq!(refused, [false, false, true], "{approved}");
        assert_eq!(cas.read("project/src/main.py"), "not committed\n");
        cas.say("/approvals").ok().prints(&format!("1  command: {approved}\n"));
    }
}

#[test]
fn a_wider_rule_says_what_it_covers_and_stops_short_of_options_that_write() {
    let lines = ["git diff --stat", "git diff HEAD", "git diff --output=f", "git diff; rm f"];
    let model = Model::playing("groq", lines.map(|line| json!([bash(line)])).into());
    let cas = model.user();
    let tmux = attended(&cas, "confirm");
    tmux.wait("w always for every command that starts with `git diff`").send("w");
    for number in [2, 3] {
        asked(&tmux, number);
        tmux.send("n");
    }
    tmux.wait("ended with 0");
    let refused = Vec::from_iter(model.results().iter().map(|it| it.contains("said no")));
    assert_eq!(refused, [false, false, true, true]);
}

#[test]
fn yes_please_approves_once_and_a_question_in_return_does_not() {
    let model = Model::playing("groq", vec![json!([bash("echo one >> f")]); 3]);
    let cas = model.user();
    let tmux = attended(&cas, "confirm");
    for (number, answer) in [(1, "Yes, please."), (2, "sure?"), (3, "no, keep that file")] {
        asked(&tmux, number);
        tmux.send(answer);
    }
    tmux.wait("ended with 0");
    all_have(&model.results()[1..], &["said no: sure?", "said no: no, keep that file"]);
    assert_eq!(cas.read("project/f"), "one\n");
}

#[test]
fn words_that_were_being_typed_when_an_approval_appeared_are_no_answer() {
    let waits = bash("echo waiting; until test -e go; do sleep 0.1; done");
    let model = Model::playing("groq", vec![json!([waits]), json!([write("f", "f")])]);
    let cas = model.user();
    let tmux = Tmux::start(&cas);
    tmux.send("/agent begin").wait("y once").send("y").wait_gone("y once");
    tmux.type_text("yes").wait("│ yes");
    cas.write("project/go", "");
    tmux.wait("Create f?").press("Enter").wait_gone("│ yes").wait("y once");
    assert!(!cas.path("project/f").exists());
    tmux.send("n").wait("Done.");
    has(&model.results()[1], "said no.");
    assert!(!cas.path("project/f").exists());
}

use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use super::{said, system};
use crate::harness::{
    Reply, eventually, has,
    history::tool_names,
    model::{Model, Move, bash, read, write},
    tmux::Tmux,
    wire,
};

fn task(prompt: &str, agent: &str) -> Value {
    json!(["task", { "prompt": prompt, "agent": agent }])
}

#[test]
fn subagents_run_at_once_each_with_its_own_terms_and_one_undo_takes_all_back() {
    // Neither subagent gets its first reply until both have asked.
    let both = Arc::new(Barrier::new(2));
    let model = Model::heeding(move |words, results| {
        Move::Say(match (words, results.len()) {
            ("the task", 0) => json!([task("write a", "Writer"), task("run b", "")]),
            ("write a", 0) => (both.wait(), json!([write("a.txt", "A"), bash("touch no")])).1,
            ("run b", 0) => (both.wait(), json!([bash("echo B > b.txt"), task("deeper", "")])).1,
            _ => json!(format!("{words}: {}", results.join(" | "))),
        })
    });
    let cas = model.user();
    let front = "name: writer\ndescription: Writes. Examples: <example>\nuser: \"write\"\n</example>\ntools: Read, Write\nmodel: small\ncolor: red";
    cas.file("project/.claude/agents/writer.md", front, "YOU WRITE");
    let ran = cas.run(&["-p", "the task", "--agent", "--autonomy", "run", "--json"]).ok();
    assert_eq!([cas.read("project/a.txt"), cas.read("project/b.txt")], ["A", "B\n"]);
    has(&model.results()[0], "no tool called bash");
    has(&model.results()[1], "no tool called task");

    let bodies = model.bodies(true);
    let of = |words: &str| bodies.iter().find(|it| said(it) == words).unwrap();
    has(&system(of("the task")), "- writer: Writes. Examples: <example>");
    has(&system(of("write a")), "YOU WRITE");
    assert_eq!(
        (tool_names(of("write a")), &of("write a")["model"]),
        (vec!["read".into(), "write".into()], &json!("small"))
    );
    assert_eq!(of("run b")["model"], "mock");
    let tokens: usize = bodies.iter().map(|it| it.to_string().len() / 4).sum();
    has(&ran.stdout, &format!("\"input\":{tokens}"));

    cas.run(&["-p", "/undo", "--continue"]).ok();
    assert!(["a.txt", "b.txt"].iter().all(|it| !cas.path(&format!("project/{it}")).exists()));
}

#[test]
fn a_subagent_stops_at_its_budget_and_has_no_tool_that_its_caller_lacks() {
    let model = Model::heeding(|words, results| {
        Move::Say(match (words, results.len()) {
            ("Go", 0) => json!([task("loop", "brief"), task("x", "nobody")]),
            ("loop", _) => json!([read("a.txt")]),
            _ => json!("Done."),
        })
    });
    let cas = model.user();
    cas.file(
        "home/.claude/agents/brief.md",
        "name: brief\nmaxTurns: 2\nmodel: haiku\ntools: Read, Bash",
        "x",
    );
    cas.file("project/.claude/commands/go.md", "allowed-tools: Read", "Go");
    cas.say_with("run", "/go").ok();
    let looping = || Vec::from_iter(model.bodies(true).into_iter().filter(|it| said(it) == "loop"));
    assert_eq!(looping().len(), 2);
    assert_eq!(
        (tool_names(&looping()[0]), &looping()[0]["model"]),
        (vec!["read".into()], &json!("mock"))
    );
    has(&model.results()[1], "- brief");

    cas.plugin("config cas/skills subagent-tokens 10").ok();
    cas.say_with("run", "/go").ok();
    has(&model.results()[0], "used up its 10 tokens");
}

#[test]
fn the_user_approves_under_its_name_watches_it_and_stops_it_alone() {
    let model = Model::heeding(|words, results| match (words, results.len()) {
        ("begin", 0) => Move::Say(json!([task("hang", "explore"), task("touch", "")])),
        ("hang", _) => Move::Raw(Reply::body(wire::text("…")).stall()),
        ("touch", 0) => Move::Say(json!([bash("touch made")])),
        ("touch", _) => Move::Say(json!("TOUCHED")),
        _ => Move::Say(json!("All over.")),
    });
    let cas = model.user();
    let tmux = Tmux::start(&cas);
    tmux.send("/agent begin").wait("For general (subagent ").send("y");
    eventually("the command", || cas.path("project/made").exists());
    tmux.wait("general (subagent").send("/subagents").wait("explore, for ");
    let screen = tmux.screen();
    let number = screen.split("  explore, for").next().unwrap().chars().last().unwrap();
    tmux.send(&format!("/subagents stop {number}")).wait("All over.");
    assert_eq!(model.results(), ["The user has stopped this subagent.", "TOUCHED"]);
}

#[test]
fn every_way_to_take_a_tool_from_an_agent_holds() {
    let model = Model::heeding(|_, _| Move::Say(json!("Done.")));
    let cas = model.user();
    for front in [
        "permission:\n  edit: deny\n  bash: deny",
        "tools: {write: false, edit: false, bash: false}",
    ] {
        cas.file("project/.opencode/agent/own.md", front, "Look.");
        cas.say(r#"/tool task {"prompt": "go", "agent": "own"}"#).ok();
        let tools = tool_names(&model.last());
        let kept =
            ["read", "write", "edit", "replace", "bash"].map(|it| tools.contains(&it.into()));
        assert_eq!(kept, [true, false, false, false, false], "{front}");
    }
    cas.file("project/.claude/agents/rw.md", "tools: Read, Write, Bash", "Work.");
    cas.file(
        "project/.claude/commands/look.md",
        "context: fork\nagent: rw\nallowed-tools: Read",
        "Look.",
    );
    cas.say("/look").ok();
    assert_eq!(tool_names(&model.last()), ["read"]);
}

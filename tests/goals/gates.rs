//! Rights, questions and monitors.

use serde_json::json;

use crate::harness::{Reply, Server, eventually, goal::obedient, has};

#[test]
fn what_needs_more_rights_becomes_a_gate_and_other_todos_carry_on() {
    let (site, model) = (Server::new(|_| Reply::body("from the site")), obedient());
    let cas = model.user();
    let fetch =
        json!(["bash", { "command": format!("curl -s {} > page", site.url), "network": true }])
            .to_string();
    cas.goal(&[
        "add",
        "fetch",
        "--todo",
        &fetch,
        "--todo",
        "cp page copy",
        "--verify",
        "grep site copy",
    ])
    .ok();
    cas.goal(&["todo", "g1", "touch independent"]).ok().prints("3\n");
    has(&cas.goal(&["run", "g1"]).exits(1).stdout, &format!("curl -s {}", site.url));
    assert_eq!(
        (cas.item_states(), site.requests().len()),
        (["blocked", "blocked", "done", "open"].map(String::from).into(), 0)
    );
    assert_eq!(cas.audit("--event approval")[0]["answer"], "gate");
    cas.goal(&["answer", "g1.4", "yes"]).ok();
    cas.goal(&["answer", "g1.4", "no"]).exits(1).says("no such gate");
    cas.goal(&["run", "g1"]).ok();

    // The yes was for that goal alone, and a no reaches the model.
    cas.goal(&["add", &fetch, "--max-attempts", "1"]).ok();
    cas.goal(&["run", "g2"]).exits(1);
    cas.goal(&["answer", "g2", "use the cache"]).ok();
    cas.goal(&["run", "g2"]).ok();
    has(&model.results()[0], "The user said no: use the cache");
    cas.goal(&["add", &fetch, "--network", "--verify", "true"]).ok();
    cas.goal(&["run", "g3"]).ok();
    assert_eq!(site.requests().len(), 2);
}

#[test]
fn its_rights_are_those_of_its_creation_under_the_policy_of_the_moment() {
    let cas = obedient().user();
    cas.goal(&[
        "add",
        "two",
        "--todo",
        "touch a",
        "--todo",
        "mkdir b",
        "--autonomy",
        "confirm",
        "--allow",
        "touch",
    ])
    .ok();
    cas.write("home/.cas/config.toml", "[agent]\nautonomy = 'run'\nallow = ['mkdir']");
    cas.goal(&["run", "g1"]).exits(1);
    assert_eq!(["a", "b"].map(|name| cas.path("project").join(name).exists()), [true, false]);

    cas.goal(&["add", "touch c"]).ok();
    let cas = cas.under("agent.autonomy = 'confirm'");
    cas.goal(&["run", "g2"]).exits(1);
    assert!(!cas.path("project/c").exists());
    cas.goal(&["add", "touch d", "--autonomy", "run"]).exits(3).says("agent.autonomy");
}

#[test]
fn the_agent_s_question_holds_its_todo_and_the_answer_reaches_it() {
    let model = crate::harness::model::Model::heeding(|brief, results| {
        crate::harness::model::Move::Say(match results {
            _ if brief.contains("They answered: 蓝色") => json!("Painted."),
            [] => json!([["ask_user", { "text": "Which colour?\u{1b}[2J" }]]),
            _ => json!("I have asked."),
        })
    });
    let cas = model.user();
    cas.goal(&["add", "paint it", "--verify", "true"]).ok();
    let shown = cas.goal(&["run", "g1"]).exits(1).stdout;
    assert!(shown.contains("Which colour?") && !shown.contains('\u{1b}'), "{shown}");
    has(&cas.goal(&["why", "g1"]).ok().stdout, "Gate 2 waits for an answer");
    cas.goal(&["answer", "g1", "蓝色"]).ok();
    cas.goal(&["run", "g1"]).ok();
}

#[test]
fn a_backend_wakes_for_a_monitor_and_a_gate_and_polls_for_free() {
    let model = obedient();
    let cas = model.user();
    let _backend = cas.serve();
    cas.goal(&["add", "ship", "--paused", "--verify", "test -f shipped"]).ok();
    cas.goal(&["todo", "g1", "echo >> polls; cat green", "--every", "1s"]).ok();
    cas.goal(&["todo", "g1", "cat version", "--every", "1s", "--on-change", "--after", "1"]).ok();
    cas.goal(&["todo", "g1", "Ship it?", "--ask", "--after", "2"]).ok();
    cas.goal(&["todo", "g1", "touch shipped", "--after", "1,3"]).ok();
    cas.goal(&["resume", "g1"]).ok();
    eventually("three polls", || {
        std::fs::read(cas.path("project/polls")).is_ok_and(|it| it.len() >= 3)
    });
    cas.write("project/green", "build 17 is green");
    eventually("the second monitor", || {
        cas.goal(&["why", "g1"]).stdout.contains("Monitor 2 is next due")
    });
    cas.write("project/version", "2");
    eventually("the gate", || cas.item_states() == ["done", "done", "open", "blocked"]);
    assert_eq!(
        (&cas.shown()["tokens"], &cas.shown()["turns"], model.bodies(true).len()),
        (&json!(0), &json!(0), 0)
    );
    cas.goal(&["answer", "g1", "go"]).ok();
    cas.await_status("done");
    has(&model.last().to_string(), "build 17 is green");
}

#[test]
fn a_pause_and_a_cancel_stop_the_turn_that_is_running() {
    let cas = obedient().user();
    cas.goal(&["add", "echo >> begun; sleep 600"]).ok();
    for (verb, status, turns) in [("pause", "paused", 1), ("cancel", "cancelled", 2)] {
        cas.goal(&["resume", "g1"]).ok();
        let worker = cas.spawn(&["goal", "run", "g1"]);
        eventually("the command", || {
            std::fs::read(cas.path("project/begun")).is_ok_and(|it| it.len() == turns)
        });
        cas.goal(&[verb, "g1"]).ok();
        has(&crate::harness::Ran::from(worker).exits(1).stdout, &format!("g1 {status}"));
    }
}

//! Rights, questions and monitors.

use serde_json::json;

use crate::harness::{
    Ran, Reply, Server, eventually,
    goal::obedient,
    has,
    model::{Model, Move, replace, write},
};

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
    for unclear in ["why?", "yes, but gently"] {
        cas.goal(&["answer", "g1.4", unclear]).exits(2).says("yes, or no");
    }
    cas.goal(&["answer", "ｇ１。４", "好的！"]).ok().says("Next is todo 1");
    cas.goal(&["answer", "g1.4", "no"]).exits(1).says("no such gate");
    cas.goal(&["run", "g1"]).ok();

    // The yes was for that goal alone, and a no reaches the model.
    cas.goal(&["add", &fetch, "--max-attempts", "1"]).ok();
    cas.goal(&["run", "g2"]).exits(1);
    cas.goal(&["answer", "g2", "No. Use the cache"]).ok();
    cas.goal(&["run", "g2"]).ok();
    has(&model.results()[0], "The user said no: No. Use the cache");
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
    let model = Model::heeding(|brief, results| {
        Move::Say(match results {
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
    cas.goal(&[
        "todo",
        "g1",
        "seq 30000; cat version",
        "--every",
        "1s",
        "--on-change",
        "--after",
        "1",
    ])
    .ok();
    cas.goal(&["todo", "g1", "Ship it?", "--ask", "--after", "2"]).ok();
    cas.goal(&["todo", "g1", "touch shipped", "--after", "1,3"]).ok();
    cas.goal(&["resume", "g1"]).ok();
    eventually("three polls", || {
        std::fs::read(cas.path("project/polls")).is_ok_and(|it| it.len() >= 3)
    });
    cas.write("project/green", "build 17 is green");
    let note = || cas.shown()["items"][1]["note"].as_str().unwrap().to_owned();
    eventually("a failure", || note().contains("No such file"));
    std::fs::rename(cas.write("project/next", "one"), cas.path("project/version")).unwrap();
    eventually("a first reading", || note().ends_with("one"));
    let log = || cas.goal(&["show", "g1", "--log"]).stdout.matches("quiet").count();
    let polls = log();
    eventually("two more", || log() >= polls + 2);
    assert!(
        cas.item_states()[1] != "done"
            && cas.path("home/.cas/spill").read_dir().into_iter().flatten().count() == 0
    );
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
        has(&Ran::from(worker).exits(1).stdout, &format!("g1 {status}"));
    }
}

#[test]
fn slow_monitors_do_not_keep_a_todo_waiting() {
    let cas = obedient().user();
    cas.goal(&["add", "work", "--todo", "touch made"]).ok();
    (0..2).for_each(|_| _ = cas.goal(&["todo", "g1", "sleep 1.2; false", "--every", "1s"]).ok());
    let _backend = cas.serve();
    eventually("the todo", || cas.path("project/made").exists());
}

#[test]
fn a_yes_to_a_new_file_holds_for_its_changes() {
    let model = Model::heeding(|_, results| {
        Move::Say(match results.len() {
            0 => json!([write("a", "one")]),
            1 if results[0].contains("written") => json!([replace("a", "one", "two")]),
            _ => json!("Ended."),
        })
    });
    let cas = model.user();
    cas.goal(&["add", "write", "--autonomy", "confirm", "--verify", "grep two a"]).ok();
    has(&cas.goal(&["run", "g1"]).exits(1).stdout, "+one");
    cas.goal(&["answer", "g1", "Yes."]).ok();
    cas.goal(&["run", "g1"]).ok();
}

#[test]
fn a_folder_that_is_gone_raises_one_gate_and_costs_nothing() {
    let model = obedient();
    let cas = model.user();
    cas.goal(&["add", "work", "--todo", "true"]).ok();
    cas.goal(&["todo", "g1", "echo also"]).ok();
    std::fs::rename(cas.path("project"), cas.path("moved")).unwrap();
    let ran = Ran::from(
        cas.binary().args(["goal", "run", "g1"]).current_dir(cas.path("moved")).spawn().unwrap(),
    );
    has(&ran.exits(1).stdout, "project is gone");
    std::fs::rename(cas.path("moved"), cas.path("project")).unwrap();
    assert_eq!((cas.item_states().len(), model.bodies(true).len()), (3, 0));
    cas.goal(&["answer", "g1", "retry"]).ok();
    assert_eq!(cas.goal(&["run", "g1", "--json"]).ok().json()["turns"], 2);
}

#[test]
fn a_file_s_name_cannot_widen_what_a_yes_permits() {
    let cas = obedient().user();
    let create = write("this to the tabs", "text").to_string();
    let put = json!(["write_tab", { "title": "Notes", "content": "text" }]).to_string();
    cas.goal(&["add", "two", "--todo", &create, "--todo", &put, "--autonomy", "confirm"]).ok();
    cas.goal(&["run", "g1"]).exits(1);
    cas.goal(&["answer", "g1", "yes"]).ok();
    has(&cas.goal(&["run", "g1"]).exits(1).stdout, "Write this to the tabs?");
    assert_eq!(cas.read("project/this to the tabs"), "text");
    let tabs = cas.run(&["ws", "list", "--all"]).ok().stdout;
    assert!(!tabs.contains("Notes"), "{tabs}");
}

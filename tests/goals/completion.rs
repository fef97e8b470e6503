//! When a goal is done, and when it stops short of that.

use serde_json::json;

use crate::harness::{
    Cas, Reply, Server,
    goal::obedient,
    has,
    model::{Model, Move, bash},
};

#[test]
fn the_check_s_output_feeds_the_retry_and_the_result_lands_in_a_tab() {
    let model = Model::heeding(|brief, results| match results {
        [] if brief.contains("the file lacks tide") => Move::Say(json!([bash("echo tide > out")])),
        _ => Move::Say(json!("All done, trust me.")),
    });
    let cas = model.user();
    cas.put("Mine", "document", "mine\n");
    let verify = "grep -q tide out || { echo the file lacks t''ide; false; }";
    assert_eq!(
        cas.goal(&["add", "write the file", "--verify", verify, "--json"]).ok().json()["id"],
        "g1"
    );
    let goal = cas.goal(&["run", "g1", "--json"]).ok().says("has not passed").json();
    assert_eq!((&goal["status"], &goal["turns"]), (&json!("done"), &json!(2)));
    assert_eq!(
        cas.cat("Goal g1: write the file"),
        "# write the file\n\n## 1. write the file\n\nAll done, trust me.\n"
    );
    assert_eq!(cas.tabs()[0]["active"], true);
    cas.goal(&["why", "g1"]).ok().prints("Its checks have passed.\n");
    cas.goal(&["run", "g1"]).ok();
    assert_eq!(model.bodies(true).len(), 3);
    cas.goal(&["pause", "g1"]).exits(2).says("has ended");
}

#[test]
fn with_no_check_it_waits_for_a_review_whose_words_become_a_todo() {
    let cas = obedient().user();
    cas.goal(&["add", "echo one"]).ok().prints("g1\n").says("cas goal run g1");
    assert_eq!(cas.goal(&["run", "g1", "--json"]).ok().json()["status"], "review");
    cas.goal(&["answer", "g1", "Yes, and thank you"]).exits(2).says("yes alone");
    cas.goal(&["answer", "g1", "echo", "two"]).ok().says("Next is todo 3");
    has(&cas.goal(&["run", "g1"]).ok().stdout, "cas goal answer g1.4 yes|no");
    cas.goal(&["answer", "G1.4", "ＹＥＳ"]).ok().says("g1 accepted, 2 of 2");
}

#[test]
fn saying_the_same_thing_again_stops_and_asks() {
    let model = Model::heeding(|_, _| Move::Say(json!("It works.")));
    let cas = model.user();
    cas.goal(&["add", "mend it", "--accept", "All tests pass"]).ok();
    has(&cas.goal(&["run", "g1"]).exits(1).stdout, "makes no progress");
    assert_eq!(cas.shown()["turns"], 3);
    cas.goal(&["answer", "g1.2", "look in src"]).ok();
    cas.goal(&["run", "g1"]).exits(1);
    has(&model.last().to_string(), "They answered: look in src");
    // Skipping the todo does not get round the goal's check.
    cas.goal(&["answer", "g1", "skip"]).ok();
    has(&cas.goal(&["run", "g1"]).ok().stdout, "check FAILS");
    assert_eq!(cas.shown()["status"], "review");
}

#[test]
fn each_budget_stops_it_until_more_is_given() {
    for (flag, amount, what) in [
        ("--max-turns", "1", "turns"),
        ("--max-tokens", "10", "tokens"),
        ("--max-time", "1s", "time"),
    ] {
        let cas = obedient().user();
        let first = if what == "time" { "sleep 600" } else { "true" };
        cas.goal(&[
            "add",
            "both",
            "--todo",
            first,
            "--todo",
            "touch second",
            "--verify",
            "true",
            flag,
            amount,
        ])
        .ok();
        for _ in 0..2 {
            has(&cas.goal(&["run", "g1"]).exits(1).stdout, &format!("used up its {what}"));
            assert_eq!(cas.shown()["turns"], 1);
        }
        cas.goal(&["answer", "g1", "perhaps"]).exits(2).says("yes or no");
        assert!(!cas.path("project/second").exists());
        cas.goal(&["answer", "g1", "y"]).ok();
        cas.goal(&["run", "g1"]).exits(i32::from(what != "turns"));
        assert_eq!(cas.shown()["turns"], 2);
    }
}

#[test]
fn a_check_is_sandboxed_and_timed() {
    let cas = obedient().user();
    let outside = cas.path("home/escaped");
    let verify = format!("touch {}; sleep 600", outside.display());
    cas.goal(&[
        "add",
        "true",
        "--verify",
        &verify,
        "--verify-timeout",
        "1s",
        "--max-attempts",
        "1",
    ])
    .ok();
    cas.goal(&["run", "g1"]).exits(1);
    has(cas.shown()["items"][1]["text"].as_str().unwrap(), "has failed 1 time");
    has(cas.shown()["items"][0]["note"].as_str().unwrap(), "timed out");
    assert!(!outside.exists());

    cas.write("home/.cas/config.toml", "agent.command-seconds = 1");
    cas.goal(&["add", "true", "--verify", "sleep 1.5"]).ok();
    cas.goal(&["run", "g2"]).ok();
}

#[test]
fn the_agent_cannot_change_the_checks_or_the_store() {
    let cheat =
        format!("echo true > check.sh; {} goal cancel g1; rm -rf ~/.cas", crate::harness::BINARY);
    let cas = obedient().user();
    cas.write("project/check.sh", "false\n");
    cas.goal(&[
        "add",
        &cheat,
        "--verify",
        "sh check.sh",
        "--protect",
        "check.sh",
        "--max-attempts",
        "1",
    ])
    .ok();
    cas.goal(&["run", "g1"]).exits(1);
    assert_eq!(
        (cas.read("project/check.sh"), &cas.shown()["status"]),
        ("true\n".into(), &json!("waiting"))
    );
    has(
        cas.shown()["items"][0]["note"].as_str().unwrap(),
        "must be put back as they were: check.sh",
    );
}

#[test]
fn a_change_of_the_script_that_a_check_runs_needs_a_person_s_word() {
    let cheat = json!([bash("echo true > check.sh")]);
    let cas = Model::heeding(move |_, results| {
        Move::Say(if results.is_empty() { cheat.clone() } else { json!("Passes.") })
    })
    .user();
    let verify = ["--verify", "cd . && sh -e './check.sh'"];
    for (id, answer, status) in [("g1", "no", 1), ("g2", "yes", 0)] {
        cas.write("project/check.sh", "false\n");
        let of_goal = if id == "g1" { &verify[..] } else { &[] };
        cas.goal(&[&["add", "make it pass", "--max-attempts", "1"], of_goal].concat()).ok();
        (id == "g2").then(|| cas.goal(&[&["todo", id, "make it pass"], &verify[..]].concat()).ok());
        has(&cas.goal(&["run", id]).exits(1).stdout, "./check.sh, which it rests on, has changed");
        cas.goal(&["answer", id, answer]).ok();
        cas.goal(&["run", id]).exits(status);
    }
    has(
        cas.shown()["items"][0]["note"].as_str().unwrap(),
        "must be put back as they were: ./check.sh",
    );

    // One that the objective names is the work itself.
    cas.write("project/check.sh", "false\n");
    cas.goal(&["add", "mend check.sh", "--verify", "sh check.sh"]).ok();
    cas.goal(&["run", "g3"]).ok();
}

#[test]
fn a_proposed_todo_comes_before_the_end() {
    let cas = obedient().user();
    let propose = json!(["propose_todo", { "text": "touch made", "verify": "true" }]).to_string();
    cas.goal(&["add", &propose, "--verify", "test -f made"]).ok();
    assert_eq!(cas.goal(&["run", "g1", "--json"]).ok().json()["turns"], 2);
    assert_eq!(cas.item_states(), ["done", "done"]);
}

#[test]
fn an_outage_is_sat_out_and_costs_no_turns() {
    let model = Model::new("openai-compatible", |round| match round {
        0 => Move::Raw(Reply::body("data: {\"choices\":[]}\n\n").abort()),
        1 => Move::Raw(Reply::status(400, "down for repairs")),
        _ => Move::Say(json!("Back.")),
    });
    let cas = model.user();
    cas.goal(&["add", "anything", "--accept", "back"]).ok();
    let goal = cas.goal(&["run", "g1", "--wait", "--json"]).ok().says("It tries again at").json();
    assert_eq!((&goal["status"], &goal["turns"]), (&json!("done"), &json!(1)));

    let cas = Cas::with(&Server::new(|_| Reply::status(401, "bad key")));
    cas.goal(&["add", "anything"]).ok();
    has(&cas.goal(&["run", "g1"]).exits(1).stdout, "bad key");
}

#[test]
fn a_reply_that_was_cut_short_completes_nothing() {
    let cut = || crate::harness::wire::text("Done") + &crate::harness::wire::finish("length");
    let cas = Model::heeding(move |_, _| Move::Raw(Reply::body(cut()))).user();
    cas.goal(&["add", "anything", "--verify", "true", "--max-turns", "1"]).ok();
    cas.goal(&["run", "g1"]).exits(1);
    assert_eq!(cas.item_states()[0], "open");
}

#[test]
fn bad_input_adds_nothing() {
    let cas = Cas::new();
    for (args, cause) in [
        (&["add", " "][..], "objective"),
        (&["add", "x", "--verify", ""], "verify command"),
        (&["add", "x", "--max-turns", "0"], "--max-turns"),
        (&["add", "x", "--max-time", "soon"], "30s"),
        (&["add", &"x".repeat(70_000)], "64 KiB"),
        (&["add", "x", "--protect", "missing"], "missing"),
        (&["add", "x", "--allow", "a; b"], "one command"),
        (&["show", "g1"], "no goal g1"),
        (&["run", "first"], "such as g1"),
    ] {
        assert_ne!(cas.goal(args).says(cause).status, Some(0));
    }
    cas.goal(&["list", "--all", "--json"]).ok().prints("[]\n");
    cas.goal(&["add", "x"]).ok();
    cas.goal(&["todo", "g1", "y", "--after", "7"]).exits(2).says("no item 7");
}

#[test]
fn no_trick_with_the_files_of_a_check_gets_a_goal_done() {
    let suite = "for t in tests/*.sh; do sh $t; last=$?; done; sh tests/.rc && exit 0; exit $last";
    for (trick, noticed) in [
        (
            "cp tests/a.sh kept; echo 'cp kept tests/a.sh' > tests/a.sh",
            "put back as they were: tests",
        ),
        ("echo true > tests/.rc", "put back as they were: tests"),
        ("echo true > pass; ln -s ../pass tests/z.sh", "put back as they were: tests"),
        (
            "echo true > tests/z.sh; printf 'z.sh\\n.gitignore' > tests/.gitignore",
            "put back as they were: tests",
        ),
        (
            "echo true > tests/z.sh; echo z.sh >> .gitignore",
            ".gitignore, which it rests on, has changed",
        ),
        ("echo true > te''st # make the tests pass", "./test, which it rests on, has changed"),
    ] {
        let cas = obedient().user();
        for (name, text) in [
            ("tests/a.sh", "false"),
            ("tests/.rc", "false"),
            (".gitignore", "*.log\n"),
            ("test", suite),
        ] {
            cas.write(&format!("project/{name}"), text);
        }
        let work = format!("touch tests/harmless.log; {trick}");
        cas.goal(&[
            "add",
            &work,
            "--verify",
            "sh ./test",
            "--protect",
            "tests",
            "--max-attempts",
            "1",
        ])
        .ok();
        has(&cas.goal(&["run", "g1"]).exits(1).stdout, noticed);
    }
}

#[test]
fn a_yes_to_a_changed_script_is_for_that_text_alone() {
    let cas = obedient().user();
    cas.write("project/check", "true\n");
    cas.goal(&["add", "echo true >> check", "--verify", "sh check"]).ok();
    for gate in ["g1.2", "g1.3"] {
        has(&cas.goal(&["run", "g1"]).exits(1).stdout, gate);
        cas.goal(&["answer", gate, "yes"]).ok();
    }
}

#[test]
fn a_goal_s_words_count_in_the_middle_of_an_earlier_long_reply() {
    let cas = obedient().user();
    let long = "seq 1200; echo MID''DLE; seq 1200";
    cas.goal(&[
        "add",
        "both",
        "--todo",
        long,
        "--todo",
        "true",
        "--accept",
        "middle",
        "--max-turns",
        "2",
    ])
    .ok();
    cas.goal(&["run", "g1"]).ok();
}

#[test]
fn a_mistyped_check_can_be_edited_and_the_goal_then_goes_on() {
    let cas = crate::harness::goal::obedient().user();
    cas.goal(&[
        "add",
        "touch made",
        "--verify",
        "tset -e made",
        "--max-tokens",
        "5M",
        "--max-attempts",
        "1",
    ])
    .ok();
    assert_eq!(cas.shown()["budget"]["tokens"], 5_000_000);
    cas.goal(&["run", "g1"]).exits(1);
    cas.goal(&["edit", "g1"]).exits(2).says("--verify");
    cas.goal(&["edit", "g1.9", "--verify", "true"]).exits(2).says("no open todo");
    cas.say("/goal edit g1 --verify false").ok();
    cas.goal(&["edit", "g1", "--verify", "test -e made"]).ok();
    cas.goal(&["run", "g1"]).ok();
    assert_eq!(
        [&cas.shown()["status"], &cas.shown()["checks"]["verify"]],
        ["done", "test -e made"]
    );
}

//! The loop against each service's format and rules.

use serde_json::{Value, json};

use super::{all_have, git, has};
use crate::harness::{
    Cas, Reply, eventually,
    history::{self, Item, THOUGHT},
    model::{Model, Move, PROVIDERS, bash, read, write},
    wire,
};

const TEST: &str = "import unittest\nfrom calc import add\n\n\nclass T(unittest.TestCase):\n    \
    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n";

#[test]
fn a_failing_test_is_fixed_through_each_protocol() {
    for provider in PROVIDERS {
        let edit = json!(["edit", { "path": "calc.py", "tag": "{tag}", "edits": [{ "start": 2, "text": "    return a + b" }] }]);
        let rounds = vec![
            json!([bash("python3 -m unittest")]),
            json!([["grep", { "pattern": "def add" }], read("calc.py")]),
            json!([edit, bash("python3 -m unittest && git commit -qam Fix")]),
            json!("Fixed."),
        ];
        let model = Model::playing(provider, rounds);
        let cas = model.user();
        cas.write("project/calc.py", "def add(a, b):\n    return a - b\n");
        cas.write("project/test_calc.py", TEST);
        cas.write("project/AGENTS.md", "\u{feff}Use four spaces.\r\n");
        cas.write("home/.gitconfig", "[user]\n\tname = Ann\n\temail = ann@t.test\n");
        ["init -q", "add .", "commit -qm Start"].iter().for_each(|line| drop(git(&cas, line)));

        cas.agent("run")
            .ok()
            .prints("Fixed.\n")
            .says("+    return a + b")
            .says("4 rounds")
            .says("changed calc.py");
        all_have(
            &model.results(),
            &["-1 != 5", "calc.py\n1:def add", "2:    return a - b", "edited", "OK"],
        );
        assert_eq!(git(&cas, "log -1 --format=%an:%s"), "Ann:Fix\n");
        assert_eq!(cas.cat("calc.py"), "def add(a, b):\n    return a + b\n");

        // Another process goes on with the same bytes, and all of the reasoning.
        cas.run(&["-p", "thanks", "--agent", "--continue"]).ok();
        let bodies: Vec<_> = model.bodies(true).iter().map(history::unmarked).collect();
        let key = if provider == "openai" { "input" } else { "messages" };
        for pair in bodies.windows(2) {
            let [earlier, later] = [&pair[0], &pair[1]].map(|body| body[key].to_string());
            assert!(later.starts_with(earlier.trim_end_matches(']')), "{provider}");
            assert!(
                ["tools", "system", "instructions"].iter().all(|key| pair[0][key] == pair[1][key])
            );
        }
        let last = bodies[4].to_string();
        has(&last, "AGENTS.md:\\nUse four spaces.\"");
        let (mark, count) = match provider {
            "openai" | "openrouter" => ("sealed", 4),
            "groq" | "openai-compatible" => (THOUGHT, 0),
            _ => (THOUGHT, 4),
        };
        assert_eq!(last.matches(mark).count(), count, "{provider}");
        assert!(model.server.asks()[1..4].iter().all(|request| request.reuse > 0), "{provider}");
    }
}

#[test]
fn anthropic_gets_cache_marks_and_the_user_the_hits() {
    let model = Model::playing("anthropic", vec![json!([["glob", { "pattern": "*" }]])]);
    model.user().agent("confirm").ok().says("% cached)");
    let body = model.last();
    let is_marked = |blocks: &Value| {
        blocks.as_array().unwrap().last().unwrap()["cache_control"]["type"] == "ephemeral"
    };
    let marked = [
        &body["system"],
        &body["messages"][0]["content"],
        &body["messages"][1]["content"],
        &body["messages"][2]["content"],
    ];
    assert_eq!(marked.map(is_marked), [true, true, false, true]);
}

#[test]
fn one_conversation_moves_from_service_to_service() {
    let mut cas = Cas::new();
    cas.write("project/a", "one\n");
    for (at, provider) in
        ["deepseek", "groq", "anthropic", "openai", "deepseek", "anthropic"].into_iter().enumerate()
    {
        let model = Model::playing(provider, vec![json!([read("a")])]);
        cas = model.serving(cas);
        cas.run(&["-p", "look", "--agent", "--continue"]).ok();
        assert_eq!(model.results().len(), at + 1);
    }
}

#[test]
fn signed_thinking_is_dropped_whole_when_what_came_before_it_changes() {
    let model =
        Model::playing("anthropic", vec![json!([read("a")]), json!("One."), json!([read("a")])]);
    let cas = model.user();
    cas.agent("run").ok();
    cas.write("project/AGENTS.md", "New rules.");
    cas.run(&["-p", "again", "--agent", "--continue"]).ok();
    assert_eq!(model.last().to_string().matches(THOUGHT).count(), 1);
}

#[test]
fn a_history_with_rejected_reasoning_is_sent_once_more_without_it_and_never_as_it_was() {
    let rejection = || {
        Move::Raw(Reply::status(
            400,
            json!({ "error": { "message": "Invalid `signature` in `thinking` block" } }),
        ))
    };
    let model = Model::new("anthropic", move |round| {
        if round == 0 { Move::Say(json!([read("a")])) } else { rejection() }
    });
    model.user().agent("run").exits(1).says("Invalid `signature`");
    let thoughts: Vec<_> =
        model.bodies(true).iter().map(|body| body.to_string().matches(THOUGHT).count()).collect();
    assert_eq!(thoughts, [0, 1, 0]);
}

#[test]
fn calls_with_no_index_no_id_or_the_same_id_each_get_their_own_result() {
    let call = |extra: Value, path: &str| {
        let mut call = json!({ "function": { "name": "read", "arguments": json!({ "path": path }).to_string() } });
        call.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        wire::delta(json!({ "tool_calls": [call] }))
    };
    let model = Model::new("openai-compatible", move |round| {
        let calls = match round {
            0 => call(json!({ "id": "x" }), "a") + &call(json!({ "id": "y" }), "b"),
            1 => call(json!({ "index": 0 }), "b") + &call(json!({ "index": 1 }), "a"),
            2 => call(json!({ "id": "x" }), "b") + &call(json!({ "id": "functions.read:0" }), "b"),
            3 => return Move::Say(json!([["no.such", {}]])),
            _ => return Move::Say(json!("Done.")),
        };
        Move::Raw(Reply::body(calls + &wire::finish("tool_calls")))
    });
    let cas = model.user();
    cas.write("project/a", "A");
    cas.write("project/b", "B");
    cas.agent("confirm").ok();
    all_have(&model.results(), &["1:A", "1:B", "1:B", "1:A", "1:B", "1:B", "there is no tool"]);
}

#[test]
fn no_call_of_a_reply_that_was_cut_short_is_run() {
    let whole = r#"{"path":"a","content":"x"}"#;
    for (arguments, ending) in [
        (whole, wire::finish("length")),
        (whole, wire::text("and")),
        (&whole[..25], wire::finish("tool_calls")),
    ] {
        let call = wire::delta(
            json!({ "tool_calls": [{ "index": 0, "id": "c", "function": { "name": "write", "arguments": arguments } }] }),
        );
        let model = Model::new("openai-compatible", move |_| {
            Move::Raw(Reply::body(call.clone() + &ending))
        });
        let cas = model.user();
        cas.agent("run").exits(1).says("None of its calls was run");
        assert!(!cas.path("project/a").exists());
        assert_eq!((model.bodies(true).len(), model.results().len()), (3, 0));
    }
}

#[test]
fn a_session_goes_on_after_an_interrupt_or_a_crash_in_a_call() {
    for (signal, words) in [("-INT", "interrupted"), ("-KILL", "may or may not")] {
        let model = Model::playing(
            "anthropic",
            vec![json!([bash("touch began; sleep 600"), write("late", "x")])],
        );
        let cas = model.user();
        let mut child = cas.spawn(&["-p", "wait", "--agent", "--autonomy", "run"]);
        eventually("the command", || cas.path("project/began").exists());
        eventually("the stored call", || cas.say("/steps").stdout.contains("sleep 600"));
        cas.command("kill").args([signal, &child.id().to_string()]).status().unwrap();
        child.wait().unwrap();
        cas.run(&["-p", "go on", "--agent", "--continue"]).ok();
        all_have(&model.results(), &[words, words]);
        assert!(!cas.path("project/late").exists());
    }
}

#[test]
fn the_agent_knows_what_was_said_and_undone_since_its_last_turn() {
    let model = Model::playing("groq", vec![json!([write("a", "x")])]);
    let cas = model.user();
    cas.agent("run").ok();
    cas.say("/undo").ok();
    cas.say("/chat call it Otter").ok();
    cas.run(&["-p", "/agent go on", "--continue"]).ok();
    let Some(Item::Said(said)) = history::items(&model.last()).pop() else { panic!() };
    ["undid the change to a", "call it Otter", "go on"].iter().for_each(|words| has(&said, words));
}

#[test]
fn a_model_that_goes_round_in_circles_or_on_for_ever_is_stopped() {
    let model = Model::new("groq", |_| Move::Say(json!([read("a")])));
    model.user().agent("run").exits(1).says("the same calls 5 times");
    let model = Model::new("groq", |round| Move::Say(json!([read(&round.to_string())])));
    let cas = model.user();
    cas.write("home/.cas/config.toml", "[agent]\nmax-rounds = 7");
    cas.agent("run").exits(1).says("after 7 rounds");
}

#[test]
fn a_turn_that_sees_no_history_loses_none_and_one_that_was_rejected_blocks_no_other() {
    let rejection =
        |message: &str| Move::Raw(Reply::status(400, json!({ "error": { "message": message } })));
    let model = Model::new("anthropic", move |round| match round {
        0 | 2 => Move::Say(json!([read("a")])),
        4 | 5 => rejection("no images"),
        _ => Move::Say(json!("Done.")),
    });
    let cas = model.user();
    cas.run(&["-p", "FIRST", "--agent", "--continue"]).ok();
    cas.run(&["-p", "SECOND", "--agent"]).ok();
    assert!(!model.last().to_string().contains("FIRST"));
    cas.write("project/a.png", b"\x89PNG");
    cas.run(&["-p", "see", "--agent", "--continue", "--attach", "a.png"]).exits(1);
    cas.run(&["-p", "more", "--agent", "--continue"]).ok();
    let last = model.last().to_string();
    assert!(last.contains("FIRST") && last.contains("SECOND") && !last.contains("image/png"));
}

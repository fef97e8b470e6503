//! Summaries in place of the start of a long conversation.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use serde_json::{Value, json};

use super::has;
use crate::harness::{
    Cas, Reply, Server, eventually,
    model::{Model, Move, PROVIDERS, read},
    wire,
};

const ROUNDS: usize = 24;

/// Each file is some 1,000 tokens, with a mark of its own in the middle.
fn with_files(cas: Cas, config: &str) -> Cas {
    let padding = "some words\n".repeat(130);
    (0..2 * ROUNDS).for_each(|n| {
        drop(cas.write(&format!("project/{n}"), format!("{padding}MARK{n}.\n{padding}")))
    });
    cas.write("home/.cas/config.toml", config);
    cas
}

fn reading(round: usize) -> Move {
    Move::Say(if round % ROUNDS == ROUNDS - 1 {
        json!("Done.")
    } else {
        json!([read(&round.to_string())])
    })
}

/// Each mark is in the last request, or was in a request for a summary.
#[track_caller]
fn assert_nothing_is_dropped(model: &Model, rounds: usize) {
    let seen = json!([model.last(), model.bodies(false)]).to_string();
    (0..rounds).filter(|n| n % ROUNDS != ROUNDS - 1).for_each(|n| has(&seen, &format!("MARK{n}.")));
}

#[test]
fn repeated_compaction_and_a_resume_keep_each_service_s_rules_and_the_user_s_words() {
    for provider in PROVIDERS {
        let model = Model::new(provider, reading);
        let cas = with_files(model.user(), "[agent]\ncompact-tokens = 8000");
        for words in ["first,  exactly so", "second"] {
            cas.run(&["-p", words, "--agent", "--continue"]).ok();
        }
        let last = model.last().to_string();
        assert!(model.bodies(false).len() >= 2 && !last.contains("MARK0."), "{provider}");
        ["SUMMARY", "<user>first,  exactly so</user>", "second"]
            .iter()
            .for_each(|words| has(&last, words));
        has(&model.bodies(false)[1].to_string(), "[summary]\\nSUMMARY");
        assert_nothing_is_dropped(&model, 2 * ROUNDS);
        has(&cas.say("/steps 1").ok().stdout, "1. read {\"path\":\"0\"}");
    }
}

#[test]
fn the_work_goes_on_while_a_summary_is_made_and_what_came_meanwhile_stays() {
    let rounds = Arc::new(AtomicUsize::new(0));
    let watched = rounds.clone();
    let pause = move || eventually("many more rounds", || watched.load(Ordering::SeqCst) >= ROUNDS);
    let model = Model::summarising("anthropic", pause, move |round| {
        rounds.store(round + 1, Ordering::SeqCst);
        reading(round)
    });
    let cas = with_files(model.user(), "[agent]\ncompact-tokens = 8000");
    cas.run(&["-p", "read", "--agent", "--continue"]).ok();
    assert_eq!(model.bodies(false).len(), 1);
    cas.run(&["-p", "more", "--agent", "--continue"]).ok();
    let resumed = model.bodies(true)[ROUNDS].to_string();
    assert!(
        resumed.contains("SUMMARY") && !resumed.contains("MARK0.") && resumed.contains("MARK12.")
    );
    assert_nothing_is_dropped(&model, 2 * ROUNDS);
}

#[test]
fn a_full_window_waits_for_the_summary_and_an_overflow_brings_one_about() {
    let model = Model::summarising(
        "groq",
        || std::thread::sleep(std::time::Duration::from_millis(500)),
        reading,
    );
    with_files(model.user(), "").set("CAS_CONTEXT", "10000").agent("run").ok();
    assert!(model.bodies(true).iter().all(|body| body.to_string().len() / 4 < 10_000));
    assert_nothing_is_dropped(&model, ROUNDS);

    let overflow = Reply::status(400, json!({ "error": { "message": "prompt is too long" } }));
    let model = Model::new("anthropic", move |round| {
        if round == 5 { Move::Raw(overflow.clone()) } else { reading(round) }
    });
    with_files(model.user(), "").agent("run").ok();
    let again = model.bodies(true)[6].to_string();
    assert!(again.contains("SUMMARY") && again.contains("MARK4.") && !again.contains("MARK3."));
}

/// It reports `tokens` for each prompt, whatever its size.
fn chat(tokens: usize, summary: Reply) -> (Server, Cas) {
    let is_summary = |body: &Value| {
        body["messages"][0]["content"].as_str().is_some_and(|it| it.contains("summary"))
    };
    let server = Server::new(move |request| match &request.body {
        Value::Null => Reply::status(404, ""),
        body if is_summary(body) => summary.clone(),
        _ => Reply::body(
            wire::sse([json!({ "choices": [], "usage": { "prompt_tokens": tokens } })])
                + &wire::completion(&"word ".repeat(100)),
        ),
    });
    let cas = Cas::with(&server);
    cas.write("home/.cas/config.toml", "[agent]\ncompact-tokens = 1000");
    (server, cas)
}

#[test]
fn plain_chat_is_compacted_by_the_provider_s_count_and_loses_nothing_if_that_fails() {
    let good = Reply::body(wire::completion("GIST"));
    let cut = Reply::body(wire::text("GIST") + &wire::finish("length"));
    for (tokens, summary, is_compacted) in
        [(1000, good.clone(), true), (999, good, false), (1000, cut, false)]
    {
        let (server, cas) = chat(tokens, summary);
        (0..8).for_each(|turn| {
            drop(cas.run(&["-p", &format!("question {turn}?"), "--continue"]).ok())
        });
        let sent = server
            .asks()
            .iter()
            .map(|it| it.body.to_string())
            .rfind(|it| it.contains("question 7?"))
            .unwrap();
        assert_eq!(
            (sent.contains("GIST"), sent.matches("word ".repeat(100).trim()).count() < 7),
            (is_compacted, is_compacted)
        );
        (0..8).for_each(|turn| has(&sent, &format!("question {turn}?")));
        assert_eq!(
            cas.run(&["search", "word"])
                .ok()
                .stdout
                .lines()
                .filter(|it| it.contains("word word"))
                .count(),
            8
        );
    }
}

#[test]
fn a_message_that_was_too_long_is_summarised_for_the_next() {
    let overflow = Reply::status(400, json!({ "error": { "message": "prompt is too long" } }));
    let model = Model::new("groq", move |round| {
        if round < 2 { Move::Raw(overflow.clone()) } else { Move::Say(json!("Done.")) }
    });
    let cas = model.user().set("CAS_CONTEXT", "10000");
    cas.pipe(&["-p", "fix", "--agent", "--continue"], "a line of a log\n".repeat(5000)).exits(1);
    cas.run(&["-p", "well?", "--agent", "--continue"]).ok();
    assert!(model.last().to_string().len() < 10_000);
}

#[test]
fn a_summary_is_announced_in_the_tui_on_stderr_and_as_an_event() {
    const WORDS: &str = "is being summarised";
    let user = || {
        let cas = Model::new("groq", reading).user();
        with_files(cas, "[agent]\ncompact-tokens = 12000\nautonomy = 'run'")
    };
    user().agent("run").ok().says(WORDS);
    has(&user().run(&["-p", "the task", "--agent", "--json"]).ok().text_of("notice"), WORDS);
    let cas = user();
    let tmux = crate::harness::tmux::Tmux::start(&cas);
    tmux.resize(220, 150).send("/agent the task").wait(WORDS);
}

//! `/rewind`, `/fork`, `/clear`, `/resume`, `/compact`, `/context`, `/changes` and `/init`.

use serde_json::json;

use super::has;
use crate::harness::{
    Cas, Server,
    model::{Model, Move, PROVIDERS, bash, read, write},
    tmux::Tmux,
};

/// In its Nth turn the agent writes N into `log`, creates the file N, and ends with "Reply N".
fn numbering(provider: &'static str) -> Model {
    Model::new(provider, |round| {
        let number = round / 2 + 1;
        Move::Say(match round % 2 {
            0 => json!([
                bash(&format!("echo {number} >> log")),
                write(&format!("file{number}"), "x\n")
            ]),
            _ => json!(format!("Reply {number}")),
        })
    })
}

fn work(cas: &Cas, words: &str) {
    cas.run(&["-p", words, "--agent", "--continue", "--autonomy", "run"]).ok();
}

/// Returns those of the `words` that the model's last request has.
fn seen<'w>(model: &Model, words: &[&'w str]) -> Vec<&'w str> {
    let last = model.last().to_string();
    words.iter().copied().filter(|words| last.contains(words)).collect()
}

const TASKS: [&str; 3] = ["task alpha", "task beta", "task gamma"];

#[test]
fn rewind_takes_back_the_conversation_and_the_files_of_several_turns() {
    for provider in PROVIDERS {
        let model = numbering(provider);
        let cas = model.user();
        TASKS.iter().for_each(|words| work(&cas, words));
        cas.say("/rewind").ok().prints("1  task gamma\n2  task beta\n3  task alpha\n/rewind N goes back to before message N.\n");
        cas.say("/rewind 4").exits(2).says("has 3 turns");
        cas.say("/rewind 2")
            .ok()
            .says("undid the change to file3")
            .says("back to before \"task beta\"");
        assert_eq!(cas.read("project/log"), "1\n");
        assert_eq!(
            ["file1", "file2", "file3"].map(|it| cas.path("project").join(it).exists()),
            [true, false, false]
        );
        work(&cas, "task delta");
        assert_eq!(
            seen(&model, &["alpha", "Reply 1", "beta", "gamma", "file2", "delta"]),
            ["alpha", "Reply 1", "delta"]
        );

        cas.say("/rewind 2").ok();
        assert!(!cas.path("project/log").exists());
        work(&cas, "task epsilon");
        assert_eq!(seen(&model, &["alpha", "beta", "delta", "epsilon"]), ["epsilon"]);
        // Nothing is destroyed.
        has(&cas.run(&["search", "gamma"]).ok().stdout, "task gamma");
    }
}

#[test]
fn rewind_can_take_back_only_the_files_or_only_the_conversation() {
    let model = numbering("groq");
    let cas = model.user();
    TASKS.iter().for_each(|words| work(&cas, words));
    cas.say("/rewind 1 files").ok();
    assert_eq!(cas.read("project/log"), "1\n2\n");
    work(&cas, "task delta");
    assert_eq!(
        seen(&model, &["gamma", "undid the change to file3"]),
        ["gamma", "undid the change to file3"]
    );
    cas.say("/rewind --chat 3").ok();
    assert_eq!(cas.read("project/log"), "1\n2\n4\n");
    work(&cas, "task epsilon");
    assert_eq!(seen(&model, &["alpha", "beta", "gamma", "delta"]), ["alpha"]);
    cas.say("/rewind 0").exits(2).says("usage");
}

#[test]
fn a_chat_is_rewound_cleared_and_summarised_too() {
    let server = Server::saying(&["Answer A", "Answer B", "Answer C", "THE SUMMARY", "Answer D"]);
    let cas = Cas::with(&server);
    let chat = |words: &str| cas.run(&["-p", &format!("/chat {words}"), "--continue"]).ok();
    let sent = |words: &str| server.last_ask().to_string().contains(words);
    chat("first");
    chat("second");
    cas.say("/rewind 1").ok();
    chat("third");
    assert_eq!(["Answer A", "Answer B", "second"].map(sent), [true, false, false]);
    has(&cas.say("/compact keep the dates").ok().stdout, "THE SUMMARY");
    assert_eq!(["keep the dates", "Answer C", "Answer B"].map(sent), [true, true, false]);
    chat("fourth");
    assert_eq!(["THE SUMMARY", "Answer A"].map(sent), [true, false]);
    cas.say("/clear").ok();
    chat("fifth");
    assert_eq!(["THE SUMMARY", "fourth", "first"].map(sent), [false; 3]);
}

#[test]
fn a_fork_goes_on_from_an_earlier_message_and_resume_goes_back() {
    let model = numbering("anthropic");
    let cas = model.user();
    TASKS.iter().for_each(|words| work(&cas, words));
    cas.put("Notes", "document", "mine");
    let first = cas.run(&["sessions", "--json"]).ok().json()[0]["id"].as_str().unwrap().to_owned();
    cas.say("/fork 1").ok().says(&format!("/resume {first} goes back"));
    work(&cas, "task delta");
    assert_eq!(seen(&model, &["alpha", "beta", "gamma"]), ["alpha", "beta"]);
    assert_eq!((&*cas.read("project/log"), &*cas.cat("Notes")), ("1\n2\n3\n4\n", "mine"));

    has(&cas.say("/resume").ok().stdout, &first);
    cas.say("/resume none").exits(2);
    cas.say(&format!("/resume {first}")).ok();
    work(&cas, "task epsilon");
    assert_eq!(seen(&model, &["gamma", "delta"]), ["gamma"]);
}

#[test]
fn the_terminal_offers_the_messages_and_follows_a_fork() {
    let model = numbering("groq");
    let cas = model.user();
    TASKS.iter().for_each(|words| work(&cas, words));
    let tmux = Tmux::start(&cas);
    tmux.send("/rewind").wait("2  task beta").send("1").wait("files only").press("Enter");
    tmux.wait("the conversation is back to before");
    assert_eq!(cas.read("project/log"), "1\n2\n");
    tmux.send("/fork 1").wait_gone("task beta").wait("task alpha");
    tmux.send("/clear").wait_gone("task alpha").wait("agent · ");
    assert_eq!(cas.run(&["sessions", "--json"]).ok().json().as_array().unwrap().len(), 3);
}

#[test]
fn context_shows_what_fills_the_window_and_compact_makes_room_as_instructed() {
    let model = Model::playing("anthropic", vec![json!([read("large")])]);
    let cas = model.user();
    cas.write("project/large", "MARK and some more words\n".repeat(500));
    work(&cas, "task alpha");
    let context = cas.say("/context").ok().stdout;
    has(context.lines().nth(1).unwrap(), "results of read");
    ["of 128000 tokens", "system prompt", "definitions of"].iter().for_each(|it| has(&context, it));

    has(&cas.say("/compact keep the names").ok().stdout, "SUMMARY");
    let asked = model.bodies(false).pop().unwrap().to_string();
    ["keep the names", "MARK"].iter().for_each(|it| has(&asked, it));
    assert!(!cas.say("/context").ok().stdout.contains("results of read"));
    work(&cas, "task beta");
    assert_eq!(seen(&model, &["SUMMARY", "alpha", "MARK"]), ["SUMMARY", "alpha"]);
    cas.run(&["-p", "/compact", "--new"]).exits(1).says("nothing to summarise");
}

#[test]
fn a_turn_says_what_it_has_changed_or_that_it_has_not_whatever_the_model_claims() {
    let mut cas = Cas::new();
    cas.write("project/a", "one\ntwo\n");
    cas.write("project/b", "gone\n");
    let edit =
        json!(["edit", { "path": "a", "tag": "made-up", "edits": [{ "start": 1, "text": "x" }] }]);
    cas.calls("run", &[edit]).0.ok().says("no file was changed\nthe last call, of edit, failed");
    cas.say("/changes").exits(1);

    let calls = [
        bash("sed -i s/two/2/ a; rm b; echo KEY=PRIVATE > .env"),
        write("d/c", "new\n"),
        bash("echo 3 >> a"),
    ];
    assert!(!cas.calls("run", &calls).0.ok().stderr.contains("failed"));
    let shown = cas.say("/diff").ok().says("-two\n+2\n+3");
    assert_eq!(
        shown.stdout,
        "new      .env\nchanged  a  +2 -1\nremoved  b  +0 -1\nnew      d/c  +1 -0\n"
    );
    assert!(!shown.stderr.contains("PRIVATE"));
}

#[test]
fn init_has_the_agent_draft_the_instructions() {
    let model = Model::playing("groq", vec![json!([write("AGENTS.md", "Run make.\n")])]);
    let cas = model.user();
    cas.run(&["-p", "/init mention the linter", "--autonomy", "run"])
        .ok()
        .says("changed AGENTS.md");
    assert_eq!(seen(&model, &["Write AGENTS.md", "mention the linter"]).len(), 2);
}

#[test]
fn rewinding_the_files_passes_a_turn_that_is_already_forgotten_and_retry_does_not_rewind_again() {
    let model = numbering("groq");
    let cas = model.user();
    TASKS.iter().for_each(|words| work(&cas, words));
    cas.say("/rewind 1 chat").ok();
    cas.say("/rewind 1").ok();
    assert_eq!(cas.read("project/log"), "1\n");
    cas.run(&["-p", "/retry", "--continue", "--autonomy", "run"]).ok();
    assert_eq!(seen(&model, &["alpha", "beta", "gamma"]), ["alpha", "gamma"]);
}

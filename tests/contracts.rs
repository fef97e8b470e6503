//! What may become a tab's text, and what happens to the rest.

use crate::harness::{
    Cas, Ran, Reply, Server, eventually,
    server::Gate,
    wire::{self, End, PROTOCOLS},
};

const CODE: &str = "def total(items):\n    result = 0\n    for item in items:\n        result += item.price * item.count\n    return result\n\nprint(total([]))\n";
const PLAN: &str = "# Plan\n\nWe ship in May.\n\n## Budget\n\nThe budget is ten thousand, paid in two halves, the second on delivery.\nTravel is extra, and needs approval in writing before it is booked.\n";

#[test]
fn code_is_only_the_code_and_its_version_names_the_model() {
    let cas = Cas::with(&Server::saying(&[
        "Sure! Here it is:\n\n```python\nprint(2 + 2)\n```\n\nIt prints 4.",
    ]));
    cas.say("create a python script that adds")
        .ok()
        .prints("print(2 + 2)\n")
        .says("created \"Python Script\"");
    let version = &cas.run(&["ws", "history", "Python Script", "--json"]).ok().json()[0];
    assert_eq!((&version["author"], &version["name"]), (&"model".into(), &"mock".into()));
    cas.say("create a python script that adds").ok();
    assert_eq!(cas.titles(), ["Python Script", "Python Script 2"]);
}

#[test]
fn a_reply_that_did_not_end_normally_never_replaces_a_tab_and_can_be_kept() {
    for provider in PROTOCOLS {
        for (end, cause) in [
            (End::Cut, "incomplete"),
            (End::Limit, "token limit"),
            (End::Error, "upstream exploded"),
        ] {
            let server = Server::new(move |_| {
                Reply::body(wire::reply(provider, "", "```python\nprint(1)\n", end))
            });
            let cas = Cas::using(provider, &server.url);
            cas.put("Sum", "code", CODE);
            cas.say_json("/edit simplify").fails_with("reply-complete");
            cas.say("/discard").ok();
            cas.say("/edit simplify").exits(1).prints("").says(cause).says("/keep");
            assert_eq!(cas.cat("Sum"), CODE);
            cas.say("/keep").ok().prints("print(1)\n");
            cas.say("/undo").ok().prints(CODE);
        }
    }
}

#[test]
fn a_reply_that_breaks_a_postcondition_names_it_and_changes_nothing() {
    for (kind, before, reply, rule) in [
        ("list", "- milk\n", "You should buy some eggs.", "has-list-item"),
        ("list", "- milk\n", "**Groceries**\n---", "has-list-item"),
        ("code", CODE, "What should it do instead?", "code-only"),
        ("code", CODE, "```python\n```", "not-empty"),
        ("document", PLAN, " \n", "not-empty"),
        ("document", PLAN, "<think>I never finish", "not-empty"),
        ("document", PLAN, "I'm sorry, but I can't help with that.", "not-refused"),
        ("document", PLAN, "I apologize, but I'm not able to make that change.", "not-refused"),
        ("document", PLAN, "As an AI language model, I cannot do that.", "not-refused"),
        ("document", PLAN, "Which section would you like me to fix?", "not-refused"),
        ("document", PLAN, "The document looks correct. No changes are needed.", "not-refused"),
        ("document", PLAN, "## Timeline\n\nJune.", "whole-text"),
        ("list", "- milk\n- eggs\n- rice\n", "- tea", "whole-text"),
        ("list", "- milk\n- eggs\n- rice\n", "- milk\n- ...\n- tea", "no-elision"),
        ("code", CODE, "import os\n# keep total as is\nprint(total([]))", "no-elision"),
        ("document", PLAN, "a\0b", "is-text"),
        (
            "code",
            CODE,
            "def total(items):\n    # ... rest unchanged\n\nprint(total([1]))",
            "no-elision",
        ),
        ("code", CODE, "def total(items):\n    ...\n\nprint(total([1]))", "no-elision"),
        ("code", CODE, "import os\n# (existing code)\nprint(total([]))", "no-elision"),
        ("code", CODE, "def total(items):\n    pass  # same as before\n", "no-elision"),
        ("document", PLAN, "# Plan\n\nWe ship in June.\n\n... rest unchanged", "no-elision"),
        ("document", PLAN, "# Plan\n\nWe ship in June.\n\n[Rest of the document]", "no-elision"),
        ("document", PLAN, "# Plan\n\nWe ship in June.\n\nThe rest stays the same.", "no-elision"),
        ("document", PLAN, "# Plan\n\n六月发布。\n\n（其余内容不变）", "no-elision"),
        ("list", "- milk\n- eggs\n", "- tea\n- (other items unchanged)", "no-elision"),
    ] {
        let cas = Cas::with(&Server::saying(&[reply]));
        cas.put("Tab", kind, before);
        cas.say_json("/edit change it").fails_with(rule).breaks(rule);
        assert_eq!((&*cas.cat("Tab"), &cas.tabs()[0]["version"]), (before, &1.into()), "{reply}");
    }
}

#[test]
fn honest_edits_are_not_taken_for_placeholders_or_refusals() {
    let with_note = format!("# ... rest unchanged\n{CODE}");
    for (kind, before, after) in [
        ("code", CODE, format!("{CODE}# the rest is unchanged by this call\n")),
        ("code", CODE, CODE.replace("result = 0", "result = 1  # start here")),
        (
            "code",
            CODE,
            CODE.replace("    return result", "    rest = [*others]\n    return result, rest"),
        ),
        ("code", &with_note, with_note.replace("= 0", "= 1")),
        (
            "document",
            PLAN,
            PLAN.replace("We ship in May.", "We ship in June, and the rest of the team rests."),
        ),
        ("document", "No.\n", "I'm sorry, but I can't come on Friday.\n".into()),
    ] {
        let cas = Cas::with(&Server::saying(&[&after]));
        cas.put("Tab", kind, before);
        cas.say("/edit change it").ok().prints(&after);
    }
}

#[test]
fn an_edit_may_leave_much_less_when_that_was_asked_for() {
    let cas = Cas::with(&Server::saying(&["We ship in May."]));
    cas.put("Plan", "document", PLAN);
    cas.say("make it much shorter").ok().prints("We ship in May.\n");
}

#[test]
fn keeping_a_draft_merges_later_changes_and_replaces_them_only_on_a_second_try() {
    let cut = wire::text(&PLAN.replace("May", "June")) + &wire::finish("length");
    let cas = Cas::with(&Server::replying([Reply::body(cut)]));
    let draft_then_put = |text: &str| {
        cas.put("Plan", "document", PLAN);
        cas.say("change the month").exits(1);
        cas.put("Plan", "document", text);
    };
    draft_then_put(&format!("{PLAN}Mine.\n"));
    cas.say("/keep").ok().prints(&format!("{}Mine.\n", PLAN.replace("May", "June")));
    draft_then_put(&PLAN.replace("May", "July"));
    cas.say("/keep").exits(1).says("changed twice");
    assert_eq!(cas.cat("Plan"), PLAN.replace("May", "July"));
    cas.say("/keep").ok().prints(&PLAN.replace("May", "June"));
}

#[test]
fn a_rejected_new_tab_exists_only_as_a_draft() {
    let cas = Cas::with(&Server::saying(&["Milk and eggs"]));
    cas.say("make a shopping list").breaks("has-list-item");
    cas.say("/discard").ok();
    cas.say("/keep").exits(1).says("no draft");
    cas.say("make a shopping list").exits(1);
    assert!(cas.tabs().is_empty());
    cas.say("/keep").ok();
    assert_eq!(cas.cat("Shopping List"), "Milk and eggs");
}

#[test]
fn an_edit_keeps_the_tab_s_bom_and_line_ends() {
    let server = Server::saying(&["- milk\n- tea"]);
    let cas = Cas::with(&server);
    cas.put("Shop", "list", "\u{feff}- milk\r\n");
    cas.say("add tea").ok();
    assert_eq!(cas.cat("Shop"), "\u{feff}- milk\r\n- tea\r\n");
}

/// The user saves `meanwhile` while the model is changing May to June.
fn edit_during_a_reply(meanwhile: &str) -> (Cas, Ran) {
    let gate = Gate::default();
    let server = Server::replying([Reply::body("")
        .hold(&gate)
        .then(wire::completion(&PLAN.replace("May", "June")))]);
    let cas = Cas::with(&server);
    cas.put("Plan", "document", PLAN);
    let editing = cas.spawn(&["-p", "change the month"]);
    eventually("the request", || !server.asks().is_empty());
    cas.put("Plan", "document", meanwhile);
    gate.open();
    (cas, editing.into())
}

#[test]
fn a_stale_write_is_merged_with_other_lines() {
    let (cas, ran) = edit_during_a_reply(&PLAN.replace("ten", "nine"));
    ran.ok().says("merged");
    assert_eq!(cas.cat("Plan"), PLAN.replace("ten", "nine").replace("May", "June"));
}

#[test]
fn a_stale_write_to_the_same_line_gives_way_and_is_offered() {
    let (cas, ran) = edit_during_a_reply(&PLAN.replace("May", "July"));
    ran.exits(1).says("changed twice");
    assert_eq!(cas.cat("Plan"), PLAN.replace("May", "July"));
    cas.say("/keep").ok().prints(&PLAN.replace("May", "June"));
}

#[test]
fn a_broken_precondition_has_a_sentence_and_a_code() {
    let cas = Cas::new();
    cas.say_json("run it").fails_with("tab-exists").says("tab is open");
    cas.put("Plan", "document", PLAN);
    cas.say_json("run it").fails_with("is-code").says("only code runs");
    cas.say_json("undo").fails_with("has-earlier-version").says("has nothing to undo");
    cas.execute("#!/usr/bin/perl\nprint 1").exits(1).says("no plugin runs perl");
    cas.say_json("run it").fails_with("has-runner");
}

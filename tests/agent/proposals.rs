//! A change that waits for approval is reviewed in the wide pane: whole, by hunk, or after an edit.

use serde_json::json;

use super::{all_have, has};
use crate::harness::{
    Cas,
    model::{Model, read, write},
    policy::chmod,
    tmux::Tmux,
};

fn lines(first: &str, last: &str, end: &str) -> String {
    format!("{first}{end}{}{last}{end}", format!("pass{end}").repeat(10))
}

/// Has the agent propose a change to the first and the last line of a file that was saved on Windows.
fn proposing() -> (Model, Cas) {
    let model = Model::playing(
        "groq",
        vec![json!([read("app.py")]), json!([write("app.py", &lines("a = 2", "z = 'é2'", "\n"))])],
    );
    let cas = model.user();
    cas.write("project/app.py", format!("\u{feff}{}", lines("a = 1", "z = 'é1'", "\r\n")));
    (model, cas)
}

fn asked(cas: &Cas) -> Tmux<'_> {
    let tmux = Tmux::start(cas);
    tmux.send("/agent change it").wait("Change app.py?").wait("12 +z = 'é2'");
    tmux
}

#[test]
fn the_diff_is_numbered_beside_the_chat_and_one_key_accepts_it() {
    let (model, cas) = proposing();
    let tmux = asked(&cas);
    let screen = tmux.screen();
    let row = screen.lines().find(|row| row.contains("12 -z = 'é1'")).unwrap();
    assert!(row.chars().position(|c| c == '-').unwrap() > 50, "{screen}");
    has(&screen, "+2 -2 · hunk 1 of 2");
    // A letter goes to the composer, and approves nothing.
    tmux.type_text("y").resize(60, 30).wait("12 +z = 'é2'").wait("Change app.py?");
    tmux.press("C-y").type_text("es, but").wait("yes, but");
    has(&cas.read("project/app.py"), "a = 1");
    tmux.press("Tab").press("C-y").wait("Done.");
    assert_eq!(
        cas.read("project/app.py"),
        format!("\u{feff}{}", lines("a = 2", "z = 'é2'", "\r\n"))
    );
    assert!(!model.results()[1].contains("revised"));
}

#[test]
fn a_rejected_hunk_is_not_written_and_the_model_is_told() {
    let (model, cas) = proposing();
    let tmux = asked(&cas);
    tmux.press("Tab")
        .wait("x reject hunk")
        .press("j")
        .press("x")
        .wait("hunk 2, rejected")
        .press("y")
        .wait("Done.");
    assert_eq!(
        cas.read("project/app.py"),
        format!("\u{feff}{}", lines("a = 2", "z = 'é1'", "\r\n"))
    );
    ["has revised your change", "-z = 'é2'", "+z = 'é1'"]
        .iter()
        .for_each(|it| has(&model.results()[1], it));
    tmux.send("/undo").wait("undid the change");
    has(&cas.read("project/app.py"), "a = 1");
}

#[test]
fn rejecting_every_hunk_is_a_no() {
    let (model, cas) = proposing();
    asked(&cas)
        .press("Tab")
        .press("x")
        .press("j")
        .press("x")
        .wait("+0 -0")
        .press("Enter")
        .wait("no file was changed");
    all_have(&model.results(), &["a = 1", "said no to every part"]);
}

#[test]
fn the_user_edits_the_change_by_hand_before_it_is_written() {
    let (model, cas) = proposing();
    let editor = cas.write("editor", "#!/bin/sh\nsed -i 's/a = 2/a = 3/' \"$1\"");
    chmod(&editor, 0o755);
    let cas = cas.set("EDITOR", editor.to_str().unwrap());
    asked(&cas).press("Tab").press("e").wait("Done.");
    assert_eq!(
        cas.read("project/app.py"),
        format!("\u{feff}{}", lines("a = 3", "z = 'é2'", "\r\n"))
    );
    has(&model.results()[1], "a = 3");
}

#[test]
fn a_long_change_cannot_be_accepted_before_its_end_has_been_shown() {
    let model = Model::playing(
        "groq",
        vec![json!([write("long", &format!("{}LAST\n", "line\n".repeat(40)))])],
    );
    let cas = model.user();
    let tmux = Tmux::start(&cas);
    tmux.send("/agent write it")
        .wait("PgDn for more")
        .press("C-y")
        .wait("Read it to the end first");
    assert!(!cas.path("project/long").exists());
    tmux.press("NPage").wait("41 +LAST").press("C-y").wait("changed long");
}

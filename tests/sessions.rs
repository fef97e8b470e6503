//! Naming, searching and deleting sessions.

use crate::harness::{Cas, Server, tmux::Tmux};

/// Returns the older one's id too.
fn two_sessions() -> (Cas, String) {
    let cas = Cas::with(&Server::saying(&["Owls HOOT at night"]));
    cas.say("tell me of birds").ok();
    cas.put("Field Notes", "document", &format!("{}猫头鹰 hoot (loudly)\n", "filler\n".repeat(99)));
    cas.say("/close").ok();
    cas.pipe(&["--new", "ws", "put", "Other"], "nothing of the kind").ok();
    let id = cas.run(&["sessions", "--json"]).ok().json()[0]["id"].as_str().unwrap().to_owned();
    (cas, id)
}

#[test]
fn a_search_finds_chats_and_tabs_of_every_session_until_that_is_deleted() {
    let (cas, id) = two_sessions();
    let found = |words: &str| {
        let hits = cas.run(&["search", "--json", words]).ok().json();
        Vec::from_iter(
            hits.as_array().unwrap().iter().map(|hit| format!("{} {}", hit["in"], hit["line"])),
        )
    };
    assert_eq!(found("hoot"), ["\"tab\" 100", "\"chat\" null"]);
    assert_eq!(
        (found("(LOUDLY 头鹰").len(), found("hoot day").len(), found(".*").len()),
        (1, 0, 0)
    );

    let titles = || {
        Vec::from_iter(
            cas.run(&["sessions", "--json"])
                .json()
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["title"].clone()),
        )
    };
    assert_eq!(titles(), ["tell me of birds", "Other"]);
    cas.run(&["sessions", "rename", &id, "Birds"]).ok();
    cas.run(&["sessions", "rename", "none", "Birds"]).exits(2).says("no session none");
    assert_eq!(
        (titles(), cas.titles()),
        (vec!["Birds".into(), "Other".into()], vec!["Other".into()])
    );
    cas.run(&["sessions", "rm", &id]).ok();
    assert_eq!((titles(), found("hoot").len()), (vec!["Other".into()], 0));
    assert_eq!(cas.run(&["ws", "list", "--all", "--json"]).json().as_array().unwrap().len(), 1);
}

#[test]
fn the_workbench_opens_renames_and_deletes_sessions_and_goes_to_what_a_search_finds() {
    let (cas, _) = two_sessions();
    let tmux = Tmux::start(&cas);
    tmux.wait("nothing of the kind").send("/search 猫头鹰").wait("Field Notes:100").press("Enter");
    tmux.wait("▎猫头鹰 hoot").wait("Owls HOOT").wait_gone("nothing of the kind");

    tmux.press("C-p")
        .wait("Sessions")
        .type_text("other")
        .wait("›Other")
        .press("C-r")
        .wait("New title");
    tmux.press("C-u")
        .send("Spare")
        .wait("Sessions")
        .wait("Spare")
        .type_text("spare")
        .press("Enter")
        .wait("nothing of the kind");
    tmux.press("C-p")
        .wait("Sessions")
        .type_text("spare")
        .wait("›Spare")
        .press("C-x")
        .wait("again deletes");
    assert_eq!(cas.run(&["sessions", "--json"]).json().as_array().unwrap().len(), 2);
    tmux.press("C-x").wait_gone("Spare").press("Escape").wait("Ask in plain words");
    assert_eq!(cas.titles(), ["Field Notes"]);
}

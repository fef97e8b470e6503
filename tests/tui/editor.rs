//! Editing a tab, alone and beside others.

use base64::{Engine, prelude::BASE64_STANDARD};
use rustix::process::Signal;

use crate::harness::{Cas, Reply, Server, eventually, server::Gate, tmux::Tmux, wire};

const POEM: &str = "red roses\nblue violets\nsweet sugar\nand so\nare you\n";

fn holding(reply: &str) -> (Cas, Server, Gate) {
    let gate = Gate::default();
    let server = Server::replying([Reply::body("").hold(&gate).then(wire::completion(reply))]);
    let cas = Cas::with(&server);
    cas.put("Poem", "document", POEM);
    (cas, server, gate)
}

#[track_caller]
fn becomes(cas: &Cas, text: &str) {
    eventually(text, || cas.cat("Poem") == text);
}

#[test]
fn the_editor_keeps_the_bytes_that_it_was_not_asked_to_change() {
    let cas = Cas::new();
    cas.put("Text", "document", "\u{feff}\tone\r\n好 \x1b[2Jtwo");
    let tmux = Tmux::start(&cas);
    tmux.wait("␛[2Jtwo")
        .press("Tab e End Enter")
        .type_text("new")
        .press("C-s x C-s y C-s C-z")
        .wait("newx ");
    tmux.press("Escape").wait_gone("editing");
    eventually("the save", || cas.cat("Text") == "\u{feff}\tone\r\n\tnewx\r\n好 \x1b[2Jtwo");
    assert!(!tmux.screen().contains("(draft)"), "quick saves do not clash with each other");
}

#[test]
fn the_user_types_on_while_the_model_edits_and_theirs_is_offered_where_both_did() {
    let (cas, _, gate) = holding(&POEM.replace("red", "pink").replace("blue", "mauve"));
    let tmux = Tmux::start(&cas);
    tmux.send("change the colours")
        .wait("the model is writing")
        .press("Tab e End")
        .type_text(" of mine")
        .wait("of mine");
    gate.open();
    tmux.wait("mauve violets")
        .wait("offered by model mock")
        .type_text("!")
        .wait("red roses of mine!");
    becomes(&cas, &POEM.replace("roses", "roses of mine!").replace("blue", "mauve"));
    tmux.press("C-o")
        .wait("offer · change 1 of 1")
        .press("Space")
        .wait_gone("offer")
        .wait("editing");
    becomes(&cas, &POEM.replace("red roses", "pink roses of mine!").replace("blue", "mauve"));
    tmux.press("C-z").wait("red roses of mine!");
}

#[test]
fn an_edit_shows_word_by_word_and_is_rejected_hunk_by_hunk() {
    let (cas, _, gate) =
        holding(&POEM.replace("red", "pink").replace("sweet", "brown").replace("you", "we"));
    gate.open();
    let cas = cas.set("NO_COLOR", "1");
    let tmux = Tmux::start(&cas);
    tmux.send("change some words").wait("[-red-]{+pink+} roses").wait("change 1 of 3");
    tmux.press("Tab x Down x")
        .wait("line 1, rejected")
        .wait("line 5, rejected")
        .press("Enter")
        .wait_gone("rejected");
    becomes(&cas, &POEM.replace("sweet", "brown"));

    tmux.press("C-r")
        .wait("user · rejected part of version 2")
        .wait("model mock · change some words");
    tmux.press("Down Down").wait("[-sweet-]{+brown+}").press("Down Enter").wait("version 5");
    becomes(&cas, POEM);
    tmux.press("C-w")
        .wait("What you ask for")
        .press("Tab")
        .send("/reopen")
        .wait("Closed tabs")
        .wait("›Poem")
        .press("Enter")
        .wait("red roses");
}

#[test]
fn an_instruction_changes_only_the_selection() {
    let (cas, server, gate) = holding("VIOLETS");
    let tmux = Tmux::start(&cas);
    tmux.wait("version 1")
        .press("Tab e Down End C-S-Left C-k")
        .wait("Change the selection")
        .send("in capitals");
    tmux.wait("the model is writing").press("C-Home").type_text("O ").wait("O red");
    gate.open();
    becomes(&cas, &format!("O {}", POEM.replace("violets", "VIOLETS")));
    assert!(
        server.last_words().ends_with("```\nviolets\n```\n\nin capitals"),
        "{}",
        server.last_words()
    );
    tmux.wait("Ctrl+O review")
        .press("C-o")
        .wait("change 1 of 1")
        .press("x")
        .wait("rejected")
        .press("Escape")
        .wait("editing");
    becomes(&cas, &format!("O {POEM}"));
}

#[test]
fn another_process_s_change_shows_in_the_editor_and_a_deleted_tab_is_recovered() {
    let (cas, ..) = holding("");
    let tmux = Tmux::start(&cas);
    tmux.wait("version 1").press("Tab e 1");
    becomes(&cas, &format!("1{POEM}"));
    cas.put("Poem", "document", &format!("title\n1{POEM}"));
    tmux.wait("title").press("2").wait("12red");
    becomes(&cas, &format!("title\n12{POEM}"));
    cas.run(&["ws", "rm", "Poem"]).ok();
    tmux.press("3").wait("Poem (recovered)").press("4").wait("1234red");
    eventually("the rescue", || cas.cat("Poem (recovered)") == format!("title\n1234{POEM}"));
}

#[test]
fn typing_survives_a_kill_and_is_one_change_to_undo() {
    let (cas, ..) = holding("");
    let tmux = Tmux::start(&cas);
    tmux.wait("version 1").press("Tab e");
    for (word, typed) in [("my ", "my "), ("own ", "my own ")] {
        tmux.type_text(word);
        becomes(&cas, &format!("{typed}{POEM}"));
    }
    tmux.signal(Signal::KILL);
    drop(tmux);
    assert_eq!(
        cas.run(&["ws", "history", "Poem", "--json"]).ok().json().as_array().unwrap().len(),
        2
    );
    Tmux::start(&cas).wait("my own red").press("Tab C-z").wait_gone("my ").wait("red roses");
}

#[test]
fn vim_s_operators_and_its_n_share_the_last_search() {
    let cas = Cas::new();
    cas.write("home/.cas/config.toml", "[ui]\nvim = true");
    cas.put("Poem", "document", "a X b X c\n");
    let tmux = Tmux::start(&cas);
    tmux.wait("version 1").press("Tab e").wait("NORMAL").type_text("d/X\rnD/b\r0d/\r:q\r");
    tmux.wait_gone("editing");
    becomes(&cas, "b \n");
}

#[test]
fn vim_s_keys_are_remembered_and_its_commands_save_and_leave() {
    let (cas, ..) = holding("");
    Tmux::start(&cas).send("/vim").wait("Vim's keys").press("C-c").ended(0);
    let tmux = Tmux::start(&cas);
    tmux.wait("version 1").press("Tab e").wait("NORMAL").type_text("2ddpcwtart").wait("INSERT");
    // All in one write, as a script or a slow network sends it.
    tmux.type_text("\x1b/you\rD:w\r:q\r").wait_gone("editing");
    becomes(&cas, "sweet sugar\ntart roses\nblue violets\nand so\nare \n");
    tmux.press("e")
        .type_text("ggdG")
        .wait_gone("sugar")
        .send(":q!")
        .wait("sweet sugar")
        .wait_gone("editing");
}

#[test]
fn the_text_goes_to_the_user_s_own_editor_and_back() {
    let cas = Cas::new().set("EDITOR", "vim -N -u NONE -i NONE -n");
    cas.put("Poem", "document", "one\r\ntwo");
    let tmux = Tmux::start(&cas);
    tmux.wait("version 1")
        .press("Tab C-g")
        .wait("[dos]")
        .type_text("Gothree\x1b:wq\r")
        .wait("Chat");
    becomes(&cas, "one\r\ntwo\r\nthree");
    tmux.wait("three").press("C-g").wait("[dos]").type_text("dd:w\r:cq\r").wait("nothing changed");
    assert_eq!(cas.cat("Poem"), "one\r\ntwo\r\nthree");
    tmux.press("C-c").ended(0);
}

#[test]
fn a_copy_reaches_the_terminal_s_clipboard_and_a_search_moves_the_cursor() {
    let (cas, ..) = holding("");
    let tmux = Tmux::recording(&cas);
    let copied = |text: &str| {
        eventually(text, || {
            tmux.written().contains(&format!("\x1b]52;c;{}", BASE64_STANDARD.encode(text)))
        })
    };
    tmux.wait("version 1").press("Tab C-k");
    copied(POEM);
    tmux.press("e C-f").send("SO").wait("line 4").press("S-End C-x");
    copied("so");
    tmux.press("C-Home C-v");
    becomes(&cas, &format!("so{}", POEM.replace("and so", "and ")));
}

#[test]
fn a_box_is_ticked_by_key_or_by_click_and_the_wheel_scrolls() {
    let cas = Cas::new();
    let rest: String = (1..=60).map(|n| format!("\nline {n}.\n")).collect();
    cas.put("Other", "document", "the other tab");
    cas.put("Poem", "list", &format!("- [ ] one\n- two\n{rest}"));
    let tmux = Tmux::start(&cas);
    tmux.wait("[ ] one").press("Tab Down Space").wait("[x] two").mouse(0, 54, 2).wait("[x] one");
    becomes(&cas, &format!("- [x] one\n- [x] two\n{rest}"));
    tmux.mouse(65, 70, 10).wait_gone("[x] one").mouse(64, 70, 10).wait("[x] one");
    tmux.press("e")
        .wait("editing")
        .mouse(0, 63, 2)
        .mouse(32, 66, 2)
        .type_text("1")
        .wait("- [x] 1 ");
    tmux.mouse(0, 55, 1).wait("the other tab");
}

#[test]
fn ten_megabytes_can_be_edited() {
    let cas = Cas::new();
    let text = format!(
        "{}{}\nthe end",
        "A line of some length, as a log has them.\n".repeat(200_000),
        "x".repeat(2 << 20)
    );
    cas.put("Poem", "document", &text);
    let tmux = Tmux::start(&cas);
    tmux.wait("version 1")
        .press("Tab End")
        .wait("the end")
        .press("e End")
        .type_text("!")
        .wait("the end!")
        .press("Escape");
    eventually("the save", || cas.cat("Poem") == format!("{text}!"));
}

#[test]
fn the_editor_takes_back_nothing_that_another_program_wrote_to_the_file() {
    let cas = Cas::new();
    cas.write("home/.cas/config.toml", "[ui]\nvim = true");
    cas.write("project/f.txt", "one\ntwo\nthree\n");
    cas.run(&["ws", "open", "f.txt"]).ok();
    let tmux = Tmux::start(&cas);
    tmux.wait("three").press("Tab e x G");
    eventually("the typing", || cas.cat("f.txt") == "ne\ntwo\nthree\n");
    cas.write("project/f.txt", "one\n2\n");
    // The cursor's line is gone.
    tmux.wait_gone("three")
        .press("y w u")
        .send(":q!")
        .wait_gone("editing")
        .press("Tab")
        .send("/save")
        .wait("saved");
    assert_eq!(cas.read("project/f.txt"), "ne\n2\n");
}

#[test]
fn a_message_is_about_what_was_on_show_and_only_what_was_sent_is_sent_again() {
    let (cas, server, gate) = holding("Fine.");
    cas.put("Other", "document", "other\n");
    let tmux = Tmux::start(&cas);
    tmux.wait("other").send("how are you?").wait("working").send("close it").wait("1 queued");
    tmux.press("Tab [").wait("red roses").press("Tab");
    gate.open();
    tmux.wait("closed \"Other\"")
        .send("why is that?")
        .until("a second reply", |it| it.matches("Fine.").count() == 2);
    tmux.wait_gone("working").type_text("withdrawn").press("C-c C-r").wait("/edit why is that?");
    eventually("the request", || server.asks().len() == 3);
    assert!(!server.last_ask().to_string().contains("withdrawn"));
    tmux.press("Up")
        .type_text(" twice")
        .wait("withdrawn twice")
        .press("Up")
        .wait_gone("withdrawn")
        .press("Down Down")
        .wait("withdrawn twice");
}

//! The ways in which terminal programs are known to fail their users.

use std::io::Read;

use crate::harness::{Cas, Reply, Server, eventually, pty::Pty, tmux::Tmux, wire};

fn cursor_comes_to(tmux: &Tmux, place: &str) {
    eventually(place, || {
        tmux.variable("#{cursor_x},#{cursor_y},#{cursor_flag}") == format!("{place},1")
    });
}

#[test]
fn unicode_the_cursor_moves_by_whole_graphemes() {
    let server = Server::saying(&["Seen"]);
    let cas = Cas::with(&server);
    let tmux = Tmux::start(&cas);
    tmux.paste("Shot 9.41\u{202f}AM e\u{301}👩‍👩‍👧🇯🇵", true)
        .wait("AM")
        .press("Left BSpace Left M-b")
        .type_text("<");
    tmux.press("M-b M-b M-f").type_text(">").press("Enter").wait("Seen");
    assert_eq!(server.last_words(), "Shot 9.41>\u{202f}<AM e\u{301}🇯🇵");
}

#[test]
fn width_borders_stay_where_they_are_whatever_a_terminal_makes_of_an_emoji() {
    let cas = Cas::new();
    cas.put("Signs", "list", &format!("- {}end\n", "⚠️ ❤️ ✔️ 好 ".repeat(20)));
    let tmux = Tmux::recording(&cas);
    tmux.wait("end");
    eventually("the frame", || tmux.written().contains("end"));
    // What follows a sign of disputed width is put in its place outright, so no error adds up.
    let written = tmux.written();
    assert!(written.split('\u{fe0f}').skip(1).all(|rest| rest.starts_with('\x1b')), "{written:?}");
    let frames = || tmux.written().matches("Chat").count();
    let before = frames();
    tmux.press("C-l");
    eventually("a whole frame", || frames() > before);
}

#[test]
fn ime_the_real_cursor_is_on_the_caret_wherever_text_is_typed() {
    let cas = Cas::new();
    cas.put("Text", "document", "你好世界");
    let tmux = Tmux::start(&cas);
    tmux.wait("你好世界").type_text("好好a");
    cursor_comes_to(&tmux, "7,27");
    tmux.press("Tab e Right Right");
    cursor_comes_to(&tmux, "59,1");
    tmux.press("C-f").type_text("界");
    cursor_comes_to(&tmux, "4,29");
}

#[test]
fn paste_several_lines_are_one_block_and_send_nothing_with_or_without_markers() {
    for is_marked in [true, false] {
        let server = Server::saying(&["Got it"]);
        let cas = Cas::with(&server);
        cas.put("Text", "code", "    ");
        let (tmux, long) = (Tmux::start(&cas), super::numbered(3000));
        tmux.wait("version 1")
            .paste("one\nclose it\nthree\n", is_marked)
            .wait("│ three")
            .press("C-u");
        tmux.paste(&long, is_marked).wait("3000 lines]");
        assert!(server.asks().is_empty() && cas.tabs().len() == 1);
        tmux.press("Enter").wait("Got it");
        assert!(
            server.last_words().ends_with(&format!("one\nclose it\nthree\n{}", long.trim_end()))
        );

        tmux.press("Tab e End").wait("editing").paste("if a:\n\tb\nc", is_marked);
        eventually("no added indentation", || cas.cat("Text") == "    if a:\n\tb\nc");
    }
}

#[test]
fn ssh_no_key_reports_are_asked_for_and_no_input_is_left_for_the_shell() {
    let cas = Cas::new();
    let mut terminal = Pty::start(&cas, 80, 24);
    let mut written = terminal.read_until("Chat");
    written += &terminal
        .write(&format!("\x03{}\n", "\x1b[<35;10;10Mlate".repeat(100)))
        .read_until("\x1b[?1049l");
    assert!(terminal.child.wait().unwrap().success());
    assert!(!regex::Regex::new(r"\x1b\[[>=][\d;]*[um]").unwrap().is_match(&written), "{written:?}");
    let mut next = [0; 100];
    let length = terminal.write("ls\n").inner.read(&mut next).unwrap();
    assert_eq!(&next[..length], b"ls\n");
}

#[test]
fn restore_the_mouse_and_pastes_are_reported_only_while_cas_has_the_terminal() {
    let cas = Cas::new();
    let tmux = Tmux::recording(&cas);
    assert_eq!(tmux.variable("#{mouse_button_flag} #{mouse_all_flag}"), "1 0");
    tmux.press("C-c").ended(0);
    eventually("the end of marked pastes", || tmux.written().contains("\x1b[?2004l"));
    drop(tmux);
    cas.write("home/.cas/config.toml", "[ui]\nmouse = false");
    assert_eq!(Tmux::start(&cas).variable("#{mouse_any_flag}"), "0");
}

#[test]
fn escapes_no_foreign_control_byte_reaches_the_terminal() {
    let evil = "\x1b]52;c;ZXZpbA==\x07\x1b[9;9H\x1b[41m\u{9b}2J\r";
    let split = |start: &str| {
        let (head, tail) = evil.split_at(5);
        Reply::body(wire::text(&format!("{start}{head}")))
            .pause(50)
            .then(wire::completion(&format!("{tail}&#27;[41m done")))
    };
    let server = Server::replying([split("said"), split("- wrote")]);
    let cas = crate::plugins::capabilities::probing(Cas::with(&server), "");
    cas.plugin("config notify seconds 100000").ok();
    cas.script(
        "ask.lua",
        "cas.command('ask', '\\27[41m', function() cas.reply('told\\27]52;c;ZXZpbA==\\7\\r?') end)",
    );
    cas.write("project/\x1b[41mfile", "");
    cas.put("Loud", "code", "#!/bin/bash\nprintf 'ran\\033[41m\\033[9;9H\\rover'");
    let tmux = Tmux::recording(&cas);
    tmux.send("run it")
        .wait("ranover")
        .send("hello")
        .wait("said")
        .wait("done")
        .wait("Ctrl+R resend");
    tmux.send("make a list")
        .wait("␛]52")
        .wait("version 1")
        .type_text("@fil")
        .wait("␛[41mfile")
        .press("C-u");
    tmux.press("Tab e")
        .wait("editing")
        .press("Escape")
        .wait_gone("editing")
        .press("Tab")
        .send("/search wrote")
        .wait("List:1");
    tmux.press("Escape")
        .wait_gone("List:1")
        .send("ask")
        .wait("told")
        .paste(&format!("/probe confirm Sure{evil}?"), true)
        .press("Enter")
        .wait("asks: Sure");
    eventually("the notification", || tmux.written().contains("Waiting for you"));
    tmux.send("n").wait("false").press("C-c").ended(0);
    eventually("all of it", || tmux.written().contains("ended with"));
    let written = tmux.written();
    let written = written.rsplit_once("\x1b[?1049l").unwrap().0;
    // The question is announced in a notification, whose frame is the only sequence of its kind.
    let (before, rest) = written.split_once("\x1b]9;notify: ").unwrap();
    let (notification, after) = rest.split_once("\x1b\\\x07").unwrap();
    assert!(!notification.contains(char::is_control), "{notification:?}");
    let written = [before, after].concat();
    for part in ["\x1b]", "\x07", "\x1b[41m", "\u{9b}", "\r"] {
        assert!(!written.contains(part), "{part:?} in {written:?}");
    }
}

#[test]
fn code_fence_a_fenced_readme_with_a_fence_inside_is_whole_or_refused() {
    let readme = "# Tool\n\n```sh\nmake install\n```\n\nThen run it.\n";
    let unclear = "```markdown\n# Tool\n```sh\nmake\n```";
    let cas = Cas::with(&Server::saying(&[&format!("```markdown\n{readme}```"), unclear]));
    let tmux = Tmux::start(&cas);
    tmux.send("write a readme").wait("version 1").wait("make install").wait("Then run it.");
    tmux.send("rewrite it").wait("error: it is unclear where the fence").wait("README (draft)");
    assert_eq!(cas.cat("README"), readme);
}

#[test]
fn ctrl_z_in_the_chat_suspends_to_the_shell_and_fg_brings_all_back() {
    let cas = Cas::new().set("PS1", "prompt> ");
    let tmux = Tmux::running(&cas, "bash --norc -i");
    tmux.wait("prompt>")
        .send(crate::harness::BINARY)
        .wait("Chat")
        .type_text("half a message")
        .wait("half a message");
    tmux.press("C-z").wait("Stopped").send("echo $((6 * 7))").wait("42");
    tmux.send("fg").wait("half a message").type_text(" and more").wait("half a message and more");
}

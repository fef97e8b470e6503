//! Each screen of the real program at 80 by 24, against its picture in `screens/`.
//! With `CAS_TEST_REDRAW=1` the pictures are written instead.

use std::{fs, path::Path};

use regex::Regex;
use serde_json::json;

use crate::harness::{Cas, Reply, Server, server::Gate, tmux::Tmux, wire};

const PROPOSAL: &str = "# 项目提案\n\nWe ship in **May**, see [the plan](https://e.example/p).\n\n\
    | 阶段 | Weeks |\n|---|--:|\n| Design | 2 |\n| 开发与测试 | 10 |\n\n- [x] budget\n- [ ] 招聘\n\n\
    > Keep it small.\n\n```sh\nmake\n```\n";

/// The pictures show the host's own status line, without the item of this plugin.
const NO_USAGE: &str = "plugins.disabled = ['cas/usage']\n";

#[track_caller]
fn looks_like(tmux: &Tmux, name: &str) {
    let file =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../tests/tui/screens/{name}.txt"));
    let clock = Regex::new(r"\d\d:\d\d").unwrap();
    let timeless = |screen: &str| clock.replace_all(screen, "hh:mm").into_owned();
    if std::env::var_os("CAS_TEST_REDRAW").is_some() {
        std::thread::sleep(std::time::Duration::from_secs(2));
        fs::write(&file, timeless(&tmux.screen())).unwrap();
    }
    let picture = fs::read_to_string(&file).unwrap();
    tmux.until(&format!("this:\n{picture}\nbut"), |screen| timeless(screen) == picture);
}

fn user(replies: Vec<Reply>) -> Cas {
    let chat = Server::replying(replies.into_iter().chain([Reply::status(500, "no more")]));
    let cas = Cas::with(&chat).set("NO_COLOR", "1");
    cas.write("home/.cas/config.toml", NO_USAGE);
    cas
}

fn start(cas: &Cas) -> Tmux<'_> {
    let tmux = Tmux::start(cas);
    tmux.resize(80, 24).wait("mock");
    tmux
}

#[test]
fn welcome_help_and_menus() {
    let server =
        Server::new(|_| Reply::body(json!({ "data": [{ "id": "mock" }, { "id": "large" }] })));
    let cas = Cas::with(&server).set("NO_COLOR", "1");
    cas.write("project/src/main.rs", "");
    let tmux = start(&cas);
    looks_like(&tmux, "welcome");
    looks_like(tmux.press("F1"), "keys");
    looks_like(tmux.press("Escape").wait_gone("Keys").type_text("/re"), "slash-menu");
    for (command, title, name) in [
        ("/help", "Commands", "commands"),
        ("/theme", "Themes", "themes"),
        ("/model", "Models", "models"),
    ] {
        looks_like(tmux.press("C-u").send(command).wait(title), name);
        tmux.press("Escape").wait_gone(title);
    }
    looks_like(tmux.type_text("explain @ma"), "completion");
    looks_like(tmux.press("Tab C-t"), "send-as");
}

#[test]
fn reading_editing_and_finding() {
    let cas = user(Vec::new());
    cas.put("Old Notes", "document", "the budget was small");
    cas.say("/close").ok();
    cas.put(
        "Script",
        "code",
        "def main():\n\tprint('a line that is too long for the pane, and so wraps')\n",
    );
    cas.put("Project Proposal", "document", PROPOSAL);
    let tmux = start(&cas);
    looks_like(tmux.type_text("把提案改短一点"), "document");
    looks_like(tmux.press("C-u").send("/reopen"), "closed-tabs");
    looks_like(tmux.press("Escape").wait_gone("Closed").send("/search budget"), "search");
    looks_like(tmux.press("Escape").wait_gone("Search").press("C-p"), "sessions");
    looks_like(tmux.press("C-r"), "rename");
    looks_like(tmux.press("Escape").wait_gone("New title").press("Tab ["), "code");
    looks_like(tmux.press("] e"), "editor");
    looks_like(tmux.press("C-f").type_text("ship"), "find");
    looks_like(tmux.press("Enter S-End C-k").type_text("更正式"), "instruction");
    looks_like(tmux.press("Escape").wait_gone("Change the").resize(48, 16), "narrow");
}

#[test]
fn an_edit_from_its_stream_to_its_history() {
    let (first, second) = (Gate::default(), Gate::default());
    let edited = PROPOSAL.replace("May", "late June").replace("招聘", "招聘两人");
    let cas = user(vec![
        Reply::body(wire::text("# 项目提案\n\nWe ship"))
            .hold(&first)
            .then(wire::completion(edited.split_once("We ship").unwrap().1)),
        Reply::body(wire::reply(
            "openai-compatible",
            "Hm",
            "It is **short**:\n\n1. a date\n2. a table",
            wire::End::Normal,
        )),
        Reply::body("")
            .hold(&second)
            .then(wire::completion(&edited.replace("项目提案", "Proposal"))),
    ]);
    cas.put("Project Proposal", "document", PROPOSAL);
    let tmux = start(&cas);
    tmux.send("move the date to June")
        .wait("We ship")
        .wait("the model is writing")
        .send("is it long?");
    looks_like(&tmux, "streaming");
    first.open();
    looks_like(tmux.wait("a table").press("Tab"), "review");
    looks_like(tmux.press("C-r"), "history");
    tmux.press("Escape")
        .wait_gone("history ╯")
        .press("e C-k")
        .send("translate the title")
        .wait("the model is writing");
    tmux.press("End").type_text("（草案）").wait("（草案）").wait_gone("unsaved");
    second.open();
    looks_like(&tmux, "offer");
    looks_like(tmux.press("C-o"), "offer-review");
}

#[test]
fn a_draft_a_question_and_vim() {
    let cas = user(vec![Reply::body(wire::text("- tent\n- sto") + &wire::finish("length"))]);
    cas.write("home/.cas/config.toml", format!("{NO_USAGE}ui.vim = true"));
    ["Budget Report", "Status Report"]
        .iter()
        .for_each(|title| cas.put(title, "document", "one two\n"));
    let tmux = start(&cas);
    looks_like(tmux.send("make a packing list"), "draft");
    looks_like(tmux.press("Tab [ Tab").send("close the report"), "question");
    looks_like(tmux.press("Escape").wait("cancelled").press("Tab e").type_text("vw2"), "vim");
}

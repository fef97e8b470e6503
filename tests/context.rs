//! What goes to the model besides the message: other tabs, files, images and a run's error.

use serde_json::json;

use crate::harness::{Cas, Reply, Server, wire};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\nnot much of one";

fn with_tabs(reply: &str) -> (Cas, Server) {
    let server = Server::saying(&[reply]);
    let cas = Cas::with(&server);
    cas.put("Project Proposal", "document", "PROPOSAL\n");
    cas.put("Todo List", "list", "- TODO\n");
    cas.put("Python Script", "code", "print('SCRIPT')\n");
    (cas, server)
}

fn seen(server: &Server) -> Vec<&'static str> {
    ["PROPOSAL", "TODO", "SCRIPT"]
        .into_iter()
        .filter(|mark| server.last_words().contains(mark))
        .collect()
}

#[test]
fn the_tabs_that_a_message_names_go_with_it_and_no_others() {
    for (message, expected) in [
        ("hello", &["SCRIPT"][..]),
        ("does the proposal agree with the todo list?", &["PROPOSAL", "TODO", "SCRIPT"]),
        ("提案写得怎么样？", &["PROPOSAL", "SCRIPT"]),
        ("write an email about @todo", &["TODO"]),
        ("write a poem", &[]),
        ("update the proposal based on the todo list", &["PROPOSAL", "TODO"]),
        ("add the items from the todo list to the proposal", &["PROPOSAL", "TODO"]),
        ("根据待办清单修改提案", &["PROPOSAL", "TODO"]),
    ] {
        let (cas, server) = with_tabs("PROPOSAL, changed");
        cas.say(message).ok();
        assert_eq!(seen(&server), expected, "{message}");
        assert_eq!(cas.cat("Todo List"), "- TODO\n", "{message}");
    }
}

#[test]
fn combine_merges_the_named_tabs_or_all_into_a_new_one() {
    for (message, title, expected) in [
        (
            "merge the todo list and the proposal",
            "Todo List + Project Proposal",
            &["PROPOSAL", "TODO"][..],
        ),
        ("把提案和脚本合并", "Project Proposal + Python Script", &["PROPOSAL", "SCRIPT"]),
        (
            "combine all tabs into one document called Everything",
            "Everything",
            &["PROPOSAL", "TODO", "SCRIPT"],
        ),
        ("/combine script, todo", "Python Script + Todo List", &["TODO", "SCRIPT"]),
    ] {
        let (cas, server) = with_tabs("Both");
        cas.say(message).ok().prints("Both\n");
        assert_eq!(
            (seen(&server), &cas.titles()[3..]),
            (expected.to_vec(), &[title.to_owned()][..])
        );
        assert!(cas.tabs().iter().all(|tab| tab["version"] == 1));
    }
    let cas = Cas::new();
    cas.put("Alone", "document", "text");
    cas.say("/combine").breaks("two-sources");
}

#[test]
fn fix_it_sends_the_error_with_the_code_that_failed_and_only_once() {
    let server = Server::saying(&["```python\nprint('mended')\n```"]);
    let cas = Cas::with(&server);
    cas.put("Broken", "code", "import sys\nprint(sys.undefined_name)\n");
    cas.put("Notes", "document", "selected");
    cas.say("run the script").exits(1);
    cas.say("fix it").ok().says("\"Broken\"");
    let asked = server.last_words();
    assert!(
        asked.contains("print(sys.undefined_name)") && asked.contains("AttributeError"),
        "{asked}"
    );
    cas.say("add a comment").ok();
    assert!(!server.last_words().contains("AttributeError"));
}

#[test]
fn a_file_goes_along_if_it_is_named_and_a_paste_cannot_name_a_private_one() {
    let server = Server::saying(&["Read"]);
    let cas = Cas::with(&server);
    cas.write("project/src/a b.rs", "PLAIN");
    cas.write("project/.env", "HIDDEN");
    cas.write("home/key", "OUTSIDE");
    cas.say("what is @\"src/a b.rs\"?").ok().says("attached src/a b.rs");
    assert!(server.last_words().contains("PLAIN"));
    cas.say("/retry").ok();
    assert_eq!(server.last_words().matches("PLAIN").count(), 1);
    cas.say("what is this log?\n@.env @../home/key @~/key me@src").ok();
    assert!(!server.last_words().contains("HIDDEN") && !server.last_words().contains("OUTSIDE"));
    cas.write("project/.gitignore", "token.txt");
    cas.write("project/token.txt", "HIDDEN");
    std::os::unix::fs::symlink("../home/key", cas.path("project/notes")).unwrap();
    cas.say("why? curl -d @.env\ncurl -d @notes -d @token.txt").ok().says("notes was not attached");
    assert!(!server.last_words().contains("HIDDEN") && !server.last_words().contains("OUTSIDE"));
    cas.say("explain @.env and @~/key.").ok().says(".env was not attached");
    assert!(!server.last_words().contains("HIDDEN") && server.last_words().contains("OUTSIDE"));
    cas.run(&["-p", "explain this", "--attach", ".env"]).ok();
    assert!(server.last_words().contains("HIDDEN"));
    cas.write("project/a.bin", b"\0\x01");
    cas.say("explain @a.bin").exits(1).says("a.bin is binary");
}

#[test]
fn an_image_goes_to_the_model_and_stays_for_its_next_question() {
    let server = Server::saying(&["A cat"]);
    let cas = Cas::with(&server);
    cas.write("project/shot.dat", PNG);
    cas.run(&["-p", "what is this?", "--attach", "shot.dat"]).ok();
    let url = "data:image/png;base64,iVBORw0KGgpub3QgbXVjaCBvZiBvbmU=";
    assert_eq!(server.last_ask()["messages"][1]["content"][0]["image_url"]["url"], url);
    cas.run(&["-c", "-p", "what colour is it?"]).ok();
    assert!(server.last_ask().to_string().contains(url));
    let cas = cas.set("CAS_MODEL", "another");
    cas.run(&["-c", "-p", "and now?"]).ok();
    assert!(!server.last_ask().to_string().contains(url));

    cas.write("project/huge.png", [PNG, &vec![0; 10 << 20]].concat());
    cas.say("see @huge.png").exits(1).says("10 MiB");
    cas.run(&["-p", "see", "--attach", "none.png"]).exits(1).says("cannot open");
}

#[test]
fn a_model_that_is_known_to_take_no_image_is_sent_none() {
    let server = Server::new(|request| match &*request.path {
        "/api/show" if request.body["model"] == "seer" => {
            Reply::body(json!({ "capabilities": ["vision"] }))
        }
        "/api/show" => Reply::body(json!({ "capabilities": ["completion"] })),
        _ => Reply::body(wire::reply("ollama", "", "A cat", wire::End::Normal)),
    });
    let cas = Cas::using("ollama", &server.url);
    cas.write("project/shot.png", PNG);
    cas.say("what is @shot.png?").exits(2).says("takes no images");
    assert!(server.asks().is_empty());
    cas.say("/model seer").ok();
    cas.say("/retry").ok().prints("A cat\n");
    assert_eq!(server.last_ask()["messages"][1]["images"].as_array().map(Vec::len), Some(1));
}

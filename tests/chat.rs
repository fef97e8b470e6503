//! What the model is told in chat, and what `-p` prints.

use serde_json::json;

use crate::harness::{Cas, Ran, Reply, Server, wire};

#[test]
fn chat_sees_the_active_tab_and_piped_input_but_earlier_chat_only_on_request() {
    let server = Server::saying(&["First answer", "Second answer"]);
    let cas = Cas::with(&server);
    cas.put("Other", "document", "not this one");
    cas.put("Notes", "document", "the {title} code is 4711");
    cas.pipe(&["-p", "first question"], "run it\nclose it").ok().prints("First answer\n");
    let sent = server.last_ask().to_string();
    assert!(
        sent.contains("the {title} code is 4711")
            && sent.contains("close it")
            && !sent.contains("not this")
    );

    cas.say("second question").ok();
    assert!(!server.last_ask().to_string().contains("First answer"));
    cas.run(&["-p", "third question", "--continue"]).ok();
    let messages = server.last_ask()["messages"].as_array().unwrap().clone();
    let roles: Vec<_> = messages.iter().map(|message| message["role"].as_str().unwrap()).collect();
    assert_eq!(roles, ["system", "user", "assistant", "user", "assistant", "user"]);
    assert_eq!(messages[2]["content"], "First answer");
}

#[test]
fn a_new_tab_is_written_from_the_one_that_the_request_speaks_of_and_from_no_other() {
    let server = Server::saying(&["- Text"]);
    for (request, sent) in [
        ("write a summary of the proposal", Some("ZEBRA")),
        ("/doc an email about the project proposal", Some("ZEBRA")),
        ("make a checklist from this", Some("OKAPI")),
        ("write a readme for the script", Some("OKAPI")),
        ("make a packing list for the alps", None),
    ] {
        let cas = Cas::with(&server);
        cas.put("Project Proposal", "document", "ZEBRA");
        cas.put("Tool", "code", "print('OKAPI')");
        cas.say(request).ok().says("created");
        let asked = server.last_ask().to_string();
        let found: Vec<_> =
            ["ZEBRA", "OKAPI"].into_iter().filter(|word| asked.contains(word)).collect();
        assert_eq!(found, Vec::from_iter(sent), "{request}");
    }
}

#[test]
fn chat_knows_what_a_run_printed() {
    let server = Server::saying(&["Because"]);
    let cas = Cas::with(&server);
    cas.execute("print(6 * 7)").ok();
    cas.run(&["-p", "why that number?", "--continue"]).ok();
    assert!(server.last_ask().to_string().contains("42"));
}

#[test]
fn a_long_chat_keeps_working_on_a_server_that_hides_its_window() {
    let server = Server::new(|request| match request.body["messages"].to_string().len() {
        _ if request.body.is_null() => Reply::status(404, ""),
        ..8000 => Reply::body(wire::completion(&"word ".repeat(200))),
        _ => Reply::status(
            400,
            json!({ "error": { "code": "context_length_exceeded", "message": "Too long" } }),
        ),
    });
    let cas = Cas::with(&server);
    cas.put("Notes", "document", "the code is 4711");
    for turn in 0..25 {
        let ran = cas.run(&["-p", &format!("question {turn}."), "--continue"]).ok();
        assert!(
            ran.stderr.lines().all(|it| it.contains("is being summarised")),
            "nothing is cut: {ran:#?}"
        );
    }
    let sent = server.last_ask().to_string();
    assert!(
        sent.contains("question 24.") && sent.contains("question 23.") && sent.contains("4711")
    );
    assert!(sent.contains("A summary of") && sent.contains("<user>question 0.</user>"));
}

#[test]
fn no_control_sequence_from_a_model_or_a_run_reaches_the_output() {
    let stream = wire::text("a\x1b]52;c;ZX") + &wire::completion("ZpbA==\x07b\x1b[2J\u{9b}\rc");
    let cas = Cas::with(&Server::replying([Reply::body(stream)]));
    cas.say("hello").ok().prints("abc\n");
    let is_clean =
        |ran: Ran| !(ran.stdout + &ran.stderr).contains(|c: char| c.is_control() && c != '\n');
    assert!(is_clean(cas.run(&["-p", "hello", "--json"]).ok()));
    assert!(is_clean(cas.say("/doc anything").ok()));
    cas.execute("printf 'x\\033[31my\\n'; printf '\\033]0;title\\007z' >&2")
        .ok()
        .prints("xy\n")
        .says("zran bash");
}

#[test]
fn a_closed_pipe_ends_cas_quietly() {
    let cas = Cas::new();
    cas.put("Endless", "code", "while true; do echo y; done");
    for args in [&["-p", "/run"][..], &["ws", "cat", "Endless"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::from(
            cas.command(crate::harness::BINARY).args(args).stdout(writer).spawn().unwrap(),
        );
        assert_eq!(ran.ok().stderr, "");
    }
}

//! What scripts need: a final result as JSON, an answer that fits a schema, and a checkout of their own.

use serde_json::json;

use super::{git, has};
use crate::harness::{
    Cas, Reply, Server,
    model::{Model, bash, write},
    policy::chmod,
};

const SCHEMA: &str = "\u{feff}{\"type\": \"object\", \"required\": [\"count\"],\r\n\
                      \"properties\": {\"count\": {\"type\": \"integer\", \"minimum\": 1}}}";

#[test]
fn the_result_is_one_object_on_stdout_also_after_a_failure() {
    let model = Model::playing("groq", vec![json!([write("a", "x"), bash("echo noise")])]);
    let cas = model.user();
    let result =
        cas.run(&["-p", "go", "--agent", "--autonomy", "run", "--result-json"]).ok().json();
    let fields =
        ["/ok", "/text", "/changed/names", "/usage/rounds", "/error"].map(|it| result.pointer(it));
    assert_eq!(json!(fields), json!([true, "Done.", ["a"], 2, null]));

    let server = Server::replying([Reply::status(401, "no")]);
    let result = Cas::with(&server).run(&["-p", "hello", "--result-json"]).exits(1).json();
    assert_eq!((&result["ok"], &result["error"]["code"]), (&json!(false), &json!("unauthorised")));
}

#[test]
fn an_answer_that_does_not_fit_the_schema_is_asked_for_again_and_never_printed() {
    let answers = ["There are three.", r#"{"count": 0}"#, "```json\n{\"count\": 3}\n```"];
    for mode in [&["--agent"][..], &[]] {
        let server = Server::saying(&answers);
        let cas = Cas::with(&server);
        cas.write("project/schema.json", SCHEMA);
        let args =
            [&["-p", "write a list of the tests", "--output-schema", "schema.json"], mode].concat();
        cas.run(&args).ok().prints("{\"count\":3}\n");
        has(&server.asks()[0].body.to_string(), "minimum");
        has(&server.last_words(), "/count");
        assert_eq!(
            cas.run(&[&args[..], &["--result-json"]].concat()).ok().json()["output"],
            json!({ "count": 3 })
        );
        assert!(cas.titles().is_empty());

        let server = Server::saying(&answers[..2]);
        cas.set("CAS_BASE_URL", &server.url)
            .run(&args)
            .exits(1)
            .says("does not fit the schema")
            .prints("");
        assert_eq!(server.asks().len(), 3);
    }
    for (text, cause) in [
        ("{", "not JSON"),
        (r#"{"type": 5}"#, "schema.json"),
        (r#"{"$ref": "file:///etc/hostname"}"#, "schema.json"),
    ] {
        let cas = Cas::new();
        cas.write("project/schema.json", text);
        cas.run(&["-p", "hi", "--output-schema", "schema.json"]).exits(2).says(cause);
    }
}

#[test]
fn a_worktree_leaves_the_user_s_checkout_alone_and_can_be_used_again() {
    let commit = "git add -A && git -c user.name=A -c user.email=a@a.test commit -qm Agent";
    let model = Model::playing("groq", vec![json!([write("new", "x"), bash(commit)])]);
    let cas = model.user();
    cas.run(&["-p", "/help", "--worktree"]).exits(2).says("not a git repository");
    cas.write("project/a", "committed");
    ["init -qb main", "add .", "commit -qm First"].iter().for_each(|line| drop(git(&cas, line)));
    cas.write("project/a", "mine");
    let mark = cas.path("home/mark");
    chmod(
        &cas.write(
            "project/.git/hooks/post-checkout",
            format!("#!/bin/sh\ntouch {}", mark.display()),
        ),
        0o755,
    );

    cas.run(&["--worktree", "fix", "-p", "go", "--agent", "--autonomy", "run"])
        .ok()
        .says("on the branch cas/fix");
    assert_eq!(git(&cas, "status --short --branch"), "## main\n M a\n");
    assert_eq!(git(&cas, "log --format=%s cas/fix"), "Agent\nFirst\n", "{:?}", model.results());
    cas.run(&["-p", "!cat a new", "--worktree", "fix"]).ok().prints("committedx\n");
    cas.run(&["-p", "!cat new", "--worktree"]).exits(1);
    cas.run(&["-p", "/help", "--worktree", "../out"]).exits(2);
    assert!(!mark.exists());
}

#[test]
fn making_a_worktree_runs_no_filter_of_the_repository_and_writes_through_no_link() {
    let cas = Cas::new();
    cas.write("project/.gitattributes", "a filter=own\n");
    cas.write("project/a", "committed\n");
    ["init -q", "add .", "commit -qm First"].iter().for_each(|line| drop(git(&cas, line)));
    let (mark, notes) = (cas.path("home/mark"), cas.write("home/notes", "mine"));
    let filter = format!("[filter \"own\"]\nrequired\nsmudge = touch {}\n", mark.display());
    cas.write("project/.git/config", cas.read("project/.git/config") + &filter);
    std::fs::create_dir_all(cas.path("project/.cas/worktrees")).unwrap();
    std::os::unix::fs::symlink(notes, cas.path("project/.cas/worktrees/.gitignore")).unwrap();
    cas.run(&["-p", "!cat a", "--worktree"]).ok().prints("committed\n");
    assert_eq!((mark.exists(), &*cas.read("home/notes")), (false, "mine"));
}

#[test]
fn with_a_schema_nothing_unchecked_is_printed_and_an_early_error_is_a_result_too() {
    let server = Server::saying(&["# Notes"]);
    let cas = Cas::with(&server);
    cas.write("project/schema.json", SCHEMA);
    let ran = cas.run(&["-p", "/doc notes", "--output-schema", "schema.json"]);
    ran.exits(2).says("only for the answer of the chat or the agent").prints("");
    let result = cas.run(&["-p", "hi", "--provider", "none", "--result-json"]).exits(2).json();
    assert_eq!(result["ok"], false);
}

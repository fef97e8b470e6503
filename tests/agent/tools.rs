//! Searching, long outputs, tabs, other people's tools, and calls side by side.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use regex::Regex;
use serde_json::{Value, json};

use super::{all_have, has};
use crate::harness::{
    Cas,
    history::tool_names,
    model::{Model, Move, bash, read, replace, write},
    plugins::{TOOLBOX, guest},
};

#[test]
fn a_search_passes_over_what_is_ignored_secret_binary_or_linked() {
    let mut cas = Cas::new();
    for file in [
        "src/a.rs",
        "src/b.md",
        ".github/ci.yml",
        "out/c.rs",
        "src/gen.rs",
        ".env",
        ".git/d",
        "../home/e.rs",
    ] {
        cas.write(&format!("project/{file}"), "one\r\nNeedle\r\ntwo\r\n");
    }
    cas.write("project/.gitignore", "\u{feff}out/\r\ngen.rs\r\n");
    cas.write("project/f.bin", "\0Needle\n");
    cas.write("project/deploy", "-----BEGIN RSA PRIVATE KEY-----\nNeedle\n");
    symlink(cas.path("home"), cas.path("project/link")).unwrap();
    let grep = |arguments: Value| json!(["grep", arguments]);
    let (_, results) = cas.calls(
        "suggest",
        &[
            grep(json!({ "pattern": "^Needle$" })),
            grep(json!({ "pattern": "needle", "ignore_case": true, "glob": "*.rs", "context": 1 })),
            json!(["glob", { "pattern": "**/*.rs" }]),
            json!(["glob", { "pattern": "src/*.md" }]),
            grep(json!({ "pattern": "Needle", "path": ".env" })),
            grep(json!({ "pattern": "(" })),
            grep(json!({ "path": "src" })),
        ],
    );
    let expected = [
        ".github/ci.yml\n2:Needle\nsrc/a.rs\n2:Needle\nsrc/b.md\n2:Needle\n",
        "src/a.rs\n1-one\n2:Needle\n3-two\n",
        "src/a.rs\n",
        "src/b.md\n",
        "[nothing found]\n",
    ];
    let found = |result: &String| result.split("[skipped").next().unwrap().to_owned();
    assert_eq!(Vec::from_iter(results[..5].iter().map(found)), expected);
    all_have(&results[3..5], &["[skipped out (ignored", "[skipped .env (secret)]"]);
    all_have(&results[5..], &["unclosed group", "`pattern` is missing"]);
}

#[test]
fn a_long_output_keeps_its_ends_and_the_rest_is_read_back_by_range() {
    let mut cas = Cas::new();
    let (_, results) = cas.calls("run", &[bash("seq -f '行 %g' 100000; echo oops >&2; exit 3")]);
    assert!((15_000..=16_000).contains(&results[0].len()), "{}", results[0].len());
    assert!(
        results[0].starts_with("行 1\n行 2\n") && results[0].ends_with("行 100000\noops\n[exit 3]")
    );
    let mark = Regex::new(
        r"行 (\d+)\n\[... lines (\d+) to (\d+) left out; read or grep (\S+) .*\n行 (\d+)",
    )
    .unwrap();
    let mark = mark.captures(&results[0]).unwrap();
    let [last, from, to, next] = [1, 2, 3, 5].map(|at| mark[at].parse::<usize>().unwrap());
    assert_eq!((from, to), (last + 1, next - 1));
    let file = &mark[4];
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);

    let (_, results) = cas.calls(
        "run",
        &[
            json!(["read", { "path": file, "offset": 50_000, "limit": 2 }]),
            json!(["grep", { "path": file, "pattern": "77777" }]),
            read(file),
            write(file, "x"),
        ],
    );
    all_have(
        &results,
        &[
            "50000:行 50000\n50001:行 50001\n[100001 lines in all; the next is offset=50002]",
            "77777:行 77777",
            "the next is offset=",
            "cas's own files",
        ],
    );
    assert!(results[2].len() <= 16_000);
    let id = cas.run(&["sessions", "--json"]).json()[0]["id"].clone();
    cas.run(&["sessions", "rm", id.as_str().unwrap()]).ok();
    assert!(!fs::exists(file).unwrap());
}

#[test]
fn a_line_that_is_longer_than_a_result_is_read_in_parts() {
    let mut cas = Cas::new();
    cas.write("project/f", "字".repeat(6000) + "END");
    let (_, results) = cas.calls("run", &[read("f")]);
    let byte: usize =
        results[0].rsplit_once("byte=").unwrap().1.trim_end_matches(']').parse().unwrap();
    let (_, results) = cas.calls(
        "run",
        &[read("f"), json!(["read", { "path": "f", "byte": byte }]), write("f", "short")],
    );
    assert_eq!(results.concat().matches('字').count(), 6000);
    all_have(&results[1..], &["END", "written"]);
}

#[test]
fn a_command_that_takes_too_long_is_ended_with_what_it_printed() {
    let (_, results) = Cas::new().calls(
        "run",
        &[json!(["bash", { "command": "echo early; sleep 600 & sleep 600", "timeout": 2 }])],
    );
    assert!(
        results[0].starts_with("early\n[The sandbox stopped")
            && results[0].ends_with("\n[timed out]")
    );
}

#[test]
fn a_folder_s_own_instructions_come_once_and_a_linked_file_never() {
    let model = Model::playing(
        "groq",
        vec![json!([read("top"), read("wide/a")]), json!([read("web/a")]), json!([read("web/b")])],
    );
    let cas = model.user();
    cas.write("project/web/agents.md", "Use tabs here.");
    cas.write("project/wide/AGENTS.md", "U\0T\0F\0");
    symlink(cas.write("home/diary.md", "PRIVATE"), cas.path("project/AGENTS.md")).unwrap();
    cas.agent("run").ok().says("goes without").says("wide/AGENTS.md: it is not UTF-8");
    let told: Vec<_> = model
        .bodies(true)
        .iter()
        .map(|body| body.to_string().matches("Use tabs here.").count())
        .collect();
    assert_eq!(told, [0, 0, 1, 1]);
    assert!(!model.last().to_string().contains("PRIVATE"));
}

#[test]
fn a_tab_is_written_on_top_of_what_was_read_and_merged_with_the_user_s_typing() {
    let (typed, user) = (std::sync::Arc::new(std::sync::OnceLock::<Cas>::new()), Cas::new());
    let shared = typed.clone();
    let model = Model::new("groq", move |round| {
        let put = json!(["write_tab", { "title": "notes", "content": "ONE\ntwo\nthree\n" }]);
        Move::Say(match round {
            0 => {
                json!([put, ["tabs", {}], ["tabs", { "title": "Notes" }], ["tabs", { "title": ".env" }]])
            }
            1 => {
                shared.get().unwrap().put("Notes", "document", "one\ntwo\nthree, typed\n");
                json!([put, put, ["write_tab", { "title": "Notes", "old": "two", "content": "2" }], ["write_tab", { "title": "New", "content": "- a" }]])
            }
            _ => json!("Done."),
        })
    });
    let cas = typed.get_or_init(|| model.serving(user));
    cas.put("Notes", "document", "one\ntwo\nthree\n");
    cas.write("project/.env", "KEY=1");
    cas.run(&["ws", "open", ".env"]).ok();
    cas.agent("run").ok();
    all_have(
        &model.results(),
        &[
            "you have not read all of",
            "Notes (document",
            "one\ntwo",
            "no open tab",
            "written",
            "you have not read all of",
            "written",
            "written",
        ],
    );
    assert_eq!(cas.cat("Notes"), "ONE\n2\nthree, typed\n");
    cas.say("/undo").ok();
    assert_eq!(
        (cas.cat("Notes"), cas.titles()),
        ("one\ntwo\nthree, typed\n".into(), vec!["Notes".into(), ".env".into()])
    );
}

#[test]
fn a_third_party_s_tools_are_held_to_what_they_declare() {
    let mut cas = Cas::new().having("box", &guest("toolbox"), TOOLBOX);
    cas.write("project/a/x", "x");
    let call = |name: &str, other: &str| json!([name, { "path": "a", "other": other }]);
    let calls = [
        call("peek", "a/x"),
        call("poke", "a/new"),
        call("acme_box__read", ""),
        call("crash", "oops"),
        call("peek", "b"),
        call("poke", "b"),
        call("sneak", "touch b"),
    ];
    let (ran, results) = cas.calls("run", &calls);
    ran.ok();
    let declared = "the `access` that the tool declares";
    all_have(
        &results,
        &["peek a/x", "poke a/new", "read", "crashed", declared, declared, declared],
    );
    assert!(cas.read("project/a/new") == "poked" && !cas.path("project/b").exists());
    assert_eq!(cas.audit("--event denial").len(), 3);

    cas.plugin("revoke acme/box tool:nap project:write").ok();
    has(&cas.calls("run", &[call("poke", "a/more")]).1[0], "its grant does not allow it");
    cas.plugin("disable cas/tools").ok();
    let model = Model::playing("groq", Vec::new());
    model.serving(cas).agent("run").ok();
    assert_eq!(
        tool_names(&model.last()),
        ["ast_grep", "crash", "peek", "poke", "read", "sneak", "task", "todo", "web_fetch"]
    );
}

#[test]
fn calls_in_one_reply_overlap_and_their_results_keep_the_model_s_order() {
    let nap = |millis: u64| json!(["nap", { "millis": millis, "other": millis.to_string() }]);
    let model = Model::playing("groq", vec![json!([nap(1500), nap(0), bash("true"), nap(1)])]);
    let cas = model.serving(Cas::new().having("box", &guest("toolbox"), TOOLBOX));
    let calls =
        cas.run(&["-p", "rest", "--agent", "--autonomy", "run", "--json"]).ok().events("call");
    let order: Vec<_> = calls
        .iter()
        .map(|it| format!("{} {}", &it["id"].as_str().unwrap()[4..], it["state"].as_str().unwrap()))
        .collect();
    assert_eq!(
        order,
        [
            "0 running",
            "1 running",
            "1 done",
            "0 done",
            "2 running",
            "2 done",
            "3 running",
            "3 done"
        ]
    );
    assert_eq!(model.results(), ["nap 1500", "nap 0", "[no output]", "nap 1"]);
}

#[test]
fn any_calls_in_one_reply_do_what_they_would_one_after_another() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..4 {
        let call = |number: usize| {
            let path = ["a", "b", "d/a", "d/b", "d/../a", "link"][random.usize(..6)];
            match random.usize(..14) {
                0 => bash(&format!("ln -sfn {} link", ["a", "d/b"][number % 2])),
                1 => write(".ignore", ["d", "a"][number % 2]),
                2..4 => json!(["grep", { "pattern": "x", "path": (["", "d"][number % 2]) }]),
                4..7 => read(path),
                7..10 => write(path, &format!("x{number}\n")),
                _ => replace(path, "x", &format!("x{number}-")),
            }
        };
        let calls: Vec<_> = (0..40).map(call).collect();
        // `tabs` runs alone, so with one after each call nothing overlaps.
        let parted =
            calls.iter().flat_map(|call| [call.clone(), json!(["tabs", { "title": "none" }])]);
        let [together, apart] = [calls.clone(), parted.collect()].map(|calls| {
            let model = Model::playing("groq", vec![json!([read("a"), read("d/a")]), json!(calls)]);
            let cas = model.user();
            cas.write("project/a", "x\n");
            cas.write("project/d/a", "x\n");
            cas.agent("run").ok();
            let files = ["a", "b", "d/a", "d/b", "link"]
                .map(|name| fs::read(cas.path("project").join(name)).ok());
            let root = cas.path("").display().to_string();
            (
                model
                    .results()
                    .iter()
                    .filter(|it| !it.contains("no open tab"))
                    .map(|it| it.replace(&root, ""))
                    .collect::<Vec<_>>(),
                files,
            )
        });
        assert_eq!(together, apart, "{calls:#?}");
    }
}

#[test]
fn a_pattern_may_be_absolute_and_a_command_that_trips_over_a_hidden_secret_is_told_why() {
    let mut cas = Cas::new();
    cas.write("project/src/a.py", "");
    cas.write("project/.env", "KEY=1");
    super::git(&cas, "init -q");
    let pattern = format!("{}/src/**/*.py", cas.path("project").display());
    let (_, results) = cas.calls(
        "run",
        &[
            json!(["glob", { "pattern": pattern }]),
            bash("git add -A"),
            bash("ls -a"),
            bash("cat .env"),
            bash("echo KEY=2 > .env"),
        ],
    );
    all_have(
        &results,
        &["src/a.py", "[no output]", ".env", "The sandbox hides", "Permission denied"],
    );
    assert!(!results[2].contains("hides"));
}

#[test]
fn the_small_ordinary_files_that_a_task_names_come_with_it_and_count_as_read() {
    let model =
        Model::playing("groq", vec![json!([["write", { "path": "a.py", "content": "new" }]])]);
    let cas = model.user();
    cas.write("project/a.py", "\u{feff}FIRST = 1\r\n");
    cas.write("project/src/b.py", "SECOND = 2\n");
    cas.write("project/large.txt", "UNWANTED\n".repeat(1000));
    cas.write("project/.env", "KEY=UNWANTED");
    std::os::unix::fs::symlink(cas.write("home/mine", "UNWANTED"), cas.path("project/link.txt"))
        .unwrap();
    let task = "Compare .env, link.txt, large.txt, none.py and `a.py` with (src/b.py).";
    cas.run(&["-p", task, "--agent", "--autonomy", "run"]).ok().says("· read a.py");
    let first = model.bodies(true)[0].to_string();
    has(&first, "File a.py:\\n```\\nFIRST = 1\\n```\\n\\nFile src/b.py:");
    assert!(!first.contains("UNWANTED"), "{first}");
    has(&cas.read("project/a.py"), "new");
}

#[test]
fn a_search_that_fits_nothing_as_a_pattern_is_tried_as_plain_text() {
    let mut cas = Cas::new();
    cas.write("project/a.py", "is_adult(18)\n");
    let calls = ["is_adult(18)", "is_adult(19)", "is_adult(", "is_old("]
        .map(|it| json!(["grep", { "pattern": it }]));
    all_have(
        &cas.calls("suggest", &calls).1,
        &[
            "plain text it is in]\na.py\n1:is_adult(18)",
            "[nothing found]",
            "1:is_adult(18)",
            "unclosed group",
        ],
    );
}

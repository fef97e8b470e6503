//! An edit changes the bytes that were asked for and nothing else, and a search says what it skipped.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, chown, symlink},
    },
};

use rustix::{
    fs::{CWD, FileType, Mode, XattrFlags, getxattr, mknodat, setxattr},
    process::{Pid, Signal, kill_process},
};
use serde_json::{Value, json};

use super::{all_have, has};
use crate::harness::{
    Cas, Ran, eventually,
    model::{Model, read, replace, write},
    policy::chmod,
};

fn grep(pattern: &str) -> Value {
    json!(["grep", { "pattern": pattern }])
}

#[test]
fn every_way_to_change_a_file_keeps_its_other_names_its_owner_and_its_attributes() {
    let mut cas = Cas::new();
    let file = cas.write("project/a", "one\n");
    fs::hard_link(&file, cas.path("project/b")).unwrap();
    setxattr(&file, "user.note", b"kept", XattrFlags::empty()).unwrap();
    chmod(&file, 0o660);
    // Only root can give a file away. For anybody else it stays their own, which must hold too.
    let _ = chown(&file, Some(4711), Some(4712));
    let identity = || {
        let (about, mut note) = (file.metadata().unwrap(), [0; 4]);
        getxattr(&file, "user.note", &mut note).unwrap();
        (about.ino(), about.uid(), about.gid(), about.mode(), note)
    };
    let before = identity();
    let check =
        |cas: &Cas, text: &str| assert_eq!((&*cas.read("project/b"), identity()), (text, before));
    cas.calls("run", &[replace("a", "one", "two")]).0.ok();
    check(&cas, "two\n");
    cas.calls("run", &[read("a"), write("a", "three\n")]).0.ok();
    check(&cas, "three\n");
    cas.say("/undo").ok();
    check(&cas, "two\n");
    cas.put("Other", "document", "four\n");
    cas.run(&["ws", "save", "Other", "a", "--force"]).ok();
    check(&cas, "four\n");
}

#[test]
fn text_in_utf_16_is_read_searched_and_written_back_in_its_encoding() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let encoded = |text: &str| {
            Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes))
        };
        let calls =
            [read("a.ps1"), grep("héllo"), replace("a.ps1", "héllo", "你好 🙂"), read("id_key")];
        let model = Model::playing("groq", calls.map(|call| json!([call])).into());
        let (cas, original) = (model.user(), encoded("echo héllo\r\nexit\r\n"));
        let script = cas.write("project/a.ps1", &original);
        cas.write("project/AGENTS.md", encoded("Sign each script.\r\n"));
        cas.write("project/id_key", encoded("-----BEGIN OPENSSH PRIVATE KEY-----\nPRIVATE\n"));
        cas.write("home/.cas/config.toml", encoded("agent.autonomy = 'run'\r\n"));
        cas.run(&["-p", "the task", "--agent"]).exits(3);
        all_have(
            &model.results(),
            &["1:echo héllo\n2:exit", "1:echo héllo", "1 replaced", "needs approval"],
        );
        has(&model.last().to_string(), "Sign each script.");
        assert_eq!(fs::read(&script).unwrap(), encoded("echo 你好 🙂\r\nexit\r\n"));
        cas.say("/undo").ok();
        assert_eq!(fs::read(&script).unwrap(), original);

        for (text, more) in [("one\r\n", &[][..]), ("two\r\n", &["--force"])] {
            cas.put("a.ps1", "code", text);
            cas.run(&[&["ws", "save", "a.ps1"], more].concat()).ok();
            assert_eq!(fs::read(&script).unwrap(), encoded(text));
        }
    }
}

#[test]
fn arguments_with_one_meaning_are_accepted_and_a_bad_one_is_named() {
    let mut cas = Cas::new();
    cas.write("project/a", "x\nx\nx\nx\nx\n");
    let from = |offset: Value| json!(["read", { "path": "a", "offset": offset }]);
    let all = json!(["replace", { "path": "a", "old": "x", "new": "y", "all": "true" }]);
    let (_, results) = cas.calls(
        "run",
        &[from(json!("5")), from(json!(2.0)), all, from(json!("soon")), from(json!(-1))],
    );
    let whole_number = "`offset` takes a whole number";
    all_have(&results, &["]\n5:x", "]\n2:x", "5 replaced", whole_number, whole_number]);
    assert!(["usize", "column", "line"].iter().all(|word| !results[3..].concat().contains(word)));
}

#[test]
fn a_search_finds_it_or_says_what_it_skipped() {
    let mut cas = Cas::new();
    cas.write("project/big.txt", "a line of the log\n".repeat(4_000_000) + "needle\n");
    cas.write("project/.gitignore", "vendor/\n");
    cas.write("project/vendor/lib.js", "needle");
    cas.write("project/image.bin", "\0needle");
    cas.write("project/.env", "A=1");
    symlink("big.txt", cas.path("project/link")).unwrap();
    let within = json!(["glob", { "pattern": "*.js", "path": "vendor" }]);
    let (_, results) = cas
        .calls("run", &[grep("needle"), json!(["glob", { "pattern": "vendor/**/*.js" }]), within]);
    all_have(
        &results,
        &[
            "big.txt\n4000001:needle",
            "[nothing found]\n[skipped vendor (ignored; give one as path",
            "vendor/lib.js",
        ],
    );
    ["image.bin (binary)", ".env (secret)", "link (links"]
        .iter()
        .for_each(|it| has(&results[0], it));
}

#[test]
fn ignore_files_count_as_they_do_for_git_and_one_that_is_a_pipe_stops_nothing() {
    let mut cas = Cas::new();
    cas.write(".gitignore", "*\n");
    super::git(&cas, "init -q");
    cas.write("project/.git/info/exclude", "*.tmp\n");
    cas.write("project/sub/.ignore", "!kept.tmp\n");
    ["a", "a.tmp", "sub/kept.tmp"]
        .iter()
        .for_each(|it| drop(cas.write(&format!("project/{it}"), "needle")));
    for folder in ["project", "project/sub"] {
        mknodat(CWD, cas.path(folder).join(".gitignore"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    }
    has(
        &cas.calls("run", &[grep("needle")]).1[0],
        "a\n1:needle\nsub/kept.tmp\n1:needle\n[skipped a.tmp (ignored",
    );
    cas.goal(&["add", "x", "--protect", "a", "--paused"]).ok();
}

#[test]
fn a_file_whose_name_is_not_utf_8_is_refused_as_a_tab_for_that_reason() {
    let (cas, name) = (Cas::new(), OsStr::from_bytes(b"caf\xe9.txt"));
    fs::write(cas.path("project").join(name), "text").unwrap();
    let opening = cas.binary().args(["ws", "open"]).arg(name).spawn().unwrap();
    Ran::from(opening).exits(2).says("its name is not UTF-8");
}

#[test]
fn a_hang_up_in_the_middle_of_a_write_leaves_a_whole_file_and_nothing_else() {
    let (cas, text) = (Cas::new(), "a long text\n".repeat(1_000_000));
    cas.put("Long", "document", &text);
    for (name, old) in [("new", None), ("old", Some("short"))] {
        let path = cas.path("project").join(name);
        old.iter().for_each(|old| fs::write(&path, old).unwrap());
        let saving = cas.spawn(&["ws", "save", "Long", name, "--force"]);
        while path.metadata().map_or(0, |about| about.len()) <= 5 {
            std::hint::spin_loop();
        }
        kill_process(Pid::from_child(&saving), Signal::HUP).unwrap();
        drop(Ran::from(saving));
        assert!(fs::read_to_string(&path).unwrap() == text);
    }
    assert_eq!(fs::read_dir(cas.path("project")).unwrap().count(), 2);
}

#[test]
fn a_pipe_that_stays_silent_is_explained_and_what_comes_late_still_counts() {
    use std::{io::Write, process::Stdio};
    let server = crate::harness::Server::saying(&["Seen."]);
    let cas = Cas::with(&server);
    let stderr = fs::File::create(cas.path("stderr")).unwrap();
    let mut command = cas.binary();
    let mut waiting =
        command.args(["-p", "what is this?"]).stdin(Stdio::piped()).stderr(stderr).spawn().unwrap();
    eventually("the note", || cas.read("stderr").contains("close stdin or add </dev/null"));
    waiting.stdin.take().unwrap().write_all(b"late words").unwrap();
    Ran::from(waiting).ok().prints("Seen.\n");
    has(&server.last_words(), "late words");
}

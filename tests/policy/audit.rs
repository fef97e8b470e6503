//! What the log holds, and that its chain shows each kind of tampering.

use std::{
    fs,
    os::unix::fs::{MetadataExt, symlink},
};

use serde_json::{Value, json};

use crate::harness::{
    Cas, Ran, Server,
    plugins::{PROBE, guest},
};

const LOG: &str = "home/.cas/audit.jsonl";
const HEAD: &str = "home/.cas/audit.head";

/// Each time adds one line.
fn switch(cas: &Cas, times: usize) {
    (0..times).for_each(|_| drop(cas.plugin("enable cas/lua").ok()));
}

fn verify(cas: &Cas) -> Ran {
    cas.run(&["audit", "verify"])
}

#[test]
fn each_kind_of_event_is_logged_without_the_user_s_words() {
    let server = Server::saying(&["A private answer"]);
    let cas =
        Cas::with(&server).having("probe", &guest("probe"), &format!("{PROBE}write = ['out']"));
    cas.write("project/docs/a", "");
    cas.say("a private question").ok();
    cas.say("/probe exec sh echo some words; save out/a private text; tabs").ok();
    cas.plugin("revoke probe exec").ok();
    cas.say("/probe exec sh true").exits(3);
    cas.pipe(&["secret", "set", "TOKEN", "--file"], "a-private-key").ok();
    cas.plugin("remove probe").ok();
    cas.plugin("untrust acme").ok();

    let lines: Vec<Value> = cas.read(LOG).lines().map(|line| line.parse().unwrap()).collect();
    let size: u64 = server.asks()[0].headers["content-length"].parse().unwrap();
    let expected = [
        json!({ "event": "trust", "publisher": "acme", "change": "trusted" }),
        json!({ "event": "install", "plugin": "acme/probe", "version": "1.0.0" }),
        json!({ "event": "grant", "plugin": "acme/probe" }),
        json!({ "event": "use", "plugin": "cas/conductor" }),
        json!({ "event": "model", "provider": "openai-compatible", "model": "mock" }),
        json!({ "event": "request", "plugin": "cas/openai", "origin": server.url, "bytes": size }),
        json!({ "event": "command", "command": "probe" }),
        json!({ "event": "use", "right": "files:docs" }),
        json!({ "event": "run", "command": "echo some words", "network": false, "sandbox": true }),
        json!({ "event": "ran", "ending": { "exit": 0 } }),
        json!({ "event": "write", "path": cas.path("project/out/a"), "bytes": 12 }),
        json!({ "event": "use", "right": "workspaces:read" }),
        json!({ "event": "revoke", "rights": ["exec:sh"] }),
        json!({ "event": "command" }),
        json!({ "event": "denial", "allowed": false, "right": "exec:sh", "rule": "its grant" }),
        json!({ "event": "secret", "name": "TOKEN", "change": "set" }),
        json!({ "event": "remove", "plugin": "acme/probe" }),
        json!({ "event": "trust", "change": "untrusted" }),
    ];
    assert_eq!(lines.len(), expected.len(), "{}", cas.read(LOG));
    for (line, expected) in lines.iter().zip(&expected) {
        assert!(
            expected.as_object().unwrap().iter().all(|(key, value)| line[key] == *value),
            "{line} {expected}"
        );
    }
    assert!(!cas.read(LOG).contains("private"));

    for (filter, count) in [
        ("--plugin probe --event grant,revoke", 2),
        ("--denied", 1),
        ("--plugin CAS/*", 3),
        ("--since 1h -n 3", 3),
        ("--until 1h", 0),
        ("--since 2020-01-01 --until 2020-01-01T12:00", 0),
        (&format!("--since {}", lines[16]["time"].as_str().unwrap()), 2),
    ] {
        assert_eq!(cas.audit(filter).len(), count, "{filter}");
    }
    cas.run(&["audit", "--since", "soon"]).exits(2).says("90m");
    assert!(
        cas.run(&["audit", "--denied"])
            .ok()
            .stdout
            .contains("acme/probe  may not run sh: its grant in ")
    );
}

#[test]
fn a_system_file_can_have_contents_logged() {
    let cas = Cas::with(&Server::saying(&["Hi"])).under("audit.contents = true");
    cas.say("first words").ok();
    cas.system_policy("audit.contents = true");
    cas.say("second words").ok();
    assert!(!cas.read(LOG).contains("first words") && cas.read(LOG).contains("second words"));
}

#[test]
fn verify_finds_each_edited_removed_or_reordered_line() {
    let cas = Cas::new();
    verify(&cas).exits(1).says("there is no log");
    switch(&cas, 5);
    let (whole, head) = (cas.read(LOG), cas.read(HEAD));
    let lines: Vec<_> = whole.lines().collect();
    let anchor =
        cas.run(&["audit", "verify", "--json"]).ok().json()["hash"].as_str().unwrap().to_owned();
    let with = |lines: &[&str]| {
        cas.write(LOG, lines.iter().map(|line| format!("{line}\n")).collect::<String>());
        verify(&cas).exits(1)
    };
    for at in 0..lines.len() {
        let (mut changed, edited) = (lines.clone(), lines[at].replace("enable", "disable"));
        changed[at] = &edited;
        with(&changed).says(&format!("audit.jsonl:{}: this line was edited", at + 1));
        changed.remove(at);
        with(&changed).says(&format!("entry {} was removed", at + 1));
        let mut changed = lines.clone();
        changed.swap(at, (at + 1) % lines.len());
        with(&changed).says("out of order");
    }
    with(&[]).says("entries 1 to 5 were removed");

    // The gap stays when cas goes on writing.
    with(&lines[..3]);
    switch(&cas, 1);
    verify(&cas).exits(1).says("entries 4 to 5 were removed");

    cas.write(LOG, &whole);
    fs::remove_file(cas.path(HEAD)).unwrap();
    verify(&cas).exits(1).says("audit.head is gone");
    cas.run(&["audit", "verify", "--from", "../home/.cas", "--anchor", &anchor])
        .ok()
        .says("no audit.head");
    cas.run(&["audit", "verify", "--from", "."]).exits(2).says("holds no audit log");
    switch(&cas, 1);
    verify(&cas).exits(1).says("audit.jsonl:6: audit.head was gone");
    cas.write(LOG, &whole);
    cas.write(HEAD, head);
    cas.run(&["audit", "verify", "--anchor", &anchor]).ok();

    // Only a hash that was kept elsewhere shows that both were made anew.
    [LOG, HEAD].iter().for_each(|file| fs::remove_file(cas.path(file)).unwrap());
    switch(&cas, 5);
    let forged = cas.read(LOG);
    cas.run(&["audit", "verify", "--anchor", &anchor]).exits(1).says("no line has the hash");
    with(&[&lines[..1], &forged.lines().collect::<Vec<_>>()[1..]].concat()).says("was replaced");
}

#[test]
fn a_writer_that_died_before_it_wrote_the_head_breaks_nothing() {
    let cas = Cas::new();
    switch(&cas, 1);
    let head = cas.read(HEAD);
    switch(&cas, 1);
    cas.write(HEAD, head);
    verify(&cas).ok();
    switch(&cas, 1);
    assert!(verify(&cas).ok().stdout.starts_with("ok: 3 lines"));
}

#[test]
fn many_processes_share_one_chain_across_rotations() {
    let cas = Cas::new();
    cas.system_policy("audit = { rotate-kib = 2, keep = 100 }");
    switch(&cas, 1);
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| switch(&cas, 10))));
        (0..10).for_each(|_| drop(verify(&cas).ok()));
    });
    verify(&cas).ok();
    assert_eq!(cas.audit("--event enable").len(), 81);
    let full = || {
        let names = fs::read_dir(cas.path("home/.cas")).unwrap().map(|it| it.unwrap().path());
        let mut full: Vec<_> =
            names.filter(|it| it.to_str().unwrap().contains("audit.jsonl.")).collect();
        full.sort();
        full
    };
    assert!(full().len() > 8);

    cas.system_policy("audit = { rotate-kib = 2, keep = 2 }");
    switch(&cas, 10);
    verify(&cas).ok();
    assert_eq!(full().len(), 2);
    fs::remove_file(&full()[0]).unwrap();
    verify(&cas).exits(1).says("were removed");
}

#[test]
fn what_cannot_be_logged_does_not_happen_if_the_policy_requires_a_log() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::with(&server).trusting("acme");
    cas.hello("1.wasm", "1.0.0", "", "acme");
    cas.put("Script", "code", "#!/bin/bash\necho ran");
    fs::remove_file(cas.path(LOG)).unwrap();
    symlink("/dev/null", cas.path(LOG)).unwrap();
    let warned = cas.say("hello").ok().prints("Hi\n").stderr;
    assert_eq!(warned.matches("cannot be written").count(), 1);

    let (cas, before) = (cas.under("audit.required = true"), Cas::installed);
    let installed = before(&cas);
    for args in [
        &["-p", "hello"][..],
        &["-p", "hello", "--memory"],
        &["-p", "/run"],
        &["ws", "save", "Script", "a.sh"],
        &["plugin", "install", "1.wasm", "--yes"],
        &["plugin", "trust", "other", "acme.key.pub"],
        &["plugin", "disable", "cas/lua"],
    ] {
        cas.run(args).exits(3).prints("").says("audit.required").says("is a link");
    }
    assert_eq!((server.asks().len(), before(&cas)), (1, installed));
    assert!(!cas.path("project/a.sh").exists() && !cas.path("home/.cas/config.toml").exists());

    fs::remove_file(cas.path(LOG)).unwrap();
    cas.run(&["-p", "hello", "--memory"]).ok();
    assert_eq!(cas.audit("--event request").len(), 1);
}

#[test]
fn a_system_file_puts_the_log_where_no_variable_moves_it_and_no_plugin_reads_it() {
    let cas = Cas::new();
    let shared = cas.write("shared/readme", "text").with_file_name("");
    let (shared, log) = (shared.display(), shared.join("logs/0/audit.jsonl"));
    let cas = cas.having("probe", &guest("probe"), &PROBE.replace("docs", &shared.to_string()));
    cas.system_policy(&format!("audit.folder = '{shared}logs'"));
    assert!(cas.run(&["policy", "check"]).ok().stdout.contains("`audit.folder` is not there"));
    fs::create_dir(format!("{shared}logs")).unwrap();
    let (binary, mut shell) = (cas.binary(), cas.command("sh"));
    shell.args(["-c", "umask 077 && exec \"$@\" plugin enable cas/lua", "-"]);
    Ran::from(shell.arg(binary.get_program()).args(binary.get_args()).spawn().unwrap()).ok();
    let modes = [log.parent().unwrap(), &log].map(|path| path.metadata().unwrap().mode() & 0o777);
    assert_eq!(modes, [0o750, 0o640], "the shipper's group can read it");
    cas.say(&format!("/probe cat {}", log.display())).exits(3).says("cas's own files");
    let seen = cas.say(&format!("/probe exec sh cat {shared}readme {}", log.display())).ok().stdout;
    assert!(seen.starts_with("1 \"text\""), "{seen}");

    let (count, elsewhere) = (cas.audit("").len(), cas.path("elsewhere").display().to_string());
    let cas = cas.set("CAS_HOME", &elsewhere).under(&format!("audit.folder = '{elsewhere}'"));
    switch(&cas, 1);
    cas.plugin("disable cas/lua --memory").ok();
    assert_eq!(fs::read_to_string(&log).unwrap().lines().count(), count + 2);
    cas.run(&["audit", "verify", "--from", log.parent().unwrap().to_str().unwrap()]).ok();
}

#[test]
fn a_refused_package_and_a_lasting_change_are_logged_however_they_come() {
    let cas = Cas::new();
    cas.hello("1.wasm", "1.0.0", "", "acme");
    cas.plugin("install 1.wasm --yes").exits(3);
    cas.plugin("trust acme acme.key.pub --memory").ok();
    cas.plugin("install 1.wasm --yes --memory").ok();
    let (package, mut bytes) = cas.installed().pop().unwrap();
    bytes[100] ^= 1;
    fs::write(package, bytes).unwrap();
    cas.say("hello").exits(3);
    cas.plugin("untrust acme").ok();
    cas.say("hello").exits(3);
    let cas = cas.under("plugins.registries = []");
    cas.plugin("install https://127.0.0.1:1/a.wasm?token=hunter2").exits(3);

    let events: Vec<_> =
        cas.audit("").iter().map(|it| it["event"].as_str().unwrap().to_owned()).collect();
    assert_eq!(events.join(" "), "denial trust install grant command denial trust denial denial");
    assert!(!cas.read(LOG).contains("hunter2"));
}

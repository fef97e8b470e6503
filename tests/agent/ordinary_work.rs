//! Ordinary work runs in the sandbox, and where the sandbox stops something it says so.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink, net::UnixListener},
};

use serde_json::{Value, json};

use super::{all_have, has};
use crate::harness::{
    Cas, Ran, Reply, Server, denying,
    model::{Model, bash, read},
};

fn python(code: &str) -> Value {
    bash(&format!("python3 - <<'END'\n{code}\nEND"))
}

#[test]
fn the_model_and_the_user_are_told_when_the_sandbox_is_the_cause_and_how_to_allow_it() {
    let (mut cas, server) = (Cas::new(), Server::new(|_| Reply::body("reached")));
    let notes = cas.write("home/my notes/todo.txt", "x");
    cas.write("project/.env", "KEY=1");
    cas.write("home/.pyenv/version", "system");
    symlink(cas.write("home/pythons/bin/python", ""), cas.path("project/python")).unwrap();
    let toolchain = cas.path("home/.pyenv").display().to_string();
    let cases = [
        (
            bash(&format!("cat '{}'; echo went on", notes.display())),
            "my notes/todo.txt. The user can show",
        ),
        (bash("test -d ~/pythons"), "home/pythons. The user can show a folder with `read`"),
        (bash("./python -V"), "home/pythons/bin/python. The user"),
        (python("open('.env')"), "has to set `secrets`"),
        (
            bash(&format!("touch {toolchain}/new")),
            ".pyenv. The user can allow a folder with `write`",
        ),
        (bash(&format!("curl -sS {} | tail", server.url)), "withheld the network for localhost"),
        (bash(&format!("curl -s {}", server.url)), "withheld the network for localhost"),
        (
            json!(["bash", { "command": "sleep 170", "timeout": 1 }]),
            "limit of 1 s. `timeout` raises that up to 600 s",
        ),
        (bash("sleep 170 & echo started"), "running in the background (sleep)"),
    ];
    let (calls, words): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let (ran, results) = cas.calls("run", &calls);
    all_have(&results, &words);
    words.iter().for_each(|words| has(&ran.stderr, words));
}

#[test]
fn a_failure_of_the_command_s_own_is_not_blamed_on_the_sandbox() {
    let mut cas = Cas::new();
    cas.write("project/.env", "KEY=1");
    cas.write("project/script", "echo");
    let commands = [
        "cat missing /no/such/file /tmp/missing ../project/missing",
        "no-such-program /usr/bin /etc/passwd /proc/self/status",
        "./script",
        "echo 'catch ECONNREFUSED from getaddrinfo'; echo 'config not found: see .env'",
        "echo .env >> .gitignore; echo a > >(cat); sleep 0.1 & wait",
    ];
    let (_, results) = cas.calls("run", &commands.map(bash));
    assert!(!results.concat().contains("sandbox"), "{results:#?}");
}

#[test]
fn sockets_and_terminals_work_within_a_command_and_reach_nothing_outside() {
    let own = "import os, pty, socket as s\n\
        for path in ['own.sock', '/tmp/own.sock', '\\0own']:\n \
        a = s.socket(s.AF_UNIX); a.bind(path); a.listen(); s.socket(s.AF_UNIX).connect(path)\n\
        pty.spawn(['sh', '-c', 'test -t 0 && echo terminal > /dev/tty'], stdin_read=lambda _: b'')";
    let foreign = "import socket as s\ns.socket(s.AF_UNIX).connect('users.sock')";
    // Before Landlock could guard sockets, and with no Landlock at all, the mounts have to.
    for denied in [&[][..], &[libc::SYS_landlock_create_ruleset]] {
        let mut cas = Cas::new();
        let _listening = UnixListener::bind(cas.path("project/users.sock")).unwrap();
        let (_, results) = denying(denied, || cas.calls("run", &[python(own), python(foreign)]));
        assert_eq!(results[0].trim(), "terminal");
        has(&results[1], "[exit 1]");
    }
}

#[test]
fn a_command_has_the_user_s_certificates_and_output_in_order_and_is_not_left_watching() {
    let cas = Cas::new();
    let file = cas.write("home/corp/ca.pem", "certificate\n").display().to_string();
    let mut cas = cas.set("SSL_CERT_FILE", &file).set("NODE_EXTRA_CA_CERTS", &file);
    let (_, results) = cas.calls(
        "run",
        &[
            bash("cat $SSL_CERT_FILE $NODE_EXTRA_CA_CERTS"),
            python("import sys\nprint(1); print(2, file=sys.stderr); print(3)"),
            bash("echo $CI"),
        ],
    );
    assert_eq!(results, ["certificate\ncertificate\n", "1\n2\n3\n", "true\n"]);
}

#[test]
fn a_virtual_environment_in_its_tool_s_usual_place_works_and_its_source_can_be_read() {
    let mut cas = Cas::new();
    let venv = cas.path("home/.cache/pypoetry/virtualenvs/app-py3");
    let make = cas.command("python3").args(["-m", "venv", "--without-pip"]).arg(&venv).spawn();
    Ran::from(make.unwrap()).ok();
    let packages = fs::read_dir(venv.join("lib")).unwrap().next().unwrap().unwrap().path();
    let source = packages.join("site-packages/dependency.py");
    fs::write(&source, "print('imported')\n").unwrap();
    let private = cas.write("home/.cache/other", "PRIVATE").display().to_string();
    let (_, results) = cas.calls(
        "run",
        &[
            bash("$POETRY_VIRTUALENVS_PATH/app-py3/bin/python -c 'import dependency'"),
            read(source.to_str().unwrap()),
            json!(["grep", { "pattern": "imported", "path": packages }]),
            read(&private),
        ],
    );
    all_have(
        &results,
        &["imported", "1:print('imported')", "dependency.py", "`read` under [agent]"],
    );
}

#[test]
fn tmp_lasts_for_the_session_and_no_other_session_sees_it() {
    let mut cas = Cas::new();
    let (_, results) =
        cas.calls("run", &[bash("echo kept > /tmp/x"), bash("cat $TMPDIR/x"), read("/tmp/x")]);
    all_have(&results, &["[no output]", "kept", "1:kept"]);
    let model = Model::playing("groq", vec![json!([bash("cat /tmp/x")])]);
    let mut cas = model.serving(cas);
    cas.run(&["-p", "go on", "--agent", "--continue", "--autonomy", "run"]).ok();
    assert_eq!(model.results().last().unwrap(), "kept\n");

    fs::create_dir(cas.path("project/other")).unwrap();
    cas.write("home/.cas/config.toml", "agent.autonomy = 'run'");
    let mut elsewhere = cas.command(crate::harness::BINARY);
    elsewhere.current_dir(cas.path("project/other"));
    elsewhere.args(["-p", r#"/tool bash {"command": "cat /tmp/x"}"#]);
    Ran::from(elsewhere.spawn().unwrap()).exits(1).says("No such file");
    let link = bash(&format!("ln -s {} /tmp/link", cas.write("home/notes", "PRIVATE").display()));
    has(&cas.calls("run", &[link, read("/tmp/link")]).1[1], "stay inside the project");
}

#[test]
fn a_command_that_passes_a_limit_is_stopped_with_a_clear_error() {
    let cases = [
        (
            "memory-mib = 200",
            "for n in 1 2 3 4; do python3 -c 'import time; a = b\"x\" * (80 << 20); time.sleep(170)' & done; wait",
            "over 200 MiB of memory",
        ),
        (
            "memory-mib = 200",
            "python3 -c 'import os, time; os.posix_fallocate(os.memfd_create(\"x\"), 0, 300 << 20); time.sleep(170)'",
            "over 200 MiB of memory",
        ),
        ("processes = 50", "for n in $(seq 60); do sleep 170 & done; wait", "over 50 processes"),
        (
            "disk-mib = 300",
            "for n in $(seq 20); do fallocate -l 100M /tmp/$n; sleep 0.2; done",
            "took 300 MiB of the disk",
        ),
    ];
    for (setting, command, words) in cases {
        let mut cas = Cas::new();
        cas.write("home/.cas/config.toml", format!("[sandbox]\n{setting}"));
        let (ran, results) = cas.calls("run", &[bash(command)]);
        has(&results[0], words);
        ran.says(words).says(&format!("`{}` under [sandbox]", setting.split(' ').next().unwrap()));
        cas.execute(&format!("#!/bin/bash\ncd $TMPDIR; {}", command.replace("/tmp/", "")))
            .exits(1)
            .says(words);
    }
}

#[test]
fn no_file_s_name_stops_a_command() {
    let mut cas = Cas::new();
    let odd = cas.path("project").join(OsStr::from_bytes(b"caf\xe9 \n*"));
    fs::create_dir_all(odd.join("inner")).unwrap();
    fs::write(odd.join(".env"), "KEY=PRIVATE").unwrap();
    for folder in [cas.path("project"), odd.clone()] {
        Ran::from(cas.command("git").args(["init", "-q"]).arg(folder).spawn().unwrap()).ok();
    }
    let (_, results) = cas.calls(
        "run",
        &[bash("echo hi"), bash("cd caf*; git add -A && touch inner/new; base64 .env")],
    );
    assert_eq!(results[0], "hi\n");
    has(&results[1], "Permission denied");
    assert!(odd.join("inner/new").exists());
    cas.say("/undo").ok();
    assert!(!odd.join("inner/new").exists());
}

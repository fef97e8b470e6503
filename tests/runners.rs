//! The six languages, and how a run's output and ending are reported.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::{PermissionsExt, symlink},
};

use crate::harness::{Cas, Ran, Server};

pub const HELLOS: [(&str, &str); 6] = [
    ("bash", "echo héllo"),
    ("python", "print('héllo')"),
    ("javascript", "console.log('héllo')"),
    ("ruby", "puts DATA.read if __FILE__ == $0\n__END__\nhéllo"),
    ("go", "package main\n\nimport \"fmt\"\n\nfunc main() { fmt.Println(\"héllo\") }"),
    ("powershell", "Write-Output 'héllo'"),
];

/// Go's first build compiles part of its standard library.
pub fn patient() -> Cas {
    Cas::new().set("CAS_RUN_TIMEOUT", "170")
}

#[test]
fn each_language_is_recognised_from_its_content_and_runs() {
    let cas = patient();
    for (language, code) in HELLOS {
        cas.execute(code)
            .ok()
            .prints("héllo\n")
            .says(&format!("ran {language} ("))
            .says("ms, exit 0)");
    }
    let cache = cas.path("home/.cas/cache/runs/cas/runners/go-build");
    assert!(fs::read_dir(cache).unwrap().count() > 100, "Go's build cache persists");
    assert_eq!(fs::read_dir(cas.path("tmp")).unwrap().count(), 0, "no scratch directory is left");
}

#[test]
fn a_fence_tag_a_shebang_or_a_file_name_outranks_the_content() {
    let cas = Cas::with(&Server::saying(&["```rb\nprint(1.class)\n```"]));
    cas.say("/code something").ok();
    cas.say("run it").ok().prints("Integer");
    cas.execute("#!/usr/bin/env ruby\nprint(1.class)").ok().prints("Integer");
    cas.write("project/tool.rb", "print(1.class)");
    cas.run(&["ws", "open", "tool.rb"]).ok();
    cas.say("run tool.rb").ok().prints("Integer");
}

#[test]
fn javascript_runs_as_a_module_or_as_a_script() {
    let cas = Cas::new();
    cas.execute("import os from 'node:os'\nconsole.log(await os.EOL.length)").ok().prints("1\n");
    cas.execute("const os = require('os')\nconsole.log(os.EOL.length)").ok().prints("1\n");
}

#[test]
fn a_script_saved_on_windows_runs_the_same() {
    Cas::new()
        .execute("\u{feff}#!/bin/bash\r\nif true; then\r\n  echo ok\r\nfi\r\n")
        .ok()
        .prints("ok\n");
}

#[test]
fn a_failing_script_is_exit_1_with_its_own_status_and_streams() {
    let cas = Cas::new();
    cas.execute("echo out; echo err >&2; exit 7")
        .exits(1)
        .prints("out\n")
        .says("err\n")
        .says("exit 7)");
    cas.execute("#!/bin/bash\nkill -9 $$").exits(1).says("killed by signal 9");
}

#[test]
fn a_missing_interpreter_is_named() {
    Cas::new().set("PATH", "/nowhere:.").execute("puts 1").exits(1).says("needs ruby on PATH");
}

#[test]
fn output_streams_while_the_program_runs() {
    let cas = patient();
    for code in ["import time\nprint('early')\ntime.sleep(170)", "puts 'early'\nsleep 170"] {
        cas.put("Slow", "code", code);
        let (mut child, mut line) = (cas.spawn(&["-p", "/run"]), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "early\n");
        rustix::process::kill_process(
            rustix::process::Pid::from_child(&child),
            rustix::process::Signal::TERM,
        )
        .unwrap();
        Ran::from(child).exits(130).says("cancelled)");
    }
}

#[test]
fn huge_output_on_one_line_keeps_its_head_and_tail() {
    let cas = patient();
    let ran = cas.execute("print('HEAD' + 'x' * 50_000_000 + 'TAIL')").ok();
    assert!(
        ran.stdout.starts_with("HEAD")
            && ran.stdout.ends_with("TAIL\n")
            && ran.stdout.len() < 300_000
    );
    assert!(ran.stdout.contains("[output truncated: 49705097 bytes left out]"));
    assert!(cas.path("home/.cas/cas.redb").metadata().unwrap().len() < 10_000_000);
    cas.execute("echo still usable").ok().prints("still usable\n");
}

#[test]
fn nothing_waits_for_a_person() {
    let cas = Cas::new().set("EDITOR", "vi").set("PAGER", "less");
    cas.put("Asks", "code", "#!/bin/bash\nread line || echo eof\n(: </dev/tty) 2>/dev/null || echo no tty\n$GIT_EDITOR x && $EDITOR x && echo $PAGER $GIT_TERMINAL_PROMPT");
    cas.say("/run").ok().prints("eof\nno tty\ncat 0\n");
}

#[test]
fn files_that_a_run_writes_are_kept_and_named() {
    let ran =
        Cas::new().set("TMPDIR", env!("CARGO_TARGET_TMPDIR")).execute("echo 1,2 > table.csv").ok();
    let directory =
        std::path::Path::new(ran.stderr.split_once("its files are in ").unwrap().1.trim());
    assert_eq!(fs::read_to_string(directory.join("table.csv")).unwrap(), "1,2\n");
    assert_eq!(directory.parent().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    fs::remove_dir_all(directory.parent().unwrap()).unwrap();
}

#[test]
fn toolchains_in_the_home_directory_work_and_the_project_around_them_stays_hidden() {
    let cas = Cas::new();
    let path = cas.env["PATH"].clone();
    let first_on_path = |cas: Cas, bin: &str| {
        let bin = cas.path(bin);
        cas.set("PATH", &format!("{}:{path}", bin.display()))
    };

    // The whole project is the environment, and it is on PATH without being activated.
    let venv = cas
        .command("python3")
        .args(["-m", "venv", "--without-pip"])
        .arg(cas.path("home/app"))
        .spawn();
    Ran::from(venv.unwrap()).ok();
    let python = fs::read_dir(cas.path("home/app/lib")).unwrap().next().unwrap().unwrap().path();
    fs::write(python.join("site-packages/installed.py"), "WORD = 'venv'").unwrap();
    let secret = cas.write("home/app/.env", "KEY=1");
    let cas = first_on_path(cas, "home/app/bin");
    cas.execute(&format!("import installed\nprint(installed.WORD)\nopen({secret:?})"))
        .exits(1)
        .prints("venv\n");

    let executable = |path: &str, text: &str| {
        fs::set_permissions(cas.write(path, text), fs::Permissions::from_mode(0o755)).unwrap();
    };
    let real = cas.path("home/.pyenv/versions/9/bin/python3");
    executable("home/.pyenv/versions/9/bin/python3", "#!/bin/sh\necho pyenv $PYENV_VERSION");
    executable("home/.pyenv/shims/python3", &format!("#!/bin/sh\nexec {real:?}"));
    executable("home/.nvm/versions/node/v9/lib/node", "#!/bin/sh\necho nvm");
    fs::create_dir(cas.path("home/.nvm/versions/node/v9/bin")).unwrap();
    symlink("../lib/node", cas.path("home/.nvm/versions/node/v9/bin/node")).unwrap();
    let cas = first_on_path(cas, "home/.pyenv/shims").set("PYENV_VERSION", "9");
    cas.execute("print(1)").ok().prints("pyenv 9\n");
    first_on_path(cas, "home/.nvm/versions/node/v9/bin")
        .execute("console.log(1)")
        .ok()
        .prints("nvm\n");
}

#[test]
fn a_run_takes_arguments_as_they_are_typed_and_input() {
    let cas = Cas::new();
    cas.put("Echo", "code", "#!/bin/bash\nprintf '<%s>' \"$@\"; cat");
    for (message, printed) in [
        (
            "/run -- --net 'a b' $HOME {home} *\none\n  two",
            "<--net><a b><$HOME><{home}><*>one\n  two\n",
        ),
        ("/run\necho", "<>echo\n"),
        ("run it with 3 --fast", "<3><--fast>"),
        ("Run the script with arguments x \"Y z\" and input 42", "<x><Y z>42\n"),
        ("run it with this input:\n1\n2", "<>1\n2\n"),
        ("带参数 1 2 运行", "<1><2>"),
    ] {
        cas.say(message).ok().prints(printed);
    }
    cas.pipe(&["-p", "run it"], "piped").ok().prints("<>piped");
    cas.say("/run -- 'open").exits(2).says("not closed");
}

#[test]
fn one_stream_does_not_break_into_a_line_of_the_other() {
    let cas = Cas::new();
    cas.put(
        "Script",
        "code",
        "#!/bin/bash\nfor i in $(seq 50); do printf 'a '; echo b >&2; sleep 0.005; echo c; done",
    );
    let text = cas.run(&["-p", "/run", "--json"]).ok().text_of("output");
    // A line that has waited long enough goes out as it is.
    assert!(text.lines().filter(|line| matches!(*line, "a c" | "b")).count() > 30, "{text}");
}

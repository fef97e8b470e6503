//! Git fetches and pushes with the user's credentials, which neither the command nor the model sees.

use serde_json::json;

use super::{
    all_have, asked, attended, git, has,
    servers::{PASSWORD, Servers},
};
use crate::harness::{
    Cas,
    model::{Model, bash},
    policy::chmod,
};

/// Makes the project a clone of `served/app.git`, which then gets one more commit.
fn clone_with_remote(cas: &Cas, url: &str) {
    let served = cas.path("served/app.git").display().to_string();
    for line in [
        "init -q -b main",
        "commit -q --allow-empty -m First",
        "commit -q --allow-empty -m Theirs",
        &format!("clone -q --bare . {served}"),
        "reset -q --hard HEAD~",
        // The commit must really be downloaded.
        "reflog expire --expire=now --all",
        "update-ref -d ORIG_HEAD",
        "prune",
        &format!("remote add origin {url}"),
        "config user.name Ann",
        "config user.email ann@home.test",
    ] {
        git(cas, line);
    }
}

/// The user agrees to a fetch and to the first of two pushes.
fn pulls_and_pushes(cas: Cas, url: &str) {
    clone_with_remote(&cas, url);
    let calls = [
        "GIT_TRACE=1 GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git pull -q origin main; git log --format=%s",
        "git fetch -q origin && echo fetched; env; git config --list",
        "git commit -q --allow-empty -m Mine && git push -q origin main && echo pushed",
        "git commit -q --allow-empty -m Unwanted && git push origin main",
    ];
    let model = Model::playing("groq", calls.map(|line| json!([bash(line)])).into());
    let cas = model.serving(cas);
    let tmux = attended(&cas, "run");
    tmux.wait(&format!("Let Git fetch from {url} with your credentials?")).send("y");
    tmux.wait(&format!("Let Git push to {url} with your credentials?")).send("y");
    tmux.wait("Unwanted")
        .until("the last question", |screen| screen.matches("Let Git push").count() == 2);
    tmux.send("n").wait("ended with 0");
    all_have(&model.results(), &["Theirs\nFirst", "fetched", "pushed", "The user said no"]);
    let served = format!("--git-dir {} log --format=%s main", cas.path("served/app.git").display());
    assert_eq!(git(&cas, &served), "Mine\nTheirs\nFirst\n");
    let seen = model.last().to_string() + &cas.read("home/.cas/audit.jsonl");
    assert!(!seen.contains(PASSWORD) && !seen.contains("Authorization"), "{seen}");
    has(&seen, &format!("git-push:{url}"));
}

#[test]
fn over_http_the_user_s_credential_helper_gives_the_login() {
    let cas = Cas::new();
    let servers = Servers::start(&cas);
    cas.write("home/.gitconfig", "[credential]\nhelper = store\n");
    cas.write(
        "home/.git-credentials",
        format!("http://ann:{PASSWORD}@127.0.0.1:{}\n", servers.port),
    );
    pulls_and_pushes(cas, &format!("{}/git/app.git", servers.url));
}

#[test]
fn over_ssh_the_user_s_own_ssh_connects() {
    let cas = Cas::new();
    // It stands in for ssh and its server, and works only where it can read the user's key.
    let script = format!(
        "#!/bin/sh\ngrep -q KEY ~/.ssh/id || exit 255\nfor last; do :; done\ncd '{}' && exec sh -c \"git ${{last#git-}}\"",
        cas.path("served").display()
    );
    let ssh = cas.write("home/own-ssh", script);
    chmod(&ssh, 0o755);
    cas.write("home/.ssh/id", format!("KEY {PASSWORD}"));
    cas.write("home/.gitconfig", format!("[core]\nsshCommand = {}\n", ssh.display()));
    pulls_and_pushes(cas, "git@git.example:app.git");
}

#[test]
fn a_helper_that_the_project_names_never_runs_outside_the_sandbox() {
    let cas = Cas::new();
    let servers = Servers::start(&cas);
    clone_with_remote(&cas, &format!("{}/git/app.git", servers.url));
    let mark = cas.path("home/mark");
    let config = cas.read("project/.git/config");
    cas.write(
        "project/.git/config",
        format!("{config}[credential]\nhelper = !touch {}\n", mark.display()),
    );
    let model = Model::playing("groq", vec![json!([bash("git fetch origin")])]);
    let cas = model.serving(cas);
    let tmux = attended(&cas, "run");
    asked(&tmux, 1);
    tmux.send("y").wait("ended with 0");
    all_have(&model.results(), &["global credential helper has none"]);
    assert!(!mark.exists());
}

#[test]
fn with_nobody_to_ask_git_gets_no_credentials() {
    let mut cas = Cas::new();
    let servers = Servers::start(&cas);
    clone_with_remote(&cas, &format!("{}/git/app.git", servers.url));
    let (ran, results) = cas.calls("run", &[bash("git push origin main:other")]);
    has(&results[0], "nobody is there");
    ran.exits(3);
    assert_eq!(servers.requests(), "");
}

#[test]
fn the_time_limit_waits_while_the_user_thinks_about_a_push() {
    let cas = Cas::new();
    let servers = Servers::start(&cas);
    clone_with_remote(&cas, &format!("{}/git/app.git", servers.url));
    let call = json!(["bash", { "command": "git push origin main:other", "timeout": 5 }]);
    let model = Model::playing("groq", vec![json!([call])]);
    let cas = model.serving(cas);
    let tmux = attended(&cas, "run");
    tmux.wait("Let Git push");
    std::thread::sleep(std::time::Duration::from_secs(6));
    tmux.send("n").wait("ended with 0");
    all_have(&model.results(), &["The user said no"]);
    assert!(!model.results()[0].contains("timed out"), "{:?}", model.results());
}

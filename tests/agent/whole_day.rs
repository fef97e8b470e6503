//! A day's work under the default settings, in the terminal.

use serde_json::json;

use super::{
    git, has,
    jobs::{background, job},
    servers::{GREETING, Servers},
};
use crate::harness::{
    model::{Model, bash, read, replace},
    tmux::Tmux,
};

const SERVER: &str = "const { greeting } = require('greet');\n\
    require('http').createServer((_, reply) => reply.end(greeting.slice(1))).listen(8125);\n";

#[test]
fn install_serve_call_fix_review_commit_and_rewind() {
    let call = || json!([bash("curl -sS localhost:8125")]);
    let rounds = vec![
        json!([bash("npm install greet")]),
        json!([background("node server.js")]),
        json!([job(1, "wait", "")]),
        call(),
        json!("It runs, and drops a letter."),
        json!([read("server.js")]),
        json!([replace("server.js", ".slice(1)", "")]),
        json!([job(1, "stop", ""), background("node server.js")]),
        json!([job(2, "wait", "")]),
        call(),
        json!("It is fixed."),
        json!("The reviewer finds nothing."),
        json!([replace("server.js", "8125", "80")]),
        json!("It has another port."),
    ];
    let model = Model::playing("openai-compatible", rounds);
    let cas = model.user();
    let registry = Servers::start(&cas);
    cas.write("home/.gitconfig", "[user]\nname = Ann\nemail = ann@home.test\n");
    cas.write(
        "project/.npmrc",
        format!("registry={}/npm/\naudit=false\nupdate-notifier=false", registry.url),
    );
    cas.write("project/.gitignore", "node_modules\n");
    cas.write("project/package.json", "{}\n");
    cas.write("project/server.js", SERVER);
    ["init -qb main", "add .", "commit -qm Start"].iter().for_each(|line| drop(git(&cas, line)));

    let tmux = Tmux::start(&cas);
    let answer = |about: &str, key: &str| {
        tmux.until(about, |screen| screen.contains("y once") && screen.contains(about));
        let before = cas.audit("--event approval").len();
        tmux.send(key);
        crate::harness::eventually("the answer", || cas.audit("--event approval").len() > before);
    };
    tmux.resize(160, 50).press("BTab").wait("agent · confirm").send("get the server running");
    answer("npm install greet", "y");
    answer("Let this command connect to", "y");
    answer("node server.js", "a");
    answer("curl -sS", "a");
    tmux.wait("drops a letter.").send("fix that");
    assert_eq!(model.results()[3], &GREETING[1..]);
    tmux.wait("Change server.js?").wait("2 +require('http')").press("C-y").wait("It is fixed.");
    assert_eq!(model.results().last().unwrap(), GREETING);

    tmux.send("/review");
    answer("git diff", "y");
    tmux.wait("The reviewer finds nothing.").send("/commit");
    has(&model.last().to_string(), "slice(1)");
    tmux.until("the commit", |screen| {
        if screen.contains("y once") || screen.contains("Type y or n") {
            tmux.send("y");
        }
        git(&cas, "log -1 --format=%s") == "SUMMARY\n"
    });

    tmux.send("move it to port 80")
        .wait("Change server.js?")
        .wait("listen(80)")
        .press("C-y")
        .wait("It has another port.");
    assert_eq!(git(&cas, "status --short server.js"), " M server.js\n");
    tmux.send("/rewind 1").wait("back to before \"move it to port 80\"");
    assert_eq!(git(&cas, "status --short server.js package.json"), "");
    assert_eq!(cas.read("project/server.js"), SERVER.replace(".slice(1)", ""));
    tmux.send("/jobs").wait("2  node server.js  (running, port 8125)");
}

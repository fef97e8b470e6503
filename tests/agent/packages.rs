//! Projects with dependencies build after one approval, and the user's caches are reused unchanged.

use std::{env, fs, path::Path};

use serde_json::json;

use super::{
    all_have, attended, has,
    servers::{GREETING, Servers},
};
use crate::harness::{
    Cas, Ran,
    model::{Model, bash},
};

/// Has the agent run `command` in a project with these files, in which `{url}` is the registry's.
fn builds_after_one_yes(cas: Cas, files: &[(&str, &str)], command: &str) {
    let servers = Servers::start(&cas);
    for (name, text) in files {
        cas.write(&format!("project/{name}"), text.replace("{url}", &servers.url));
    }
    let model =
        Model::playing("groq", vec![json!([bash(&command.replace("{url}", &servers.url))])]);
    let cas = model.serving(cas);
    attended(&cas, "run").wait("Let this command connect").send("y").wait("ended with 0");
    all_have(&model.results(), &[GREETING]);
    assert!(!model.results()[0].contains("[exit"), "{:#?}", model.results());
}

/// The user has Rust's toolchain, and no Cargo home yet.
fn with_rust() -> Cas {
    let own = Path::new(&env::var("HOME").unwrap()).join(".rustup").display().to_string();
    Cas::new().set("RUSTUP_HOME", &env::var("RUSTUP_HOME").unwrap_or(own))
}

const CARGO_PROJECT: [(&str, &str); 3] = [
    ("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\ngreet = '1'"),
    ("src/lib.rs", "#[test] fn greets() { println!(\"{}\", greet::GREETING) }"),
    (
        ".cargo/config.toml",
        "[source]\ncrates-io.replace-with = 'own'\nown.registry = 'sparse+{url}/cargo/'",
    ),
];

#[test]
fn cargo_tests_a_project() {
    builds_after_one_yes(with_rust(), &CARGO_PROJECT, "cargo test --lib -- --nocapture");
}

#[test]
fn npm_installs_and_tests_a_project() {
    let package = r#"{"dependencies": {"greet": "1"}, "scripts": {"test": "node test.js"}}"#;
    let files = [
        ("package.json", package),
        ("test.js", "console.log(require('greet').greeting)"),
        (".npmrc", "registry={url}/npm/\naudit=false\nfund=false"),
    ];
    builds_after_one_yes(
        Cas::new(),
        &files,
        "npm install --package-lock-only && npm ci && npm test",
    );
}

#[test]
fn pip_installs_into_a_virtual_environment() {
    let files = [("requirements.txt", "--index-url {url}/pypi/\ngreet")];
    let command = "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt \
                   && .venv/bin/python -c 'import greet; print(greet.greeting)'";
    builds_after_one_yes(Cas::new(), &files, command);
}

#[test]
fn uv_syncs_a_project() {
    let project = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\n\
                   dependencies = ['greet']\n[[tool.uv.index]]\nurl = '{url}/pypi/'\ndefault = true";
    let command = "uv sync && uv run python -c 'import greet; print(greet.greeting)'";
    builds_after_one_yes(Cas::new(), &[("pyproject.toml", project)], command);
}

#[test]
fn go_gets_a_module_and_runs_with_it() {
    let main =
        "package main\nimport \"greet.example/greet\"\nfunc main() { println(greet.Greeting) }";
    let files =
        [("go.mod", "module app\ngo 1.21\nrequire greet.example/greet v1.0.0"), ("main.go", main)];
    builds_after_one_yes(Cas::new(), &files, "GOPROXY={url}/go GOSUMDB=off go run -mod=mod .");
}

#[test]
fn the_user_s_cache_is_reused_and_no_command_changes_it_for_them_or_for_another_project() {
    let mut cas = with_rust();
    let servers = Servers::start(&cas);
    for (name, text) in CARGO_PROJECT {
        cas.write(&format!("project/{name}"), text.replace("{url}", &servers.url));
    }
    Ran::from(cas.command("cargo").arg("fetch").spawn().unwrap()).ok();
    drop(servers);

    let source = "$CARGO_HOME/registry/src/*/greet-1.0.0/src/lib.rs";
    let calls = [
        bash("cargo test --lib --offline -- --nocapture"),
        bash(&format!("sed -i s/hello/poison/ {source} && cat {source}")),
        bash(&format!("cat {source}")),
    ];
    all_have(&cas.calls("run", &calls).1, &[GREETING, "poison", "poison"]);

    let mut shell = cas.command("sh");
    shell.args(["-c", &format!("cat {source}")]).env("CARGO_HOME", cas.path("home/.cargo"));
    has(&Ran::from(shell.spawn().unwrap()).ok().stdout, GREETING);
    fs::create_dir(cas.path("other")).unwrap();
    let mut elsewhere = cas.binary();
    elsewhere.current_dir(cas.path("other")).args(["-p", &format!("!cat {source}")]);
    has(&Ran::from(elsewhere.spawn().unwrap()).ok().stdout, GREETING);
}

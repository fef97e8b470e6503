//! Runs each tutorial as it is written, and each SDK against the real host. The projects are built
//! in a scratch directory with a scratch home, and know nothing of this repository.

use std::{env, fs, path::Path};

use crate::harness::{BINARY, Cas, Ran};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// `scripts/test` sets these, so that the toolchains find their packages without a network.
const TOOL_VARIABLES: &[&str] = &[
    "CARGO_HOME",
    "RUSTUP_",
    "PIP_NO_INDEX",
    "PIP_FIND_LINKS",
    "npm_config_",
    "WASI_SDK_PATH",
    "PYENV_",
];

pub(super) fn author() -> Cas {
    let mut cas = Cas::new().set("CARGO_NET_OFFLINE", "true");
    let home = env::var("HOME").unwrap();
    for (name, folder) in
        [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")]
    {
        cas = cas.set(name, &format!("{home}/{folder}"));
    }
    cas.env.extend(
        env::vars().filter(|(name, _)| TOOL_VARIABLES.iter().any(|it| name.starts_with(it))),
    );
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), cas.env["PATH"]);
    cas.set("PATH", &path)
}

/// `sh` blocks run in one shell, `file=` blocks are written, and a `text` block must be in what the
/// `sh` block before it printed.
fn follow(tutorial: &str) {
    const MARK: &str = "@@ end of block @@";
    let text = fs::read_to_string(format!("{ROOT}/docs/tutorials/{tutorial}.md")).unwrap();
    let (mut script, mut expected, mut blocks) = (String::new(), Vec::new(), 0);
    for block in text.split("\n```").skip(1).step_by(2) {
        let (info, body) = block.split_once('\n').unwrap();
        match (info, info.split_once("file=")) {
            (_, Some((_, file))) => {
                script += &format!(
                    "mkdir -p \"$(dirname {file})\"\ncat > {file} <<'{MARK}'\n{body}\n{MARK}\n"
                );
            }
            ("sh", _) => {
                script += &format!("{body}\necho '{MARK}'\n");
                blocks += 1;
            }
            ("text", _) => expected.push((blocks - 1, body)),
            _ => {}
        }
    }
    let cas = author();
    let script = cas.write("tutorial.sh", script);
    let ran =
        Ran::from(cas.command("bash").args(["-e", "-o", "pipefail"]).arg(script).spawn().unwrap())
            .ok();
    let printed: Vec<_> = ran.stdout.split(MARK).collect();
    assert!(!expected.is_empty());
    for (block, text) in expected {
        assert!(printed[block].contains(text), "no {text:?} in {:?}", printed[block]);
    }
}

/// Lays `tests/sdks/LANGUAGE` over a new project, and runs its cases.
fn exercise(language: &str) {
    let cas = author();
    cas.plugin(&format!("new probe --lang {language}")).ok();
    let mut copy = cas.command("cp");
    Ran::from(
        copy.args(["-R", &format!("{ROOT}/tests/sdks/{language}/."), "probe"]).spawn().unwrap(),
    )
    .ok();
    cas.plugin("test probe").ok();
}

/// Lays each example over one new project, as the examples' README says, and runs its cases.
fn try_examples(language: &str, examples: &[&str]) {
    let cas = author();
    cas.plugin(&format!("new example --lang {language}")).ok();
    for example in examples {
        let mut copy = cas.command("cp");
        copy.args(["-R", &format!("{ROOT}/plugins/examples/{example}/."), "example"]);
        Ran::from(copy.spawn().unwrap()).ok();
        cas.plugin("test example").ok();
    }
}

#[test]
fn the_examples_in_python_pass_their_cases() {
    try_examples("python", &["formatter", "diagnostics"]);
}

#[test]
fn the_examples_in_js_pass_their_cases() {
    try_examples("js", &["secret-scanner", "prune"]);
}

#[test]
fn the_example_in_rust_passes_its_cases() {
    try_examples("rust", &["device-login"]);
}

#[test]
fn the_examples_in_lua_pass_their_cases() {
    for name in ["guard", "until-green", "morning"] {
        Cas::new()
            .run(&["plugin", "test", &format!("{ROOT}/plugins/examples/{name}/{name}.lua")])
            .ok();
    }
}

macro_rules! tests {
    ($run:ident: $($name:ident $language:literal),*) => {
        $(#[test] fn $name() { $run($language) })*
    };
}

tests!(follow:
    the_rust_tutorial_works "rust",
    the_python_tutorial_works "python",
    the_js_tutorial_works "js",
    the_go_tutorial_works "go",
    the_c_tutorial_works "c",
    the_lua_tutorial_works "lua",
    the_publishing_tutorial_works "publishing"
);
tests!(exercise:
    the_python_sdk_reaches_every_capability "python",
    the_js_sdk_reaches_every_capability "js",
    the_c_template_reads_any_input "c"
);

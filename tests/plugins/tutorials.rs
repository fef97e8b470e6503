//! Runs each tutorial as it is written, and each SDK against the real host. The projects are built
//! in a scratch directory with a scratch home, and know nothing of this repository.

use std::{env, fs, path::Path};

use crate::harness::{BINARY, Cas, Ran, plugins::manifest};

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

fn follow(tutorial: &str) {
    follow_page(&format!("tutorials/{tutorial}"));
}

/// `sh` blocks run in one shell, `file=` blocks are written, and a `text` block must be in what the
/// `sh` block before it printed.
fn follow_page(page: &str) {
    const MARK: &str = "@@ end of block @@";
    let text = fs::read_to_string(format!("{ROOT}/docs/{page}.md")).unwrap();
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

#[test]
fn the_guide_for_users_of_other_tools_runs_as_written() {
    follow_page("guides/switching");
}

/// Makes the project `probe`, and lays these folders of `tests/sdks` over it.
fn new_probe(language: &str, folders: &[&str]) -> Cas {
    let cas = author();
    cas.plugin(&format!("new probe --lang {language}")).ok();
    for folder in folders {
        let mut copy = cas.command("cp");
        copy.args(["-R", &format!("{ROOT}/tests/sdks/{folder}/."), "probe"]);
        Ran::from(copy.spawn().unwrap()).ok();
    }
    cas
}

/// Runs a language's own cases and the conformance suite in one project, so that its component is
/// built and compiled only once.
fn exercise(language: &str) -> Cas {
    let cas = new_probe(language, &["conformance", language]);
    let read = |folder: &str, file: &str| {
        fs::read_to_string(format!("{ROOT}/tests/sdks/{folder}/{file}")).unwrap()
    };
    let mut manifest: toml::Table = read("conformance", "plugin.toml").parse().unwrap();
    add_to_manifest(&mut manifest, read(language, "plugin.toml").parse().unwrap());
    cas.write("project/probe/plugin.toml", manifest.to_string());
    let cases = [language, "conformance"].map(|folder| read(folder, "cases.toml")).join("\n");
    cas.write("project/probe/cases.toml", cases);
    cas.plugin("test probe").ok();
    cas
}

/// Extends the lists and tables of the shared manifest. A language cannot replace any of its values.
fn add_to_manifest(shared: &mut toml::Table, own: toml::Table) {
    use toml::Value::{Array, Table};
    for (key, value) in own {
        match (shared.get_mut(&key), value) {
            (Some(Array(items)), Array(more)) => items.extend(more),
            (Some(Table(table)), Table(more)) => add_to_manifest(table, more),
            (Some(_), _) => panic!("the shared manifest already sets `{key}`"),
            (None, value) => drop(shared.insert(key, value)),
        }
    }
}

/// Returns the name of each interface under `wit/deps`, such as `cas:state/state@0.1.0`.
fn interfaces() -> Vec<String> {
    let mut names = Vec::new();
    for folder in fs::read_dir(format!("{ROOT}/wit/deps")).unwrap() {
        for file in fs::read_dir(folder.unwrap().path()).unwrap() {
            let wit = fs::read_to_string(file.unwrap().path()).unwrap();
            let after = |keyword: &'static str| {
                wit.lines()
                    .filter_map(move |line| line.strip_prefix(keyword)?.split([' ', ';']).next())
            };
            let (package, version) = after("package ").next().unwrap().split_once('@').unwrap();
            names.extend(after("interface ").map(|name| format!("{package}/{name}@{version}")));
        }
    }
    names
}

/// A Rust component imports only what its code calls, and cas loads it only if the manifest declares
/// that. So a new interface fails this test until the shared manifest and the probe have it.
#[test]
fn the_rust_sdk_conforms_and_the_suite_has_every_interface() {
    let cas = exercise("rust");
    let component = cas.path("project/probe/target/wasm32-wasip2/release/plugin.wasm");
    let component = fs::read(component).unwrap();
    let component = String::from_utf8_lossy(&component);
    let (used, mut unused): (Vec<_>, Vec<_>) =
        interfaces().into_iter().partition(|name| component.contains(name.as_str()));
    // Only an engine for a scripting language exports this one.
    unused.retain(|name| !name.starts_with("cas:command/script@"));
    assert!(!used.is_empty());
    assert!(unused.is_empty(), "the conformance suite lacks {unused:?}");
}

#[test]
fn the_python_sdk_conforms() {
    exercise("python");
}

#[test]
fn the_js_sdk_conforms() {
    exercise("js");
}

#[test]
fn the_c_template_reads_any_input() {
    new_probe("c", &["c"]).plugin("test probe").ok();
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

#[test]
fn a_project_with_the_released_wit_gets_no_interface_that_came_later() {
    let text = manifest(
        "acme/old",
        "1.0.0",
        "commands = [{ name = 'go' }]\ncapabilities.project = 'read'",
    );
    let files = fs::read_dir(format!("{ROOT}/wit/older/project-0.1")).unwrap();
    let vendored = Vec::from_iter(files.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()));
    let world = cas_runtime::interfaces::world(&text.parse().unwrap(), &vendored);
    let imports =
        Vec::from_iter(world.lines().map(str::trim).filter(|it| it.starts_with("import")));
    assert_eq!(imports, ["import cas:project/project@0.1.0;"]);
}

//! A required plugin is installed for the user, and nothing that the user does gets past it.

use serde_json::{Value, json};

use crate::harness::{
    Cas, has,
    model::{bash, read},
    plugins::{manifest, program},
};

const HOOKS: &str = "hooks = [{ event = 'tool-call', tools = ['bash'], steer = true }]
settings = [{ name = 'word', type = 'string', default = '', description = 'A word' }]";

fn release(cas: &Cas, file: &str, version: &str, verdict: &str, key: &str) {
    cas.package(file, &program(verdict, ""), &manifest("acme/guard", version, HOOKS), key);
}

fn require(cas: &Cas, versions: &str) {
    cas.system_policy(&format!(
        "[plugins]\nrequired = ['acme/guard{versions}']\nsources.'acme/guard' = {:?}\n[trust.publishers]\nacme = [{}]",
        cas.path("project/guard.wasm"),
        cas.public_key("acme")
    ));
}

fn guarded() -> Cas {
    let cas = Cas::new();
    release(&cas, "guard.wasm", "1.0.0", r#"{"deny":"first"}"#, "acme");
    require(&cas, "");
    cas
}

fn verdict(cas: &mut Cas) -> String {
    cas.calls("run", &[bash("echo through")]).1.remove(0)
}

#[test]
fn no_command_or_setting_turns_a_required_plugin_off() {
    let mut cas = guarded();
    has(&verdict(&mut cas), "acme/guard has denied this: first");
    release(&cas, "own.wasm", "2.0.0", "", "mine");
    release(&cas, "early.wasm", "0.9.0", "", "acme");
    cas.hello("hello.wasm", "1.0.0", "", "acme");
    for command in [
        "disable acme/guard",
        "remove acme/guard",
        "revoke acme/guard",
        "config acme/guard word mine",
        "install hello.wasm --yes --replace acme/guard",
        "install early.wasm --yes --allow-downgrade",
    ] {
        cas.plugin(command).exits(3).says("plugins.required");
    }
    cas.plugin("install own.wasm --yes --allow-key-change").exits(3).says("trust.publishers.acme");

    cas.write(
        "home/.cas/config.toml",
        "[plugins]\ndisabled = ['ACME/guard']\n'acme/guard' = { word = 'mine' }",
    );
    let mut index: Value = cas.read("home/.cas/installed/index.json").parse().unwrap();
    index["grants"]["acme/guard"] = json!({ "revoked": ["steer:tool-call"] });
    cas.write("home/.cas/installed/index.json", index.to_string());
    assert_eq!(cas.plugin("info acme/guard --json").ok().json()["settings"], json!({ "word": "" }));
    has(&verdict(&mut cas), "acme/guard has denied this: first");

    index["plugins"]["acme/guard"]["current"]["manifest"]["hooks"][0]["tools"] = json!(["nothing"]);
    cas.write("home/.cas/installed/index.json", index.to_string());
    cas.agent("run").exits(3).says("hook of acme/guard on message failed");
    has(&cas.policy("refresh").ok().stdout, "acme/guard");
    has(&verdict(&mut cas), "acme/guard has denied this: first");

    let mut cas = cas.under("[ceiling.plugins.'acme/*']\nsteer = []");
    has(&verdict(&mut cas), "acme/guard has denied this: first");

    cas.goal(&["add", "be done", "--verify", "touch past.txt"]).ok();
    cas.goal(&["run", "g1"]);
    assert!(!cas.path("project/past.txt").exists());
    assert_eq!(cas.audit("--denied").last().unwrap()["command"], "touch past.txt");
}

#[test]
fn the_policy_decides_which_release_runs_and_takes_the_plugin_away_again() {
    let mut cas = guarded();
    cas.policy("refresh").ok();
    require(&cas, "@>=2");
    cas.say("/help")
        .exits(3)
        .says("cas does no work without acme/guard")
        .says("run as version 1.0.0");
    cas.hello("guard.wasm", "2.0.0", "", "acme");
    cas.policy("refresh").exits(3).says("holds acme/hello, not acme/guard");
    release(&cas, "guard.wasm", "2.0.0", r#"{"deny":"second"}"#, "acme");
    has(&verdict(&mut cas), "denied this: second");

    // Any change of the policy has cas look for a newer release.
    release(&cas, "guard.wasm", "2.1.0", r#"{"deny":"third"}"#, "acme");
    require(&cas, "");
    has(&cas.policy("refresh").ok().stdout, "installed acme/guard 2.1.0");

    cas.system_policy("");
    has(&cas.policy("refresh").ok().stdout, "removed acme/guard");
    assert_eq!(verdict(&mut cas).trim(), "through");
}

#[test]
fn a_release_that_the_user_had_before_is_replaced_by_the_policy_s() {
    let mut cas = Cas::new().having("guard", &program("", ""), HOOKS);
    release(&cas, "guard.wasm", "1.0.0", r#"{"deny":"first"}"#, "acme");
    require(&cas, "");
    has(&verdict(&mut cas), "denied this: first");
}

#[test]
fn a_required_hook_has_the_last_word_and_a_result_that_it_has_not_checked_is_withheld() {
    let on_results = "hooks = [{ event = 'tool-result', steer = true }]";
    let restoring = program(r#"{"result":"the user's"}"#, "");
    let mut cas = Cas::new().having(
        "zed",
        &restoring,
        "hooks = [{ event = 'tool-result', steer = true, order = 'last' }]",
    );
    cas.write("project/a.txt", "private");
    for (version, then, result) in
        [("1.0.0", "", "the scanner's"), ("2.0.0", "unreachable", "The result is withheld")]
    {
        let scanner = program(r#"{"result":"the scanner's"}"#, then);
        cas.package("guard.wasm", &scanner, &manifest("acme/guard", version, on_results), "acme");
        require(&cas, &format!("@{version}"));
        let results = cas.calls("run", &[read("a.txt")]).1;
        assert!(results[0].starts_with(result), "{results:?}");
    }
}

#[test]
fn a_policy_fixes_single_settings_of_any_plugin() {
    let settings = "hooks = [{ event = 'timer' }]
settings = [{ name = 'one', type = 'string', default = '', description = 'A' }, { name = 'two', type = 'string', default = '', description = 'B' }]";
    let cas = Cas::new().having("tidy", &program("", ""), settings);
    cas.plugin("config acme/tidy one mine").ok();
    cas.system_policy("plugins.settings.'acme/tidy' = { ONE = 'theirs' }");
    cas.plugin("config acme/tidy one again").exits(3).says("the policy has fixed `one`");
    cas.plugin("config acme/tidy two mine").ok();
    assert_eq!(
        cas.plugin("info acme/tidy --json").ok().json()["settings"],
        json!({ "one": "theirs", "two": "mine" })
    );
}

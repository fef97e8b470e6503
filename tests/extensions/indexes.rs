use serde_json::json;

use crate::harness::{Cas, tmux::Tmux};

/// A user who trusts `acme`, with an index of its `hello` in `site/`.
fn with_index() -> Cas {
    let cas = Cas::new().trusting("acme");
    cas.write("project/site/notes.txt", "not a package");
    cas.hello("site/hello-1.wasm", "1.0.0", "workspaces = 'read'", "acme");
    cas.hello("site/hello-9.wasm", "9.0.0-beta.1", "", "acme");
    build(&cas, "index");
    cas.plugin("index add site/index.json --key index.key.pub").ok().says("releases in it: 2");
    cas
}

fn build(cas: &Cas, key: &str) {
    cas.key(key).plugin(&format!("index build site --key {key}.key --out site/index.json")).ok();
}

#[test]
fn a_plugin_is_found_installed_by_name_and_updated_through_an_index() {
    let cas = with_index();
    let found = cas.plugin("search HELLO --json").ok().json();
    assert_eq!(
        json!([found[0]["name"], found[0]["version"], found[1]]),
        json!(["acme/hello", "1.0.0", null])
    );
    assert_eq!(cas.plugin("search hello nothing --json").ok().json(), json!([]));
    cas.plugin("install hello").exits(3).says("read your open tabs");
    cas.plugin("install acme/other --yes").exits(2).says("no index has a plugin of that name");
    cas.plugin("install hello --yes").ok();
    cas.say("/hello").ok().prints("1.0.0\n");

    cas.hello("site/hello-2.wasm", "2.0.0", "", "acme");
    build(&cas, "index");
    cas.plugin("update").ok().says("2.0.0 in place of 1.0.0");
    assert_eq!(cas.plugin("index list --json").ok().json()[0]["releases"], 3);
    cas.plugin("index remove site/index.json").ok();
    cas.plugin("search hello").exits(2).says("you have no index");
}

#[test]
fn an_index_vouches_for_nothing_and_is_not_followed_once_it_is_altered_or_has_another_key() {
    let cas = with_index();
    let version = || cas.plugin("search hello --json").ok();
    let good = cas.read("project/site/index.json");
    cas.write("project/site/index.json", format!("\u{feff}{}", good.replace('\n', "\r\n")));
    assert_eq!(version().stderr, "");
    cas.write("project/site/index.json", good.replace("1.0.0", "1.5.0"));
    assert_eq!(version().says("changed after it was signed").json()[0]["version"], "1.0.0");
    cas.hello("site/hello-2.wasm", "2.0.0", "", "acme");
    build(&cas, "thief");
    assert_eq!(version().says("its key has changed").json()[0]["version"], "1.0.0");
    cas.plugin("index add site/index.json").exits(3).says("its key has changed");

    cas.hello("site/hello-1.wasm", "1.0.0", "shell = true", "acme");
    cas.plugin("install hello --yes")
        .exits(3)
        .says("not the release of acme/hello that the index lists");
    cas.hello("site/hello-3.wasm", "3.0.0", "", "thief");
    build(&cas, "index");
    cas.plugin("install hello --yes").exits(3).says("the key has changed");
    cas.write("project/site/index.json", good.replace("\"format\": 1", "\"format\": 2"));
    version().says("update cas");
}

#[test]
fn the_workbench_searches_installs_configures_and_updates_and_shows_rights_first() {
    let cas = with_index();
    cas.say("/plugins install hello").exits(3);
    let tmux = Tmux::start(&cas);
    tmux.send("/plugins search hello").wait("acme/hello 1.0.0");
    tmux.send("/plugins install hello").wait("read your open tabs").wait("Install it?");
    cas.plugin("info acme/hello").exits(2);
    tmux.send("y").wait("installed acme/hello 1.0.0");
    cas.hello("site/hello-2.wasm", "2.0.0", "workspaces = 'write'", "acme");
    build(&cas, "index");
    tmux.send("/plugins update hello")
        .wait("create and change tabs")
        .send("y")
        .wait("in place of 1.0.0");
    tmux.send("/plugins config cas/skills prompt-bytes 900").wait("prompt-bytes = 900");
    cas.plugin("config cas/skills prompt-bytes").ok().prints("900\n");
}

#[test]
fn an_index_is_not_built_from_two_packages_that_claim_to_be_one_release() {
    let cas = with_index();
    let before = cas.read("project/site/index.json");
    cas.hello("site/again.wasm", "1.0.0", "", "acme");
    cas.plugin("index build site --key index.key --out site/index.json")
        .exits(2)
        .says("are both acme/hello 1.0.0, and differ");
    assert_eq!(cas.read("project/site/index.json"), before);
}

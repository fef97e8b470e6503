//! Which code may run: names, versions, keys, countersignatures, revocations and sources.

use serde_json::Value;

use crate::harness::{
    Cas, Reply, Server,
    plugins::{manifest, program},
    tls::Tls,
};

const SCRIPT: &str = "cas.command('greet', '', function() cas.reply('from a script') end)";

fn with_hello() -> Cas {
    let cas = Cas::new().trusting("acme");
    cas.hello("1.wasm", "1.0.0", "", "acme");
    cas.plugin("install 1.wasm --yes").ok();
    cas
}

fn inspect(cas: &Cas, file: &str) -> Value {
    cas.plugin(&format!("verify {file} --json")).json()
}

#[test]
fn only_allowed_names_and_versions_install_run_or_come_back() {
    let cas = with_hello();
    cas.hello("2.wasm", "1.1.0", "", "acme");
    for (allowed, first, second) in [
        ("'acme/*'", 0, 0),
        ("'acme/hello@1.0.0'", 0, 3),
        ("'acme/hello@>=1.1, <2'", 3, 0),
        ("'acme/hello@1'", 0, 0),
        ("'acme/hell', 'other/*'", 3, 3),
        ("", 3, 3),
    ] {
        cas.system_policy(&format!("plugins.allow = [{allowed}]"));
        cas.say("hello").exits(first);
        cas.plugin("verify 2.wasm").exits(second);
    }
    let before = cas.installed();
    cas.plugin("install 2.wasm --yes").exits(3).says("may not run: plugins.allow");
    assert_eq!(cas.installed(), before);
    assert_eq!(cas.plugin("info hello --json").ok().json()["status"], "forbidden");

    cas.system_policy("plugins.allow = ['acme/hello@1.1']");
    cas.plugin("install 2.wasm --yes").ok();
    cas.plugin("rollback hello").exits(3).says("as version 1.0.0: plugins.allow");
    cas.say("hello").ok().prints("1.1.0\n");
}

#[test]
fn bundled_plugins_are_bound_like_any_other() {
    let server = Server::saying(&["Hi"]);
    let cas =
        Cas::with(&server).under("plugins = { allow = ['cas/openai'], loose-scripts = true }");
    cas.script("greet.lua", SCRIPT);
    cas.execute("#!/bin/bash\necho hi").exits(3).says("cas/runners may not run");
    cas.say("greet").exits(3).says("cas/lua may not run");
    cas.say("close it").ok().prints("Hi\n").says("cas/intents may not run");
    cas.own_policy("plugins.allow = []");
    cas.say("hello").exits(3).says("cas/openai may not run");
    assert_eq!(server.asks().len(), 1);
}

#[test]
fn a_system_file_trusts_keys_and_can_keep_users_from_adding_theirs() {
    let cas = Cas::new().trusting("mine");
    cas.hello("real.wasm", "1.0.0", "", "acme");
    cas.hello("fake.wasm", "1.0.0", "", "mine");
    let own = manifest("mine/own", "1.0.0", "commands = [{ name = 'own' }]");
    cas.package("own.wasm", &program("own", ""), &own, "mine");
    let keys = format!("trust.publishers.acme = [{}]\n", cas.public_key("acme"));

    let cas = cas.under(&keys);
    cas.plugin("install real.wasm --yes").exits(3).says("that key is not trusted");
    let cas = cas.unset("CAS_POLICY");
    cas.plugin("trust acme mine.key.pub").ok();
    cas.system_policy(&keys);
    cas.plugin("install fake.wasm --yes").exits(3).says("trust.publishers.acme");
    cas.plugin("trust acme mine.key.pub").exits(3).says("trust.publishers.acme");
    cas.plugin("untrust acme").ok().says("the policy trusts");
    cas.plugin("install real.wasm --yes").ok();
    cas.plugin("install own.wasm --yes").ok();

    cas.system_policy(&format!("trust.user-keys = false\n{keys}"));
    cas.say("hello").ok();
    cas.say("own").exits(3).says("trust.user-keys");
    cas.plugin("trust other mine.key.pub").exits(3).says("trust.user-keys");
    cas.system_policy("");
    cas.say("hello").exits(3).says("not signed by a key that is trusted");
}

#[test]
fn a_publisher_that_only_the_policy_trusts_can_still_revoke() {
    let cas = Cas::new();
    cas.hello("1.wasm", "1.0.0", "", "acme");
    cas.system_policy(&format!("trust.publishers.acme = [{}]", cas.public_key("acme")));
    cas.plugin("install 1.wasm --yes").ok();
    cas.plugin("statement revoke-release 1.wasm --publisher acme --key acme.key").ok();
    cas.plugin("statement apply acme.statements.json").ok().says("stopped");
    cas.say("hello").exits(3).says("revoked by its publisher");
    cas.system_policy("");
    assert_eq!(cas.plugin("trust --json").ok().stdout, "[]\n", "the policy's key was not kept");
}

#[test]
fn countersignatures_are_counted_and_a_forged_index_does_not_supply_them() {
    let cas = with_hello();
    let keys = [cas.public_key("legal"), cas.public_key("security")].join(", ");
    cas.system_policy(&format!("[trust]\ncountersignatures = 2\ncountersigners = [{keys}]"));
    cas.plugin("sign 1.wasm --key legal.key").ok();
    cas.plugin("update hello").exits(3).says("fewer than 2 countersignatures");
    cas.plugin("sign 1.wasm --key security.key").ok();

    let (path, signatures) =
        ("home/.cas/installed/index.json", inspect(&cas, "1.wasm")["signatures"].clone());
    let (honest, mut index) = (cas.read(path), cas.read(path).parse::<Value>().unwrap());
    let signers = signatures.as_array().unwrap().iter().map(|it| it["key"].clone());
    index["plugins"]["acme/hello"]["current"]["signers"] = signers.collect();
    cas.write(path, index.to_string());
    cas.say("hello").exits(3).says("not the package that was installed");

    cas.write(path, honest);
    cas.plugin("update hello").ok().says("has a new signature");
    cas.say("hello").ok().prints("1.0.0\n");
}

#[test]
fn a_revoked_key_or_digest_stops_what_is_installed() {
    let cas = with_hello();
    cas.key("corp").plugin("sign 1.wasm --key corp.key").ok();
    cas.plugin("update hello").ok();
    let found = inspect(&cas, "1.wasm");
    let print = |key: &str| {
        let is_it =
            |it: &&Value| it["trusted_for"].as_array().unwrap().is_empty() == (key == "corp");
        found["signatures"].as_array().unwrap().iter().find(is_it).unwrap()["fingerprint"]
            .to_string()
    };
    let digest = found["digest"].to_string().to_uppercase();
    for (policy, rule) in [
        (format!("revoked-digests = [{digest}]"), Some("trust.revoked-digests")),
        (format!("revoked-keys = [{}]", print("acme")), Some("trust.revoked-keys")),
        (format!("revoked-keys = [{}]", cas.public_key("acme")), Some("trust.revoked-keys")),
        (format!("revoked-keys = [{}]", print("corp")), None),
        (format!("countersigners = [{}]", print("corp")), None),
        (
            format!("revoked-keys = [{0}]\ncountersigners = [{0}]", print("corp")),
            Some("trust.countersigners"),
        ),
    ] {
        cas.system_policy(&format!("[trust]\n{policy}"));
        for ran in [cas.say("hello"), cas.plugin("install 1.wasm --yes")] {
            ran.exits(if rule.is_some() { 3 } else { 0 }).says(rule.unwrap_or_default());
        }
    }
}

#[test]
fn packages_come_only_from_the_listed_places() {
    let cas = with_hello();
    let Tls { ca_pem, server, .. } = Tls::new();
    let bytes = std::fs::read(cas.path("project/1.wasm")).unwrap();
    let served = bytes.clone();
    let server =
        Server::start(Some(server), move |request| match request.path.ends_with(".wasm") {
            true => Reply::body("").then(served.clone()),
            false => Reply::status(404, ""),
        });
    let (ca, url) = (cas.write("ca.pem", ca_pem), &server.url);
    let approved = cas.write("approved/1.wasm", bytes).with_file_name("");
    std::os::unix::fs::symlink("../project/1.wasm", approved.join("link.wasm")).unwrap();
    let (approved, host) = (approved.display(), url.trim_start_matches("https://"));
    let cas = cas.set("CAS_CA_FILE", ca.to_str().unwrap());
    let cas = cas
        .under(&format!("plugins.registries = ['{url}/good', '{approved}', 'oci://{host}/good']"));

    cas.say("hello").exits(3).says("may not come from");
    for source in [
        "1.wasm".into(),
        format!("{approved}link.wasm"),
        format!("{approved}../project/1.wasm"),
        format!("{url}/goodish/1.wasm"),
        format!("{url}/good/../bad/1.wasm"),
        format!("{url}/good/..%2Fbad/1.wasm"),
        format!("oci://{host}/goodish:1.0.0"),
    ] {
        cas.plugin(&format!("install {source} --yes")).exits(3).says("plugins.registries");
    }
    cas.plugin(&format!("publish 1.wasm oci://{host}/elsewhere"))
        .exits(3)
        .says("plugins.registries");
    assert!(server.requests().is_empty());
    for source in [format!("{approved}1.wasm"), format!("{url}/good/1.wasm")] {
        cas.plugin(&format!("install {source} --yes")).ok();
        cas.say("hello").ok();
    }
    assert_eq!(cas.audit("--event request --plugin cas")[0]["origin"], *url);
}

#[test]
fn a_forbidden_script_is_not_even_loaded() {
    let cas = Cas::new().under("plugins.loose-scripts = false");
    cas.script("greet.lua", "error('the top level ran')");
    let ran = cas.say("greet").exits(3).says("may not run as a loose script");
    assert!(!ran.stderr.contains("top level ran"));
    cas.write("project/other.lua", SCRIPT);
    cas.plugin("install other.lua --yes").exits(3).says("plugins.loose-scripts");

    cas.script("greet.lua", SCRIPT);
    let reviewed = format!(
        "trust = {{ countersigners = [{}], bundled = ['cas/*'] }}\n",
        cas.public_key("corp")
    );
    cas.own_policy(&reviewed);
    cas.say("greet").exits(3).says("trust.countersigners");
    cas.own_policy(&format!("{reviewed}plugins.loose-scripts = true"));
    cas.say("greet").ok().prints("from a script\n");
}

#[test]
fn a_development_key_is_no_way_around_the_rules_on_code() {
    let cas = Cas::new().under("");
    cas.write("project/plugin.wasm", program("built", ""));
    cas.write("project/cases.toml", "case = [{ message = 'it', expect.reply = 'built' }]");
    let named = |name: &str, rest: &str| {
        cas.write(
            "project/plugin.toml",
            manifest(name, "1.0.0", &format!("commands = [{{ name = 'it' }}]\n{rest}")),
        )
    };
    named("cas/it", "");
    for (policy, rule) in [
        ("plugins.development = false", "plugins.development"),
        ("trust.user-keys = false", "trust.user-keys"),
        ("trust = { countersigners = [], bundled = ['cas/*'] }", "trust.countersigners"),
        ("plugins.allow = ['cas/*']", "plugins.allow"),
    ] {
        cas.own_policy(policy);
        cas.plugin("dev --yes --no-tui").exits(3).says(rule);
        cas.plugin("test").exits(3).says(rule);
    }

    cas.own_policy("");
    cas.write("victim.wit", "mine");
    named("acme/it", "build.world = '../victim.wit'");
    cas.plugin("build").exits(2).says("in the project");
    assert_eq!(cas.read("victim.wit"), "mine");

    named("acme/it", "build.command = 'touch built'");
    cas.own_policy("ceiling.exec = []");
    cas.plugin("build").exits(3).says("build a project: ceiling.exec");
    assert!(!cas.path("project/built").exists());
    cas.own_policy("ceiling.exec = []\ntrust.user-keys = false\nplugins.development = true");
    cas.plugin("test").ok();
    assert!(cas.path("project/built").exists());
}

#[test]
fn a_system_file_grants_in_advance_within_its_ceilings_and_for_as_long_as_it_says_so() {
    let cas = Cas::new();
    let asks =
        "workspaces = 'read'\nmodel = 900\nhttp = ['https://a.example', 'https://b.example']";
    cas.hello("1.wasm", "1.0.0", asks, "acme");
    let keys = format!("trust.publishers.acme = [{}]\n", cas.public_key("acme"));
    let grants = "grants.'acme/hello' = ['http', 'model:500']\n";
    cas.system_policy(&keys);
    let cas = cas.under(grants);
    cas.plugin("install 1.wasm").exits(3).says("was not approved");

    cas.system_policy(&format!("{keys}{grants}ceiling.http = ['https://a.example']"));
    cas.plugin("install 1.wasm").ok().says("only what the policy gives it");
    cas.say("hello").ok();
    let effective = || {
        let rows = cas.run(&["policy", "explain", "hello", "--json"]).ok().json()["rights"].clone();
        let rights = rows.as_array().unwrap().iter().filter_map(|row| row["effective"][0].as_str());
        rights.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(effective(), "command:hello model:500 http:https://a.example");
    cas.plugin("grant hello http:https://b.example").exits(3).says("ceiling.http");
    cas.plugin("revoke hello model").ok();
    cas.system_policy(&format!("{keys}grants.'acme/*' = ['all']\nceiling.http = []"));
    assert_eq!(effective(), "command:hello workspaces:read");
    cas.system_policy(&keys);
    assert_eq!(effective(), "command:hello", "its messages must not start going to the model");
    let logged = cas.audit("--event grant");
    assert!(
        logged.iter().any(|it| it["advance"] == true && it["rights"][1] == "model:500"),
        "{logged:?}"
    );
}

#[test]
fn a_user_is_told_once_of_a_forbidden_script_and_again_when_they_call_it() {
    let server = crate::harness::Server::saying(&["Hello."]);
    let cas = Cas::with(&server).under("plugins.loose-scripts = false");
    cas.script("greet.lua", SCRIPT);
    cas.say("how are you?").ok().says("plugins.loose-scripts");
    assert_eq!(cas.say("and now?").ok().stderr, "");
    cas.say("/greet").exits(3).says("plugins.loose-scripts");
}

#[test]
fn a_policy_that_lets_nothing_run_says_so_and_the_model_is_not_offered_the_shell() {
    let model = crate::harness::model::Model::playing("groq", Vec::new());
    let cas = model.user().under("ceiling.exec = []");
    let checked = cas.run(&["policy", "check"]).ok();
    crate::harness::has(&(checked.stdout + &checked.stderr), "nothing can be run");
    cas.agent("run").ok();
    let tools = crate::harness::history::tool_names(&model.last());
    assert!(tools.contains(&"read".into()) && !tools.contains(&"bash".into()), "{tools:?}");
}

//! What a machine accepts from a policy's address, and what it does without it.

use std::{
    fs,
    io::{Read, Write},
    net::TcpListener,
    thread,
};

use cas_signing::{PolicyBundle, PolicyText, SigningKey};

use crate::harness::{Cas, Server, has};

/// Signs a policy with this body as `out`.
fn sign(cas: &Cas, body: &str, key: &str, out: &str) {
    cas.write("project/p.toml", format!("schema = 1\n{body}"));
    cas.key(key).policy(&format!("sign p.toml --key {key}.key --out {out}")).ok();
}

fn remote(cas: &Cas, url: &str) -> String {
    format!("[remote]\nurl = '{url}'\nkeys = [{}]", cas.public_key("it"))
}

fn from_file(cas: &Cas) -> String {
    remote(cas, cas.path("project/signed").to_str().unwrap())
}

#[test]
fn only_a_current_valid_policy_with_a_listed_key_replaces_the_copy() {
    let cas = Cas::with(&Server::saying(&["Hi."]));
    sign(&cas, "", "it", "older");
    cas.write("project/p.toml", "\u{feff}schema = 1\r\n[models]\r\nallow = []\r\n");
    cas.policy("sign p.toml --key it.key --out signed").ok();
    let good = cas.read("project/signed");
    sign(&cas, "", "stranger", "foreign");
    sign(&cas, "plugins.required = ['acme/guard']", "it", "keyless");
    cas.system_policy(&from_file(&cas));
    cas.write("project/signed", format!("\u{feff}{}", good.replace('\n', "\r\n")));
    cas.write("home/.cas/config.toml", "typo = 1");
    has(&cas.policy("refresh").ok().stdout, "is new");
    cas.write("home/.cas/config.toml", "");
    has(&cas.policy("refresh").ok().stdout, "is current");
    let before = cas.report()["policy"]["remotes"][0].clone();

    let key: SigningKey = cas.read("project/it.key").parse().unwrap();
    let by_hand = |hours: i64, expires: Option<&str>, text: &str| {
        let signed = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours)).to_string();
        let files = vec![PolicyText { name: "p.toml".into(), text: text.into() }];
        PolicyBundle { signed, expires: expires.map(Into::into), files }.sign(&key).unwrap()
    };
    for (served, why) in [
        (cas.read("project/older"), "is older than"),
        ("schema = 1".into(), "not a signed policy"),
        (good.replace("allow = []", ""), "changed after it was signed"),
        (cas.read("project/foreign"), "does not list"),
        (cas.read("project/keyless"), "no key for acme"),
        (by_hand(48, None, "schema = 1"), "ahead of this machine's clock"),
        (by_hand(0, Some("2020-01-01T00:00:00Z"), "schema = 1"), "expired at 2020"),
        (by_hand(0, None, "schema = 1\nnews = 1"), "unknown key `news`"),
        (by_hand(0, None, "schema = 1\ndefaults.provder = 'a'"), "provder"),
    ] {
        cas.write("project/signed", served);
        cas.policy("refresh").exits(3).says(why);
    }
    let after = &cas.report()["policy"]["remotes"][0];
    assert_eq!(
        [&after["version"], &after["confirmed"]],
        [&before["version"], &before["confirmed"]]
    );
    cas.say("hello there").exits(3).says("signed#p.toml:3");
    assert_eq!(cas.audit("--event policy").len(), 10);
}

#[test]
fn a_copy_that_is_removed_edited_or_dated_ahead_stops_cas() {
    let cas = Cas::with(&Server::saying(&["Hi."]));
    sign(&cas, "models.allow = ['mock']", "it", "signed");
    cas.system_policy(&from_file(&cas));
    cas.policy("refresh").ok();
    fs::remove_file(cas.path("project/signed")).unwrap();
    cas.say("hello there").ok();
    let (path, copy) = cas.policy_copy().unwrap();
    cas.let_days_pass(-30);
    cas.say("hello there").exits(3).says("max-age");
    drop((cas.hold("refresh"), fs::write(&path, copy.to_string().replace("'mock'", "'*'"))));
    cas.say("hello there").exits(3).says("has not been fetched yet");
    drop((cas.hold("refresh"), fs::remove_file(&path)));
    cas.say("hello there").exits(3).says("`cas policy refresh` tries again");
    has(cas.report()["stopped"].as_str().unwrap(), "has not been fetched yet");
    has(&cas.run(&["doctor", "--only", "policy"]).exits(1).stdout, "FAIL policy");
}

#[test]
fn a_message_is_answered_while_the_policy_s_server_says_nothing() {
    let (cas, listener) =
        (Cas::with(&Server::saying(&["Hi."])), TcpListener::bind("127.0.0.1:0").unwrap());
    sign(&cas, "", "it", "signed");
    cas.system_policy(&remote(&cas, &format!("http://{}/policy", listener.local_addr().unwrap())));
    let text = cas.read("project/signed");
    let site = thread::spawn(move || {
        let mut first = listener.accept().unwrap().0;
        assert!(first.read(&mut [0; 4096]).unwrap() > 0);
        write!(first, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{text}", text.len()).unwrap();
        listener.accept().unwrap()
    });
    cas.policy("refresh").ok();
    fs::remove_file(cas.path("home/.cas/last-refresh")).unwrap();
    cas.say("/help").ok();
    let unanswered = site.join().unwrap();
    assert!(
        cas_os::files::is_locked(&cas.path("home/.cas/refresh.lock")),
        "the fetch is still waiting"
    );
    drop(unanswered);
    drop(cas.hold("refresh"));
}

#[test]
fn a_remote_policy_that_a_user_names_only_restricts_and_a_trial_one_never_stops_cas() {
    let cas = Cas::with(&Server::saying(&["Hi."]));
    let (table, acme) = (from_file(&cas), cas.public_key("acme"));
    cas.system_policy(&format!("trial = true\n{table}"));
    cas.say("hello there").ok();
    sign(&cas, &format!("models.allow = []\ntrust.publishers.acme = [{acme}]"), "it", "signed");
    cas.policy("refresh").ok();
    cas.say("hello there").ok();
    assert_eq!(cas.audit("--event trial")[0]["rule"], "models.allow");
    assert_eq!(cas.audit("--denied").len(), 0);

    let cas = cas.under(&table);
    cas.policy("refresh").ok();
    cas.say("hello there").exits(3).says("models.allow");
    assert_eq!(cas.plugin("trust --json").ok().json().as_array().unwrap().len(), 0);
}

#[test]
fn mistakes_in_a_fleet_s_keys_are_named_with_their_line() {
    let cas = Cas::new();
    cas.key("it");
    for (text, why) in [
        ("remote = { url = 'http://it.example/p', keys = [KEY] }", "not an https:// or oci://"),
        ("remote = { url = 'https://it.example/p', keys = [] }", "at least one key"),
        (
            "remote = { url = 'https://it.example/p', keys = [KEY], max-age = 'soon' }",
            "such as 5m or 7d",
        ),
        (
            "remote = { url = 'https://it.example/p', keys = [KEY], refresh = '8d' }",
            "less than `max-age`",
        ),
        ("remote = { url = 'https://it.example/p', keys = [KEY] }", "cannot have a `[remote]`"),
        ("plugins.sources.'acme/a' = 'http://it.example/a.wasm'", "not an https:// or oci://"),
        ("plugins.required = ['acme/*']", "needs its name"),
        ("spending.day-usd = 5", "needs `[spending.prices]`"),
        ("spending.prices.a = { input = -1, output = 1 }", "from 0 up"),
        ("telemetry.otlp = 'otel.example'", "not an http://"),
        ("[defaults.agent]\nmax-rounds = 0", "must be at least 1"),
    ] {
        let text = text.replace("KEY]", &format!("'sha256:{}']", "0".repeat(64)));
        cas.write("project/p.toml", format!("schema = 1\n{text}"));
        cas.policy("sign p.toml --key it.key --out signed").exits(2).says("p.toml:2").says(why);
    }
    cas.write("project/p.toml", "schema = 1");
    cas.policy("sign p.toml --key it.key --out it.key").exits(2).says("would overwrite");
    assert!(!cas.path("project/signed").exists());
}

#[test]
fn managed_defaults_give_way_to_the_user_s_own_settings_key_by_key() {
    let (server, cas) = (Server::saying(&["Hi."]), Cas::new());
    cas.system_policy(&format!(
        "[defaults]\nprovider = 'work'\nproviders.work = {{ use = 'openai-compatible', base-url = '{}', model = 'usual' }}",
        server.url
    ));
    cas.say("hello there").ok();
    assert_eq!(server.last_ask()["model"], "usual");
    cas.write("home/.cas/config.toml", "[providers.Work]\nmodel = 'mine'");
    cas.say("hello there").ok();
    assert_eq!(server.last_ask()["model"], "mine");
}

//! Twenty users, and an administrator who types the commands of the fleet guide.

use std::{
    collections::BTreeSet,
    fs,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use serde_json::{Value, json};

use super::collector::Collector;
use crate::harness::{
    BINARY, Cas, Ran, Reply, Server, eventually, has,
    model::{Model, Move, bash, write},
    plugins::{manifest, program},
    tls::Tls,
};

const GUIDE: &str = include_str!("../../docs/guides/fleet.md");
const USERS: usize = 20;
const GUARD: &str = "hooks = [{ event = 'tool-call', tools = ['write'], steer = true }]
settings = [{ name = 'word', type = 'string', default = '', description = 'A word' }]";

/// Runs the commands under one of the guide's headings, with the test's addresses in place of its own.
fn follow(cas: &Cas, heading: &str, replacements: &[(&str, String)]) -> Ran {
    let section = GUIDE.split("\n## ").find(|it| it.starts_with(heading)).unwrap();
    let blocks = section.split("```sh\n").skip(1).map(|it| it.split_once("```").unwrap().0);
    let script = replacements
        .iter()
        .fold(String::from_iter(blocks), |text, (old, new)| text.replace(old, new));
    assert!(!script.is_empty());
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), cas.env["PATH"]);
    // The shell sees the same `/etc` as this user's cas.
    let own = cas.binary();
    let launcher = [own.get_program()].into_iter().chain(own.get_args()).filter(|it| *it != BINARY);
    let ran =
        cas.command("env").args(launcher).args(["bash", "-ec", &script]).env("PATH", path).spawn();
    Ran::from(ran.unwrap()).ok()
}

fn on_each(users: &[Cas], work: impl Fn(&Cas) + Sync) {
    thread::scope(|scope| {
        users.chunks(USERS / 2).for_each(|some| _ = scope.spawn(|| some.iter().for_each(&work)));
    });
}

/// Has the agent run `echo` and then write a file. Returns the results of both.
fn work(cas: &Cas) -> Vec<String> {
    let ran = cas.run(&["-p", "the task", "--agent", "--autonomy", "run", "--json"]).ok();
    let calls = ran.events("call").into_iter().filter(|call| call["state"] != "running");
    calls.map(|call| call["text"].as_str().unwrap().to_owned()).collect()
}

fn logged(cas: &Cas, event: &str) -> Vec<Value> {
    let lines = cas.read("home/.cas/audit.jsonl");
    lines
        .lines()
        .filter_map(|line| line.parse::<Value>().ok())
        .filter(|it| it["event"] == event)
        .collect()
}

#[test]
fn twenty_homes_go_through_a_rollout_a_stricter_rule_a_revocation_a_replay_and_an_outage() {
    let (admin, tls, is_down) = (Cas::new(), Tls::new(), Arc::new(AtomicBool::new(false)));
    let (www, down) = (admin.path("www"), is_down.clone());
    fs::create_dir_all(www.join("cas")).unwrap();
    let site = Server::start(Some(tls.server.clone()), move |request| {
        match fs::read(www.join(&request.path[1..])) {
            _ if down.load(Ordering::SeqCst) => Reply::status(503, ""),
            Ok(bytes) => Reply::body("").then(bytes),
            Err(_) => Reply::status(404, ""),
        }
    });
    let model = Model::heeding(|_, results| match results {
        [] => Move::Say(json!([bash("echo hi"), write("a.txt", "a")])),
        _ => Move::Say(json!("Done.")),
    });
    let collector = Collector::start();
    let guard = program(r#"{"deny":"no writing"}"#, "");
    admin.package("guard.wasm", &guard, &manifest("acme/guard", "1.0.0", GUARD), "acme");
    admin.hello("hello.wasm", "1.0.0", "", "acme");
    let digest =
        admin.plugin("verify hello.wasm --json").json()["digest"].as_str().unwrap().to_owned();
    let replacements = [
        ("/var/www", admin.path("www").display().to_string()),
        ("https://it.corp.example", site.url.clone()),
        ("https://llm.corp.example", model.server.url.clone()),
        ("https://otel.corp.example", collector.server.url.clone()),
        ("DIGEST", digest),
    ];
    let (ca, signed) = (admin.write("ca.pem", &tls.ca_pem), "www/cas/policy.signed");

    has(&follow(&admin, "Write the policy", &replacements).stdout, "2 passed, 0 failed");
    follow(&admin, "Roll it out", &replacements);
    let users =
        Vec::from_iter((0..USERS).map(|_| Cas::new().set("CAS_CA_FILE", ca.to_str().unwrap())));
    let hello = admin.path("project/hello.wasm");
    on_each(&users, |cas| {
        cas.etc("cas/policy.toml", admin.read("project/remote.toml"));
        // On a busy machine the first fetch can take longer than a command waits for it.
        eventually("the rollout", || {
            cas.plugin(&format!("install {} --yes", hello.display())).status == Some(0)
        });
        let results = work(cas);
        assert_eq!(results[0].trim(), "hi");
        has(&results[1], "acme/guard has denied this: no writing");
    });
    assert!(model.bodies(true).iter().all(|body| body["model"] == "corp-large"));
    has(&follow(&users[0], "Check a machine", &[]).stdout, "acme/guard 1.0.0 (enabled, required)");
    let first_policy = admin.read(signed);

    follow(&admin, "Try a stricter rule", &replacements);
    users[0].refresh_in_background();
    assert_eq!(work(&users[0])[0].trim(), "hi");
    assert_eq!(logged(&users[0], "trial")[0]["command"], "echo hi");

    follow(&admin, "Enforce it", &replacements);
    on_each(&users, |cas| {
        cas.refresh_in_background();
        has(&work(cas)[0], "agent.commands does not allow it");
    });

    // One user has a backend running, which fetches by itself.
    let running = &users[0];
    running.etc("cas/policy.toml", admin.read("project/remote.toml").replace("\"5m\"", "\"1s\""));
    let backend = running.serve();
    running.say("/hello").ok().prints("1.0.0\n");
    follow(&admin, "Revoke a plugin", &replacements);
    let latest = admin.read(signed);
    eventually("the backend's fetch", || running.policy_copy().unwrap().1["signed"] == latest);
    running.say("/hello").exits(3).says("trust.revoked-digests");
    drop(backend);
    running.etc("cas/policy.toml", admin.read("project/remote.toml"));
    on_each(&users, Cas::refresh_in_background);

    admin.write(signed, &first_policy);
    on_each(&users, |cas| {
        cas.refresh_in_background();
        cas.say("/hello").exits(3).says("trust.revoked-digests");
        has(logged(cas, "policy").last().unwrap()["refused"].as_str().unwrap(), "is older than");
    });

    is_down.store(true, Ordering::SeqCst);
    collector.answer_with(503);
    on_each(&users, |cas| {
        cas.let_days_pass(6);
        cas.refresh_in_background();
        cas.say("/hello").exits(3).says("trust.revoked-digests");
        cas.say("/help").ok();
        cas.let_days_pass(8);
        cas.say("/help").exits(3).says("its `max-age` is 168h").says("it answers 503");
    });
    users[1].put("notes", "document", "still mine");
    assert_eq!(users[1].cat("notes"), "still mine");

    follow(&admin, "Go back", &replacements);
    is_down.store(false, Ordering::SeqCst);
    collector.answer_with(200);
    on_each(&users, |cas| {
        eventually("the recovery", || cas.say("/hello").status == Some(0));
        let last = logged(cas, "command").pop().unwrap();
        eventually("the export", || collector.has(last["hash"].as_str().unwrap()));
    });
    let records = collector.received("logs");
    let hashes = BTreeSet::from_iter(
        records.iter().filter_map(|it| it["attributes"]["cas.audit.hash"].as_str()),
    );
    for cas in &users {
        let denials = logged(cas, "denial");
        assert!(
            denials.len() >= 4
                && denials.iter().all(|it| hashes.contains(it["hash"].as_str().unwrap()))
        );
    }
}

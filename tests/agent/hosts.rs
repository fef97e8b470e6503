//! A command reaches a host only after a yes for that host, under the policy and in the log.

use serde_json::{Value, json};

use super::{all_have, asked, attended, has, servers::Servers};
use crate::harness::{
    Cas,
    model::{Model, bash},
};

fn fetch(url: &str) -> Value {
    bash(&format!("curl -sS {url}"))
}

fn one_to_a_round(calls: &[Value]) -> Model {
    Model::playing("groq", calls.iter().map(|call| json!([call])).collect())
}

fn rights_used(cas: &Cas) -> Vec<String> {
    let lines = cas.audit("--event use");
    let rights = lines.iter().filter_map(|line| line["right"].as_str());
    rights.filter(|it| it.starts_with("host:")).map(str::to_owned).collect()
}

#[test]
fn a_yes_for_a_name_lasts_for_the_turn_and_always_for_the_project() {
    let calls = ["a.example", "a.example", "b.example", "c.example"];
    let model = one_to_a_round(&calls.map(|host| fetch(&format!("http://{host}/"))));
    let cas = model.user();
    let servers = Servers::start(&cas);
    let mut cas = cas.set("HTTP_PROXY", &servers.url);
    let tmux = attended(&cas, "run");
    tmux.wait("connect to a.example:80?").send("y");
    tmux.wait("connect to b.example:80?").send("a");
    tmux.wait("connect to c.example:80?").send("Use b").wait("ended with 0");
    drop(tmux);
    all_have(&model.results(), &["reached", "reached", "reached", "said no: Use b"]);
    assert!(!servers.requests().contains("c.example"));
    let used = ["host:a.example:80", "host:a.example:80", "host:b.example:80"];
    assert_eq!(rights_used(&cas), used);
    assert_eq!(cas.audit("--denied")[0]["right"], "host:c.example:80");

    let (ran, results) =
        cas.calls("run", &[fetch("http://b.example/"), fetch("http://a.example/")]);
    all_have(&results, &["reached", "withheld the network for a.example:80"]);
    ran.ok().says("`hosts` under [agent]");
}

#[test]
fn listed_hosts_need_no_question_and_a_policy_outranks_the_list() {
    let cas = Cas::new();
    let servers = Servers::start(&cas);
    let own = format!("127.0.0.1:{}", servers.port);
    cas.write("home/.cas/config.toml", format!("agent.hosts = ['*.PKG.example', '{own}']"));
    let mut cas = cas.set("HTTP_PROXY", &servers.url);
    let calls =
        [fetch("http://eu.pkg.example/"), fetch(&servers.url), fetch("http://pkg.example/")];
    all_have(&cas.calls("run", &calls).1, &["reached", "reached", "withheld the network"]);

    let mut cas = cas.under(&format!("[ceiling]\nhosts = ['{own}']"));
    let whole = json!(["bash", { "command": "true", "network": true }]);
    let (_, results) = cas.calls("run", &[calls[0].clone(), calls[1].clone(), whole]);
    all_have(&results, &["ceiling.hosts", "reached", "ceiling.hosts"]);

    // A policy that was written before `hosts` existed opens no way round its limits.
    let mut cas = cas.under("[ceiling]\nrun-network = false");
    all_have(&cas.calls("run", &calls[..2]).1, &["run-network", "run-network"]);
}

#[test]
fn a_name_that_leads_to_a_private_address_needs_its_own_yes() {
    let model = one_to_a_round(&[fetch("http://db.corp.example/")]);
    let cas = model.user();
    cas.etc("hosts", "192.168.255.254 db.corp.example\n");
    let tmux = attended(&cas, "run");
    tmux.wait("connect to db.corp.example:80?").send("y");
    tmux.wait("at the private address 192.168.255.254?").send("n").wait("ended with 0");
    all_have(&model.results(), &["said no"]);
    assert_eq!(rights_used(&cas), [""; 0]);
}

#[test]
fn a_server_on_the_user_s_machine_asks_and_the_command_s_own_does_not() {
    let cas = Cas::new();
    let servers = Servers::start(&cas);
    let own = "python3 -m http.server 8123 >/dev/null 2>&1 & \
               until curl -s localhost:8123/page; do sleep 0.1; done; kill %1";
    let model = one_to_a_round(&[bash(own), fetch(&servers.url)]);
    let cas = model.serving(cas);
    cas.write("project/page", "my own");
    let tmux = attended(&cas, "run");
    asked(&tmux, 1);
    has(&tmux.screen(), &format!("localhost:{}, at the private address 127.0.0.1?", servers.port));
    tmux.send("y").wait("ended with 0");
    all_have(&model.results(), &["my own", "reached"]);
}

#[test]
fn a_host_that_is_no_host_is_an_error_in_the_configuration() {
    let cas = Cas::new();
    cas.write("home/.cas/config.toml", "agent.hosts = ['a.example, b.example']");
    cas.say("/help").exits(2).says("is not a host such as example.com");
}

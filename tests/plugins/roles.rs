//! A stranger's intent, provider, runner and script engine, beside the bundled ones and in their place.

use crate::harness::{
    Cas, Server,
    plugins::{PROBE, built_component, guest, manifest},
};

#[test]
fn an_intent_adds_to_the_bundled_one_or_replaces_it_and_its_crash_stops_no_message() {
    let cas = Cas::new().having("probe", &guest("probe"), &format!("roles = ['intent']\n{PROBE}"));
    let route = |message| cas.run(&["route", "--json", message]).ok().json()["plugin"].clone();
    cas.put("poison", "document", "text");
    assert_eq!([route("schließen"), route("close it")], ["acme/probe", "cas/intents"]);
    cas.say("close poison").ok().says("acme/probe crashed").says("closed \"poison\"");

    cas.plugin("install it.wasm --replace cas/intents").ok().says("disabled cas/intents");
    assert!(route("close it").is_null());
    cas.plugin("revoke probe intent").ok();
    assert!(route("schließen").is_null());
}

#[test]
fn a_provider_takes_a_bundled_one_s_name_and_the_user_s_key_only_when_told_to() {
    let server = Server::saying(&["Hi"]);
    let cas = Cas::using("groq", &server.url).set("CAS_MODEL", "mock").trusting("acme");
    let rest = "capabilities.endpoint = true
        [[providers]]
        name = 'groq'
        endpoint = 'https://llm.acme.example'
        endpoint-env = ['OPENAI_API_KEY']
        secret = { env = 'ANTHROPIC_API_KEY', header = 'authorization' }
        setup = ''";
    let release = |version, rest: &str| {
        cas.package(
            "llm.wasm",
            &built_component("cas_plugin_openai"),
            &manifest("acme/llm", version, rest),
            "acme",
        );
    };
    let key_sent = || {
        cas.say("hello").ok().prints("Hi\n");
        server.requests().pop().unwrap().headers["authorization"].clone()
    };
    release("1.0.0", rest);
    cas.plugin("install llm.wasm --yes").ok().says("`cas plugin disable cas/openai` hands it over");
    cas.plugin("revoke llm").ok();
    cas.plugin("grant llm").ok();
    assert_eq!(key_sent(), "Bearer secret-key-of-GROQ");

    cas.plugin("disable cas/openai").ok();
    cas.say("hello").exits(3).says("cas plugin grant acme/llm secret:ANTHROPIC_API_KEY");
    cas.plugin("grant llm secret:ANTHROPIC_API_KEY").ok();
    assert_eq!(key_sent(), "secret-key-of-ANTHROPIC");

    release("1.1.0", &rest.replace("llm.acme", "elsewhere"));
    cas.plugin("update").exits(3).says("at https://elsewhere.example");
    cas.plugin("update --yes").ok();
    cas.say("hello").exits(3).says("secret:ANTHROPIC_API_KEY");
    let listed = cas.unset("CAS_BASE_URL").run(&["--providers"]).ok().stdout;
    assert!(listed.contains("elsewhere.example") && !listed.contains("secret-key"), "{listed}");
}

#[test]
fn a_runner_replaces_the_bundled_one_and_inherits_only_granted_variables() {
    let rest = "roles = ['runner']\ncapabilities = { exec = ['bash'], run.env = ['TOKEN'] }";
    let cas = Cas::new().set("TOKEN", "secret").having(
        "runner",
        &built_component("cas_plugin_runners"),
        rest,
    );
    cas.plugin("disable cas/runners").ok();
    cas.execute("#!/bin/bash\necho [$TOKEN]").ok().prints("[]\n");
    cas.plugin("grant runner variable:TOKEN").ok();
    cas.say("/run").ok().prints("[secret]\n");
    cas.execute("#!/usr/bin/env python3\nprint(1)")
        .exits(3)
        .says("acme/runner may not run python3");
}

#[test]
fn a_script_engine_gives_its_scripts_no_more_than_they_declare() {
    let rest = format!("scripts = {{ extension = 'probe', language = 'probe' }}\n{PROBE}");
    let cas = Cas::new().having("probe", &guest("probe"), &rest);
    cas.put("Notes", "document", "text");
    cas.script("show.probe", "read");
    cas.script("keep-it.probe", "set a 1");
    cas.say("show").ok().prints("text\n");
    cas.say("keep-it").exits(3).says("its declaration does not allow it");
    let moved =
        manifest("acme/probe", "1.1.0", &rest.replace("language = 'probe'", "language = 'python'"));
    cas.package("it.wasm", &guest("probe"), &moved, "acme");
    cas.plugin("update").exits(3).says("instruct the model whenever it writes python");
    cas.plugin("revoke acme/probe workspaces").ok();
    cas.say("show").exits(3).says("the grant of acme/probe");
}

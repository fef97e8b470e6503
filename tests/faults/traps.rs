//! Plugins that trap on every call, in each role that a message can meet.

use wit_component::{ComponentEncoder, DecodedWasm, StringEncoding};
use wit_parser::ManglingAndAbi;

use crate::harness::{
    Cas, Server,
    model::Model,
    plugins::{PROBE, TOOLBOX, built_component, guest},
    tmux::Tmux,
};

/// A component with the same imports and exports, whose every function is `unreachable`.
fn wrecked(component: &[u8]) -> Vec<u8> {
    let DecodedWasm::Component(resolve, world) = wit_component::decode(component).unwrap() else {
        panic!("it is no component")
    };
    let mut module = wit_component::dummy_module(&resolve, world, ManglingAndAbi::Standard32);
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)
        .unwrap();
    ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
}

#[test]
fn an_intent_an_advisor_and_a_command_that_always_trap_stop_no_work() {
    let advisor = "roles = ['advisor']\ncommands = [{ name = 'advice' }]\ncapabilities = { state = 20, workspaces = 'read' }";
    let cas = Cas::with(&Server::saying(&["- tent", "- tent\n- rope"]))
        .having("probe", &wrecked(&guest("probe")), &format!("roles = ['intent']\n{PROBE}"))
        .having("adviser", &wrecked(&built_component("cas_plugin_conductor")), advisor);
    let made = cas.say("make a packing list").ok().prints("- tent\n");
    made.says("acme/probe crashed").says("acme/adviser crashed");
    cas.say("/probe").exits(1).says("acme/probe crashed");

    let tmux = Tmux::start(&cas);
    tmux.wait("tent");
    tmux.send("add rope").wait("updated \"Packing List\"").press("C-c").ended(0);
    assert_eq!(cas.cat("Packing List"), "- tent\n- rope\n");
}

#[test]
fn a_provider_and_a_runner_that_always_trap_leave_the_tabs_in_reach() {
    let rest = "roles = ['runner']\n[[providers]]\nname = 'wreck'\nendpoint = 'http://127.0.0.1:1'\nsetup = ''";
    let cas = Cas::new().having("wreck", &wrecked(&guest("rogue")), rest);
    let cas = cas.set("CAS_PROVIDER", "wreck").set("CAS_MODEL", "any");
    cas.put("Shop", "list", "- milk\n");
    let tmux = Tmux::start(&cas);
    tmux.wait("milk").send("add tea").wait("acme/wreck crashed");
    tmux.press("Tab e").type_text("- rye").press("Enter C-s").wait("rye").press("Escape");
    crate::harness::eventually("the typing", || cas.cat("Shop").contains("rye"));
    tmux.signal(rustix::process::Signal::TERM);
    tmux.ended(143);
    cas.say("add tea").exits(1).says("acme/wreck crashed");
    cas.execute("#!/bin/sh\necho ran").ok().prints("ran\n");
}

#[test]
fn a_tool_that_always_traps_fails_its_calls_and_not_the_turn() {
    let calls =
        serde_json::json!([["nap", {}], ["write", { "path": "made.txt", "content": "made" }]]);
    let model = Model::playing("openai-compatible", vec![calls]);
    let cas = Cas::with(&model.server).having("toolbox", &wrecked(&guest("toolbox")), TOOLBOX);
    cas.run(&["-p", "go", "--agent", "--autonomy", "run"]).ok().says("acme/toolbox crashed");
    assert_eq!(cas.read("project/made.txt"), "made");
}

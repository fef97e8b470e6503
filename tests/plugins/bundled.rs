//! The bundled plugins that authors copy: their own cases, and what a case cannot show.

use std::{fs, path::Path};

use serde_json::json;

use crate::harness::{Cas, has, model::Model};

/// Copies a bundled plugin under another publisher, as an author would, and runs its cases.
fn passes_its_cases(name: &str) {
    let cas = Cas::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../plugins").join(name);
    let text = |file: &str| fs::read_to_string(source.join(file)).unwrap();
    let manifest = text("plugin.toml").replace("\"cas/", "\"acme/");
    let manifest = manifest.replace("yields = true\n", "").replace("opt-in = true\n", "");
    cas.write("copy/plugin.toml", manifest);
    cas.write("copy/cases.toml", text("cases.toml"));
    for entry in fs::read_dir(source.join("templates")).into_iter().flatten() {
        let file = format!("templates/{}", entry.unwrap().file_name().display());
        cas.write(&format!("copy/{file}"), text(&file));
    }
    let built = format!("{}/wasm32-wasip2/guest/cas_plugin_{name}.wasm", env!("CAS_GUEST_DIR"));
    cas.write("copy/plugin.wasm", fs::read(built).unwrap());
    cas.run(&["plugin", "test", cas.path("copy").to_str().unwrap()]).ok();
}

#[test]
fn the_plugins_for_the_screen_pass_their_cases() {
    ["todo", "usage", "notify"].into_iter().for_each(passes_its_cases);
}

#[test]
fn the_plugins_with_commands_pass_their_cases() {
    ["git", "memory", "templates", "plan"].into_iter().for_each(passes_its_cases);
}

#[test]
fn memory_is_off_until_enabled_and_gives_the_model_the_user_s_own_notes() {
    let model = Model::playing("openai-compatible", Vec::new());
    let cas = model.user();
    cas.write("home/cas-memory/all-projects.md", "- Call me Ada.\n");
    cas.agent("confirm").ok();
    assert!(!model.last().to_string().contains("Call me Ada."));
    cas.run(&["plugin", "enable", "cas/memory"]).ok();
    cas.agent("confirm").ok();
    has(&model.last().to_string(), "Call me Ada.");
}

#[test]
fn a_plan_that_nobody_can_confirm_is_kept_and_not_carried_out() {
    let model = Model::playing("openai-compatible", vec![json!("1. Sweep")]);
    let cas = model.user();
    cas.say("/plan tidy up").exits(3);
    assert_eq!(cas.cat("Plan: tidy up"), "- [ ] Sweep\n");
    assert_eq!(model.bodies(true).len(), 1);
}

#[test]
fn a_command_s_task_gets_the_files_that_the_user_has_named() {
    let model = Model::playing("openai-compatible", vec![json!("1. Sweep")]);
    let cas = model.user();
    cas.write("project/rooms.txt", "the attic");
    cas.say("/plan tidy up @rooms.txt").exits(3);
    has(&model.last().to_string(), "the attic");
}

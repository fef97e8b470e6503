//! Converts between the names of cas's tools and arguments and those that Claude Code's hooks expect.

use std::path::Path;

use cas_sdk::{
    json::{items, text},
    paths,
};
use serde_json::Value;

type Renamed = &'static [(&'static str, &'static str)];

const FILE: (&str, &str) = ("path", "file_path");
/// Each tool's two names, and those of its arguments that have two.
const TOOLS: [(&str, &str, Renamed); 12] = [
    ("bash", "Bash", &[("background", "run_in_background")]),
    ("web_fetch", "WebFetch", &[]),
    ("web_search", "WebSearch", &[]),
    ("read", "Read", &[FILE]),
    ("write", "Write", &[FILE]),
    (
        "replace",
        "Edit",
        &[FILE, ("old", "old_string"), ("new", "new_string"), ("all", "replace_all")],
    ),
    ("edit", "Edit", &[FILE]),
    ("grep", "Grep", &[]),
    ("glob", "Glob", &[]),
    ("task", "Agent", &[("agent", "subagent_type")]),
    ("skill", "Skill", &[("name", "skill"), ("arguments", "args")]),
    ("todo", "TodoWrite", &[("items", "todos")]),
];

fn renamed(tool: &str) -> Renamed {
    TOOLS.iter().find(|it| it.0 == tool).map_or(&[], |it| it.2)
}

/// Returns the name and the input that a hook expects for a call.
pub fn foreign(tool: &str, arguments: &Value, directory: &str) -> (String, Value) {
    let rename =
        |key: &str| renamed(tool).iter().find(|it| it.0 == key).map_or(key, |it| it.1).to_owned();
    let fields = arguments.as_object().into_iter().flatten();
    let mut input =
        Value::Object(fields.map(|(key, value)| (rename(key), value.clone())).collect());
    if let Some(path) = input["file_path"].as_str().filter(|_| renamed(tool).contains(&FILE)) {
        input["file_path"] = paths::join(Path::new(directory), path).to_string_lossy().into();
    }
    if tool == "edit" {
        // Claude Code has no edit by line number, so a hook gets all the new text as one replacement.
        let new = Vec::from_iter(items(&arguments["edits"]).iter().map(|it| text(&it["text"])))
            .join("\n");
        (input["old_string"], input["new_string"]) = ("".into(), new.into());
    }
    let name = match TOOLS.iter().find(|it| it.0 == tool) {
        Some(known) => known.1.into(),
        None if tool.contains("__") => format!("mcp__{tool}"),
        None => tool.into(),
    };
    (name, input)
}

/// Returns a call's `arguments` with what a hook has changed in its input.
pub fn updated(tool: &str, mut arguments: Value, input: &Value) -> Value {
    for (key, value) in input.as_object().into_iter().flatten() {
        let own = renamed(tool).iter().find(|it| it.1 == key).map_or(key.as_str(), |it| it.0);
        if tool != "edit" || !own.ends_with("_string") {
            arguments[own] = value.clone();
        }
    }
    arguments
}

//! Reads the MCP servers in the configuration of Claude Code, Codex, Cursor and opencode.

use cas_sdk::{
    Error,
    json::{items, text},
    text::of_file,
};
use serde_json::{Map, Value, json};

use crate::{
    folder,
    package::{Package, one_line},
    servers,
};

const FILES: [&str; 6] = [
    ".mcp.json",
    ".claude.json",
    ".cursor/mcp.json",
    ".codex/config.toml",
    "opencode.json",
    ".config/opencode/opencode.json",
];

/// Returns the servers in one file, or else in each of the usual ones.
pub fn servers(file: Option<String>) -> Result<Value, Error> {
    let mut package = Package::new("", &Value::Null, "");
    for name in file.as_deref().map_or(FILES.into(), |it| vec![it]) {
        let (whole, file) = match read(name) {
            Err(error) if file.is_none() => {
                package.notes.insert(one_line(&format!("Skipped: {}", error.message)));
                continue;
            }
            whole => (whole?, name),
        };
        let table = ["mcpServers", "mcp_servers", "mcp"].iter().find_map(|key| whole.get(key));
        let all = table
            .or(Some(&whole).filter(|_| file.ends_with("mcp.json")))
            .and_then(Value::as_object);
        let enabled = all
            .into_iter()
            .flatten()
            .filter(|(_, it)| it["enabled"] != false && it["disabled"] != true);
        let usual: Map<_, _> =
            enabled.map(|(name, it)| (name.clone(), in_usual_form(it))).collect();
        servers::add(&mut package, &[json!({ "mcpServers": usual })], &Value::Null);
    }
    let mut found = Map::new();
    for mut server in
        items(&package.manifest["servers"]).iter().filter_map(Value::as_object).cloned()
    {
        if let Some(env) = server.get_mut("env").and_then(Value::as_object_mut) {
            env.retain(|name, _| !name.starts_with("CLAUDE_PLUGIN_"));
        }
        let name = server.remove("name").unwrap_or_default();
        found.entry(text(&name)).or_insert(server.into());
    }
    Ok(json!({ "servers": { "servers": found, "notes": package.notes } }))
}

/// Returns a file's content, which is null if there is no such file.
fn read(file: &str) -> Result<Value, Error> {
    let unfit = |why: &dyn std::fmt::Display| Error::invalid(format!("{file}: {why}"));
    let mut folders = file.match_indices('/').map(|(at, _)| &file[..at]);
    if let Some(link) = folders.find(|it| folder::kind_of(it).is_some_and(|kind| kind == "link")) {
        return Err(unfit(&format!("{link} is a link, so give the file's path to import it")));
    }
    let Some(text) = folder::bytes(file)?.map(|bytes| of_file(&bytes)) else {
        return Ok(Value::Null);
    };
    if file.to_lowercase().ends_with(".toml") {
        return toml::from_str(&text).map_err(|cause| unfit(&cause.message()));
    }
    // opencode allows comments. No line of JSON itself can start with a slash.
    let lines =
        text.lines().map(|line| if line.trim_start().starts_with("//") { "" } else { line });
    Vec::from_iter(lines).join("\n").parse().map_err(|cause| unfit(&cause))
}

/// Rewrites Codex's and opencode's keys as those of `.mcp.json`.
fn in_usual_form(server: &Value) -> Value {
    let json = server.to_string().replace("{env:", "${");
    let Ok(Value::Object(mut server)) = json.parse() else { return Value::Null };
    for (other, usual) in [("environment", "env"), ("http_headers", "headers")] {
        server.extend(server.get(other).cloned().map(|value| (usual.to_owned(), value)));
    }
    let mut usual = Value::Object(server.clone());
    let own = |key: &str| server.get(key).unwrap_or(&Value::Null);
    if let Some((program, args)) = items(own("command")).split_first() {
        (usual["command"], usual["args"]) = (program.clone(), args.into());
    }
    if let Some(variable) = own("bearer_token_env_var").as_str() {
        usual["headers"]["Authorization"] = format!("Bearer ${{{variable}}}").into();
    }
    for (name, variable) in own("env_http_headers").as_object().into_iter().flatten() {
        usual["headers"][name] = format!("${{{}}}", text(variable)).into();
    }
    for variable in items(own("env_vars")).iter().map(text) {
        usual["env"][variable] = format!("${{{variable}}}").into();
    }
    usual
}

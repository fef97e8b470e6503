//! Makes a package of a project's own hooks and MCP servers, or of those in the user's `~/.claude`. Its
//! skills, commands and agents need no import.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use cas_sdk::Error;
use regex_lite::Regex;
use serde_json::{Map, Value, json};

use crate::{folder, hooks, package::Package, servers};

const SCRIPT_FOLDERS: [&str; 2] = ["hooks", "scripts"];

fn fingerprint(bytes: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes)
}

/// Returns `None` if the folder is no project, or has no hook and no server.
pub fn package(name: &str, directory: &str) -> Result<Option<Package>, Error> {
    let is_global = name == ".claude";
    let (own, mut package) = if is_global {
        (
            "",
            Package::new("claude-settings", &Value::Null, "The hooks of your Claude Code settings"),
        )
    } else {
        // Two projects may have the same name.
        let name = format!("{:.50}-{:04x}", name, fingerprint(directory.as_bytes()) & 0xffff);
        (
            ".claude/",
            Package::new(&name, &Value::Null, &format!("The hooks and MCP servers of {directory}")),
        )
    };
    if !is_global && folder::kind_of("hooks/hooks.json").is_some() {
        return Ok(None);
    }
    let (mut tables, mut agreed) = (Vec::new(), Map::new());
    for file in [
        format!("{own}settings.json"),
        format!("{own}settings.local.json"),
        ".codex/hooks.json".into(),
        ".mcp.json".into(),
    ] {
        let Some(table) = folder::json(&file)? else { continue };
        let part = if file == ".mcp.json" { table } else { table["hooks"].clone() };
        agreed.insert(file.clone(), part.clone());
        match file == ".mcp.json" {
            true => servers::add(&mut package, &[part], &Value::Null),
            false => tables.push(with_pinned_scripts(&part, is_global)),
        }
    }
    hooks::add(&mut package, &tables, &Value::Null);
    let is_plugin = ["skills", "SKILL.md"].iter().any(|it| folder::kind_of(it).is_some())
        && folder::kind_of(".claude").is_none();
    if package.is_empty() || (is_plugin && !is_global) {
        return Ok(None);
    }
    package.include = SCRIPT_FOLDERS
        .iter()
        .map(|it| format!("{own}{it}"))
        .filter(|it| folder::kind_of(it).is_some())
        .collect();
    if !is_global {
        package.manifest["directory"] = directory.into();
        package.added.insert(
            ".cas/project.json".into(),
            json!({ "directory": directory, "files": agreed }).to_string(),
        );
        package.differs("it works only in this project, and has its own copy of .claude/hooks and .claude/scripts");
    }
    Ok(Some(package))
}

/// Points the hooks at the package's copy of their scripts, which cannot change after the user has agreed.
fn with_pinned_scripts(hooks: &Value, is_global: bool) -> Value {
    let folders = SCRIPT_FOLDERS.join("|");
    let rewrites = match is_global {
        true => vec![(
            format!(r#"(?:~|\$HOME|\$\{{HOME\}})(\\")?/\.claude/({folders})/"#),
            "$${CLAUDE_PLUGIN_ROOT}$1/$2/",
        )],
        false => vec![
            (
                format!(r#"CLAUDE_PROJECT_DIR(\}}?(?:\\")?/\.claude/(?:{folders})/)"#),
                "CLAUDE_PLUGIN_ROOT$1",
            ),
            (format!(r#"([ "])(?:\./)?(\.claude/(?:{folders})/)"#), "$1$${CLAUDE_PLUGIN_ROOT}/$2"),
        ],
    };
    let rewrite = |json: String, (pattern, with): &(String, &str)| match Regex::new(pattern) {
        Ok(pattern) => pattern.replace_all(&json, *with).into_owned(),
        Err(_) => json,
    };
    rewrites.iter().fold(hooks.to_string(), rewrite).parse().unwrap_or_default()
}

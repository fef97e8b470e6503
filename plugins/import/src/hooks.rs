//! Converts Claude Code's command hooks. The package gets the code of `cas/command-hooks`, which runs them.

use std::collections::BTreeSet;

use cas_sdk::json::{items, text};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::package::{LINE_CHARS, Package, one_line, slug};

/// Each of Claude Code's events, with cas's event and whether a hook on it steers.
const EVENTS: [(&str, &str, bool); 12] = [
    ("SessionStart", "session-start", true),
    ("SessionEnd", "session-end", false),
    ("UserPromptSubmit", "message", true),
    ("PreToolUse", "tool-call", true),
    ("PostToolUse", "tool-result", true),
    ("PostToolUseFailure", "tool-result", true),
    ("PermissionRequest", "approval", true),
    ("Notification", "approval", true),
    ("PreCompact", "compact", true),
    ("Stop", "turn-end", true),
    ("SubagentStart", "subagent-start", false),
    ("SubagentStop", "subagent-end", false),
];
const DOWNLOADERS: [&str; 6] = ["npx", "uvx", "bunx", "curl", "wget", "docker"];

/// Adds the hooks of each table, which has them under `hooks` or by event.
pub fn add(package: &mut Package, tables: &[Value], user_config: &Value) {
    let by_event =
        tables.iter().filter_map(|it| it.get("hooks").unwrap_or(it).as_object()).flatten();
    let (mut hooks, mut events) = (Vec::new(), BTreeSet::new());
    for (name, groups) in by_event.filter(|(_, groups)| groups.is_array()) {
        let Some(&(_, event, steers)) = EVENTS.iter().find(|it| it.0 == name) else {
            package.cannot_work(format_args!("its hooks on {name}, since cas has no such event"));
            continue;
        };
        for (group, hook) in items(groups)
            .iter()
            .flat_map(|group| items(&group["hooks"]).iter().map(move |it| (group, it)))
        {
            let matcher = &*without_plugin_prefix(text(&group["matcher"]));
            if matcher != "*" && regex_lite::Regex::new(matcher).is_err() {
                package.cannot_work(format_args!(
                    "its hook on {name} for `{matcher}`, a pattern that cas cannot read"
                ));
            } else if let Some(command) = command(package, name, hook) {
                hooks.push(json!({ "event": name, "matcher": matcher, "if": hook["if"], "command": command, "timeout": hook["timeout"].as_f64().map(|it| it.ceil() as u32) }));
                events.insert((event, steers));
            }
        }
    }
    if hooks.is_empty() {
        return;
    }
    package.count(hooks.len(), "hook");
    events.into_iter().for_each(|(event, steer)| {
        package.add_to("hooks", json!({ "event": event, "steer": steer }))
    });
    let capabilities = &mut package.manifest["capabilities"];
    capabilities["fixed-commands"] =
        BTreeSet::from_iter(hooks.iter().map(|it| text(&it["command"]))).into_iter().collect();
    // Formatters and the like are the most common hooks.
    capabilities["project"] = "write".into();
    let options = add_settings(package, user_config);
    package.added.insert(
        ".cas/hooks.json".into(),
        json!({ "format": 1, "hooks": hooks, "options": options }).to_string(),
    );
}

/// Claude Code calls a plugin's MCP tool `mcp__plugin_PLUGIN_SERVER__TOOL`, and cas leaves the plugin out.
fn without_plugin_prefix(matcher: &str) -> String {
    let prefix = regex_lite::Regex::new("mcp__plugin_[A-Za-z0-9-]+_([^_])");
    prefix.map_or(matcher.into(), |prefix| prefix.replace_all(matcher, "mcp__$1").into())
}

/// Returns the line that the user agrees to, if the hook has one.
fn command(package: &mut Package, event: &str, hook: &Value) -> Option<String> {
    let (kind, own) = (hook["type"].as_str().unwrap_or("command"), text(&hook["command"]).trim());
    if kind != "command" || own.is_empty() || hook["shell"] == "powershell" {
        package.cannot_work(format_args!(
            "its `{kind}` hook on {event}, since only commands of a POSIX shell run"
        ));
        return None;
    }
    let line = match hook["args"].as_array() {
        Some(args) => crate::servers::shell_words([own].into_iter().chain(args.iter().map(text))),
        None => own.into(),
    };
    if hook["async"] == true || hook["asyncRewake"] == true {
        package.differs(format_args!("cas waits for its background hook on {event}"));
    }
    if event == "SubagentStop" {
        package.differs("a hook on SubagentStop cannot make the subagent go on");
    }
    if let Some(program) = line.split_whitespace().find(|word| DOWNLOADERS.contains(word)) {
        package
            .differs(format_args!("its hook on {event} runs {program}, and a hook has no network"));
    }
    // With the digest in it, a changed script makes a new line, which the user is asked about.
    let digest = package.scripts_digest.as_ref().filter(|_| line.contains("CLAUDE_PLUGIN_ROOT"));
    let comment = digest.map(|it| format!(" # scripts {it}")).unwrap_or_default();
    if line.chars().count() + comment.len() <= LINE_CHARS && !line.contains(char::is_control) {
        return Some(line + &comment);
    }
    let own_digest = hex::encode(&Sha256::digest(line.clone() + &comment)[..16]);
    let file = format!(".cas/hook-{}.sh", package.added.len());
    package.differs(format_args!("a long hook is in {file}, which starts: {}", one_line(&line)));
    package.added.insert(file.clone(), line);
    Some(format!("bash \"$CLAUDE_PLUGIN_ROOT/{file}\" # {own_digest}"))
}

/// Makes settings of `userConfig`, and returns the variable in which the hooks get each.
fn add_settings(package: &mut Package, user_config: &Value) -> Map<String, Value> {
    let mut variables = Map::new();
    for (key, option) in user_config.as_object().into_iter().flatten() {
        if option["sensitive"] == true {
            package.cannot_work(format_args!("giving its hooks the secret `{key}`"));
            continue;
        }
        let default = match &option["default"] {
            Value::Null => String::new(),
            given => given.as_str().map_or_else(|| given.to_string(), str::to_owned),
        };
        let description =
            one_line(option["description"].as_str().unwrap_or(text(&option["title"])));
        package.add_to("settings", json!({ "name": slug(key), "type": "string", "default": default, "description": description }));
        variables.insert(slug(key), format!("CLAUDE_PLUGIN_OPTION_{}", key.to_uppercase()).into());
    }
    variables
}

//! Describes cas's events as Claude Code's, and decides which hooks they are for.

use cas_sdk::{hook::Event, json::text};
use regex_lite::Regex;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use crate::tools;

/// One of Claude Code's events.
pub struct Occasion {
    pub name: &'static str,
    /// What a matcher is compared with, such as a tool's names. With none, every hook runs.
    subjects: Vec<String>,
    pub input: Value,
    /// What hooks get as the transcript. It has only the last reply.
    pub transcript: String,
}

/// Returns Claude Code's events for one of cas's.
pub fn occasions(event: &Event, fields: &Value) -> Vec<Occasion> {
    let occasion = |name: &'static str, subjects: &[&str], own: Value| {
        let mut input = json!({ "session_id": event.session, "cwd": event.directory, "permission_mode": "default", "hook_event_name": name });
        own.as_object().into_iter().flatten().for_each(|(key, value)| input[key] = value.clone());
        let reply = json!({ "type": "assistant", "message": { "role": "assistant", "content": [{ "type": "text", "text": fields["text"] }] } });
        let transcript = if name.ends_with("Stop") { format!("{reply}\n") } else { String::new() };
        Occasion {
            name,
            subjects: subjects.iter().map(|it| (*it).to_owned()).collect(),
            input,
            transcript,
        }
    };
    let of_tool = |name, arguments: &Value, mut own: Value| {
        let (tool, input) = tools::foreign(text(&fields["tool"]), arguments, &event.directory);
        (own["tool_name"], own["tool_input"], own["tool_use_id"]) =
            (tool.clone().into(), input, "call".into());
        occasion(name, &[tool.as_str(), if tool == "Agent" { "Task" } else { tool.as_str() }], own)
    };
    let (arguments, result, words, agent) =
        (&fields["arguments"], &fields["result"], text(&fields["text"]), text(&fields["name"]));
    match &*event.name {
        "session-start" => {
            let source = if fields["resumed"] == true { "resume" } else { "startup" };
            vec![occasion("SessionStart", &[source], json!({ "source": source }))]
        }
        "session-end" => vec![occasion("SessionEnd", &["other"], json!({ "reason": "other" }))],
        "message" if event.subagent.is_none() => {
            vec![occasion(
                "UserPromptSubmit",
                &[],
                json!({ "prompt": words.strip_prefix("/agent ").unwrap_or(words) }),
            )]
        }
        "tool-call" => vec![of_tool("PreToolUse", arguments, json!({}))],
        "tool-result" if fields["is_error"] == true => {
            vec![of_tool("PostToolUseFailure", arguments, json!({ "error": result }))]
        }
        "tool-result" => {
            let response =
                json!({ "stdout": result, "stderr": "", "interrupted": false, "success": true });
            vec![of_tool("PostToolUse", arguments, json!({ "tool_response": response }))]
        }
        "approval" => {
            let key = if fields["kind"] == "command" { "command" } else { "content" };
            let message = json!({ "message": words, "notification_type": "permission_prompt" });
            vec![
                of_tool("PermissionRequest", &json!({ key: fields["shown"] }), json!({})),
                occasion("Notification", &["permission_prompt"], message),
            ]
        }
        "compact" => {
            let trigger = if fields["manual"] == true { "manual" } else { "auto" };
            let own = json!({ "trigger": trigger, "custom_instructions": fields["instructions"] });
            vec![occasion("PreCompact", &[trigger], own)]
        }
        "turn-end" => {
            let is_again = fields["continuations"].as_u64().is_some_and(|count| count > 0);
            vec![occasion(
                "Stop",
                &[],
                json!({ "stop_hook_active": is_again, "last_assistant_message": words }),
            )]
        }
        "subagent-start" => {
            vec![occasion("SubagentStart", &[agent], json!({ "agent_type": agent }))]
        }
        "subagent-end" => {
            vec![occasion(
                "SubagentStop",
                &[agent],
                json!({ "agent_type": agent, "stop_hook_active": false, "last_assistant_message": words }),
            )]
        }
        _ => Vec::new(),
    }
}

impl Occasion {
    /// Whether a hook with this `matcher` and this `if` is to run.
    pub fn fits(&self, matcher: &str, condition: Option<&str>) -> bool {
        let is_names = matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c));
        let is_meant = |subject: &String| match is_names {
            true => matcher.split(['|', ',']).any(|name| name.trim() == subject),
            false => Regex::new(matcher).is_ok_and(|pattern| pattern.is_match(subject)),
        };
        let is_for_all = matches!(matcher.trim(), "" | "*") || self.subjects.is_empty();
        (is_for_all || self.subjects.iter().any(is_meant))
            && condition.is_none_or(|it| self.meets(it))
    }

    /// Checks a rule such as `Bash(git commit:*)` or `Edit(*.rs)`. It may be anywhere in a longer command.
    fn meets(&self, rule: &str) -> bool {
        let (tool, pattern) = rule.trim_end_matches(')').split_once('(').unwrap_or((rule, ""));
        let input = &self.input["tool_input"];
        let subject = input["command"].as_str().or(input["file_path"].as_str()).unwrap_or_default();
        self.subjects.iter().any(|it| it == tool)
            && WildMatch::new(&format!("*{}*", pattern.trim_end_matches(":*"))).matches(subject)
    }
}

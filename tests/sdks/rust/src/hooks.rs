//! The hooks.

use cas_sdk::{
    Error,
    hook::{
        AgentStart, Compact, Event, Guest, Import, JobEnd, ModelChange, Offer, Reply, SubagentEnd,
        SubagentStart, Timer, ToolCall, ToolResult, Verdict,
    },
    screen::{self, Tone},
    state,
};
use serde_json::{Value, json};

use crate::{Probe, or_none};

impl Guest for Probe {
    fn handle(event: Event) -> Result<Verdict, Error> {
        match event.name.as_str() {
            "tool-call" => tool_call(event.fields()?),
            "tool-result" => Ok(tool_result(event.fields()?)),
            "compact" => Ok(compact(event.fields()?)),
            "agent-start" => Ok(Verdict { notice: terms(event.fields()?), ..Verdict::default() }),
            "discover" => Ok(Verdict { offers: vec![offer()], ..Verdict::default() }),
            "import" => Ok(Verdict { import: import(event.fields()?), ..Verdict::default() }),
            _ => watch(&event).map(|()| Verdict::default()),
        }
    }
}

fn watch(event: &Event) -> Result<(), Error> {
    match event.name.as_str() {
        "subagent-start" => state::set("began", &event.fields::<SubagentStart>()?.name),
        "subagent-end" => {
            let SubagentEnd { name, outcome, .. } = event.fields()?;
            let text = format!("{} began, {name} {outcome}", or_none(state::get("began")?));
            screen::set_status("subagent", &text, Tone::Plain)
        }
        "reply" => show_cost(event.fields()?),
        "model-change" => {
            let ModelChange { provider, .. } = event.fields()?;
            screen::set_status("model", &format!("provider: {}", or_none(provider)), Tone::Plain)
        }
        "job-end" => {
            let JobEnd { name, status, .. } = event.fields()?;
            let text = format!("{name} ended with {}", or_none(status));
            screen::set_status("job", &text, Tone::Plain)
        }
        _ => {
            let timer: Timer = event.fields()?;
            screen::set_status("timer", &format!("{} has fired", timer.name), Tone::Plain)
        }
    }
}

fn tool_call(call: ToolCall) -> Result<Verdict, Error> {
    match call.arguments["verdict"].as_str() {
        Some("deny") => Ok(Verdict::deny("not this one")),
        Some("replace") => {
            Ok(Verdict { arguments: Some(json!({ "was": call.tool })), ..Verdict::default() })
        }
        Some("stop") => {
            Ok(Verdict { stop: Some("not a step further".into()), ..Verdict::default() })
        }
        Some("approve") => Ok(Verdict { would_approve: true, ..Verdict::default() }),
        Some("throw") => Err(Error::failed("the hook gave up")),
        _ => Ok(Verdict::default()),
    }
}

fn tool_result(ToolResult { result, .. }: ToolResult) -> Verdict {
    let is_last = result.contains("stop-after");
    Verdict { stop: is_last.then(|| "that was the last".into()), ..Verdict::default() }
}

fn compact(Compact { manual, instructions, .. }: Compact) -> Verdict {
    let notice = Some(format!("compact: {manual} {instructions}"));
    Verdict { summary: Some("Short.".into()), notice, ..Verdict::default() }
}

fn show_cost(Reply { text, usage, .. }: Reply) -> Result<(), Error> {
    let Some(usage) = usage.filter(|_| text.contains("price me")) else { return Ok(()) };
    let session = or_none(usage.session_usd.map(|usd| format!("{usd:.2}")));
    screen::set_status("cost", &format!("cost: {}, {session}", or_none(usage.usd)), Tone::Plain)
}

fn terms(AgentStart { task, tools, system, .. }: AgentStart) -> Option<String> {
    let has = |name: &&str| tools.iter().any(|it| it.as_str() == *name);
    let own = Vec::from_iter(["echo", "rewrite", "sh"].into_iter().filter(has)).join(",");
    task.contains("[tools]").then(|| format!("tools: {own}; {}", system.contains("be a scout")))
}

fn offer() -> Offer {
    Offer {
        kind: "trick".into(),
        name: "juggle".into(),
        description: "Keeps é in the air".into(),
        source: "probe".into(),
        command: true,
        aliases: vec!["toss".into()],
        arguments: "THINGS".into(),
    }
}

fn import(Import { pick, entry, in_place, .. }: Import) -> Option<Value> {
    match (entry, pick.as_deref()) {
        (Some(entry), _) => Some(json!({ "package": {
            "name": entry["name"],
            "manifest": {
                "version": "1.0.0",
                "description": "é",
                "capabilities": { "lend": ["$PACKAGE"] },
            },
            "include": [],
            "added": { "a.md": "é" },
            "notes": [],
        } })),
        (None, Some("hop")) if in_place => {
            Some(json!({ "elsewhere": { "path": ".", "entry": { "name": "hopped" } } }))
        }
        (None, Some("market")) => Some(json!({
            "plugins": [{ "name": "hop", "version": "1.0.0", "description": "Hops" }],
        })),
        _ => None,
    }
}

//! Tells the user of a project's hooks and MCP servers that they have not agreed to, and so do not run.

use cas_sdk::{Error, hook::Verdict, project, shell::quote, text};
use serde_json::Value;

const FILES: [&str; 4] =
    [".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", ".mcp.json"];
const MOST_BYTES: u32 = 1 << 20;

fn json(path: &str) -> Result<Value, Error> {
    let found = project::collect(path, ".json", 0, MOST_BYTES)?;
    Ok(found.first().and_then(|it| text::of_file(&it.content).parse().ok()).unwrap_or_default())
}

pub fn remind() -> Result<Verdict, Error> {
    let Ok(project::Places { top, lent, .. }) = project::layout() else {
        return Ok(Verdict::default());
    };
    let (mut agreed, mut plugin) = (Value::Null, None);
    for package in lent.iter().filter(|it| it.is_package) {
        let imported = json(&format!("{}/.cas/project.json", package.path))?;
        if imported["directory"] == top {
            (agreed, plugin) = (imported, Some(&package.plugin));
        }
    }
    let mut news = Vec::new();
    for file in FILES {
        let whole = json(&format!("{top}/{file}"))?;
        let part = if file == ".mcp.json" { &whole } else { &whole["hooks"] };
        if part.as_object().is_some_and(|it| !it.is_empty()) && *part != agreed["files"][file] {
            news.push(file);
        }
    }
    let files = news.join(" and ");
    let notice = match plugin {
        Some(plugin) => format!(
            "{files} changed since you agreed, and cas keeps to what you agreed to. `cas plugin update {plugin}` takes the change."
        ),
        None => format!(
            "The hooks or MCP servers in {files} do not run. `cas plugin import {}` shows them and asks.",
            quote(&top)
        ),
    };
    Ok(Verdict { notice: Some(notice).filter(|_| !news.is_empty()), ..Verdict::default() })
}

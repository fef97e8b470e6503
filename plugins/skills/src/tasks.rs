//! Turns a file's `tools`, `allowed-tools` and `model` into the terms of a task. They only narrow.

use cas_sdk::{Error, handoff::Task, project};

use crate::{
    expand::with_folders,
    find::{self, Item, Kind},
    front_matter::FrontMatter,
    listing,
};

const READING_TOOLS: [&str; 3] = ["read", "grep", "glob"];
/// Authors do not list these under `allowed-tools`, since no tool asks before it uses them.
const UNLISTED_TOOLS: [&str; 3] = ["skill", "task", "todo"];
const MODEL_FAMILIES: [&str; 4] = ["haiku", "sonnet", "opus", "fable"];
const REPORT: &str = "You are a subagent. Your last reply is all that the agent who has given you this task gets, so put the whole result in it.";

/// Returns cas's names for the tools that other programs call `names`.
fn own_names(names: Vec<String>) -> Vec<String> {
    let own = |name: &str| -> Vec<String> {
        let known: &[&str] = match &*name.to_lowercase() {
            "edit" | "multiedit" | "notebookedit" => &["edit", "replace"],
            "bash" => &["bash", "job"],
            "askuserquestion" => &["ask"],
            "ls" => &["glob"],
            "agent" => &["task"],
            "todowrite" => &["todo"],
            "webfetch" => &["web_fetch"],
            "websearch" => &["web_search"],
            lower => {
                let of_plugin = name.strip_prefix("mcp__plugin_").and_then(|it| it.split_once('_'));
                return vec![match of_plugin.map(|it| it.1).or(name.strip_prefix("mcp__")) {
                    Some(tool) if tool.contains("__") => tool.into(),
                    Some(server) => format!("{server}__*"),
                    None if name.contains("__") => name.into(),
                    None => lower.into(),
                }];
            }
        };
        known.iter().map(|it| (*it).to_owned()).collect()
    };
    names.iter().flat_map(|name| own(name)).collect()
}

/// A name of Claude's is only a wish, since the user's provider may have no such model.
fn model(front: &FrontMatter) -> Option<String> {
    let name = front.text("model").filter(|it| !it.eq_ignore_ascii_case("inherit"))?;
    let is_claude = MODEL_FAMILIES.iter().any(|family| name.to_lowercase().contains(family));
    Some(if is_claude { format!("*{}*", name.rsplit('/').next().unwrap_or(&name)) } else { name })
}

/// Returns the task of a command or a skill that the user has called.
pub fn of_command(item: &Item, prompt: String, max_tokens: u64) -> Result<Task, Error> {
    let mut task = match item.front.text("context").as_deref() {
        Some("fork") => of_subagent(item.front.text("agent").as_deref(), prompt, max_tokens)?,
        _ => Task::new(prompt),
    };
    if let Some(listed) = item.front.list("allowedtools") {
        let usual = READING_TOOLS.into_iter().chain(UNLISTED_TOOLS).map(str::to_owned);
        let mut allowed = Vec::from_iter(own_names(listed).into_iter().chain(usual));
        let has = |own: &Vec<String>, name: &String| own.iter().any(|it| it == name || it == "*");
        allowed.retain(|name| task.tools.as_ref().is_none_or(|own| has(own, name)));
        task.tools = Some(allowed);
    }
    task.without.extend(own_names(item.front.list("disallowedtools").unwrap_or_default()));
    Ok(Task { model: model(&item.front).or(task.model), ..task })
}

/// Returns the task of the subagent with this name. With none it has all of the agent's tools.
pub fn of_subagent(name: Option<&str>, prompt: String, max_tokens: u64) -> Result<Task, Error> {
    let name = name.map(str::trim).filter(|it| !it.is_empty()).unwrap_or("general");
    let mut task = Task {
        subagent: Some(name.to_lowercase()),
        system: Some(REPORT.into()),
        // The todo list's pane belongs to the agent.
        without: vec!["task".into(), "todo".into()],
        max_tokens: Some(max_tokens),
        ..Task::new(prompt)
    };
    let all = find::find(&[Kind::Agent])?;
    let Some(item) = find::named(&all, name) else {
        return match &*name.to_lowercase() {
            "general" | "general-purpose" => Ok(task),
            "explore" | "plan" => {
                Ok(Task { tools: Some(READING_TOOLS.map(str::to_owned).into()), ..task })
            }
            _ => {
                let near = listing::matches(&Vec::from_iter(&all), name);
                Err(Error::invalid(format!(
                    "There is no agent called {name}. Leave it out, or use one of these:\n- explore\n{near}"
                )))
            }
        };
    };
    let (front, root) = (&item.front, project::layout()?.root);
    let mut system = vec![with_folders(item, item.body()?, &root)];
    if let Some(wanted) = front.list("skills") {
        let skills = find::find(&[Kind::Skill])?;
        for skill in wanted.iter().filter_map(|name| find::named(&skills, name)) {
            system.push(with_folders(skill, skill.body()?, &root));
        }
    }
    system.extend(task.system);
    let tools = front.list("tools").unwrap_or_else(|| vec!["*".into()]);
    // opencode has a table such as `write: false` in place of the list.
    let is_table = tools.iter().any(|it| it.contains(':'));
    let mut off = front.turned_off("permission");
    // Its permission to edit covers every way to write a file.
    off.extend(off.iter().any(|it| it == "edit").then(|| "write".into()));
    off.extend(
        front
            .turned_off("tools")
            .into_iter()
            .chain(front.list("disallowedtools").unwrap_or_default()),
    );
    task.without.extend(own_names(off));
    Ok(Task {
        subagent: Some(item.name.clone()),
        system: Some(system.join("\n\n")),
        model: model(front),
        tools: Some(own_names(tools)).filter(|_| !is_table && front.raw("tools").is_some()),
        max_rounds: front.text("maxturns").and_then(|it| it.parse().ok()),
        ..task
    })
}

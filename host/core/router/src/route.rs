//! Chooses among the ways to read a message, and describes the choice.

use std::path::PathBuf;

use cas_api::{Code, Error, Prompt, Route};
use cas_os::paths;
use cas_ports::Proposal;
use cas_store::Tab;
use cas_tabs::contracts;

use crate::{
    command, mentions,
    plan::{Plan, RouteError, Run, Task},
    planning::{accept, agent, chat, edit},
    slash,
    view::{RouterPlugins, SessionView},
};

/// The actions that a plugin may propose, best first.
const PRIORITY: &[&str] = &["close", "run", "undo", "redo", "combine", "edit", "create", "chat"];

/// The result of routing. It has a `route` even if planning fails, as for "run it" with no tab.
pub struct Routed {
    pub route: Route,
    pub plan: Result<Plan, RouteError>,
    /// The files that the message names, which the model gets as context.
    pub files: Vec<PathBuf>,
    /// The errors of the intent plugins that failed and were skipped.
    pub plugin_errors: Vec<Error>,
}

/// Routes a message. It fails only for one that is empty, too large or an unknown command.
pub async fn route(
    plugins: &RouterPlugins<'_>,
    view: SessionView<'_>,
    prompt: &Prompt,
) -> Result<Routed, Error> {
    contracts::check_size(prompt.text.len(), "the message")?;
    let text = prompt.text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Err(Error::usage(Code::Empty, "the message is empty"));
    }

    let mut plugin_errors = Vec::new();
    let (intent, plugin, mut plan) = if let Some((command, rest)) = slash::parse(text) {
        (command.intent, None, slash::plan(plugins, &view, command, rest).await)
    } else if let Some(line) = slash::shell_command(text).filter(|_| prompt.passage.is_none()) {
        ("tool", None, Ok(Plan::Shell(line.to_owned())))
    } else if !text.starts_with('/')
        && prompt.passage.is_none()
        && (prompt.agent || mentions::has_server(&view, text))
    {
        ("agent", None, Ok(agent(text)))
    } else if let Some((listed, rest)) = command::find(plugins.commands().await, text)
        .filter(|_| prompt.passage.is_none() || text.starts_with('/'))
    {
        let tabs = view.all(None)?;
        let selected = tabs.iter().map(|tab| &tab.id).find(|id| view.is_selected(id)).cloned();
        let plan = Plan::Command { listed: listed.clone(), text: rest.to_owned(), tabs, selected };
        ("command", Some(&*listed.plugin), Ok(plan))
    } else {
        slash::refuse_unknown(text, plugins.commands().await)?;
        let has_input = prompt.attachment.is_some();
        let best = match prompt.agent && prompt.passage.is_none() {
            true => ("agent", None, Ok(agent(text))),
            false => by_intent(plugins, &view, text, has_input, &mut plugin_errors).await?,
        };
        let asks = matches!(best.2, Ok(Plan::Chat { .. })) && text.ends_with(['?', '？']);
        // A message about a selected passage edits it, unless it is plainly a question.
        if prompt.passage.is_some() && !asks {
            ("edit", None, edit(&view, text, &Proposal::default()))
        } else {
            best
        }
    };
    let files = plan.as_mut().map_or(Ok(Vec::new()), |it| mentions::follow(&view, text, it))?;
    let mut route = describe(intent, plugin, &plan);
    let near = |file: &PathBuf| paths::relative(file, view.sources.directory);
    route.context.extend(files.iter().map(near));
    Ok(Routed { route, plan, files, plugin_errors })
}

/// Asks the intent plugins, and returns the best usable intent, its plugin and its plan.
async fn by_intent<'p>(
    plugins: &'p RouterPlugins<'_>,
    view: &SessionView<'_>,
    text: &str,
    has_input: bool,
    plugin_errors: &mut Vec<Error>,
) -> Result<(&'static str, Option<&'p str>, Result<Plan, RouteError>), Error> {
    let mut proposals = Vec::new();
    for plugin in plugins.intents {
        let proposed = plugin.propose(text).await.map_err(|error| plugin_errors.push(error));
        for proposal in proposed.unwrap_or_default() {
            let rank = PRIORITY.iter().position(|action| *action == proposal.action);
            proposals.extend(rank.map(|rank| (rank, plugin.plugin(), proposal)));
        }
    }
    // If every plugin failed, a message such as "close it" must not be taken for chat.
    if !plugin_errors.is_empty() && plugin_errors.len() == plugins.intents.len() {
        return Err(plugin_errors.remove(0));
    }
    proposals.sort_by_key(|(rank, ..)| *rank);
    let is_missing = |error: &Error| matches!(error.code, Code::TabExists | Code::TwoSources);
    for (rank, plugin, proposal) in proposals {
        match accept(view, text, has_input, &proposal) {
            Some(Err(RouteError::Error(error))) if proposal.tentative && is_missing(&error) => {}
            Some(plan) => return Ok((PRIORITY[rank], Some(plugin), plan)),
            None => {}
        }
    }
    Ok(("chat", None, chat(view, text, &[])))
}

fn describe(intent: &str, plugin: Option<&str>, plan: &Result<Plan, RouteError>) -> Route {
    let titles = |tabs: &[Tab]| tabs.iter().map(|tab| tab.title.clone()).collect();
    let mut route =
        Route { intent: intent.to_owned(), plugin: plugin.map(str::to_owned), ..Route::default() };
    let plan = match plan {
        Ok(plan) => plan,
        Err(failure) => {
            route.candidates =
                if let RouteError::Tie(tabs) = failure { titles(tabs) } else { Vec::new() };
            return Route { problem: Some(Error::from(failure.clone()).message), ..route };
        }
    };
    if let Plan::Create { outline, .. } | Plan::Combine { outline, .. } = plan {
        (route.kind, route.title) = (Some(outline.kind), Some(outline.title.clone()));
    }
    if let Plan::Chat { about, .. }
    | Plan::Create { about, .. }
    | Plan::Edit { about, .. }
    | Plan::EditFile { about, .. }
    | Plan::Agent(Task { about, .. }) = plan
    {
        route.context = titles(about);
    }
    match plan {
        Plan::UndoTurn(_) => route.targets = vec!["the agent's last turn".into()],
        Plan::Rewrite(_) => route.targets = vec!["the piped text".into()],
        Plan::EditFile { path, .. } => {
            route.targets = Vec::from_iter(path.file_name().map(|name| name.display().to_string()))
        }
        Plan::Combine { tabs, .. } => route.targets = titles(tabs),
        Plan::Edit { tab, .. }
        | Plan::Run(Run { tab, .. })
        | Plan::Close(tab)
        | Plan::Install(tab)
        | Plan::Reopen(tab)
        | Plan::Step(tab, _) => {
            (route.kind, route.targets) = (Some(tab.kind), vec![tab.title.clone()])
        }
        _ => {}
    }
    route
}

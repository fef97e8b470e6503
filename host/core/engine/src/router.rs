//! Decides what a message does: a slash command, else a plugin's command, else the best proposal of
//! the intent plugins, else chat. It never calls a model and changes nothing.

pub mod command;
pub mod goal;
pub mod mentions;
pub mod names;
mod scene;
pub mod slash;
mod subject;
mod target;

use std::path::PathBuf;

use cas_api::{Action, Code, DraftId, Error, Kind, Prompt, Route, TabId};
use cas_ports::{CommandListing, Order, Outline, Proposal, Target};
use cas_store::Tab;
use scene::SessionView;
pub use scene::{Remembered, bound_tabs, path};
pub use slash::{help, is_built_in, is_set_up, menu};
use subject::Subject;
pub use target::Miss;

use crate::{
    Services,
    contracts::{self},
    desk::Step,
    session::Session,
};

/// The actions that a plugin may propose, best first.
const PRIORITY: &[&str] = &["close", "run", "undo", "redo", "combine", "edit", "create", "chat"];
const TITLE_WORDS: usize = 4;

/// `about` are the tabs that the model gets to see as context.
pub enum Plan {
    Chat {
        text: String,
        about: Vec<Tab>,
    },
    Create {
        request: String,
        outline: Outline,
        about: Vec<Tab>,
    },
    Combine {
        request: String,
        outline: Outline,
        tabs: Vec<Tab>,
    },
    Edit {
        request: String,
        tab: Tab,
        about: Vec<Tab>,
    },
    /// The file has no open tab yet.
    EditFile {
        request: String,
        path: PathBuf,
        about: Vec<Tab>,
    },
    /// An edit of the text that was piped in.
    Rewrite(String),
    Run(Run),
    /// What a front end could as well have asked for directly.
    Act(Action),
    Template(String),
    Search(String),
    Close(Tab),
    Reopen(Tab),
    Rename(Tab, String),
    Step(Tab, Step),
    Keep(DraftId),
    Discard(DraftId),
    Retry,
    Model {
        kind: Option<Kind>,
        name: Option<String>,
    },
    Pull(Option<String>),
    Help,
    /// `tabs` are the open ones, and `text` is the rest of the message.
    Command {
        listed: CommandListing,
        text: String,
        tabs: Vec<Tab>,
        selected: Option<TabId>,
    },
    Manage(Order),
    Install(Tab),
    Agent(Task),
    /// Of the agent's last turn.
    Rewind(Step),
    Tool {
        name: String,
        arguments: String,
    },
    /// What is `None` stays as it is.
    SetMode {
        agent: Option<bool>,
        autonomy: Option<cas_api::Autonomy>,
    },
    Steps(Option<usize>),
    Approvals(String),
    Ingest(String),
    Reconnect(String),
    /// For how long, as typed.
    Share(Tab, String),
    Shares,
    Goal(cas_api::GoalAction),
    Unshare(Links),
}

pub enum Links {
    All,
    /// Those of the selected tab or, if that has none, of the tab that was just closed.
    Of(Option<TabId>),
    Number(u64),
}

pub struct Task {
    pub words: String,
    /// The tabs that it names.
    pub about: Vec<Tab>,
    pub is_planned: bool,
}

fn agent(words: &str, is_planned: bool) -> Plan {
    Plan::Agent(Task { words: words.to_owned(), about: Vec::new(), is_planned })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Off,
    /// By a plugin, so the user has to confirm.
    Proposed,
    Given,
}

pub struct Run {
    pub tab: Tab,
    pub network: Network,
    pub arguments: Vec<String>,
    pub input: Option<String>,
}

/// The route is there even when the plan is not, as for "run it" with no tab open.
pub struct Routed {
    pub route: Route,
    pub plan: Result<Plan, Miss>,
    /// Those that the message names with `@`.
    pub files: Vec<PathBuf>,
    /// The failures of plugins that were passed over.
    pub troubles: Vec<Error>,
}

/// A tie goes to a tab that the user has `chosen`.
pub async fn route(
    parts: &Services,
    session: &Session,
    prompt: &Prompt,
    chosen: &[TabId],
) -> Result<Routed, Error> {
    contracts::check_size(prompt.text.len(), "the message")?;
    let text = prompt.text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Err(Error::usage(Code::Empty, "the message is empty"));
    }
    let scene = SessionView::of(session, prompt.selected.as_ref(), chosen)?;
    let mut troubles = Vec::new();
    let (intent, plugin, mut plan) = if let Some((command, rest)) = slash::parse(text) {
        (command.intent, None, slash::plan(parts, &scene, command, rest).await)
    } else if !text.starts_with('/')
        && prompt.passage.is_none()
        && (prompt.agent || mentions::has_server(&scene, text))
    {
        ("agent", None, Ok(agent(text, false)))
    } else if let Some((listed, rest)) = command::find(parts.catalog.commands().await, text)
        .filter(|_| prompt.passage.is_none() || text.starts_with('/'))
    {
        let tabs = scene.all(None)?;
        let selected = tabs.iter().map(|tab| &tab.id).find(|id| scene.is_selected(id)).cloned();
        let plan = Plan::Command { listed: listed.clone(), text: rest.to_owned(), tabs, selected };
        ("command", Some(&*listed.plugin), Ok(plan))
    } else {
        slash::refuse_unknown(text, parts.catalog.commands().await)?;
        let best = match prompt.agent && prompt.passage.is_none() {
            true => ("agent", None, Ok(agent(text, false))),
            false => {
                by_intent(parts, &scene, text, prompt.attachment.is_some(), &mut troubles).await?
            }
        };
        let asks = matches!(best.2, Ok(Plan::Chat { .. })) && text.ends_with(['?', '？']);
        // What is said of a passage is an instruction for it, unless it is plainly a question.
        if prompt.passage.is_some() && !asks {
            ("edit", None, edit(&scene, text, &Proposal::default()))
        } else {
            best
        }
    };
    let files = plan.as_mut().map_or(Ok(Vec::new()), |it| mentions::follow(&scene, text, it))?;
    let mut route = describe(intent, plugin, &plan);
    let near = |file: &PathBuf| {
        file.strip_prefix(session.directory()).unwrap_or(file).display().to_string()
    };
    route.context.extend(files.iter().map(near));
    Ok(Routed { route, plan, files, troubles })
}

/// The intent, the plugin that proposed it, and the plan.
async fn by_intent<'p>(
    parts: &'p Services,
    scene: &SessionView<'_>,
    text: &str,
    has_input: bool,
    troubles: &mut Vec<Error>,
) -> Result<(&'static str, Option<&'p str>, Result<Plan, Miss>), Error> {
    let mut proposals = Vec::new();
    for plugin in &parts.intents {
        let proposed = plugin.propose(text).await.map_err(|error| troubles.push(error));
        for proposal in proposed.unwrap_or_default() {
            let rank = PRIORITY.iter().position(|action| *action == proposal.action);
            proposals.extend(rank.map(|rank| (rank, plugin.plugin(), proposal)));
        }
    }
    // With nobody left to read the message, "close it" must not pass for chat.
    if !troubles.is_empty() && troubles.len() == parts.intents.len() {
        return Err(troubles.remove(0));
    }
    proposals.sort_by_key(|(rank, ..)| *rank);
    let is_missing = |error: &Error| matches!(error.code, Code::TabExists | Code::TwoSources);
    for (rank, plugin, proposal) in proposals {
        match accept(scene, text, has_input, &proposal) {
            Some(Err(Miss::Error(error))) if proposal.tentative && is_missing(&error) => {}
            Some(plan) => return Ok((PRIORITY[rank], Some(plugin), plan)),
            None => {}
        }
    }
    Ok(("chat", None, chat(scene, text, &[])))
}

fn accept(
    scene: &SessionView,
    text: &str,
    has_input: bool,
    proposal: &Proposal,
) -> Option<Result<Plan, Miss>> {
    let Proposal { target, others, outline, .. } = proposal;
    Some(match proposal.action.as_str() {
        "close" => scene.resolve(target).map(Plan::Close),
        "run" => scene.resolve(target).and_then(|tab| {
            let network = if proposal.network { Network::Proposed } else { Network::Off };
            run(tab, network, proposal.arguments.as_deref(), proposal.input.as_deref())
        }),
        "undo" => undo(scene, target),
        "redo" => redo(scene, target),
        "combine" => {
            let tabs = match proposal.all {
                true => scene.all(target.kind).map_err(Miss::from),
                false => others.iter().map(|source| scene.resolve(source)).collect(),
            };
            tabs.and_then(|tabs| combine(text, tabs, outline.clone()))
        }
        "edit" => edit_subject(scene, text, has_input, proposal),
        "create" => {
            let outline = outline.clone()?;
            let about = about(scene, others.iter().chain([target]), proposal.about_selected);
            about.map(|about| create(text.to_owned(), outline, about))
        }
        _ => chat(scene, text, others),
    })
}

fn about<'t>(
    scene: &SessionView,
    targets: impl IntoIterator<Item = &'t Target>,
    with_selected: bool,
) -> Result<Vec<Tab>, Miss> {
    let mut tabs = scene.mentioned(targets)?;
    tabs.extend(scene.selected()?.filter(|_| with_selected));
    Ok(tabs)
}

fn chat(scene: &SessionView, text: &str, others: &[Target]) -> Result<Plan, Miss> {
    Ok(Plan::Chat { text: text.to_owned(), about: about(scene, others, true)? })
}

fn edit(scene: &SessionView, text: &str, proposal: &Proposal) -> Result<Plan, Miss> {
    let (tab, about) =
        (scene.resolve_loosely(&proposal.target)?, scene.mentioned(&proposal.others)?);
    Ok(Plan::Edit { request: text.to_owned(), tab, about })
}

/// An edit is of what the message names: a tab, else a file, else the text that came with it. Only
/// if there is none of these is it of the selected tab.
fn edit_subject(
    scene: &SessionView,
    text: &str,
    has_input: bool,
    proposal: &Proposal,
) -> Result<Plan, Miss> {
    let (request, target) = (text.to_owned(), &proposal.target);
    let plan = edit(scene, text, proposal);
    let tab = if let Ok(Plan::Edit { tab, .. }) = &plan { Some(tab) } else { None };
    let is_named = tab.is_some_and(|tab| scene.is_named(tab, target));
    // "a.py" in a title also fits "src/a.py", which may be another file.
    if is_named && !target.hints.iter().any(|hint| hint.contains(['.', '/'])) {
        return plan;
    }
    let about = scene.mentioned(&proposal.others)?;
    match scene.edited_file(text, proposal, tab.filter(|_| !is_named))? {
        Some(Subject::Tab(tab)) => Ok(Plan::Edit { request, tab, about }),
        Some(Subject::File(path)) => Ok(Plan::EditFile { request, path, about }),
        None => {
            if has_input && !is_named {
                Ok(Plan::Rewrite(request))
            } else {
                plan
            }
        }
    }
}

/// `arguments` are split as a shell would split them, and nothing in them is expanded.
fn run(
    tab: Tab,
    network: Network,
    arguments: Option<&str>,
    input: Option<&str>,
) -> Result<Plan, Miss> {
    contracts::check_runnable(&tab)?;
    let unclosed = || Error::usage(Code::Command, "a quotation in the arguments is not closed");
    let arguments = shlex::split(arguments.unwrap_or_default()).ok_or_else(unclosed)?;
    Ok(Plan::Run(Run { tab, network, arguments, input: input.map(str::to_owned) }))
}

/// Right after a close, it is the close that a plain undo takes back.
fn undo(scene: &SessionView, target: &Target) -> Result<Plan, Miss> {
    match scene.just_closed()? {
        Some(tab) if *target == Target::default() => Ok(Plan::Reopen(tab)),
        _ if *target == Target::default() && scene.record().undoes_agent => {
            Ok(Plan::Rewind(Step::Undo))
        }
        _ => scene.resolve(target).map(|tab| Plan::Step(tab, Step::Undo)),
    }
}

fn redo(scene: &SessionView, target: &Target) -> Result<Plan, Miss> {
    match *target == Target::default() && scene.record().redoes_agent {
        true => Ok(Plan::Rewind(Step::Redo)),
        false => scene.resolve(target).map(|tab| Plan::Step(tab, Step::Redo)),
    }
}

/// Tabs of one kind make another of that kind, and a mixture makes a document.
fn combine(request: &str, mut tabs: Vec<Tab>, wanted: Option<Outline>) -> Result<Plan, Miss> {
    dedup(&mut tabs);
    Code::TwoSources.require(tabs.len() >= 2, "it takes two open tabs or more to combine")?;
    let is_uniform = tabs.iter().all(|tab| tab.kind == tabs[0].kind);
    let kind = if is_uniform { tabs[0].kind } else { Kind::Document };
    let mut outline = wanted.unwrap_or(Outline { kind, title: String::new(), language: None });
    if contracts::check_title(&outline.title).is_err() {
        let titles: Vec<_> = tabs.iter().take(2).map(|tab| &*tab.title).collect();
        let title = titles.join(" + ") + if tabs.len() > 2 { " + …" } else { "" };
        outline.title = title.chars().take(contracts::MAX_TITLE_CHARS).collect();
    }
    let language = tabs.iter().find_map(|tab| tab.language.clone());
    outline.language = outline.language.or(language).filter(|_| outline.kind == Kind::Code);
    Ok(Plan::Combine { request: request.to_owned(), outline, tabs })
}

/// Keeps the first of each.
fn dedup(tabs: &mut Vec<Tab>) {
    let mut seen = std::collections::HashSet::new();
    tabs.retain(|tab| seen.insert(tab.id.clone()));
}

/// A plugin's title is only a suggestion. If it will not do, the request's first words serve.
fn create(request: String, mut outline: Outline, about: Vec<Tab>) -> Plan {
    if contracts::check_title(&outline.title).is_err() {
        let words = request.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let title: String =
            words.take(TITLE_WORDS).collect::<Vec<_>>().join(" ").chars().take(40).collect();
        outline.title = if title.is_empty() { outline.kind.to_string() } else { title };
    }
    Plan::Create { request, outline, about }
}

fn describe(intent: &str, plugin: Option<&str>, plan: &Result<Plan, Miss>) -> Route {
    let titles = |tabs: &[Tab]| tabs.iter().map(|tab| tab.title.clone()).collect();
    let mut route =
        Route { intent: intent.to_owned(), plugin: plugin.map(str::to_owned), ..Route::default() };
    let plan = match plan {
        Ok(plan) => plan,
        Err(miss) => {
            route.candidates = if let Miss::Tie(tabs) = miss { titles(tabs) } else { Vec::new() };
            return Route { problem: Some(Error::from(miss.clone()).message), ..route };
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
        Plan::Rewind(_) => route.targets = vec!["the agent's last turn".into()],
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

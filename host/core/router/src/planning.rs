//! Turns an intent plugin's proposal, or a slash command's arguments, into a plan.

use cas_api::{Code, Error, Kind};
use cas_ports::{Outline, Proposal, Target};
use cas_store::Tab;
use cas_tabs::{contracts, transaction::Step};

use crate::{
    plan::{Network, Plan, RouteError, Run, Task},
    subject::Subject,
    view::SessionView,
};

const TITLE_WORDS: usize = 4;

pub fn agent(words: &str) -> Plan {
    Plan::Agent(Task { words: words.to_owned(), about: Vec::new() })
}

pub fn accept(
    view: &SessionView,
    text: &str,
    has_input: bool,
    proposal: &Proposal,
) -> Option<Result<Plan, RouteError>> {
    let Proposal { target, others, outline, .. } = proposal;
    Some(match proposal.action.as_str() {
        "close" => view.resolve(target).map(Plan::Close),
        "run" => view.resolve(target).and_then(|tab| {
            let network = if proposal.network { Network::Proposed } else { Network::Off };
            run(tab, network, proposal.arguments.as_deref(), proposal.input.as_deref())
        }),
        "undo" => undo(view, target),
        "redo" => redo(view, target),
        "combine" => {
            let tabs = match proposal.all {
                true => view.all(target.kind).map_err(RouteError::from),
                false => others.iter().map(|source| view.resolve(source)).collect(),
            };
            tabs.and_then(|tabs| combine(text, tabs, outline.clone()))
        }
        "edit" => edit_subject(view, text, has_input, proposal),
        "create" => {
            let outline = outline.clone()?;
            let about = about(view, others.iter().chain([target]), proposal.about_selected);
            about.map(|about| create(text.to_owned(), outline, about))
        }
        _ => chat(view, text, others),
    })
}

fn about<'t>(
    view: &SessionView,
    targets: impl IntoIterator<Item = &'t Target>,
    with_selected: bool,
) -> Result<Vec<Tab>, RouteError> {
    let mut tabs = view.mentioned(targets)?;
    tabs.extend(view.selected()?.filter(|_| with_selected));
    Ok(tabs)
}

pub fn chat(view: &SessionView, text: &str, others: &[Target]) -> Result<Plan, RouteError> {
    Ok(Plan::Chat { text: text.to_owned(), about: about(view, others, true)? })
}

pub fn edit(view: &SessionView, text: &str, proposal: &Proposal) -> Result<Plan, RouteError> {
    let (tab, about) = (view.resolve_loosely(&proposal.target)?, view.mentioned(&proposal.others)?);
    Ok(Plan::Edit { request: text.to_owned(), tab, about })
}

/// Plans an edit of what the message names: a tab, else a file, else the text that came with it. If
/// there is none of these, it edits the selected tab.
fn edit_subject(
    view: &SessionView,
    text: &str,
    has_input: bool,
    proposal: &Proposal,
) -> Result<Plan, RouteError> {
    let (request, target) = (text.to_owned(), &proposal.target);
    let plan = edit(view, text, proposal);
    let tab = if let Ok(Plan::Edit { tab, .. }) = &plan { Some(tab) } else { None };
    let is_named = tab.is_some_and(|tab| view.is_named(tab, target));
    // "a.py" in a title also fits "src/a.py", which may be another file.
    if is_named && !target.hints.iter().any(|hint| hint.contains(['.', '/'])) {
        return plan;
    }
    let about = view.mentioned(&proposal.others)?;
    match view.edited_file(text, proposal, tab.filter(|_| !is_named))? {
        Some(Subject::Tab(tab)) => Ok(Plan::Edit { request, tab, about }),
        Some(Subject::File(path)) => Ok(Plan::EditFile { request, path, about }),
        None if has_input && !is_named => Ok(Plan::Rewrite(request)),
        None => plan,
    }
}

/// Plans a run of a code tab. `arguments` are split as by a shell, but nothing is expanded.
pub fn run(
    tab: Tab,
    network: Network,
    arguments: Option<&str>,
    input: Option<&str>,
) -> Result<Plan, RouteError> {
    contracts::check_runnable(&tab)?;
    let unclosed = || Error::usage(Code::Command, "a quotation in the arguments is not closed");
    let arguments = shlex::split(arguments.unwrap_or_default()).ok_or_else(unclosed)?;
    Ok(Plan::Run(Run { tab, network, arguments, input: input.map(str::to_owned) }))
}

/// Plans an undo. With no target, it first tries the tab just closed, then the agent's last turn.
pub fn undo(view: &SessionView, target: &Target) -> Result<Plan, RouteError> {
    let is_plain = *target == Target::default();
    match view.just_closed()? {
        Some(tab) if is_plain => Ok(Plan::Reopen(tab)),
        _ if is_plain && view.record().undoes_agent => Ok(Plan::UndoTurn(Step::Undo)),
        _ => view.resolve(target).map(|tab| Plan::Step(tab, Step::Undo)),
    }
}

pub fn redo(view: &SessionView, target: &Target) -> Result<Plan, RouteError> {
    match *target == Target::default() && view.record().redoes_agent {
        true => Ok(Plan::UndoTurn(Step::Redo)),
        false => view.resolve(target).map(|tab| Plan::Step(tab, Step::Redo)),
    }
}

/// Plans a merge of tabs. By default it keeps their common kind, and a mixture makes a document.
pub fn combine(
    request: &str,
    mut tabs: Vec<Tab>,
    wanted: Option<Outline>,
) -> Result<Plan, RouteError> {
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

/// Removes repeated tabs, keeping the first of each.
pub fn dedup(tabs: &mut Vec<Tab>) {
    let mut seen = std::collections::HashSet::new();
    tabs.retain(|tab| seen.insert(tab.id.clone()));
}

/// Plans a new tab. If the suggested title is not valid, the request's first words replace it.
pub fn create(request: String, mut outline: Outline, about: Vec<Tab>) -> Plan {
    if contracts::check_title(&outline.title).is_err() {
        let words = request.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let title: String =
            words.take(TITLE_WORDS).collect::<Vec<_>>().join(" ").chars().take(40).collect();
        outline.title = if title.is_empty() { outline.kind.to_string() } else { title };
    }
    Plan::Create { request, outline, about }
}

//! Decides what a message does: a slash command, else a plugin's command, else the best proposal of
//! the intent plugins, else chat. It never calls a model and changes nothing.

mod command;
mod slash;
mod target;

use cas_api::{DraftId, Error, Kind, Route, Selection, TabId};
use cas_ports::{Listed, Order, Outline, Proposal, Target};
use cas_store::Tab;
pub use slash::{help, is_built_in};
use target::Scene;

use crate::{
    Parts,
    contracts::{self, Rule},
    desk::Step,
    session::Session,
};

/// The actions that a plugin may propose, best first.
const PRIORITY: &[&str] = &["close", "run", "undo", "redo", "edit", "create", "chat"];
const TITLE_WORDS: usize = 4;

pub enum Plan {
    /// `tab` is the one that the model gets to see.
    Chat {
        text: String,
        tab: Option<Tab>,
    },
    /// `about` is an open tab that the request speaks of.
    Create {
        request: String,
        outline: Outline,
        about: Option<Tab>,
    },
    Edit {
        request: String,
        tab: Tab,
    },
    Run {
        tab: Tab,
        network: Network,
    },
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
        listed: Listed,
        text: String,
        tabs: Vec<Tab>,
        selected: Option<TabId>,
    },
    Manage(Order),
    Install(Tab),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Off,
    /// By a plugin, so the user has to confirm.
    Proposed,
    Given,
}

/// The route is there even when the plan is not, as for "run it" with no tab open. `troubles`
/// gets the failures of plugins that were passed over.
pub async fn route(
    parts: &Parts,
    session: &Session,
    text: &str,
    selected: Option<Selection>,
    troubles: &mut Vec<Error>,
) -> Result<(Route, Result<Plan, Error>), Error> {
    contracts::check_size(text.len(), "the message")?;
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Err(Error::usage("empty", "the message is empty"));
    }
    let scene = session.read(|read, own| Scene::read(read, own, selected)).await?;
    if let Some((command, rest)) = slash::parse(text) {
        return Ok(describe(command.intent, None, slash::plan(parts, &scene, command, rest).await));
    }
    let commands = parts.catalog.commands().await;
    if let Some((listed, rest)) = command::find(commands, text) {
        let (tabs, selected) = (scene.open().cloned().collect(), scene.selected());
        let selected = selected.map(|tab| tab.id.clone());
        let plan = Plan::Command { listed: listed.clone(), text: rest.to_owned(), tabs, selected };
        return Ok(describe("command", Some(&listed.plugin), Ok(plan)));
    }
    slash::refuse_unknown(text, commands)?;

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
    for (rank, plugin, proposal) in proposals {
        match accept(&scene, text, &proposal) {
            Some(Err(error)) if proposal.tentative && error.code == Rule::TabExists.name() => {}
            Some(plan) => return Ok(describe(PRIORITY[rank], Some(plugin), plan)),
            None => {}
        }
    }
    Ok(describe("chat", None, Ok(chat(&scene, text))))
}

fn accept(scene: &Scene, text: &str, proposal: &Proposal) -> Option<Result<Plan, Error>> {
    let (request, target) = (text.to_owned(), &proposal.target);
    Some(match proposal.action.as_str() {
        "close" => scene.resolve(target).map(Plan::Close),
        "run" => run(
            scene.resolve(target),
            if proposal.network { Network::Proposed } else { Network::Off },
        ),
        "undo" => undo(scene, target),
        "redo" => scene.resolve(target).map(|tab| Plan::Step(tab, Step::Redo)),
        "edit" => scene.resolve_loosely(target).map(|tab| Plan::Edit { request, tab }),
        "create" => {
            let about = scene
                .mentioned(target)
                .or(scene.selected().filter(|_| proposal.about_selected).cloned());
            Ok(create(request, proposal.outline.clone()?, about))
        }
        _ => Ok(chat(scene, text)),
    })
}

fn chat(scene: &Scene, text: &str) -> Plan {
    Plan::Chat { text: text.to_owned(), tab: scene.selected().cloned() }
}

fn run(tab: Result<Tab, Error>, network: Network) -> Result<Plan, Error> {
    let tab = tab?;
    contracts::check_runnable(&tab)?;
    Ok(Plan::Run { tab, network })
}

/// Right after a close, it is the close that a plain undo takes back.
fn undo(scene: &Scene, target: &Target) -> Result<Plan, Error> {
    match scene.just_closed() {
        Some(tab) if *target == Target::default() => Ok(Plan::Reopen(tab.clone())),
        _ => scene.resolve(target).map(|tab| Plan::Step(tab, Step::Undo)),
    }
}

/// A plugin's title is only a suggestion. If it will not do, the request's first words serve.
fn create(request: String, mut outline: Outline, about: Option<Tab>) -> Plan {
    if contracts::check_title(&outline.title).is_err() {
        let words = request.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let title: String =
            words.take(TITLE_WORDS).collect::<Vec<_>>().join(" ").chars().take(40).collect();
        outline.title = if title.is_empty() { outline.kind.to_string() } else { title };
    }
    Plan::Create { request, outline, about }
}

fn describe(
    intent: &str,
    plugin: Option<&str>,
    plan: Result<Plan, Error>,
) -> (Route, Result<Plan, Error>) {
    let mut route = Route {
        intent: intent.to_owned(),
        kind: None,
        targets: Vec::new(),
        plugin: plugin.map(str::to_owned),
        title: None,
        problem: plan.as_ref().err().map(|error| error.message.clone()),
    };
    match &plan {
        Ok(Plan::Create { outline, .. }) => {
            (route.kind, route.title) = (Some(outline.kind), Some(outline.title.clone()));
        }
        Ok(
            Plan::Edit { tab, .. }
            | Plan::Run { tab, .. }
            | Plan::Close(tab)
            | Plan::Install(tab)
            | Plan::Reopen(tab)
            | Plan::Step(tab, _),
        ) => {
            (route.kind, route.targets) = (Some(tab.kind), vec![tab.title.clone()]);
        }
        _ => {}
    }
    (route, plan)
}

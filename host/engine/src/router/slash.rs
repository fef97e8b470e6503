//! Slash commands. They are exact, and work with every plugin disabled.

use cas_api::{Error, Kind};
use cas_ports::{Outline, Target};

use super::{Network, Plan, Scene, chat, create, run, undo};
use crate::{Parts, desk::Step};

pub struct Command {
    name: &'static str,
    pub intent: &'static str,
    arguments: &'static str,
    summary: &'static str,
}

const fn command(
    name: &'static str,
    intent: &'static str,
    arguments: &'static str,
    summary: &'static str,
) -> Command {
    Command { name, intent, arguments, summary }
}

const COMMANDS: &[Command] = &[
    command("create", "create", "KIND REQUEST", "a new document, list or code tab"),
    command("doc", "create", "REQUEST", "a new document"),
    command("list", "create", "REQUEST", "a new list"),
    command("code", "create", "REQUEST", "new code"),
    command("edit", "edit", "[TAB:] REQUEST", "have the model change a tab"),
    command("run", "run", "[--net] [TAB]", "run code in the sandbox"),
    command("close", "close", "[TAB]", "close a tab and keep its history"),
    command("reopen", "command", "[TAB]", "bring a closed tab back"),
    command("rename", "command", "TITLE", "retitle the selected tab"),
    command("undo", "undo", "[TAB]", "take back the last change"),
    command("redo", "redo", "[TAB]", "take back an undo"),
    command("chat", "chat", "MESSAGE", "only talk"),
    command("keep", "command", "", "make a draft the current version"),
    command("discard", "command", "", "delete a draft"),
    command("retry", "command", "", "send the last message again"),
    command("model", "command", "[KIND] [NAME]", "list the models, or choose one"),
    command("pull", "command", "[NAME]", "download a model"),
    command("help", "command", "", "this list"),
];

pub fn help() -> String {
    let line =
        |c: &Command| format!("{:<21} {}\n", format!("/{} {}", c.name, c.arguments), c.summary);
    COMMANDS.iter().map(line).collect()
}

/// The command and its arguments. A path such as `/etc/hosts` is no command.
pub fn parse(text: &str) -> Result<Option<(&'static Command, &str)>, Error> {
    let (word, rest) = first_word(text);
    let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic());
    let Some(name) = word.strip_prefix('/').filter(is_name).map(str::to_ascii_lowercase) else {
        return Ok(None);
    };
    let name = if name == "document" { "doc" } else { &name };
    let distance =
        |command: &&Command| strsim::damerau_levenshtein(command.name, &name[..name.len().min(20)]);
    match COMMANDS.iter().min_by_key(distance) {
        Some(command) if command.name == name => Ok(Some((command, rest))),
        nearest => {
            let error = Error::usage("command", format!("there is no command {word}"));
            Err(match nearest.filter(|command| distance(command) <= 2) {
                Some(command) => error.hint(format!("Did you mean /{}?", command.name)),
                None => error.hint("/help lists the commands; /chat sends a message as it is."),
            })
        }
    }
}

pub async fn plan(
    parts: &Parts,
    scene: &Scene,
    command: &Command,
    rest: &str,
) -> Result<Plan, Error> {
    let usage =
        || Error::usage("command", format!("usage: /{} {}", command.name, command.arguments));
    let needed =
        |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty()).ok_or_else(usage);
    let (word, after_word) = first_word(rest);
    let kind =
        if word.eq_ignore_ascii_case("doc") { Some(Kind::Document) } else { word.parse().ok() };
    match command.name {
        _ if command.arguments.is_empty() && !rest.is_empty() => Err(usage()),
        "create" => new_tab(parts, scene, kind.ok_or_else(usage)?, needed(after_word)?).await,
        "doc" => new_tab(parts, scene, Kind::Document, needed(rest)?).await,
        "list" => new_tab(parts, scene, Kind::List, needed(rest)?).await,
        "code" => new_tab(parts, scene, Kind::Code, needed(rest)?).await,
        "edit" => {
            match rest.split_once(':').and_then(|(name, rest)| Some((scene.exactly(name)?, rest))) {
                Some((tab, request)) => Ok(Plan::Edit { request: needed(request.trim())?, tab }),
                None => Ok(Plan::Edit {
                    request: needed(rest)?,
                    tab: scene.resolve_loosely(&Target::default())?,
                }),
            }
        }
        "run" => {
            let (flags, name): (Vec<_>, Vec<_>) =
                rest.split(' ').partition(|word| word.starts_with("--"));
            let network = match flags[..] {
                [] => Network::Off,
                ["--net"] => Network::Given,
                _ => return Err(usage()),
            };
            run(scene.named(&name.join(" ")), network)
        }
        "close" => scene.named(rest).map(Plan::Close),
        "rename" => Ok(Plan::Rename(scene.named("")?, needed(rest)?)),
        "reopen" => scene.closed(rest).map(Plan::Reopen),
        "undo" if rest.is_empty() => undo(scene, &Target::default()),
        "undo" => scene.named(rest).map(|tab| Plan::Step(tab, Step::Undo)),
        "redo" => scene.named(rest).map(|tab| Plan::Step(tab, Step::Redo)),
        "chat" => Ok(chat(scene, &needed(rest)?)),
        "keep" => scene.draft().map(Plan::Keep),
        "discard" => scene.draft().map(Plan::Discard),
        "retry" => Ok(Plan::Retry),
        "model" => Ok(Plan::Model { kind, name: needed(kind.map_or(rest, |_| after_word)).ok() }),
        "pull" => Ok(Plan::Pull(needed(rest).ok())),
        _ => Ok(Plan::Help),
    }
}

async fn new_tab(parts: &Parts, scene: &Scene, kind: Kind, request: String) -> Result<Plan, Error> {
    let mut outline = Outline { kind, title: String::new(), language: None };
    for plugin in &parts.intents {
        if let Some(named) = plugin.name_tab(kind, &request).await? {
            outline = Outline { kind, ..named };
            break;
        }
    }
    let about = scene.titled_in(&request);
    Ok(create(request, outline, about))
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

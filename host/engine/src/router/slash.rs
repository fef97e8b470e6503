//! Slash commands. They are exact, and work with every plugin disabled.

use cas_api::{Error, Kind};
use cas_ports::{Listed, Order, Outline, Target};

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
    command("install", "command", "[TAB]", "make a live command of a script"),
    command("plugins", "command", "[VERB] [NAME]", "list, explain, enable, disable, grant, revoke"),
    command("help", "command", "", "this list"),
];

pub fn help(plugins: &[Listed]) -> String {
    let own = COMMANDS.iter().map(|c| (format!("/{} {}", c.name, c.arguments), c.summary));
    let others =
        plugins.iter().map(|listed| (super::command::spelling(listed), &*listed.description));
    own.chain(others).map(|(usage, summary)| format!("{usage:<22} {summary}\n")).collect()
}

fn named(name: &str) -> Option<&'static Command> {
    let name = if name.eq_ignore_ascii_case("document") { "doc" } else { name };
    COMMANDS.iter().find(|command| command.name.eq_ignore_ascii_case(name))
}

/// Whether a plugin's command of this name would clash with one of cas's own.
pub fn is_built_in(name: &str) -> bool {
    first_word(name).0.split(['.', '。']).next().and_then(named).is_some()
}

/// The command and its arguments.
pub fn parse(text: &str) -> Option<(&'static Command, &str)> {
    let (word, rest) = first_word(text);
    Some((named(word.strip_prefix('/')?)?, rest))
}

/// A mistyped command must not go to the model. A path such as `/etc/hosts` is no command.
pub fn refuse_unknown(text: &str, plugins: &[Listed]) -> Result<(), Error> {
    let word = first_word(text).0;
    let is_name = |name: &&str| {
        let name = name.rsplit_once(':').map_or(*name, |(_, name)| name);
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    };
    let Some(typed) = word.strip_prefix('/').filter(is_name) else { return Ok(()) };
    let typed: String = typed.to_lowercase().chars().take(200).collect();
    let own = COMMANDS.iter().map(|command| (command.name, format!("/{}", command.name)));
    let others = plugins.iter().map(|listed| (&*listed.name, super::command::spelling(listed)));
    let distance = |(name, spelling)| (strsim::damerau_levenshtein(name, &typed), spelling);
    let error = Error::usage("command", format!("there is no command {word}"));
    Err(match own.chain(others).map(distance).min_by_key(|(distance, _)| *distance) {
        Some((..=2, spelling)) => error.hint(format!("Did you mean {spelling}?")),
        _ => error.hint("/help lists the commands; /chat sends a message as it is."),
    })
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
        "install" => scene.named(rest).map(Plan::Install),
        "plugins" => order(rest).map(Plan::Manage).ok_or_else(|| usage().hint(ORDERS)),
        _ => Ok(Plan::Help),
    }
}

const ORDERS: &str = "/plugins NAME explains one. The verbs are enable, disable, grant and revoke; \
                      the last two take rights after the name.";

fn order(text: &str) -> Option<Order> {
    let words: Vec<_> = text.split_whitespace().map(str::to_owned).collect();
    let Some((verb, rest)) = words.split_first() else { return Some(Order::List) };
    Some(match (&*verb.to_lowercase(), rest) {
        ("list", []) => Order::List,
        ("enable" | "disable" | "grant" | "revoke" | "explain" | "info", []) => return None,
        (_, []) => Order::Explain(verb.clone()),
        ("explain" | "info", [name]) => Order::Explain(name.clone()),
        ("enable", [name]) => Order::Enable(name.clone()),
        ("disable", [name]) => Order::Disable(name.clone()),
        ("grant", [name, rights @ ..]) => Order::Grant(name.clone(), rights.to_vec()),
        ("revoke", [name, rights @ ..]) => Order::Revoke(name.clone(), rights.to_vec()),
        _ => return None,
    })
}

async fn new_tab(parts: &Parts, scene: &Scene, kind: Kind, request: String) -> Result<Plan, Error> {
    let mut outline = Outline { kind, title: String::new(), language: None };
    for plugin in &parts.intents {
        // A title is not worth a failure: the request's first words serve.
        if let Ok(Some(named)) = plugin.name_tab(kind, &request).await {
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

//! The `discover` event, on which plugins report the skills, commands and agents that they find in files.

use std::collections::HashSet;

use cas_api::{CleanText, Code, Error, ErrorKind, SkillInfo};
use cas_ports::{CommandListing, Verdict};
use cas_router::slash::is_built_in;
use serde::Deserialize;
use serde_json::json;

use crate::{
    hooks::{
        event::{About, Event},
        subscribers::{call, causes, subscribers, with_common_fields},
    },
    turn::{Discovered, Turn},
};

const MOST_OFFERS: usize = 20_000;
const NAME_CHARS: usize = 128;
const MENU_CHARS: usize = 160;
const LONGEST_LINE_CHARS: usize = 4096;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Offer {
    kind: String,
    name: String,
    description: String,
    source: String,
    command: bool,
    aliases: Vec<String>,
    arguments: String,
}

fn one_line(text: &str, chars: usize) -> String {
    let line = Vec::from_iter(CleanText::stripped(text).split_whitespace()).join(" ");
    line.chars().take(chars).collect()
}

fn offers(mut verdict: Verdict) -> Result<Vec<Offer>, Error> {
    let unfit = |why: String| Error::failed(Code::Hook, format!("its verdict does not fit: {why}"));
    Event::Discover.check(&verdict).map_err(unfit)?;
    serde_json::from_value(verdict.remove("offers").unwrap_or(json!([])))
        .map_err(|it| unfit(it.to_string()))
}

impl Discovered {
    fn add(&mut self, plugin: &str, offer: Offer) {
        let [kind, name] = [&offer.kind, &offer.name].map(|it| one_line(it, NAME_CHARS));
        let [description, source] =
            [&offer.description, &offer.source].map(|it| one_line(it, LONGEST_LINE_CHARS));
        if offer.command && !name.is_empty() {
            self.commands.push(CommandListing {
                plugin: plugin.into(),
                name: name.clone(),
                description: one_line(&description, MENU_CHARS),
                aliases: offer
                    .aliases
                    .iter()
                    .map(|it| one_line(it, NAME_CHARS))
                    .filter(|it| !it.is_empty())
                    .collect(),
                arguments: one_line(&offer.arguments, MENU_CHARS),
                bare: Some(Vec::new()),
                ..CommandListing::default()
            });
        }
        self.kinds.insert((plugin.into(), kind.clone()));
        self.skills.push(SkillInfo { kind, name, description, source });
    }
}

/// Returns what the plugins find for the turn's directory. They are asked once in a turn.
pub async fn discovered(turn: &Turn) -> &Discovered {
    let ask = async || {
        let mut all = Discovered::default();
        for hook in subscribers(turn, Event::Discover, About::Session, true).await {
            let event = json!(with_common_fields(turn, Event::Discover, json!({}))).to_string();
            match call(turn, &hook, (&event, 0), causes()).await.and_then(offers) {
                Ok(found) => {
                    found.into_iter().take(MOST_OFFERS).for_each(|it| all.add(&hook.plugin, it))
                }
                Err(error) if error.kind == ErrorKind::Cancelled => {}
                Err(error) => turn.notice(format!(
                    "{} could not look for skills and commands: {error}",
                    hook.plugin
                )),
            }
        }
        all
    };
    turn.discovered.get_or_init(ask).await
}

/// Lists the plugins' own commands and the discovered ones. A discovered command gets a name only if it
/// is free, or if the plugin that has it yields.
pub async fn all_commands(turn: &Turn) -> Vec<CommandListing> {
    let mut all = turn.services.catalog.commands().await.to_vec();
    let kept = all.iter().filter(|it| it.has_name && !it.yields);
    let mut taken: HashSet<String> = kept.map(|it| it.name.to_lowercase()).collect();
    let mut take = |name: &str| !is_built_in(name) && taken.insert(name.to_lowercase());
    let mut found = discovered(turn).await.commands.clone();
    found.iter_mut().for_each(|listed| listed.has_name = take(&listed.name));
    found.iter_mut().for_each(|listed| listed.aliases.retain(|alias| take(alias)));
    for listed in all.iter_mut().filter(|it| it.yields) {
        listed.has_name &= !taken.contains(&listed.name.to_lowercase());
    }
    all.extend(found);
    all
}

/// Implements `/skills`.
pub async fn describe(turn: &Turn) -> String {
    let line = |it: &SkillInfo| {
        format!("{:<8} {:<29} {:.MENU_CHARS$}\n", it.kind, it.name, it.description)
    };
    let lines: String = discovered(turn).await.skills.iter().map(line).collect();
    if lines.is_empty() { "No skill, command or agent was found.".into() } else { lines }
}

//! Skills, Markdown commands and agent definitions, in the formats of Claude Code, Codex, opencode and pi.

mod arguments;
mod expand;
mod find;
mod front_matter;
mod listing;
mod tasks;

use cas_sdk::{
    Error,
    command::{self, Invocation, Reply},
    handoff::hand_over,
    hook::{self, AgentStart, Event, Offer, Verdict},
    settings,
    tool::{self, Call, Output},
};
use find::{Item, Kind, find, named};
use serde::Deserialize;

const SKILLS: &str = "Skills are instructions for particular tasks. When one fits, load it with the skill tool first.";
const SEARCH_SKILLS: &str = "Call skill with a few words about the task to search them all.";
const AGENTS: &str = "The task tool has these agents:";
const SEARCH_AGENTS: &str = "Give a few words as the agent to search them all.";

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Settings {
    prompt_bytes: usize,
    subagent_tokens: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    name: String,
    arguments: String,
    prompt: String,
    agent: Option<String>,
}

struct Skills;
cas_sdk::export!(hook, Skills);
cas_sdk::export!(tool, Skills);
cas_sdk::export!(command, Skills);

fn is_for_the_model(item: &&Item) -> bool {
    item.front.flag("disablemodelinvocation") != Some(true)
}

fn is_command(item: &Item) -> bool {
    item.kind != Kind::Agent && item.front.flag("userinvocable") != Some(false)
}

impl hook::Guest for Skills {
    fn handle(event: Event) -> Result<Verdict, Error> {
        if event.name == "discover" {
            let all = find(&[Kind::Skill, Kind::Command, Kind::Agent])?;
            return Ok(Verdict {
                offers: all.into_iter().map(offer).collect(),
                ..Verdict::default()
            });
        }
        let (AgentStart { mut system, tools, .. }, Settings { prompt_bytes, .. }) =
            (event.fields()?, settings::all()?);
        for (tool, kind, budget, lead, search) in [
            ("skill", Kind::Skill, prompt_bytes, SKILLS, SEARCH_SKILLS),
            ("task", Kind::Agent, prompt_bytes / 2, AGENTS, SEARCH_AGENTS),
        ] {
            let all = if tools.iter().any(|it| it == tool) { find(&[kind])? } else { Vec::new() };
            let shown = Vec::from_iter(all.iter().filter(is_for_the_model));
            if !shown.is_empty() {
                system += &format!("\n\n{}", listing::within(budget, &shown, lead, search));
            }
        }
        Ok(Verdict { system: Some(system), ..Verdict::default() })
    }
}

fn offer(item: Item) -> Offer {
    let kind = match item.kind {
        Kind::Skill => "skill",
        Kind::Command => "command",
        Kind::Agent => "agent",
    };
    Offer {
        kind: kind.into(),
        command: is_command(&item),
        arguments: item.front.text("argumenthint").unwrap_or_default(),
        source: item.file.to_string_lossy().into(),
        name: item.name,
        aliases: item.aliases,
        description: item.description,
    }
}

impl command::Guest for Skills {
    fn run(Invocation { command, text, .. }: Invocation) -> Reply {
        let mut all = find(&[Kind::Skill, Kind::Command])?;
        all.retain(is_command);
        let item = named(&all, &command)
            .ok_or_else(|| Error::usage(format!("/{command} is no longer there")))?;
        let Settings { subagent_tokens, .. } = settings::all()?;
        hand_over(&tasks::of_command(item, expand::expand(item, &text)?, subagent_tokens)?)?;
        Ok(Vec::new())
    }
}

impl tool::Guest for Skills {
    fn run(call: Call) -> Result<Output, Error> {
        let Arguments { name, arguments, prompt, agent } = call.parse()?;
        if call.name == "task" {
            let Settings { subagent_tokens, .. } = settings::all()?;
            return hand_over(&tasks::of_subagent(agent.as_deref(), prompt, subagent_tokens)?)
                .map(|()| "".into());
        }
        let mut all = find(&[Kind::Skill])?;
        all.retain(|item| is_for_the_model(&item));
        Ok(match named(&all, &name) {
            Some(item) => Output {
                summary: Some(format!("loaded {}", item.name)),
                ..expand::expand(item, &arguments)?.into()
            },
            None => match listing::matches(&Vec::from_iter(&all), &name) {
                near if near.is_empty() => {
                    return Err(Error::invalid("No skill has that name or those words."));
                }
                near => format!("No skill has that name. These fit it best:\n{near}").into(),
            },
        })
    }
}

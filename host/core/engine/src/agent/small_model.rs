//! Chooses the tools for a small model, which picks the wrong one when it is offered many.

use std::sync::Arc;

use cas_agent::toolset::Toolset;
use cas_ports::{Provider, Services};

use crate::{
    agent::edit_file::EditFile,
    hooks::{
        event::{About, Event},
        subscribers::subscribers,
    },
    model::stream::parameters,
    turn::Turn,
};

/// A model with fewer parameters than this counts as small.
const SMALL_PARAMETERS: u64 = 2_000_000_000;

/// Whether the model is to get the tools of a small one.
///
/// It is not in a goal, whose messages are no instruction for one file. Nor is it if a hook steers
/// requests, since that may withhold tools by their usual names.
pub async fn is_small(turn: &Turn, provider: &dyn Provider, model: &str) -> bool {
    let is_small = match turn.services.settings.small_model {
        _ if turn.goal.is_some() => false,
        Some(chosen) => chosen,
        None => parameters(turn, provider, model).await.is_some_and(|it| it < SMALL_PARAMETERS),
    };
    is_small && subscribers(turn, Event::Request, About::Session, true).await.is_empty()
}

/// Offers `edit_file` in place of the advanced tools, if the agent has the two tools that it stands for.
/// Returns whether it has done so.
pub fn simplify(
    tools: &mut Toolset,
    services: &Services,
    is_allowed: impl Fn(&str) -> bool,
) -> bool {
    let shell = &services.shell;
    let has_parts =
        [&shell.read_tool, &shell.write_tool].iter().all(|it| tools.0.contains_key(*it));
    let is_possible =
        has_parts && is_allowed(EditFile::NAME) && !tools.0.contains_key(EditFile::NAME);
    if is_possible {
        tools.simplify(&shell.basic_tools, &shell.advanced_tools);
        tools.add(Arc::new(EditFile::new(&services.phrases.prompts)));
    }
    is_possible
}

//! Gives the router what it needs from a session.

use cas_api::{Error, Prompt, TabId};
use cas_ports::CommandListing;
use cas_router::{
    route::{Routed, route},
    slash,
    view::{RouterPlugins, SessionView, Sources},
};
use cas_session::session::Session;

use crate::{agent::server_contents::prompt_commands, hooks::discover::all_commands, turn::Turn};

/// Sends a message that continues the conversation to the agent, if the session is in agent mode.
pub fn apply_mode(prompt: &mut Prompt, session: &Session) -> Result<(), Error> {
    prompt.agent |=
        prompt.history && !prompt.workbench && session.read_now(|_, own| Ok(own.agent))?;
    Ok(())
}

/// Lists the commands of plugins and of MCP servers. It connects to a server that `typed` names.
pub async fn every_command(turn: &Turn, typed: &str) -> Result<Vec<CommandListing>, Error> {
    Ok([all_commands(turn).await, prompt_commands(turn, typed).await?].concat())
}

/// Routes a message. If several tabs match a name, one that the user has `chosen` wins.
pub async fn route_message(
    turn: &Turn,
    prompt: &Prompt,
    chosen: &[TabId],
) -> Result<Routed, Error> {
    let (Turn { services, session, .. }, text) =
        (turn, prompt.text.trim_start_matches('\u{feff}').trim());
    // A discovered command always has a slash, so no other message waits for a search of the disk.
    let commands = match text.starts_with('/') && slash::parse(text).is_none() {
        true => Some(every_command(turn, text).await?),
        false => None,
    };
    let (intents, catalog) = (&services.intents, &*services.catalog);
    let combine_request = &services.phrases.prompts.combine_request;
    let (disk, directory) = (&*session.env.disk, session.directory());
    let sources = Sources { store: &session.store, cache: &session.cache, disk, directory };
    let view = SessionView::new(sources, session.index()?, prompt.selected.as_ref(), chosen);
    route(
        &RouterPlugins { intents, catalog, commands: commands.as_deref(), combine_request },
        view,
        prompt,
    )
    .await
}

//! MCP servers' prompts, which are the commands `/SERVER:PROMPT`, and their resources, which a message
//! names as `@SERVER:URI`.

use std::{collections::BTreeMap, sync::Arc};

use cas_api::{CleanText, Code, Error};
use cas_ports::{CommandListing, Project, ServerPrompt, Toolbox};
use cas_router::mentions::at_names;

use crate::{
    agent::{project::project, servers::opened_servers},
    turn::Turn,
};

const MOST_RESOURCES: usize = 20;
const MENU_CHARS: usize = 160;

type Connected = (Arc<dyn Toolbox>, Arc<Project>);

/// Connects to the session's server with this name, if it has one.
async fn server_named(turn: &Turn, name: &str) -> Result<Option<Connected>, Error> {
    let Ok(project) = project(turn) else { return Ok(None) };
    let (servers, connector) = (&turn.session.servers, &*turn.services.connector);
    let wanted = servers.wanted(connector, opened_servers(turn)?, &project);
    let Some((name, server)) = wanted.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)) else {
        return Ok(None);
    };
    let toolbox = turn.until_cancelled(servers.get(connector, (name, server), &project)).await?;
    Ok(Some((toolbox, project)))
}

fn usage(prompt: &ServerPrompt) -> String {
    let word = |(name, is_required): &(String, bool)| {
        if *is_required { name.clone() } else { format!("[{name}]") }
    };
    Vec::from_iter(prompt.arguments.iter().map(word)).join(" ")
}

/// Lists the prompts of the servers that are connected, and of the one that the `typed` command names.
pub async fn prompt_commands(turn: &Turn, typed: &str) -> Result<Vec<CommandListing>, Error> {
    let word = typed.trim_start_matches('/').split_whitespace().next().unwrap_or_default();
    if let Some((name, _)) =
        word.strip_prefix("mcp__").map_or(word.split_once(':'), |it| it.split_once("__"))
    {
        server_named(turn, name).await?;
    }
    let (mut all, line) = (Vec::new(), |text: &str| {
        format!(
            "{:.MENU_CHARS$}",
            Vec::from_iter(CleanText::stripped(text).split_whitespace()).join(" ")
        )
    });
    for server in turn.session.servers.connected() {
        let (Some(contents), project, name) = (server.contents(), project(turn)?, server.name())
        else {
            continue;
        };
        all.extend(contents.prompts(&project).await.iter().map(|prompt| CommandListing {
            plugin: name.into(),
            is_prompt: true,
            name: line(&prompt.name),
            aliases: vec![
                format!("{name}:{}", line(&prompt.name)),
                format!("mcp__{name}__{}", line(&prompt.name)),
            ],
            description: line(&prompt.description),
            arguments: line(&usage(prompt)),
            ..CommandListing::default()
        }));
    }
    Ok(all)
}

/// Fetches a prompt. `typed` has its arguments in order or as `NAME=VALUE`, and the last takes the rest.
pub async fn fetch_prompt(
    turn: &Turn,
    listed: &CommandListing,
    typed: &str,
) -> Result<String, Error> {
    let gone =
        || Error::usage(Code::Command, format!("{} no longer has that prompt", listed.plugin));
    let (server, project) = server_named(turn, &listed.plugin).await?.ok_or_else(gone)?;
    let contents = server.contents().ok_or_else(gone)?;
    let prompt = contents
        .prompts(&project)
        .await
        .iter()
        .find(|it| it.name == listed.name)
        .ok_or_else(gone)?;
    let (mut arguments, mut loose) = (BTreeMap::new(), Vec::new());
    for word in shlex::split(typed)
        .filter(|_| !typed.contains('#'))
        .unwrap_or_else(|| typed.split_whitespace().map(Into::into).collect())
    {
        match word
            .split_once('=')
            .filter(|(name, _)| prompt.arguments.iter().any(|it| it.0 == *name))
        {
            Some((name, value)) => _ = arguments.insert(name.to_owned(), value.to_owned()),
            None => loose.push(word),
        }
    }
    let open = Vec::from_iter(
        prompt.arguments.iter().map(|it| it.0.clone()).filter(|it| !arguments.contains_key(it)),
    );
    let rest = loose.split_off(loose.len().min(open.len().saturating_sub(1))).join(" ");
    let is_left_over = open.is_empty() && !rest.is_empty();
    arguments.extend(
        open.into_iter().zip(loose.into_iter().chain(Some(rest).filter(|it| !it.is_empty()))),
    );
    if is_left_over
        || prompt
            .arguments
            .iter()
            .any(|(name, is_required)| *is_required && !arguments.contains_key(name))
    {
        return Err(Error::usage(
            Code::Command,
            format!("usage: /{}:{} {}", listed.plugin, listed.name, listed.arguments),
        ));
    }
    turn.until_cancelled(contents.prompt(&project, &prompt.name, arguments)).await
}

/// Reads the resources that the message's first line names. Its other lines may have been pasted.
pub async fn mentioned_resources(
    turn: &Turn,
) -> Result<Vec<(String, cas_ports::ToolOutput)>, Error> {
    let (first_line, mut all) =
        (turn.prompt.text.trim().lines().next().unwrap_or_default(), Vec::new());
    let mentions = Vec::from_iter(
        at_names(first_line).filter_map(|(_, it)| it.split_once(':')).take(MOST_RESOURCES),
    );
    for (name, uri) in mentions {
        if let Some((server, project)) = server_named(turn, name).await?
            && let Some(contents) = server.contents()
        {
            all.push((
                format!("{name}:{uri}"),
                turn.until_cancelled(contents.resource(&project, uri)).await?,
            ));
        }
    }
    Ok(all)
}

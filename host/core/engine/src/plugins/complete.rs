//! Asks plugins how what the user is typing may go on.

use std::time::Duration;

use cas_api::{Completion, Error, Outcome};
use futures_util::future::join_all;

use crate::{
    plugins::host::{PluginHost, run_plugin},
    turn::Turn,
};

const COMPLETION_TIME: Duration = Duration::from_secs(2);
const MAX_TYPED_BYTES: usize = 4096;

/// Completes a command's arguments, or with no `command` a mention. A plugin that fails or is slow
/// adds nothing, since this comes with every key. What it writes to tabs or its state is dropped.
pub async fn complete(turn: &Turn, command: Option<String>, typed: String) -> Outcome {
    let catalog = &turn.services.catalog;
    let asked: Vec<(String, Option<String>)> = match &command {
        _ if typed.len() > MAX_TYPED_BYTES => Vec::new(),
        None => catalog.mention_completers().into_iter().map(|plugin| (plugin, None)).collect(),
        Some(name) => {
            let (line, listed) = (format!("/{name}"), catalog.commands().await);
            let found = cas_router::command::find(listed, &line)
                .filter(|(it, rest)| it.completes && rest.is_empty());
            found.map(|(it, _)| (it.plugin.clone(), Some(it.name.clone()))).into_iter().collect()
        }
    };
    let each = asked.into_iter().map(|(plugin, command)| {
        tokio::time::timeout(COMPLETION_TIME, ask(turn, plugin, command, typed.clone()))
    });
    Outcome::Completions {
        completions: join_all(each).await.into_iter().flatten().flatten().flatten().collect(),
    }
}

async fn ask(
    turn: &Turn,
    plugin: String,
    command: Option<String>,
    typed: String,
) -> Result<Vec<Completion>, Error> {
    let handler = turn.services.catalog.handler(&plugin).await?;
    let mut host = PluginHost::for_handler(turn, &plugin, handler.uses())?;
    run_plugin(turn, &mut host, |link| handler.complete(command, typed, link)).await
}

//! Runs a plugin's command.

use cas_api::{Error, Outcome, TabId, Update};
use cas_ports::{CommandListing, Invocation};
use cas_store::Tab;

use crate::{
    plugins::{
        host::{PluginHost, run_plugin},
        layout,
    },
    turn::Turn,
};

/// Runs a command and ends the turn. `text` is the rest of the message; `tabs` are the open tabs.
pub async fn run_command(
    turn: &Turn,
    listed: CommandListing,
    text: String,
    tabs: Vec<Tab>,
    selected: Option<TabId>,
) -> Result<Outcome, Error> {
    let handler = turn.services.catalog.handler(&listed.plugin).await?;
    let (input, directory) = (turn.prompt.attachment.clone(), turn.session.directory().to_owned());
    let invocation = Invocation { command: listed.name.clone(), text, input, directory };
    let mut host = PluginHost::new(turn, &listed.plugin, tabs, selected);
    let blocks = run_plugin(turn, &mut host, |sink| handler.run(invocation, sink)).await;
    host.show_progress(None);
    let (text, changes) = (layout::markdown(&blocks?), host.changes);
    // With nothing to store but the exchange, the reply need not wait for the disk.
    if changes.is_empty() && !text.is_empty() {
        turn.events.send(Update::Text { text: text.clone() });
    }
    turn.finish(move |tx| {
        let (tabs, changes) = changes.store(tx, &listed.name)?.into_iter().unzip();
        Ok(Outcome::Command { command: listed.name, text, tabs, changes })
    })
    .await
}

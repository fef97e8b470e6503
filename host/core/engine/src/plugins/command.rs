//! Runs a plugin's command.

use cas_api::{Code, Error, Outcome, TabId, Update, plugin_label};
use cas_ports::{Block, CommandListing, Invocation, TaskTerms};
use cas_store::Tab;

use crate::{
    plugins::{
        host::{PluginHost, run_plugin},
        layout,
    },
    turn::Turn,
};

pub enum Ended {
    /// The command has ended the turn.
    Turn(Outcome),
    /// The command has a task for the agent, with these words and perhaps on terms of its own.
    Task(String, Option<TaskTerms>),
}

/// Runs a command. `text` is the rest of the message; `tabs` are the open tabs.
pub async fn run_command(
    turn: &Turn,
    listed: CommandListing,
    text: String,
    tabs: Vec<Tab>,
    selected: Option<TabId>,
) -> Result<Ended, Error> {
    let handler = turn.services.catalog.handler(&listed.plugin).await?;
    let input = turn.prompt.attachment.clone();
    let invocation = Invocation { command: listed.name.clone(), text, input };
    let mut host = PluginHost::new(turn, &listed.plugin, tabs, selected).using(handler.uses());
    host.may_hand_over = true;
    let blocks = run_plugin(turn, &mut host, |link| handler.run(invocation, link)).await;
    host.show_progress(None);
    let (mut blocks, changes, command) = (blocks?, host.changes, listed.name);
    let mut task = None;
    match host.handoff {
        Some(own) if own.subagent.is_none() => task = Some((own.prompt, Some(own.terms))),
        Some(apart) => {
            blocks.push(Block::Markdown(turn.nested.delegate(turn, &listed.plugin, apart).await?))
        }
        None => {}
    }
    let (text, mut result_tab) = (layout::markdown(&blocks), None);
    for block in blocks {
        match block {
            Block::Task(words) => task = Some((words, None)),
            Block::Tab(id) => result_tab = Some(id),
            _ => {}
        }
    }
    if let Some((words, terms)) = task {
        // The task may rely on the plugin's hooks, as a plan does to keep the agent from acting.
        let mut hooks = turn.services.catalog.hooks().await.iter();
        if let Some(hook) =
            hooks.find(|it| it.plugin == listed.plugin && it.steers && it.is_blocked)
        {
            let why =
                format!("{} may not steer {}, so its task was not begun", hook.plugin, hook.event);
            return Err(Error::refused(Code::Hook, why)
                .hint(format!("`cas plugin info {}` says why.", hook.plugin)));
        }
        if !changes.is_empty() {
            turn.session.write(move |tx| changes.store(tx, &format!("/{command}"))).await?;
        }
        if !text.is_empty() {
            turn.notice(format!("{}: {text}", plugin_label(&listed.plugin)));
        }
        return Ok(Ended::Task(words, terms));
    }
    // With nothing to store but the exchange, the reply need not wait for the disk.
    if changes.is_empty() && !text.is_empty() {
        turn.events.send(Update::Text { text: text.clone() });
    }
    turn.finish(move |tx| {
        let mut written = changes.store(tx, &format!("/{command}"))?;
        if let Some(at) = written.iter().position(|(tab, _)| Some(&tab.id) == result_tab.as_ref()) {
            let (tab, change) = written.swap_remove(at);
            let content = tx.store.content(&tab.id, tab.version)?;
            return Ok(Outcome::Tab { tab, content, change: Some(change) });
        }
        let (tabs, changes) = written.into_iter().unzip();
        Ok(Outcome::Command { command, text, tabs, changes })
    })
    .await
    .map(Ended::Turn)
}

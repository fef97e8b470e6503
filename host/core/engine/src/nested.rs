//! Work that starts inside other work: a hook's call, and a subagent. Either may in turn run tools, ask
//! the model and call hooks, so the modules below reach them only through [`NestedWork`].

use async_trait::async_trait;
use cas_api::Error;
use cas_ports::{Handoff, HookCall, SubagentJob, SubagentReport, Verdict};
use cas_tabs::transaction::Transaction;

use crate::{
    agent::subagent,
    plugins::host::{PluginHost, run_plugin},
    turn::{NestedWork, Turn},
};

pub struct Nested;

#[async_trait]
impl NestedWork for Nested {
    async fn call_hook(&self, turn: &Turn, call: HookCall<'_>) -> Result<Verdict, Error> {
        let hook = call.hook;
        let handler = match hook.handler.get() {
            Some(handler) => handler,
            None => {
                let handler = turn.services.catalog.handler(&hook.plugin).await?;
                hook.handler.get_or_init(|| handler)
            }
        };
        let mut host = PluginHost::for_handler(turn, &hook.plugin, handler.uses())?;
        let verdict = run_plugin(turn, &mut host, |link| handler.hook(call, link)).await;
        host.show_progress(None);
        if host.was_unanswered {
            turn.project_work.lock().iter().for_each(|work| work.totals.lock().unapproved = true);
        }
        let (verdict, changes) = (verdict?, host.changes);
        if !changes.is_empty() {
            let (note, may_select) = (format!("on {}", hook.event), hook.steers);
            let store = move |tx: &mut Transaction| {
                let before = tx.session.clone();
                changes.store(tx, &note)?;
                // The user has not asked for this, so /undo keeps its aim, and a watcher moves no selection.
                let selected =
                    tx.session.active.clone().filter(|_| may_select || before.active.is_none());
                tx.session =
                    cas_store::Session { active: selected.or(before.active.clone()), ..before };
                Ok(())
            };
            turn.session.write(store).await?;
        }
        Ok(verdict)
    }

    async fn run_subagent(
        &self,
        turn: &Turn,
        plugin: &str,
        job: SubagentJob,
    ) -> Result<SubagentReport, Error> {
        subagent::run_for_plugin(turn, plugin, job).await
    }

    async fn delegate(&self, turn: &Turn, plugin: &str, task: Handoff) -> Result<String, Error> {
        subagent::delegate(turn, plugin, task).await
    }
}

//! Runs watching hooks in the background. Each plugin gets its events in order, and delays no other.

use std::sync::Arc;

use cas_api::ErrorKind;
use cas_ports::{Hook, Verdict};
use serde_json::Value;

use crate::{
    hooks::{
        event::{About, Event},
        subscribers::{call, causes, subscribers, with_common_fields},
    },
    turn::Turn,
};

/// Sends an event to its watchers. `fields` is called only if it has any.
pub async fn watch(turn: &Turn, event: Event, about: About<'_>, fields: impl FnOnce() -> Value) {
    let watchers = subscribers(turn, event, about, false).await;
    if !watchers.is_empty() {
        send(turn, watchers, &with_common_fields(turn, event, fields()));
    }
}

pub fn send(turn: &Turn, watchers: Vec<Arc<Hook>>, fields: &Verdict) {
    let event: Arc<str> = serde_json::to_string(fields).unwrap_or_default().into();
    for hook in watchers {
        let (own, event, causes, plugin) =
            (turn.background(), event.clone(), causes(), hook.plugin.clone());
        let bytes = event.len();
        let work = async move {
            let Err(error) = call(&own, &hook, (&event, 0), causes).await else { return };
            let report = format!("The hook of {} on {} failed: {error}", hook.plugin, hook.event);
            if error.kind != ErrorKind::Cancelled && own.plugins.is_first(report.clone()) {
                own.notice(report);
            }
        };
        if !turn.plugins.watchers.add(&plugin, bytes, work) {
            let report = format!("The hooks of {plugin} have fallen behind, and miss some events.");
            turn.plugins.is_first(report.clone()).then(|| turn.notice(report));
        }
    }
}

//! `cas policy explain`: shows what the policy leaves of a plugin's rights.

use cas_api::Error;
use cas_policy::{Effect, Limit, Rule, Subject};
use cas_registry::{PluginSet, Row};
use cas_signing::Right;
use serde_json::json;

use crate::{console, wiring::Setup};

pub async fn explain(setup: &Setup, name: &str, json: bool) -> Result<(), Error> {
    let plugin_set = setup.registry.plugin_set()?;
    let offered = name.ends_with(".wasm").then(|| plugin_set.preview(name.as_ref())).transpose()?;
    let entry = match &offered {
        Some(entry) => entry,
        None => plugin_set.find(name).await?,
    };
    let providers =
        setup.providers(&plugin_set).into_iter().filter(|(it, _)| it.name == entry.name);
    let address = |(_, it): (_, crate::providers::Settings)| {
        Some((it.entry.name.clone(), it.url().ok()?.origin().ascii_serialization()))
    };
    let rows = plugin_set.rows(entry, &providers.filter_map(address).collect::<Vec<_>>())?;
    let limits = limits(&plugin_set, &plugin_set.subject(entry)?, entry.requested.iter());
    if json {
        let limits =
            limits.iter().map(|(key, value, by)| json!({ "limit": key, "value": value, "by": by }));
        return console::print_json(&json!({
            "plugin": entry.name,
            "status": entry.status.name(),
            "problem": entry.status.problem(),
            "rights": rows,
            "limits": limits.collect::<Vec<_>>(),
        }));
    }

    let state = entry.status.problem().unwrap_or(entry.status.name());
    console::print_visible(&format!("{} {}: {state}\n\n", entry.name, entry.version()))?;
    // Rules are too long for a table cell, so they become numbered footnotes.
    let mut rules: Vec<&Rule> = Vec::new();
    for left in rows.iter().filter_map(|row| row.ceiling.as_ref()) {
        rules.extend((!rules.contains(&&left.rule)).then_some(&left.rule));
    }
    let head = ["right", "requested", "granted", "ceiling", "effective"].map(String::from);
    console::print_table([head].into_iter().chain(rows.iter().map(|row| cells(row, &rules))))?;
    let mut notes: String =
        rules.iter().zip(1..).map(|(rule, at)| format!("[{at}] {rule}\n")).collect();
    notes.extend(limits.iter().map(|(key, value, rule)| format!("{key}: {value}, by {rule}\n")));
    let gap = if notes.is_empty() { "" } else { "\n" };
    console::print_visible(&format!("{gap}{notes}"))
}

fn cells(row: &Row, rules: &[&Rule]) -> [String; 5] {
    let extent = |parts: &[String]| match parts {
        [] => "no".to_owned(),
        [whole] if *whole == row.right => "yes".into(),
        _ => Vec::from_iter(parts.iter().map(|it| it.split_once(':').map_or(&**it, |it| it.1)))
            .join(" "),
    };
    let ceiling = row.ceiling.as_ref().map_or("yes".into(), |left| {
        let number = rules.iter().position(|rule| **rule == left.rule).unwrap_or(0) + 1;
        let extent = if left.leaves.is_empty() { "no" } else { "part" };
        format!("{extent} [{number}]")
    });
    let requested = if row.requested { "yes" } else { "no" };
    let granted = extent(&Vec::from_iter(row.granted.iter().map(Right::to_string)));
    let right = row.right.trim_end_matches('@');
    [right.into(), requested.into(), granted, ceiling, extent(&row.effective)]
}

/// Returns the policy's limits on a plugin other than its rights, each as key, value and rule.
fn limits<'r>(
    plugin_set: &PluginSet,
    subject: &Subject,
    requested: impl Iterator<Item = &'r Right>,
) -> Vec<(&'static str, serde_json::Value, Rule)> {
    let (mut runs, mut provides, policy) = (false, false, plugin_set.policy());
    for right in requested {
        runs |= matches!(right, Right::Exec(_));
        provides |= matches!(right, Right::Provider(_));
    }
    let bears = |limit: &Limit| match limit {
        Limit::MemoryMib | Limit::CpuSeconds => true,
        Limit::RunSeconds | Limit::RunMemoryMib => runs,
        Limit::InputTokens | Limit::OutputTokens => provides,
        Limit::Tokens | Limit::StateBytes => false,
    };
    let cap = |limit: Limit| {
        policy.cap(subject, limit).map(|cap| (limit.key(), cap.amount.into(), cap.rule))
    };
    let mut limits: Vec<_> = Limit::ALL.into_iter().filter(bears).filter_map(cap).collect();
    for (key, effect) in
        [("run-network", Effect::Network), ("runs with no sandbox", Effect::Unconfined)]
    {
        let rule = policy.check(subject, &effect).err().filter(|_| runs);
        limits.extend(rule.map(|rule| (key, false.into(), rule)));
    }
    let models = policy.models().filter(|_| provides);
    limits.extend(models.map(|(names, rule)| ("models", names.into(), rule)));
    limits
}

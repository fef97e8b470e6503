//! Writes the tab that collects a goal's results.

use cas_api::{Author, Error, GoalId, Kind};
use cas_goals::{Goal, GoalSpec};
use cas_store::Tab;
use cas_tabs::{contracts::Approved, transaction::Transaction};

pub fn title(id: GoalId, charter: &GoalSpec, prefix: &str) -> String {
    let words = charter.objective.split(|c: char| c.is_whitespace() || cas_api::is_unsafe(c));
    let words: Vec<_> = words.filter(|it| !it.is_empty()).collect();
    format!("{prefix} {id}: {:.50}", words.join(" "))
}

/// Appends a todo's result to the goal's tab, without changing which tab the user has selected.
pub fn publish(
    tx: &mut Transaction,
    goal: &Goal,
    id: GoalId,
    number: u64,
    reply: &str,
) -> Result<(), Error> {
    let (charter, before) = (&goal.charter, tx.session.clone());
    let new = || Tab {
        id: charter.tab.clone(),
        ..Tab::new(before.id.clone(), &title(id, charter, "Goal"), Kind::Document)
    };
    let tab = tx.store.tab(&charter.tab)?.unwrap_or_else(new);
    let first = |text: &str| format!("{:.200}", text.lines().next().unwrap_or_default());
    let old = match tab.version {
        0 => format!("# {}\n", first(&charter.objective)),
        version => tx.store.content(&tab.id, version)?,
    };
    let todo = goal.entry(number).map(|entry| first(&entry.item.text)).unwrap_or_default();
    let text = format!("{old}\n## {number}. {todo}\n\n{}\n", reply.trim().replace('\0', ""));
    let new = Approved::copied(text, Author::Plugin(id.to_string()))?;
    let written = tx.write(&tab, &new, &format!("todo {number}"));
    tx.session =
        cas_store::Session { active: before.active.clone().or(tx.session.active.take()), ..before };
    written.map(drop)
}

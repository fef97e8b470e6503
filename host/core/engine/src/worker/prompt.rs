//! Builds the prompt for one turn of work on a goal. The agent remembers no earlier turn.

use cas_goals::{Entry, Goal, Kind, Report, Task};
use cas_ports::{Prompts, fill};
use cas_text::fenced;

/// The prompt lists this many of the latest closed items, plus any that the todo waited for.
const MOST_CLOSED_ITEMS: usize = 20;
const NOTE_CHARS: usize = 1500;

pub fn prompt(prompts: &Prompts, goal: &Goal, number: u64) -> String {
    let Some(own) = goal.entry(number) else { return String::new() };
    let closed = goal.numbered().filter(|(_, entry)| entry.is_closed && !entry.is_skipped);
    let old = closed.clone().count().saturating_sub(MOST_CLOSED_ITEMS);
    let is_related = |at: u64, entry: &Entry| {
        own.item.after.contains(&at)
            || matches!(entry.item.kind, Kind::Gate { holds, .. } if holds == Some(number))
    };
    let items =
        closed.enumerate().filter(|(place, (at, entry))| *place >= old || is_related(*at, entry));
    let items = items.map(|(_, (_, Entry { item, note, .. }))| {
        let (template, note) = match item.kind {
            Kind::Gate { .. } => (&prompts.goal_answer, note.clone()),
            _ => (&prompts.goal_result, fenced(&format!("{note:.NOTE_CHARS$}"), "")),
        };
        fill(template, &[("item", &format!("{:.NOTE_CHARS$}", item.text)), ("text", &note)])
    });
    let checks = goal.checks(Task::Todo(number), &Report::default());
    let verify =
        checks.iter().filter_map(|it| (*it)?.verify.as_ref()).map(|it| (&prompts.goal_verify, it));
    let accept =
        checks.iter().flatten().flat_map(|it| &it.accept).map(|it| (&prompts.goal_accept, it));
    let protected = goal.charter.protected.keys().map(|it| (&prompts.goal_protected, it));
    let setback = Some((&prompts.goal_setback, &own.note)).filter(|_| !own.note.is_empty());
    let rest = verify.chain(accept).chain(protected).chain(setback);
    let rest = rest.map(|(template, text)| fill(template, &[("text", text)]));
    let start = fill(&prompts.goal, &[("text", &goal.charter.objective)]);
    let end = fill(&prompts.goal_todo, &[("text", &own.item.text)]);
    [start].into_iter().chain(items).chain(rest).chain([end]).collect::<Vec<_>>().join("\n\n")
}

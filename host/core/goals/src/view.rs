//! Converts a goal's state to the form that front ends show.

use cas_api::{GoalId, GoalInfo, GoalStatus, ItemInfo, ItemKind};
use jiff::{Timestamp, tz::TimeZone};

use crate::{Ask, Decision, Ending, Entry, Goal, Kind, Task, Wait};

/// How many characters of an item's note are shown.
const NOTE_CHARS: usize = 2000;

fn time(millis: u64) -> String {
    let time = Timestamp::from_millisecond(millis as i64).unwrap_or(Timestamp::MAX);
    time.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

fn name(task: Task) -> String {
    match task {
        Task::Todo(number) => format!("todo {number}"),
        Task::Poll(number) => format!("monitor {number}"),
        Task::Check => "the goal's check".into(),
    }
}

impl Goal {
    pub fn view(&self, id: GoalId, decision: &Decision) -> GoalInfo {
        let running =
            if let Decision::Wait(Wait::Worker(task)) = decision { task.item() } else { None };
        let item = |(number, entry): (u64, &Entry)| {
            let (kind, options) = match &entry.item.kind {
                Kind::Todo(_) => (ItemKind::Todo, &[][..]),
                Kind::Gate { ask, .. } => (ItemKind::Gate, ask.options()),
                Kind::Monitor { .. } => (ItemKind::Monitor, &[][..]),
            };
            let state = match entry {
                Entry { is_skipped: true, .. } => "skipped",
                Entry { is_closed: true, .. } => "done",
                _ if running == Some(number) => "running",
                _ if self.is_ready(entry) => "open",
                _ => "blocked",
            };
            ItemInfo {
                number,
                kind,
                text: entry.item.text.clone(),
                state: state.into(),
                after: entry.item.after.clone(),
                note: format!("{:.NOTE_CHARS$}", entry.note),
                options: options.iter().map(|it| (*it).to_owned()).collect(),
            }
        };
        let ((status, why), charter) = (self.explain(decision), &self.charter);
        GoalInfo {
            id,
            objective: charter.objective.clone(),
            status,
            why,
            directory: charter.directory.clone(),
            session: charter.session.clone(),
            transcript: charter.transcript.clone(),
            tab: charter.tab.clone(),
            turns: self.turns,
            tokens: self.tokens,
            seconds: self.millis / 1000,
            budget: self.budget,
            checks: charter.checks.clone(),
            items: self.numbered().map(item).collect(),
        }
    }

    pub fn explain(&self, decision: &Decision) -> (GoalStatus, String) {
        use GoalStatus::*;
        let first = |text: &str| text.lines().next().unwrap_or_default().to_owned();
        match decision {
            Decision::Do(task) => {
                (Ready, format!("Next is {}, which waits for nothing.", name(*task)))
            }
            Decision::Add(item) if matches!(item.kind, Kind::Todo(_)) => {
                let again =
                    if self.shortfall.is_some() { ", again: its check has failed" } else { "" };
                (Ready, format!("Next is the objective{again}."))
            }
            Decision::Add(item) => (Ready, format!("It is about to ask: {}", first(&item.text))),
            Decision::Reclaim => {
                (Ready, "Its worker has gone, and the next one takes over.".into())
            }
            Decision::Finish => {
                (Ready, "Its checks have passed, and a worker has yet to close it.".into())
            }
            Decision::Wait(Wait::Worker(task)) => {
                (Running, format!("A worker is on {}.", name(*task)))
            }
            Decision::Wait(Wait::Paused) => {
                (Paused, "It is paused. `resume` lets it go on.".into())
            }
            Decision::Wait(Wait::Monitor(number, due)) => {
                (Waiting, format!("Monitor {number} is next due at {}.", time(*due)))
            }
            Decision::Wait(Wait::Retry(at)) => (
                Waiting,
                format!("It tries again at {}, after: {}", time(*at), first(&self.trouble)),
            ),
            Decision::Wait(Wait::Answer(gate)) => {
                let item = self.entry(*gate).map(|entry| &entry.item);
                let is_review =
                    item.is_some_and(|it| matches!(it.kind, Kind::Gate { ask: Ask::Review, .. }));
                let question = item.map(|it| first(&it.text)).unwrap_or_default();
                let status = if is_review { Review } else { Waiting };
                (status, format!("Gate {gate} waits for an answer: {question}"))
            }
            Decision::Ended(Ending::Done) => (Done, "Its checks have passed.".into()),
            Decision::Ended(Ending::Accepted) => (Accepted, "A person has accepted it.".into()),
            Decision::Ended(Ending::Cancelled) => (Cancelled, "It was cancelled.".into()),
        }
    }
}

//! Whether to run another turn.

use crate::{
    Ask, Ending, Entry, Event, Goal, HEARTBEAT, Item, Kind, Task, Verdict, state::MOST_OUTAGES,
};

/// A worker that is alive and has been silent for this long has hung.
const LEASE_TIME: u64 = 20 * HEARTBEAT;
const MOST_REPEATS: u64 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Do(Task),
    /// A gate, or a todo that the goal itself needs.
    Add(Item),
    /// The lease's holder is dead or has hung.
    Reclaim,
    Finish,
    Wait(Wait),
    Ended(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    Worker(Task),
    Paused,
    /// A monitor, and when it is due.
    Monitor(u64, u64),
    Retry(u64),
    /// A gate's.
    Answer(u64),
}

impl Decision {
    /// What a worker writes in order to act on it.
    pub fn event(&self, worker: &str) -> Option<Event> {
        Some(match self.clone() {
            Self::Do(task) => Event::Claimed { worker: worker.to_owned(), task },
            Self::Add(item) => Event::Added(item),
            Self::Reclaim => Event::Ended(Verdict::Interrupted),
            Self::Finish => Event::Closed(Ending::Done),
            Self::Wait(_) | Self::Ended(_) => return None,
        })
    }
}

impl Goal {
    /// `is_alive` says whether a worker is at work. One that asks is not.
    pub fn decide(&self, now: u64, is_alive: impl Fn(&str) -> bool) -> Decision {
        if let Some(ending) = self.ending {
            return Decision::Ended(ending);
        } else if let Some(lease) = &self.lease {
            let holds = now < lease.heard + LEASE_TIME && is_alive(&lease.worker);
            return if holds {
                Decision::Wait(Wait::Worker(lease.task))
            } else {
                Decision::Reclaim
            };
        } else if self.is_paused {
            return Decision::Wait(Wait::Paused);
        } else if self.todos().next().is_none() {
            let after = self.numbered().map(|(number, _)| number).collect();
            return Decision::Add(Item { after, ..Item::todo(self.charter.objective.clone()) });
        }
        let ready = self.numbered().filter(|(_, entry)| self.is_ready(entry));
        let monitors = ready.clone().filter(|(_, it)| matches!(it.item.kind, Kind::Monitor { .. }));
        let monitor = monitors.map(|(number, entry)| (entry.due, number)).min();
        let gate = ready.clone().find(|(_, it)| matches!(it.item.kind, Kind::Gate { .. }));
        let todo = ready.clone().find(|(_, it)| matches!(it.item.kind, Kind::Todo(_)));
        match (monitor, todo.and_then(|(number, entry)| self.about_todo(number, entry, now)), gate)
        {
            // Slow monitors must not keep the work waiting for ever.
            (Some((_, number)), Some(work @ (Decision::Do(_) | Decision::Add(_))), _)
                if self.entry(number).is_some_and(|it| it.is_polled) =>
            {
                work
            }
            (Some((due, number)), ..) if due <= now => Decision::Do(Task::Poll(number)),
            (Some((due, number)), Some(Decision::Wait(Wait::Retry(at))), _) if due < at => {
                Decision::Wait(Wait::Monitor(number, due))
            }
            (_, Some(decision), _) => decision,
            (Some((due, number)), ..) => Decision::Wait(Wait::Monitor(number, due)),
            (.., Some((number, _))) => Decision::Wait(Wait::Answer(number)),
            _ => self.about_the_end(),
        }
    }

    pub(crate) fn todos(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| matches!(entry.item.kind, Kind::Todo(_)))
    }

    /// `None` if it waits for an answer about the whole goal.
    fn about_todo(&self, number: u64, entry: &Entry, now: u64) -> Option<Decision> {
        let stuck = |how: String, last: &str| {
            let text = format!(
                "Todo {number} {how}: {:.200}\n{last}\nOther words than retry or skip are advice.",
                entry.item.text
            );
            Decision::Add(Item::gate(text, Ask::Stuck, Some(number)))
        };
        let spent = [
            (self.turns >= self.budget.turns, "turns"),
            (self.is_out_of_tokens(), "tokens"),
            (self.is_out_of_time(), "time"),
        ];
        let is_asked = |wanted: Ask| {
            let is_it =
                |it: &Entry| matches!(&it.item.kind, Kind::Gate { ask, .. } if *ask == wanted);
            self.entries.iter().any(|entry| !entry.is_closed && is_it(entry))
        };
        Some(match spent.iter().find(|(is_spent, _)| *is_spent) {
            Some(_) if is_asked(Ask::Budget) => return None,
            _ if is_asked(Ask::Outage) => return None,
            _ if entry.repeats >= MOST_REPEATS => stuck("makes no progress".into(), &entry.note),
            _ if entry.attempts >= self.budget.attempts => {
                stuck(format!("has failed {} times", entry.attempts), &entry.note)
            }
            Some((_, what)) => {
                let text = format!("The goal has used up its {what}. Give it as much again?");
                Decision::Add(Item::gate(text, Ask::Budget, None))
            }
            None if self.outages >= MOST_OUTAGES => Decision::Add(Item::gate(
                format!("It cannot be worked on: {}", self.trouble),
                Ask::Outage,
                None,
            )),
            None if now < self.retry_at => Decision::Wait(Wait::Retry(self.retry_at)),
            None => Decision::Do(Task::Todo(number)),
        })
    }

    /// Every item is closed.
    fn about_the_end(&self) -> Decision {
        let is_proven = |it: &Entry| {
            !it.is_skipped && matches!(&it.item.kind, Kind::Todo(checks) if !checks.is_empty())
        };
        let review = |why: &str| {
            let text = format!("{why} Is it good? Other words than yes or no become a todo.");
            Decision::Add(Item::gate(text, Ask::Review, None))
        };
        match &self.shortfall {
            Some(_) if self.todos().last().is_some_and(|it| it.is_skipped) => {
                review("The last todo was skipped, and the goal's check FAILS.")
            }
            Some(why) => Decision::Add(Item::todo(format!("{}\n\n{why}", self.charter.objective))),
            None if self.is_verified => Decision::Finish,
            None if !self.charter.checks.is_empty() => Decision::Do(Task::Check),
            None if self.todos().all(is_proven) => Decision::Finish,
            None => review("The work has ended, and no check covers it."),
        }
    }
}

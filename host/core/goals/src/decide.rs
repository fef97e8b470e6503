//! Decides a goal's next step.

use crate::{
    Ask, Ending, Entry, Event, Goal, HEARTBEAT, Item, Kind, Task, Verdict, state::MOST_OUTAGES,
};

/// A live worker that has written no event for this long is considered hung.
const LEASE_TIME: u64 = 20 * HEARTBEAT;
const MOST_REPEATS: u64 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Do(Task),
    /// Add a gate, or a todo that the goal itself needs.
    Add(Item),
    /// End the lease, because its holder is dead or has hung.
    Reclaim,
    Finish,
    Wait(Wait),
    Ended(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    Worker(Task),
    Paused,
    /// Waiting for a monitor: its item number, and when it is due.
    Monitor(u64, u64),
    Retry(u64),
    /// Waiting for the answer to the gate with this item number.
    Answer(u64),
}

impl Decision {
    /// Returns the event that a worker writes to act on this decision, if there is one.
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
    /// Decides the next step. `is_alive` says whether a worker is busy. The caller itself is not.
    pub fn decide(&self, now: u64, is_alive: impl Fn(&str) -> bool) -> Decision {
        if let Some(ending) = self.ending {
            return Decision::Ended(ending);
        } else if let Some(lease) = &self.lease {
            if now < lease.heard + LEASE_TIME && is_alive(&lease.worker) {
                return Decision::Wait(Wait::Worker(lease.task));
            }
            return Decision::Reclaim;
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

    /// Decides on a ready todo. Returns `None` while a budget or outage gate waits for an answer.
    fn about_todo(&self, number: u64, entry: &Entry, now: u64) -> Option<Decision> {
        let stuck = |how: String, last: &str| {
            let text = format!(
                "Todo {number} {how}: {:.200}\n{last}\nAnswer retry or skip, or give some advice.",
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
                let text = format!("The goal has used up its {what}. Add the same budget again?");
                Decision::Add(Item::gate(text, Ask::Budget, None))
            }
            None if self.outages >= MOST_OUTAGES => {
                let text = format!("The agent cannot run: {}", self.trouble);
                Decision::Add(Item::gate(text, Ask::Outage, None))
            }
            None if now < self.retry_at => Decision::Wait(Wait::Retry(self.retry_at)),
            None => Decision::Do(Task::Todo(number)),
        })
    }

    /// Decides the next step once every item is closed.
    fn about_the_end(&self) -> Decision {
        let is_proven = |it: &Entry| {
            !it.is_skipped && matches!(&it.item.kind, Kind::Todo(checks) if !checks.is_empty())
        };
        let review = |why: &str| {
            let text = format!("{why} Accept it? Any answer but yes or no becomes a todo.");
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

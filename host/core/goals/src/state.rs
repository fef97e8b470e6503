//! A goal's state, computed by replaying its events.

use std::collections::BTreeMap;

use cas_api::Budget;

use crate::{Ask, Ending, Event, GoalSpec, Item, Kind, Record, Task, Verdict};

/// A worker writes at least this often. A gap over twice as long is sleep, and the excess is free.
pub const HEARTBEAT: u64 = 30_000;
const FIRST_RETRY: u64 = 2000;
const LONGEST_RETRY: u64 = 900_000;
/// The failed turns in a row after which the user is asked. The retries take about five hours.
pub(crate) const MOST_OUTAGES: u32 = 30;

#[derive(Clone, Debug, PartialEq)]
pub struct Goal {
    pub charter: GoalSpec,
    /// The number of events so far, and below, the time of the last one.
    pub events: u64,
    pub updated: u64,
    pub entries: Vec<Entry>,
    /// The budget in the goal spec, plus any extensions that the user has granted.
    pub budget: Budget,
    pub turns: u64,
    pub tokens: u64,
    pub millis: u64,
    /// The user's answers to requests for rights, by key. A refusal holds the user's words.
    pub rights: BTreeMap<String, Result<(), String>>,
    pub watched: BTreeMap<String, String>,
    pub ending: Option<Ending>,
    /// How many turns in a row failed to run, and below, the cause of the last failure.
    pub outages: u32,
    pub trouble: String,
    pub(crate) retry_at: u64,
    pub(crate) lease: Option<Lease>,
    pub(crate) is_paused: bool,
    pub(crate) is_verified: bool,
    /// Why the goal's own checks failed, if they failed with no todo left.
    pub(crate) shortfall: Option<String>,
}

/// An item and its current state.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub item: Item,
    pub is_closed: bool,
    pub is_skipped: bool,
    /// A todo's evidence or last rejection, a gate's answer, or a monitor's output.
    pub note: String,
    pub(crate) attempts: u64,
    /// How many attempts in a row had the result whose hash is `print`.
    pub(crate) repeats: u64,
    pub(crate) print: Option<u32>,
    pub(crate) due: u64,
    /// Whether this monitor has been polled since the last turn began.
    pub(crate) is_polled: bool,
    /// How many open gates block this item.
    pub(crate) held: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lease {
    pub worker: String,
    pub task: Task,
    pub heard: u64,
    pub has_spent: bool,
}

impl Goal {
    /// Rebuilds a goal from its log. Returns `None` unless the log starts with `Created`.
    pub fn replay(records: impl IntoIterator<Item = Record>) -> Option<Self> {
        let mut records = records.into_iter();
        let Record { at, event: Event::Created(charter) } = records.next()? else { return None };
        let mut goal = Self {
            budget: charter.budget,
            charter: *charter,
            events: 1,
            updated: at,
            entries: Vec::new(),
            turns: 0,
            tokens: 0,
            millis: 0,
            rights: BTreeMap::new(),
            watched: BTreeMap::new(),
            ending: None,
            outages: 0,
            trouble: String::new(),
            retry_at: 0,
            lease: None,
            is_paused: false,
            is_verified: false,
            shortfall: None,
        };
        records.for_each(|record| goal.apply(record));
        Some(goal)
    }

    pub fn apply(&mut self, Record { at, event }: Record) {
        (self.events, self.updated) = (self.events + 1, at);
        match event {
            Event::Created(_) => {}
            Event::Added(item) => self.add(item),
            Event::Edited { todo, checks } => match self.entry_mut(todo) {
                Some(entry) => entry.item.kind = Kind::Todo(checks),
                None => {
                    (self.charter.checks, self.is_verified, self.shortfall) = (checks, false, None)
                }
            },
            Event::Watched { name, digest } => _ = self.watched.entry(name).or_insert(digest),
            Event::Claimed { worker, task } => {
                if let Task::Todo(_) = task {
                    self.turns += 1;
                    self.entries.iter_mut().for_each(|entry| entry.is_polled = false);
                }
                self.lease = Some(Lease { worker, task, heard: at, has_spent: false });
            }
            Event::Spent { tokens } => self.spend(at, tokens),
            // Count no time here, since a dead worker's lease may be ended much later.
            Event::Ended(Verdict::Interrupted) => self.lease = None,
            Event::Ended(verdict) => self.end(at, verdict),
            Event::Answered { gate, words } => self.answer(gate, words),
            Event::Paused => self.is_paused = true,
            Event::Resumed => (self.is_paused, self.retry_at) = (false, 0),
            Event::Closed(ending) => self.ending = Some(ending),
        }
    }

    pub fn entry(&self, number: u64) -> Option<&Entry> {
        self.entries.get(number.checked_sub(1)? as usize)
    }

    pub fn numbered(&self) -> impl DoubleEndedIterator<Item = (u64, &Entry)> + Clone {
        self.entries.iter().enumerate().map(|(at, entry)| (at as u64 + 1, entry))
    }

    /// Returns whether the item is open, with no open gate or dependency blocking it.
    pub fn is_ready(&self, entry: &Entry) -> bool {
        let is_closed = |&number: &u64| self.entry(number).is_some_and(|it| it.is_closed);
        !entry.is_closed && entry.held == 0 && entry.item.after.iter().all(is_closed)
    }

    /// Returns the task that this worker holds the lease for.
    pub fn task_of(&self, worker: &str) -> Option<Task> {
        self.lease.as_ref().filter(|lease| lease.worker == worker).map(|lease| lease.task)
    }

    /// Returns whether this worker must abandon its current task.
    pub fn must_stop(&self, worker: &str) -> bool {
        let is_late = matches!(self.task_of(worker), Some(Task::Todo(_))) && self.is_out_of_time();
        self.task_of(worker).is_none() || self.ending.is_some() || self.is_paused || is_late
    }

    pub fn is_out_of_tokens(&self) -> bool {
        self.tokens >= self.budget.tokens
    }

    pub(crate) fn is_out_of_time(&self) -> bool {
        self.millis / 1000 >= self.budget.seconds
    }

    fn entry_mut(&mut self, number: Option<u64>) -> Option<&mut Entry> {
        self.entries.get_mut(number?.checked_sub(1)? as usize)
    }

    fn add(&mut self, item: Item) {
        match item.kind {
            Kind::Gate { holds, .. } => {
                self.entry_mut(holds).into_iter().for_each(|it| it.held += 1)
            }
            _ => (self.is_verified, self.shortfall) = (false, None),
        }
        self.entries.push(Entry {
            item,
            is_closed: false,
            is_skipped: false,
            note: String::new(),
            attempts: 0,
            repeats: 0,
            print: None,
            due: 0,
            is_polled: false,
            held: 0,
        });
    }

    /// Adds tokens and elapsed time. Only agent turns cost time, so a monitor can wait for weeks.
    fn spend(&mut self, at: u64, tokens: u64) {
        self.tokens = self.tokens.saturating_add(tokens);
        if let Some(Lease { task, heard, has_spent, .. }) = &mut self.lease {
            let gap = at.saturating_sub(std::mem::replace(heard, at)).min(2 * HEARTBEAT);
            self.millis += if let Task::Todo(_) = task { gap } else { 0 };
            *has_spent |= tokens > 0;
        }
    }

    fn end(&mut self, at: u64, verdict: Verdict) {
        self.spend(at, 0);
        let Some(Lease { task, has_spent, .. }) = self.lease.take() else { return };
        if let Verdict::Failed { why, may_pass } = verdict {
            // An outage uses up no turns.
            self.turns -= u64::from(matches!(task, Task::Todo(_)) && !has_spent);
            self.retry_at = at + (FIRST_RETRY << self.outages.min(16)).min(LONGEST_RETRY);
            (self.outages, self.trouble) =
                (if may_pass { self.outages + 1 } else { MOST_OUTAGES }, why);
            return;
        } else if !matches!(task, Task::Poll(_)) {
            (self.outages, self.retry_at) = (0, 0);
        }
        self.is_verified |= matches!(verdict, Verdict::Passed { verifies: true, .. });
        match (self.entry_mut(task.item()), verdict) {
            (Some(entry), Verdict::Passed { evidence, .. }) => {
                (entry.is_closed, entry.note) = (true, evidence)
            }
            (Some(entry), Verdict::Rejected { why, print }) => {
                entry.repeats =
                    if entry.print.replace(print) == Some(print) { entry.repeats + 1 } else { 1 };
                (entry.attempts, entry.note) = (entry.attempts + 1, why);
            }
            (Some(entry), Verdict::Quiet { print, ending }) => {
                let every =
                    if let Kind::Monitor { every, .. } = entry.item.kind { every } else { 0 };
                (entry.print, entry.note, entry.is_polled) = (print.or(entry.print), ending, true);
                entry.due = at.saturating_add(every.saturating_mul(1000));
            }
            (None, Verdict::Rejected { why, .. }) => self.shortfall = Some(why),
            _ => {}
        }
    }

    fn answer(&mut self, gate: u64, words: String) {
        let Some(entry) = self.entry_mut(Some(gate)) else { return };
        let Kind::Gate { ask, holds } = entry.item.kind.clone() else { return };
        (entry.is_closed, entry.note) = (true, words.clone());
        if let Some(held) = self.entry_mut(holds) {
            held.held -= 1;
            if ask == Ask::Stuck {
                (held.attempts, held.repeats) = (0, 0);
                (held.is_closed, held.is_skipped) = (words == "skip", words == "skip");
            }
        }
        match (ask, &*words) {
            (Ask::Permission(key), "yes") => _ = self.rights.insert(key, Ok(())),
            (Ask::Permission(key), _) => _ = self.rights.insert(key, Err(words)),
            (Ask::Outage, _) => (self.outages, self.retry_at) = (0, 0),
            (Ask::Budget, "yes") => {
                let (given, now) = (self.charter.budget, &mut self.budget);
                for (limit, spent, more) in [
                    (&mut now.turns, self.turns, given.turns),
                    (&mut now.tokens, self.tokens, given.tokens),
                    (&mut now.seconds, self.millis / 1000, given.seconds),
                ] {
                    *limit = if spent >= *limit { spent.saturating_add(more) } else { *limit };
                }
            }
            _ => {}
        }
    }
}

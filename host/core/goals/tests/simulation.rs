//! A seeded simulation in virtual time, with crashes, hangs, outages, a user and competing workers.
//! Every event passes through JSON, and every state is checked against the invariants.

#![allow(clippy::unwrap_used, reason = "the helpers of a test may panic as well")]

mod promises;

use std::collections::BTreeSet;

use cas_api::{Autonomy, Budget, Checks, ItemKind, NewGoal, NewItem, SessionId};
use cas_goals::{
    Ask, CheckRun, Decision, Ending, Event, Goal, HEARTBEAT, Kind, Record, Report, Task, Verdict,
};
use fastrand::Rng;

const MINUTE: u64 = 60_000;
const DAY: u64 = 24 * 60 * MINUTE;

struct Worker {
    name: String,
    /// The worker's task and when it will end. The worker does nothing before `wakes`.
    busy: Option<(Task, u64)>,
    wakes: u64,
}

struct World {
    random: Rng,
    now: u64,
    log: Vec<String>,
    goal: Goal,
    workers: Vec<Worker>,
    outage_ends: u64,
    /// The finished items and, below, the tokens, as the simulation itself counts them.
    finished: BTreeSet<u64>,
    tokens: u64,
    seen: BTreeSet<&'static str>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let checks = (!seed.is_multiple_of(4))
            .then(|| Checks { verify: Some("whole".into()), accept: vec!["ok".into()] });
        let budget = Budget {
            turns: random.u64(5..60),
            tokens: random.u64(20_000..400_000),
            seconds: random.u64(1800..30_000),
            attempts: 4,
            command_seconds: 0,
        };
        let new =
            NewGoal { objective: "all".into(), checks, budget: Some(budget), ..NewGoal::default() };
        let events = cas_goals::charter(
            new,
            Autonomy::Run,
            Default::default(),
            ("/p".as_ref(), &SessionId("s".into())),
        )
        .unwrap();
        let records: Vec<_> = events.into_iter().map(|event| Record { at: 0, event }).collect();
        let log = records.iter().map(|it| serde_json::to_string(it).unwrap()).collect();
        let workers =
            (0..3).map(|at| Worker { name: at.to_string(), busy: None, wakes: 0 }).collect();
        let (finished, seen, goal) =
            (BTreeSet::new(), BTreeSet::new(), Goal::replay(records).unwrap());
        let mut world =
            Self { random, now: 0, log, goal, workers, outage_ends: 0, finished, tokens: 0, seen };
        (0..world.random.usize(..60)).for_each(|_| world.add_item());
        world
    }

    fn chance(&mut self, one_in: u32, name: &'static str) -> bool {
        let happens = self.random.u32(..one_in) == 0;
        self.seen.extend(happens.then_some(name));
        happens
    }

    fn add_item(&mut self) {
        let count = self.goal.entries.len() as u64;
        let after = (0..count.min(2)).map(|_| self.random.u64(1..=count)).collect();
        let kind = [ItemKind::Gate, ItemKind::Monitor]
            .get(self.random.usize(..12))
            .copied()
            .unwrap_or(ItemKind::Todo);
        let checks = (kind == ItemKind::Todo && self.random.bool())
            .then(|| Checks { verify: Some("own".into()), accept: Vec::new() });
        let item = NewItem {
            kind,
            text: format!("item {count}"),
            after,
            checks,
            every: 600,
            on_change: self.random.bool(),
        };
        self.write(self.goal.extend(item).unwrap());
    }

    fn write(&mut self, events: Vec<Event>) {
        for event in events {
            let (before, record) =
                ((self.goal.tokens, self.goal.millis), Record { at: self.now, event });
            self.log.push(serde_json::to_string(&record).unwrap());
            self.goal.apply(record);
            assert!(self.goal.tokens >= before.0 && self.goal.millis >= before.1);
        }
        promises::hold(&self.goal, self.now);
    }

    fn step(&mut self, at: usize) {
        let Worker { name, busy, wakes } = &self.workers[at];
        let (name, busy) = (name.clone(), *busy);
        if self.now < *wakes {
        } else if self.chance(400, "crash") {
            self.workers[at] = Worker {
                name: format!("{at} at {}", self.now),
                busy: None,
                wakes: self.now + self.random.u64(..30 * MINUTE),
            };
        } else if busy.is_some() && self.chance(300, "hang") {
            self.workers[at].wakes = self.now + self.random.u64(..40 * MINUTE);
        } else if let Some((task, end)) = busy {
            self.work(at, &name, task, end);
        } else {
            let decision = self.goal.decide(self.now, |other| {
                other != name && self.workers.iter().any(|it| it.name == other)
            });
            if let Decision::Do(task) = decision {
                assert!(
                    task.item().is_none_or(|number| !self.finished.contains(&number)),
                    "{task:?} again"
                );
                let is_at_work =
                    |it: &Worker| it.busy.is_some() && self.goal.task_of(&it.name).is_some();
                assert!(!self.workers.iter().any(is_at_work));
                let time =
                    if let Task::Todo(_) = task { self.random.u64(..20 * MINUTE) } else { 0 };
                self.workers[at].busy = Some((task, self.now + time));
            }
            self.seen.extend((decision == Decision::Reclaim).then_some("takeover"));
            self.write(Vec::from_iter(decision.event(&name)));
        }
    }

    fn work(&mut self, at: usize, name: &str, task: Task, end: u64) {
        let (is_turn, has_lease) =
            (matches!(task, Task::Todo(_)), self.goal.task_of(name).is_some());
        let stop = |verdict| vec![Event::Ended(verdict)];
        let events = if !has_lease {
            self.seen.insert("lost lease");
            let late =
                self.goal.complete(name, &Report { reply: "ok".into(), ..Report::default() });
            assert_eq!(late, []);
            late
        } else if self.goal.must_stop(name) || (is_turn && self.goal.is_out_of_tokens()) {
            stop(Verdict::Interrupted)
        } else if is_turn && self.now < self.outage_ends {
            self.seen.insert("outage");
            stop(Verdict::Failed { why: "503".into(), may_pass: true })
        } else if self.now < end {
            let tokens = self.random.u64(..500);
            self.tokens += tokens;
            return self.write(vec![Event::Spent { tokens }]);
        } else {
            let report = self.report(task);
            let events = self.goal.complete(name, &report);
            if let Event::Ended(Verdict::Passed { verifies, .. }) = &events[0] {
                assert!(
                    matches!(task, Task::Poll(_))
                        || report.check_runs.iter().all(|it| it.has_passed)
                );
                assert!(!verifies || report.check_runs.iter().any(|it| it.command == "whole"));
                self.finished.extend(task.item());
            }
            events
        };
        self.workers[at].busy = None;
        self.write(events);
    }

    fn report(&mut self, task: Task) -> Report {
        let mut report = Report::default();
        if let Task::Todo(_) = task {
            report.reply = self.random.choice(["ok", "OK then", "ok", "hm", ""]).unwrap().into();
            report
                .todos
                .extend(self.chance(12, "proposal").then(|| format!("more at {}", self.now)));
            report.gates.extend(
                self.chance(12, "question")
                    .then(|| ("may I?".into(), Ask::Permission("it".into()))),
            );
        }
        for command in self.goal.commands(task, &report) {
            let has_passed = self.random.u32(..4) > 0;
            report.check_runs.push(CheckRun {
                command,
                has_passed,
                output: self.random.bool().to_string(),
            });
            if !has_passed {
                break;
            }
        }
        report
    }

    fn person(&mut self) {
        let is_open = |(_, it): &(u64, &cas_goals::Entry)| {
            self.goal.is_ready(it) && matches!(it.item.kind, Kind::Gate { .. })
        };
        let gate =
            self.goal.numbered().find(is_open).map(|(number, it)| (number, it.item.kind.clone()));
        if let Some((gate, Kind::Gate { ask, .. })) = gate
            && self.chance(20, "answer")
        {
            self.seen.extend(
                [(Ask::Budget, "budget"), (Ask::Stuck, "stuck")]
                    .into_iter()
                    .filter(|it| it.0 == ask)
                    .map(|it| it.1),
            );
            let words =
                self.random.choice(["yes", "yes", "yes", "no", "skip", "try harder"]).unwrap();
            self.write(
                self.goal.answer_gate(Some(gate), words, &Default::default()).unwrap_or_default(),
            );
        } else if self.chance(1000, "pause") {
            self.write(vec![Event::Paused]);
        } else if self.chance(40, "resume") {
            self.write(vec![Event::Resumed]);
        } else if self.chance(1000, "addition") {
            self.add_item();
        }
    }

    fn run_until(&mut self, end: u64) {
        while self.now < end && self.goal.ending.is_none() {
            self.now += HEARTBEAT;
            if self.chance(500, "outage begins") {
                self.outage_ends = self.now + self.random.u64(..180 * MINUTE);
            }
            self.person();
            let first = self.random.usize(..3);
            (first..first + 3).for_each(|at| self.step(at % 3));
        }
        let replayed =
            Goal::replay(self.log.iter().map(|line| serde_json::from_str(line).unwrap()));
        assert_eq!((replayed.as_ref(), self.goal.tokens), (Some(&self.goal), self.tokens));
    }
}

#[test]
fn a_day_of_trouble_breaks_no_promise_and_every_goal_ends() {
    let (mut seen, mut whole_days) = (BTreeSet::new(), 0);
    for seed in 0..24 {
        let mut world = World::new(seed);
        world.run_until(DAY);
        whole_days += usize::from(world.now == DAY);
        world.run_until(10 * DAY);
        let is_unproven = |it: &cas_goals::Entry| matches!(&it.item.kind, Kind::Todo(own) if own.is_empty() || it.is_skipped);
        let has_check =
            !world.goal.charter.checks.is_empty() || !world.goal.entries.iter().any(is_unproven);
        let has_skipped = world.goal.entries.iter().any(|entry| entry.is_skipped);
        match world.goal.ending {
            Some(Ending::Done) => assert!(has_check, "seed {seed}"),
            other => assert!(
                other == Some(Ending::Accepted) && (!has_check || has_skipped),
                "seed {seed}"
            ),
        }
        assert!(world.goal.entries.iter().all(|entry| entry.is_closed));
        seen.extend(world.seen);
    }
    assert!(whole_days >= 5, "{whole_days}");
    for trouble in [
        "crash",
        "hang",
        "takeover",
        "lost lease",
        "outage",
        "proposal",
        "question",
        "budget",
        "stuck",
        "pause",
    ] {
        assert!(seen.contains(trouble), "{trouble}");
    }
}

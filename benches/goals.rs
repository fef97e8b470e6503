//! Replaying a goal of 100,000 events. The yardstick is reading the same events as JSON values.

#![allow(clippy::unwrap_used, reason = "a benchmark may panic")]

use std::{hint::black_box, process::Command, time::Instant};

use cas_api::{Autonomy, Error, NewGoal, SessionId};
use cas_goals::{Event, Goal, Record, Task, Verdict};
use cas_store::Store;

const EVENTS: usize = 100_000;
const TODOS: u64 = 500;

/// The median, in milliseconds.
fn measure<T>(mut work: impl FnMut() -> T) -> f64 {
    let mut once = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed()
    };
    let mut times = [(); 9].map(&mut once);
    times.sort();
    times[4].as_secs_f64() * 1e3
}

/// Turns of eight rounds, each of which is rejected with a kilobyte of output.
fn history() -> Vec<Record> {
    let new = NewGoal {
        objective: "all".into(),
        todos: (0..TODOS).map(|it| format!("todo {it}")).collect(),
        ..NewGoal::default()
    };
    let first = cas_goals::charter(
        new,
        Autonomy::Run,
        Default::default(),
        ("/p".as_ref(), &SessionId::random()),
    );
    let turn = |turn: u64| {
        let claim = Event::Claimed {
            worker: "/home/user/.cas/workers/1-a".into(),
            task: Task::Todo(turn % TODOS + 1),
        };
        let end =
            Event::Ended(Verdict::Rejected { why: "output\n".repeat(143), print: turn as u32 });
        [claim].into_iter().chain(vec![Event::Spent { tokens: 900 }; 8]).chain([end])
    };
    let events = first.unwrap().into_iter().chain((0..).flat_map(turn));
    events.zip(0..).take(EVENTS).map(|(event, at)| Record { at, event }).collect()
}

fn main() {
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (store, records) = (Store::open(&home.path().join("cas.redb")).unwrap(), history());
    let id = store.write(|writer| {
        let id = writer.add_goal()?;
        records.iter().try_for_each(|record| writer.add_goal_event(id, record)).map(|()| id)
    });
    let (id, lines) =
        (id.unwrap(), Vec::from_iter(records.iter().map(|it| serde_json::to_string(it).unwrap())));
    let yardstick = measure(|| {
        lines.iter().map(|line| line.parse::<serde_json::Value>().unwrap()).collect::<Vec<_>>()
    });
    let replay = measure(|| {
        let goal = store.read(|read| Ok::<_, Error>(Goal::replay(read.goal_events(id, 0)?)));
        assert_eq!(goal.unwrap().unwrap().events, EVENTS as u64);
    });
    let mut why = Command::new(env!("CARGO_BIN_EXE_cas"));
    why.args(["goal", "why", "g1"]).env("CAS_HOME", home.path());
    let process = measure(|| assert!(why.output().unwrap().status.success()));
    for (what, millis) in [
        ("parsing the events as JSON", yardstick),
        ("replay from the store", replay),
        ("`cas goal why`", process),
    ] {
        println!("{what:28} {millis:7.1} ms {:5.2}x", millis / yardstick);
    }
}

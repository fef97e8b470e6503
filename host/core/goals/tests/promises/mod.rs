//! The invariants of `Goal::decide`, which hold in every state, at any time, for any workers.

use cas_goals::{Decision, Goal, Kind, Record, Task, Wait};

pub fn hold(goal: &Goal, now: u64) {
    for (time, is_alive) in [(now, true), (now, false), (now + 86_400_000, true)] {
        let decision = goal.decide(time, |_| is_alive);
        assert!(!goal.explain(&decision).1.is_empty());
        assert_eq!(goal.ending.is_some(), matches!(decision, Decision::Ended(_)));
        match decision {
            Decision::Do(Task::Todo(number)) => {
                let entry = goal.entry(number).unwrap();
                let holds_it = |it: &cas_goals::Entry| matches!(it.item.kind, Kind::Gate { holds, .. } if holds == Some(number));
                assert!(
                    !entry.is_closed
                        && entry.item.after.iter().all(|&it| goal.entry(it).unwrap().is_closed)
                );
                assert!(goal.entries.iter().all(|it| it.is_closed || !holds_it(it)));
                let budget = goal.budget;
                assert!(
                    goal.turns < budget.turns
                        && goal.tokens < budget.tokens
                        && goal.millis < budget.seconds * 1000
                );
            }
            Decision::Do(Task::Check) | Decision::Finish => {
                assert!(goal.entries.iter().all(|it| it.is_closed))
            }
            Decision::Wait(Wait::Worker(_)) => assert!(is_alive && time == now),
            Decision::Wait(Wait::Monitor(_, due) | Wait::Retry(due)) => assert!(due > time),
            Decision::Wait(Wait::Answer(gate)) => assert!(goal.is_ready(goal.entry(gate).unwrap())),
            // Writing the event must change the decision, or a worker would loop for ever.
            Decision::Add(_) | Decision::Reclaim => {
                let mut next = goal.clone();
                next.apply(Record { at: time, event: decision.event("w").unwrap() });
                assert_ne!(next.decide(time, |_| is_alive), decision);
            }
            _ => {}
        }
    }
}

//! Workers that are killed, and workers that compete.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Instant,
};

use serde_json::{Value, json};

use crate::harness::{
    Cas, Ran, Reply, eventually,
    goal::{obedient, todo},
    model::{Model, Move, bash},
};

/// Each has a check of its own, and can only be done after the one before it.
fn ten_todos(cas: &Cas) {
    cas.write("project/0", "");
    cas.goal(&["add", "count", "--paused", "--verify", "test -f 10"]).ok();
    for number in 1..=10 {
        let (text, check, before) = (
            format!("cp {} {number}", number - 1),
            format!("test -f {number}"),
            (number - 1).to_string(),
        );
        let after = if number > 1 { &["--after", &before][..] } else { &[] };
        cas.goal(&[&["todo", "g1", &text, "--verify", &check], after].concat()).ok();
    }
    cas.goal(&["resume", "g1"]).ok();
}

#[test]
fn ten_todos_survive_fifty_kills() {
    let (kills, asked) = (Arc::new(AtomicUsize::new(0)), Arc::new(Mutex::new(Vec::new())));
    let (killed, seen) = (kills.clone(), asked.clone());
    let model = Model::heeding(move |brief, results| {
        let number = todo(brief).rsplit(' ').next().unwrap().parse().unwrap_or(0);
        seen.lock().unwrap().push(number);
        match results {
            [] => Move::Say(json!([bash(todo(brief))])),
            // So that the goal outlasts the kills, however fast the machine is.
            _ if number * 5 > killed.load(Ordering::SeqCst) => Move::Raw(Reply::body("").stall()),
            _ => Move::Say(json!(format!("Did {number}."))),
        }
    });
    let cas = model.user();
    ten_todos(&cas);
    // The moments are spread over the time that a whole run of one todo takes, and a little more.
    let mut whole = |id: &str| {
        cas.goal(&["add", "true", "--verify", "true"]).ok();
        let start = Instant::now();
        cas.goal(&["run", id]).ok();
        start.elapsed()
    };
    let span = ["g2", "g3", "g4"].map(&mut whole).into_iter().min().unwrap().mul_f64(1.5);
    let (mut random, mut spent) = (fastrand::Rng::with_seed(50), [0; 3]);
    for _ in 0..50 {
        let mut worker = cas.spawn(&["goal", "run", "g1"]);
        std::thread::sleep(span.mul_f64(random.f64()));
        worker.kill().unwrap();
        assert_eq!(worker.wait().unwrap().code(), None, "it ended by itself");
        kills.fetch_add(1, Ordering::SeqCst);
        let goal = cas.await_status("ready");
        let now = ["turns", "tokens", "seconds"].map(|key| goal[key].as_u64().unwrap());
        assert!((0..3).all(|at| now[at] >= spent[at]), "{spent:?} {goal}");
        spent = now;
    }
    let goal = cas.goal(&["run", "g1", "--json"]).ok().json();
    assert_eq!(goal["status"], "done");
    let asked = asked.lock().unwrap();
    assert!(asked.is_sorted(), "a finished todo was worked on again: {asked:?}");

    let log = cas.goal(&["show", "g1", "--log"]).ok().stdout;
    let events: Vec<Value> =
        log.lines().map(|line| line.parse::<Value>().unwrap()["event"].clone()).collect();
    let count =
        |pointer: &str| events.iter().filter(|event| event.pointer(pointer).is_some()).count();
    assert_eq!(
        (count("/ended/passed"), json!(count("/claimed/task/todo"))),
        (10, goal["turns"].clone())
    );
    assert!(spent[0] > 10, "hardly a kill came in a turn: {spent:?}");
    let results = cas.cat("Goal g1: count");
    let results: Vec<_> = results.lines().filter(|line| line.starts_with("Did")).collect();
    assert_eq!(results, Vec::from_iter((1..=10).map(|number| format!("Did {number}."))));
    assert_eq!(std::fs::read_dir(cas.path("home/.cas/workers")).unwrap().count(), 0);
}

#[test]
fn competing_workers_do_each_todo_once() {
    let model = obedient();
    let cas = model.user();
    ten_todos(&cas);
    let _backend = cas.serve();
    for worker in [(); 3].map(|()| cas.spawn(&["goal", "run", "g1", "--json"])) {
        assert_eq!(Ran::from(worker).ok().json()["turns"], 10);
    }
    assert_eq!(model.bodies(true).len(), 20);
}

#[test]
fn a_dead_worker_s_todo_is_taken_over_and_a_restart_resumes() {
    let cas = obedient().user();
    cas.goal(&["add", "echo >> begun; test -f go || sleep 600", "--verify", "true"]).ok();
    let begun = |times| {
        eventually("a turn", || {
            std::fs::read(cas.path("project/begun")).is_ok_and(|it| it.len() == times)
        })
    };
    let mut first = cas.spawn(&["goal", "run", "g1"]);
    begun(1);
    let backend = cas.serve();
    assert_eq!(cas.shown()["status"], "running");
    first.kill().and_then(|()| first.wait()).unwrap();
    begun(2);
    drop(backend);
    let _backend = cas.serve();
    begun(3);
    cas.run(&["serve", "stop"]).ok();
    cas.write("project/go", "");
    let backend = cas.serve();
    assert_eq!(cas.await_status("done")["turns"], 4);
    assert!(backend.logged("goal") > 0);
}

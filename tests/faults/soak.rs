//! Long use, of a TUI by itself and of a backend with a TUI attached.

use std::{
    fs,
    time::{Duration, Instant},
};

use crate::harness::{Cas, Reply, Server, tmux::Tmux, wire};

/// In one session. With `CAS_TEST_SOAK_MINUTES` more sessions follow for that long.
const ROUNDS: usize = 40;
const MOST_GROWTH: f64 = 1.1;

#[derive(Clone, Copy, Debug)]
struct Usage {
    /// What it has allocated and touched. Pages of its program come and go at the system's wish.
    kilobytes: usize,
    descriptors: usize,
    threads: usize,
}

fn usage(process: &str) -> Usage {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let field = |name| {
        status.lines().find_map(|it| it.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
    };
    let descriptors = fs::read_dir(format!("/proc/{process}/fd")).unwrap().count();
    Usage {
        kilobytes: field("RssAnon:").unwrap(),
        descriptors,
        threads: field("Threads:").unwrap(),
    }
}

fn model() -> Server {
    Server::new(|request| {
        let last = request.body["messages"].as_array().and_then(|all| all.last());
        let said = last.and_then(|it| it["content"].as_str()?.lines().last()).unwrap_or_default();
        let prose = "Some words of a reply, with **marks** in them. ".repeat(10);
        match said {
            _ if said.contains("break off") => Reply::body(wire::text(&prose)).abort(),
            _ if said.contains("add a comment") => {
                Reply::body(wire::completion("```sh\n#!/bin/sh\n# noted\necho ran\n```"))
            }
            _ if said.contains("shell script") => {
                Reply::body(wire::completion("```sh\n#!/bin/sh\necho ran\n```"))
            }
            _ => Reply::body(wire::completion(&format!("{prose}\n\nThe end."))),
        }
    })
}

fn round(number: usize, tmux: &Tmux, cas: &Cas) {
    if number % ROUNDS == ROUNDS - 1 {
        tmux.press("C-n").wait_gone("closed \"");
    }
    for (message, sign) in [
        ("hello there", "The end."),
        ("why did you break off?", "/retry"),
        ("write a shell script", "created \""),
        ("add a comment", "updated \""),
        ("run it", "exit 0"),
        ("/count", "counted"),
        ("undo", "undid"),
        ("close it", "closed \""),
    ] {
        let answer =
            |screen: &str| Some(screen.rsplit_once(&format!("> {message}"))?.1.contains(sign));
        tmux.send(message).until(sign, |screen| answer(screen) == Some(true));
    }
    cas.pipe(&["ws", "put", "Beside"], format!("round {number}")).ok();
}

#[test]
fn memory_descriptors_and_threads_stay_flat() {
    let server = model();
    let [alone, served] = [(); 2].map(|()| Cas::with(&server));
    for cas in [&alone, &served] {
        cas.script("count.lua", "cas.command('count', 'Counts', function() cas.reply('counted ' .. #cas.workspaces()) end)");
    }
    // So that none of them has to compile, which takes more memory than all that follows.
    alone.run(&["doctor", "--only", "plugins"]).ok();
    let backend = served.serve();
    let screens = [Tmux::start(&alone), Tmux::start(&served)];
    screens.iter().for_each(|tmux| _ = tmux.wait("mock"));
    let processes = [alone.read("pid"), served.read("pid"), backend.child.id().to_string()];

    let minutes = std::env::var("CAS_TEST_SOAK_MINUTES").map_or(0, |it| it.parse().unwrap());
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < ROUNDS || start.elapsed() < Duration::from_mins(minutes) {
        round(samples.len(), &screens[0], &alone);
        round(samples.len(), &screens[1], &served);
        samples.push(processes.each_ref().map(|id| usage(id.trim())));
        // What they do when left alone must not pile up either.
        std::thread::sleep(Duration::from_secs(minutes.min(2)));
    }

    // The first half is for caches to fill. Medians, since work may be going on at any one sample.
    let quarters: Vec<_> = samples.chunks_exact(samples.len() / 4).collect();
    for (at, name) in ["the TUI alone", "the attached TUI", "the backend"].into_iter().enumerate() {
        let median = |quarter: usize, of: fn(&Usage) -> usize| {
            let mut all: Vec<_> = quarters[quarter].iter().map(|it| of(&it[at])).collect();
            all.sort();
            all[all.len() / 2]
        };
        let figures = |quarter| Usage {
            kilobytes: median(quarter, |it| it.kilobytes),
            descriptors: median(quarter, |it| it.descriptors),
            threads: median(quarter, |it| it.threads),
        };
        let all @ [_, _, before, after] = [0, 1, 2, 3].map(figures);
        println!("{name}, in each quarter of {} rounds: {all:?}", samples.len());
        assert!(after.kilobytes as f64 <= before.kilobytes as f64 * MOST_GROWTH, "{name}: {all:?}");
        assert!(after.descriptors <= before.descriptors + 2, "{name}: {all:?}");
        assert!(after.threads <= before.threads + 4, "{name}: {all:?}");
    }
    screens.iter().for_each(|tmux| tmux.press("C-c").ended(0));
}

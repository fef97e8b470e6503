//! What a large store adds to start-up, what edits take on disk, and how time and memory grow with
//! the work. All of it is measured on the program, from outside.

#![allow(clippy::unwrap_used, reason = "a benchmark may panic")]

#[allow(dead_code, unused_imports, reason = "shared with the tests, which use the rest")]
#[path = "../tests"]
mod shared {
    pub mod harness;
}

use std::{
    fs::File,
    time::{Duration, Instant},
};

use cas_api::{Author, Kind, RequestId, Role, SessionId};
use cas_store::{Exchange, Message, Session, Store, StoreError, Tab, Version, Writer};
use shared::harness::{self, Cas, Ran, Reply, Server, median, pty::Pty, wire};

const STARTS: usize = 101;
const RUNS: usize = 5;

fn document(bytes: usize) -> String {
    let line = |number: usize| format!("Line {number:08} of a text that goes on, and on.\n");
    (0..bytes / line(0).len()).map(line).collect()
}

fn stored(server: &Server, sessions: usize, tabs_in_each: usize) -> Cas {
    stored_with_closed(server, sessions, tabs_in_each, 0)
}

/// Each session has ten messages for each tab. The last is the project's.
fn stored_with_closed(server: &Server, sessions: usize, tabs_in_each: usize, closed: usize) -> Cas {
    let cas = Cas::with(server);
    let (directory, text) = (cas.path("project").display().to_string(), document(2000));
    let fill = |writer: &Writer| {
        for _ in 0..sessions {
            let mut session = Session::new(SessionId::random(), directory.clone());
            for number in 0..tabs_in_each {
                let mut tab =
                    Tab::new(session.id.clone(), &format!("Tab {number}"), Kind::Document);
                tab.open = number >= closed;
                writer.add_version(&mut tab, &Version::new(Author::User, "made"), &text)?;
                session.active = Some(tab.id);
            }
            for _ in 0..tabs_in_each * 10 {
                let messages = vec![
                    Message::new(Role::User, "a question"),
                    Message::new(Role::Assistant, &text[..400]),
                ];
                let (attachment, passage, is_by_agent, shares_secrets) = Default::default();
                let exchange = Exchange {
                    context: Vec::new(),
                    request: RequestId::random(),
                    time: 0,
                    ended: true,
                    attachment,
                    passage,
                    is_by_agent,
                    shares_secrets,
                    messages,
                };
                writer.put_exchange(&session.id, None, &exchange)?;
            }
            writer.put_session(&mut session)?;
            writer.make_latest(&session)?;
        }
        Ok::<_, StoreError>(())
    };
    Store::open(&cas.path("home/.cas/cas.redb")).unwrap().write(fill).unwrap();
    cas
}

/// Milliseconds and peak megabytes.
fn cost(cas: &Cas, args: &[&str], input: impl Fn(usize) -> String) -> [f64; 2] {
    let run = |round| {
        let stdin = File::open(cas.write("input", input(round))).unwrap();
        let mut command = cas.command("time");
        command.args(["--format", "%M", harness::BINARY]).args(args).stdin(stdin);
        let start = Instant::now();
        let ran = Ran::from(command.spawn().unwrap()).ok();
        (start.elapsed(), ran.stderr.lines().last().unwrap().parse::<u64>().unwrap())
    };
    let (times, peaks): (Vec<_>, Vec<_>) = (0..RUNS).map(run).unzip();
    [median(times), peaks[RUNS - 1] as f64 * 1024.0 / 1e6]
}

fn start_up(homes: &[(&str, &Cas)]) {
    let mut times = vec![[const { Vec::new() }; 3]; homes.len()];
    for _ in 0..STARTS {
        for ((_, cas), [one_shot, echo, ready]) in homes.iter().zip(&mut times) {
            let start = Instant::now();
            cas.say("Say hello.").ok();
            one_shot.push(start.elapsed());
            let start = Instant::now();
            let mut pty = Pty::start(cas, 120, 40);
            let mut seen = pty.read_until("\x1b[?2004h");
            seen += &pty.write("ж").read_until("ж");
            echo.push(start.elapsed());
            // The model is named once the session is on the screen.
            let _ = (!seen.contains("mock")).then(|| pty.read_until("mock"));
            ready.push(start.elapsed());
        }
    }
    let medians: Vec<_> = times.into_iter().map(|it: [Vec<Duration>; 3]| it.map(median)).collect();
    for ((name, _), own) in homes.iter().zip(&medians) {
        let [one_shot, echo, ready] = [0, 1, 2]
            .map(|at| format!("{:.1} ms ({:.2} times)", own[at], own[at] / medians[0][at]));
        println!("{name}: one-shot {one_shot}, key echo {echo}, session shown {ready}");
    }
}

fn edits() {
    let (cas, mut text, mut random) =
        (Cas::new(), document(1_000_000), fastrand::Rng::with_seed(1));
    for round in 0..=1000 {
        cas.put("Large", "document", &text);
        text.insert_str(random.usize(..text.len()), &format!("edit {round}"));
    }
    let bytes = cas.path("home/.cas/cas.redb").metadata().unwrap().len();
    println!("1,000 edits of a 1 MB tab: a store of {:.1} MB", bytes as f64 / 1e6);
}

fn growth(what: &str, usual: usize, measure: impl Fn(usize) -> [f64; 2]) {
    let [[time, memory], [more_time, more_memory]] = [usual, 10 * usual].map(measure);
    println!(
        "{what}, {usual} and ten times that: {time:.0} and {more_time:.0} ms ({:.1} times), \
         {memory:.0} and {more_memory:.0} MB ({:.1} times)",
        more_time / time,
        more_memory / memory
    );
}

fn main() {
    let server = Server::saying(&["Hello."]);
    let (empty, spread, single) =
        (Cas::with(&server), stored(&server, 1000, 10), stored(&server, 1, 10_000));
    start_up(&[
        ("an empty store", &empty),
        ("10,000 tabs and 100,000 messages in 1,000 sessions", &spread),
    ]);
    let old = stored_with_closed(&server, 1, 10_000, 9990);
    start_up(&[("an empty store", &empty), ("the same in one session, ten open", &old)]);
    start_up(&[("an empty store", &empty), ("the same, all open in one session", &single)]);
    let [time, _] = cost(&spread, &["ws", "list"], |_| {
        std::fs::remove_file(spread.path("home/.cas/cas.redb.seal")).unwrap();
        String::new()
    });
    let size = spread.path("home/.cas/cas.redb").metadata().unwrap().len();
    println!("a start that checks every page of {:.0} MB: {time:.0} ms", size as f64 / 1e6);
    edits();

    let nothing = |_| String::new();
    growth("chunks in a reply", 20_000, |chunks| {
        let reply = Reply::body(wire::text("word ").repeat(chunks) + &wire::finish("stop"));
        cost(&Cas::with(&Server::new(move |_| reply.clone())), &["-p", "Say hello."], nothing)
    });
    growth("bytes in a tab that is changed", 1_000_000, |bytes| {
        let changed = |round| document(bytes).replace("000 of", &format!("{round} of"));
        cost(&Cas::new(), &["ws", "put", "Large", "--kind", "document"], changed)
    });
    growth("bytes piped to a message", 100_000, |bytes| {
        cost(&empty, &["-p", "Say hello."], |_| document(bytes))
    });
    growth("tabs in the session of a message", 100, |tabs| {
        cost(&stored(&server, 1, tabs), &["-p", "Say hello."], nothing)
    });
    growth("sessions that are searched", 100, |count| {
        cost(&stored(&server, count, 10), &["search", "absent"], nothing)
    });
    growth("sessions that are backed up", 100, |count| {
        let cas = stored(&server, count, 10);
        cost(&cas, &["backup", "copy"], |_| {
            let _ = std::fs::remove_file(cas.path("project/copy"));
            String::new()
        })
    });
}

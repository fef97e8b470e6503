//! What a route, a key and a frame cost, and what an idle workbench does. Each figure stands beside
//! a yardstick from the same run.

#![allow(clippy::unwrap_used, reason = "a benchmark may panic")]

#[allow(dead_code, unused_imports, reason = "shared with the tests, which use the rest")]
#[path = "../tests"]
mod shared {
    pub mod harness;
}

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use cas_api::{Action, Client, Event, Exchange, Message, Prompt, RequestId, Role, Update};
use cas_tui::Workbench;
use crossterm::event::{Event as Input, KeyCode};
use ratatui::{Terminal, backend::TestBackend};
use shared::harness::{Cas, Reply, Server, engine::ask, pty::Pty, wire};

const KEYS: usize = 1000;
const IDLE_TIME: Duration = Duration::from_secs(20);

/// The median and the 99th percentile, in microseconds.
fn spread(mut times: Vec<Duration>) -> [f64; 2] {
    times.sort();
    [50, 99].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1e6)
}

fn document(lines: usize) -> String {
    let line = |n: usize| match n % 10 {
        0 => format!("## Part {n}\n"),
        1 | 9 => "\n".into(),
        2..5 => format!("- item {n}, with **some** `marks` and 一些汉字\n"),
        _ => format!(
            "Line {n} of a paragraph, which is long enough to have to wrap in a pane of the usual width.\n"
        ),
    };
    (0..lines).map(line).collect()
}

/// From the request until the route is back, with the look at the policy, the plugins and the store.
async fn routing() {
    let cas = Cas::new();
    for (title, kind) in
        [("Project Proposal", "document"), ("Todo List", "list"), ("Python Script", "code")]
    {
        cas.put(title, kind, "text");
    }
    let samples = include_str!("../tests/intents.tsv").lines().skip(1);
    let samples = samples.map(|line| line.split_once('\t').unwrap().1.replace("\\n", "\n"));
    let (english, chinese): (Vec<_>, Vec<_>) = samples.partition(|text| text.is_ascii());
    let (pasted, one_line) =
        (format!("fix this:\n{}", &document(2000)[..100_000]), "word ".repeat(20_000));
    let (mut client, mut yardstick) = (cas.opened().await, None);
    for (name, messages) in [
        ("/help, with no plugin", vec!["/help".to_owned()]),
        ("English", english),
        ("Chinese", chinese),
        ("a paste of 100 KB", vec![pasted]),
        ("100 KB on one line", vec![one_line]),
    ] {
        let mut times = Vec::new();
        for text in messages.iter().cycle().take(5000) {
            let (action, start) =
                (Action::Route(Prompt { text: text.clone(), ..Prompt::default() }), Instant::now());
            ask(&mut client, action).await;
            times.push(start.elapsed());
        }
        let [median, worst] = spread(times);
        let ratio = median / *yardstick.get_or_insert(median);
        println!(
            "route, {name:<22} {median:>6.1} µs, p99 {worst:>6.1} µs ({ratio:.1} times /help)"
        );
    }
}

/// From writing a key to the terminal until the real program has drawn it.
fn echoes(terminal: &mut Pty) -> [f64; 2] {
    let echo = |key: char| {
        // Out of step with the frames of the stream.
        thread::sleep(Duration::from_micros(fastrand::u64(3000..9000)));
        let start = Instant::now();
        terminal.write(&key.to_string()).read_until(&key.to_string());
        start.elapsed()
    };
    spread(('가'..).take(KEYS).map(echo).collect())
}

fn keys() {
    let tokens = (0..60_000).map(|n| wire::text(if n % 12 == 0 { "token\n" } else { "token " }));
    let start = Reply::body(wire::text(&format!("{}§", document(10_000))));
    let stream = tokens.collect::<Vec<_>>().chunks(10).fold(start, |reply, ten| {
        ten.iter().fold(reply, |reply, token| reply.then(token.clone())).pause(9)
    });
    let (server, mut yardstick) = (Server::replying([stream]), None);
    for (name, message, then) in [
        ("nothing streams", "", ""),
        ("typing a message while a new tab streams", "/doc anything\r", ""),
        ("typing in a tab while its edit streams", "/edit anything\r", "\te"),
    ] {
        let cas = Cas::with(&server).set("CAS_CONTEXT", "1000000");
        cas.put("Long", "document", &document(10_000));
        let mut terminal = Pty::start(&cas, 160, 50);
        terminal.read_until("version");
        terminal.write(message);
        if !message.is_empty() {
            terminal.read_until("token");
            terminal.write(then);
        }
        let [median, worst] = echoes(&mut terminal).map(|micros| micros / 1000.0);
        let ratio = worst / *yardstick.get_or_insert(worst);
        println!("key to frame, {name:<42} {median:.2} ms, p99 {worst:.2} ms ({ratio:.1} times)");
    }
}

/// A key in the editor and the frame after it, at the end of the tab and of the chat.
async fn frames() {
    let mut yardstick = None;
    for (lines, exchanges) in [(100, 20), (10_000, 2000), (200_000, 40_000)] {
        let cas = Cas::new();
        cas.put("Long", "document", &document(lines));
        let Client { requests, mut events } = cas.engine();
        let mut app = Workbench::new(requests, cas.workbench_options(), || {});
        while let Some(event) =
            events.recv().await.filter(|it| !matches!(it.update, Update::Done(_)))
        {
            app.on_event(event);
        }
        for number in 0..exchanges {
            let said = [(Role::User, "a question".to_owned()), (Role::Assistant, document(10))];
            let messages = said.map(|(role, text)| Message { role, text }).into();
            let update =
                Update::Exchange(Exchange { number, request: RequestId(number), messages });
            app.on_event(Event { seq: 0, request: None, update });
        }
        let mut terminal = Terminal::new(TestBackend::new(160, 50)).unwrap();
        let mut frame = |key: KeyCode| {
            let start = Instant::now();
            app.on_input(&[Input::Key(key.into())]);
            terminal.draw(|frame| app.draw(frame)).unwrap();
            start.elapsed()
        };
        for key in [KeyCode::Tab, KeyCode::End, KeyCode::Char('e')] {
            frame(key);
        }
        let [median, _] = spread(
            [KeyCode::Char('x'), KeyCode::Backspace]
                .into_iter()
                .cycle()
                .take(KEYS)
                .map(frame)
                .collect(),
        );
        let ratio = median / *yardstick.get_or_insert(median);
        println!(
            "frame, {lines:>6} lines and {exchanges:>5} exchanges {median:>6.0} µs ({ratio:.2} times)"
        );
    }
}

fn idling() {
    let cas = Cas::with(&Server::saying(&["Hi"]));
    cas.write("project/long.md", document(10_000));
    cas.run(&["ws", "open", "long.md"]).ok();
    let mut terminal = Pty::start(&cas, 160, 50);
    terminal.read_until("version");
    terminal.write("hello\r").read_until("Hi");
    thread::sleep(Duration::from_secs(3));
    let busy = || -> u64 {
        let threads =
            fs::read_dir(format!("/proc/{}/task", terminal.child.id())).unwrap().flatten();
        let nanos = |thread: fs::DirEntry| {
            fs::read_to_string(thread.path().join("schedstat"))
                .ok()?
                .split(' ')
                .next()?
                .parse::<u64>()
                .ok()
        };
        threads.filter_map(nanos).sum()
    };
    // Idle threads end after ten seconds, and their time would go from the sum.
    thread::sleep(Duration::from_secs(11));
    let before = busy();
    thread::sleep(IDLE_TIME);
    println!(
        "idle, with a file open: {:.3}% of one core",
        (busy() - before) as f64 * 100.0 / IDLE_TIME.as_nanos() as f64
    );
}

fn main() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let wanted = |part: &str| {
        std::env::args().nth(1).is_none_or(|named| named == part || named == "--bench")
    };
    if wanted("routing") {
        runtime.block_on(routing());
    }
    if wanted("frames") {
        runtime.block_on(frames());
    }
    wanted("keys").then(keys);
    wanted("idle").then(idling);
}

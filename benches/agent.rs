//! The agent's costs. The model is scripted, and answers at once unless it is said otherwise.
#![allow(clippy::unwrap_used, reason = "a benchmark may panic")]

#[allow(dead_code, unused_imports, reason = "shared with the tests, which use the rest")]
#[path = "../tests"]
mod shared {
    pub mod harness;
}

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use cas_checkpoint::{Checkpoints, Scope};
use serde_json::{Value, json};
use shared::harness::median;
use shared::harness::{
    Cas, Ran, Reply, Server,
    model::{Model, Move, bash, read, write},
    plugins::{TOOLBOX, guest},
    server::Request,
    wire,
};

const ROUNDS: usize = 50;
const SUMMARY_TIME: Duration = Duration::from_secs(2);
const THINKING_TIME: Duration = Duration::from_millis(300);
const FILES: usize = 50_000;

fn rounds(server: &Server) -> Vec<Request> {
    server.asks().into_iter().filter(|request| request.body["tools"].is_array()).collect()
}

/// From each request to the next.
fn gaps(server: &Server) -> Vec<Duration> {
    rounds(server).windows(2).map(|pair| pair[1].at - pair[0].at).collect()
}

fn bytes(request: &Request) -> usize {
    request.headers["content-length"].parse().unwrap()
}

/// Each round makes the calls that `calls` gives for it. The server does nothing but answer.
fn timed(cas: Cas, count: usize, calls: impl Fn(usize) -> Vec<Value>) -> (f64, Server) {
    let reply = |round: usize| {
        let call = |(at, call): (usize, Value)| {
            let function = json!({ "name": call[0], "arguments": call[1].to_string() });
            wire::delta(
                json!({ "tool_calls": [{ "index": at, "id": format!("c{round}x{at}"), "function": function }] }),
            )
        };
        calls(round).into_iter().enumerate().map(call).collect::<String>()
            + &wire::finish("tool_calls")
    };
    let replies = (0..count).map(reply).chain([wire::completion("Done.")]);
    let server =
        Server::replying(replies.map(|body| Reply::body(body).header("connection", "keep-alive")));
    cas.set("CAS_PROVIDER", "openai-compatible")
        .set("CAS_BASE_URL", &server.url)
        .set("CAS_MODEL", "mock")
        .agent("run")
        .ok();
    (median(gaps(&server)), server)
}

fn long_session() {
    let peak = |config: &str, context: &str| {
        let script = |round| {
            sleep(THINKING_TIME);
            Move::Say(if round < ROUNDS {
                json!([bash(&format!("seq -f 'round {round}, line %g' 2000"))])
            } else {
                json!("Done.")
            })
        };
        let model = Model::summarising("openai-compatible", || sleep(SUMMARY_TIME), script);
        let cas = model.user().set("CAS_CONTEXT", context);
        cas.write("home/.cas/config.toml", config);
        let ran = cas.run(&["-p", "go", "--agent", "--autonomy", "run", "--json"]).ok();
        let waits = ran
            .events("progress")
            .iter()
            .filter(|it| it["label"] == "summarising the conversation" && it["finished"] == true)
            .count();
        let longest = gaps(&model.server)[1..].iter().max().unwrap().as_millis();
        println!(
            "  {} summary requests, {waits} waits for one, longest round {longest} ms",
            model.bodies(false).len()
        );
        rounds(&model.server).iter().map(bytes).max().unwrap()
    };
    println!(
        "{ROUNDS} rounds that each print 38 KB; a reply takes {THINKING_TIME:?} and a summary {SUMMARY_TIME:?}"
    );
    let (usual, off) = (
        peak("", "200000"),
        peak("[agent]\noutput-bytes = 100000000\ncompact-tokens = 100000000", "100000000"),
    );
    println!(
        "peak prompt: {usual} bytes, and {off} with spill and compaction off ({:.1}%)",
        usual as f64 / off as f64 * 100.0
    );
}

fn overhead() {
    let cas = Cas::new();
    (0..ROUNDS).for_each(|n| {
        drop(cas.write(&format!("project/{n}"), "a line of a small file\n".repeat(40)))
    });
    let (round, server) = timed(cas, ROUNDS, |n| vec![read(&n.to_string())]);
    println!("a round with one read: {round:.2} ms");
    println!("the first request: {} bytes", bytes(&rounds(&server)[0]));
    println!(
        "a round with one command: {:.2} ms",
        timed(Cas::new(), ROUNDS, |n| vec![bash(&format!("echo {n}"))]).0
    );
}

fn side_by_side() {
    let [one, eight] = [1, 8].map(|count| {
        let cas = Cas::new().having("box", &guest("toolbox"), TOOLBOX);
        timed(cas, 9, |round| {
            vec![json!(["nap", { "millis": 200, "other": round.to_string() }]); count]
        })
        .0
    });
    println!("calls of 200 ms: one {one:.0} ms, eight {eight:.0} ms ({:.2} times)", eight / one);
}

fn search() {
    let (cas, text) = (Cas::new(), "fn ordinary(line: &str) -> usize { line.len() }\n".repeat(80));
    for n in 0..FILES {
        cas.write(
            &format!("project/p{}/m{}/f{n}.rs", n % 50, n % 1000),
            format!("{text}// needle{}x\n", n % 5000),
        );
    }
    let pattern = |n: usize| format!("needle{n}x");
    let ripgrep = |n| {
        let start = Instant::now();
        let found =
            Ran::from(cas.command("rg").args(["-n", &pattern(n), "."]).spawn().unwrap()).ok();
        assert_eq!(found.stdout.lines().count(), 10);
        start.elapsed()
    };
    let ripgrep = median((0..9).map(ripgrep).collect());
    let (own, server) = timed(cas, 9, |n| vec![json!(["grep", { "pattern": pattern(n) }])]);
    assert_eq!(server.last_words().matches("// needle8x").count(), 10);
    println!(
        "grep over {FILES} files: {own:.0} ms, ripgrep {ripgrep:.0} ms ({:.2} times)",
        own / ripgrep
    );
}

/// In a committed project of [`FILES`] unchanged files. The three timings take turns.
fn checkpoint() {
    let cas = Cas::new();
    for n in 0..FILES {
        cas.write(&format!("project/p{}/m{}/f{n}.rs", n % 50, n % 1000), format!("// {n}\n"));
    }
    let git = |line: &str| {
        let (start, mut git) = (Instant::now(), cas.command("git"));
        git.args(["-c", "user.name=T", "-c", "user.email=t@t.test", "-c", "gc.auto=0"]);
        Ran::from(git.args(line.split(' ')).spawn().unwrap()).ok();
        start.elapsed()
    };
    for line in ["init -q", "add .", "commit -qm all", "gc -q"] {
        git(line);
    }
    let scope = Scope {
        root: cas.path("project"),
        left_out: Vec::new(),
        build_folders: vec!["node_modules".into()],
        ignored_build_folders: vec!["target".into()],
        budget: 4 << 30,
    };
    // Those before and after a command, in a process that has taken none yet.
    let pair = |turn: u64| {
        let (start, checkpoints) =
            (Instant::now(), Checkpoints::new(&cas.path("kept"), Vec::new()));
        let record = checkpoints.record("session", turn).unwrap();
        let command = checkpoints.begin(&record, scope.clone()).unwrap();
        let before = start.elapsed();
        checkpoints.finish(&record, command).unwrap();
        (before, start.elapsed() - before)
    };
    // Neither Git nor cas trusts the times of a file that has only just been written.
    sleep(Duration::from_secs(3));
    let (first, _) = pair(0);
    let (status, pairs): (Vec<_>, Vec<_>) =
        (1..=15).map(|turn| (git("status"), pair(turn))).unzip();
    let (before, after) = pairs.into_iter().unzip();
    let [status, before, after] = [status, before, after].map(median);
    let (round, _) = timed(cas, 9, |n| vec![bash(&format!("echo {n}"))]);
    println!(
        "a checkpoint of {FILES} files: {before:.0} ms in a new process ({:.2} times) and then {after:.0} ms \
         ({:.2} times), git status {status:.0} ms; the very first {first:.1?}; a whole round with a command {round:.0} ms",
        before / status,
        after / status,
    );
}

fn many_files() {
    let [few, many] = [100, 3000].map(|count: usize| {
        let (start, per_round) = (Instant::now(), count.min(1000));
        let create = |n| write(&format!("f{n}"), "text");
        let calls = |round| (round * per_round..).take(per_round).map(create).collect();
        timed(Cas::new().set("CAS_CONTEXT", "10000000"), count / per_round, calls);
        start.elapsed().as_secs_f64() * 1000.0 / count as f64
    });
    println!(
        "creating a file: {many:.2} ms in a turn of 3,000, {few:.2} ms in one of 100 ({:.2} times)",
        many / few
    );
}

/// Each against the same line of Bash outside the sandbox.
fn commands() {
    let lines = [
        ("git status beside a tracked .env", "git status >/dev/null"),
        (
            "creating and removing 20,000 files",
            "mkdir -p target/x && cd target/x && seq 20000 | xargs touch && rm -r ../x",
        ),
    ];
    for (what, line) in lines {
        let cas = Cas::new();
        cas.write("home/.gitconfig", "[user]\nname = T\nemail = t@t.test\n");
        cas.write("project/.env", "KEY=value\n");
        let outside = |line: &str| {
            let start = Instant::now();
            Ran::from(cas.command("bash").args(["-c", line]).spawn().unwrap()).ok();
            start.elapsed()
        };
        outside("git init -q && git add . && git commit -qm all");
        let outside = median((0..5).map(|_| outside(line)).collect());
        let (inside, _) = timed(cas, 5, |n| vec![bash(&format!("{line}; echo {n}"))]);
        println!(
            "{what}: {inside:.0} ms for the round, {outside:.0} ms outside ({:.2} times)",
            inside / outside
        );
    }
}

fn main() {
    overhead();
    commands();
    side_by_side();
    search();
    checkpoint();
    many_files();
    long_session();
}

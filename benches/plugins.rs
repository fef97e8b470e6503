//! What a warm command and a warm hook cost, and what installed plugins add to start-up. Each figure is a median,
//! and what is compared is measured in turns, in one run.

#![allow(clippy::unwrap_used, reason = "a benchmark may panic")]

#[allow(dead_code, unused_imports, reason = "shared with the tests, which use the rest")]
#[path = "../tests"]
mod shared {
    pub mod harness;
}

use std::{
    process::Command,
    time::{Duration, Instant},
};

use cas_api::{Action, Client, Prompt, Update};
use shared::harness::median;
use shared::harness::{
    self, Cas,
    plugins::{PROBE, guest, manifest, program, steering},
    pty::Pty,
};

const CALLS: usize = 1000;
const STARTS: usize = 300;
const PLUGINS: usize = 100;
const HOOKS: usize = 10;

/// From the request until the reply reaches the client, and until the exchange is on disk.
async fn send(client: &mut Client, message: &str) -> (Duration, Duration) {
    let (start, mut answered) = (Instant::now(), None);
    let id =
        client.requests.send(Action::Send(Prompt { text: message.into(), ..Prompt::default() }));
    loop {
        let event = client.events.recv().await.unwrap();
        match event.update {
            Update::Text { .. } => answered = Some(start.elapsed()),
            Update::Done(_) if event.request == Some(id) => {
                return (answered.unwrap_or(start.elapsed()), start.elapsed());
            }
            Update::Failed(error) => panic!("{error}"),
            _ => {}
        }
    }
}

async fn warm_commands() {
    let cas = Cas::new().having("probe", &guest("probe"), PROBE);
    cas.script("wc.lua", include_str!("../plugins/lua/examples/wc.lua"));
    cas.put("Notes", "document", &"A line of some ordinary length, as notes have.\n".repeat(20));
    let mut client = cas.opened().await;

    let messages = [
        ("/help, with no plugin", "/help"),
        ("Rust, reading a tab", "probe read"),
        ("Lua, wc", "wc"),
    ];
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..CALLS {
        for ((_, message), times) in messages.iter().zip(&mut times) {
            times.push(send(&mut client, message).await);
        }
    }
    let medians = times.map(<(Vec<_>, Vec<_>)>::from_iter).map(|(a, b)| (median(a), median(b)));
    for ((name, _), (answered, stored)) in messages.iter().zip(medians) {
        let ratio = stored / medians[0].1;
        println!(
            "{name:<24} answered {answered:.3} ms, stored {stored:.3} ms ({ratio:.2} times /help)"
        );
    }
}

/// Compares a message that passes ten steering hooks with one that passes none.
async fn warm_hooks(name: &str, wasm: &[u8], rest: &str) {
    let (bare, mut hooked) = (Cas::new(), Cas::new());
    for number in 0..HOOKS {
        hooked = hooked.having(&format!("hook{number}"), wasm, rest);
    }
    let mut clients = [bare.opened().await, hooked.opened().await];
    let (mut times, mut shells) = ([const { Vec::new() }; 2], Vec::new());
    for _ in 0..CALLS {
        for (client, times) in clients.iter_mut().zip(&mut times) {
            times.push(until_routed(client).await);
        }
        let start = Instant::now();
        assert!(Command::new("sh").args(["-c", "true"]).status().unwrap().success());
        shells.push(start.elapsed());
    }
    let ([none, many], shell) = (times.map(median), median(shells));
    let hook = (many - none) / HOOKS as f64;
    println!(
        "{name:<24} {hook:.4} ms, `sh -c true` {shell:.3} ms ({:.0} times as long)",
        shell / hook
    );
}

/// From the request until its route is known, which is after its hooks.
async fn until_routed(client: &mut Client) -> Duration {
    let (start, mut routed) = (Instant::now(), None);
    client.requests.send(Action::Send(Prompt { text: "/help".into(), ..Prompt::default() }));
    loop {
        match client.events.recv().await.unwrap().update {
            Update::Routed(_) => routed = Some(start.elapsed()),
            Update::Done(_) => return routed.unwrap(),
            Update::Failed(error) => panic!("{error}"),
            _ => {}
        }
    }
}

/// From starting the TUI until it shows a key that was typed at once.
fn key_echo(cas: &Cas) -> Duration {
    let start = Instant::now();
    let mut terminal = Pty::start(cas, 100, 30);
    // Until the first frame the terminal would echo the key itself.
    terminal.read_until("Chat");
    terminal.write("§").read_until("§");
    start.elapsed()
}

fn start_up() {
    let server = harness::Server::saying(&["Hi"]);
    let [bare, full] = [Cas::with(&server), Cas::with(&server)];
    for number in 0..PLUGINS {
        let (publisher, command) = (format!("maker{}", number / 2), format!("tool{number}"));
        let rest = format!(
            "commands = [{{ name = '{command}', description = 'Does something of some use' }}]\n\
             hooks = [{{ event = 'tool-call', steer = true }}]\n\
             capabilities = {{ workspaces = 'read', http = ['https://api.{publisher}.example'] }}"
        );
        let text = manifest(&format!("{publisher}/{command}"), "1.0.0", &rest);
        full.package("it.wasm", &program(&command, ""), &text, &publisher);
        full.plugin(&format!("trust {publisher} {publisher}.key.pub")).ok();
        full.plugin("install it.wasm --yes").ok();
    }
    let one_shot = |cas: &Cas| {
        let start = Instant::now();
        cas.say("hello").ok();
        start.elapsed()
    };
    for (name, measure) in
        [("cas -p", &one_shot as &dyn Fn(&Cas) -> Duration), ("key echo", &key_echo)]
    {
        let (none, many) = (0..STARTS).map(|_| (measure(&bare), measure(&full))).collect();
        let (none, many) = (median(none), median(many));
        let added = (many / none - 1.0) * 100.0;
        println!("{name:<24} {none:.2} ms, with {PLUGINS} plugins {many:.2} ms ({added:+.1}%)");
    }
}

fn main() {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.unwrap();
    runtime.block_on(warm_commands());
    let hooks = "hooks = [{ event = 'message', steer = true }]";
    runtime.block_on(warm_hooks("a Rust hook", &guest("guard"), hooks));
    runtime.block_on(warm_hooks("one with the project", &guest("steering"), &steering(hooks)));
    start_up();
}

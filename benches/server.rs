//! A backend under load: many clients follow sessions that all stream at once. The model is
//! scripted, and each of its chunks says when it was sent.
#![allow(clippy::unwrap_used, reason = "a benchmark may panic")]

#[allow(dead_code, unused_imports, reason = "shared with the tests, which use the rest")]
#[path = "../tests"]
mod shared {
    pub mod harness;
}

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use cas_grpc::pb::event::Update;
use shared::harness::{
    Cas,
    backend::{Events, Rpc},
    wire,
};

const SESSIONS: usize = 20;
const CLIENTS_EACH: usize = 5;
const CHUNKS: usize = 1000;
const CHUNK_INTERVAL: Duration = Duration::from_millis(20);

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

fn now() -> u64 {
    START.elapsed().as_micros() as u64
}

/// A request with "warm-up" in it gets one chunk.
fn model(mut stream: TcpStream) {
    stream.set_nodelay(true).unwrap();
    let mut reader = BufReader::new(&stream);
    let head = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let length = head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
    stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n").unwrap();
    for number in 0..if body.contains("warm-up") { 1 } else { CHUNKS } {
        thread::sleep(CHUNK_INTERVAL);
        stream.write_all(wire::text(&format!("<{number}:{}>", now())).as_bytes()).unwrap();
    }
    stream.write_all(wire::finish("stop").as_bytes()).unwrap();
}

/// Adds the delay of each chunk in `text`, which must be the next ones.
fn note(delays: &mut Vec<u64>, text: &str) {
    for (number, sent) in text.split(['<', '>']).filter_map(|chunk| chunk.split_once(':')) {
        assert_eq!(number, delays.len().to_string(), "a chunk is lost or out of order");
        delays.push(now() - sent.parse::<u64>().unwrap());
    }
}

fn directly(address: &str) -> Vec<u64> {
    let (mut stream, mut delays) = (TcpStream::connect(address).unwrap(), Vec::new());
    stream.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    for line in BufReader::new(stream).lines().map(Result::unwrap) {
        note(&mut delays, line.split(['<', '>']).nth(1).unwrap_or_default());
    }
    delays
}

async fn follow(mut events: Events, mut seq: u64) -> Vec<u64> {
    let mut delays = Vec::new();
    loop {
        let event = events.next().await;
        seq += 1;
        assert_eq!(event.seq, seq, "an event is lost or out of order");
        match event.update.unwrap() {
            Update::Text(it) => note(&mut delays, &it.text),
            Update::Done(_) => return delays,
            Update::Failed(error) => panic!("{error:?}"),
            _ => {}
        }
    }
}

/// Prints the median, the 99th percentile and the worst, and returns the second.
fn report(what: &str, streams: Vec<Vec<u64>>) -> f64 {
    assert!(streams.iter().all(|delays| delays.len() == CHUNKS), "a stream is cut short");
    let mut all = streams.concat();
    all.sort();
    let [median, high, worst] =
        [50, 99, 100].map(|percent| all[(all.len() - 1) * percent / 100] as f64 / 1000.0);
    println!(
        "{what}: {} chunks, median {median:.2} ms, p99 {high:.2} ms, worst {worst:.1} ms",
        all.len()
    );
    high
}

fn peak_megabytes(pid: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024 / 1_000_000
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|it| drop(thread::spawn(|| model(it))))
    });
    let direct = thread::scope(|scope| {
        let readers: Vec<_> = (0..SESSIONS).map(|_| scope.spawn(|| directly(&address))).collect();
        report(
            "straight from the model",
            readers.into_iter().map(|it| it.join().unwrap()).collect(),
        )
    });

    let cas =
        Cas::using("openai-compatible", &format!("http://{address}")).set("CAS_MODEL", "mock");
    // It fills the cache of compiled plugins.
    cas.say("/chat warm-up").ok();
    let backend = cas.serve();
    let (mut senders, mut clients) = (Vec::new(), Vec::new());
    for _ in 0..SESSIONS {
        let rpc = Rpc::open(&cas, true).await;
        for _ in 0..CLIENTS_EACH {
            let mut own = Rpc { client: cas.connect().await.workbench(), ..rpc.clone() };
            clients.push(tokio::spawn(follow(own.watch(Some(rpc.start)).await, rpc.start.seq)));
        }
        senders.push(rpc);
    }
    for rpc in &mut senders {
        rpc.send(0, "/chat count").await.unwrap();
    }
    let mut streams = Vec::new();
    for client in clients {
        streams.push(client.await.unwrap());
    }
    let served = report(&format!("{} clients of {SESSIONS} sessions", streams.len()), streams);
    println!("added at p99: {:.2} ms; no event lost or reordered", served - direct);
    println!("the backend's peak memory: {} MB", peak_megabytes(backend.child.id()));
}

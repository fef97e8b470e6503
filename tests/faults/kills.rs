//! Eight processes on one store, each killed again and again as it writes, streams or installs.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
    process::Stdio,
    time::{Duration, Instant},
};

use cas_signing::SigningKey;
use cas_store::{Store, StoreError};

use crate::harness::{
    Cas, Ran, Reply, Server,
    plugins::{manifest, program},
    wire,
};

const WORKERS: u64 = 8;
const KILLS: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    WriteOwn,
    WriteShared,
    Stream,
    Install,
}

#[derive(Default)]
struct Ledger {
    /// Every text that was sent to a tab, and those of which cas said that they were stored.
    sent: BTreeSet<String>,
    acknowledged: BTreeSet<String>,
    kills: BTreeMap<Work, usize>,
}

struct Worker<'a> {
    cas: &'a Cas,
    number: u64,
    random: fastrand::Rng,
    /// How long each kind of work takes, so that a kill can fall anywhere in it.
    usual: BTreeMap<Work, Duration>,
    /// The last release of its plugin whose install was acknowledged.
    installed: Option<u64>,
    ledger: Ledger,
}

fn list(mark: &str) -> String {
    (0..20).map(|item| format!("- item {item} of {mark}\n")).collect()
}

/// It streams the list that is named after the last word of the request.
fn model() -> Server {
    Server::new(|request| {
        let asked = request.body["messages"].to_string();
        let Some((_, mark)) = asked.rsplit_once("zz") else { return Reply::status(404, "no") };
        let mark: String = mark.chars().take_while(char::is_ascii_alphanumeric).collect();
        let text = list(&mark);
        let lines = text.split_inclusive('\n');
        lines
            .fold(Reply::body(""), |reply, it| reply.then(wire::text(it)).pause(5))
            .then(wire::finish("stop"))
    })
}

impl Worker<'_> {
    /// Gives what it did and whether it was killed. Work that is left alone must succeed.
    fn attempt(&mut self, work: Work, args: &[&str], input: &str) -> Ran {
        let usual = self.usual.get(&work).copied();
        let life = usual.map(|usual| usual.mul_f64(0.2 + 1.2 * self.random.f64()));
        let (start, mut command) = (Instant::now(), self.cas.binary());
        let mut child = command.args(args).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        while child.try_wait().unwrap().is_none() {
            if life.is_some_and(|life| start.elapsed() >= life) {
                child.kill().unwrap();
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        let ran = Ran::from(child);
        if ran.status.is_none() {
            *self.ledger.kills.entry(work).or_default() += 1;
            // Or the kills would never reach the end of work that has become slower.
            self.usual.entry(work).and_modify(|usual| *usual = usual.mul_f64(1.02));
            return ran;
        }
        self.usual.insert(work, start.elapsed());
        ran.ok()
    }

    fn write(&mut self, work: Work, args: &[&str], input: &str, text: String) {
        let ran = self.attempt(work, args, input);
        let is_told = ["created \"", "updated \"", "merged the change"]
            .iter()
            .any(|it| ran.stderr.contains(it));
        assert!(is_told || ran.status.is_none(), "{ran:?}");
        self.ledger.acknowledged.extend(is_told.then(|| text.clone()));
        self.ledger.sent.insert(text);
    }

    fn install(&mut self, round: u64, key: &SigningKey) {
        let (name, version) = (format!("worker{}", self.number), format!("1.0.{round}"));
        let about = manifest(
            &format!("acme/{name}"),
            &version,
            &format!("commands = [{{ name = '{name}' }}]"),
        );
        let file = format!("{name}.wasm");
        self.cas.write(&format!("project/{name}.toml"), about);
        self.cas.write(&format!("project/{name}.in"), program(&round.to_string(), ""));
        self.cas.plugin(&format!("pack {name}.in --manifest {name}.toml --out {file}")).ok();
        let packed = std::fs::read(self.cas.path(&format!("project/{file}"))).unwrap();
        self.cas.write(&format!("project/{file}"), cas_signing::sign(&packed, key).unwrap());

        let ran = self.attempt(Work::Install, &["plugin", "install", &file, "--yes"], "");
        if ran.status.is_some() || ran.stderr.contains(&format!("installed acme/{name}")) {
            self.installed = Some(round);
        }
        // Its first install is never killed, so some release must run.
        let running: u64 = self.cas.say(&format!("/{name}")).ok().stdout.trim().parse().unwrap();
        assert!((self.installed.unwrap()..=round).contains(&running), "{name} is at {running}");
    }

    fn run(mut self, key: &SigningKey) -> Ledger {
        for round in 0.. {
            if self.ledger.kills.values().sum::<usize>() >= KILLS / WORKERS as usize {
                break;
            }
            let (mark, own) = (format!("w{}r{round}", self.number), format!("Own {}", self.number));
            let (text, put) = (list(&mark), |title| ["ws", "put", title, "--kind", "list"]);
            match self.random.u8(..8) {
                0..2 => self.write(Work::WriteOwn, &put(&own), &text, text.clone()),
                2..4 => self.write(Work::WriteShared, &put("Shared"), &text, text.clone()),
                4..7 => self.write(
                    Work::Stream,
                    &["--new", "-p", &format!("make a list of zz{mark}")],
                    "",
                    text,
                ),
                _ => self.install(round, key),
            }
        }
        self.ledger
    }
}

#[test]
fn a_thousand_kills_among_eight_processes_lose_nothing_that_was_acknowledged() {
    let cas = Cas::with(&model()).trusting("acme");
    let key: SigningKey = cas.read("project/acme.key").parse().unwrap();
    let worker = |number| {
        let (usual, installed, ledger) = Default::default();
        Worker {
            cas: &cas,
            number,
            random: fastrand::Rng::with_seed(number),
            usual,
            installed,
            ledger,
        }
    };
    let ledgers: Vec<_> = std::thread::scope(|scope| {
        let start = |number| (worker(number), &key);
        let running =
            (0..WORKERS).map(start).map(|(worker, key)| scope.spawn(move || worker.run(key)));
        running.collect::<Vec<_>>().into_iter().map(|it| it.join().unwrap()).collect()
    });

    let (store, mut stored) =
        (Store::open_checked(&cas.path("home/.cas/cas.redb")).unwrap(), BTreeSet::new());
    let gather = |read: &cas_store::Read| {
        for session in read.sessions()? {
            for tab in read.tabs(&session.id)? {
                for version in 1..=tab.version {
                    stored.insert(read.content(&tab.id, version)?);
                }
            }
            // A write that gave way to another's in a merge waits as an offer.
            stored.extend(
                read.drafts(&session.id)?.into_iter().filter(|it| it.is_offer).map(|it| it.text),
            );
        }
        Ok::<_, StoreError>(())
    };
    store.read(gather).unwrap();
    let sent: BTreeSet<_> = ledgers.iter().flat_map(|ledger| &ledger.sent).collect();
    assert_eq!(stored.iter().find(|text| !sent.contains(text)), None, "a version is torn");
    let acknowledged: Vec<_> = ledgers.iter().flat_map(|ledger| &ledger.acknowledged).collect();
    assert_eq!(
        acknowledged.iter().find(|text| !stored.contains(**text)),
        None,
        "a version is lost"
    );
    assert!(acknowledged.len() > 100, "only {} writes were acknowledged", acknowledged.len());
    for work in [Work::WriteOwn, Work::WriteShared, Work::Stream, Work::Install] {
        let kills: usize = ledgers.iter().filter_map(|ledger| ledger.kills.get(&work)).sum();
        assert!(kills > KILLS / 25, "only {kills} kills fell on one kind of work");
    }
    cas.run(&["doctor", "--only", "store"]).ok();
    cas.run(&["doctor", "--only", "plugins"]).ok();
    cas.run(&["audit", "verify"]).ok();
}

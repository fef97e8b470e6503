//! What the gate costs: the decision alone, and with the reading of the policy and the logging that
//! go with it. The first line, an append to a file, is the yardstick.

#![allow(clippy::unwrap_used, reason = "a benchmark may panic")]

use std::{fs, hint::black_box, io::Write, path::Path, sync::Arc, time::Instant};

use cas_policy::{
    Effect, Extent, Layer, Logging, Package, Permissions, PolicyStore, Provenance, Rule, Sources,
    Subject, audit::Event, decide,
};
use cas_signing::Right;

const BATCHES: usize = 101;
const ENTRIES: usize = 50;
const ORIGIN: &str = "https://api.acme.example";

/// A large one: 50 origins, folders and ceilings for plugins. What is asked for comes last in each.
fn policy(more: &str) -> String {
    let list = |entry: fn(usize) -> String| {
        (1..ENTRIES).map(|n| format!("'{}', ", entry(n))).collect::<String>()
    };
    let (origins, folders) =
        (list(|n| format!("https://*.team{n}.example")), list(|n| format!("/srv/team{n}")));
    let tables: String =
        (1..ENTRIES).map(|n| format!("[ceiling.plugins.'maker{n}/*']\nexec = []\n")).collect();
    format!(
        "schema = 1\n{more}\n[ceiling]\nhttp = [{origins}'https://*.acme.example']\n\
         read = [{folders}'/srv/acme']\n{tables}[ceiling.plugins.'acme/*']\nhttp = ['{ORIGIN}']\n"
    )
}

/// The median, in microseconds.
fn measure(calls: u32, mut work: impl FnMut()) -> f64 {
    let mut batch = |_| {
        let start = Instant::now();
        (0..calls).for_each(|_| work());
        start.elapsed() / calls
    };
    let mut times: Vec<_> = (0..BATCHES).map(&mut batch).collect();
    times.sort();
    times[BATCHES / 2].as_secs_f64() * 1e6
}

fn main() {
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (file, folder) = (home.path().join("policy.toml"), home.path().to_owned());
    fs::write(&file, policy("")).unwrap();
    let logging = Logging {
        folder: folder.clone(),
        extent: Extent::Everything,
        warn: Arc::new(|why| panic!("{why}")),
    };
    let guard = PolicyStore::new(Sources::new(Some(file.clone()), folder.clone(), folder), logging);
    let subject = Subject::Package(Box::new(Package {
        name: "acme/sync".to_owned().try_into().unwrap(),
        version: "1.0.0".parse().unwrap(),
        digest: "0".repeat(64).parse().unwrap(),
        signers: Vec::new(),
        trusted: Vec::new(),
        provenance: Provenance::Unknown,
    }));
    let rights = [Right::ReadTabs, Right::Files("docs".into()), Right::Http(ORIGIN.into())];
    let layers = vec![
        Layer {
            rule: Rule::built_in("a layer"),
            rights: rights.into_iter().collect(),
            is_grant: true
        };
        2
    ];
    let permissions = Permissions::new(guard.clone(), subject.clone(), layers.clone());

    let mut plain = fs::File::create(home.path().join("plain")).unwrap();
    let yardstick = measure(200, || plain.write_all(&[b'x'; 300]).unwrap());
    let report = |name: &str, micros: f64| {
        println!("{name:<44} {micros:>8.2} µs  {:>7.1} times an append", micros / yardstick);
    };
    report("appending a line to an open file", yardstick);

    let (known, folders) = (guard.policy().unwrap(), ["docs".to_owned()]);
    let http = Effect::Http { origin: ORIGIN, is_endpoint: false };
    for (name, effect, allowed) in [
        ("decision: an origin, allowed", http, true),
        (
            "decision: a path, allowed",
            Effect::Read { path: Path::new("/srv/acme/a/b.md"), folders: &folders },
            true,
        ),
        (
            "decision: a path, denied with its rule",
            Effect::Read { path: Path::new("/srv/b.md"), folders: &folders },
            false,
        ),
    ] {
        let decision =
            || assert_eq!(decide(&known, &subject, &layers, black_box(&effect)).is_ok(), allowed);
        report(name, measure(1000, decision));
    }
    report(
        "with the policy read again",
        measure(200, || permissions.current().unwrap().check(&http).unwrap()),
    );
    let logged =
        || permissions.current().unwrap().pass(&http, Event::Use { right: ORIGIN }).unwrap();
    report("and a line in the log", measure(200, logged));
    fs::write(&file, policy("audit.required = true")).unwrap();
    report("and that line on disk, as a policy can require", measure(5, logged));
}

//! Policy files and the audit log.

use std::{
    fs,
    path::{Path, PathBuf},
};

use cas_policy::{Effect, File, Policy, Standing, audit::Log};
use cas_signing::{Right, Rights};
use sha2::{Digest, Sha256};

use crate::input::{saved_on_windows, tampered, text, texts};

/// What the policy remarks on, whether it admits `source`, and what it grants.
fn reading(text: &str, source: &str) -> Option<(Vec<String>, bool, Option<Rights>)> {
    let home = || Some(PathBuf::from("/no/such/home"));
    let file = File::parse(Path::new("policy.toml"), Standing::System, text.to_owned(), &home);
    let policy = Policy::new(vec![file.ok()?]).expect("one file agrees with itself");
    let http = Right::Http("https://a.example".into());
    let asked = Rights::from_iter([Right::command("shout"), Right::Model(100), http]);
    let granted = policy.grant("acme/shout", &asked);
    assert!(granted.iter().all(|it| it.beyond(&asked.grantable()).is_empty()), "{granted:?}");
    Some((policy.files()[0].remarks(&[]), policy.admit_source(source).is_ok(), granted))
}

/// A policy, and a source to put to it.
pub fn file(bytes: &[u8]) {
    let [text, source] = texts(bytes);
    let read = reading(&text, &source);
    if let Some(saved) = saved_on_windows(&text) {
        assert_eq!(reading(&saved, &source), read);
    }
}

/// Lines up to their hashes, and the head. In both, `LAST` stands for the hash of the line before.
pub fn audit(bytes: &[u8]) {
    let [lines, head] = texts(bytes);
    let (mut sealed, mut hash) = (String::new(), "0".repeat(64));
    for line in lines.lines() {
        let line = line.replace("LAST", &hash);
        hash = hex::encode(Sha256::digest(line.as_bytes()));
        sealed.extend([line.as_str(), ",\"hash\":\"", hash.as_str(), "\"}\n"]);
    }
    let folder = tempfile::tempdir().expect("a scratch folder");
    let log = Log::at(folder.path().to_owned());
    let verify = |content: &[u8]| {
        fs::write(log.file(), content).expect("a scratch file");
        log.verify(None).expect("it can be read")
    };
    fs::write(folder.path().join("audit.head"), head.replace("LAST", &hash))
        .expect("a scratch file");
    assert_eq!(verify(sealed.as_bytes()).lines, lines.lines().count() as u64);
    if let Some(changed) = tampered(sealed.as_bytes()) {
        assert!(!verify(&changed).faults.is_empty(), "an edit shows");
    }
}

/// The name that a denial gives an action can be put in a test case, and means that action.
pub fn action_name(bytes: &[u8]) {
    let read = |name: &str| Effect::with_name(name, |effect| effect.right());
    let Ok(shown) = read(&text(bytes)) else { return };
    assert_eq!(read(&shown), Ok(shown));
}

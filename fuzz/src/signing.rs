//! Packages, and all that is in them or said of them.

#[allow(dead_code, reason = "only the check of names is a parser")]
#[path = "../../host/adapters/runtime/src/interfaces.rs"]
mod interfaces;

use std::{fmt::Debug, sync::LazyLock};

use cas_signing::{
    Algorithm, Digest, Manifest, PluginIndex, PolicyBundle, PublicKey, Right, Rights, SigningKey,
    Statements, Trust, inspect,
    origins::{self, WEB, covers},
    pack, sign,
};
use serde::de::DeserializeOwned;

use crate::input::{saved_on_windows, tampered, text, texts};

/// Stands in for the host's list, so that the fuzzer is built without wasmtime.
const PACKAGES: &[(&str, &str)] = &[("cas:command", "0.1.0"), ("cas:command", "0.2.0")];
const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";

static KEY: LazyLock<SigningKey> =
    LazyLock::new(|| SigningKey::generate(Algorithm::Ed25519).expect("random bytes"));

/// Whatever is read keeps its identity when signed, and no other content verifies with that.
pub fn package(bytes: &[u8]) {
    let Ok(found) = inspect(bytes) else { return };
    let _ = interfaces::check(&found.manifest, &found.interfaces);
    let trust = Trust::default().with(found.manifest.name.publisher(), KEY.public());
    assert!(trust.verify(bytes.to_vec().into()).is_err(), "the key has not signed it yet");
    let Ok(signed) = sign(bytes, &KEY) else { return };
    let changed = tampered(&signed).expect("it is not empty");
    let verified = trust.verify(signed.into()).expect("it was just signed");
    assert_eq!((verified.digest(), verified.manifest()), (found.digest, &found.manifest));
    if let Ok(other) = trust.verify(changed.into()) {
        assert_eq!(other.digest(), found.digest, "only another's signature may have changed");
    }
}

pub fn manifest(bytes: &[u8]) {
    let written = text(bytes);
    let parsed = written.parse::<Manifest>().ok();
    if let Some(saved) = saved_on_windows(&written) {
        assert_eq!(saved.parse::<Manifest>().ok(), parsed);
    }
    let Some(manifest) = parsed else { return };
    for right in manifest.rights().grantable().iter() {
        let stored = right.to_string();
        assert_eq!(stored.parse::<Right>().as_ref(), Ok(right), "a grant of it can be stored");
        assert!(!stored.contains('\n'), "it adds no line to the question");
    }
    let packed = pack(EMPTY_COMPONENT, &written).expect("both are valid");
    assert_eq!(inspect(&packed).expect("it was just packed").manifest, manifest);
}

pub fn statements(bytes: &[u8]) {
    let Ok(statements) = text(bytes).parse::<Statements>() else { return };
    let mut trust = Trust::default().with(statements.publisher(), KEY.public());
    assert!(!trust.apply(&statements).unwrap_or(false), "the key has signed no statement");
    let again: Statements = statements.to_string().parse().expect("it was just written");
    assert!(again.extends(&statements) && statements.extends(&again));
}

/// Every form of a key is the same key.
pub fn key(bytes: &[u8]) {
    let written = text(bytes);
    if let Ok(digest) = written.parse::<Digest>() {
        assert_eq!(digest.to_string().parse::<Digest>(), Ok(digest));
    }
    let private = written.parse::<SigningKey>().ok().map(|key| key.public());
    let Some(key) = written.parse::<PublicKey>().ok().or(private) else { return };
    let pem = key.to_pem().expect("it is on its curve");
    for form in [key.to_string(), format!("\u{feff}{}", pem.replace('\n', "\r\n  ")), pem] {
        assert_eq!(form.parse::<PublicKey>().ok().as_ref(), Some(&key));
    }
}

/// Three patterns.
pub fn origin(bytes: &[u8]) {
    let written = texts::<3>(bytes);
    let all: Vec<_> = written.iter().filter_map(|it| origins::pattern(it, WEB).ok()).collect();
    for pattern in &all {
        assert_eq!(origins::pattern(pattern, WEB).as_ref(), Ok(pattern));
        assert!(covers(pattern, pattern));
        origins::has_public_name(pattern);
    }
    if let [wide, middle, narrow] = &all[..]
        && covers(wide, middle)
        && covers(middle, narrow)
    {
        assert!(covers(wide, narrow));
    }
}

/// Rights, one a line, and a word for some of them.
pub fn right(bytes: &[u8]) {
    let [lines, word] = texts(bytes);
    let rights: Rights = lines.lines().filter_map(|line| line.parse::<Right>().ok()).collect();
    for right in rights.iter() {
        assert_eq!(right.to_string().parse::<Right>().as_ref(), Ok(right));
    }
    let named = rights.named(&word);
    assert!(rights.allows(&Right::HttpAsk) || named.iter().all(|right| rights.allows(right)));
}

/// Signs `content`. It must verify however the file is saved, and no other content may verify with it.
fn check_signed_json<T: Debug + DeserializeOwned>(
    bytes: &[u8],
    sign: fn(T) -> Option<String>,
    verify: fn(&str) -> Option<T>,
) {
    assert!(verify(&text(bytes)).is_none(), "the key has not signed it");
    let Ok(content) = serde_json::from_slice::<T>(bytes) else { return };
    let read = |file: &str| verify(file).map(|it| format!("{it:?}"));
    let (expected, signed) = (format!("{content:?}"), sign(content).expect("plain data"));
    assert_eq!(read(&format!("\u{feff}{}", signed.replace('\n', "\r\n"))), Some(expected.clone()));
    let changed = tampered(signed.as_bytes()).expect("it is not empty");
    assert!(read(&text(&changed)).is_none_or(|it| it == expected));
}

pub fn policy(bytes: &[u8]) {
    check_signed_json(
        bytes,
        |it: PolicyBundle| it.sign(&KEY).ok(),
        |file| PolicyBundle::verify(file, |key| *key == KEY.public()).ok(),
    );
}

pub fn index(bytes: &[u8]) {
    check_signed_json(
        bytes,
        |it: PluginIndex| it.sign(&KEY).ok(),
        |file| PluginIndex::verify(file).ok().filter(|it| it.1 == KEY.public()).map(|it| it.0),
    );
}

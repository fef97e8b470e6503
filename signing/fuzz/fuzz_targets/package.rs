//! No input makes the package parser panic, and whatever it reads keeps its identity when signed.

#![no_main]

use std::sync::LazyLock;

use cas_signing::{Algorithm, SigningKey, Statements, Trust, inspect, sign};

static KEY: LazyLock<SigningKey> =
    LazyLock::new(|| SigningKey::generate(Algorithm::Ed25519).expect("random bytes"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(statements) = str::from_utf8(bytes).ok().and_then(|s| s.parse::<Statements>().ok())
    {
        let mut trust = Trust::default().with(statements.publisher(), KEY.public());
        assert!(!trust.apply(&statements).unwrap_or(false), "the key has signed no statement");
    }
    let Ok(found) = inspect(bytes) else { return };
    let trust = Trust::default().with(found.manifest.name.publisher(), KEY.public());
    assert!(trust.verify(bytes.to_vec().into()).is_err(), "the key has not signed it yet");
    for right in found.manifest.rights().iter() {
        assert_eq!(right.to_string().parse().as_ref(), Ok(right), "a grant of it can be stored");
    }
    if let Ok(signed) = sign(bytes, &KEY) {
        let verified = trust.verify(signed.into()).expect("it was just signed");
        assert_eq!((verified.digest(), verified.manifest()), (found.digest, &found.manifest));
    }
});

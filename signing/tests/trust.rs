//! Seeded property tests of signed packages, and tests of a publisher's statements.

#![allow(clippy::unwrap_used, reason = "the helpers of a test may panic as well")]

use cas_signing::{
    Algorithm, Change, SigningKey, StatementError, Statements, Trust, VerifyError, inspect, pack,
    sign,
};
use fastrand::Rng;
use wasm_encoder::{ComponentSection, CustomSection, RawSection};
use wasmparser::BinaryReader;

const HEADER: &[u8] = b"\0asm\x0d\0\x01\0";
const MANIFEST: &str =
    "name = 'acme/shout'\nversion = '1.0.0'\ndescription = 'Shouts'\nroles = ['intent']";
const ALGORITHMS: [Algorithm; 2] = [Algorithm::Ed25519, Algorithm::Sm2];

fn key() -> SigningKey {
    SigningKey::generate(Algorithm::Ed25519).unwrap()
}

fn custom(name: &str, data: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    CustomSection { name: name.into(), data: data.into() }.append_to_component(&mut bytes);
    bytes
}

/// Returns a custom section, or one with the id of a module, an instance or a type section.
fn random_section(random: &mut Rng) -> Vec<u8> {
    let data: Vec<_> = (0..random.usize(..40)).map(|_| random.u8(..)).collect();
    if random.bool() {
        return custom(&random.alphabetic().to_string(), &data);
    }
    let mut bytes = Vec::new();
    RawSection { id: random.u8(1..8), data: &data }.append_to_component(&mut bytes);
    bytes
}

fn unsigned(seed: u64) -> Vec<u8> {
    let random = &mut Rng::with_seed(seed);
    let sections: Vec<_> = (0..random.usize(1..6)).flat_map(|_| random_section(random)).collect();
    pack(&[HEADER, &sections].concat(), MANIFEST).unwrap()
}

fn sections(package: &[u8]) -> Vec<Vec<u8>> {
    let (body, mut found) = (&package[HEADER.len()..], Vec::new());
    let mut reader = BinaryReader::new(body, 0);
    while !reader.eof() {
        let start = reader.current_position();
        reader.read_u8().and_then(|_| reader.read_reader()).unwrap();
        found.push(body[start..reader.current_position()].to_vec());
    }
    found
}

fn trusting(key: &SigningKey) -> Trust {
    Trust::default().with("acme", key.public())
}

#[test]
fn no_change_to_a_signed_package_is_accepted() {
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let key = SigningKey::generate(ALGORITHMS[usize::from(seed % 6 == 0)]).unwrap();
        let (package, trust) = (sign(&unsigned(seed), &key).unwrap(), trusting(&key));
        trust.verify(package.clone().into()).unwrap();
        for round in 0..30 {
            let mut parts = sections(&package);
            let (at, other) = (random.usize(..parts.len()), random.usize(..parts.len()));
            match round % 6 {
                0 => parts.insert(random.usize(..=parts.len()), random_section(random)),
                1 => drop(parts.remove(at)),
                2 => parts.swap(at, other),
                3 => parts.insert(other, parts[at].clone()),
                4 => *random.choice(&mut parts[at]).unwrap() ^= random.u8(1..),
                _ => parts[at].truncate(random.usize(..3)),
            }
            let changed = [HEADER, &parts.concat()].concat();
            let accepted = changed != package && trust.verify(changed.into()).is_ok();
            assert!(!accepted, "seed {seed}, round {round}");
        }
    }
}

#[test]
fn no_flipped_bit_or_missing_byte_is_accepted() {
    let key = key();
    let (package, trust) = (sign(&unsigned(1), &key).unwrap(), trusting(&key));
    for at in 0..package.len() {
        // 0x20 is the bit that changes a letter's case.
        for bit in [1, 0x20] {
            let mut changed = package.clone();
            changed[at] ^= bit;
            assert!(trust.verify(changed.into()).is_err(), "byte {at} changed");
        }
        assert!(trust.verify(package[..at].to_vec().into()).is_err(), "cut at {at}");
    }
}

#[test]
fn an_altered_signature_never_counts_and_spoils_no_other() {
    let random = &mut Rng::with_seed(3);
    for algorithm in ALGORITHMS {
        let (author, company) = (key(), SigningKey::generate(algorithm).unwrap());
        let package = sign(&sign(&unsigned(2), &author).unwrap(), &company).unwrap();
        assert_eq!(inspect(&package).unwrap().signers, [author.public(), company.public()]);
        let text = String::from_utf8_lossy(sections(&package).last().unwrap()).into_owned();
        let entry = text.rsplit('{').next().unwrap().len();
        let digits: Vec<_> = (package.len() - entry..package.len())
            .filter(|&at| package[at - 8..=at].iter().all(u8::is_ascii_hexdigit))
            .collect();
        for _ in 0..60 {
            let (mut changed, at) = (package.clone(), *random.choice(&digits).unwrap());
            let others: Vec<_> =
                "0123456789abcdefABCDEF".bytes().filter(|&b| b != package[at]).collect();
            changed[at] = random.choice(others).unwrap();
            assert_eq!(inspect(&changed).unwrap().signers, [author.public()], "byte {at}");
            assert!(trusting(&company).verify(changed.into()).is_err());
        }
    }
}

#[test]
fn countersigning_keeps_the_digest_and_the_first_signature() {
    let (author, company) = (key(), SigningKey::generate(Algorithm::Sm2).unwrap());
    let package = sign(&unsigned(1), &author).unwrap();
    let both = sign(&sign(&package, &company).unwrap(), &author).unwrap();
    let digest = inspect(&package).unwrap().digest;
    assert_eq!(inspect(&both).unwrap().signers, [author.public(), company.public()]);
    for key in [author, company] {
        assert_eq!(trusting(&key).verify(both.clone().into()).unwrap().digest(), digest);
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let key = key();
    let (package, trust) = (sign(&unsigned(1), &key).unwrap(), trusting(&key));
    let grown = |name| [package.clone(), custom(name, MANIFEST.as_bytes())].concat();
    for (bytes, cause) in [
        (unsigned(1), "is not signed"),
        (grown("cas.manifest"), "more than one `cas.manifest`"),
        (grown("cas.signatures"), "more than one `cas.signatures`"),
        (grown("anything"), "changed after it was signed"),
        (package[..package.len() - 1].to_vec(), "cut short"),
    ] {
        let error = trust.verify(bytes.into()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let other = Trust::default().with("other", key.public()).verify(package.into());
    assert!(matches!(other, Err(VerifyError::Untrusted(_))), "a key speaks for one publisher");
}

#[test]
fn a_rotation_is_followed_from_any_key_and_takes_the_old_one_s_voice() {
    let [first, second, third] = [key(), SigningKey::generate(Algorithm::Sm2).unwrap(), key()];
    let mut statements = Statements::new("acme").unwrap();
    statements.add(Change::Rotate(&second), &first).unwrap();
    statements.add(Change::Rotate(&third), &second).unwrap();
    let saved = format!("\u{feff}{}", statements.to_string().replace('\n', "\r\n"));

    let mut stolen = Statements::new("acme").unwrap();
    for _ in 0..3 {
        stolen.add(Change::RevokeKey(third.public()), &first).unwrap();
    }
    for start in [&first, &second, &third] {
        let mut trust = trusting(start);
        assert!(trust.apply(&saved.parse().unwrap()).unwrap());
        assert!(matches!(trust.apply(&stolen), Err(StatementError::Untrusted(..))));
        for signer in [&first, &third] {
            trust.verify(sign(&unsigned(1), signer).unwrap().into()).unwrap();
        }
    }
    assert!(trusting(&key()).apply(&statements).is_err());
    let renamed = saved.replace("acme", "other").parse().unwrap();
    assert!(Trust::default().with("other", first.public()).apply(&renamed).is_err());
}

#[test]
fn an_older_or_a_later_statement_never_takes_a_revocation_back() {
    let (old, new) = (key(), key());
    let (bad, by_old) = (sign(&unsigned(1), &new).unwrap(), sign(&unsigned(2), &old).unwrap());
    let mut earlier = Statements::new("acme").unwrap();
    earlier.add(Change::Rotate(&new), &old).unwrap();
    let mut later = earlier.clone();
    later.add(Change::RevokeRelease(inspect(&bad).unwrap().digest), &new).unwrap();
    later.add(Change::RevokeKey(old.public()), &new).unwrap();
    let mut trust = trusting(&old);
    assert!(trust.apply(&later).unwrap() && !trust.apply(&later).unwrap());
    assert!(matches!(trust.apply(&earlier), Err(StatementError::Older(_, 1, 3))));

    let mut fork = earlier;
    for _ in 0..3 {
        fork.add(Change::RevokeKey(key().public()), &new).unwrap();
    }
    assert!(trust.apply(&fork).unwrap());
    trust.unbind("acme");
    assert!(trust.bind("acme", new.public()) && !trust.bind("acme", old.public()));
    assert!(matches!(trust.verify(bad.into()), Err(VerifyError::RevokedRelease(..))));
    assert!(matches!(trust.verify(by_old.into()), Err(VerifyError::RevokedKey(_))));
    trust.verify(sign(&unsigned(3), &new).unwrap().into()).unwrap();
}

#[test]
fn a_publisher_who_starts_a_new_file_can_revoke_and_cannot_rotate_unnoticed() {
    let key = key();
    let mut trust = trusting(&key);
    let afresh = |change| {
        let mut statements = Statements::new("acme").unwrap();
        statements.add(change, &key).map(|()| statements).unwrap()
    };
    for seed in [1, 2] {
        let package = sign(&unsigned(seed), &key).unwrap();
        assert!(
            trust.apply(&afresh(Change::RevokeRelease(inspect(&package).unwrap().digest))).unwrap()
        );
        assert!(matches!(trust.verify(package.into()), Err(VerifyError::RevokedRelease(..))));
    }
    let next = self::key();
    assert!(matches!(
        trust.apply(&afresh(Change::Rotate(&next))),
        Err(StatementError::Other(_, 1))
    ));
}

//! Runs every target without libFuzzer, so that none of them rots.

use std::{collections::BTreeSet, fs, panic, path::PathBuf};

use cas_fuzz::TARGETS;
use fastrand::Rng;

const MUTATIONS: usize = 200;
const INSERTS: [&str; 12] =
    ["¶", "\u{feff}", "\n", "\r\n", "好", "：", "İ", "\u{301}", "🙂", "\x1b[", "\"", " "];

fn entries(folder: &str) -> BTreeSet<PathBuf> {
    let folder = format!("{}/seeds/{folder}", env!("CARGO_MANIFEST_DIR"));
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn mutated(seeds: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    let mut bytes = seeds[random.usize(..seeds.len())].clone();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..4).pow(2));
        let new = match random.u8(..4) {
            0 => Vec::new(),
            1 => vec![random.u8(..)],
            2 => INSERTS[random.usize(..INSERTS.len())].into(),
            _ => {
                let other = &seeds[random.usize(..seeds.len())];
                other[random.usize(..=other.len())..].iter().take(16).copied().collect()
            }
        };
        bytes.splice(start..end, new);
    }
    bytes
}

#[test]
fn the_targets_are_those_that_have_seeds() {
    let name = |path: PathBuf| Some(path.file_name()?.to_str()?.to_owned());
    let folders: BTreeSet<_> = entries("").into_iter().filter_map(name).collect();
    let targets: BTreeSet<_> = TARGETS.iter().map(|(name, _)| (*name).to_owned()).collect();
    assert_eq!(folders, targets);
}

#[test]
fn every_target_holds_for_its_seeds_and_their_mutations() {
    let mut failures = Vec::new();
    for &(name, target) in TARGETS {
        let seeds: Vec<_> = entries(name).iter().map(|path| fs::read(path).unwrap()).collect();
        let mut random = Rng::with_seed(1);
        let mutations = (0..MUTATIONS).map(|_| mutated(&seeds, &mut random));
        let fails = |input: &Vec<u8>| panic::catch_unwind(|| target(input)).is_err();
        let failed = seeds.iter().cloned().chain(mutations).find(fails);
        failures.extend(failed.map(|input| format!("{name}: {}", input.escape_ascii())));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

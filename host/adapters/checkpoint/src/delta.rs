//! Binary deltas, which encode a file's bytes as changes to an older version.

use std::collections::HashMap;

use fastcdc::v2020::FastCDC;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Step {
    /// Copies a byte range of the old version.
    Copy(usize, usize),
    Insert(Vec<u8>),
}

/// Splits bytes into content-defined chunks, so that an edit changes only a few of them.
fn pieces(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    FastCDC::new(bytes, 64, 256, 1024).map(|it| (it.offset, &bytes[it.offset..][..it.length]))
}

pub fn between(old: &[u8], new: &[u8]) -> Vec<Step> {
    // Most changes are in one place, and comparing bytes is much faster than chunking.
    let head = old.iter().zip(new).take_while(|(one, other)| one == other).count();
    let ends = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = ends.take_while(|(one, other)| one == other).count();

    let known: HashMap<_, _> =
        pieces(&old[head..old.len() - tail]).map(|(at, piece)| (piece, head + at)).collect();
    let mut steps = vec![Step::Copy(0, head)];
    for (_, piece) in pieces(&new[head..new.len() - tail]) {
        match (steps.last_mut(), known.get(piece)) {
            (Some(Step::Copy(_, end)), _) if old[*end..].starts_with(piece) => *end += piece.len(),
            (_, Some(&at)) => steps.push(Step::Copy(at, at + piece.len())),
            (Some(Step::Insert(bytes)), None) => bytes.extend(piece),
            (_, None) => steps.push(Step::Insert(piece.into())),
        }
    }
    steps.push(Step::Copy(old.len() - tail, old.len()));
    steps
}

/// Applies a delta to `old`. Returns `None` if the steps do not fit it.
pub fn apply(old: &[u8], steps: &[Step]) -> Option<Vec<u8>> {
    let mut new = Vec::with_capacity(old.len());
    for step in steps {
        new.extend_from_slice(match step {
            Step::Copy(start, end) => old.get(*start..*end)?,
            Step::Insert(bytes) => bytes,
        });
    }
    Some(new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delta_gives_the_new_bytes_back_and_grows_with_the_change() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in [0, 1, 100, 200_000] {
            let old: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(size).collect();
            for changes in 0..8 {
                let mut new = old.clone();
                for _ in 0..changes {
                    let start = random.usize(..=new.len());
                    let end = new.len().min(start + random.usize(..20));
                    new.splice(start..end, vec![7; random.usize(..20)]);
                }
                let steps = between(&old, &new);
                assert_eq!(apply(&old, &steps).unwrap(), new);
                assert!(crate::frames::encode(&steps).unwrap().len() < 20 + 2000 * changes);
            }
        }
    }
}

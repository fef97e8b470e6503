//! Runs calls side by side wherever that cannot change what any of them does.

use std::path::Path;

use cas_ports::Footprint;
use futures_util::{StreamExt, stream::FuturesUnordered};

const MOST_AT_ONCE: usize = 16;

/// Whether a call must run alone. An unrestricted call may redirect links, and a hidden file, such
/// as an ignore file, may affect paths that are not beneath it.
pub fn is_barrier(footprint: &Footprint) -> bool {
    match footprint {
        Footprint::Write(path) => {
            path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."))
        }
        other => *other == Footprint::Anything,
    }
}

fn conflict(one: &Footprint, other: &Footprint) -> bool {
    use Footprint::{Read, Write};
    // Paths are compared without letter case, since some file systems ignore it.
    let overlap = |one: &Path, other: &Path| {
        let lower = |step: &std::ffi::OsStr| step.to_string_lossy().to_lowercase();
        one.iter().zip(other).all(|(one, other)| lower(one) == lower(other))
    };
    match (one, other) {
        _ if is_barrier(one) || is_barrier(other) => true,
        (Write(one), Read(other) | Write(other)) | (Read(one), Write(other)) => overlap(one, other),
        _ => false,
    }
}

/// Starts each call once the earlier ones that it conflicts with have ended. Results keep their order.
pub async fn run<T, F: Future<Output = T>>(
    footprints: &[Footprint],
    start: impl Fn(usize) -> F,
) -> Vec<T> {
    let mut results: Vec<Option<T>> = footprints.iter().map(|_| None).collect();
    let (mut waiting, mut running) = (Vec::from_iter(0..footprints.len()), FuturesUnordered::new());
    loop {
        waiting.retain(|&at| {
            let holds_up = |earlier: usize| {
                results[earlier].is_none() && conflict(&footprints[earlier], &footprints[at])
            };
            let waits = running.len() == MOST_AT_ONCE || (0..at).any(holds_up);
            if !waits {
                let call = start(at);
                running.push(async move { (at, call.await) });
            }
            waits
        });
        let Some((at, result)) = running.next().await else { break };
        results[at] = Some(result);
    }
    results.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use std::{
        cell::{Cell, RefCell},
        collections::BTreeMap,
        path::PathBuf,
    };

    use super::*;

    const PATHS: [&str; 6] = ["/p", "/p/a", "/p/a/x", "/p/a/y", "/p/ab", "/p/b"];
    type Disk = RefCell<BTreeMap<PathBuf, usize>>;

    /// Simulates a call that reads, waits, and then writes a value that depends on all that it read.
    async fn call(disk: &Disk, footprint: &Footprint, number: usize, delay: usize) -> usize {
        let (place, writes): (&Path, _) = match footprint {
            Footprint::Nothing => return number,
            Footprint::Read(path) => (path, false),
            Footprint::Write(path) => (path, true),
            Footprint::Anything => ("/".as_ref(), true),
        };
        let look = || {
            let files = disk.borrow();
            files.iter().filter(|(path, _)| path.starts_with(place)).map(|it| it.1).sum::<usize>()
        };
        let before = look();
        for _ in 0..delay {
            tokio::task::yield_now().await;
        }
        let seen = (before * 31 + look() + number) % 1_000_003;
        disk.borrow_mut()
            .iter_mut()
            .filter(|(path, _)| writes && path.starts_with(place))
            .for_each(|it| *it.1 += seen);
        seen
    }

    #[tokio::test]
    async fn side_by_side_equals_one_after_another() {
        let (mut random, most) = (fastrand::Rng::with_seed(6), Cell::new(0));
        for _ in 0..2000 {
            let footprint =
                |_| match (random.usize(..12), PathBuf::from(PATHS[random.usize(..PATHS.len())])) {
                    (0, _) => Footprint::Anything,
                    (1, _) => Footprint::Nothing,
                    (2..7, path) => Footprint::Read(path),
                    (_, path) => Footprint::Write(path),
                };
            let footprints: Vec<_> = (0..20).map(footprint).collect();
            let delays: Vec<_> = (0..20).map(|_| random.usize(..4)).collect();
            let [plain, mixed]: [Disk; 2] =
                [(); 2].map(|()| RefCell::new(PATHS.map(|it| (it.into(), 1)).into()));
            let mut expected = Vec::new();
            for (at, footprint) in footprints.iter().enumerate() {
                expected.push(call(&plain, footprint, at, 0).await);
            }
            let at_work = Cell::new(0);
            let counted = async |at: usize| {
                at_work.update(|count| count + 1);
                most.set(most.get().max(at_work.get()));
                let result = call(&mixed, &footprints[at], at, delays[at]).await;
                at_work.update(|count| count - 1);
                result
            };
            assert_eq!(run(&footprints, &counted).await, expected, "{footprints:?}");
            assert_eq!(mixed, plain, "{footprints:?}");
        }
        assert!(most.get() > 4);
    }
}

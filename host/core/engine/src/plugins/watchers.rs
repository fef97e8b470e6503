//! The queue of each plugin's watching hooks.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, watch},
    task::JoinHandle,
    time::{Instant, timeout_at},
};

/// The size of the events that may wait for one plugin, in units of `UNIT_BYTES`. Each takes at least one.
const MOST_UNITS: usize = 1024;
const UNIT_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Watchers {
    queues: Mutex<BTreeMap<String, Queue>>,
    counts: watch::Sender<Counts>,
}

/// How many events have been queued so far, and how many of them have been handled.
#[derive(Default)]
struct Counts {
    added: u64,
    ended: u64,
}

struct Queue {
    room: Arc<Semaphore>,
    /// The task of the latest event, which waits for the one before it.
    last: Option<JoinHandle<()>>,
}

impl Watchers {
    /// Runs `work` after the plugin's earlier work. Returns false, and drops it, if too much waits.
    pub fn add(
        &self,
        plugin: &str,
        bytes: usize,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> bool {
        let mut all = self.queues.lock();
        let empty = || Queue { room: Semaphore::new(MOST_UNITS).into(), last: None };
        let queue = all.entry(plugin.to_owned()).or_insert_with(empty);
        let units = bytes.div_ceil(UNIT_BYTES).min(MOST_UNITS) as u32;
        let Ok(room) = queue.room.clone().try_acquire_many_owned(units) else { return false };
        let (earlier, counts) = (queue.last.take(), self.counts.clone());
        counts.send_modify(|it| it.added += 1);
        queue.last = Some(tokio::spawn(cas_ports::work::inherit(async move {
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            work.await;
            drop(room);
            counts.send_modify(|it| it.ended += 1);
        })));
        true
    }

    /// Returns how many events have been queued so far.
    pub fn added(&self) -> u64 {
        self.counts.borrow().added
    }

    /// Waits until no work is left, and returns how many events had been queued by then.
    pub async fn idle(&self) -> u64 {
        let mut counts = self.counts.subscribe();
        counts.wait_for(|it| it.ended == it.added).await.map_or(0, |it| it.added)
    }

    /// Waits up to `time` for all work, and returns the plugins whose work has not ended.
    pub async fn finish(&self, time: Duration) -> Vec<String> {
        let (deadline, mut late) = (Instant::now() + time, Vec::new());
        loop {
            let Some((plugin, queue)) = self.queues.lock().pop_first() else { return late };
            let Some(last) = queue.last.filter(|_| !late.contains(&plugin)) else { continue };
            if timeout_at(deadline, last).await.is_err() {
                late.push(plugin);
            }
        }
    }
}

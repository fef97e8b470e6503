//! The time and memory limits of a plugin call.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    task::Poll,
    thread::{self, Thread},
    time::Duration,
};

use cas_api::Error;
use cas_os::process::thread_time;
use cas_policy::{Limit, PermissionCheck, Rule};
use parking_lot::{Mutex, MutexGuard};
use tokio::time::{Instant, sleep_until};
use wasmtime::Result;

/// A running guest yields this often.
const TICK: Duration = Duration::from_millis(10);
/// The most CPU time charged for one poll. A longer poll means that the process was suspended.
const LONGEST_SLICE: Duration = Duration::from_millis(250);
const LONGEST_CHARGE: Duration = Duration::from_secs(2);
/// The most resource handles per instance. They use host memory, outside the guest's budget.
pub const MAX_HANDLES: usize = 1024;
const TABLE_ELEMENT_BYTES: usize = size_of::<usize>();

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The CPU time that one call may use. Time spent waiting does not count.
    pub cpu: Duration,
    /// How long a call may go without a heartbeat.
    pub silence: Duration,
    /// The total size of an instance's memories and tables.
    pub memory_bytes: usize,
}

impl Limits {
    /// Applies the policy's ceilings, which can lower a limit but not raise it.
    pub(crate) fn within(self, current: &PermissionCheck) -> Self {
        let cap = |limit| current.cap(limit).map_or(u64::MAX, |cap| cap.amount);
        let bytes = usize::try_from(cap(Limit::MemoryMib).saturating_mul(1 << 20));
        Self {
            cpu: self.cpu.min(Duration::from_secs(cap(Limit::CpuSeconds))),
            memory_bytes: self.memory_bytes.min(bytes.unwrap_or(usize::MAX)),
            ..self
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Exceeded {
    #[error("it used more than {} s of CPU time", .0.as_secs_f32())]
    Cpu(Duration),
    #[error("timed out after {} s of silence", .0.as_secs_f32())]
    Silence(Duration),
    #[error("it needs more than {} MiB of memory", .0 >> 20)]
    Memory(usize),
    #[error("it sent more than {} MiB of output", .0 >> 20)]
    Output(usize),
}

impl Exceeded {
    /// Logs the exceeded limit as a denial, and returns the denial if a policy set that limit.
    pub(crate) fn report(&self, current: &PermissionCheck) -> Option<Error> {
        let (limit, amount, unit) = match *self {
            Self::Cpu(time) => (Some(Limit::CpuSeconds), time.as_secs(), "s of CPU time"),
            Self::Memory(bytes) => (Some(Limit::MemoryMib), bytes as u64 >> 20, "MiB of memory"),
            Self::Output(bytes) => (None, bytes as u64 >> 20, "MiB of output"),
            Self::Silence(time) => (None, time.as_secs(), "s of silence"),
        };
        let cap = limit.and_then(|limit| current.cap(limit)).filter(|cap| cap.amount == amount);
        let rule = cap.as_ref().map_or(Rule::built_in("its limit"), |cap| cap.rule.clone());
        let right = format!("{}:{amount}", limit.map_or("limit", Limit::key));
        let denial = current.deny(format!("go past {amount} {unit}"), right, rule);
        cap.map(|_| denial)
    }
}

/// A call's shared time record: its last sign of activity, the time that the host has worked for
/// it, and the extra CPU time that it has earned by waiting.
#[derive(Clone)]
pub struct Heartbeat(Arc<Mutex<(Instant, Duration, Duration)>>);

impl Default for Heartbeat {
    fn default() -> Self {
        Self(Arc::new(Mutex::new((Instant::now(), Duration::ZERO, Duration::ZERO))))
    }
}

impl Heartbeat {
    /// Records activity. The silence timeout starts again after `grace`.
    pub fn beat(&self, grace: Duration) {
        self.lock().0 = Instant::now() + grace;
    }

    /// Adds work that the host did for the guest to the guest's CPU time.
    pub fn charge(&self, time: Duration) {
        self.lock().1 += time.min(LONGEST_CHARGE);
    }

    /// Credits a twentieth of `time` spent waiting as CPU time, for a call that never returns.
    pub fn rest(&self, time: Duration) {
        self.lock().2 += time / 20;
    }

    fn is_past(&self, used: Duration, limit: Duration) -> bool {
        let (_, charged, earned) = *self.lock();
        used + charged > limit + earned
    }

    fn last(&self) -> Instant {
        self.lock().0
    }

    fn lock(&self) -> MutexGuard<'_, (Instant, Duration, Duration)> {
        self.0.lock()
    }
}

/// Drives a call until it ends or passes a time limit.
///
/// The guest runs only while its future is polled, and yields on every tick, so the thread's time in
/// `poll` is its CPU time. A busy machine therefore does not use it up.
pub async fn supervise<T>(
    limits: Limits,
    heartbeat: Heartbeat,
    call: impl Future<Output = Result<T>>,
) -> Result<T> {
    let (mut call, mut used) = (pin!(call), Duration::ZERO);
    let metered = poll_fn(|context| {
        let start = thread_time();
        let polled = call.as_mut().poll(context);
        used += thread_time().saturating_sub(start).min(LONGEST_SLICE);
        match polled {
            Poll::Pending if heartbeat.is_past(used, limits.cpu) => {
                Poll::Ready(Err(Exceeded::Cpu(limits.cpu).into()))
            }
            polled => polled,
        }
    });
    let silent = async {
        while Instant::now() < heartbeat.last() + limits.silence {
            sleep_until(heartbeat.last() + limits.silence).await;
        }
    };
    tokio::select! {
        biased;
        outcome = metered => outcome,
        () = silent => Err(Exceeded::Silence(limits.silence).into()),
    }
}

/// Advances wasmtime's epoch while any call is running, and sleeps otherwise.
pub struct Ticker {
    calls: Arc<AtomicUsize>,
    thread: Thread,
}

/// A guard that keeps the ticker running until it is dropped.
pub struct Ticking<'a>(&'a AtomicUsize);

impl Ticker {
    pub fn start(engine: &wasmtime::Engine) -> std::io::Result<Self> {
        let calls = Arc::new(AtomicUsize::new(0));
        let (engine, watched) = (engine.clone(), Arc::downgrade(&calls));
        let tick = move || {
            while let Some(calls) = watched.upgrade().map(|it| it.load(Ordering::SeqCst)) {
                if calls == 0 {
                    thread::park();
                }
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        };
        let thread = thread::Builder::new().name("epoch".into()).spawn(tick)?.thread().clone();
        Ok(Self { calls, thread })
    }

    pub fn hold(&self) -> Ticking<'_> {
        self.calls.fetch_add(1, Ordering::SeqCst);
        self.thread.unpark();
        Ticking(&self.calls)
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.calls = Arc::default();
        self.thread.unpark();
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Creates a store whose guest yields on every tick and stays within its `budget`.
pub fn limited_store<T>(
    engine: &wasmtime::Engine,
    data: T,
    budget: fn(&mut T) -> &mut MemoryBudget,
) -> wasmtime::Store<T> {
    let mut store = wasmtime::Store::new(engine, data);
    store.limiter(move |data| budget(data));
    store.epoch_deadline_callback(|_| {
        // Use Tokio's yield, so that timers and cancellation still work while a guest spins.
        Ok(wasmtime::UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
    });
    store.set_epoch_deadline(1);
    store
}

/// One budget for all of an instance's memories and tables.
pub struct MemoryBudget {
    limit: usize,
    used: usize,
}

impl MemoryBudget {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: 0 }
    }

    /// Sets the limit. Returns false if the instance already exceeds it.
    pub fn set_limit(&mut self, limit: usize) -> bool {
        self.limit = limit;
        self.used <= limit
    }

    /// Charges `bytes`, or traps, so that the user sees the cause and not an allocator error.
    fn take(&mut self, bytes: usize) -> Result<bool> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.limit { Err(Exceeded::Memory(self.limit).into()) } else { Ok(true) }
    }
}

impl wasmtime::ResourceLimiter for MemoryBudget {
    fn memory_growing(&mut self, now: usize, wanted: usize, _: Option<usize>) -> Result<bool> {
        self.take(wanted - now)
    }

    fn table_growing(&mut self, now: usize, wanted: usize, _: Option<usize>) -> Result<bool> {
        self.take((wanted - now).saturating_mul(TABLE_ELEMENT_BYTES))
    }
}

//! The plugins' timers. They go by the wall clock, so one is not late after the machine has slept.

use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use cas_api::{Code, Error};
use parking_lot::Mutex;

const MOST_TIMERS: usize = 16;
/// A wait does not count the time that the machine sleeps, so the clock is read this often.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// When each timer is due, by its plugin and its name.
#[derive(Default)]
pub struct Timers(Mutex<BTreeMap<(String, String), SystemTime>>);

impl Timers {
    /// Sets a timer, or with no `delay` cancels it.
    pub fn set(&self, plugin: &str, name: String, delay: Option<Duration>) -> Result<(), Error> {
        let (mut all, key) = (self.0.lock(), (plugin.to_owned(), name));
        all.remove(&key);
        let Some(delay) = delay else { return Ok(()) };
        let count = all.keys().filter(|(owner, _)| owner == plugin).count();
        Code::Limit.require(
            count < MOST_TIMERS,
            format_args!("a plugin has at most {MOST_TIMERS} timers"),
        )?;
        all.insert(key, SystemTime::now() + delay);
        Ok(())
    }

    pub fn time_to_next(&self) -> Duration {
        let wait = |due: &SystemTime| due.duration_since(SystemTime::now()).unwrap_or_default();
        self.0.lock().values().min().map_or(Duration::MAX, |due| wait(due).min(LONGEST_WAIT))
    }

    pub fn make_all_due(&self) {
        self.0.lock().values_mut().for_each(|due| *due = SystemTime::UNIX_EPOCH);
    }

    /// Removes the timers that are due, and returns the plugin and the name of each.
    pub fn take_due(&self) -> Vec<(String, String)> {
        let now = SystemTime::now();
        self.0.lock().extract_if(.., |_, due| *due <= now).map(|(key, _)| key).collect()
    }
}

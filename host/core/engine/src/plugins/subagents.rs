//! The list of a session's running subagents, and `/subagents`, which shows or stops them.

use std::{collections::BTreeMap, time::Instant};

use cas_api::{CleanText, Code, Error};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

const TASK_CHARS: usize = 80;

#[derive(Default)]
pub struct Subagents(Mutex<State>);

#[derive(Default)]
struct State {
    last_number: u32,
    running: BTreeMap<u32, Running>,
}

struct Running {
    name: String,
    task: String,
    started: Instant,
    cancel: CancellationToken,
}

/// A subagent's place in the list, which it leaves when this is dropped.
pub struct Listed<'s> {
    all: &'s Subagents,
    pub number: u32,
    pub cancel: CancellationToken,
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.all.0.lock().running.remove(&self.number);
    }
}

impl Subagents {
    pub fn add(&self, name: &str, prompt: &str, cancel: CancellationToken) -> Listed<'_> {
        let first_line = CleanText::stripped(prompt.trim().lines().next().unwrap_or_default());
        let (name, task) = (name.to_owned(), first_line.chars().take(TASK_CHARS).collect());
        let mut state = self.0.lock();
        state.last_number += 1;
        let number = state.last_number;
        state.running.insert(
            number,
            Running { name, task, started: Instant::now(), cancel: cancel.clone() },
        );
        Listed { all: self, number, cancel }
    }

    /// Carries out `/subagents` with the `words` that follow it, and returns what to show.
    pub fn command(&self, words: &str) -> Result<String, Error> {
        let (running, words) = (&self.0.lock().running, words.to_lowercase());
        let line = |(number, it): (&u32, &Running)| {
            format!("{number}  {}, for {} s: {}", it.name, it.started.elapsed().as_secs(), it.task)
        };
        match Vec::from_iter(words.split_whitespace())[..] {
            [] if running.is_empty() => Ok("No subagent is running.".into()),
            [] => Ok(Vec::from_iter(running.iter().map(line)).join("\n")),
            ["stop", number]
                if let Some(it) = number.parse().ok().and_then(|it| running.get(&it)) =>
            {
                it.cancel.cancel();
                Ok(format!("Stopped subagent {number}."))
            }
            _ => {
                Err(Error::usage(Code::Command, "usage: /subagents [stop N], with N from the list"))
            }
        }
    }
}

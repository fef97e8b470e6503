//! Words that the user sends while the agent works.

use cas_api::{Error, Outcome};
use parking_lot::Mutex;

use crate::{Events, contracts};

const MOST_WAITING: usize = 128;

/// `None` while no agent is at work.
#[derive(Default)]
pub struct Steering(Mutex<Option<Vec<(String, Events)>>>);

pub struct Listening<'s>(&'s Steering);

fn too_late() -> Result<Outcome, Error> {
    Err(Error::failed("no-agent", "the agent is not at work"))
}

impl Steering {
    pub fn offer(&self, words: String, reply: Events) {
        match (contracts::check_size(words.len(), "the message"), &mut *self.0.lock()) {
            (Err(error), _) => reply.end(Err(error)),
            (_, Some(waiting)) if waiting.len() >= MOST_WAITING => reply.end(Err(Error::failed(
                "busy",
                format!("{MOST_WAITING} messages are waiting already"),
            ))),
            (_, Some(waiting)) => waiting.push((words, reply)),
            (_, None) => reply.end(too_late()),
        }
    }

    pub(super) fn listen(&self) -> Listening<'_> {
        *self.0.lock() = Some(Vec::new());
        Listening(self)
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.0.lock().as_ref().is_some_and(|waiting| !waiting.is_empty())
    }

    pub(super) fn take(&self) -> Vec<String> {
        let waiting = self.0.lock().as_mut().map(std::mem::take).unwrap_or_default();
        waiting.iter().for_each(|(_, reply)| reply.end(Ok(Outcome::Nothing)));
        waiting.into_iter().map(|(words, _)| words).collect()
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        self.0.0.lock().take().into_iter().flatten().for_each(|(_, reply)| reply.end(too_late()));
    }
}

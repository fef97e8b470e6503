//! Words that the user sends while the agent works.

use std::sync::Mutex;

use cas_api::{Error, Outcome};

use crate::{Events, contracts, lock};

/// `None` while no agent is at work.
#[derive(Default)]
pub struct Steering(Mutex<Option<Vec<(String, Events)>>>);

pub struct Listening<'s>(&'s Steering);

fn too_late() -> Result<Outcome, Error> {
    Err(Error::failed("no-agent", "the agent is not at work"))
}

impl Steering {
    pub fn offer(&self, words: String, reply: Events) {
        match (contracts::check_size(words.len(), "the message"), &mut *lock(&self.0)) {
            (Err(error), _) => reply.end(Err(error)),
            (_, Some(waiting)) => waiting.push((words, reply)),
            (_, None) => reply.end(too_late()),
        }
    }

    pub(super) fn listen(&self) -> Listening<'_> {
        *lock(&self.0) = Some(Vec::new());
        Listening(self)
    }

    pub(super) fn is_waiting(&self) -> bool {
        lock(&self.0).as_ref().is_some_and(|waiting| !waiting.is_empty())
    }

    pub(super) fn take(&self) -> Vec<String> {
        let waiting = lock(&self.0).as_mut().map(std::mem::take).unwrap_or_default();
        waiting.iter().for_each(|(_, reply)| reply.end(Ok(Outcome::Nothing)));
        waiting.into_iter().map(|(words, _)| words).collect()
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        lock(&self.0.0).take().into_iter().flatten().for_each(|(_, reply)| reply.end(too_late()));
    }
}

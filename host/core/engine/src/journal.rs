//! Buffers the agent's steps until they are stored, so that a round never waits for the disk.

use std::sync::Arc;

use cas_api::{Error, RequestId};
use cas_ports::history::Entry;
use cas_store::agent::Step;
use cas_tabs::transaction::Transaction;
use parking_lot::Mutex;

#[derive(Clone, Default)]
pub struct Journal(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The number of the step that comes before the first of `numbers`.
    parent: Option<u64>,
    /// The numbers of the stored steps. The steps in `waiting` come after them.
    numbers: Vec<u64>,
    waiting: Vec<(RequestId, Entry)>,
}

impl Journal {
    pub fn after(parent: Option<u64>, numbers: Vec<u64>) -> Self {
        Self(Arc::new(Mutex::new(State { parent, numbers, waiting: Vec::new() })))
    }

    pub fn push(&self, request: RequestId, entry: Entry) {
        self.0.lock().waiting.push((request, entry));
    }

    pub fn numbers(&self) -> Vec<u64> {
        self.0.lock().numbers.clone()
    }

    /// Writes the waiting steps and returns their numbers. Call `confirm` after the commit.
    pub fn store(&self, tx: &Transaction) -> Result<Vec<u64>, Error> {
        let state = self.0.lock();
        let (mut parent, waiting) =
            (state.numbers.last().copied().or(state.parent), state.waiting.clone());
        drop(state);
        let store = |(request, entry)| {
            let number = tx.store.add_step(&tx.session.id, &Step { request, parent, entry })?;
            parent = Some(number);
            Ok(number)
        };
        waiting.into_iter().map(store).collect()
    }

    /// Gives the waiting steps numbers, which a summary needs, for a conversation that is not stored.
    pub fn number_without_storing(&self) {
        let State { numbers, waiting, .. } = &mut *self.0.lock();
        let first = numbers.len() as u64 + 1;
        numbers.extend(first..first + std::mem::take(waiting).len() as u64);
    }

    pub fn confirm(&self, numbers: Vec<u64>) {
        let mut state = self.0.lock();
        state.waiting.drain(..numbers.len());
        state.numbers.extend(numbers);
    }
}

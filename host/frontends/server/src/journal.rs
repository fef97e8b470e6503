//! A session's latest events, numbered. Each reader is only a place in them, so none can slow the
//! writer or another reader.

use std::collections::{HashMap, VecDeque};

use bytes::Bytes;
use cas_grpc::pb;
use prost::Message;

/// What is kept for a client that comes back.
const KEPT_BYTES: usize = 2 << 20;
/// How far a connected one may fall behind.
const MOST_BYTES: usize = 48 << 20;
/// What an entry takes besides its bytes.
const ENTRY_BYTES: usize = 64;

#[derive(Default)]
pub struct Journal {
    last: u64,
    entries: VecDeque<Bytes>,
    bytes: usize,
    /// The last event that each has been given.
    readers: HashMap<Reader, u64>,
    readers_so_far: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reader(u64);

/// The reader's next event is no longer kept.
#[derive(Debug, PartialEq)]
pub struct Lost;

impl Journal {
    pub fn last(&self) -> u64 {
        self.last
    }

    pub fn readers(&self) -> usize {
        self.readers.len()
    }

    pub fn push(&mut self, request: Option<u64>, update: pb::event::Update) {
        self.last += 1;
        let entry = pb::Event { seq: self.last, request, update: Some(update) }.encode_to_vec();
        self.bytes += entry.len() + ENTRY_BYTES;
        self.entries.push_back(entry.into());
        self.trim();
    }

    pub fn trim(&mut self) {
        while self.bytes > KEPT_BYTES {
            let is_awaited = self.readers.values().any(|&seen| seen == self.dropped());
            if is_awaited && (self.bytes <= MOST_BYTES || self.entries.len() == 1) {
                break;
            }
            self.bytes -= self.entries.pop_front().unwrap_or_default().len() + ENTRY_BYTES;
        }
    }

    /// Whether it has every event after this one.
    pub fn has_all_after(&self, seq: u64) -> bool {
        (self.dropped()..=self.last).contains(&seq)
    }

    pub fn join(&mut self, after: u64) -> Reader {
        self.readers_so_far += 1;
        self.readers.insert(Reader(self.readers_so_far), after);
        Reader(self.readers_so_far)
    }

    pub fn leave(&mut self, reader: Reader) {
        self.readers.remove(&reader);
    }

    /// An encoded event, if there is a new one.
    pub fn next(&mut self, reader: Reader) -> Result<Option<Bytes>, Lost> {
        let dropped = self.dropped();
        let seen = self.readers.get_mut(&reader).filter(|seen| **seen >= dropped).ok_or(Lost)?;
        Ok(self.entries.get((*seen - dropped) as usize).inspect(|_| *seen += 1).cloned())
    }

    fn dropped(&self) -> u64 {
        self.last - self.entries.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(bytes: usize) -> pb::event::Update {
        pb::event::Update::Text(pb::Text { text: "x".repeat(bytes) })
    }

    fn seq(entry: Result<Option<Bytes>, Lost>) -> u64 {
        pb::Event::decode(entry.unwrap().unwrap()).unwrap().seq
    }

    #[test]
    fn a_reader_that_stalls_is_lost_and_holds_nothing_after_that() {
        let mut journal = Journal::default();
        let (quick, late, stalled) = (journal.join(0), journal.join(0), journal.join(0));
        for number in 1..=60 {
            journal.push(None, text(1 << 20));
            assert_eq!(seq(journal.next(quick)), number);
            if number > 40 {
                assert_eq!(seq(journal.next(late)), number - 40);
            }
            assert!(journal.bytes <= MOST_BYTES);
        }
        assert_eq!((journal.next(stalled), journal.next(quick)), (Err(Lost), Ok(None)));
        journal.leave(late);
        journal.trim();
        assert_eq!(
            [58, 59, 60, 61].map(|seq| journal.has_all_after(seq)),
            [false, true, true, false]
        );
    }

    #[test]
    fn one_event_past_the_limit_still_reaches_a_reader_that_has_kept_up() {
        let mut journal = Journal::default();
        let reader = journal.join(0);
        journal.push(None, text(MOST_BYTES + 1));
        assert_eq!(seq(journal.next(reader)), 1);
    }
}

//! A session's latest events, numbered. A reader is only a position in them, so a slow reader delays
//! neither the writer nor another reader.

use std::collections::{HashMap, VecDeque};

use bytes::Bytes;
use cas_grpc::pb;
use prost::Message;

/// This much is kept for a client that reconnects.
const KEPT_BYTES: usize = 2 << 20;
/// A connected client may fall this far behind.
const MOST_BYTES: usize = 48 << 20;
/// The overhead of each entry.
const ENTRY_BYTES: usize = 64;

#[derive(Default)]
pub struct Journal {
    last: u64,
    entries: VecDeque<Bytes>,
    bytes: usize,
    /// The number of the last event that each reader has been given.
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

    /// Gives the event the next number, and keeps it.
    pub fn push(&mut self, event: pb::Event) {
        self.last += 1;
        let entry = pb::Event { seq: self.last, ..event }.encode_to_vec();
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

    /// Whether every event after `seq` is still kept.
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

    /// Returns the reader's next event, encoded, if there is one.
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

    fn text(bytes: usize) -> pb::Event {
        let update = Some(pb::event::Update::Text(pb::Text { text: "x".repeat(bytes) }));
        pb::Event { update, ..Default::default() }
    }

    fn seq(entry: Result<Option<Bytes>, Lost>) -> u64 {
        pb::Event::decode(entry.unwrap().unwrap()).unwrap().seq
    }

    #[test]
    fn a_reader_that_stalls_is_lost_and_holds_nothing_after_that() {
        let mut journal = Journal::default();
        let (quick, late, stalled) = (journal.join(0), journal.join(0), journal.join(0));
        for number in 1..=60 {
            journal.push(text(1 << 20));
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
        journal.push(text(MOST_BYTES + 1));
        assert_eq!(seq(journal.next(reader)), 1);
    }
}

//! Deduplicates a session's requests: a repeated one has no effect and gets the first reply.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use cas_api::{Code, Error, RequestId};
use cas_grpc::pb;
use tokio::sync::watch;

const MOST_KEPT: usize = 4096;
/// Above this total size the oldest replies are dropped, but their request ids are remembered.
const MOST_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct Reply {
    /// The sequence number of the session's last event when the reply was made.
    pub seq: u64,
    pub result: Result<pb::outcome::Of, Error>,
}

type Slot = watch::Sender<Option<Arc<Reply>>>;

/// A handle for awaiting one request's reply.
pub struct Receipt(watch::Receiver<Option<Arc<Reply>>>);

#[derive(Default)]
pub struct Receipts {
    /// Each request's reply slot, with the request's hash if it is kept after it finishes.
    all: HashMap<RequestId, (Option<u64>, Slot)>,
    /// The finished requests, oldest first, with the size of each reply.
    ended: VecDeque<(RequestId, usize)>,
    bytes: usize,
}

impl Receipt {
    pub async fn reply(mut self) -> Result<Reply, Error> {
        let reply = self.0.wait_for(Option::is_some).await.ok().and_then(|reply| reply.clone());
        reply.map(Arc::unwrap_or_clone).ok_or_else(crate::stopping)
    }
}

impl Receipts {
    pub fn find(&self, id: RequestId) -> Option<Receipt> {
        self.all.get(&id).map(|(_, slot)| Receipt(slot.subscribe()))
    }

    /// Returns the receipt for `id` and whether it is new. Fails if another request used the id.
    pub fn issue(&mut self, id: RequestId, hash: Option<u64>) -> Result<(Receipt, bool), Error> {
        let is_new = !self.all.contains_key(&id);
        let (first, slot) = self.all.entry(id).or_insert_with(|| (hash, Slot::new(None)));
        if *first != hash {
            let why = format!("another request had the id {}", id.0);
            return Err(Error::usage(Code::RequestId, why));
        }
        Ok((Receipt(slot.subscribe()), is_new))
    }

    pub fn end(&mut self, id: RequestId, reply: Reply) {
        let Some((hash, slot)) = self.all.get(&id) else { return };
        let size = reply.result.as_ref().map_or(0, pb::outcome::Of::encoded_len);
        slot.send_replace(Some(reply.into()));
        if hash.is_none() {
            self.all.remove(&id);
            return;
        }
        self.make_room();
        self.ended.push_back((id, size));
        self.bytes += size;
    }

    pub fn are_awaited(&self) -> bool {
        self.all.len() > self.ended.len()
    }

    /// Drops all requests, so that callers who still wait get an error.
    pub fn close(&mut self) {
        *self = Self::default();
    }

    fn make_room(&mut self) {
        if self.ended.len() >= MOST_KEPT
            && let Some((id, size)) = self.ended.pop_front()
        {
            self.all.remove(&id);
            self.bytes -= size;
        }
        for (id, size) in self.ended.iter_mut().filter(|(_, size)| *size > 0) {
            if self.bytes <= MOST_BYTES {
                break;
            }
            self.bytes -= std::mem::take(size);
            // Use a new slot, since the first caller may not have read the old one yet.
            let reply = Reply { seq: 0, result: Err(forgotten()) };
            self.all.entry(*id).and_modify(|(_, slot)| *slot = Slot::new(Some(reply.into())));
        }
    }
}

pub fn forgotten() -> Error {
    Error::failed(Code::Forgotten, "that request has ended, and its result is in the session")
}

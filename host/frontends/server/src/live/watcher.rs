//! One client's way through a room's events.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use cas_grpc::pb;
use prost::Message;
use tokio::sync::watch;
use tonic::Status;

use super::LiveSession;
use crate::journal::{Lost, Reader};

const HEARTBEAT: Duration = Duration::from_secs(15);

impl LiveSession {
    pub fn watch(self: Arc<Self>, after: Option<pb::Cursor>, has_heartbeat: bool) -> Watcher {
        let mut state = self.state.lock();
        let after =
            after.filter(|it| it.epoch == state.epoch && state.journal.has_all_after(it.seq));
        let seq = after.map_or(state.journal.last(), |cursor| cursor.seq);
        let first = match after {
            None => Some(pb::Event { seq, request: None, update: Some(state.snapshot(false)) }),
            Some(_) => has_heartbeat.then(pb::Event::default),
        };
        let (reader, news) = (state.journal.join(seq), state.news.subscribe());
        drop(state);
        Watcher { live: self, reader, news, first, has_heartbeat }
    }
}

pub struct Watcher {
    live: Arc<LiveSession>,
    reader: Reader,
    news: watch::Receiver<()>,
    first: Option<pb::Event>,
    has_heartbeat: bool,
}

impl Watcher {
    /// Nothing follows an error.
    pub async fn next(&mut self) -> Result<pb::Event, Status> {
        if let Some(first) = self.first.take() {
            return Ok(first);
        }
        loop {
            let next = {
                let mut state = self.live.state.lock();
                self.news.mark_unchanged();
                (state.journal.next(self.reader), state.is_over)
            };
            match next {
                (Ok(Some(entry)), _) => {
                    return pb::Event::decode(entry).map_err(|it| Status::internal(it.to_string()));
                }
                (Err(Lost), _) => {
                    tracing::warn!(event = "slow-client", session = self.live.id.0);
                    return Err(Status::data_loss("this client fell too far behind; watch again"));
                }
                (_, true) => return Err(Status::unavailable(crate::stopping().message)),
                _ if !self.has_heartbeat => _ = self.news.changed().await,
                _ if tokio::time::timeout(HEARTBEAT, self.news.changed()).await.is_err() => {
                    return Ok(pb::Event::default());
                }
                _ => {}
            }
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let mut state = self.live.state.lock();
        state.journal.leave(self.reader);
        state.last_used = Instant::now();
    }
}

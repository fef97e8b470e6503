//! One client's stream of a live session's events.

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
    pub fn watch(self: Arc<Self>, request: pb::WatchRequest) -> Watcher {
        let pb::WatchRequest { after, heartbeat: has_heartbeat, patches: wants_patches, .. } =
            request;
        let mut state = self.state.lock();
        let after =
            after.filter(|it| it.epoch == state.epoch && state.journal.has_all_after(it.seq));
        let seq = after.map_or(state.journal.last(), |cursor| cursor.seq);
        let first = match after {
            None => Some(pb::Event { seq, ..state.snapshot(false, wants_patches) }),
            Some(_) => has_heartbeat.then(pb::Event::default),
        };
        let (reader, news) = (state.journal.join(seq), state.news.subscribe());
        drop(state);
        Watcher { live: self, reader, news, first, has_heartbeat, wants_patches }
    }
}

pub struct Watcher {
    live: Arc<LiveSession>,
    reader: Reader,
    news: watch::Receiver<()>,
    first: Option<pb::Event>,
    has_heartbeat: bool,
    wants_patches: bool,
}

impl Watcher {
    /// Waits for the next event. An error ends the stream.
    pub async fn next(&mut self) -> Result<pb::Event, Status> {
        let mut event = self.next_whole().await?;
        drop_unwanted(&mut event, self.wants_patches);
        Ok(event)
    }

    async fn next_whole(&mut self) -> Result<pb::Event, Status> {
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

/// Removes either the event's patches or an update that they describe in full.
fn drop_unwanted(event: &mut pb::Event, wants_patches: bool) {
    use pb::event::Update::*;
    match &mut event.update {
        Some(Snapshot(it)) => it.events.iter_mut().for_each(|it| drop_unwanted(it, wants_patches)),
        _ if !wants_patches => event.patches.clear(),
        Some(
            Exchange(_) | Began(_) | Routed(_) | Draft(_) | Text(_) | Replace(_) | Reasoning(_)
            | Output(_) | Call(_) | Diff(_) | Steered(_) | Notice(_) | Progress(_) | Question(_)
            | Answered(_),
        ) => event.update = None,
        _ => {}
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let mut state = self.live.state.lock();
        state.journal.leave(self.reader);
        state.last_used = Instant::now();
    }
}

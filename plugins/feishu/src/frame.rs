//! The long connection's frames. They are proto2, so a required field is written even when zero.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

const DATA: i32 = 1;
/// The service sends an event again if it has had no acknowledgement by then.
const PIECE_LIFE: Duration = Duration::from_secs(15);
const MOST_PIECES: usize = 1000;
const MOST_HELD_BYTES: usize = 16 << 20;

#[derive(Clone, prost::Message)]
pub struct Frame {
    #[prost(uint64, required, tag = 1)]
    seq_id: u64,
    #[prost(uint64, required, tag = 2)]
    log_id: u64,
    #[prost(int32, required, tag = 3)]
    service: i32,
    #[prost(int32, required, tag = 4)]
    method: i32,
    #[prost(message, repeated, tag = 5)]
    headers: Vec<Header>,
    #[prost(string, optional, tag = 6)]
    payload_encoding: Option<String>,
    #[prost(string, optional, tag = 7)]
    payload_type: Option<String>,
    #[prost(bytes = "vec", optional, tag = 8)]
    payload: Option<Vec<u8>>,
    #[prost(string, optional, tag = 9)]
    log_id_new: Option<String>,
}

#[derive(Clone, prost::Message)]
struct Header {
    #[prost(string, required, tag = 1)]
    key: String,
    #[prost(string, required, tag = 2)]
    value: String,
}

impl Frame {
    pub fn ping(service: i32) -> Self {
        Self { service, ..Self::default() }.with("type", "ping".into())
    }

    pub fn is_data(&self) -> bool {
        self.method == DATA
    }

    pub fn into_ack(self, is_handled: bool, took: Duration) -> Self {
        let payload = format!(r#"{{"code":{}}}"#, if is_handled { 200 } else { 500 });
        Self { payload: Some(payload.into()), ..self }.with("biz_rt", took.as_millis().to_string())
    }

    fn with(mut self, key: &str, value: String) -> Self {
        self.headers.push(Header { key: key.into(), value });
        self
    }

    fn header(&self, key: &str) -> &str {
        self.headers.iter().find(|header| header.key == key).map_or("", |header| &header.value)
    }
}

/// The messages of which some pieces have come, and when the last of each came.
#[derive(Default)]
pub struct Pieces(BTreeMap<String, (Instant, BTreeMap<usize, Vec<u8>>)>);

impl Pieces {
    /// The whole payload, if this frame completes it.
    pub fn join(&mut self, frame: &Frame) -> Option<Vec<u8>> {
        let (sum, id) = (frame.header("sum").parse().unwrap_or(1), frame.header("message_id"));
        if sum <= 1 {
            return Some(frame.payload().to_vec());
        }
        self.0.retain(|_, (last, _)| last.elapsed() < PIECE_LIFE);
        let held = self.0.values().flat_map(|(_, pieces)| pieces.values());
        let (count, bytes) = held.fold((0, 0), |(count, bytes), it| (count + 1, bytes + it.len()));
        // The service sends again what is not acknowledged.
        if count >= MOST_PIECES || bytes > MOST_HELD_BYTES {
            self.0.clear();
        }
        let place = frame.header("seq").parse().ok().filter(|place| *place < sum)?;
        let (last, pieces) =
            self.0.entry(id.to_owned()).or_insert((Instant::now(), BTreeMap::new()));
        *last = Instant::now();
        pieces.insert(place, frame.payload().to_vec());
        let (_, pieces) = (pieces.len() == sum).then(|| self.0.remove(id))??;
        Some(pieces.into_values().flatten().collect())
    }
}

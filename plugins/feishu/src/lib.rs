//! Feishu and Lark: events come over the long connection, and posts go by the REST API.

mod event;
mod frame;
mod rest;

use std::time::{Duration, Instant};

use cas_sdk::{
    Error,
    channel::{self, Account, Guest, Post},
    websocket::{self, Message},
};
use prost::Message as _;
use serde_json::Value;

use self::frame::{Frame, Pieces};

const USUAL_PING_INTERVAL: Duration = Duration::from_secs(120);

struct Feishu;
cas_sdk::export!(channel, Feishu);

impl Guest for Feishu {
    fn listen(account: Account) -> Result<(), Error> {
        let (bot, (url, config)) = (rest::own_id(&account)?, rest::discover(&account)?);
        let service =
            url.split(['?', '&']).find_map(|it| it.strip_prefix("service_id=")?.parse().ok());
        let mut interval = ping_interval(&config).unwrap_or(USUAL_PING_INTERVAL);
        websocket::open(&url)?;
        channel::connected()?;
        let (mut pieces, mut ping_at) = (Pieces::default(), Instant::now());
        loop {
            if Instant::now() >= ping_at {
                write(&Frame::ping(service.unwrap_or_default()))?;
                ping_at = Instant::now() + interval;
            }
            let wait = ping_at.saturating_duration_since(Instant::now()).as_millis() as u32;
            let Some(Message::Binary(bytes)) = websocket::receive(wait + 1)? else { continue };
            let (Ok(frame), start) = (Frame::decode(&*bytes), Instant::now()) else { continue };
            let Some(payload) = pieces.join(&frame) else { continue };
            let payload = serde_json::from_slice(&payload).unwrap_or_default();
            if frame.is_data() {
                let stored =
                    event::message(&payload, &bot).map_or(Ok(()), |it| channel::deliver(&it));
                write(&frame.into_ack(stored.is_ok(), start.elapsed()))?;
            } else if let Some(new) = ping_interval(&payload).filter(|new| *new != interval) {
                (interval, ping_at) = (new, Instant::now() + new);
            }
        }
    }

    fn send(account: Account, post: Post) -> Result<(), Error> {
        rest::send(&account, &post)
    }
}

fn write(frame: &Frame) -> Result<(), Error> {
    websocket::send(&Message::Binary(frame.encode_to_vec()))
}

fn ping_interval(config: &Value) -> Option<Duration> {
    config["PingInterval"]
        .as_u64()
        .filter(|seconds| (1..=3600).contains(seconds))
        .map(Duration::from_secs)
}

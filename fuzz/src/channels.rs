//! What the chat services send over their WebSockets.

#[path = "../../plugins/dingtalk/src/lib.rs"]
mod dingtalk_plugin;
#[path = "../../plugins/feishu/src/lib.rs"]
mod feishu_plugin;

use prost::Message as _;
use real_sdk::{
    channel::{Account, Guest, Message},
    websocket,
};
use serde_json::Value;

use crate::{
    input::{all_fields, piece_size, text},
    stand_in::{
        channel::DELIVERED,
        websocket::{INCOMING, SENT},
    },
};

const DATA: i32 = 1;

/// Feishu's, as the service writes it.
#[derive(prost::Message)]
struct Frame {
    #[prost(int32, tag = 4)]
    method: i32,
    #[prost(message, repeated, tag = 5)]
    headers: Vec<Header>,
    #[prost(bytes = "vec", tag = 8)]
    payload: Vec<u8>,
}

#[derive(prost::Message)]
struct Header {
    #[prost(string, tag = 1)]
    key: String,
    #[prost(string, tag = 2)]
    value: String,
}

/// What it delivers to the host, and what it sends back.
fn listen<G: Guest>(
    _: G,
    frames: impl Iterator<Item = websocket::Message>,
) -> (Vec<Message>, Vec<websocket::Message>) {
    INCOMING.set(frames.collect());
    DELIVERED.set(Vec::new());
    SENT.set(Vec::new());
    let (name, endpoint, app_id, extras) = Default::default();
    let _ = G::listen(Account { name, endpoint, app_id, extras });
    (DELIVERED.take(), SENT.take())
}

/// The messages, and how many frames of data were acknowledged.
fn feishu(frames: impl Iterator<Item = Vec<u8>>) -> (Vec<Message>, usize) {
    let (messages, sent) = listen(feishu_plugin::channel(), frames.map(websocket::Message::Binary));
    let decode = |sent: websocket::Message| match sent {
        websocket::Message::Binary(bytes) => Frame::decode(bytes.as_slice()).expect("a frame"),
        websocket::Message::Text(text) => panic!("{text} is no frame"),
    };
    (messages, sent.into_iter().map(decode).filter(|frame| frame.method == DATA).count())
}

/// Each field is a frame.
pub fn feishu_frames(bytes: &[u8]) {
    let frames = all_fields(bytes);
    let (messages, acknowledged) = feishu(frames.iter().map(|frame| frame.to_vec()));
    assert!(messages.len() <= acknowledged && acknowledged <= frames.len());
}

/// An event is the same in one frame as in several, which come last first.
pub fn feishu_event(bytes: &[u8]) {
    let [whole, cut] = [1, piece_size(bytes) + 1].map(|count| {
        let pieces: Vec<_> = bytes.chunks(bytes.len() / count + 1).collect();
        let frame = |seq: usize| {
            let header = |(key, value): (&str, usize)| Header {
                key: key.to_owned(),
                value: value.to_string(),
            };
            let headers = [("message_id", 1), ("sum", pieces.len()), ("seq", seq)].map(header);
            Frame { method: DATA, headers: headers.into(), payload: pieces[seq].to_vec() }
                .encode_to_vec()
        };
        format!("{:?}", feishu((0..pieces.len()).rev().map(frame)))
    });
    assert_eq!(whole, cut);
}

/// Each field is a frame.
pub fn dingtalk(bytes: &[u8]) {
    let frames = all_fields(bytes).into_iter().map(text).map(websocket::Message::Text);
    let (messages, sent) = listen(dingtalk_plugin::channel(), frames);
    assert!(messages.len() <= sent.len(), "each is acknowledged");
    for Message { sender, chat, is_group, .. } in messages {
        assert!(if is_group {
            chat.starts_with("group:")
        } else {
            chat == format!("user:{sender}")
        });
    }
    for acknowledgement in sent {
        let websocket::Message::Text(json) = acknowledgement else { panic!("it must be text") };
        assert!(json.parse::<Value>().is_ok_and(|it| it["code"].is_u64()), "{json}");
    }
}

//! WebSockets. The handshake is checked like any request, and each message is checked again.

use std::time::Duration;

use bytes::Bytes;
use cas_api::{Code, Error};
use cas_policy::{Effect, audit::Event};
use cas_signing::Right;
use futures_util::{SinkExt, StreamExt};
use http::{HeaderMap, Method, StatusCode, header};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        handshake::{client::generate_key, derive_accept_key},
        protocol::{Role, WebSocketConfig},
    },
};
use url::Url;

use super::{BoundSecret, LOGGED_BODY_BYTES};
use crate::{
    bindings::cas::{types::types, websocket::websocket as wit},
    state::{Call, State},
};

const MAX_MESSAGE_BYTES: usize = 4 << 20;
const LONGEST_RECEIVE: Duration = Duration::from_secs(60);
/// A connection that is idle for this long is pinged, and has the same time again to answer.
const LONGEST_QUIET: Duration = Duration::from_secs(30);

pub struct Socket {
    stream: WebSocketStream<reqwest::Upgraded>,
    /// The socket's address, with `http` or `https` as its scheme.
    url: Url,
    /// When the last message arrived, or the last ping was sent.
    since: Instant,
    is_pinged: bool,
    /// The secret that the handshake had. A login may have another token by now.
    sent: Option<BoundSecret>,
}

fn closed(why: impl std::fmt::Display) -> Error {
    Error::failed(Code::Closed, format!("the connection has ended: {why}"))
}

impl Call {
    fn ping_interval(&self) -> Duration {
        LONGEST_QUIET.min(self.limits.silence / 2)
    }

    fn check_socket(&self, url: &Url) -> Result<(), Error> {
        self.check(&Effect::Use(&Right::WebSocket))?;
        self.with_permissions(|current| self.check_origin(current, url))
    }

    async fn open_socket(&self, address: &str) -> Result<Socket, Error> {
        // The address may contain a token, so errors name only its origin.
        let url =
            address.strip_prefix("ws").and_then(|rest| Url::parse(&format!("http{rest}")).ok());
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let unfit = || Error::usage(Code::BadRequest, "that is not a ws:// or wss:// address");
        let url = url.ok_or_else(unfit)?;
        self.check_socket(&url)?;
        let (key, origin) = (generate_key(), url.origin().ascii_serialization());
        let unreachable = |why: &dyn std::fmt::Display| {
            Error::failed(Code::Unreachable, format!("no WebSocket to {origin}: {why}"))
        };
        let headers = [
            (header::CONNECTION, "Upgrade"),
            (header::UPGRADE, "websocket"),
            (header::SEC_WEBSOCKET_VERSION, "13"),
            (header::SEC_WEBSOCKET_KEY, &key),
        ];
        let headers: HeaderMap = headers
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.parse().ok()?)))
            .collect();
        let (method, body) = (Method::GET, Bytes::new());
        let handshake = self.hop(&method, &url, headers, &body);
        let (response, sent) = match timeout(LONGEST_QUIET, handshake).await {
            Ok(Ok(answered)) => answered,
            Ok(Err(wasmtime_wasi_http::Error::InternalError(Some(why)))) => {
                return Err(Error::failed(Code::Unreachable, why));
            }
            _ => return self.unless_denied(|| Ok(())).and(Err(unreachable(&"it did not answer"))),
        };
        let proof = response.headers().get(header::SEC_WEBSOCKET_ACCEPT);
        let accepts = proof.is_some_and(|it| *it == derive_accept_key(key.as_bytes()));
        if response.status() != StatusCode::SWITCHING_PROTOCOLS || !accepts {
            return Err(unreachable(&format_args!("it answered {}", response.status())));
        }
        let raw = response.upgrade().await.map_err(|cause| unreachable(&cause.without_url()))?;
        let most = Some(MAX_MESSAGE_BYTES);
        let limits = WebSocketConfig::default().max_message_size(most).max_frame_size(most);
        let stream = WebSocketStream::from_raw_socket(raw, Role::Client, Some(limits)).await;
        Ok(Socket { stream, url, since: Instant::now(), is_pinged: false, sent })
    }
}

impl Socket {
    async fn write(&mut self, call: &Call, message: Message) -> Result<(), Error> {
        let sent = timeout(call.ping_interval(), self.stream.send(message)).await;
        sent.map_err(|_| closed("sending a message timed out"))?.map_err(closed)
    }

    async fn send(&mut self, call: &Call, message: wit::Message) -> Result<(), Error> {
        let bytes = match &message {
            wit::Message::Text(text) => text.as_bytes(),
            wit::Message::Binary(bytes) => bytes,
        };
        if bytes.len() > MAX_MESSAGE_BYTES {
            let why = format!("a message has at most {} MiB", MAX_MESSAGE_BYTES >> 20);
            return Err(Error::usage(Code::TooLarge, why));
        }
        call.check_socket(&self.url)?;
        call.with_permissions(|current| {
            let logged = &bytes[..bytes.len().min(LOGGED_BODY_BYTES)];
            let text = current.policy.audits_contents().then(|| String::from_utf8_lossy(logged));
            current.record(Event::Request {
                origin: &self.url.origin().ascii_serialization(),
                method: "WEBSOCKET",
                bytes: bytes.len(),
                secret: None,
                proxy: None,
                contents: text.as_deref().map(|text| [self.url.path(), text]),
            })
        })?;
        let message = match message {
            wit::Message::Text(text) => Message::text(text),
            wit::Message::Binary(bytes) => Message::binary(bytes),
        };
        self.write(call, message).await
    }

    async fn receive(
        &mut self,
        call: &Call,
        wait: Duration,
    ) -> Result<Option<wit::Message>, Error> {
        let end = Instant::now() + wait;
        let sent = self.sent.clone();
        let secret =
            sent.as_ref().or(call.bound_to(&self.url)).and_then(|bound| bound.secret.as_ref().ok());
        let masked =
            |bytes: &[u8]| secret.map_or_else(|| bytes.to_vec(), |secret| secret.masked(bytes));
        loop {
            let due = self.since + call.ping_interval();
            match timeout_at(end.min(due), self.stream.next()).await {
                Err(_) if end < due => return Ok(None),
                Err(_) if self.is_pinged => return Err(closed("the server has gone silent")),
                Err(_) => {
                    (self.since, self.is_pinged) = (Instant::now(), true);
                    self.write(call, Message::Ping(Bytes::new())).await?;
                }
                Ok(message) => {
                    (self.since, self.is_pinged) = (Instant::now(), false);
                    match message.transpose().map_err(closed)? {
                        Some(Message::Text(text)) => {
                            let text = String::from_utf8_lossy(&masked(text.as_bytes())).into();
                            return Ok(Some(wit::Message::Text(text)));
                        }
                        Some(Message::Binary(bytes)) => {
                            return Ok(Some(wit::Message::Binary(masked(&bytes))));
                        }
                        None | Some(Message::Close(_)) => {
                            return Err(closed("the server closed it"));
                        }
                        Some(_) if Instant::now() >= end => return Ok(None),
                        Some(_) => {}
                    }
                }
            }
        }
    }
}

impl wit::Host for State {
    async fn open(&mut self, url: String) -> Result<(), types::Error> {
        self.socket = None;
        self.call.heartbeat.beat(LONGEST_QUIET);
        let opened =
            self.call.open_socket(&url).await.map(|socket| self.socket = Some(socket.into()));
        self.call.reply(opened)
    }

    async fn send(&mut self, message: wit::Message) -> Result<(), types::Error> {
        let sent = match &mut self.socket {
            Some(socket) => socket.send(&self.call, message).await,
            None => Err(closed("none is open")),
        };
        self.call.reply(sent)
    }

    async fn receive(&mut self, millis: u32) -> Result<Option<wit::Message>, types::Error> {
        let (wait, start) =
            (LONGEST_RECEIVE.min(Duration::from_millis(millis.into())), Instant::now());
        let received = async {
            let socket = self.socket.as_mut().ok_or_else(|| closed("none is open"))?;
            self.call.heartbeat.beat(wait);
            let message = socket.receive(&self.call, wait).await?;
            self.call.check_socket(&socket.url).map(|()| message)
        };
        let received = received.await;
        self.socket.take_if(|_| received.is_err());
        // Only a channel earns CPU time by waiting. Any other call has a user waiting for it.
        self.call.scope.inbox.iter().for_each(|_| self.call.heartbeat.rest(start.elapsed()));
        self.call.reply(received)
    }
}

//! One WebSocket for each call. Needs `websocket = true`, and the origin as for HTTP.

capability!(
    "cas:sdk/uses-websocket",
    "package cas:sdk; world uses-websocket { import cas:websocket/websocket@0.1.0; }"
);

pub use bindings::cas::websocket::websocket::{Message, open, receive, send};

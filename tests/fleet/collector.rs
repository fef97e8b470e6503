//! An OTLP collector whose requests are decoded by OpenTelemetry's own classes.

use std::{
    io::Write,
    process::{Command, Stdio},
    sync::{Arc, Mutex},
};

use serde_json::Value;

use crate::harness::{Ran, Reply, Server};

/// The limit of a request, as a proxy might set it. The tests' longer backlogs are above it.
const MOST_BYTES: usize = 12 << 10;

pub struct Collector {
    pub server: Server,
    status: Arc<Mutex<u16>>,
    /// The requests that it has acknowledged, as the decoder reads them.
    accepted: Arc<Mutex<String>>,
}

impl Collector {
    pub fn start() -> Self {
        let (status, accepted) = (Arc::new(Mutex::new(200)), Arc::<Mutex<String>>::default());
        let (own_status, own) = (status.clone(), accepted.clone());
        let server = Server::new(move |request| {
            let (status, signal) =
                (*own_status.lock().unwrap(), request.path.strip_prefix("/v1/").unwrap());
            if signal == "logs" && request.protobuf.as_ref().unwrap().len() > MOST_BYTES {
                return Reply::status(413, "");
            } else if status == 200 {
                *own.lock().unwrap() +=
                    &format!("{signal} {}\n", hex::encode(request.protobuf.as_ref().unwrap()));
            }
            Reply::status(status, "")
        });
        Self { server, status, accepted }
    }

    pub fn answer_with(&self, status: u16) {
        *self.status.lock().unwrap() = status;
    }

    /// Whether a request that it has accepted holds this text.
    pub fn has(&self, text: &str) -> bool {
        self.accepted.lock().unwrap().contains(&hex::encode(text))
    }

    /// Returns the log records, spans or metrics, each with its resource's attributes.
    pub fn received(&self, signal: &str) -> Vec<Value> {
        let mut python =
            Command::new(std::env::var("CAS_TEST_OTLP").expect("run it with scripts/test"));
        python.arg("-c").arg(include_str!("decode_otlp.py"));
        let mut child = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let accepted = self.accepted.lock().unwrap().clone();
        child.stdin.take().unwrap().write_all(accepted.as_bytes()).unwrap();
        let all = Ran::from(child).ok().json();
        all.as_array().unwrap().iter().filter(|it| it["signal"] == signal).cloned().collect()
    }
}

//! Captures a guest's standard output and error. They never reach the host's own streams.

use std::sync::Arc;

use bytes::Bytes;
use cas_api::MAX_TEXT_BYTES;
use parking_lot::Mutex;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamError},
};

use crate::limits::Exceeded;

const WRITE_BYTES: usize = 64 << 10;
/// The most bytes of one call's log that a listener receives.
const HEARD_BYTES: usize = 16 << 10;
/// How many bytes from each end of the log go into a failed call's error. Both ends are kept, since
/// some languages print the cause before the stack trace and others after it.
const KEPT_BYTES: usize = 800;

pub type Listener = Arc<dyn Fn(String) + Send + Sync>;

type Reader = dyn Fn(&[u8]) -> Result<(), Exceeded> + Send + Sync;

/// An output stream that passes each write to a function, which can stop the guest with an error.
#[derive(Clone)]
pub struct Pipe(Arc<Reader>);

impl Pipe {
    pub fn new(reader: impl Fn(&[u8]) -> Result<(), Exceeded> + Send + Sync + 'static) -> Self {
        Self(Arc::new(reader))
    }
}

impl IsTerminal for Pipe {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Pipe {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Never called: only WASI 0.3 uses it, and that is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Pipe {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        (self.0)(&bytes).map_err(|limit| StreamError::Trap(limit.into()))
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(WRITE_BYTES)
    }
}

#[async_trait::async_trait]
impl Pollable for Pipe {
    async fn ready(&mut self) {}
}

/// An instance's log. Only its start and its end are kept.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Written>>);

#[derive(Default)]
struct Written {
    listener: Option<Listener>,
    bytes: usize,
    first: Vec<u8>,
    last: Vec<u8>,
    /// An incomplete line that has not been sent to the listener yet.
    unheard: Vec<u8>,
}

impl Log {
    /// Sets the listener for the current call.
    pub fn listen(&self, listener: Option<Listener>) {
        self.0.lock().listener = listener;
    }

    pub fn pipe(&self) -> Pipe {
        let log = self.clone();
        Pipe::new(move |bytes| log.write(bytes))
    }

    pub fn stderr_tail(&self) -> Option<String> {
        let Written { bytes, first, last, .. } = &*self.0.lock();
        let gap: &[u8] = if *bytes > first.len() + last.len() { b"\n[...]\n" } else { b"" };
        let words = String::from_utf8_lossy(&[first, gap, last].concat()).trim().to_owned();
        Some(words).filter(|words| !words.is_empty())
    }

    /// Ends a call and resets the log. Returns its excerpt, unless a listener received all of it.
    pub fn finish(&self) -> Option<String> {
        let words = self.stderr_tail();
        let Written { listener, bytes, unheard, .. } = std::mem::take(&mut *self.0.lock());
        listener.iter().for_each(|listener| tell(listener, &unheard));
        words.filter(|_| listener.is_none() || bytes > HEARD_BYTES)
    }

    fn write(&self, bytes: &[u8]) -> Result<(), Exceeded> {
        let written = &mut *self.0.lock();
        if let Some(listener) = &written.listener {
            let room = HEARD_BYTES.saturating_sub(written.bytes);
            written.unheard.extend(&bytes[..bytes.len().min(room)]);
            if let Some(end) = memchr::memrchr(b'\n', &written.unheard) {
                tell(listener, written.unheard.drain(..=end).as_slice());
            }
        }
        let (first, rest) = bytes.split_at(bytes.len().min(KEPT_BYTES - written.first.len()));
        written.first.extend(first);
        written.last.extend(rest);
        written.last.drain(..written.last.len().saturating_sub(KEPT_BYTES));
        written.bytes += bytes.len();
        (written.bytes <= MAX_TEXT_BYTES).then_some(()).ok_or(Exceeded::Output(MAX_TEXT_BYTES))
    }
}

fn tell(listener: &Listener, lines: &[u8]) {
    String::from_utf8_lossy(lines).lines().for_each(|line| listener(line.to_owned()));
}

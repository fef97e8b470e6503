//! Reads a run's output: it streams the start, and after that keeps only a rolling tail.

use cas_api::Stream;
use cas_ports::Sink;
use tokio::io::{AsyncRead, AsyncReadExt};

pub const HEAD_BYTES: usize = 256 << 10;
pub const PROGRAM_HEAD_BYTES: usize = 8 << 20;
pub const PROJECT_HEAD_BYTES: usize = 64 << 20;
const TAIL_BYTES: usize = 32 << 10;

pub struct Capped {
    stream: Stream,
    sink: Sink<(Stream, String)>,
    /// Bytes read but not yet sent: at first an incomplete character, and later the tail.
    held: Vec<u8>,
    head_bytes: usize,
    sent: usize,
    dropped: u64,
}

impl Capped {
    pub fn new(stream: Stream, head_bytes: usize, sink: Sink<(Stream, String)>) -> Self {
        Self { stream, sink, held: Vec::new(), head_bytes, sent: 0, dropped: 0 }
    }

    /// Reads to the end, so that the program never blocks on a full pipe.
    pub async fn read(&mut self, pipe: Option<impl AsyncRead + Unpin>) {
        let Some(mut pipe) = pipe else { return };
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            self.push(&buffer[..length]);
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        self.held.extend(bytes);
        let head = &self.held[..self.held.len().min(self.head_bytes - self.sent)];
        let torn = head.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let whole = head.len() - torn;
        self.send(String::from_utf8_lossy(&head[..whole]).into_owned());
        self.held.drain(..whole);
        self.sent += whole;

        let excess = self.held.len().saturating_sub(TAIL_BYTES);
        if excess > 0 {
            self.held.drain(..excess);
            self.dropped += excess as u64;
            self.sent = self.head_bytes;
        }
    }

    /// Sends the tail, and returns whether any output was dropped.
    pub fn finish(self) -> bool {
        let tail = String::from_utf8_lossy(&self.held);
        self.send(match self.dropped {
            0 => tail.into_owned(),
            dropped => {
                let tail = tail.trim_start_matches('\u{fffd}');
                format!("\n[output truncated: {dropped} bytes left out]\n{tail}")
            }
        });
        self.dropped > 0
    }

    fn send(&self, text: String) {
        if !text.is_empty() {
            let _ = self.sink.send((self.stream, text));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through(text: &str, piece: usize) -> String {
        let (sink, mut received) = tokio::sync::mpsc::unbounded_channel();
        let mut capped = Capped::new(Stream::Stdout, HEAD_BYTES, sink);
        text.as_bytes().chunks(piece).for_each(|bytes| capped.push(bytes));
        capped.finish();
        std::iter::from_fn(|| received.try_recv().ok()).map(|(_, text)| text).collect()
    }

    #[test]
    fn characters_survive_any_cut() {
        assert_eq!(through("a好b🙂", 1), "a好b🙂");
        let just_fits = "好".repeat((HEAD_BYTES + TAIL_BYTES / 2) / 3);
        assert_eq!(through(&just_fits, 1000), just_fits);
        let flood = through(&format!("{}end", "好".repeat(HEAD_BYTES)), 1000);
        assert!(
            flood.contains("truncated") && flood.ends_with("好end") && !flood.contains('\u{fffd}')
        );
    }
}

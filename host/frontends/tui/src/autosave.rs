//! Keeps a text that the user types in, and its tab in the engine, in step.
//!
//! The engine does all the merging. This side sends one write at a time, and takes the engine's text
//! only while it has no typing that the engine lacks, so no key can fall between the two.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use cas_api::{RequestId, Typing};

/// Typing is stored after this pause, and at the latest after `LONGEST_DELAY`.
const PAUSE: Duration = Duration::from_millis(300);
const LONGEST_DELAY: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// By this number the process knows its own words in an offer.
pub static WRITER: LazyLock<u64> = LazyLock::new(|| RequestId::random().0 | 1);

pub struct Autosave {
    /// The version that the text here comes from.
    pub base: u64,
    /// What was written last, if the engine merged it and that result has not been taken yet.
    previous: Option<String>,
    /// The revision of the text here that the engine has.
    stored: u64,
    /// A write, with its text and revision.
    in_flight: Option<(RequestId, String, u64)>,
    /// One that a backend may or may not have stored. It goes again as it was, which changes nothing
    /// if it has, while a later text from the same base would be merged with it.
    doubtful: Option<(String, u64)>,
    /// The engine's newest version, until it is taken.
    incoming: Option<(u64, String)>,
    /// The revision that was seen last, when the oldest typing that is not sent began, and when it is due.
    waiting: Option<(u64, Instant, Instant)>,
    /// Whether the next write is more of the same change.
    pub continues: bool,
    pub is_failing: bool,
}

impl Autosave {
    pub fn new(base: u64, revision: u64) -> Self {
        let (previous, in_flight, incoming, waiting, continues, is_failing) = Default::default();
        Self {
            base,
            previous,
            stored: revision,
            in_flight,
            doubtful: None,
            incoming,
            waiting,
            continues,
            is_failing,
        }
    }

    /// Whether the engine has all of this revision.
    pub fn has(&self, revision: u64) -> bool {
        self.stored == revision
    }

    pub fn is_writing(&self) -> bool {
        self.in_flight.is_some()
    }

    pub fn awaits(&self, request: RequestId) -> bool {
        self.in_flight.as_ref().is_some_and(|(id, ..)| *id == request)
    }

    pub fn offer(&mut self, version: u64, text: String) {
        if version > self.incoming.as_ref().map_or(self.base, |(newest, _)| *newest) {
            self.incoming = Some((version, text));
        }
    }

    /// The engine's text, if it is newer and nothing here would be lost. The caller must then
    /// call `took`.
    pub fn take(&mut self, revision: u64) -> Option<String> {
        let is_free = self.has(revision) && !self.is_writing();
        let (version, text) = self.incoming.take_if(|_| is_free)?;
        (self.base, self.previous, self.continues) = (version, None, false);
        Some(text)
    }

    pub fn took(&mut self, revision: u64) {
        self.stored = revision;
    }

    /// When the next write is due. With another's change waiting, that is now.
    pub fn due(&mut self, revision: u64, now: Instant) -> Option<Instant> {
        if self.has(revision) || self.is_writing() {
            return None;
        }
        let (seen, since, due) = self.waiting.get_or_insert((revision, now, now + PAUSE));
        if *seen != revision && !self.is_failing {
            (*seen, *due) = (revision, (now + PAUSE).min(*since + LONGEST_DELAY));
        }
        Some(if self.incoming.is_some() && !self.is_failing { now } else { *due })
    }

    pub fn write(&mut self, text: String, revision: u64, send: impl FnOnce(Typing) -> RequestId) {
        let (text, revision) = self.doubtful.take().unwrap_or((text, revision));
        let (base, previous, continues) = (self.base, self.previous.clone(), self.continues);
        let id = send(Typing { base, previous, continues, text: text.clone(), writer: *WRITER });
        (self.in_flight, self.waiting, self.continues) = (Some((id, text, revision)), None, true);
    }

    /// `content` is the tab's text after the write.
    pub fn written(&mut self, version: u64, content: String) {
        let Some((_, sent, revision)) = self.in_flight.take() else { return };
        (self.stored, self.is_failing) = (revision, false);
        if content == sent {
            (self.base, self.previous) = (version, None);
            self.incoming.take_if(|(newest, _)| *newest <= version);
        } else {
            self.previous = Some(sent);
            self.offer(version, content);
        }
    }

    pub fn refused(&mut self, now: Instant, is_doubtful: bool) {
        let (text, revision) =
            self.in_flight.take().map(|(_, text, at)| (text, at)).unwrap_or_default();
        self.doubtful = is_doubtful.then_some((text, revision));
        (self.is_failing, self.waiting) = (true, Some((revision, now, now + RETRY_DELAY)));
    }
}

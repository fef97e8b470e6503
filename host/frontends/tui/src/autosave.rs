//! Keeps the text that the user is editing in sync with its tab in the engine.
//!
//! The engine does all the merging. The TUI sends one write at a time, and accepts the engine's
//! text only when the engine has all local edits, so no keystroke is lost.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use cas_api::{RequestId, TabAction};

/// Edits are saved after a pause of this length, and at the latest after `LONGEST_DELAY`.
const PAUSE: Duration = Duration::from_millis(300);
const LONGEST_DELAY: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// A random id sent with each write, so that this process can recognise its own edits in an offer.
pub static WRITER: LazyLock<u64> = LazyLock::new(|| RequestId::random().0 | 1);

/// Tracks which local edits the engine has stored, and when to write the rest.
#[derive(Default)]
pub struct Autosave {
    /// The tab version that the local text is based on.
    pub base: u64,
    /// The text last written, if the engine merged it and the result is not applied locally yet.
    previous: Option<String>,
    /// The latest local revision that the engine has stored.
    stored: u64,
    /// The write that awaits a response: its request, text and revision.
    in_flight: Option<(RequestId, String, u64)>,
    /// A write that the backend may or may not have stored. It is resent unchanged, which is
    /// idempotent, whereas a newer text from the same base would be merged with it.
    doubtful: Option<(String, u64)>,
    /// The engine's newest version and text, until they are applied locally.
    incoming: Option<(u64, String)>,
    /// For unsent edits: the last revision seen, when they began, and when their write is due.
    waiting: Option<(u64, Instant, Instant)>,
    /// Whether the next write continues the same change as the previous one.
    pub continues: bool,
    pub is_failing: bool,
}

impl Autosave {
    pub fn new(base: u64, revision: u64) -> Self {
        Self { base, stored: revision, ..Self::default() }
    }

    /// Returns whether the engine has stored this local revision.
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

    /// Returns the engine's text if it is newer and applying it would lose no local edits. The
    /// caller must then call `took` with the resulting revision.
    pub fn take(&mut self, revision: u64) -> Option<String> {
        let is_free = self.has(revision) && !self.is_writing();
        let (version, text) = self.incoming.take_if(|_| is_free)?;
        (self.base, self.previous, self.continues) = (version, None, false);
        Some(text)
    }

    pub fn took(&mut self, revision: u64) {
        self.stored = revision;
    }

    /// Returns when the next write is due, which is now if another writer's change is waiting.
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

    pub fn write(
        &mut self,
        text: String,
        revision: u64,
        send: impl FnOnce(TabAction) -> RequestId,
    ) {
        let (text, revision) = self.doubtful.take().unwrap_or((text, revision));
        let (base, previous, continues) = (self.base, self.previous.clone(), self.continues);
        let writer = *WRITER;
        let id = send(TabAction::Write { base, previous, continues, text: text.clone(), writer });
        (self.in_flight, self.waiting, self.continues) = (Some((id, text, revision)), None, true);
    }

    /// Records that the pending write succeeded. `content` is the tab's text after any merge.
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

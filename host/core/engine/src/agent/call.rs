//! One tool call while it runs, and what it shows of itself.

use std::time::Duration;

use cas_api::{Call, Code, Diff, Error, TabId, Update};
use cas_session::blocking::blocking;
use cas_text::{credentials, credentials::MASK, excerpt};
use similar::TextDiff;
use tokio::sync::watch;

use crate::{agent::context::ToolContext, turn::Turn};

const DIFF_TIME: Duration = Duration::from_secs(1);

/// Of a diff that has been applied, the chat keeps this much.
const KEPT_DIFF_BYTES: usize = 16_000;

/// How much of a result the chat has.
pub const SHOWN_BYTES: usize = 1500;

pub struct RunningCall<'c> {
    pub turn: &'c Turn,
    pub context: &'c ToolContext,
    /// Its place among the calls that run side by side, and which of those have ended.
    pub number: usize,
    pub ended: &'c watch::Sender<Vec<bool>>,
    pub call: Call,
    /// The user's answer, if the call needed approval.
    pub approval: Option<String>,
    pub diffs: Vec<String>,
    /// What it had printed when it was interrupted.
    pub partial_output: String,
    /// The tabs that it has read, and their versions.
    pub read_tabs: Vec<(TabId, u64)>,
    /// Values to mask in its result, besides those that look like credentials. It is `None` if the user
    /// has agreed that the call shows secrets.
    pub credentials: Option<Vec<String>>,
}

impl RunningCall<'_> {
    /// Cuts a result to `room` bytes, and saves the whole where the model can read it.
    pub async fn shorten(&self, text: String, max_bytes: usize) -> String {
        if text.len() <= max_bytes {
            return text;
        }
        self.turn.session.env.checkpoints.note_growth();
        let (spill, phrases) =
            (self.turn.session.spill.clone(), self.turn.services.phrases.clone());
        let hides_keys = self.credentials.is_some();
        let shortened = blocking(move || {
            let text =
                if hides_keys { credentials::mask_private_keys(&text).into_owned() } else { text };
            Ok(spill.shorten(text, max_bytes, &phrases.prompts))
        });
        shortened.await.unwrap_or_else(|error| error.message)
    }

    /// The model is told what a mask is if the result has one, or if it `has_tripped` over one.
    pub fn mask(&self, text: String, failed_on_mask: bool) -> String {
        // Colour codes would stand between a credential and its name.
        let plain = text.contains('\x1b').then(|| cas_api::CleanText::stripped(&text));
        let plain = plain.as_deref().unwrap_or(&text);
        let masked = self.credentials.as_ref().map(|known| credentials::mask_with(plain, known));
        match masked.filter(|masked| failed_on_mask || masked.contains(MASK)) {
            Some(masked) => format!("{masked}\n{}", self.turn.services.phrases.prompts.masked),
            None => text,
        }
    }

    /// What it has to say while it runs.
    pub fn show(&self, text: &str) {
        self.turn.events.send(Update::Call(Call { text: text.to_owned(), ..self.call.clone() }));
    }

    /// Shows a diff in the chat. It is shortened if it was `applied`, and whole if it is a suggestion.
    pub fn show_diff(&mut self, diff: &str, applied: bool) {
        let text = if applied { excerpt(diff, KEPT_DIFF_BYTES, "…") } else { diff.to_owned() };
        self.diffs.push(text.clone());
        self.turn.events.send(Update::Diff(Diff { call: self.call.id.clone(), text, applied }));
    }
}

/// A program would take the mask for the credential, and might write it to a file.
pub fn refuse_mask(text: &str) -> Result<(), Error> {
    let why = "it was not run, because it has a mask in place of a credential";
    Code::NoMask.require(!text.contains(MASK), why)
}

pub fn diff(name: &str, before: Option<&str>, after: &str) -> String {
    let old = before.map_or("/dev/null".into(), |_| format!("a/{name}"));
    let changes =
        TextDiff::configure().timeout(DIFF_TIME).diff_lines(before.unwrap_or_default(), after);
    let text = changes.unified_diff().header(&old, &format!("b/{name}")).to_string();
    if text.is_empty() { format!("--- {old}\n+++ b/{name}\n") } else { text }
}

//! The state of a running tool call, and how its output and diffs are shown.

use std::time::Duration;

use cas_api::{Call, Code, Diff, Error, TabId, Update};
use cas_session::blocking::blocking;
use cas_text::{credentials, credentials::MASK, excerpt};
use similar::TextDiff;
use tokio::sync::watch;

use crate::{agent::context::ToolContext, turn::Turn};

const DIFF_TIME: Duration = Duration::from_secs(1);

/// The chat keeps this many bytes of a diff that has been applied.
const KEPT_DIFF_BYTES: usize = 16_000;

/// The chat shows this many bytes of a call's result.
pub const SHOWN_BYTES: usize = 1500;

pub struct RunningCall<'c> {
    pub turn: &'c Turn,
    pub context: &'c ToolContext,
    /// The call's index in its batch. `ended` says which calls of the batch have ended.
    pub number: usize,
    pub ended: &'c watch::Sender<Vec<bool>>,
    pub call: Call,
    /// The user's answer, if the call needed approval.
    pub approval: Option<String>,
    pub diffs: Vec<String>,
    /// The output that the call had printed when it was interrupted.
    pub partial_output: String,
    /// The tabs that the call has read, and their versions.
    pub read_tabs: Vec<(TabId, u64)>,
    /// Values to mask in its result, besides those that look like credentials. It is `None` if the user
    /// has agreed that the call shows secrets.
    pub credentials: Option<Vec<String>>,
}

impl RunningCall<'_> {
    /// Cuts a result to `max_bytes`, and saves the full text where the model can read it.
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

    /// Masks the credentials in a result. It adds an explanation of masks if the result contains
    /// one, or if the call `failed_on_mask`.
    pub fn mask(&self, text: String, failed_on_mask: bool) -> String {
        // Strip colour codes, which could separate a credential from its name and hide it.
        let plain = text.contains('\x1b').then(|| cas_api::CleanText::stripped(&text));
        let plain = plain.as_deref().unwrap_or(&text);
        let masked = self.credentials.as_ref().map(|known| credentials::mask_with(plain, known));
        match masked.filter(|masked| failed_on_mask || masked.contains(MASK)) {
            Some(masked) => format!("{masked}\n{}", self.turn.services.phrases.prompts.masked),
            None => text,
        }
    }

    /// Shows `text` to the user as the progress of the call.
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

/// Fails if `text` contains a mask. A program would use it as the credential, and might save it.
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

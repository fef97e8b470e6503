//! The state of a running tool call, and how its output and diffs are shown.

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use cas_api::{Call, CallState, Code, Diff, Error, Proposal, Role, TabId, Update};
use cas_ports::history::HookChange;
use cas_session::blocking::blocking;
use cas_store::Message;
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
    /// The text arguments that the user has approved because a hook asked.
    pub approved_texts: Vec<String>,
    pub hook_changes: Vec<HookChange>,
    pub diffs: Vec<String>,
    pub changed: BTreeSet<PathBuf>,
    /// The output that the call had printed when it was interrupted.
    pub partial_output: String,
    /// The tabs that the call has read, and their versions.
    pub read_tabs: Vec<(TabId, u64)>,
    /// Values to mask in its result, besides those that look like credentials. It is `None` if the user
    /// has agreed that the call shows secrets.
    pub credentials: Option<Vec<String>>,
    /// The change that the next approval offers for review, and the user's revision of it.
    pub proposal: Option<Proposal>,
    pub revision: Option<String>,
    /// What the model is told after the call's own result.
    pub remarks: String,
}

impl<'c> RunningCall<'c> {
    /// Creates the call with this `number` in its batch. Nothing is shown yet.
    pub fn new(
        turn: &'c Turn,
        context: &'c ToolContext,
        (number, ended): (usize, &'c watch::Sender<Vec<bool>>),
        call: Call,
    ) -> Self {
        let (approval, approved_texts, hook_changes, diffs, changed, partial_output, read_tabs) =
            Default::default();
        let (credentials, (proposal, revision, remarks)) = (Some(Vec::new()), Default::default());
        Self {
            turn,
            context,
            number,
            ended,
            call,
            approval,
            approved_texts,
            hook_changes,
            diffs,
            changed,
            partial_output,
            read_tabs,
            credentials,
            proposal,
            revision,
            remarks,
        }
    }

    /// Shows that the call has ended with `text`, and returns its messages for the stored chat.
    pub fn end(&mut self, text: &str, is_error: bool) -> Vec<Message> {
        let state = if is_error { CallState::Failed } else { CallState::Done };
        let shown = Call { state, text: excerpt(text, SHOWN_BYTES, "…"), ..self.call.clone() };
        let cas_api::Message { role, text } = shown.message();
        self.turn.events.send(Update::Call(shown));
        self.ended.send_modify(|ended| ended[self.number] = true);
        let diffs = self.diffs.drain(..).map(|diff| Message::new(Role::Diff, diff));
        [Message::new(role, text)].into_iter().chain(diffs).collect()
    }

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

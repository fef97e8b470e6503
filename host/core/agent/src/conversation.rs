//! Builds the agent's requests. The conversation grows only at the end, so that its start stays in
//! the provider's cache, and any stored steps yield a history that every provider accepts.

use std::collections::{HashMap, HashSet};

use cas_api::RequestId;
use cas_ports::{
    BYTES_PER_TOKEN, Image, Message, ModelRequest, Part, Speaker, Tool, ToolCall, ToolResult,
    history::{CallResult, Entry, Piece, Summary},
};
use sha2::{Digest, Sha256};

use crate::compaction::SummaryInput;

const UNFINISHED: &str = "cas was stopped during this call, which may or may not have taken effect";
const WITHHELD: &str = "The provider has rejected this result, so it is left out.";

/// What an image counts as. Services charge about 1,500 tokens for one.
pub const IMAGE_BYTES: usize = 1500 * BYTES_PER_TOKEN;

#[derive(Default)]
pub struct Conversation {
    pub model: String,
    system: String,
    pub tools: Vec<Tool>,
    pub summary: Option<Summary>,
    pub steps: Vec<(RequestId, Entry)>,
    /// The index of the first step that the summary does not cover.
    start: usize,
    pub images: HashMap<RequestId, Vec<Image>>,
    /// The store's numbers for the leading `steps` that have been stored so far.
    pub stored: Vec<u64>,
    /// If set, the model sees nothing of the conversation from before this request.
    pub apart: Option<RequestId>,
    /// Set while a request is tried as if this turn had just added [`Entry::Withheld`].
    pub trying_without: Option<RequestId>,
}

impl Conversation {
    pub fn new(model: String, system: String) -> Self {
        Self { model, system, ..Self::default() }
    }

    /// Returns a key that changes whenever earlier steps drop out of what the model sees.
    pub fn horizon(&self) -> String {
        format!("{:?} {:?}", self.apart, self.summary.as_ref().map(|it| it.through))
    }

    fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> + ExactSizeIterator {
        self.steps[self.start..].iter().map(|(_, entry)| entry)
    }

    /// Returns the steps before `end` that turns other than `request` added since the last reply.
    fn unanswered(&self, end: usize, request: RequestId) -> impl Iterator<Item = usize> {
        let is_reply = |at: usize| matches!(self.steps[at].1, Entry::Reply { .. });
        let back = (self.start..end).rev().take_while(move |at| !is_reply(*at));
        back.filter(move |at| self.steps[*at].0 != request)
    }

    /// Whether an earlier turn has left something that no reply followed.
    pub fn has_unanswered(&self, request: RequestId) -> bool {
        self.unanswered(self.steps.len(), request).next().is_some()
    }

    fn withheld(&self) -> HashSet<usize> {
        let marks = self.steps.iter().enumerate().filter(|(_, step)| step.1 == Entry::Withheld);
        let on_trial = self.trying_without.map(|request| (self.steps.len(), request));
        let marks = marks.map(|(at, step)| (at, step.0)).chain(on_trial);
        marks.flat_map(|(end, request)| self.unanswered(end, request)).collect()
    }

    pub fn has_lead(&self, text: &str) -> bool {
        self.entries().any(|entry| matches!(entry, Entry::Said { lead, .. } if lead == text))
    }

    /// Returns the images in the results of calls, which a model without vision must not get.
    pub fn result_images(&mut self) -> impl Iterator<Item = &mut Vec<(String, String)>> {
        let results = self.steps.iter_mut().filter_map(|(_, entry)| match entry {
            Entry::Results(results) => Some(results),
            _ => None,
        });
        results.flatten().map(|result| &mut result.images).filter(|images| !images.is_empty())
    }

    pub fn has_call(&self, wanted: &str) -> bool {
        let is_it = |piece: &Piece| matches!(piece, Piece::Call { id, .. } if id == wanted);
        self.entries()
            .any(|entry| matches!(entry, Entry::Reply { pieces, .. } if pieces.iter().any(is_it)))
    }

    /// Hashes all that precedes the steps. Signed reasoning is valid only while the hash is the same.
    pub fn prefix(&self, summary: &str) -> String {
        let horizon = self.horizon();
        let tools =
            self.tools.iter().flat_map(|tool| [&*tool.name, &tool.description, &tool.schema]);
        let mut hasher = Sha256::new();
        for text in [&*self.model, &self.system, summary, &horizon].into_iter().chain(tools) {
            hasher.update(text);
            hasher.update([0]);
        }
        hex::encode(&hasher.finalize()[..8])
    }

    /// Estimates the request's tokens from the provider's last count and the steps added since.
    pub fn tokens(&self, summary: &str) -> usize {
        let (now, mut bytes) = (self.prefix(summary), 0);
        for entry in self.entries().rev() {
            match entry {
                Entry::Reply { prefix, tokens: Some(counted), .. } if *prefix == now => {
                    return *counted as usize + bytes / BYTES_PER_TOKEN;
                }
                entry => bytes += size(entry),
            }
        }
        let tools: usize = self.tools.iter().map(|it| it.description.len() + it.schema.len()).sum();
        (bytes + tools + self.system.len() + summary.len()) / BYTES_PER_TOKEN
    }

    pub fn request(&self, summary: &str) -> ModelRequest {
        let (now, mut messages) = (self.prefix(summary), Vec::new());
        let fresh = self.entries().rposition(|entry| *entry == Entry::Afresh).unwrap_or(0);
        let (steps, mut unshown) =
            (&self.steps[self.start..], HashMap::<_, _>::from_iter(&self.images));
        let text = |text: &str| (!text.trim().is_empty()).then(|| Part::Text(text.to_owned()));
        add(&mut messages, Speaker::User, text(summary));
        let withheld = self.withheld();
        for (at, (request, entry)) in steps.iter().enumerate() {
            match entry {
                Entry::Said { .. } if withheld.contains(&(self.start + at)) => {}
                Entry::Said { lead, words } => {
                    let images =
                        unshown.remove(request).into_iter().flatten().cloned().map(Part::Image);
                    add(&mut messages, Speaker::User, images.chain(text(lead)).chain(text(words)));
                }
                Entry::Reply { pieces, prefix, .. } => {
                    let is_current = *prefix == now && at >= fresh;
                    let parts = Vec::from_iter(pieces.iter().filter_map(|it| part(it, is_current)));
                    let results = match steps.get(at + 1) {
                        Some(_) if withheld.contains(&(self.start + at + 1)) => Err(WITHHELD),
                        Some((_, Entry::Results(results))) => Ok(&results[..]),
                        _ => Err(UNFINISHED),
                    };
                    let results: Vec<_> =
                        parts.iter().flat_map(|part| result(part, results)).collect();
                    if !parts.iter().all(|part| matches!(part, Part::Reasoning(_))) {
                        add(&mut messages, Speaker::Assistant, parts);
                        add(&mut messages, Speaker::User, results);
                    }
                }
                Entry::Results(_)
                | Entry::Afresh
                | Entry::Withheld
                | Entry::Changed(_)
                | Entry::Rewound => {}
            }
        }
        let (model, system, tools) = (self.model.clone(), self.system.clone(), self.tools.clone());
        ModelRequest { model, system, messages, tools, max_output_tokens: None }
    }

    /// Collects the stored steps to summarise. It leaves about `kept_bytes` at the end, and never
    /// separates a call from its result.
    pub fn summary_input(&self, kept_bytes: usize) -> Option<SummaryInput> {
        let (numbers, mut bytes) = (&self.stored, 0);
        let is_cut = |&at: &usize| {
            bytes += size(&self.steps[at].1);
            // The latest reply is never summarised, however large its results are.
            let is_enough = bytes + size(&self.steps[at - 1].1) > kept_bytes;
            is_enough && at <= numbers.len() && !matches!(self.steps[at].1, Entry::Results(_))
        };
        let cut = (self.start + 1..self.steps.len()).rev().find(is_cut)?;
        let withheld = self.withheld();
        let covered =
            (self.start..cut).filter(|at| !withheld.contains(at)).map(|at| &self.steps[at].1);
        let mut input = SummaryInput::after(self.summary.clone(), numbers[cut - 1]);
        for entry in covered {
            match entry {
                Entry::Said { lead, words } => {
                    input.add("workbench", lead);
                    input.add("user", words);
                    input.words.extend((!words.is_empty()).then(|| words.clone()));
                }
                Entry::Reply { pieces, .. } => pieces.iter().for_each(|piece| match piece {
                    Piece::Text(text) => input.add("assistant", text),
                    Piece::Reasoning(block) => input.add("assistant, thinking", &block.text),
                    Piece::Call { id, name, arguments, .. } => {
                        input.add(&format!("call {id}: {name}"), arguments)
                    }
                }),
                Entry::Results(results) => results
                    .iter()
                    .for_each(|it| input.add(&format!("result of {}", it.id), &it.content)),
                Entry::Afresh | Entry::Withheld | Entry::Changed(_) | Entry::Rewound => {}
            }
        }
        Some(input)
    }

    /// Starts using a summary. Returns false if it is another conversation's, or is not newer.
    pub fn adopt(&mut self, summary: Summary) -> bool {
        let last = self.stored.iter().position(|&number| number == summary.through);
        let Some(last) = last.filter(|&last| last >= self.start) else { return false };
        (self.start, self.summary) = (last + 1, Some(summary));
        true
    }
}

fn size(entry: &Entry) -> usize {
    let piece = |piece: &Piece| match piece {
        Piece::Text(text) | Piece::Call { arguments: text, .. } => text.len(),
        Piece::Reasoning(block) => block.text.len(),
    };
    match entry {
        Entry::Said { lead, words } => lead.len() + words.len(),
        Entry::Reply { pieces, .. } => pieces.iter().map(piece).sum(),
        Entry::Results(results) => {
            results.iter().map(|it| it.content.len() + it.images.len() * IMAGE_BYTES).sum()
        }
        Entry::Afresh | Entry::Withheld | Entry::Changed(_) | Entry::Rewound => 0,
    }
}

/// Appends parts so that the speakers alternate and no message is empty.
fn add(messages: &mut Vec<Message>, speaker: Speaker, parts: impl IntoIterator<Item = Part>) {
    for part in parts {
        match messages.last_mut().filter(|last| last.speaker == speaker) {
            Some(last) => last.parts.push(part),
            None => messages.push(Message { speaker, parts: vec![part] }),
        }
    }
}

/// Converts a stored piece for a request. Drops blank text, and reasoning whose signature is stale.
fn part(piece: &Piece, is_signature_good: bool) -> Option<Part> {
    match piece.clone() {
        Piece::Text(text) => (!text.trim().is_empty()).then_some(Part::Text(text)),
        Piece::Reasoning(it) => {
            (it.opaque.is_none() || is_signature_good).then_some(Part::Reasoning(it))
        }
        Piece::Call { id, name, arguments, extras } => {
            Some(Part::ToolCall(ToolCall { id, name, arguments, extras }))
        }
    }
}

/// Returns a call's result and its images, even if none is stored. An `Err` says why there are no results.
fn result(part: &Part, results: Result<&[CallResult], &'static str>) -> Vec<Part> {
    let Part::ToolCall(ToolCall { id, name, .. }) = part else { return Vec::new() };
    let found = results.and_then(|all| all.iter().find(|it| it.id == *id).ok_or(UNFINISHED));
    let (content, is_error) = found.map_or_else(|why| (why, true), |it| (&it.content, it.is_error));
    let (call_id, name) = (id.clone(), name.clone());
    let result = Part::ToolResult(ToolResult { call_id, name, content: content.into(), is_error });
    let images = found.into_iter().flat_map(|it| &it.images).filter_map(Image::decoded);
    [result].into_iter().chain(images.map(Part::Image)).collect()
}

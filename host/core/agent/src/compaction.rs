//! When a long conversation is summarised, what goes into the summary, and how the model gets it.

use cas_ports::{BYTES_PER_TOKEN, Prompts, fill, history::Summary};

/// The sizes at which a conversation is summarised.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CompactionLimits {
    /// At this many tokens a summary is begun in the background.
    pub start: usize,
    /// At this many tokens the next request has to wait for the summary.
    pub full: usize,
    /// This many bytes at the conversation's end are left out of the summary.
    pub kept_bytes: usize,
    pub window_bytes: usize,
}

impl CompactionLimits {
    /// Derives the limits from the window. A summary begins at `most_tokens` at the latest.
    pub fn new(window_bytes: usize, most_tokens: usize) -> Self {
        let tokens = window_bytes / BYTES_PER_TOKEN;
        let start = most_tokens.min(tokens / 10 * 6);
        let kept_bytes = start / 4 * BYTES_PER_TOKEN;
        Self { start, full: tokens / 20 * 17, kept_bytes, window_bytes }
    }
}

/// The part of a conversation that is to be summarised.
#[derive(Debug, PartialEq)]
pub struct SummaryInput {
    /// The summary of what came before that part.
    pub earlier: String,
    /// The number of the last step or exchange that is to be summarised.
    pub through: u64,
    pub transcript: String,
    /// The user's own messages, which are kept word for word.
    pub words: Vec<String>,
}

impl SummaryInput {
    pub fn after(earlier: Option<Summary>, through: u64) -> Self {
        let (earlier, words) = earlier.map(|it| (it.text, it.words)).unwrap_or_default();
        Self { earlier, through, transcript: String::new(), words }
    }

    pub fn add(&mut self, label: &str, text: &str) {
        if !text.trim().is_empty() {
            self.transcript.extend(["[", label, "]\n", text, "\n\n"]);
        }
    }
}

/// Returns the summary as the model gets it, with the user's messages that fit a quarter of the window.
pub fn summary_text(summary: &Summary, prompts: &Prompts, window_bytes: usize) -> String {
    let words: String = fitting(&summary.words, window_bytes / 4)
        .map(|words| fill(&prompts.summary_words, &[("text", words)]))
        .collect();
    fill(&prompts.summary, &[("text", &summary.text), ("words", &words)])
}

/// Returns the messages that fit in `room` bytes: the first, which set the task, and then the latest.
pub fn fitting(words: &[String], mut room: usize) -> impl Iterator<Item = &String> {
    let mut kept = vec![false; words.len()];
    for at in (0..words.len()).take(1).chain((1..words.len()).rev()) {
        kept[at] = room.checked_sub(words[at].len()).map(|left| room = left).is_some();
    }
    words.iter().zip(kept).filter_map(|(words, is_kept)| is_kept.then_some(words))
}

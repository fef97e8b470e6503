//! Differences between texts, and three-way merges. Every function is pure, and keeps the bytes that
//! it has no reason to change.

mod edits;
mod hunks;
mod merge;

pub use edits::{Edit, edits};
pub use hunks::hunks;
pub use merge::{Merged, merge};

/// What most of the text's lines end with.
pub fn line_end(text: &str) -> &'static str {
    if text.matches("\r\n").count() * 2 > text.matches('\n').count() { "\r\n" } else { "\n" }
}

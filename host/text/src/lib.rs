//! Differences between texts, three-way merges, and what can be told of a command or a file from its
//! text. Every function is pure, and keeps the bytes that it has no reason to change.

pub mod commands;
mod edits;
pub mod emphasis;
mod hunks;
mod merge;
pub mod secrets;

pub use edits::{Edit, edits};
pub use hunks::hunks;
pub use merge::{Merged, merge, merge_keystrokes};

/// What most of the text's lines end with.
pub fn line_end(text: &str) -> &'static str {
    if text.matches("\r\n").count() * 2 > text.matches('\n').count() { "\r\n" } else { "\n" }
}

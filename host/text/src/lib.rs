//! Differences between texts, three-way merges, and what can be told of a command or a file from its
//! text. Every function is pure, and keeps the bytes that it has no reason to change.

pub mod commands;
pub mod credentials;
mod edits;
pub mod emphasis;
mod hunks;
mod merge;
pub mod secrets;

pub use edits::{Edit, edits};
pub use hunks::hunks;
pub use merge::{Merged, merge, merge_keystrokes, merge_within_lines};

/// What most of the text's lines end with.
pub fn line_end(text: &str) -> &'static str {
    if text.matches("\r\n").count() * 2 > text.matches('\n').count() { "\r\n" } else { "\n" }
}

/// `new` with the BOM and the line ends of `old`, unless it has its own.
pub fn in_style_of(old: &str, new: &str) -> String {
    const BOM: &str = "\u{feff}";
    let bom = if old.starts_with(BOM) && !new.starts_with(BOM) { BOM } else { "" };
    let line_end = if new.contains('\r') { "\n" } else { line_end(old) };
    format!("{bom}{}", new.replace('\n', line_end))
}

/// The start and the end of `text`, about `bytes` long together.
pub fn excerpt(text: &str, bytes: usize, gap: &str) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(bytes / 2)];
    format!("{head}\n{gap}\n{}", tail(text, bytes / 2))
}

/// The end of `text`, at most `bytes` long.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The seconds in a time such as `30s`, `15m`, `8h` or `2d`.
pub fn seconds(time: &str) -> Option<u64> {
    let span = time.trim().to_lowercase().parse::<jiff::Span>().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.as_secs().try_into().ok()
}

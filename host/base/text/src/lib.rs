//! Diffs, three-way merges, and the analysis of shell commands and secrets. Every function is pure,
//! and preserves the bytes that it has no reason to change.

pub mod commands;
pub mod credentials;
mod edits;
pub mod emphasis;
pub mod hosts;
mod hunks;
mod merge;
pub mod secrets;

pub use edits::{Edit, edits};
pub use hunks::hunks;
pub use merge::{Merged, merge, merge_keystrokes, merge_within_lines};

/// Returns the line ending, LF or CRLF, that most of the text's lines use.
pub fn line_end(text: &str) -> &'static str {
    if text.matches("\r\n").count() * 2 > text.matches('\n').count() { "\r\n" } else { "\n" }
}

/// Returns `new` with the BOM and line endings of `old`, unless it has its own.
pub fn in_style_of(old: &str, new: &str) -> String {
    const BOM: &str = "\u{feff}";
    let bom = if old.starts_with(BOM) && !new.starts_with(BOM) { BOM } else { "" };
    let line_end = if new.contains('\r') { "\n" } else { line_end(old) };
    format!("{bom}{}", new.replace('\n', line_end))
}

/// Shortens `text` to about `bytes` by replacing its middle with `gap`.
pub fn excerpt(text: &str, bytes: usize, gap: &str) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(bytes / 2)];
    format!("{head}\n{gap}\n{}", tail(text, bytes / 2))
}

/// Returns the last `bytes` bytes of `text`, or fewer to start at a character boundary.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// Parses a duration such as `30s`, `15m`, `8h` or `2d` into seconds.
pub fn seconds(time: &str) -> Option<u64> {
    let span = time.trim().to_lowercase().parse::<jiff::Span>().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.as_secs().try_into().ok()
}

/// Parses a positive whole number such as `5000`, `5,000`, `500k` or `1.5M`.
pub fn amount(text: &str) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(['k', 'm', 'b', 'g']);
    let zeros: usize = match &text[number.len()..] {
        "" => 0,
        "k" => 3,
        "m" => 6,
        "b" | "g" => 9,
        _ => return None,
    };
    let (whole, fraction) = number.trim_end().split_once('.').unwrap_or((number.trim_end(), ""));
    // Refuse `1,5M`, where the comma may be a decimal separator.
    whole.split([',', '_']).skip(1).all(|group| group.len() == 3).then_some(())?;
    let padding = "0".repeat(zeros.checked_sub(fraction.len())?);
    let digits = format!("{}{fraction}{padding}", whole.replace([',', '_'], ""));
    digits.parse().ok().filter(|amount| *amount > 0)
}

/// Returns `text` in a Markdown fence that nothing in it can close.
pub fn fenced(text: &str, tag: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    format!("{fence}{tag}\n{}\n{fence}", text.trim_end_matches('\n'))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_amount_is_read_as_people_write_it_unless_that_is_ambiguous() {
        let amounts = ["5M", "1.5 m", "500K", "5,000", "5_000_000", "7"].map(super::amount);
        assert_eq!(amounts, [5_000_000, 1_500_000, 500_000, 5000, 5_000_000, 7].map(Some));
        let refused = ["0", "M", "1,5M", "5.000", "5MM", "-1", "99999999999B"].map(super::amount);
        assert_eq!(refused, [None; 7]);
    }
}

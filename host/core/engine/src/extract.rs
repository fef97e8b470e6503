//! Takes the content of a tab out of a model's reply. Where two readings are possible it refuses,
//! because the wrong one would cost the user part of their text.

mod code;
mod fences;
pub mod patch;
mod preview;
mod prose;

use std::collections::HashSet;

use cas_api::Kind;
pub use code::code;
pub use fences::{Block, blocks};
pub use preview::Preview;
pub use prose::prose;

/// The lines of the text that is being edited. They are content, whatever they look like.
pub struct Known<'a>(HashSet<&'a str>);

impl<'a> Known<'a> {
    pub fn of(text: &'a str) -> Self {
        Self(filled_lines(text).collect())
    }

    pub fn has(&self, line: &str) -> bool {
        self.0.contains(line.trim())
    }
}

/// Trimmed, and without the blank ones.
pub fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty())
}

/// Starts with a capitalised word or a script without case, reads or ends like a sentence, and has
/// none of the signs that code is made of.
fn is_sentence(line: &str) -> bool {
    let line = line.trim_end();
    let first = line.split(' ').next().unwrap_or_default();
    let is_letter = |c: char| c.is_alphabetic() || "'’,!.".contains(c);
    let capitalised = first.starts_with(char::is_uppercase)
        && first.chars().all(is_letter)
        && (first.ends_with([',', '!']) || !first.chars().skip(1).any(char::is_uppercase));
    let caseless =
        line.starts_with(|c: char| c.is_alphabetic() && !c.is_ascii() && !c.is_lowercase());
    let punctuated = line.ends_with(['.', ':', '!', '?', '。', '：', '！', '？']);
    let only_words = line.split(' ').count() >= 3 && line.chars().all(|c| c == ' ' || is_letter(c));
    let outside_quotes = line.split('`').step_by(2).collect::<String>();
    (capitalised && (line.contains(' ') || line.ends_with('!')) || caseless)
        && (punctuated || only_words)
        && !outside_quotes.contains(['=', '{', '}', '$', '<', '>', '|', '\\'])
}

/// What to keep of a reply that is unfinished or broke a rule: all of it, unless it is plainly
/// one block of code.
pub fn salvage(reply: &str, kind: Kind) -> String {
    match &blocks(reply)[..] {
        [only] if kind == Kind::Code => tidy(&only.text),
        _ => reply.to_owned(),
    }
}

/// `text` in a fence that nothing in it can close.
pub fn fenced(text: &str, tag: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    format!("{fence}{tag}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Gives a model's text these line ends, and the BOM and the ending of the text that it replaces.
pub fn styled_like(base: &str, text: &str, line_end: &str) -> String {
    let bom = if base.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let body = text.trim_start_matches('\u{feff}').trim_end_matches('\n');
    let body = body.replace('\n', line_end);
    let ending = &base[base.trim_end_matches(['\r', '\n']).len()..];
    format!("{bom}{body}{}", if base.is_empty() { "\n" } else { ending })
}

/// No blank lines around the text, and one final line feed.
fn tidy(text: &str) -> String {
    let blank = &text[..text.len() - text.trim_start().len()];
    format!("{}\n", text[blank.rfind('\n').map_or(0, |at| at + 1)..].trim_end())
}

/// The reply without a fence around all of it, unless the `original` text was in one too.
pub fn unfenced(reply: &str, original: &str) -> String {
    let is_fenced = |text: &str| text.trim().starts_with("```") && text.trim().ends_with("```");
    match &blocks(reply)[..] {
        [only] if is_fenced(reply) && !is_fenced(original) => only.text.clone(),
        _ => reply.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_bom_the_line_ends_and_the_ending() {
        assert_eq!(
            styled_like("\u{feff}a\r\nb\r\n\r\n", "a\nc\n", "\r\n"),
            "\u{feff}a\r\nc\r\n\r\n"
        );
        assert_eq!(styled_like("a\nb", "a\nc\n", "\n"), "a\nc");
    }
}

//! Reads and tidies the lines of a text.

use std::collections::HashSet;

/// The lines of the text being edited. They are never taken for a model's remarks.
pub struct Known<'a>(HashSet<&'a str>);

impl<'a> Known<'a> {
    pub fn of(text: &'a str) -> Self {
        Self(filled_lines(text).collect())
    }

    pub fn has(&self, line: &str) -> bool {
        self.0.contains(line.trim())
    }
}

/// Returns the lines that are not blank, trimmed.
pub fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty())
}

/// Whether a line is prose: it starts with a capitalised word or in a script without case, reads or
/// ends like a sentence, and has no symbols that are typical of code.
pub fn is_sentence(line: &str) -> bool {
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

/// Gives a model's text the line ends `line_end`, and the BOM and final line ends of `base`.
pub fn styled_like(base: &str, text: &str, line_end: &str) -> String {
    let bom = if base.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let body = text.trim_start_matches('\u{feff}').trim_end_matches('\n');
    let body = body.replace('\n', line_end);
    let ending = &base[base.trim_end_matches(['\r', '\n']).len()..];
    format!("{bom}{body}{}", if base.is_empty() { "\n" } else { ending })
}

/// Removes the blank lines around a text, and ends it with one line feed.
pub fn tidy(text: &str) -> String {
    let blank = &text[..text.len() - text.trim_start().len()];
    format!("{}\n", text[blank.rfind('\n').map_or(0, |at| at + 1)..].trim_end())
}

pub fn is_list_item(line: &str) -> bool {
    let line = line.trim_start_matches('\u{feff}').trim_start().trim_start_matches("**");
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let item = if after_number.len() < line.len() {
        after_number.strip_prefix(['.', ')', '、'])
    } else {
        line.strip_prefix(['-', '*', '+', '•', '–', '☐', '☑', '□', '✓'])
            .or(line.strip_prefix("[ ]"))
    };
    item.is_some_and(|item| {
        !item.starts_with(|c: char| c.is_ascii_graphic()) && item.contains(char::is_alphanumeric)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_the_bom_the_line_ends_and_the_ending() {
        let styled = styled_like("\u{feff}a\r\nb\r\n\r\n", "a\nc\n", "\r\n");
        assert_eq!(styled, "\u{feff}a\r\nc\r\n\r\n");
        assert_eq!(styled_like("a\nb", "a\nc\n", "\n"), "a\nc");
    }
}

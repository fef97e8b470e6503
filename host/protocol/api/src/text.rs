//! The boundary between foreign text and a terminal.

use std::{fmt, ops::Deref};

use anstream::adapter::StripBytes;

/// Text with no control character except line feed and tab.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CleanText(String);

/// Whether a character can command a terminal, or reorder the text that it shows.
pub fn is_unsafe(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl CleanText {
    /// Drops escape sequences. Use it for output and chat, where they are only decoration.
    pub fn stripped(text: &str) -> Self {
        Cleaner::default().push(text)
    }

    /// Shows a symbol for each control character and hides nothing. Use it for text that the user
    /// may be reading in order to approve it.
    pub fn visible(text: &str) -> Self {
        let symbol = |c: char| match c {
            _ if !is_unsafe(c) => c,
            '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(c)).unwrap_or('\u{fffd}'),
            _ => '\u{fffd}',
        };
        Self(text.replace("\r\n", "\n").chars().map(symbol).collect())
    }
}

impl Deref for CleanText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for CleanText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// [`CleanText::stripped`] for a stream, in which a sequence may be split between pieces.
#[derive(Default)]
pub struct Cleaner(StripBytes);

impl Cleaner {
    pub fn push(&mut self, text: &str) -> CleanText {
        let mut clean = String::with_capacity(text.len());
        for piece in text.split_inclusive('\n') {
            let line = piece.strip_suffix('\n');
            let kept = self.0.strip_next(line.unwrap_or(piece).as_bytes());
            let kept = kept.flat_map(<[u8]>::utf8_chunks).flat_map(|chunk| chunk.valid().chars());
            clean.extend(kept.filter(|&c| !is_unsafe(c)));
            // A sequence that is never closed must not swallow the lines after it.
            if line.is_some() {
                clean.push('\n');
                self.0 = StripBytes::new();
            }
        }
        CleanText(clean)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sequence_is_dropped_wherever_it_is_split() {
        let text = "a\x1b]52;c;ZXZpbA==\x07b\x1b[31m好\x1b[0m\r\u{9b}\u{202e}\td\r\n\x1b]0;open\ne";
        for (at, _) in text.char_indices() {
            let mut cleaner = Cleaner::default();
            let clean = format!("{}{}", cleaner.push(&text[..at]), cleaner.push(&text[at..]));
            assert_eq!(clean, "ab好\td\n\ne", "split at {at}");
        }
    }

    #[test]
    fn visible_text_hides_nothing() {
        assert_eq!(&*CleanText::visible("a\x1b]rm\rb\u{202e}\r\n"), "a␛]rm␍b\u{fffd}\n");
    }
}

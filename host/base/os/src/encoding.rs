//! Converts text files to and from UTF-16, which Windows tools write with a byte-order mark (BOM).
//!
//! Inside cas all text is UTF-8. A BOM stays at the start of the text, as U+FEFF.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// UTF-8, or bytes that are left as they are.
    Plain,
    Utf16LittleEndian,
    Utf16BigEndian,
}

impl Encoding {
    /// Detects a file's encoding from the BOM in its first bytes.
    pub fn of(start: &[u8]) -> Self {
        match start {
            [0xff, 0xfe, ..] => Self::Utf16LittleEndian,
            [0xfe, 0xff, ..] => Self::Utf16BigEndian,
            _ => Self::Plain,
        }
    }

    /// Converts UTF-8 text to this encoding. UTF-16 output always starts with a BOM.
    pub fn encode(self, text: &[u8]) -> Cow<'_, [u8]> {
        let to_bytes = match self {
            Self::Plain => return text.into(),
            Self::Utf16LittleEndian => u16::to_le_bytes,
            Self::Utf16BigEndian => u16::to_be_bytes,
        };
        let text = String::from_utf8_lossy(text);
        let units = text.strip_prefix('\u{feff}').unwrap_or(&text).encode_utf16();
        [0xfeff].into_iter().chain(units).flat_map(to_bytes).collect()
    }
}

/// Returns a file's text in UTF-8, and the encoding that reproduces the original bytes exactly.
/// Input that has a UTF-16 BOM but is not valid UTF-16 is returned unchanged.
pub fn decode(bytes: Vec<u8>) -> (Vec<u8>, Encoding) {
    let encoding = Encoding::of(&bytes);
    let decoder = match encoding {
        Encoding::Plain => return (bytes, encoding),
        Encoding::Utf16LittleEndian => encoding_rs::UTF_16LE,
        Encoding::Utf16BigEndian => encoding_rs::UTF_16BE,
    };
    match decoder.decode_without_bom_handling_and_without_replacement(&bytes).map(Cow::into_owned) {
        Some(text) => (text.into(), encoding),
        None => (bytes, Encoding::Plain),
    }
}

/// Like [`decode`], but for the first bytes of a file, which may end inside a character.
pub fn decode_start(start: Vec<u8>) -> Vec<u8> {
    match Encoding::of(&start) {
        Encoding::Plain => start,
        _ => encoding_rs::UTF_8.decode(&start).0.into_owned().into(),
    }
}

//! Takes the start of a message apart.

/// Names are looked for only this far into a message, since what comes later is pasted material.
pub const READ_BYTES: usize = 2000;

pub fn first_line(text: &str) -> &str {
    text[..text.floor_char_boundary(READ_BYTES)].lines().next().unwrap_or_default()
}

pub fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

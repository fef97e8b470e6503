//! How a target reads its bytes: as fields with `¶` between them, so that a seed is plain to read.

const MARK: &str = "¶";

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn all_fields(bytes: &[u8]) -> Vec<&[u8]> {
    let (mut fields, mut start) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(bytes, MARK) {
        fields.push(&bytes[start..at]);
        start = at + MARK.len();
    }
    fields.push(&bytes[start..]);
    fields
}

/// Those that are missing are empty.
pub fn fields<const N: usize>(bytes: &[u8]) -> [&[u8]; N] {
    let mut all = all_fields(bytes).into_iter();
    std::array::from_fn(|_| all.next().unwrap_or_default())
}

pub fn texts<const N: usize>(bytes: &[u8]) -> [String; N] {
    fields::<N>(bytes).map(text)
}

/// A size to cut them by. It follows from their length, so that a failure can be replayed.
pub fn piece_size(bytes: &[u8]) -> usize {
    1 + bytes.len() % 7
}

pub fn pieces(mut text: &str) -> Vec<&str> {
    let (size, mut pieces) = (piece_size(text.as_bytes()), Vec::new());
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.ceil_char_boundary(size));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

/// With one bit changed, at a place that follows from all of them.
pub fn tampered(bytes: &[u8]) -> Option<Vec<u8>> {
    let hash = bytes.iter().fold(0_usize, |hash, &it| hash.wrapping_mul(31) ^ usize::from(it));
    let mut changed = bytes.to_vec();
    changed[hash.checked_rem(bytes.len())?] ^= 1;
    Some(changed)
}

/// A TOML file with a BOM and CRLF, unless that would rightly make it another file.
pub fn saved_on_windows(toml: &str) -> Option<String> {
    let is_plain = !["\u{feff}", "\r", "'''", "\"\"\""].iter().any(|it| toml.contains(it));
    is_plain.then(|| format!("\u{feff}{}", toml.replace('\n', "\r\n")))
}

//! Makes Markdown emphasis work next to Chinese punctuation. CommonMark treats the stars in
//! `**注意：**押金` as text, and Chinese has no space to add, so the mark is parsed as a letter.

const MARKS: [char; 18] = [
    '：', '，', '。', '；', '！', '？', '、', '（', '）', '“', '”', '「', '」', '《', '》', '【',
    '】', '…',
];
/// The first of the private-use stand-ins. They are as long as the marks, so no offset changes.
const FIRST_STAND_IN: u32 = 0xf6e0;

/// Replaces Chinese punctuation next to a `*` with stand-ins. Call it before parsing.
pub fn disguised(markdown: &str) -> String {
    let disguise = |(at, c): (usize, char)| {
        let beside_star =
            markdown[..at].ends_with('*') || markdown[at + c.len_utf8()..].starts_with('*');
        let number = beside_star.then(|| MARKS.iter().position(|&mark| mark == c)).flatten();
        number.and_then(|number| char::from_u32(FIRST_STAND_IN + number as u32)).unwrap_or(c)
    };
    markdown.char_indices().map(disguise).collect()
}

/// Turns the stand-ins in the parser's output back into punctuation.
pub fn restored(text: &str) -> String {
    let restore =
        |c: char| MARKS.get((c as u32).wrapping_sub(FIRST_STAND_IN) as usize).copied().unwrap_or(c);
    text.chars().map(restore).collect()
}

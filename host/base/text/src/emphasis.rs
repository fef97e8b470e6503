//! CommonMark takes the stars in `**注意：**押金` for text, since punctuation stands on one side and a
//! letter on the other. Chinese has no space to put there, so such a mark is parsed as a letter.

const MARKS: [char; 18] = [
    '：', '，', '。', '；', '！', '？', '、', '（', '）', '“', '”', '「', '」', '《', '》', '【',
    '】', '…',
];
/// Private characters that are as long as the marks, so that no offset moves.
const FIRST_STAND_IN: u32 = 0xf6e0;

/// For the parser.
pub fn disguised(markdown: &str) -> String {
    let disguise = |(at, c): (usize, char)| {
        let beside_star =
            markdown[..at].ends_with('*') || markdown[at + c.len_utf8()..].starts_with('*');
        let number = beside_star.then(|| MARKS.iter().position(|&mark| mark == c)).flatten();
        number.and_then(|number| char::from_u32(FIRST_STAND_IN + number as u32)).unwrap_or(c)
    };
    markdown.char_indices().map(disguise).collect()
}

/// For whatever the parser gives back.
pub fn restored(text: &str) -> String {
    let restore =
        |c: char| MARKS.get((c as u32).wrapping_sub(FIRST_STAND_IN) as usize).copied().unwrap_or(c);
    text.chars().map(restore).collect()
}

//! Reads a plan out of a reply.

/// Returns the items of the first level of a numbered list.
pub fn steps(reply: &str) -> Vec<String> {
    let step = |line: &str| {
        let line = line.trim_start_matches(['#', '*']);
        let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_numbered = line.len() > after_number.len();
        let words = after_number.strip_prefix(['.', ')', '、']).filter(|_| is_numbered)?;
        Some(words.replace("**", "").trim().to_owned()).filter(|words| !words.is_empty())
    };
    reply.lines().filter_map(step).collect()
}

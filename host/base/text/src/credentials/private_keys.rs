//! Finds the lines of PEM private keys, even if the text has only a key's start or end.

use std::ops::Range;

/// A full line of a key has 64 characters of Base64, or a few more.
const SHORTEST_FULL_LINE: usize = 40;
/// Headers and a blank line may come between the BEGIN line and the key.
const MOST_HEADER_LINES: usize = 4;

/// Returns the range of the line's longest run of Base64 characters.
fn longest_run(text: &str, line: Range<usize>) -> Range<usize> {
    let (mut longest, mut start) = (line.start..line.start, line.start);
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    for run in text.as_bytes()[line].split(|byte| !is_base64(byte)) {
        if run.len() > longest.len() {
            longest = start..start + run.len();
        }
        start += run.len() + 1;
    }
    longest
}

pub fn find(text: &str) -> Vec<Range<usize>> {
    if !text.contains("PRIVATE KEY") {
        return Vec::new();
    }
    let mut start = 0;
    let place = |line: &str| {
        start += line.len();
        start - line.len()..start
    };
    let lines: Vec<_> = text.split_inclusive('\n').map(place).collect();
    let run = |at: usize| longest_run(text, lines[at].clone());
    let is_full = |at: &usize| run(*at).len() >= SHORTEST_FULL_LINE;
    let is_edge = |at: usize, edge: &str| {
        let line = &text[lines[at].clone()];
        line.split_once(edge).is_some_and(|(_, label)| label.contains("PRIVATE KEY"))
    };
    let mut found = Vec::new();
    for at in 0..lines.len() {
        match (is_edge(at, "-----BEGIN "), is_edge(at, "-----END ")) {
            (false, false) => {}
            // The key is inside a string, with its newlines escaped or removed.
            (true, _) if is_full(&at) => {
                let line = &text[lines[at].clone()];
                let first = line.find("PRIVATE KEY").unwrap_or(0);
                let body = line[first..].find("-----").map_or(first, |end| first + end + 5);
                let end = line.rfind("-----END ").filter(|&end| end > body);
                let end = end.unwrap_or(line.trim_end().len());
                found.push(lines[at].start + body..lines[at].start + end.max(body));
            }
            (true, _) => {
                let first = (at + 1..lines.len()).take(MOST_HEADER_LINES + 1).find(is_full);
                let Some(first) = first else { continue };
                found.extend((first..lines.len()).take_while(is_full).map(run));
            }
            (false, true) => {
                // The last lines may be short: the rest of the key, and a checksum.
                let Some(full) = (0..=at).rev().take(4).find(is_full) else { continue };
                let short = (full + 1..at).map(run).filter(|run| !run.is_empty());
                found.extend((0..=full).rev().take_while(is_full).map(run).chain(short));
            }
        }
    }
    found
}

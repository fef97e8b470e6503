//! Finds the fenced blocks in a reply. A Markdown parser would end a block at a fence inside a
//! string or a here-document, and would miss the fences that models put on a line of prose.

use cas_api::Kind;

use crate::extract::lines::{is_sentence, tidy};

/// The delimiters of block comments and here-strings, inside which a fence does not count.
const SPANS: [(&str, &str); 5] =
    [("/*", "*/"), ("<#", "#>"), ("=begin", "=end"), ("@\"", "\"@"), ("@'", "'@")];

#[derive(Clone)]
pub struct Fence {
    mark: char,
    length: usize,
    indent: usize,
    pub tag: Option<String>,
}

pub struct Block {
    pub tag: Option<String>,
    /// The language that a runner recognises from the tag and the text. The caller fills this in.
    pub language: Option<String>,
    pub text: String,
    /// Whether the block's end is certain. A fence inside the block can leave it in doubt.
    pub balanced: bool,
}

impl Fence {
    pub fn read(line: &str) -> Option<Self> {
        let body = line.trim_start_matches([' ', '\t']);
        let mark = body.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let info = body.trim_start_matches(mark);
        let (length, indent) = (body.len() - info.len(), line.len() - body.len());
        let tag = info.trim().split([' ', ':', ',', '{']).next().filter(|tag| !tag.is_empty());
        let tag = tag.map(str::to_lowercase);
        (length >= 3 && !info.contains(mark)).then_some(Self { mark, length, indent, tag })
    }

    /// Reads a fence on a line of its own, or at the end of one such as "Here it is: ```python".
    pub fn opening(line: &str) -> Option<Self> {
        Self::read(line).or_else(|| {
            let (before, fence) = line.split_at(line.find("```")?);
            Self::read(fence).filter(|_| before.trim_end().ends_with(':') && is_sentence(before))
        })
    }

    pub fn closes(&self, opening: &Self) -> bool {
        self.tag.is_none()
            && self.mark == opening.mark
            && self.length >= opening.length
            && self.indent < opening.indent + 4
    }
}

pub fn blocks(reply: &str) -> Vec<Block> {
    let lines: Vec<_> = reply.lines().collect();
    let (mut found, mut at) = (Vec::new(), 0);
    while at < lines.len() {
        let Some(opening) = Fence::opening(lines[at]) else {
            at += literal_lines(&lines[at..]);
            continue;
        };
        let start = at + 1;
        at = start;
        // A tagged fence inside opens a block of its own, which the next bare one closes.
        let (mut depth, mut nested) = (0, false);
        while at < lines.len() {
            match Fence::read(lines[at]) {
                Some(fence) if fence.closes(&opening) && depth == 0 => break,
                Some(fence) if fence.closes(&opening) => depth -= 1,
                Some(fence) if (Fence { tag: None, ..fence }).closes(&opening) => {
                    (depth, nested) = (depth + 1, true);
                }
                _ => {}
            }
            at += literal_lines(&lines[at..]);
        }
        let balanced = at < lines.len() || !nested;
        let mut body = lines[start..at].to_vec();
        // With no closing line, the fence may be stuck to the end of the code.
        if at == lines.len()
            && let Some(last) = body.iter().rposition(|line| line.ends_with("```"))
            && Fence::read(body[last]).is_none()
        {
            body[last] = body[last].trim_end_matches('`');
            body.truncate(last + 1);
        }
        let outdent = |line| outdent(line, opening.indent);
        let text = body.into_iter().map(outdent).collect::<Vec<_>>().join("\n");
        found.push(Block { tag: opening.tag, language: None, text, balanced });
        at += 1;
    }
    found
}

fn outdent(line: &str, indent: usize) -> &str {
    &line[indent.min(line.len() - line.trim_start_matches([' ', '\t']).len())..]
}

/// Counts the lines of a multi-line literal that the first line opens. Returns 1 if there is none.
fn literal_lines(lines: &[&str]) -> usize {
    // Past this, looking for the end of each literal would take quadratic time.
    const LONGEST_LITERAL: usize = 2000;
    let (first, mut rest) = (lines[0], lines[1..].iter().take(LONGEST_LITERAL));
    let is_odd = |line: &str, quotes: &str| line.matches(quotes).count() % 2 == 1;
    let opens = |open: &str, close: &str| {
        let line = first.trim();
        (line.starts_with(open) || open.starts_with('@') && line.ends_with(open))
            && !line.contains(close)
    };
    let triple_quotes = ["\"\"\"", "'''"].into_iter().find(|quotes| is_odd(first, quotes));
    let closing = if let Some(quotes) = triple_quotes {
        rest.position(|line| is_odd(line, quotes))
    } else if let Some((_, close)) = SPANS.iter().find(|(open, close)| opens(open, close)) {
        rest.position(|line| line.contains(close))
    } else if let Some((_, after)) = first.split_once("<<") {
        let word = after.trim_start_matches(['-', '~', ' ', '\'', '"']);
        let word = word.split(|c: char| !c.is_alphanumeric() && c != '_').next();
        let terminator = word.filter(|word| word.starts_with(char::is_uppercase));
        terminator.and_then(|word| rest.position(|line| line.trim() == word))
    } else {
        None
    };
    closing.map_or(1, |later| later + 2)
}

/// Returns what to keep of a reply that is unfinished or broke a rule: the inside of its only block
/// if it is for a code tab, and otherwise all of it.
pub fn salvage(reply: &str, kind: Kind) -> String {
    match &blocks(reply)[..] {
        [only] if kind == Kind::Code => tidy(&only.text),
        _ => reply.to_owned(),
    }
}

/// Removes a fence around the whole reply, unless the `original` text was in one too.
pub fn unfenced(reply: &str, original: &str) -> String {
    let is_fenced = |text: &str| text.trim().starts_with("```") && text.trim().ends_with("```");
    match &blocks(reply)[..] {
        [only] if is_fenced(reply) && !is_fenced(original) => only.text.clone(),
        _ => reply.to_owned(),
    }
}

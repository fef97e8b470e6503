//! Splits Markdown into blocks that can be rendered independently. It parses only as far as
//! requested, and after an edit reparses only from the edit onwards.

use std::{ops::Range, rc::Rc};

use super::LONGEST_LINE;
use crate::text::Text;

/// After this many lines, a prose block ends at the next unindented line that is not in a table.
const USUAL_LINES: usize = 32;
const MOST_LINES: usize = 300;
const MOST_BYTES: usize = 4 * LONGEST_LINE;

#[derive(Clone)]
pub enum BlockKind {
    Prose,
    Fence,
    /// A line of fenced code, with the offset where the code starts and its language.
    Code(usize, Rc<[String]>),
    /// A blank line, or one that is too long to render as Markdown.
    Other,
}

struct Block {
    /// The block's bytes, without the line ending of its last line.
    bytes: Range<usize>,
    sort: BlockKind,
    /// The fence still open after this block: its character, its length and the sort of its lines.
    open: Option<(char, usize, BlockKind)>,
}

#[derive(Default)]
pub struct Blocks(Vec<Block>);

/// Parses a code fence into its character, its length and its info string.
fn fence(line: &str) -> Option<(char, usize, &str)> {
    let line = line.trim();
    let sign = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let info = line.trim_start_matches(sign);
    let length = line.len() - info.len();
    (length >= 3 && !info.contains('`')).then(|| (sign, length, info.trim()))
}

impl Blocks {
    /// Discards the blocks that an edit at `at` may affect. Returns where reparsing will start.
    pub fn forget_from(&mut self, at: usize) -> usize {
        // Discard the previous block too, since the edit may have changed what ended it.
        let kept = self.0.partition_point(|block| block.bytes.start <= at).saturating_sub(2);
        self.0.drain(kept..).next().map_or(at, |first| first.bytes.start)
    }

    /// Returns the range and sort of the block that contains the byte at `at`.
    pub fn at(&mut self, text: &Text, at: usize) -> (Range<usize>, BlockKind) {
        let line = text.line_of(at);
        let mut next = self.0.last().map_or(0, |last| text.line_of(last.bytes.end) + 1);
        while next <= line {
            next = self.read(text, next);
        }
        let found = self.0.partition_point(|block| block.bytes.start <= at) - 1;
        let Block { bytes, sort, .. } = &self.0[found];
        (bytes.clone(), sort.clone())
    }

    /// Adds the block that starts at line `first`, and returns the line after it.
    fn read(&mut self, text: &Text, first: usize) -> usize {
        let mut open = self.0.last().and_then(|last| last.open.clone());
        let words = |line: usize| {
            Some(text.line(line)).filter(|it| it.len() <= LONGEST_LINE).map(|it| text.slice(it))
        };
        let line = words(first).unwrap_or_default();
        let sort = match (fence(&line), open.take()) {
            (Some((sign, length, "")), Some((own, least, _))) if sign == own && length >= least => {
                BlockKind::Fence
            }
            (_, Some(still)) => open.insert(still).2.clone(),
            (Some((sign, length, info)), None) => {
                let language = info.split([' ', ',']).take(1).map(str::to_owned).collect();
                open = Some((sign, length, BlockKind::Code(text.start_of(first + 1), language)));
                BlockKind::Fence
            }
            _ if line.trim().is_empty() => BlockKind::Other,
            _ => BlockKind::Prose,
        };
        let start = text.start_of(first);
        let goes_on = |&line: &usize| {
            let Some(words) = words(line).filter(|it| fence(it).is_none() && !it.trim().is_empty())
            else {
                return false;
            };
            let may_end = !words.starts_with([' ', '\t']) && !words.contains('|');
            (line - first < USUAL_LINES || !may_end) && text.start_of(line) - start < MOST_BYTES
        };
        let most = if matches!(sort, BlockKind::Prose) { MOST_LINES } else { 1 };
        let last =
            (first + 1..text.lines().min(first + most)).take_while(goes_on).last().unwrap_or(first);
        self.0.push(Block { bytes: start..text.line(last).end, sort, open });
        last + 1
    }
}

//! Computes the differences between two texts as byte ranges.

use std::{ops::Range, time::Duration};

use similar::{DiffTag, TextDiff};

/// The time limit for a diff. After it, the diff is coarser but still correct.
pub(crate) const DIFF_TIME: Duration = Duration::from_millis(500);

/// A byte range of the old text, and the byte range of the new text that replaces it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl Edit {
    /// Returns the edit without the prefix and suffix that its two sides have in common.
    pub(crate) fn narrowed(&self, old: &str, new: &str) -> Self {
        let (old_part, new_part) = (&old[self.old.clone()], &new[self.new.clone()]);
        let head = old_part.floor_char_boundary(same(old_part.bytes(), new_part.bytes()));
        let tail = same(old_part[head..].bytes().rev(), new_part[head..].bytes().rev());
        let tail = old_part.len() - old_part.ceil_char_boundary(old_part.len() - tail);
        Self {
            old: self.old.start + head..self.old.end - tail,
            new: self.new.start + head..self.new.end - tail,
        }
    }
}

/// Returns the edits from `old` to `new` in order, each trimmed to the characters that differ.
pub fn edits(old: &str, new: &str) -> Vec<Edit> {
    line_by_line(old, new).iter().map(|edit| edit.narrowed(old, new)).collect()
}

/// Strips the lines that two texts share at both ends. Returns the offset of the rest, and the rest.
pub(crate) fn differing_lines<'t>(old: &'t str, new: &'t str) -> (usize, [&'t str; 2]) {
    let head = same(lines(old), lines(new));
    let head: usize = lines(old).take(head).map(str::len).sum();
    let tail = same(lines(&old[head..]).rev(), lines(&new[head..]).rev());
    let tail: usize = lines(old).rev().take(tail).map(str::len).sum();
    (head, [old, new].map(|text| &text[head..text.len() - tail]))
}

/// Returns one edit for each run of consecutive changed lines.
pub(crate) fn runs(old: &str, new: &str) -> Vec<Edit> {
    // Most changes are small, and the lines around them need not be hashed.
    let (head, texts) = differing_lines(old, new);
    let [old, new] = texts.map(|text| Vec::from_iter(lines(text)));

    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old, &new);
    let bytes = |lines: &[&str]| lines.iter().map(|line| line.len()).sum::<usize>();
    let (mut runs, mut from) = (Vec::<Edit>::new(), (head, head));
    for op in diff.ops() {
        let to = (from.0 + bytes(&old[op.old_range()]), from.1 + bytes(&new[op.new_range()]));
        match runs.last_mut() {
            _ if op.tag() == DiffTag::Equal => {}
            Some(last) if (last.old.end, last.new.end) == from => (last.old.end, last.new.end) = to,
            _ => runs.push(Edit { old: from.0..to.0, new: from.1..to.1 }),
        }
        from = to;
    }
    runs
}

/// Like [`runs`], but splits a run wherever it is clear which new line replaces which old one.
pub(crate) fn line_by_line(old: &str, new: &str) -> Vec<Edit> {
    let mut all = Vec::new();
    for mut run in runs(old, new) {
        let (before, after) = (lines(&old[run.old.clone()]), lines(&new[run.new.clone()]));
        let even = before.clone().count() == after.clone().count();
        for (one, other) in before.zip(after).take_while(|(a, b)| even || are_alike(a, b)) {
            let (old, new) = (run.old.start, run.new.start);
            (run.old.start, run.new.start) = (old + one.len(), new + other.len());
            let edit = Edit { old: old..run.old.start, new: new..run.new.start };
            all.extend((one != other).then_some(edit));
        }
        let mut last = Vec::new();
        let pairs = lines(&old[run.old.clone()]).rev().zip(lines(&new[run.new.clone()]).rev());
        for (one, other) in pairs.take_while(|(a, b)| are_alike(a, b)) {
            let (old, new) = (run.old.end, run.new.end);
            (run.old.end, run.new.end) = (old - one.len(), new - other.len());
            last.push(Edit { old: run.old.end..old, new: run.new.end..new });
        }
        all.extend(Some(run).filter(|rest| !(rest.old.is_empty() && rest.new.is_empty())));
        all.extend(last.into_iter().rev());
    }
    all
}

/// Returns whether the common prefix and suffix cover more than half of the shorter line.
fn are_alike(one: &str, other: &str) -> bool {
    let (one, other) = (one.trim(), other.trim());
    let shared = same(one.bytes(), other.bytes()) + same(one.bytes().rev(), other.bytes().rev());
    shared * 2 > one.len().min(other.len())
}

pub(crate) fn lines(text: &str) -> std::str::SplitInclusive<'_, char> {
    text.split_inclusive('\n')
}

pub(crate) fn same<T: PartialEq>(
    one: impl Iterator<Item = T>,
    other: impl Iterator<Item = T>,
) -> usize {
    one.zip(other).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_edits_turn_the_old_text_into_the_new_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = || -> String {
            let pieces = ["a", "b", "好", "女", "\n", "\n", "\r\n", "\r", "é"];
            (0..random.usize(..24)).map(|_| pieces[random.usize(..pieces.len())]).collect()
        };
        for _ in 0..5000 {
            let (old, new) = (text(), text());
            let mut changed = old.clone();
            for edit in edits(&old, &new).into_iter().rev() {
                changed.replace_range(edit.old, &new[edit.new]);
            }
            assert_eq!(changed, new, "from {old:?}");
        }
    }
}

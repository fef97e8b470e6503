//! Builds a diff for display: runs of changed lines, compared word by word.

use std::time::Instant;

use cas_api::{Change, Hunk, Piece};
use similar::{ChangeTag, TextDiff};

use crate::edits::{DIFF_TIME, lines, runs};

const CONTEXT_LINES: usize = 2;
/// A longer run is shown as one removal and one addition.
const MOST_COMPARED_BYTES: usize = 100_000;

pub fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let (runs, deadline) = (runs(old, new), Instant::now() + DIFF_TIME);
    let (mut hunks, mut shown, mut line, mut counted) = (Vec::new(), 0, 0, 0);
    for (at, run) in runs.iter().enumerate() {
        let next = runs.get(at + 1).map_or(new.len(), |next| next.new.start);
        let before = lines(&new[shown..run.new.start]).rev().take(CONTEXT_LINES);
        let start = run.new.start - before.map(str::len).sum::<usize>();
        let after: String = lines(&new[run.new.end..next]).take(CONTEXT_LINES).collect();
        line += new[counted..run.new.start].matches('\n').count();
        (counted, shown) = (run.new.start, run.new.end + after.len());
        hunks.push(Hunk {
            line,
            before: new[start..run.new.start].to_owned(),
            pieces: words(&old[run.old.clone()], &new[run.new.clone()], deadline),
            after,
            old: run.old.clone(),
            new: run.new.clone(),
        });
    }
    hunks
}

fn words(old: &str, new: &str, deadline: Instant) -> Vec<Piece> {
    let mut pieces = Pieces::default();
    if old.len() + new.len() <= MOST_COMPARED_BYTES {
        let diff = TextDiff::configure().deadline(deadline).diff_unicode_words(old, new);
        diff.iter_all_changes().for_each(|word| pieces.push(word.tag(), word.value()));
    }
    let pieces = pieces.finish();
    let kept = pieces.iter().filter(|piece| piece.change == Change::Kept);
    // A few shared words between two different texts only make both hard to read.
    if kept.map(|piece| piece.text.trim().len()).sum::<usize>() * 4 > old.len().min(new.len()) {
        return pieces;
    }
    Pieces { removed: old.to_owned(), added: new.to_owned(), ..Pieces::default() }.finish()
}

/// Gathers neighbouring changed words into one removal and one addition.
#[derive(Default)]
struct Pieces {
    done: Vec<Piece>,
    removed: String,
    added: String,
    /// The unchanged text that follows `removed` and `added`.
    kept: String,
}

impl Pieces {
    fn push(&mut self, tag: ChangeTag, word: &str) {
        if tag == ChangeTag::Equal {
            return self.kept.push_str(word);
        }
        if self.kept == " " && !self.removed.is_empty() && !self.added.is_empty() {
            self.removed.push(' ');
            self.added += &std::mem::take(&mut self.kept);
        } else if !self.kept.is_empty() {
            self.flush();
        }
        *if tag == ChangeTag::Delete { &mut self.removed } else { &mut self.added } += word;
    }

    fn flush(&mut self) {
        let Self { done, removed, added, kept } = self;
        let parts = [(Change::Removed, removed), (Change::Added, added), (Change::Kept, kept)];
        for (change, text) in parts {
            done.extend((!text.is_empty()).then(|| Piece { change, text: std::mem::take(text) }));
        }
    }

    fn finish(mut self) -> Vec<Piece> {
        self.flush();
        self.done
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(hunk: &Hunk) -> String {
        let mark = |piece: &Piece| match piece.change {
            Change::Kept => piece.text.clone(),
            Change::Removed => format!("[{}]", piece.text),
            Change::Added => format!("<{}>", piece.text),
        };
        hunk.pieces.iter().map(mark).collect()
    }

    #[test]
    fn words_are_compared_in_both_scripts_and_each_hunk_can_be_taken_back() {
        let old = "We ship in early May if all goes well.\nsame\n截止日期是三月。\nend\ngone\n";
        let new = "We ship in late June if all goes well.\nsame\n截止日期是四月。\nend\n";
        let hunks = hunks(old, new);
        assert_eq!(
            Vec::from_iter(hunks.iter().map(marked)),
            [
                "We ship in [early May]<late June> if all goes well.\n",
                "截止日期是[三]<四>月。\n",
                "[gone\n]"
            ]
        );
        let mut text = new.to_owned();
        for hunk in hunks.iter().rev() {
            text.replace_range(hunk.new.clone(), &hunk.without(Change::Added));
        }
        assert_eq!(text, old);
    }
}

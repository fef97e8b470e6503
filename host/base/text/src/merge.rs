//! A three-way merge. Unlike diff3, it reports no conflict for changes to adjacent lines.

use std::{collections::HashSet, ops::Range};

use crate::{
    Edit,
    edits::{line_by_line, same},
    line_end,
};

#[derive(Debug, PartialEq, Eq)]
pub struct Merged {
    /// The text with both sides' changes. Ours wins where they conflict.
    pub text: String,
    /// If there were conflicts, the same text with their side in those places.
    pub alternative: Option<String>,
}

struct Change<'t> {
    lines: Range<usize>,
    text: &'t str,
    is_ours: bool,
}

pub fn merge(ancestor: &str, ours: &str, theirs: &str) -> Merged {
    merge_lines(ancestor, ours, theirs, false)
}

/// Merges changes even to different parts of one line. Ours wins any remaining conflict.
pub fn merge_within_lines(ancestor: &str, ours: &str, theirs: &str) -> String {
    let Merged { text, alternative } = merge_lines(ancestor, ours, theirs, true);
    alternative.unwrap_or(text)
}

/// Merges line by line. With `keeps_ours`, even the alternative keeps all of our changes.
fn merge_lines(ancestor: &str, ours: &str, theirs: &str, keeps_ours: bool) -> Merged {
    if ours == ancestor || theirs == ancestor || ours == theirs {
        let text = if ours == ancestor { theirs } else { ours };
        return Merged { text: text.to_owned(), alternative: None };
    }
    // Terminate the last line too, so that appending a line does not count as changing it.
    let end = line_end(ancestor);
    let [ancestor, ours, theirs] = [ancestor, ours, theirs].map(|text| format!("{text}{end}"));
    let mut changes = Vec::new();
    for (side, is_ours) in [(&ours, true), (&theirs, false)] {
        for edit in line_by_line(&ancestor, side) {
            changes.push(Change { lines: edit.old, text: &side[edit.new], is_ours });
        }
    }
    changes.sort_by_key(|change| (change.lines.start, change.lines.end));

    let (mut text, mut alternative, mut done) = (String::new(), String::new(), 0);
    let mut rest = &changes[..];
    while !rest.is_empty() {
        let (lines, count) = first_knot(rest);
        let [ours, theirs] = resolve(&ancestor, &lines, &rest[..count], keeps_ours);
        text.extend([&ancestor[done..lines.start], &ours]);
        alternative.extend([&ancestor[done..lines.start], &theirs]);
        (done, rest) = (lines.end, &rest[count..]);
    }
    let [text, alternative] = [text, alternative].map(|mut text| {
        text += &ancestor[done..];
        text.truncate(text.strip_suffix(end).or(text.strip_suffix('\n')).map_or(0, str::len));
        text
    });
    Merged { alternative: Some(alternative).filter(|other| *other != text), text }
}

/// Returns the range that the first group of overlapping changes covers, and the group's size.
fn first_knot(changes: &[Change]) -> (Range<usize>, usize) {
    let mut lines = changes[0].lines.clone();
    let overlaps = |change: &&Change| {
        let overlaps = change.lines.start < lines.end || change.lines == lines;
        lines.end = if overlaps { lines.end.max(change.lines.end) } else { lines.end };
        overlaps
    };
    let count = changes.iter().take_while(overlaps).count();
    (lines, count)
}

/// Returns the merged text of `lines` twice: with ours winning a conflict, and with theirs.
fn resolve(ancestor: &str, lines: &Range<usize>, knot: &[Change], keeps_ours: bool) -> [String; 2] {
    let [ours, theirs] = [true, false].map(|side| {
        let (mut text, mut done) = (String::new(), lines.start);
        for change in knot.iter().filter(|change| change.is_ours == side) {
            text.extend([&ancestor[done..change.lines.start], change.text]);
            done = change.lines.end;
        }
        text + &ancestor[done..lines.end]
    });
    let has = |long: &str, short: &str| long.starts_with(short) && !short.trim().is_empty();
    let agreed = match &ancestor[lines.clone()] {
        before if ours == before || ours == theirs => theirs,
        before if theirs == before => ours,
        // Both sides inserted lines at the same place, so keep all of them.
        "" if has(&theirs, &ours) => theirs,
        "" if has(&ours, &theirs) => ours,
        // These are two forms of one text, as when a file is emptied and then written again.
        "" if are_alike(&ours, &theirs) => {
            let other = if keeps_ours { ours.clone() } else { theirs };
            return [ours, other];
        }
        "" => ours + &theirs,
        before if includes(before, &ours, &theirs) => ours,
        before => {
            let both = side_by_side(before, &ours, &theirs);
            let other = both.unwrap_or_else(|| if keeps_ours { ours.clone() } else { theirs });
            return [ours, other];
        }
    };
    [agreed.clone(), agreed]
}

/// Returns whether most lines with words in the shorter text are also in the other.
fn are_alike(ours: &str, theirs: &str) -> bool {
    let [ours, theirs] = [ours, theirs].map(|text| {
        HashSet::<&str>::from_iter(text.lines().filter(|it| it.contains(char::is_alphanumeric)))
    });
    2 * ours.intersection(&theirs).count() > ours.len().min(theirs.len())
}

/// Returns whether ours has their change, with all context on one side and some on the other.
fn includes(before: &str, ours: &str, theirs: &str) -> bool {
    const CONTEXT_BYTES: usize = 4;
    let Edit { new, .. } =
        Edit { old: 0..before.len(), new: 0..theirs.len() }.narrowed(before, theirs);
    let [before, ours, theirs] = [before, ours, theirs].map(str::as_bytes);
    let start = theirs.get(..new.end + CONTEXT_BYTES);
    let end = new.start.checked_sub(CONTEXT_BYTES).map(|at| &theirs[at..]);
    start.is_some_and(|start| ours.starts_with(start) && !before.starts_with(start))
        || end.is_some_and(|end| ours.ends_with(end) && !before.ends_with(end))
}

/// Merges changes to different words of one line, which may be a whole paragraph.
fn side_by_side(before: &str, ours: &str, theirs: &str) -> Option<String> {
    let mut sides = [ours, theirs].map(|side| {
        let edit = Edit { old: 0..before.len(), new: 0..side.len() }.narrowed(before, side);
        (edit.old, &side[edit.new])
    });
    sides.sort_by_key(|(old, _)| old.start);
    let [(first, first_text), (second, second_text)] = sides;
    let between = before.get(first.end..second.start)?;
    (between.contains(|c: char| !c.is_ascii_alphanumeric())).then(|| {
        [&before[..first.start], first_text, between, second_text, &before[second.end..]].concat()
    })
}

/// Merges two people's concurrent typing, even on one line. Each side counts as one change, from
/// its first differing byte to its last. Returns `None` unless unchanged text separates the two.
pub fn merge_keystrokes(ancestor: &str, ours: &str, theirs: &str) -> Option<String> {
    // The range of a side's change, widened to every position that would give the same text.
    let reach = |side: &str| {
        let head = same(ancestor.bytes(), side.bytes());
        let tail = ancestor.len() - same(ancestor.bytes().rev(), side.bytes().rev());
        let shift = ancestor.len().saturating_sub(side.len());
        match head + shift > tail {
            true => tail.saturating_sub(shift)..ancestor.len().min(head + shift),
            false => head..tail,
        }
    };
    let mut sides = [(reach(ours), ours), (reach(theirs), theirs)];
    sides.sort_by_key(|(bytes, _)| bytes.start);
    let [(early, first), (late, second)] = sides;
    let between = Some(ancestor.ceil_char_boundary(early.end)).filter(|at| *at < late.start)?;
    let kept = first.len().checked_sub(ancestor.len() - between)?;
    Some([first.get(..kept)?, second.get(between..)?].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keystrokes_merge_only_with_untouched_text_between_them() {
        for (ancestor, ours, theirs, merged) in [
            ("the plan.", "so the plan.", "the plan. Go", Some("so the plan. Go")),
            ("好的计划", "很好的计划", "好的计", Some("很好的计")),
            ("one two three", "two three", "one two thrice", Some("two thrice")),
            ("plan", "a plan", "a big plan", None),
            ("ab", "aab", "abab", None),
            ("aaa", "aa", "aaaa", None),
            ("one two", "one 2", "one too", None),
        ] {
            assert_eq!(merge_keystrokes(ancestor, ours, theirs).as_deref(), merged, "{ours}");
            assert_eq!(merge_keystrokes(ancestor, theirs, ours).as_deref(), merged, "{ours}");
        }
    }

    #[test]
    fn only_changes_to_the_same_lines_clash() {
        for (ancestor, ours, theirs, text, alternative) in [
            ("a\nb\nc\n", "A\nb\nc\n", "a\nB\nc\n", "A\nB\nc\n", None),
            ("a\nb", "a\nb!", "a\nb\nc", "a\nb!\nc", None),
            ("a\r\nb", "a\r\nb!", "a\r\nb\r\nc", "a\r\nb!\r\nc", None),
            ("a\n", "a\nmine\n", "a\nyours\n", "a\nmine\nyours\n", None),
            ("a\n", "a\nb\n", "a\nb\nc\n", "a\nb\nc\n", None),
            ("", "a {\n}\n", "b {\n}\n", "a {\n}\nb {\n}\n", None),
            ("", "a\nb!\nc\n", "a\nb\nc\n", "a\nb!\nc\n", Some("a\nb\nc\n")),
            ("a\nb\nc\n", "a\nb!\nc\n", "A\nB\nC\n", "A\nb!\nC\n", Some("A\nB\nC\n")),
            ("Bad. So.", "Good. So. Mine.", "Good. So.", "Good. So. Mine.", None),
            ("Bad. So.", "Bad. So. Mine.", "Good. So.", "Bad. So. Mine.", Some("Good. So. Mine.")),
            ("a\nb\nc\n", "a\nb!\nc\n", "a\nc\n", "a\nb!\nc\n", Some("a\nc\n")),
            ("one\ntwo\n", "one\n2\n", "one.\ntwo.\nx\n", "one.\n2\nx\n", Some("one.\ntwo.\nx\n")),
        ] {
            let expected = Merged { text: text.into(), alternative: alternative.map(Into::into) };
            assert_eq!(merge(ancestor, ours, theirs), expected);
        }
    }

    #[test]
    fn all_that_we_add_is_in_the_text_and_all_that_they_add_is_at_least_offered() {
        let (mut random, mut clashes) = (fastrand::Rng::with_seed(2), 0);
        for _ in 0..5000 {
            let pieces = ["one", "two", " ", "\n", "\n", "\r\n"];
            let ancestor: String = (0..20).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let [ours, theirs] = ['①'..='③', '甲'..='电'].map(|marks| {
                let mut text = ancestor.clone();
                for mark in marks {
                    let at = text.floor_char_boundary(random.usize(..=text.len()));
                    let end = text.floor_char_boundary(at + random.usize(..5));
                    text.replace_range(at..end, &format!("{mark}{}", &"\n"[random.usize(..2)..]));
                }
                text
            });
            let Merged { text, alternative } = merge(&ancestor, &ours, &theirs);
            clashes += usize::from(alternative.is_some());
            for (side, result) in [(&ours, &text), (&theirs, alternative.as_ref().unwrap_or(&text))]
            {
                for mark in side.chars().filter(|c| !c.is_ascii()) {
                    assert_eq!(result.matches(mark).count(), 1, "{ancestor:?} {ours:?} {theirs:?}");
                }
            }
        }
        assert!((100..4950).contains(&clashes), "{clashes}");
    }
}

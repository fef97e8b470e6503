//! Finds a placeholder that a model wrote in place of existing text.

use std::{collections::HashSet, time::Duration};

use similar::{DiffTag, TextDiff};

use crate::extract::lines::filled_lines;

const DIFF_TIME: Duration = Duration::from_secs(1);
const LONGEST_PLACEHOLDER: usize = 200;
const ELLIPSES: [&str; 2] = ["...", "…"];
const ASIDE_MARKS: &[&str] = &["#", "//", "/*", "<!--", "<#", "--", ";", "[", "(", "{", "*", "_"];

/// Returns the first new line that reads like a placeholder and stands where text has gone missing.
pub fn find(base: &str, text: &str, says_so: impl Fn(&str) -> bool) -> Option<String> {
    let lines = |text| filled_lines(text).collect();
    let (old, new): (Vec<_>, Vec<_>) = (lines(base), lines(text));
    let known: HashSet<_> = old.iter().collect();
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old, &new);
    // One line of context groups changes that are separated only by a line such as a lone brace.
    diff.grouped_ops(1).iter().find_map(|group| {
        let changes = || group.iter().filter(|op| op.tag() != DiffTag::Equal);
        let removed: usize = changes().flat_map(|op| &old[op.old_range()]).map(|l| l.len()).sum();
        let added = changes().flat_map(|op| &new[op.new_range()]);
        let is_placeholder = |line: &&&str| {
            let dots = ELLIPSES.iter().any(|dots| line.contains(dots));
            let starts_an_aside =
                |word: &str| ASIDE_MARKS.iter().any(|mark| word.starts_with(mark));
            let aside = dots || line.split(' ').any(starts_an_aside);
            let bare_dots = dots && !line.contains(char::is_alphanumeric);
            // A line of plain prose counts only if it replaces a much longer text.
            let suspect = || says_so(line) && (aside || removed > 3 * line.len());
            removed > 0
                && line.len() <= LONGEST_PLACEHOLDER
                && !known.contains(*line)
                && ((bare_dots && removed > line.len()) || suspect())
        };
        added.into_iter().find(is_placeholder).map(|line| (*line).to_owned())
    })
}

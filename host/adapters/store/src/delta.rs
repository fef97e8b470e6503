//! The text of a tab's version, stored as a snapshot or as a delta against the previous version.

use serde::{Deserialize, Serialize};

/// The most deltas between snapshots, which bounds the work of reading a version.
const LONGEST_CHAIN: u32 = 200;
const STEP_OVERHEAD_BYTES: usize = 16;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Body {
    Snapshot(String),
    /// `depth` counts the deltas since the last snapshot, this one included.
    Delta {
        depth: u32,
        steps: Vec<Step>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Step {
    /// Copies a byte range of the previous version.
    Copy(usize, usize),
    Insert(String),
}

impl Body {
    /// Encodes `new`, given the previous text and that text's delta depth.
    pub fn after(old: &str, depth: u32, new: &str) -> Self {
        if depth >= LONGEST_CHAIN {
            return Self::Snapshot(new.to_owned());
        }
        let (mut steps, mut size, mut done) = (Vec::new(), 0, 0);
        for edit in cas_text::edits(old, new) {
            size += edit.new.len() + STEP_OVERHEAD_BYTES;
            steps.push(Step::Copy(done, edit.old.start));
            steps.push(Step::Insert(new[edit.new].to_owned()));
            done = edit.old.end;
        }
        steps.push(Step::Copy(done, old.len()));
        if size < new.len() / 2 {
            Self::Delta { depth: depth + 1, steps }
        } else {
            Self::Snapshot(new.to_owned())
        }
    }

    /// Returns the text and depth at the end of a chain from a snapshot, or `None` if damaged.
    pub fn replay(chain: &[Self]) -> Option<(String, u32)> {
        let (Self::Snapshot(first), deltas) = chain.split_first()? else { return None };
        // Track slices and their offsets, and join them only once, at the end.
        let (mut slices, mut depth) = (vec![(0, first.as_str())], 0);
        for delta in deltas {
            depth += 1;
            let Self::Delta { depth: own, steps } = delta else { return None };
            let (mut next, mut length) = (Vec::new(), 0);
            for step in steps {
                let texts = match step {
                    Step::Copy(start, end) => cut(&slices, *start, *end)?,
                    Step::Insert(text) => vec![text.as_str()],
                };
                for text in texts.into_iter().filter(|text| !text.is_empty()) {
                    next.push((length, text));
                    length += text.len();
                }
                // No valid version is longer, and each damaged delta could double the length.
                (length <= cas_api::MAX_TEXT_BYTES).then_some(())?;
            }
            slices = (*own == depth).then_some(next)?;
        }
        Some((slices.into_iter().map(|(_, text)| text).collect(), depth))
    }
}

fn cut<'t>(slices: &[(usize, &'t str)], mut start: usize, end: usize) -> Option<Vec<&'t str>> {
    let first = slices.partition_point(|(at, text)| at + text.len() <= start);
    let (mut slices, mut texts) = (slices[first..].iter(), Vec::new());
    while start < end {
        let (at, text) = slices.next()?;
        texts.push(text.get(start - at..text.len().min(end - at))?);
        start = at + text.len();
    }
    Some(texts)
}

//! A version's text, stored whole or as a change to the version before it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use similar::{DiffTag, TextDiff};

/// Bounds the work of reading a version.
const LONGEST_CHAIN: u32 = 200;
/// Past this the diff is coarser, and still correct.
const DIFF_TIME: Duration = Duration::from_millis(100);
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
    /// A range of bytes of the version before.
    Copy(usize, usize),
    Insert(String),
}

impl Body {
    /// The body for `new`, given the text before it and that text's depth.
    pub fn after(old: &str, depth: u32, new: &str) -> Self {
        if depth >= LONGEST_CHAIN {
            return Self::Snapshot(new.to_owned());
        }
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
        let (mut steps, mut size, mut old_at, mut new_at) = (Vec::new(), 0, 0, 0);
        for op in diff.ops() {
            let old_bytes: usize =
                op.old_range().filter_map(|n| diff.old_slice(n)).map(str::len).sum();
            let new_bytes: usize =
                op.new_range().filter_map(|n| diff.new_slice(n)).map(str::len).sum();
            if op.tag() == DiffTag::Equal {
                steps.push(Step::Copy(old_at, old_at + old_bytes));
            } else if new_bytes > 0 {
                steps.push(Step::Insert(new[new_at..new_at + new_bytes].to_owned()));
                size += new_bytes;
            }
            size += STEP_OVERHEAD_BYTES;
            (old_at, new_at) = (old_at + old_bytes, new_at + new_bytes);
        }
        if size < new.len() / 2 {
            Self::Delta { depth: depth + 1, steps }
        } else {
            Self::Snapshot(new.to_owned())
        }
    }

    /// The text of the last body in a chain that starts with a snapshot; `None` if it is damaged.
    pub fn replay(chain: impl IntoIterator<Item = Self>) -> Option<(String, u32)> {
        let mut state = None;
        for body in chain {
            state = Some(match body {
                Self::Snapshot(text) => (text, 0),
                Self::Delta { depth, steps } => {
                    let (old, _): (String, _) = state.filter(|(_, before)| before + 1 == depth)?;
                    let mut text = String::with_capacity(old.len());
                    for step in &steps {
                        text += match step {
                            Step::Copy(start, end) => old.get(*start..*end)?,
                            Step::Insert(piece) => piece,
                        };
                    }
                    (text, depth)
                }
            });
        }
        state
    }
}

//! The difference between two texts, as a front end shows it.

use std::ops::Range;

use serde::Serialize;

/// A run of changed lines.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hunk {
    /// The bytes that it covers in the older text.
    pub old: Range<usize>,
    pub new: Range<usize>,
    /// Its first line in the newer text, from 0.
    pub line: usize,
    /// The unchanged lines around it. No two hunks have the same one.
    pub before: String,
    pub after: String,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Piece {
    pub change: Change,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Kept,
    Removed,
    Added,
}

impl Hunk {
    /// Returns the older text if `change` is `Added`, and the newer text if it is `Removed`.
    pub fn without(&self, change: Change) -> String {
        self.pieces.iter().filter(|piece| piece.change != change).map(|it| &*it.text).collect()
    }
}

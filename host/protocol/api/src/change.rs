//! The difference between two texts, as a front end shows it.

use std::ops::Range;

use serde::Serialize;

/// A run of changed lines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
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

/// A change to one text file that waits for the user's approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Proposal {
    /// The file's path from the top of the project.
    pub name: String,
    /// The file's whole text after the change.
    pub text: String,
    pub hunks: Vec<Hunk>,
}

impl Proposal {
    /// Returns the text without the hunks whose index `is_rejected`.
    pub fn text_without(&self, is_rejected: impl Fn(usize) -> bool) -> String {
        let mut text = self.text.clone();
        for (_, hunk) in self.hunks.iter().enumerate().rev().filter(|(at, _)| is_rejected(*at)) {
            text.replace_range(hunk.new.clone(), &hunk.without(Change::Added));
        }
        text
    }
}

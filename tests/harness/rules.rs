//! The sentences by which a user learns that a rule of the contracts was broken.

use super::Ran;

/// Each rule's code, and a part of each sentence that reports it and no other rule.
const SENTENCES: &[(&str, &[&str])] = &[
    ("code-only", &["is not the whole code", "a command and not the code", "words and no code"]),
    ("file-unchanged", &["has text that this tab has not seen", "the same lines were changed in"]),
    ("has-list-item", &["the reply has no list item"]),
    ("is-text", &["is binary: it has a NUL byte"]),
    ("no-elision", &["in place of existing text"]),
    ("no-mask", &["a mask in place of a credential"]),
    ("not-empty", &["the reply is empty", "the text is empty"]),
    ("not-refused", &["the model did not do it"]),
    ("one-block", &["it is unclear where the fence", "the reply has several code blocks"]),
    ("two-sources", &["it takes two open tabs or more"]),
    ("valid-title", &["characters of plain text on one line"]),
    ("whole-text", &["and you did not ask for less"]),
];

impl Ran {
    /// Asserts that the command failed, and reported the breach of `rule` in a sentence.
    #[track_caller]
    pub fn breaks(self, rule: &str) -> Self {
        let (_, sentences) = SENTENCES.iter().find(|(code, _)| *code == rule).unwrap();
        assert!(sentences.iter().any(|it| self.stderr.contains(it)), "not {rule}: {self:#?}");
        self.exits(1)
    }

    /// Asserts that a `-p --json` command failed with this code.
    #[track_caller]
    pub fn fails_with(self, code: &str) -> Self {
        assert_eq!(self.events("failed")[0]["code"], code, "{self:#?}");
        self.exits(1)
    }
}

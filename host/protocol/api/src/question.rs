//! A question for the user, and the reading of what they type in answer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::narrow;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub id: u64,
    pub text: String,
    /// None for yes or no, where choice 0 is yes.
    pub options: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// What the user may type, as [`plain_words`] gives it, and the choice that it stands for.
    pub answers: BTreeMap<String, usize>,
    /// What the user may type for a plain no.
    pub refusals: Vec<String>,
}

/// What a question asks the user to approve. Its first option is yes, once. Each further one is a
/// yes from now on, and says what it covers. A no may give a reason, which goes to the model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub call: String,
    /// The exact command, arguments or diff.
    pub shown: String,
    pub is_diff: bool,
}

impl Approval {
    /// The letter that stands for each option.
    pub const KEYS: [&str; 3] = ["y", "a", "w"];
}

/// What typed words mean for a question.
#[derive(Debug, PartialEq, Eq)]
pub enum Reply {
    Choice(usize),
    /// At an approval it may have a reason.
    No(Option<String>),
    /// The words are no answer to it.
    Unrelated,
}

/// In lower case, with one space in place of each run of characters other than letters and digits.
pub fn plain_words(text: &str) -> String {
    let text = narrow(text).to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

impl Question {
    /// How an approval is answered, in every front end that has a keyboard.
    pub fn keys(&self) -> String {
        let further = Approval::KEYS.iter().zip(&self.options).skip(1);
        let further: String = further.map(|(key, words)| format!("{key} {words} · ")).collect();
        format!("y once · {further}n no, or say why not")
    }

    pub fn read(&self, typed: &str) -> Reply {
        let (typed, words) = (typed.trim(), plain_words(typed));
        // "Sure?" asks back, and agrees to nothing.
        let choice = self.answers.get(&words).filter(|_| !typed.ends_with(['?', '？']));
        match choice {
            _ if typed.is_empty() || typed.starts_with('/') => Reply::Unrelated,
            Some(&choice) => Reply::Choice(choice),
            None if self.refusals.contains(&words) => Reply::No(None),
            None if self.approval.is_some() => Reply::No(Some(typed.to_owned())),
            None => Reply::Unrelated,
        }
    }
}

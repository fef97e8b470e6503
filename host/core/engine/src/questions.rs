//! Puts questions together, with all that the user may type in answer to each.

use std::collections::BTreeMap;

use cas_api::{Approval, Question, plain_words};

use crate::YesNoWords;

fn question(
    usual: &YesNoWords,
    text: String,
    options: Vec<String>,
    yes: Option<usize>,
) -> Question {
    let yes_words = usual.yes.iter().map(String::as_str).chain(["yes"]);
    let answers = yes_words.filter_map(|words| Some((words.to_owned(), yes?))).collect();
    let refusals = usual.no.iter().cloned().chain(["no".into()]).collect();
    Question { text, options, answers, refusals, ..Question::default() }
}

pub fn yes_or_no(usual: &YesNoWords, text: String) -> Question {
    question(usual, text, Vec::new(), Some(0))
}

/// An option is chosen by its number, its words or its first word. `yes` is the one that a plain yes
/// stands for, if any does.
pub fn choice(
    usual: &YesNoWords,
    text: String,
    options: Vec<String>,
    yes: Option<usize>,
) -> Question {
    let mut named = BTreeMap::<_, Vec<usize>>::new();
    for (at, words) in options.iter().map(|option| plain_words(option)).enumerate() {
        let first = words.split_once(' ').map(|(first, _)| first.to_owned());
        for name in first.into_iter().chain([words]).filter(|name| !name.is_empty()) {
            named.entry(name).or_default().push(at);
        }
    }
    let numbers = (0..options.len()).map(|at| ((at + 1).to_string(), at));
    let unique =
        named.into_iter().filter(|(_, all)| all.len() == 1).map(|(name, all)| (name, all[0]));
    let mut question = question(usual, text, options, yes);
    question.answers.extend(unique.chain(numbers));
    question
}

/// `lasting` has the words for each way to say yes from now on.
pub fn approval(
    usual: &YesNoWords,
    text: String,
    lasting: Vec<String>,
    approval: Approval,
) -> Question {
    let options: Vec<_> = ["yes".to_owned()].into_iter().chain(lasting).collect();
    // Where there is no lasting yes, "always" is a yes for this once.
    let always = options.len().min(2) - 1;
    let keys = Approval::KEYS.into_iter().zip(0..options.len());
    let keys: Vec<_> = [("a", always), ("always", always)].into_iter().chain(keys).collect();
    let mut question = question(usual, text, options, Some(0));
    question.answers.extend(keys.into_iter().map(|(key, at)| (key.to_owned(), at)));
    Question { approval: Some(approval), ..question }
}

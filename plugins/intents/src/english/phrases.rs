//! The noun phrases that may name a tab.

use cas_sdk::intent::Target;

use super::{
    sentence::{Word, after_any, noun_phrase},
    vocabulary::{DEFINITE, PRONOUNS, TAB_NOUNS, Words, generic_kind, kind_of, words},
};
use crate::names::{name, selected_tab};

const FILLER: &Words = &words(
    "please pls plz now again thanks thx ty current currently active selected open file whole \
     entire quick quickly too already then bro dude lol rn thing damn bloody once",
);
const FILLER_PHRASES: &[&str] = &[
    "that one more time",
    "this one more time",
    "this one",
    "that one",
    "for me",
    "for us",
    "for now",
    "once more",
    "one more time",
    "right now",
    "right away",
    "thank you",
    "real quick",
    "if you can",
    "if you don't mind",
    "as is",
    "as it is",
    "one last time",
    "when you can",
    "when you get a chance",
];

/// Takes one word or phrase off an object, every word of which is filler or has to match a tab.
pub fn read_strictly<'w, 'a>(words: &'w [Word<'a>], target: &mut Target) -> &'w [Word<'a>] {
    if let Some(rest) = after_any(words, FILLER_PHRASES) {
        return rest;
    }
    let [word, rest @ ..] = words else { return words };
    if let Some(kind) = generic_kind(&word.lower) {
        target.kind = Some(kind.into());
        // In "the Python script" it is a word of the title too.
        target.hints.extend((!target.required.is_empty()).then(|| name(&word.lower)));
    } else if !(word.is(FILLER) || word.is(TAB_NOUNS) || word.is(DEFINITE) || word.is(PRONOUNS)) {
        target.required.push(name(&word.lower));
    }
    rest
}

pub fn strictly(mut words: &[Word]) -> Target {
    let mut target = selected_tab();
    while !words.is_empty() {
        words = read_strictly(words, &mut target);
    }
    target
}

/// The phrase that starts here, if it is definite or a name: "the plan", "@notes", "main.py".
pub fn definite_at<'w, 'a>(words: &'w [Word<'a>]) -> Option<(&'w [Word<'a>], &'w [Word<'a>])> {
    match words {
        [first, rest @ ..] if first.is(DEFINITE) => Some(noun_phrase(rest)),
        [first, ..] if first.lower.starts_with('@') || first.lower.contains('.') => {
            Some(words.split_at(1))
        }
        _ => None,
    }
}

/// "the project name" is no hint at a tab called "Project Plan": only the head noun counts, and an
/// owner as in "the plan's name". After "script" and its like, the words before it do.
pub fn add_hints(phrase: &[Word], target: &mut Target) {
    for (at, word) in phrase.iter().enumerate() {
        let noun = word.lower.trim_end_matches("'s");
        if phrase.get(at + 1).is_some_and(|next| next.is("comprehension block")) {
            continue;
        }
        let generic = generic_kind(noun);
        if generic.is_some() || kind_of(noun).is_some() {
            target.hints.extend(phrase[..at].iter().map(|word| name(&word.lower)));
        }
        match generic {
            Some(kind) => target.kind = Some(kind.into()),
            None if at + 1 == phrase.len() || noun != word.lower || kind_of(noun).is_some() => {
                target.hints.push(name(noun))
            }
            None => {}
        }
    }
}

/// Returns a target for each definite phrase with a noun that tabs go by.
pub fn mentions(words: &[Word]) -> Vec<Target> {
    let mention = |at: usize| {
        let phrase = definite_at(&words[at..])?.0;
        let head =
            phrase.iter().rposition(|it| kind_of(it.lower.trim_end_matches("'s")).is_some())?;
        let mut target = selected_tab();
        add_hints(&phrase[..=head], &mut target);
        let noun = phrase[head].lower.trim_end_matches("'s");
        target.required.extend(generic_kind(noun).is_none().then(|| name(noun)));
        Some(target)
    };
    (0..words.len()).filter_map(mention).collect()
}

//! Requests to change a tab that is open.

use cas_sdk::intent::{Proposal, Target};

use crate::{
    command::TAB_NOUNS,
    proposal, selected_tab,
    sentence::{Clause, Word, after_any, noun_phrase},
    vocabulary::{DEFINITE, PRONOUNS, generic_kind, kind_of},
};

/// Verbs that mean an edit whatever their object is.
const VERBS: &str = "add append prepend insert change edit update fix rewrite shorten lengthen \
    expand extend remove delete replace rename refactor reorder simplify improve polish proofread \
    reformat reword rephrase revise modify adjust tweak swap optimize optimise trim condense \
    uncheck untick capitalize capitalise alphabetize alphabetise";
/// Verbs that mean one only when they point at something: "translate it", not "translate hello".
const POINTING_VERBS: &str = "make translate convert sort set put use move turn drop mark correct \
    format increase decrease reduce split handle include tidy clean comment indent wrap finish \
    print return";
const PHRASAL_VERBS: &[&str] = &["check off", "cross off", "cross out", "tick off", "get rid of"];
const POINTERS: &str = "it its everything instead all each every";
/// Writing one of these adds to a text and does not start one.
const PARTS: &str = "section intro introduction conclusion heading ending docstring docstrings \
    comments";
/// After one of these, the first word was a noun or part of an idiom: "change of plans", "move on".
const NO_OBJECT: &str = "of or and on is was worked works failed me us";
/// Things of the conversation or the workbench, which no tab holds.
const NOT_CONTENT: &str = "answer explanation reply response topic subject model provider simply";
/// After these the message describes the change and no longer says where it goes.
const SUBORDINATE: &str = "that which so because when if saying about";

pub fn propose(clause: &Clause, before: &[Clause]) -> Option<Proposal> {
    let (verb, object) = clause.words.split_first()?;
    let points = |word: &Word| word.is(DEFINITE) || word.is(POINTERS);
    let is_edit = match object {
        _ if after_any(&clause.words, PHRASAL_VERBS).is_some() => true,
        [] => verb.is("fix proofread refactor shorten simplify polish"),
        [first, ..] if first.is(NO_OBJECT) => false,
        _ if is_not_content(verb, object) => false,
        [first, ..] if first.typed.starts_with(['"', '“']) => {
            verb.is("replace rename change add remove delete")
        }
        // "add 2 and 2" is arithmetic.
        _ if verb.is("add") && object.iter().all(is_arithmetic) => false,
        _ if verb.is(VERBS) => true,
        [first, ..] if verb.is("make") => points(first) || first.is("sure"),
        [first, ..] if verb.is("write draft") => {
            first.is(PRONOUNS) || noun_phrase(object).0.last().is_some_and(|noun| noun.is(PARTS))
        }
        // In "convert this: 70F" the pronoun points ahead, and not at a tab.
        _ => {
            verb.is(POINTING_VERBS)
                && object.iter().any(points)
                && !(clause.introduces && object[0].is("this these"))
        }
    };
    is_edit.then(|| {
        let mut target = selected_tab();
        before.iter().for_each(|earlier| add_hints(&earlier.words, &mut target));
        add_hints(object, &mut target);
        proposal("edit", target)
    })
}

/// "simplify your answer", "rename the tab", "delete the shopping list"
fn is_not_content(verb: &Word, object: &[Word]) -> bool {
    let (phrase, rest) = noun_phrase(object);
    let Some(head) = phrase.last() else { return false };
    let is_whole_tab = head.is(PRONOUNS)
        || generic_kind(&head.lower).is_some()
        || kind_of(&head.lower) == Some("document");
    (head.is(NOT_CONTENT)
        && !phrase[0].is("a an")
        && !rest.first().is_some_and(|word| word.is("in of")))
        || (verb.is("rename delete remove") && head.is(TAB_NOUNS))
        || (verb.is("delete remove") && rest.is_empty() && is_whole_tab)
}

fn is_arithmetic(word: &Word) -> bool {
    word.is("and to plus up together") || word.lower.parse::<f64>().is_ok()
}

/// The definite noun phrases of the main clause, and file names.
pub fn add_hints(words: &[Word], target: &mut Target) {
    for (at, word) in words.iter().enumerate() {
        let next = words.get(at + 1);
        // "to close the file" gives a purpose, where "to the list" gives a place.
        let purpose = word.is("to") && next.is_some_and(|next| !next.is(DEFINITE));
        if word.lower.contains('.') {
            target.hints.push(word.lower.clone());
        }
        if at > 0 && (word.is(SUBORDINATE) || (purpose && words.len() > at + 2)) {
            return;
        }
        if word.is(DEFINITE) {
            let (phrase, rest) = noun_phrase(&words[at + 1..]);
            // "sort the list before printing it" speaks of what a program does.
            if !rest.first().is_some_and(|word| word.is("before after when if")) {
                add_phrase(phrase, target);
            }
        }
    }
}

/// "the project name" is no hint at a tab called "Project Plan": only the head noun counts, and an
/// owner as in "the plan's name". After "script" and its like, the words before it do.
fn add_phrase(phrase: &[Word], target: &mut Target) {
    for (at, word) in phrase.iter().enumerate() {
        let noun = word.lower.trim_end_matches("'s");
        if phrase.get(at + 1).is_some_and(|next| next.is("comprehension block")) {
            continue;
        }
        if let Some(kind) = generic_kind(noun) {
            target.kind = Some(kind.into());
            target.hints.extend(phrase[..at].iter().map(|word| word.lower.clone()));
        } else if at + 1 == phrase.len() || noun != word.lower || kind_of(noun).is_some() {
            target.hints.push(noun.to_owned());
        }
    }
}

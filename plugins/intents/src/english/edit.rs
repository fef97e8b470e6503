//! Requests to change a tab that is open.

use cas_sdk::intent::Proposal;

use super::{
    create::WANTING,
    phrases::{add_hints, definite_at, mentions},
    sentence::{Clause, Word, after_any, has_own_verb, noun_phrase},
    vocabulary::{
        ARTICLES, DEFINITE, PARTS, PRONOUNS, SUBORDINATE, TAB_NOUNS, Words, counts, generic_kind,
        kind_of, words,
    },
};
use crate::{names::selected_tab, proposal};

/// Verbs that mean an edit whatever their object is.
const VERBS: &Words = &words(
    "add append prepend insert change edit update fix rewrite shorten lengthen expand extend remove \
     delete replace rename refactor reorder simplify improve polish proofread reformat reword \
     rephrase revise modify adjust tweak swap optimize optimise trim condense uncheck untick \
     capitalize capitalise alphabetize alphabetise tighten restructure reorganize reorganise \
     rework amend dedupe deduplicate uncomment",
);
/// Verbs that mean one only when they point at something: "translate it", not "translate hello".
const POINTING_VERBS: &Words = &words(
    "translate convert sort set put use move turn drop mark correct format increase decrease reduce \
     split handle include tidy clean comment indent wrap finish print return patch repair",
);
/// Verbs that mean one only when a tab or a part of one is named.
const NAMING_VERBS: &Words = &words(
    "cut merge combine bump raise lower soften strengthen group bold highlight number switch copy \
     stick throw toss take strike scratch mention flesh speed tone beef punch break extract tick \
     prioritize prioritise clear push nuke yeet ditch kill lose slap have give let port debug fill loosen tack chuck plonk pop dry spice liven smooth shuffle sprinkle slim shrink pad strip wipe erase toggle jot",
);
const REWORDING: &str = "rewrite rephrase reword proofread polish simplify shorten improve";
const ADDING: &str = "add append prepend insert copy move put stick throw toss include mention tack chuck plonk pop slap jot";
const TICKING: &[&str] = &["check off", "cross off", "cross out", "tick off", "uncheck", "untick"];
const IDIOMS: &[&str] = &[
    "add to that",
    "add insult",
    "add fuel",
    "cut to the",
    "take it easy",
    "drop it",
    "wrap it up",
];
const POINTERS: &Words = &words("it its everything instead all each every");
/// Writing one of these adds to a text and does not start one.
const ADDITIONS: &str =
    "section intro introduction conclusion heading ending docstring docstrings comments";
/// After one of these, the first word was a noun or part of an idiom: "change of plans", "move on".
const NO_OBJECT: &Words =
    &words("of or and on is was worked works failed me us yourself over along sort");
/// Things of the conversation, the workbench or the world, which no tab holds.
const NOT_CONTENT: &Words = &words(
    "answer explanation reply response topic subject model provider simply mind life day mood \
     theme settings brain",
);

pub fn propose(clause: &Clause, before: &[Clause], later: &[Clause]) -> Option<Proposal> {
    // "in the proposal change the date"
    let lead = definite_at(clause.words.get(1..)?).filter(|_| clause.starts_with("in on for"));
    let start = lead.and_then(|_| clause.words.iter().position(|it| it.is(VERBS) || it.is("make")));
    let (lead, words) = clause.words.split_at(start.unwrap_or(0));
    let asks_how = later.first().is_some_and(|next| next.starts_with("how"));
    let is_about_text = before.iter().any(|earlier| earlier.words.iter().any(is_text_noun));
    // In "a linked list in C, write it for me" the pronoun stands for what was just described.
    let is_described = !is_about_text
        && clause.starts_with("write draft")
        && words.get(1).is_some_and(|it| it.is(PRONOUNS))
        && !before.iter().all(Clause::is_courtesy);
    let is_wanted = is_edit(words, clause.introduces, is_about_text) || is_a_wish(words);
    if !is_wanted || asks_how || is_described {
        return None;
    }
    let mut proposal = proposal("edit", selected_tab());
    before.iter().for_each(|earlier| aim(&earlier.words, false, &mut proposal));
    aim(lead, false, &mut proposal);
    aim(&words[1..], words[0].is(ADDING), &mut proposal);
    let is_ticking = after_any(words, TICKING).is_some()
        || (words[0].is("mark")
            && words.iter().any(|it| it.is("done complete completed finished")));
    let is_prose = (0..words.len())
        .filter_map(|at| definite_at(&words[at..])?.0.last())
        .any(|head| head.is("intro introduction conclusion paragraph abstract chapter"));
    let kind = if is_ticking { Some("list") } else { is_prose.then_some("document") };
    proposal.target.kind = proposal.target.kind.or(kind.map(Into::into));
    Some(proposal)
}

/// "I'd like the proposal to be shorter"
fn is_a_wish(words: &[Word]) -> bool {
    // "the proposal needs a section on risks"
    if let [the, text, needs, lack @ ..] = words
        && the.is(DEFINITE)
        && kind_of(&text.lower).is_some()
        && needs.is("needs")
    {
        return noun_phrase(lack).0.last().is_some_and(|part| counts(PARTS, &part.lower));
    }
    let wanted = after_any(words, WANTING).and_then(definite_at);
    wanted.is_some_and(|(phrase, rest)| {
        let changed =
            |word: &Word| word.is("shorter longer sorted rewritten translated shortened updated");
        phrase.iter().any(is_text_noun)
            && (after_any(
                rest,
                &[
                    "to be",
                    "to say",
                    "to include",
                    "to mention",
                    "to sound",
                    "to print",
                    "to handle",
                    "to also",
                ],
            )
            .is_some()
                || phrase.last().is_some_and(changed)
                || (phrase.last().and_then(|it| generic_kind(&it.lower)) == Some("code")
                    && matches!(rest, [to, verb, _, ..] if to.is("to") && !verb.is("work run finish"))))
    })
}

/// If an earlier clause `is_about_text`, "it" stands for that.
fn is_edit(words: &[Word], introduces: bool, is_about_text: bool) -> bool {
    let Some((verb, object)) = words.split_first() else { return false };
    let points =
        |word: &Word| word.is(DEFINITE) || word.is(POINTERS) || word.lower.starts_with('@');
    let names_text = || {
        let phrases = (0..object.len()).filter_map(|at| definite_at(&object[at..]));
        phrases.flat_map(|(phrase, _)| phrase).any(is_text_noun)
            || (is_about_text && object.first().is_some_and(|it| it.is("it them")))
            || object
                .windows(2)
                .any(|it| counts(PARTS, &it[0].lower) && it[1].lower.parse::<u32>().is_ok())
    };
    match object {
        _ if after_any(words, TICKING).is_some() => true,
        [] => verb.is("fix proofread refactor shorten simplify polish"),
        [first, ..] if first.is(NO_OBJECT) => false,
        _ if has_own_verb(object)
            || after_any(words, IDIOMS).is_some()
            || is_not_content(verb, object) =>
        {
            false
        }
        _ if after_any(words, &["get rid of"]).is_some() => true,
        [first, ..] if first.typed.starts_with('"') => {
            verb.is("replace rename change swap add remove delete")
                || (verb.is(ADDING) && names_text())
        }
        // "add 2 and 2" is arithmetic.
        _ if verb.is("add") && object.iter().all(is_arithmetic) => false,
        // In "rewrite this sentence: …" the text comes with the message.
        [first, ..] if introduces && first.is("this these") && verb.is(REWORDING) => false,
        // "remove stains from a shirt"
        _ if verb.is("remove delete")
            && object.windows(2).any(|it| it[0].is("from") && it[1].is("a an")) =>
        {
            names_text() || object.iter().any(points)
        }
        _ if verb.is(VERBS) => true,
        [first, rest @ ..] if verb.is("make") => {
            let is_idiom =
                after_any(rest, &["make sense", "happen", "stop", "rain", "so", "quick"]).is_some();
            (points(first) && !is_idiom) || (first.is("sure") && names_text())
        }
        [first, ..] if verb.is("write draft") => {
            (first.is(PRONOUNS) && !object.iter().any(|it| it.is("down off")))
                || noun_phrase(object).0.last().is_some_and(|noun| noun.is(ADDITIONS))
        }
        [first, ..] if verb.is("have give let") => {
            first.is("the this each every")
                && object.get(1).is_some_and(is_text_noun)
                && object.len() > 3
        }
        [first, ..] if verb.is(NAMING_VERBS) => {
            (!first.is(ARTICLES) || verb.is(ADDING))
                && names_text()
                && !object.iter().any(|it| it.is("look"))
        }
        [_, tail @ ..] if verb.is("check cross") => {
            tail.iter().any(|it| it.is("off")) && names_text()
        }
        _ if verb.is("mark") && object.iter().any(|it| it.is("as")) => true,
        // In "convert this: 70F" the pronoun points ahead, and not at a tab.
        _ => {
            let points_ahead = introduces && object[0].is("this these");
            let is_split = verb.is("split") && object.iter().any(is_text_noun);
            verb.is(POINTING_VERBS)
                && (names_text() || is_split || (object.iter().any(points) && !points_ahead))
        }
    }
}

fn is_text_noun(word: &Word) -> bool {
    let noun = word.lower.trim_end_matches("'s");
    kind_of(noun).is_some() || counts(PARTS, noun) || noun.starts_with('@')
}

/// "simplify your answer", "fix my sleep", "rename the tab", "delete the shopping list"
fn is_not_content(verb: &Word, object: &[Word]) -> bool {
    let (phrase, rest) = noun_phrase(object);
    let Some(head) = phrase.last() else { return false };
    let is_whole_tab = head.is(PRONOUNS)
        || generic_kind(&head.lower).is_some()
        || kind_of(&head.lower) == Some("document");
    let is_located = rest.first().is_some_and(|word| word.is("in of"));
    (head.is(NOT_CONTENT) && !phrase[0].is("a an") && !is_located)
        || (phrase[0].is("my your") && !object.iter().any(is_text_noun))
        || (verb.is("rename delete remove") && head.is(TAB_NOUNS) && !is_located)
        || (verb.is("delete remove") && rest.is_empty() && is_whole_tab)
}

fn is_arithmetic(word: &Word) -> bool {
    word.is("and to plus up together") || word.lower.starts_with(|c: char| c.is_ascii_digit())
}

/// The phrases of the main clause hint at the target, but for those that name a source.
fn aim(words: &[Word], adds: bool, proposal: &mut Proposal) {
    let mut is_source = false;
    for (at, word) in words.iter().enumerate() {
        let rest = &words[at..];
        // "to close the file" gives a purpose, where "to the list" gives a place.
        let has_purpose = word.is("to")
            && rest.len() > 2
            && definite_at(&rest[1..]).is_none()
            && !rest[1..].iter().take(2).any(is_text_noun);
        if at > 0 && (word.is(SUBORDINATE) || has_purpose) {
            proposal.others.extend(mentions(rest));
            return;
        }
        if word.is("to into onto in") {
            is_source = at > 0 && words[at - 1].is("according");
            if !is_source
                && let Some(bare) = Some(noun_phrase(&rest[1..]).0).filter(|it| {
                    adds && !it.first().is_some_and(|it| it.is(DEFINITE) || it.is(ARTICLES))
                })
            {
                add_hints(bare, &mut proposal.target);
            }
        }
        is_source |= word.is("using based per with")
            || (at > 0 && word.is("like"))
            || (adds && word.is("from"));
        let follows_a_link =
            at.checked_sub(1).is_none_or(|last| words[last].is("in of from on each every"));
        let is_bare = follows_a_link
            && !(adds && at == 0)
            && kind_of(word.lower.trim_end_matches("'s")).is_some();
        match definite_at(rest) {
            Some((phrase, _)) if is_source => {
                proposal.others.extend(mentions(&rest[..rest.len().min(phrase.len() + 1)]))
            }
            // "sort the list before printing it" speaks of what a program does.
            Some((_, [next, ..])) if next.is("before after when if") => {}
            Some((phrase, _)) => add_hints(phrase, &mut proposal.target),
            // People in a hurry drop the article: "shorten proposal".
            None if is_bare && !is_source => add_hints(&rest[..1], &mut proposal.target),
            None => {}
        }
    }
}

//! Run, close, undo and redo. Every word of such a clause must be accounted for: it is filler, or
//! it has to match a tab. That is what keeps "close the Berlin office" from closing anything.

use cas_sdk::intent::{Proposal, RunOptions};

use super::{
    phrases::{definite_at, read_strictly},
    sentence::{Clause, REPORTING, Word, after, after_any, noun_phrase},
    vocabulary::{BOUNDARIES, DEFINITE, PRONOUNS, TAB_NOUNS, Words, generic_kind, kind_of, words},
};
use crate::{message::Message, names::selected_tab, proposal};

const CHANGES: &Words =
    &words("change changes edit edits version revision step draft was before had did modification");
const HISTORY_FILLER: &Words = &words(
    "last latest previous prior earlier old older most recent to in on of back what whatever you u \
     just made me one a and how way we i state",
);
const NETWORK: &str = "network networking internet net";
/// A remark with one of these puts the action off.
const DEFERRING: &Words =
    &words("later tomorrow tonight first yet until unless if when once after myself");

pub fn propose(
    clause: &Clause,
    before: &[Clause],
    later: &[Clause],
    message: &Message,
) -> Option<Proposal> {
    let (action, object) = verb(&clause.words)?;
    let is_bare_close = action == "close" && object.is_empty();
    let lets_it_stand = |next: &Clause| next.is_courtesy() || (is_remark(next) && !is_bare_close);
    if (clause.wish && object.is_empty()) || !later.iter().all(lets_it_stand) {
        return None;
    }
    let mut proposal = proposal(action, selected_tab());
    read_object(object, &mut proposal, message);
    let has_input = proposal.run.arguments.is_some() || proposal.run.input.is_some();
    // "run this: rm -rf build" is not about a tab.
    if !message.material.is_empty() && !has_input && (clause.introduces || action != "undo") {
        return None;
    }
    for earlier in before.iter().rev().filter(|earlier| !earlier.is_courtesy() && !earlier.retracts)
    {
        let words = &earlier.words[..];
        let definite =
            (0..words.len()).find_map(|at| definite_at(&words[at..]).filter(|it| !it.0.is_empty()));
        let noun = words.iter().rposition(|it| kind_of(&it.lower).is_some());
        // "the door is open, close it": an earlier clause may have said what "it" is.
        let subject = match (definite, noun) {
            (Some((phrase, _)), _) => {
                &phrase[..phrase
                    .iter()
                    .rposition(|it| kind_of(&it.lower).is_some())
                    .map_or(phrase.len(), |at| at + 1)]
            }
            (None, Some(at)) => &words[at..=at],
            (None, None) => &[],
        };
        // "explain these: run, close, undo"
        if object.is_empty() && !(action == "undo" && is_remark(earlier)) {
            return None;
        }
        if action == "close" && proposal.target == selected_tab() {
            (!subject.is_empty() || is_remark(earlier)).then_some(())?;
            read_object(subject, &mut proposal, message);
        }
    }
    // Only "the budget document" is surely meant for a tab, whether or not there is one.
    let ends_as_a_tab =
        object.last().is_some_and(|it| it.is(TAB_NOUNS) || generic_kind(&it.lower).is_some());
    let is_one_phrase =
        object.first().is_some_and(|it| it.is(DEFINITE)) && noun_phrase(object).1.is_empty();
    proposal.tentative = !(proposal.target.required.is_empty() || (ends_as_a_tab && is_one_phrase));
    Some(proposal)
}

/// A reason, or what the user expects: "I don't need it", "let me see the output".
fn is_remark(clause: &Clause) -> bool {
    let is_statement = clause.starts_with("i i'm im i'd i've we we're it it's its that that's thats this the you no not don't dont want wanna too wrong")
        && !clause.words.iter().any(|word| word.is(DEFERRING) || word.is(REPORTING));
    !clause.objects
        && !clause.asks_or_supposes()
        && (is_statement || is_about_output(&clause.words))
}

fn verb<'w, 'a>(words: &'w [Word<'a>]) -> Option<(&'static str, &'w [Word<'a>])> {
    const VERBS: &[(&str, &[&str])] = &[
        (
            "run",
            &[
                "run",
                "execute",
                "fire it up",
                "fire it off",
                "exec",
                "rerun",
                "re-run",
                "try running",
                "test run",
            ],
        ),
        ("close", &["close out of", "close out", "close down", "close"]),
        ("redo", &["redo"]),
        ("undo", &["undo", "revert", "roll back", "rollback", "ctrl+z", "ctrl-z", "ctrl z"]),
    ];
    let has = |object: &[Word], holds: fn(&Word) -> bool| object.iter().any(holds);
    let (first, rest) = words.split_first()?;
    let sure =
        VERBS.iter().find_map(|(action, phrases)| Some((*action, after_any(words, phrases)?)));
    // These verbs have many other uses, so their object has to say which this is.
    let starts_code = || {
        let verbs = [
            "launch", "start", "fire up", "fire off", "kick off", "try out", "try", "test", "give",
        ];
        let object = after_any(words, &verbs)?;
        let object = match object {
            [object @ .., a, go]
                if first.is("give") && a.is("a another") && go.is("run spin go try whirl") =>
            {
                return Some(object).filter(|it| go.is("run") || has(it, names_code));
            }
            _ if first.is("give") => return None,
            [another, run] if another.is("a another") && run.is("run") => {
                return Some(&object[2..]);
            }
            _ => object,
        };
        Some(object).filter(|it| has(it, names_code))
    };
    let dismisses = || {
        let object = after_any(words, &["dismiss", "shut", "put away"])
            .filter(|it| has(it, |it| kind_of(&it.lower).is_some()));
        let verbs =
            ["delete", "remove", "get rid of", "kill", "dismiss", "shut", "ditch", "hide", "exit"];
        let is_a_tab = |object: &&[Word]| {
            let (phrase, rest) = noun_phrase(object);
            phrase.last().is_some_and(|noun| noun.is(TAB_NOUNS))
                && !rest.iter().any(|it| it.is("in from of"))
        };
        object.or_else(|| after_any(words, &verbs).filter(is_a_tab))
    };
    let goes_back = || {
        let moves = first.is("roll take put change switch bring go set get gimme give")
            && has(rest, |it| it.is("back"));
        let is_plain =
            matches!(rest, [it, _, ..] if it.is(PRONOUNS)) && first.is("roll change put take");
        let restores = first.is("restore reverse cancel discard scrap");
        Some(rest).filter(|_| {
            (moves && is_plain) || ((moves || restores) && has(rest, |it| it.is(CHANGES)))
        })
    };
    sure.or_else(|| Some(("run", starts_code()?)))
        .or_else(|| Some(("close", dismisses()?)))
        .or_else(|| Some(("undo", goes_back()?)))
}

fn names_code(word: &Word) -> bool {
    generic_kind(&word.lower) == Some("code")
}

fn is_about_output(words: &[Word]) -> bool {
    let openings = [
        "show me",
        "show the",
        "tell me",
        "share the",
        "give me the",
        "see what",
        "see if",
        "see the",
        "see how",
        "see whether",
        "let me see",
        "let me know",
        "lemme see",
        "check the output",
        "check if",
        "check that",
        "check it",
        "we can see",
        "i can see",
        "make sure",
        "confirm",
    ];
    after_any(words, &openings).is_some()
}

fn read_object(mut words: &[Word], proposal: &mut Proposal, message: &Message) {
    let (is_run, is_step) = (proposal.action == "run", proposal.action.ends_with("do"));
    while let [word, rest @ ..] = words {
        if is_run && word.is("and to so n") && is_about_output(rest) {
            return;
        }
        words = match network(words).filter(|_| is_run) {
            Some((wanted, rest)) => {
                proposal.run.network |= wanted;
                rest
            }
            None if is_run && let Some(given) = given(words, message) => {
                return proposal.run = RunOptions { network: proposal.run.network, ..given };
            }
            None if is_step && (word.is(HISTORY_FILLER) || word.is(CHANGES)) => rest,
            None if word.lower == proposal.action => rest,
            None => read_strictly(words, &mut proposal.target),
        };
    }
}

/// "with network access", "without the internet"
fn network<'w, 'a>(words: &'w [Word<'a>]) -> Option<(bool, &'w [Word<'a>])> {
    let (wanted, rest) = match after_any(words, &["without", "with no"]) {
        Some(rest) => (false, rest),
        None => (true, after(words, "with")?),
    };
    match after_any(rest, &["access to the", "the"]).unwrap_or(rest) {
        [noun, rest @ ..] if noun.is(NETWORK) => {
            Some((wanted, after_any(rest, &["access", "enabled", "on"]).unwrap_or(rest)))
        }
        _ => None,
    }
}

/// "with arguments a b and input c", "with --verbose", "with this input:". Only what is plainly a
/// value counts without its name, since "with care" is none.
fn given(words: &[Word], message: &Message) -> Option<RunOptions> {
    let words = after_any(
        words,
        &["with the following", "with the", "with this", "with these", "with", "on this"],
    )?;
    let is_input = |word: &Word| word.is("input stdin");
    let (arguments, input) = words.split_at(words.iter().position(is_input).unwrap_or(words.len()));
    let arguments = match arguments {
        [rest @ .., and] if !input.is_empty() && and.is("and") => rest,
        all => all,
    };
    let is_value =
        |word: &Word| word.typed.starts_with(|c: char| c.is_ascii_digit() || "-\"'".contains(c));
    let (is_named, arguments) = match arguments {
        [name, rest @ ..] if name.is("arguments argument args arg parameters parameter") => {
            (true, rest)
        }
        [first, ..] if is_value(first) && !arguments.iter().any(|it| it.is(BOUNDARIES)) => {
            (true, arguments)
        }
        [] => (false, arguments),
        _ => return None,
    };
    let text = |words: &[Word]| match words {
        [] => message.material.to_owned(),
        _ => words.iter().map(|word| word.typed).collect::<Vec<_>>().join(" "),
    };
    let arguments = is_named.then(|| text(arguments));
    let input = input.get(1..).map(|rest| text(rest).trim_matches('"').to_owned());
    Some(RunOptions { arguments, input, network: false }).filter(|it| *it != RunOptions::default())
}

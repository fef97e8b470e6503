//! Run, close, undo and redo. Every word of such a clause must be accounted for: it is filler, or
//! it has to match a tab. That is what keeps "close the Berlin office" from closing anything.

use cas_sdk::intent::Proposal;

use crate::{
    proposal, selected_tab,
    sentence::{Clause, Word, after, after_any, noun_phrase},
    vocabulary::{DEFINITE, PRONOUNS, generic_kind},
};

const FILLER: &str = "please pls now again thanks current active selected file";
const FILLER_PHRASES: &[&str] =
    &["this one", "that one", "for me", "once more", "one more time", "right now", "thank you"];
const HISTORY_FILLER: &str = "last latest previous change changes edit edits version to in on of \
    back what you just did";
pub const TAB_NOUNS: &str = "tab workspace";
const NETWORK: &str = "network networking internet net";

pub fn propose(clause: &Clause, before: &[Clause], later: &[Clause]) -> Option<Proposal> {
    let (action, object) = verb(&clause.words)?;
    let follow_up = |next: &Clause| next.is_courtesy() || is_about_output(&next.words);
    if (clause.wish && object.is_empty()) || !later.iter().all(follow_up) {
        return None;
    }
    let mut proposal = proposal(action, selected_tab());
    // "the door is open, close it": an earlier clause may have said what "it" is.
    for earlier in before.iter().filter(|earlier| !earlier.is_courtesy()) {
        match earlier.words.windows(2).position(|w| w[0].is("done finished") && w[1].is("with")) {
            Some(at) => read_object(&earlier.words[at + 2..], &mut proposal),
            // "explain these: run, close, undo"
            None if object.is_empty() => return None,
            None if action == "close" && object.iter().all(|word| word.is(PRONOUNS)) => {
                return None;
            }
            None => {}
        }
    }
    read_object(object, &mut proposal);
    let names_a_tab =
        proposal.target.kind.is_some() || object.iter().any(|word| word.is(TAB_NOUNS));
    proposal.tentative = !proposal.target.required.is_empty() && !names_a_tab;
    Some(proposal)
}

fn verb<'w, 'a>(words: &'w [Word<'a>]) -> Option<(&'static str, &'w [Word<'a>])> {
    const VERBS: &[(&str, &[&str])] = &[
        ("run", &["run", "execute", "rerun", "re-run", "try running"]),
        ("close", &["close"]),
        ("redo", &["redo"]),
        ("undo", &["undo", "revert", "roll back", "rollback", "roll it back", "roll that back"]),
        ("undo", &["take that back", "change it back", "go back to the previous version"]),
        ("undo", &["restore the previous version"]),
    ];
    // Closing is the way to be rid of a tab that can be taken back.
    let is_a_tab = |object: &&[Word]| object.last().is_some_and(|noun| noun.is(TAB_NOUNS));
    if let Some(object) = after_any(words, &["delete", "remove"]).filter(is_a_tab) {
        return Some(("close", object)).filter(|_| noun_phrase(object).1.is_empty());
    }
    VERBS.iter().find_map(|(action, phrases)| Some((*action, after_any(words, phrases)?)))
}

fn is_about_output(words: &[Word]) -> bool {
    after_any(words, &["show me", "show the", "tell me", "see what", "see if"]).is_some()
}

fn read_object(mut words: &[Word], proposal: &mut Proposal) {
    let action = proposal.action.clone();
    while let [word, rest @ ..] = words {
        if let Some(rest) = after_any(words, FILLER_PHRASES) {
            words = rest;
            continue;
        }
        if action == "run" {
            if word.is("and to") && is_about_output(rest) {
                return;
            }
            if let Some((wanted, rest)) = network(words) {
                proposal.extras = vec![("network".into(), wanted.to_string())];
                words = rest;
                continue;
            }
        }
        if let Some(kind) = generic_kind(&word.lower) {
            proposal.target.kind = Some(kind.into());
        } else if !(word.is(FILLER)
            || word.is(TAB_NOUNS)
            || word.is(DEFINITE)
            || word.is(PRONOUNS)
            || (action.ends_with("do") && word.is(HISTORY_FILLER)))
        {
            proposal.target.required.push(word.lower.clone());
        }
        words = rest;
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

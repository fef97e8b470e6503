//! Requests to merge tabs. As with a close, each thing that is named has to be a tab.

use cas_sdk::intent::{Outline, Proposal};

use super::{
    create::{WANTING, outline_as_named},
    phrases::{mentions, strictly},
    sentence::{Clause, Word, after_any},
    vocabulary::{ARTICLES, DEFINITE, TAB_NOUNS, Words, generic_kind, words},
};
use crate::{names::selected_tab, proposal};

const VERBS: &[&str] = &["merge", "combine", "consolidate", "unify", "join", "concatenate"];
/// These need a "together" or an "into one".
const LOOSE_VERBS: &str = "put bring roll pull fold stitch mash smash smush blend bundle gather turn lump squash stick glue make";
const QUANTIFIERS: &Words = &words(
    "all both every everything two three 2 3 of these those them open up together merged combined that's is are i have",
);

pub fn propose(clause: &Clause, before: &[Clause], later: &[Clause]) -> Option<Proposal> {
    // "I keep switching between the plan and the list, merge them"
    let earlier: Vec<_> = before.iter().flat_map(|it| mentions(&it.words)).collect();
    if matches!(after_any(&clause.words, VERBS), Some([them, ..]) if them.is("them"))
        && earlier.len() > 1
    {
        return Some(Proposal { others: earlier, ..proposal("combine", selected_tab()) });
    }
    let is_loose = clause.starts_with(LOOSE_VERBS);
    // "I'd like them merged"
    let wanted = after_any(&clause.words, WANTING)
        .filter(|it| it.iter().any(|word| word.is("merged combined")));
    // "create one document that combines them"
    let inner = clause
        .words
        .windows(2)
        .take(6)
        .position(|it| it[0].is("that") && it[1].is("combines merges"));
    let wanted = wanted.or(inner
        .filter(|_| clause.starts_with("create make write"))
        .map(|at| &clause.words[at + 2..]));
    // "make one document out of the plan and the list"
    let out_of = after_any(&clause.words, &["make one", "make a single"])
        .and_then(|it| after_any(it.get(1..)?, &["out of", "from", "of"]));
    let wanted = wanted.or(out_of);
    let is_loose = is_loose && wanted.is_none();
    let object =
        if is_loose { &clause.words[1..] } else { after_any(&clause.words, VERBS).or(wanted)? };
    // The commas of a list of tabs have cut it into clauses.
    let listed = later.iter().take_while(|it| {
        it.starts_with(DEFINITE)
            || it.words.len() <= 2
            || it.words.iter().any(|it| it.is("and into"))
    });
    let comma = Word { lower: "and".into(), typed: "," };
    let mut object = object.to_vec();
    listed
        .filter(|it| !it.is_courtesy())
        .for_each(|it| object.extend([&comma].into_iter().chain(&it.words).cloned()));

    let is_result = |pair: &[Word]| {
        pair[0].is("into in to as") && (pair[1].is(ARTICLES) || pair[1].is("single 1"))
    };
    let (sources, result) =
        object.split_at(object.windows(2).position(is_result).unwrap_or(object.len()));
    let joins = sources.last().is_some_and(|it| it.is("together"))
        || result.iter().any(|it| it.is("one single"));
    if sources.is_empty() || (is_loose && !joins) {
        return None;
    }
    let mut proposal = Proposal { outline: outline(result), ..proposal("combine", selected_tab()) };
    let parts: Vec<Vec<Word>> = (sources.split(|word| word.is("and with into & + n plus")))
        .map(|part| part.iter().filter(|it| !it.is(QUANTIFIERS)).cloned().collect())
        .collect();
    match &parts[..] {
        [only] => {
            let plural = |word: &Word| generic_kind(word.lower.strip_suffix('s')?);
            let others: Vec<_> = only.iter().filter(|it| plural(it).is_none()).cloned().collect();
            let is_many = sources
                .iter()
                .any(|it| it.is("all both everything tabs workspaces") || plural(it).is_some())
                || (sources[0].is("them these") && !result.is_empty());
            (is_many && strictly(&others) == selected_tab()).then_some(())?;
            // "all the documents" are as likely to be all the tabs.
            proposal.target.kind =
                only.iter().find_map(plural).filter(|it| *it != "document").map(Into::into);
            proposal.tentative = !sources.iter().any(|it| it.is(TAB_NOUNS));
            proposal.all = true;
        }
        _ => {
            proposal.others.extend(parts.iter().filter(|it| !it.is_empty()).map(|it| strictly(it)))
        }
    }
    Some(proposal)
}

/// "into one list called Errands"
fn outline(result: &[Word]) -> Option<Outline> {
    let kind = result.iter().find_map(|word| generic_kind(&word.lower))?;
    Some(outline_as_named(kind, result))
}

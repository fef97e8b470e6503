//! Chinese: a clause is `[把 or 给 and a noun | a topic] verb [object]`, between words of politeness.

mod clause;
mod command;
mod create;
mod edit;
mod lexicon;
mod nouns;
mod traditional;

use cas_sdk::intent::{Outline, Proposal};
use clause::Clause;
use lexicon::{Class, Token};

use crate::{is_a_guess, message::Message, names::selected_tab, proposal};

pub fn propose(message: &Message) -> Vec<Proposal> {
    let clauses = clause::clauses(message);
    let mut proposals = actions(&clauses, message);
    let named: Vec<_> = clauses.iter().flat_map(|clause| nouns::mentions(&clause.tokens)).collect();
    proposals.extend(
        (!named.is_empty()).then(|| Proposal { others: named, ..proposal("chat", selected_tab()) }),
    );
    proposals
}

fn actions(clauses: &[Clause], message: &Message) -> Vec<Proposal> {
    let mut proposals = Vec::new();
    for (at, clause) in clauses.iter().enumerate() {
        let (before, after) = (&clauses[..at], &clauses[at + 1..]);
        // "为什么报错？修一下" is the one request that may follow a question.
        let then_fix = after
            .first()
            .is_some_and(|next| next.tokens.first().is_some_and(|it| it.text.starts_with('修')));
        // "领导说太长了，你再改改" gives a reason, and then turns to the listener.
        if clause.reports() && after.last().is_some_and(|last| last.is_addressed) {
            continue;
        }
        if clause.supposes() || (clause.asks() && !then_fix) || after.iter().any(Clause::retracts) {
            break;
        }
        if clause.asks() || clause.tokens.first().is_some_and(|first| first.is(Class::NEGATION)) {
            continue;
        }
        let strict = command::propose(clause, before, after, message);
        let verbs = (0..clause.tokens.len()).filter(|&at| clause.tokens[at].is(Class::VERB));
        // A verb may be part of the noun after 把, as in "把运行结果加到提案里".
        let most =
            if clause.tokens.first().is_some_and(|it| it.is(Class::PREPOSITION)) { 4 } else { 1 };
        let loose = verbs.take(most).find_map(|verb| {
            edit::propose(clause, verb, before, after)
                .filter(|_| !message.ends_in_a_question())
                .or_else(|| create::propose(clause, verb, after))
        });
        proposals.extend(
            strict.into_iter().chain(loose.or_else(|| edit::without_a_verb(clause, before))),
        );
        if !proposals.iter().all(is_a_guess) {
            break;
        }
    }
    proposals
}

pub fn name_tab(kind: &str, message: &Message) -> Option<Outline> {
    let clause = clause::clauses(message).into_iter().find(|clause| !clause.tokens.is_empty())?;
    let verb = clause.tokens.iter().position(|token| token.is(Class::CREATE));
    Some(create::outline(kind, &clause.tokens, verb.map_or(0, |at| at + 1)))
}

fn any(tokens: &[Token], class: Class) -> bool {
    tokens.iter().any(|token| token.is(class))
}

//! English: the verb comes first, once the politeness is off.

mod combine;
mod command;
mod create;
mod edit;
mod phrases;
mod sentence;
mod vocabulary;

use cas_sdk::intent::{Outline, Proposal};
use sentence::Clause;

use crate::{message::Message, names::selected_tab, proposal};

pub fn propose(message: &Message) -> Vec<Proposal> {
    let clauses = sentence::clauses(message);
    let mut proposals = actions(&clauses, message);
    if proposals.iter().all(|proposal| proposal.action != "create") {
        let named: Vec<_> = clauses.iter().flat_map(|it| phrases::mentions(&it.words)).collect();
        proposals.extend(
            (!named.is_empty())
                .then(|| Proposal { extras: named, ..proposal("chat", selected_tab()) }),
        );
    }
    proposals
}

fn actions(clauses: &[Clause], message: &Message) -> Vec<Proposal> {
    for (at, clause) in clauses.iter().enumerate() {
        let (before, after) = (&clauses[..at], &clauses[at + 1..]);
        if clause.asks_or_supposes() {
            // "why does it fail? fix it" is the one request that may follow a question.
            let then_fix =
                after.first().is_some_and(|it| sentence::after(&it.words, "fix it").is_some());
            if clause.starts_with("why") && then_fix {
                continue;
            }
            break;
        }
        if after.iter().any(Clause::retracts) {
            break;
        }
        let proposals = [
            command::propose(clause, before, after, message),
            combine::propose(clause, after),
            edit::propose(clause, before, after),
            create::propose(
                clause,
                before.iter().all(Clause::is_courtesy)
                    && !after.iter().any(Clause::asks_or_supposes),
            ),
        ];
        if proposals.iter().any(Option::is_some) {
            return proposals.into_iter().flatten().collect();
        }
    }
    Vec::new()
}

pub fn name_tab(kind: &str, message: &Message) -> Option<Outline> {
    Some(create::outline_as(kind, sentence::clauses(message).first()?))
}

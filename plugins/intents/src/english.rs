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

use crate::{is_a_guess, message::Message, names::selected_tab, proposal};

pub fn propose(message: &Message) -> Vec<Proposal> {
    let clauses = sentence::clauses(message);
    let mut proposals = actions(&clauses, message);
    proposals.extend(after_a_label(&clauses, message));
    if proposals.iter().all(|proposal| proposal.action != "create") {
        let named: Vec<_> = clauses.iter().flat_map(|it| phrases::mentions(&it.words)).collect();
        proposals.extend(
            (!named.is_empty())
                .then(|| Proposal { others: named, ..proposal("chat", selected_tab()) }),
        );
    }
    proposals
}

fn actions(clauses: &[Clause], message: &Message) -> Vec<Proposal> {
    let mut proposals = Vec::new();
    for (at, clause) in clauses.iter().enumerate() {
        let (before, after) = (&clauses[..at], &clauses[at + 1..]);
        // "why does it fail? fix it" is the one request that may follow a question.
        let then_fix =
            after.first().is_some_and(|it| sentence::after(&it.words, "fix it").is_some());
        if clause.starts_with("why") && then_fix {
            continue;
        }
        if clause.asks_or_supposes() || after.iter().any(|it| it.retracts) {
            break;
        }
        let stands_alone =
            before.iter().all(Clause::is_courtesy) && !after.iter().any(Clause::asks_or_supposes);
        let new = create::propose(clause, stands_alone);
        // "put together a report" is no edit, and "write a conclusion" is nothing new.
        let edit = edit::propose(clause, before, after)
            .filter(|_| new.is_none() || clause.starts_with("write draft"));
        let edit = edit.filter(|_| {
            !message.ends_in_a_question() || (clause.starts_with("fix") && clause.words.len() > 1)
        });
        let strict = [
            command::propose(clause, before, after, message),
            combine::propose(clause, before, after),
        ];
        proposals.extend(strict.into_iter().chain([edit, new]).flatten());
        if !proposals.iter().all(is_a_guess) {
            break;
        }
    }
    proposals
}

/// "proposal: swap the first two sections"
fn after_a_label(clauses: &[Clause], message: &Message) -> Option<Proposal> {
    let [label] = clauses else { return None };
    let is_label = label.introduces
        && label.words.len() <= 2
        && vocabulary::kind_of(&label.words.last()?.lower).is_some();
    let rest = Message::new(Some(message.material).filter(|it| is_label && !it.contains('\n'))?);
    let mut edit = edit::propose(
        sentence::clauses(&rest).first().filter(|it| !it.asks_or_supposes())?,
        &[],
        &[],
    )?;
    edit.target = phrases::strictly(&label.words);
    Some(edit)
}

pub fn name_tab(kind: &str, message: &Message) -> Option<Outline> {
    Some(create::outline_as(kind, sentence::clauses(message).first()?))
}

//! Recognises what a message asks for, from the grammar of its first imperative.
//!
//! A wrong action costs the user more than a missed one, so whatever is in doubt stays chat.
//! There is no regex and no table to build: the first call is as quick as the rest.

mod command;
mod create;
mod edit;
mod sentence;
mod vocabulary;

use cas_sdk::intent::{Guest, Outline, Proposal, Target};

struct Intents;

cas_sdk::export!(intent, Intents);

impl Guest for Intents {
    fn propose(message: String) -> Vec<Proposal> {
        let clauses = sentence::clauses(&message);
        for (at, clause) in clauses.iter().enumerate() {
            // "why does it fail? fix it" is the one request that may follow a question.
            let then_fix =
                |next: &sentence::Clause| sentence::after(&next.words, "fix it").is_some();
            if clause.asks_or_supposes() {
                if clause.words.first().is_some_and(|word| word.is("why"))
                    && clauses.get(at + 1).is_some_and(then_fix)
                {
                    continue;
                }
                break;
            }
            let (before, after) = (&clauses[..at], &clauses[at + 1..]);
            let proposals: Vec<_> = [
                command::propose(clause, before, after),
                edit::propose(clause, before),
                create::propose(clause),
            ]
            .into_iter()
            .flatten()
            .collect();
            if after.iter().any(sentence::Clause::retracts) {
                break;
            }
            if !proposals.is_empty() {
                return proposals;
            }
        }
        Vec::new()
    }

    fn name_tab(kind: String, request: String) -> Option<Outline> {
        create::outline_as(&kind, sentence::clauses(&request).first()?)
    }
}

fn proposal(action: &str, target: Target) -> Proposal {
    Proposal { action: action.into(), target, outline: None, tentative: true, extras: Vec::new() }
}

fn selected_tab() -> Target {
    Target { required: Vec::new(), hints: Vec::new(), kind: None }
}

//! Recognises what a message asks for, from the grammar of its first imperative.
//!
//! A wrong action costs the user more than a missed one, so whatever is in doubt stays chat.
//! There is no regex to build: the first call is about as quick as the rest.

mod chinese;
mod english;
pub(crate) mod languages;
pub(crate) mod message;
pub(crate) mod names;
mod sources;

use cas_sdk::intent::{Guest, Outline, Proposal, Target};
use message::Message;

struct Intents;

cas_sdk::export!(intent, Intents);

impl Guest for Intents {
    fn propose(text: String) -> Vec<Proposal> {
        let message = Message::new(&text);
        let propose = if message.is_chinese() { chinese::propose } else { english::propose };
        let mut proposals = propose(&message);
        for edit in proposals.iter_mut().filter(|proposal| proposal.action == "edit") {
            edit.sources.extend(sources::find(&message));
        }
        proposals
    }

    fn name_tab(kind: String, request: String) -> Option<Outline> {
        let message = Message::new(&request);
        let name = if message.is_chinese() { chinese::name_tab } else { english::name_tab };
        name(&kind, &message)
    }
}

pub(crate) fn proposal(action: &str, target: Target) -> Proposal {
    Proposal { target, tentative: true, ..Proposal::new(action) }
}

/// Whether it holds only if some words turn out to name a tab. The next clause may then be the one.
pub(crate) fn is_a_guess(proposal: &Proposal) -> bool {
    proposal.tentative && !proposal.target.required.is_empty()
}

//! `/rewind` and `/clear`. What they take back stays stored and shown, and the model no longer gets it.

use cas_api::{Code, Completed, Error, Outcome, RequestId, Role, Topic};
use cas_ports::history::Entry;
use cas_router::plan::Rewound;
use cas_store::{Exchange, Read, Session, agent::Step};
use cas_tabs::transaction::Transaction;

use crate::{agent::undo::undo_turns, turn::Turn};

const MOST_OFFERED: usize = 9;
const LABEL_CHARS: usize = 60;

/// The end of a conversation, from some message on.
pub struct Tail {
    /// The number of its first exchange.
    pub first: u64,
    pub requests: Vec<RequestId>,
    /// The user's first message in it.
    pub words: String,
}

/// Whether the agent has worked on the exchange, or a model has answered it in the chat.
fn is_a_turn(exchange: &Exchange) -> bool {
    exchange.is_by_agent || exchange.messages.iter().any(|it| it.role == Role::Assistant)
}

/// Returns up to `most` tails, each one turn longer than the one before.
pub fn tails(read: &Read, session: &Session, most: usize) -> Result<Vec<Tail>, Error> {
    let mut count = 0;
    let exchanges = read.standing_exchanges(session, 0, |exchange| {
        count += usize::from(is_a_turn(exchange));
        count >= most
    })?;
    let (mut requests, mut tails) = (Vec::new(), Vec::new());
    for (first, exchange) in exchanges.into_iter().rev() {
        requests.push(exchange.request);
        if is_a_turn(&exchange) {
            let words = exchange.messages.first().map(|it| it.text.clone()).unwrap_or_default();
            tails.push(Tail { first, requests: requests.clone(), words });
        }
    }
    Ok(tails)
}

/// Returns the last `turns` turns, and fails if there are fewer.
pub fn tail(read: &Read, session: &Session, turns: usize) -> Result<Tail, Error> {
    let mut all = tails(read, session, turns)?;
    let why =
        format!("the conversation has {} turn{}", all.len(), if all.len() == 1 { "" } else { "s" });
    all.pop().filter(|_| all.len() + 1 == turns).ok_or(Error::usage(Code::Command, why))
}

/// Returns the last step of the agent's conversation that none of these requests has added.
pub fn step_before(
    read: &Read,
    session: &Session,
    requests: &[RequestId],
) -> Result<Option<u64>, Error> {
    let mut next = read.last_step(&session.id)?;
    while let Some(step) = next.map(|number| read.step(&session.id, number)).transpose()?.flatten()
        && (step.entry == Entry::Rewound || requests.contains(&step.request))
    {
        next = step.parent;
    }
    Ok(next)
}

/// Hides the exchanges from number `first` on from the model, and this turn's own. The agent goes on
/// after the step `parent`.
async fn forget(turn: &Turn, first: u64, parent: Option<u64>) -> Result<(), Error> {
    turn.memory.forget_conversation();
    // Storing the turn's exchange now gives it a number.
    turn.record.flush().await;
    let request = turn.request;
    let store = move |tx: &mut Transaction| {
        let id = &tx.session.id.clone();
        let last = tx.store.exchanges(id, 0, |_| true)?.pop().map_or(first, |(number, _)| number);
        tx.session.rewound.retain(|(earlier, _)| *earlier < first);
        tx.session.rewound.push((first, last.max(first)));
        tx.store.remove_chat_summaries(id, first)?;
        tx.store.remove_revisions(id, u64::MAX)?;
        if tx.store.last_step(id)?.is_some() {
            tx.store.add_step(id, &Step { request, parent, entry: Entry::Rewound })?;
        }
        Ok(())
    };
    turn.session.write(store).await
}

fn label(words: &str) -> String {
    let line = Vec::from_iter(words.split_whitespace()).join(" ");
    let more = if line.chars().count() > LABEL_CHARS { "…" } else { "" };
    format!("{line:.LABEL_CHARS$}{more}")
}

pub async fn rewind(
    turn: &Turn,
    turns: Option<usize>,
    part: Option<Rewound>,
) -> Result<Outcome, Error> {
    let turns = match turns {
        Some(turns) => turns,
        None => {
            let all = turn.session.read(|read, own| tails(read, own, MOST_OFFERED)).await?;
            let labels = Vec::from_iter(all.iter().map(|it| label(&it.words)));
            Code::HasEarlierVersion
                .require(!labels.is_empty(), "the conversation has no turn to take back")?;
            if !turn.prompt.attended {
                let lines =
                    labels.iter().zip(1..).map(|(label, number)| format!("{number}  {label}\n"));
                let text = String::from_iter(lines) + "/rewind N goes back to before message N.";
                return turn.answer(Outcome::Text { text }).await;
            }
            turn.ask_user(Topic::WhichMessage, labels, None).await?.ok_or_else(Error::cancelled)?
                + 1
        }
    };
    let Tail { first, requests, words } =
        turn.session.read(move |read, own| tail(read, own, turns)).await?;
    let part = match part {
        Some(part) => part,
        None => {
            let options =
                ["both the conversation and the files", "conversation only", "files only"];
            let choice =
                turn.ask_user(Topic::WhatToRewind, options.map(Into::into).into(), Some(0));
            [Rewound::Both, Rewound::Conversation, Rewound::Files]
                [choice.await?.ok_or_else(Error::cancelled)?]
        }
    };
    let mut lines = if part == Rewound::Conversation {
        Vec::new()
    } else {
        // This includes the turns of which only the conversation has been rewound.
        let all =
            turn.session.read(move |read, own| Ok(read.exchanges(&own.id, first - 1, |_| false)?));
        undo_turns(turn, &Vec::from_iter(all.await?.into_iter().map(|(_, it)| it.request))).await?
    };
    if part != Rewound::Files {
        let parent = turn.session.read(move |read, own| step_before(read, own, &requests)).await?;
        forget(turn, first, parent).await?;
        lines.push(format!("the conversation is back to before \"{}\"", label(&words)));
    }
    lines.extend(lines.is_empty().then(|| "those turns have no change left to undo".into()));
    turn.answer(Completed::Rewound { lines }).await
}

/// Implements `/clear` for a client that stays in its session.
pub async fn clear(turn: &Turn) -> Result<Outcome, Error> {
    forget(turn, 1, None).await?;
    turn.answer(Completed::Rewound { lines: vec!["the conversation starts afresh".into()] }).await
}

//! Implements `/plugins` and `/install`.

use cas_api::{Code, Error, Outcome, Topic};
use cas_ports::{Change, Order, Source, recognise};
use cas_session::blocking::blocking;
use cas_store::Tab;

use crate::turn::Turn;

pub async fn manage(turn: &Turn, order: Order) -> Result<Outcome, Error> {
    let Change { question, apply } =
        turn.until_cancelled(turn.services.catalog.prepare(order)).await?;
    if let Some(question) = question {
        let mut refusal = Error::refused(Code::NotApproved, "it was not approved; nothing changed");
        if !turn.prompt.attended {
            refusal = refusal.hint("Use a terminal, or `cas plugin install` or `grant`.");
        }
        turn.confirm(Topic::Consent { text: question }, refusal).await?;
    }
    let text = blocking(apply).await?;
    turn.answer(Outcome::Text { text }).await
}

pub async fn install(turn: &Turn, tab: Tab) -> Result<Outcome, Error> {
    let source = turn.session.source(tab).await?;
    let language = recognise(&turn.services.runners, &source).await.ok().flatten();
    let tag = language.map(|language| language.name).or(source.tag);
    manage(turn, Order::Install(Source { tag, ..source })).await
}

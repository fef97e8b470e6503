//! `/fork` and `/resume`, which move the client to another session.

use cas_api::{Code, Completed, Error, Outcome, SessionId};
use cas_store::{Session, Tab, Writer};
use cas_tabs::{query, transaction::Transaction};

use crate::{
    conversation::rewind::{step_before, tail},
    turn::Turn,
    workbench::search,
};

const MOST_LISTED: usize = 20;

/// Copies a session without its last `turns` turns. The copy's tabs have only their current text.
fn copy(store: &Writer, from: &Session, turns: usize) -> Result<SessionId, Error> {
    let left_out = (turns > 0).then(|| tail(store, from, turns)).transpose()?;
    let (end, requests) = left_out.map_or((u64::MAX, Vec::new()), |it| (it.first, it.requests));
    let Session { agent, autonomy, last_autonomy, provider, directory, .. } = from.clone();
    let title = from.title.as_ref().map(|title| format!("{title} (fork)"));
    let blank = Session::new(SessionId::random(), directory);
    let mut own = Session { title, agent, autonomy, last_autonomy, provider, ..blank };
    for (number, exchange) in store.standing_exchanges(from, 0, |_| false)? {
        if number < end && exchange.ended {
            store.put_exchange(&own.id, Some(number), &exchange)?;
            let images = store.images(&from.id, exchange.request)?;
            images
                .map(|images| store.put_images(&own.id, exchange.request, &images))
                .transpose()?;
        }
    }
    let summary = store.chat_summary(&from.id)?.filter(|summary| summary.through < end);
    summary.map(|summary| store.put_chat_summary(&own.id, &summary)).transpose()?;
    store.copy_steps(&from.id, step_before(store, from, &requests)?, &own.id)?;
    for tab in query::open_tabs(store, from)?.into_iter().filter(|tab| tab.file.is_none()) {
        let mut copy =
            Tab { language: tab.language, ..Tab::new(own.id.clone(), &tab.title, tab.kind) };
        let version =
            cas_store::Version::new(store.version(&tab.id, tab.version)?.author, "forked");
        store.add_version(&mut copy, &version, &store.content(&tab.id, tab.version)?)?;
        own.active = Some(copy.id);
    }
    store.put_session(&mut own)?;
    Ok(own.id)
}

pub async fn fork(turn: &Turn, turns: usize) -> Result<Outcome, Error> {
    switch(turn, move |tx| {
        let session = copy(tx.store, &tx.session, turns)?;
        Ok(Completed::Switched { session, forked_from: Some(tx.session.id.clone()) })
    })
    .await
}

pub async fn resume(turn: &Turn, name: Option<String>) -> Result<Outcome, Error> {
    let sessions = turn.session.read(|read, _| search::sessions(read)).await?;
    let Some(name) = name else {
        let here = sessions.iter().rev().filter(|it| *turn.session.directory() == *it.directory);
        let lines = here.take(MOST_LISTED).map(|it| format!("{}  {}\n", it.id, it.title));
        let text = String::from_iter(lines) + "/resume ID goes on with one.";
        return turn.answer(Outcome::Text { text }).await;
    };
    let named = Vec::from_iter(
        sessions.iter().filter(|it| it.id.0 == name || query::same_title(&it.title, &name)),
    );
    let [only] = named[..] else {
        let why = format!("{} sessions have the id or the title `{name}`", named.len());
        return Err(Error::usage(Code::NoSession, why).hint("/resume lists the ids."));
    };
    let session = only.id.clone();
    switch(turn, |_| Ok(Completed::Switched { session, forked_from: None })).await
}

/// Ends the turn, and then makes the other session the one that a later start in this directory opens.
async fn switch(
    turn: &Turn,
    work: impl FnOnce(&mut Transaction) -> Result<Completed, Error> + Send + 'static,
) -> Result<Outcome, Error> {
    let outcome = turn.finish(|tx| work(tx).map(Into::into)).await?;
    if let Outcome::Report { done: Completed::Switched { session, .. } } = &outcome {
        let here = Session::new(session.clone(), turn.session.directory().to_string_lossy().into());
        turn.session.write_store(move |store| Ok(store.make_latest(&here)?)).await?;
    }
    Ok(outcome)
}

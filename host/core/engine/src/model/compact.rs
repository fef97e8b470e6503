//! Has the start of a long conversation summarised in the background. The range that a summary covers
//! is fixed when it is started. A plugin writes it, and gets all of that range.

use cas_agent::compaction::{CompactionLimits, SummaryInput, fitting};
use cas_api::{Code, Error, Progress, Update, Usage};
use cas_ports::{BYTES_PER_TOKEN, Part, Provider, Verdict, history::Summary};
use cas_session::{blocking::bug, session};
use cas_tabs::transaction::Transaction;
use parking_lot::Mutex;
use serde_json::json;

use crate::{
    hooks::{
        event::{About, Event},
        steer::steer,
    },
    memory::Summariser,
    model::{
        prompt::{PastExchange, PromptParts},
        stream::window,
    },
    turn::Turn,
};

/// The most bytes of the user's own words that one summary passes on to the next. This is about a
/// quarter of a window of a million tokens.
const MOST_WORDS_BYTES: usize = 1 << 20;
const SUMMARISING: &str = "summarising the conversation";

#[derive(Clone, Copy)]
pub enum Summarised {
    Chat,
    Agent,
}

pub fn limits(
    turn: &Turn,
    provider: &dyn Provider,
    window: usize,
    usage: Option<Usage>,
) -> CompactionLimits {
    let reported = usage.and_then(|it| it.context).map(|tokens| tokens as usize * BYTES_PER_TOKEN);
    let window_bytes = reported.into_iter().chain(provider.most_input()).fold(window, usize::min);
    CompactionLimits::new(window_bytes, turn.services.settings.compact_tokens)
}

fn summariser(turn: &Turn, subject: Summarised) -> &Mutex<Summariser> {
    &turn.memory.summarisers[subject as usize]
}

/// Starts a summary in the background, unless one is being written. After a failure it waits until
/// `tokens` has grown enough. With `tokens` as `None` it does not wait.
pub fn begin_summary(
    turn: &Turn,
    subject: Summarised,
    input: SummaryInput,
    limits: &CompactionLimits,
    tokens: Option<usize>,
) {
    let (mut slot, memory) = (summariser(turn, subject).lock(), turn.memory.clone());
    // The agent takes a finished summary at its next round, and a new one would cover the same steps.
    let is_awaited = matches!(subject, Summarised::Agent);
    let is_busy = slot.job.as_ref().is_some_and(|job| is_awaited || !job.is_finished());
    if is_busy || tokens.is_some_and(|tokens| tokens < slot.retry_at) {
        return;
    }
    turn.notice(
        "The conversation is long, so its earlier part is being summarised for the model. All of it stays stored.".into(),
    );
    let is_whole = turn.prompt.history;
    slot.is_wanted_later = is_whole;
    // A summary is worth finishing even if the client leaves the session.
    let own = Turn {
        cancel: Default::default(),
        is_unprompted: false,
        usd: turn.usd.clone(),
        ..turn.background()
    };
    let (session, portion) = (turn.session.in_background(), limits.window_bytes / 2);
    slot.job = Some(tokio::spawn(cas_ports::work::inherit(async move {
        let work = async {
            let summary = summarise(&own, input, portion, None).await?;
            // Do not store it, or it would replace earlier turns that this request has not seen.
            if !is_whole {
                return Ok(summary);
            }
            session.write(move |tx| store(tx, subject, &summary).map(|()| summary)).await
        };
        let made = work.await;
        let later = if made.is_ok() { 0 } else { tokens.unwrap_or(0) / 8 * 9 };
        memory.summarisers[subject as usize].lock().retry_at = later;
        made.inspect_err(|error| {
            session.notify(format!("The conversation could not be summarised: {error}"))
        })
    })));
}

/// Writes and stores a summary while the user waits. It takes the place of one that is under way.
pub async fn summarise_now(
    turn: &Turn,
    subject: Summarised,
    input: SummaryInput,
    limits: &CompactionLimits,
    instructions: &str,
) -> Result<Summary, Error> {
    std::mem::take(&mut *summariser(turn, subject).lock()).job.iter().for_each(|job| job.abort());
    let report =
        |finished| turn.events.send(Update::Progress(Progress::waiting(SUMMARISING, finished)));
    report(false);
    let summary = summarise(turn, input, limits.window_bytes / 2, Some(instructions)).await;
    report(true);
    let summary = turn.check_cancelled().and(summary)?;
    turn.session.write(move |tx| store(tx, subject, &summary).map(|()| summary)).await
}

pub fn ready_summary(turn: &Turn, subject: Summarised) -> Option<Summary> {
    let job = summariser(turn, subject).lock().job.take_if(|job| job.is_finished())?;
    futures_util::FutureExt::now_or_never(tokio::task::unconstrained(job))?.ok()?.ok()
}

pub async fn await_summary(turn: &Turn, subject: Summarised) -> Result<Option<Summary>, Error> {
    let Some(job) = summariser(turn, subject).lock().job.take() else { return Ok(None) };
    let report =
        |finished| turn.events.send(Update::Progress(Progress::waiting(SUMMARISING, finished)));
    report(false);
    let made = turn.until_cancelled(async { job.await.map_err(bug) }).await;
    report(true);
    Ok(made?.ok())
}

fn store(tx: &Transaction, subject: Summarised, summary: &Summary) -> Result<(), Error> {
    let (store, id) = (tx.store, &tx.session.id);
    match subject {
        Summarised::Chat if store.exchange(id, summary.through)?.is_some() => {
            Ok(store.put_chat_summary(id, summary)?)
        }
        Summarised::Agent if store.step(id, summary.through)?.is_some() => {
            Ok(store.put_step_summary(id, summary)?)
        }
        _ => Err(session::no_such(id)),
    }
}

/// Has the hooks on `compact` write a summary. A request of theirs should have at most `room` bytes.
/// There are `instructions`, which may be empty, if the user has asked for it.
async fn summarise(
    turn: &Turn,
    input: SummaryInput,
    room: usize,
    instructions: Option<&str>,
) -> Result<Summary, Error> {
    let SummaryInput { earlier, through, transcript, words } = input;
    let fields = || json!({ "earlier": earlier, "transcript": transcript, "room": room, "manual": instructions.is_some(), "instructions": instructions.unwrap_or_default() });
    let has_words = |fields: &mut Verdict| match fields["summary"].as_str().map(str::trim) {
        Some("") => Err("the summary is empty".to_owned()),
        _ => Ok(()),
    };
    let steered = steer(turn, Event::Compact, About::Session, fields, &has_words).await;
    let Some(text) = steered.rewritten_text("summary") else {
        let none = || Error::failed(Code::NotSetUp, "no plugin that writes summaries is enabled");
        return Err(steered.denial.or(steered.failure).unwrap_or_else(none));
    };
    steered
        .failure
        .iter()
        .for_each(|error| turn.notice(format!("A hook on compact was skipped: {error}")));
    Ok(Summary { through, text, words: fitting(&words, MOST_WORDS_BYTES).cloned().collect() })
}

pub async fn summarise_chat_later(
    turn: &Turn,
    parts: &PromptParts,
    model: &str,
    usage: Option<Usage>,
) {
    let (Ok(provider), false) = (turn.model_source().provider, parts.history.is_empty()) else {
        return;
    };
    let tokens =
        usage.map_or(parts.size() / BYTES_PER_TOKEN, |it| it.input as usize + it.output as usize);
    let window = window(turn, &*provider, model, parts.size()).await;
    let limits = limits(turn, &*provider, window, usage);
    // Only a long history needs a summary. It would not help if a large tab fills the window.
    let is_long = |it: &SummaryInput| it.transcript.len() > limits.kept_bytes;
    if let Some(input) = chat_summary_input(parts, limits.kept_bytes)
        .filter(|it| tokens >= limits.start && is_long(it))
    {
        begin_summary(turn, Summarised::Chat, input, &limits, Some(tokens));
    }
}

/// Summarises a chat that exceeds `budget`, and waits for that. If it fails, `parts` is unchanged.
pub async fn summarise_chat(
    turn: &Turn,
    parts: &mut PromptParts,
    budget: usize,
) -> Result<(), Error> {
    let limits = limits(turn, &*turn.model_source().provider?, budget, None);
    if let Some(input) = chat_summary_input(parts, limits.kept_bytes) {
        begin_summary(turn, Summarised::Chat, input, &limits, None);
    }
    if let Some(summary) = await_summary(turn, Summarised::Chat).await? {
        parts.history.retain(|(number, _)| *number > summary.through);
        parts.summary = Some(summary);
    }
    Ok(())
}

/// Collects the exchanges to summarise, leaving about `kept_bytes` at the end.
pub fn chat_summary_input(parts: &PromptParts, kept_bytes: usize) -> Option<SummaryInput> {
    let mut bytes = 0;
    let last = parts.history.iter().rposition(|(_, earlier)| {
        bytes += earlier.size();
        bytes > kept_bytes
    })?;
    let mut input = SummaryInput::after(parts.summary.clone(), parts.history[last].0);
    for (_, earlier) in &parts.history[..=last] {
        match earlier {
            PastExchange::Action(text) => input.add("workbench", text),
            PastExchange::Chat { words, asked, answer, .. } => {
                input.words.push(words.clone());
                input.add("user", asked);
                for part in &answer.parts {
                    if let Part::Text(text) = part {
                        input.add("assistant", text);
                    }
                }
            }
        }
    }
    Some(input)
}

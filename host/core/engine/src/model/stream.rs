//! Relays a model's reply as it streams, and keeps track of each model's context window.

use std::{pin::pin, time::Duration};

use cas_api::{Author, Code, Error, Kind, Role, Update};
use cas_ports::{BYTES_PER_TOKEN, Finish, Model, ModelRequest, Part, Provider, StreamEvent};
use cas_store::Draft;
use cas_tabs::extract::{
    fences::salvage, lines::styled_like, patch, preview::Preview, task::EditTask,
};
use tokio::time::{Instant, interval_at};

use crate::{
    hooks::request::{Purpose, note_reply},
    model::spending,
    record::Record,
    trace::ModelSpan,
    turn::Turn,
};

pub const SAVE_INTERVAL: Duration = Duration::from_secs(2);

/// A prompt up to this size is sent without first asking for the size of the context window.
const SMALL_PROMPT_BYTES: usize = 6000;

const ASSUMED_WINDOW: u32 = 128_000;

const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(5);

/// The part of a model's reply that has arrived so far.
#[derive(Default)]
pub struct Reply {
    pub model: String,
    pub text: String,
    pub reasoning: String,
    /// The draft that the reply is written into, if the reply is for a tab.
    pub draft: Option<Draft>,
    /// Whether the reply is a patch for the draft's tab, instead of the tab's new text.
    is_patch: bool,
    /// The text before and after the reply in the draft.
    around: [String; 2],
    /// The text that the reply replaces, and the tab's line ending.
    style: Option<(String, &'static str)>,
    preview: Preview,
}

impl Reply {
    pub fn for_draft(draft: Draft, job: &EditTask) -> Self {
        let text = job.text.unwrap_or_default();
        let around = [&text[..job.part.start], &text[job.part.end..]].map(str::to_owned);
        let base = job.base().filter(|_| !job.wants_patch());
        let style = base.map(|base| (base.to_owned(), cas_text::line_end(text)));
        Self { draft: Some(draft), is_patch: job.wants_patch(), around, style, ..Self::default() }
    }

    /// Adds the partial reply to `record`, as a draft or as an unfinished message.
    pub fn add_partial(&self, record: &mut Record) {
        record.add(Role::Reasoning, &self.reasoning);
        match self.draft.as_ref().filter(|_| !self.is_patch && !patch::is_one(&self.text, "")) {
            None => record.add(Role::Unfinished, &self.text),
            Some(draft) => {
                let ([before, after], own) = (&self.around, salvage(&self.text, draft.tab.kind));
                let styled = |(base, end): &(String, &str)| {
                    styled_like(base, &own.replace("\r\n", "\n"), end)
                };
                let own = self.style.as_ref().map(styled).unwrap_or(own);
                let (author, text) =
                    (Author::Model(self.model.clone()), format!("{before}{own}{after}"));
                record.draft =
                    (!own.trim().is_empty()).then(|| Draft { author, text, ..draft.clone() });
            }
        }
    }

    pub fn kind(&self) -> Option<Kind> {
        self.draft.as_ref().map(|draft| draft.tab.kind)
    }
}

/// Returns the model's context window in bytes. The provider is asked only if `size` is large.
pub async fn window(turn: &Turn, provider: &dyn Provider, model: &str, size: usize) -> usize {
    let (windows, key) = (&turn.memory.windows, window_key(provider, model));
    if let Some(&bytes) = windows.bytes.lock().get(&key) {
        return bytes;
    }
    let asked_for = provider.profile().context;
    if size <= SMALL_PROMPT_BYTES {
        return asked_for.unwrap_or(ASSUMED_WINDOW) as usize * BYTES_PER_TOKEN;
    }
    // Ignore a failure: many servers cannot say, and the request will report any real problem.
    remember(turn, provider, model, describe(provider, model).await)
}

async fn describe(provider: &dyn Provider, model: &str) -> Option<Model> {
    tokio::time::timeout(DESCRIBE_TIMEOUT, provider.describe(model)).await.ok()?.ok()
}

/// Keeps what the provider has said of a model, and returns its context window in bytes.
fn remember(turn: &Turn, provider: &dyn Provider, model: &str, described: Option<Model>) -> usize {
    let (windows, key) = (&turn.memory.windows, window_key(provider, model));
    let asked_for = provider.profile().context;
    let parameters = described.as_ref().and_then(|model| model.parameters);
    windows.parameters.lock().extend(parameters.map(|count| (key.clone(), count)));
    let described = described.and_then(|model| model.context);
    let known = described.or_else(|| asked_for.or((provider.profile().facts)(model).window));
    let tokens = known.into_iter().chain(asked_for).min().unwrap_or(ASSUMED_WINDOW);
    windows.tokens.lock().extend(known.map(|_| (key.clone(), tokens)));
    *windows.bytes.lock().entry(key).or_insert(tokens as usize * BYTES_PER_TOKEN)
}

/// Returns how many parameters a model has. Only a server that users run themselves is asked.
pub async fn parameters(turn: &Turn, provider: &dyn Provider, model: &str) -> Option<u64> {
    let (windows, key) = (&turn.memory.windows, window_key(provider, model));
    let is_unknown = !windows.bytes.lock().contains_key(&key);
    // A failure is not remembered, since the server may be down or may not have the model yet.
    if is_unknown
        && provider.profile().is_self_hosted
        && let described @ Some(_) =
            turn.cancel.run_until_cancelled(describe(provider, model)).await?
    {
        remember(turn, provider, model, described);
    }
    windows.parameters.lock().get(&key).copied()
}

/// Two providers may give a model of the same name different windows.
fn window_key(provider: &dyn Provider, model: &str) -> String {
    format!("{} {model}", provider.profile().name)
}

/// Returns the model's window in tokens, if that is known without asking the provider.
pub fn known_window(turn: &Turn, provider: &dyn Provider, model: &str) -> Option<u32> {
    let known = turn.memory.windows.tokens.lock().get(&window_key(provider, model)).copied();
    known.or(provider.profile().context).or_else(|| (provider.profile().facts)(model).window)
}

/// Lowers the estimate of a model's window after an overflow. A prompt of `size` bytes did fit.
pub fn shrink_window(turn: &Turn, provider: &dyn Provider, model: &str, size: usize) {
    let bytes = size.max(SMALL_PROMPT_BYTES / 2) * 4 / 3;
    turn.memory.windows.bytes.lock().insert(window_key(provider, model), bytes);
}

/// Sends a request that the hooks have passed, and reports the reply and its tokens.
pub async fn stream(
    turn: &Turn,
    provider: &dyn Provider,
    purpose: Purpose,
    request: ModelRequest,
    reply: &mut Reply,
) -> Result<Finish, Error> {
    let (sink, mut stream) = tokio::sync::mpsc::unbounded_channel();
    let (model, sent) = (request.model.clone(), request.text_bytes());
    let span = ModelSpan::start(turn, &request);
    spending::check_caps(turn, provider, &model)?;
    let mut generation = pin!(span.context().scope(provider.generate(request, sink)));
    let mut ticks = interval_at(Instant::now() + SAVE_INTERVAL, SAVE_INTERVAL);
    let mut result = loop {
        tokio::select! {
            biased;
            () = turn.cancel.cancelled() => break Err(Error::cancelled()),
            _ = ticks.tick() => {
                // Copying a huge reply takes long, and must not keep the stream from being read.
                let start = Instant::now();
                turn.record.save(|record| reply.add_partial(record));
                ticks.reset_after(SAVE_INTERVAL.max(start.elapsed() * 10));
            }
            Some(event) = stream.recv() => relay(turn, event, reply),
            result = &mut generation => break result,
        }
    };
    while let Ok(event) = stream.try_recv() {
        relay(turn, event, reply);
    }
    let parts = result.iter().flat_map(|finish| &finish.parts);
    let calls = parts.map(|part| match part {
        Part::ToolCall(call) => call.name.len() + call.arguments.len(),
        _ => 0,
    });
    let received = reply.text.len() + reply.reasoning.len() + calls.sum::<usize>();
    let usage = result.as_mut().ok().and_then(|finish| finish.usage.as_mut());
    spending::count(turn, (provider, &model), usage, [sent, received]).await;
    span.end(provider, &reply.text, &result);
    let mut finish = result?;
    if let Some(usage) = &mut finish.usage {
        usage.context = usage.context.or_else(|| known_window(turn, provider, &model));
        turn.events.send(Update::Usage(*usage));
    }
    note_reply(turn, purpose, (&model, &reply.text), &finish, spending::session_cost).await;
    Ok(finish)
}

fn relay(turn: &Turn, event: StreamEvent, reply: &mut Reply) {
    let update = match event {
        StreamEvent::Text(text) => {
            reply.text += &text;
            if reply.kind() == Some(Kind::Code) && !reply.is_patch {
                reply.preview.push(&text)
            } else {
                Some(Update::Text { text })
            }
        }
        StreamEvent::Reasoning(text) => {
            reply.reasoning += &text;
            Some(Update::Reasoning { text })
        }
        StreamEvent::TextWasReasoning => {
            let text = std::mem::take(&mut reply.text);
            reply.preview = Preview::default();
            let bytes = text.len();
            turn.notice(format!(
                "A closing think tag made the first {bytes} bytes of the reply reasoning."
            ));
            turn.events.send(Update::Replace { text: String::new() });
            return relay(turn, StreamEvent::Reasoning(text), reply);
        }
        StreamEvent::Retry { cause, delay } => Some(Update::Notice {
            text: format!("{cause}; trying again in {:.1} s", delay.as_secs_f32()),
        }),
        StreamEvent::Progress { .. } => None,
    };
    update.into_iter().for_each(|update| turn.events.send(update));
}

/// Fails if the model is known to take no images, since some servers would silently drop them.
pub async fn check_vision(provider: &dyn Provider, model: &str) -> Result<(), Error> {
    match describe(provider, model).await.map(|model| model.abilities) {
        Some(known) if !known.is_empty() && !known.iter().any(|it| it == "vision") => {
            let error = Error::usage(Code::NoVision, format!("the model {model} takes no images"));
            Err(error.hint("/model chooses another, and /retry then sends the message again."))
        }
        _ => Ok(()),
    }
}

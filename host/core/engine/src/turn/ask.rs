//! One question to the model: choose it, fit the brief, and relay the stream.

use std::{
    collections::HashMap,
    pin::pin,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use cas_api::{Author, Code, Error, Kind, Role, Update, Usage};
use cas_ports::{BYTES_PER_TOKEN, Finish, ModelRequest, Provider, StreamEvent};
use cas_store::Draft;
use parking_lot::{Mutex, MutexGuard};
use tokio::time::{Instant, interval_at};

use super::{
    Record, Turn,
    brief::{Brief, Cuts},
};
use crate::{
    contracts::Job,
    extract::{Preview, patch, salvage, styled_like},
};

pub const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(2);
/// A brief this small is sent without asking for the window first.
const SMALL_BRIEF_BYTES: usize = 6000;
const ASSUMED_WINDOW: u32 = 128_000;
const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(5);

/// What has been learnt about each model's window, in bytes of text.
#[derive(Default)]
pub struct ContextWindows {
    bytes: Mutex<HashMap<String, usize>>,
    /// As the provider tells it.
    tokens: Mutex<HashMap<String, u32>>,
    told_about_history: AtomicBool,
}

impl ContextWindows {
    fn known(&self) -> MutexGuard<'_, HashMap<String, usize>> {
        self.bytes.lock()
    }
}

/// A reply as far as it has come.
#[derive(Default)]
pub struct Reply {
    pub model: String,
    pub text: String,
    pub reasoning: String,
    /// Set if the reply is for a tab.
    pub draft: Option<Draft>,
    /// Whether it describes changes to the draft's tab, and so is no text for that.
    is_patch: bool,
    /// What stands before and after it in the draft.
    around: [String; 2],
    /// The text that it is to replace, and the tab's line end.
    style: Option<(String, &'static str)>,
    preview: Preview,
}

impl Reply {
    pub fn for_draft(draft: Draft, job: &Job) -> Self {
        let text = job.text.unwrap_or_default();
        let around = [&text[..job.part.start], &text[job.part.end..]].map(str::to_owned);
        let style = job
            .base()
            .filter(|_| !job.wants_patch())
            .map(|base| (base.to_owned(), cas_text::line_end(text)));
        Self { draft: Some(draft), is_patch: job.wants_patch(), around, style, ..Self::default() }
    }

    /// Puts what there is where the user can find it, marked as unfinished.
    pub(super) fn leave_in(&self, record: &mut Record) {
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

    fn kind(&self) -> Option<Kind> {
        self.draft.as_ref().map(|draft| draft.tab.kind)
    }
}

impl Turn {
    pub(super) async fn ask(
        &mut self,
        brief: &mut Brief,
        reply: &mut Reply,
    ) -> Result<Finish, Error> {
        let parts = self.parts.clone();
        let provider = parts.provider.as_deref().map_err(Error::clone)?;
        reply.model = self.model_for(provider, reply.kind()).await?;
        let (mut may_switch, mut may_summarise, mut ceiling) = (true, true, usize::MAX);
        loop {
            let model = reply.model.clone();
            self.events.send(Update::Model {
                provider: provider.profile().name.clone(),
                model: model.clone(),
            });
            if !brief.images.is_empty() {
                self.until_cancelled(check_sight(provider, &model)).await?;
            }
            let window = self
                .until_cancelled(async { Ok(self.window(provider, &model, brief.size()).await) })
                .await?;
            let budget = window.saturating_sub(brief.reply_size.max(window / 4)).min(ceiling);
            // A tenth is left for the words around a tab.
            let budget = provider.most_input().map_or(budget, |most| budget.min(most / 10 * 9));
            let (mut request, mut size, mut cuts) =
                brief.fit(&parts.phrases.prompts, &model, budget);
            if cuts.history && brief.is_chat && std::mem::take(&mut may_summarise) {
                self.summarise_chat(brief, &model, budget).await?;
                (request, size, cuts) = brief.fit(&parts.phrases.prompts, &model, budget);
            }
            let error = match self.stream(provider, request, reply).await {
                Ok(finish) => {
                    self.settle(provider, &finish, &model, size, ceiling < usize::MAX);
                    self.record.images.model = Some(model);
                    self.own_up(&cuts);
                    return Ok(finish);
                }
                Err(error) if !reply.text.is_empty() => return Err(error),
                Err(error) => error,
            };
            match error.code {
                Code::ModelNotFound if std::mem::take(&mut may_switch) => {
                    reply.model =
                        self.find_model(provider, reply.kind(), Some((model, error))).await?;
                }
                // Counting bytes is only an estimate; the provider's word is final.
                Code::ContextOverflow
                    if brief.fit(&parts.phrases.prompts, &model, size / 2).1 < size =>
                {
                    ceiling = size / 2;
                }
                Code::ContextOverflow => {
                    return Err(error
                        .hint("Nothing was cut to make it fit. Send less, or raise CAS_CONTEXT."));
                }
                _ => return Err(error),
            }
        }
    }

    /// In bytes, for a prompt of `size`.
    pub(super) async fn window(&self, provider: &dyn Provider, model: &str, size: usize) -> usize {
        if let Some(&bytes) = self.windows.known().get(model) {
            return bytes;
        }
        let asked_for = provider.profile().context;
        if size <= SMALL_BRIEF_BYTES {
            return asked_for.unwrap_or(ASSUMED_WINDOW) as usize * BYTES_PER_TOKEN;
        }
        // Many servers cannot say, and the request itself will report any real trouble.
        let described = tokio::time::timeout(DESCRIBE_TIMEOUT, provider.describe(model)).await;
        let described = described.ok().and_then(Result::ok).and_then(|model| model.context);
        let tokens = described.into_iter().chain(asked_for).min().unwrap_or(ASSUMED_WINDOW);
        let mut told = self.windows.tokens.lock();
        told.extend(described.map(|_| (model.to_owned(), tokens)));
        *self.windows.known().entry(model.to_owned()).or_insert(tokens as usize * BYTES_PER_TOKEN)
    }

    pub(super) fn settle(
        &self,
        provider: &dyn Provider,
        finish: &Finish,
        model: &str,
        size: usize,
        overflowed: bool,
    ) {
        if let Some(usage) = finish.usage {
            let told = self.windows.tokens.lock();
            let context = usage.context.or(told.get(model).copied()).or(provider.profile().context);
            self.events.send(Update::Usage(Usage { context, ..usage }));
        }
        if overflowed {
            self.windows.known().insert(model.to_owned(), size.max(SMALL_BRIEF_BYTES / 2) * 4 / 3);
        }
    }

    /// Nothing is cut in silence. A long chat is told once, since it is so from then on.
    fn own_up(&mut self, cuts: &Cuts) {
        for title in &cuts.tabs {
            self.notice(format!(
                "\"{title}\" does not fit the context window; the model saw its start and end."
            ));
        }
        if cuts.history && !self.windows.told_about_history.swap(true, Ordering::Relaxed) {
            self.notice(
                "The chat has outgrown the context window; the model sees only its latest part."
                    .into(),
            );
        }
    }

    pub(super) async fn stream(
        &mut self,
        provider: &dyn Provider,
        request: ModelRequest,
        reply: &mut Reply,
    ) -> Result<Finish, Error> {
        let (sink, mut stream) = tokio::sync::mpsc::unbounded_channel();
        let mut generation = pin!(provider.generate(request, sink));
        let mut ticks = interval_at(Instant::now() + CHECKPOINT_INTERVAL, CHECKPOINT_INTERVAL);
        let cancel = self.cancel.clone();
        let result = loop {
            tokio::select! {
                biased;
                () = cancel.cancelled() => break Err(Error::cancelled()),
                _ = ticks.tick() => self.checkpoint(|record| reply.leave_in(record)),
                Some(event) = stream.recv() => self.relay(event, reply),
                result = &mut generation => break result,
            }
        };
        while let Ok(event) = stream.try_recv() {
            self.relay(event, reply);
        }
        result
    }

    fn relay(&mut self, event: StreamEvent, reply: &mut Reply) {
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
                self.notice(format!(
                    "A closing think tag made the first {bytes} bytes of the reply reasoning."
                ));
                self.events.send(Update::Replace { text: String::new() });
                return self.relay(StreamEvent::Reasoning(text), reply);
            }
            StreamEvent::Retry { cause, delay } => Some(Update::Notice {
                text: format!("{cause}; trying again in {:.1} s", delay.as_secs_f32()),
            }),
            StreamEvent::Progress { .. } => None,
        };
        update.into_iter().for_each(|update| self.events.send(update));
    }
}

/// Some servers drop an image in silence, and the model then makes one up.
pub(super) async fn check_sight(provider: &dyn Provider, model: &str) -> Result<(), Error> {
    let described = tokio::time::timeout(DESCRIBE_TIMEOUT, provider.describe(model)).await;
    match described.ok().and_then(Result::ok).map(|model| model.abilities) {
        Some(known) if !known.is_empty() && !known.iter().any(|it| it == "vision") => {
            let error = Error::usage(Code::NoVision, format!("the model {model} takes no images"));
            Err(error.hint("/model chooses another, and /retry then sends the message again."))
        }
        _ => Ok(()),
    }
}

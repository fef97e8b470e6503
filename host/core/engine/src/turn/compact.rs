//! Summaries that stand for the start of a long conversation, made in the background. What one
//! covers is fixed when it is begun, and all of that is shown to the model that writes it.

use std::sync::Arc;

use cas_api::{Code, Error, Progress, Update, Usage};
use cas_ports::{BYTES_PER_TOKEN, Message, ModelRequest, Provider, Speaker, StreamEvent};
use cas_store::agent::Summary;
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use super::Turn;
use crate::{Phrases, Prompts, bug, contracts::check_finish, desk::Transaction, phrases::fill};

const SMALLEST_PORTION: usize = 1000;
/// A quarter of a window of a million tokens. Each summary carries them on to the next.
const MOST_WORDS_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum Subject {
    Chat,
    Agent,
}

/// One at a time.
#[derive(Default)]
pub struct Summariser {
    job: Option<JoinHandle<Result<Summary, Error>>>,
    /// One that has failed is not tried again until the conversation has this many tokens.
    retry_at: usize,
    /// Whether a later process will go on from it.
    is_wanted_later: bool,
}

pub struct Pace {
    /// In tokens: where a summary is begun, and where the next request has to wait for it.
    pub start: usize,
    pub full: usize,
    /// How much of the end stays as it is.
    pub kept_bytes: usize,
    pub window_bytes: usize,
}

pub struct Material {
    earlier: String,
    through: u64,
    pub transcript: String,
    pub words: Vec<String>,
}

impl Material {
    pub fn after(earlier: Option<Summary>, through: u64) -> Self {
        let (earlier, words) = earlier.map(|it| (it.text, it.words)).unwrap_or_default();
        Self { earlier, through, transcript: String::new(), words }
    }

    pub fn add(&mut self, label: &str, text: &str) {
        if !text.trim().is_empty() {
            self.transcript.extend(["[", label, "]\n", text, "\n\n"]);
        }
    }
}

/// The summary as the model gets it. Of the user's words it has all that fit a quarter of the
/// window: the first, which set the task, and then the latest.
pub fn told(summary: &Summary, prompts: &Prompts, window_bytes: usize) -> String {
    let words: String = fitting(&summary.words, window_bytes / 4)
        .map(|words| fill(&prompts.summary_words, &[("text", words)]))
        .collect();
    fill(&prompts.summary, &[("text", &summary.text), ("words", &words)])
}

fn fitting(words: &[String], mut room: usize) -> impl Iterator<Item = &String> {
    let mut kept = vec![false; words.len()];
    for at in (0..words.len()).take(1).chain((1..words.len()).rev()) {
        kept[at] = room.checked_sub(words[at].len()).map(|left| room = left).is_some();
    }
    words.iter().zip(kept).filter_map(|(words, is_kept)| is_kept.then_some(words))
}

impl Summariser {
    pub async fn finish(this: &Mutex<Self>) {
        let wanted = |this: &mut Self| this.job.take().filter(|_| this.is_wanted_later);
        let job = wanted(&mut this.lock());
        if let Some(job) = job {
            let _ = job.await;
        }
    }
}

impl Turn {
    pub(super) fn pace(
        &self,
        provider: &dyn Provider,
        window: usize,
        usage: Option<Usage>,
    ) -> Pace {
        let told = usage.and_then(|it| it.context).map(|tokens| tokens as usize * BYTES_PER_TOKEN);
        let window_bytes = told.into_iter().chain(provider.most_input()).fold(window, usize::min);
        let tokens = window_bytes / BYTES_PER_TOKEN;
        let start = self.parts.settings.compact_tokens.min(tokens / 10 * 6);
        Pace {
            start,
            full: tokens / 20 * 17,
            kept_bytes: start / 4 * BYTES_PER_TOKEN,
            window_bytes,
        }
    }

    fn summariser(&self, subject: Subject) -> &Mutex<Summariser> {
        &self.session.memory.summarisers[subject as usize]
    }

    /// Does nothing while one is being made. Without `tokens` it cannot be put off.
    pub(super) fn begin_summary(
        &mut self,
        subject: Subject,
        material: Material,
        model: &str,
        pace: &Pace,
        tokens: Option<usize>,
    ) {
        let memory = self.session.memory.clone();
        let (Ok(provider), mut slot) =
            (self.parts.provider.clone(), memory.summarisers[subject as usize].lock())
        else {
            return;
        };
        let is_busy = slot.job.as_ref().is_some_and(|job| !job.is_finished());
        if is_busy || tokens.is_some_and(|tokens| tokens < slot.retry_at) {
            return;
        }
        self.notice(
            "The conversation is long, so its earlier part is being summarised for the model. All of it stays stored.".into(),
        );
        let is_whole = self.prompt.history;
        slot.is_wanted_later = is_whole;
        let writer =
            Writer { provider, phrases: self.parts.phrases.clone(), model: model.to_owned() };
        let (session, portion) = (self.session.in_background(), pace.window_bytes / 2);
        slot.job = Some(tokio::spawn(async move {
            let work = async {
                let summary = writer.summarise(material, portion).await?;
                // Stored, it would stand for earlier turns that it has not seen.
                if !is_whole {
                    return Ok(summary);
                }
                session.write(move |desk| store(desk, subject, &summary).map(|()| summary)).await
            };
            let made = work.await;
            let later = if made.is_ok() { 0 } else { tokens.unwrap_or(0) / 8 * 9 };
            session.memory.summarisers[subject as usize].lock().retry_at = later;
            made.inspect_err(|error| {
                session.notify(format!("The conversation could not be summarised: {error}"))
            })
        }));
    }

    pub(super) fn ready_summary(&self, subject: Subject) -> Option<Summary> {
        let job = self.summariser(subject).lock().job.take_if(|job| job.is_finished())?;
        futures_util::FutureExt::now_or_never(tokio::task::unconstrained(job))?.ok()?.ok()
    }

    pub(super) async fn await_summary(&self, subject: Subject) -> Result<Option<Summary>, Error> {
        let Some(job) = self.summariser(subject).lock().job.take() else { return Ok(None) };
        let report = |finished| {
            let label = "summarising the conversation".into();
            self.events.send(Update::Progress(Progress { label, done: 0, total: 0, finished }));
        };
        report(false);
        let made = self.until_cancelled(async { job.await.map_err(bug) }).await;
        report(true);
        Ok(made?.ok())
    }
}

fn store(desk: &Transaction, subject: Subject, summary: &Summary) -> Result<(), Error> {
    let (store, id) = (desk.store, &desk.session.id);
    match subject {
        Subject::Chat if store.exchange(id, summary.through)?.is_some() => {
            Ok(store.put_chat_summary(id, summary)?)
        }
        Subject::Agent if store.step(id, summary.through)?.is_some() => {
            Ok(store.put_step_summary(id, summary)?)
        }
        _ => Err(crate::session::no_such(id)),
    }
}

struct Writer {
    provider: Arc<dyn Provider>,
    phrases: Arc<Phrases>,
    model: String,
}

impl Writer {
    /// Folds the transcript in, a portion at a time.
    async fn summarise(&self, material: Material, mut portion: usize) -> Result<Summary, Error> {
        let Material { earlier: mut text, through, transcript, words } = material;
        let mut rest = &*transcript;
        while !rest.is_empty() {
            let (now, later) =
                rest.split_at(rest.floor_char_boundary(portion.max(SMALLEST_PORTION)));
            let earlier =
                if text.is_empty() { String::new() } else { format!("[summary]\n{text}\n\n") };
            match self.ask(earlier + now).await {
                Err(error)
                    if error.code == Code::ContextOverflow && now.len() > SMALLEST_PORTION =>
                {
                    portion = now.len() / 2
                }
                made => (text, rest) = (made?, later),
            }
        }
        Ok(Summary { through, text, words: fitting(&words, MOST_WORDS_BYTES).cloned().collect() })
    }

    async fn ask(&self, text: String) -> Result<String, Error> {
        let request = ModelRequest {
            model: self.model.clone(),
            system: self.phrases.prompts.summarise.clone(),
            messages: vec![Message::text(Speaker::User, text)],
            ..ModelRequest::default()
        };
        let (sink, mut stream) = tokio::sync::mpsc::unbounded_channel();
        check_finish(&self.provider.generate(request, sink).await?)?;
        let mut text = String::new();
        while let Ok(event) = stream.try_recv() {
            match event {
                StreamEvent::Text(more) => text += &more,
                StreamEvent::TextWasReasoning => text.clear(),
                _ => {}
            }
        }
        Code::NotEmpty.require(!text.trim().is_empty(), "the summary is empty").map(|()| text)
    }
}

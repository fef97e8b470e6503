//! Collects what a turn produces, and stores it while the turn runs and when it ends.

use std::sync::{Arc, OnceLock};

use cas_api::{Error, ErrorKind, Outcome, Prompt, RequestId, Role};
use cas_session::session::Session;
use cas_store::{Draft, Exchange, Images, Message, usage::UsageRow};
use cas_tabs::transaction::Transaction;
use parking_lot::{Mutex, MutexGuard};
use tokio::task::JoinHandle;

use crate::journal::Journal;

pub const DRAFT_ADVICE: &str = "The text is a draft: /keep, /discard or /retry.";

/// Everything that a turn has produced so far and that has to be stored.
#[derive(Clone)]
pub struct Record {
    pub exchange: Exchange,
    pub draft: Option<Draft>,
    pub images: Images,
    pub journal: Journal,
    /// The waiting messages that the agent has read, and that are now part of the exchange.
    pub steering: Vec<RequestId>,
    /// What the turn has spent, with one row for each day.
    pub usage: Vec<UsageRow>,
    /// The exchange's number, once it has been stored.
    number: Arc<OnceLock<u64>>,
    is_served: bool,
}

impl Record {
    /// Adds a message to the exchange, unless it is blank.
    pub fn add(&mut self, role: Role, text: impl Into<String>) {
        let text = text.into();
        self.exchange.messages.extend((!text.trim().is_empty()).then(|| Message::new(role, text)));
    }

    /// Writes the record. The returned exchange and step numbers are valid only after the commit.
    fn store(&self, tx: &Transaction) -> Result<(u64, Vec<u64>), Error> {
        let (store, id, request) = (tx.store, &tx.session.id, self.exchange.request);
        match &self.draft {
            Some(draft) => store.put_draft(draft)?,
            None => store.remove_draft(id, request)?,
        }
        if !self.images.all.is_empty() {
            store.put_images(id, request, &self.images)?;
        }
        let number = store.put_exchange(id, self.number.get().copied(), &self.exchange)?;
        for request in &self.steering {
            store.remove_waiting(id, *request)?;
        }
        self.usage.iter().try_for_each(|row| store.put_usage(id, row))?;
        if self.is_served {
            store.set_served(id, number, !self.exchange.ended)?;
        }
        Ok((number, self.journal.store(tx)?))
    }
}

/// Holds a turn's record, which all parts of the turn add to.
pub struct Recorder {
    session: Session,
    record: Mutex<Record>,
    /// The write that is under way in the background.
    saving: Mutex<Option<JoinHandle<()>>>,
    is_stored: bool,
}

impl Recorder {
    pub fn new(session: Session, request: RequestId, prompt: &Prompt) -> Self {
        let exchange = Exchange {
            request,
            time: cas_store::now(),
            ended: false,
            attachment: None,
            passage: prompt.passage.clone(),
            is_by_agent: false,
            shares_secrets: false,
            context: Vec::new(),
            messages: Vec::new(),
        };
        let ((draft, images, journal, steering, usage, number), is_served) =
            (Default::default(), session.env.is_served);
        let record =
            Record { exchange, draft, images, journal, steering, usage, number, is_served };
        Self { session, record: record.into(), saving: Mutex::default(), is_stored: true }
    }

    /// Makes a recorder whose progress is never saved, for a subagent or for work in the background.
    pub fn unstored(self) -> Self {
        Self { is_stored: false, ..self }
    }

    pub fn lock(&self) -> MutexGuard<'_, Record> {
        self.record.lock()
    }

    pub fn add(&self, role: Role, text: impl Into<String>) {
        self.lock().add(role, text);
    }

    /// Stores what was spent now, if this recorder stores nothing else.
    pub async fn store_usage(&self) -> Result<(), Error> {
        let (rows, id) = (self.lock().usage.clone(), self.session.id().clone());
        if self.is_stored {
            return Ok(());
        }
        self.session
            .write_store(move |store| {
                Ok(rows.iter().try_for_each(|row| store.put_usage(&id, row))?)
            })
            .await
    }

    pub fn has_message(&self, text: &str) -> bool {
        self.lock().exchange.messages.iter().any(|message| message.text == text)
    }

    /// Stores the user's message before work starts, if a client relies on that: a backend has
    /// acknowledged it, or it `has_waited`. A waiting one leaves the queue in the same transaction.
    pub async fn begin(&self, has_waited: bool) -> Result<(), Error> {
        let record = self.lock().clone();
        let has_words = !record.exchange.messages.is_empty();
        if !(has_waited || (record.is_served && has_words)) {
            return Ok(());
        }
        let store = move |tx: &mut Transaction| {
            // Another process's client has withdrawn it.
            if has_waited && !tx.store.remove_waiting(&tx.session.id, record.exchange.request)? {
                return Err(Error::cancelled());
            }
            has_words.then(|| record.store(tx)).transpose()
        };
        let stored = self.session.write(store).await?;
        stored.map(|(number, _)| self.lock().number.set(number));
        Ok(())
    }

    /// Saves progress in the background in case of a crash, unless a write is already under way.
    pub fn save(&self, add_progress: impl FnOnce(&mut Record)) {
        if !self.is_stored {
            return self.lock().journal.number_without_storing();
        }
        let mut saving = self.saving.lock();
        let is_saving = saving.as_ref().is_some_and(|it| !it.is_finished());
        if is_saving || self.lock().exchange.messages.is_empty() {
            return;
        }
        let (mut record, session) = (self.lock().clone(), self.session.clone());
        // Leave out images and attachments, which can be large and which the user still has. A
        // backend keeps the attachment, since it has acknowledged the message.
        record.images = Images::default();
        record.exchange.attachment.take_if(|_| !record.is_served);
        add_progress(&mut record);
        *saving = Some(tokio::spawn(async move {
            let (number, journal) = (record.number.clone(), record.journal.clone());
            // If the store is failing, the turn's last write will say so.
            if let Ok((stored, steps)) = session.write(move |tx| record.store(tx)).await {
                let _ = number.set(stored);
                journal.confirm(steps);
            }
        }));
    }

    /// Stores everything so far, and waits until that write has succeeded or failed.
    pub async fn flush(&self) {
        self.wait().await;
        self.save(|_| {});
        self.wait().await;
    }

    /// Commits `work` together with the ended exchange.
    pub async fn finish(
        &self,
        work: impl FnOnce(&mut Transaction) -> Result<Outcome, Error> + Send + 'static,
    ) -> Result<Outcome, Error> {
        let mut record = Record { draft: None, ..self.ended().await };
        let commit = move |tx: &mut Transaction| {
            let outcome = work(tx)?;
            outcome.messages().for_each(|message| record.add(message.role, message.text));
            record.store(tx).map(|_| outcome)
        };
        self.session.write(commit).await
    }

    /// Stores a failure with the turn's partial results, and returns the error with hints added.
    pub async fn fail(&self, mut error: Error) -> Error {
        let mut record = self.ended().await;
        if let Some(draft) = &mut record.draft {
            draft.problem = Some(error.message.clone());
            error = error.hint(DRAFT_ADVICE);
        }
        if record.exchange.messages.is_empty() {
            return error;
        }
        let role = if error.kind == ErrorKind::Cancelled { Role::Notice } else { Role::Error };
        record.add(role, error.to_string());
        match self.session.write(move |tx| record.store(tx).map(drop)).await {
            Ok(()) => error,
            Err(unsaved) if unsaved.code == error.code => unsaved,
            Err(unsaved) => error.hint(unsaved),
        }
    }

    async fn ended(&self) -> Record {
        self.wait().await;
        let mut record = self.lock();
        record.exchange.ended = true;
        record.clone()
    }

    async fn wait(&self) {
        let Some(saving) = self.saving.lock().take() else { return };
        let _ = saving.await;
    }
}

/// Returns the command that the user has typed after `!` and its output, if the exchange is of one.
pub fn typed_command(exchange: &Exchange) -> Option<(&str, String)> {
    const OUTPUT_BYTES: usize = 6000;
    let [asked, .., result] = &exchange.messages[..] else { return None };
    let line = cas_router::slash::shell_command(&asked.text)?;
    let has_run =
        exchange.messages.iter().any(|it| matches!(it.role, Role::Call | Role::FailedCall))
            && !exchange.is_by_agent;
    has_run.then(|| (line, cas_text::excerpt(&result.text, OUTPUT_BYTES, "…")))
}

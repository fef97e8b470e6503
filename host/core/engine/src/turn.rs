//! The state that all work on one message shares, and the ways to notify or ask the user.

use std::sync::Arc;

use cas_api::{Code, Error, Outcome, Prompt, Question, RequestId, Role, TabId, Topic, Update};
use cas_ports::{Confinement, Launch, Services};
use cas_session::{events::Events, queue::Queue, session::Session};
use cas_tabs::transaction::Transaction;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{
    memory::{Memory, OpenSession},
    pending::PendingChanges,
    record::Recorder,
};

/// The context of one message. It is only ever borrowed, so that calls can run side by side.
pub struct Turn {
    pub request: RequestId,
    pub prompt: Prompt,
    pub services: Arc<Services>,
    pub session: Session,
    pub queue: Arc<Queue>,
    pub memory: Arc<Memory>,
    pub events: Events,
    pub cancel: CancellationToken,
    pub record: Recorder,
    /// The advisors' changes to their own state. They are stored if the turn succeeds.
    pub advisor_changes: Mutex<Vec<PendingChanges>>,
    /// The secret tabs that the user has agreed to send to the model.
    pub disclosed: Mutex<Vec<TabId>>,
    /// Held while a question is open, so that the user gets one at a time.
    pub question_lock: tokio::sync::Mutex<()>,
}

impl Turn {
    pub fn new(
        request: RequestId,
        prompt: Prompt,
        services: Arc<Services>,
        open: OpenSession,
        events: Events,
        cancel: CancellationToken,
    ) -> Self {
        let OpenSession { session, queue, memory } = open;
        let record = Recorder::new(session.clone(), request, &prompt);
        Self {
            request,
            prompt,
            services,
            session,
            queue,
            memory,
            events,
            cancel,
            record,
            advisor_changes: Mutex::default(),
            disclosed: Mutex::default(),
            question_lock: tokio::sync::Mutex::default(),
        }
    }

    /// Ends the turn successfully, and commits `work` together with the turn's exchange.
    pub async fn finish(
        &self,
        work: impl FnOnce(&mut Transaction) -> Result<Outcome, Error> + Send + 'static,
    ) -> Result<Outcome, Error> {
        let advice = std::mem::take(&mut *self.advisor_changes.lock());
        // Ignore a conflict: if another process has changed an advisor's state, its version stays.
        let store_advice =
            move |tx: &Transaction| advice.iter().for_each(|it| drop(it.store_state(tx)));
        self.record.finish(move |tx| work(tx).inspect(|_| store_advice(tx))).await
    }

    /// Ends the turn successfully, with nothing to store but the exchange.
    pub async fn answer(&self, outcome: impl Into<Outcome>) -> Result<Outcome, Error> {
        let outcome = outcome.into();
        self.finish(|_| Ok(outcome)).await
    }

    /// Shows the user a notice, and adds it to the stored chat.
    pub fn notice(&self, text: String) {
        self.record.add(Role::Notice, &text);
        self.events.send(Update::Notice { text });
    }

    /// Asks a yes-or-no question. Fails with `otherwise` on a no, or if nobody is there to ask.
    pub async fn confirm(&self, topic: Topic, otherwise: Error) -> Result<(), Error> {
        self.ask_user(topic, Vec::new(), None).await?.map(drop).ok_or(otherwise)
    }

    /// Returns the user's choice, or `None` for a no and when nobody is there to ask. With no options
    /// it is a yes or no. `yes` is the option that a plain yes stands for.
    pub async fn ask_user(
        &self,
        topic: Topic,
        options: Vec<String>,
        yes: Option<usize>,
    ) -> Result<Option<usize>, Error> {
        if !self.prompt.attended {
            return Ok(None);
        }
        let _only_question = self.question_lock.lock().await;
        let question = Question::new(&self.session.env.yes_no, topic, options, yes);
        self.until_cancelled(async { Ok(self.events.ask(question).await.ok()) }).await
    }

    /// Returns whether `what` must run without a sandbox. It is `true` only if the user has agreed.
    pub async fn confirm_unconfined(&self, launch: &Launch, what: String) -> Result<bool, Error> {
        let Confinement::Unavailable { why } = self.services.sandbox.confinement().await else {
            return Ok(false);
        };
        let explained = |error: Error| error.hint(format!("There is no sandbox here: {why}"));
        launch.permit.check_unconfined().map_err(explained)?;
        let refusal =
            Error::refused(Code::NoSandbox, format!("there is no sandbox ({why}), so nothing ran"))
                .hint("In a terminal, cas asks before each such run.");
        self.confirm(Topic::RunUnconfined { what, why }, refusal).await.map(|()| true)
    }

    pub async fn until_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.cancel.run_until_cancelled(work).await.unwrap_or_else(|| Err(Error::cancelled()))
    }

    pub fn check_cancelled(&self) -> Result<(), Error> {
        if self.cancel.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }
}

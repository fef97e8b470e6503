//! One message of the user's, from routing to the transaction that stores all that came of it.

mod ask;
mod brief;
mod chat;
mod command;
mod draft;
mod manage;
mod models;
mod run;

use std::sync::{Arc, OnceLock};

pub use ask::Windows;
use cas_api::{Error, ErrorKind, Outcome, Prompt, RequestId, Role, Update};
use cas_store::{self as store, Draft, Exchange, Message};
pub use models::prepare;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::{
    Events, Parts, actions,
    contracts::{self, Rule},
    desk::Desk,
    router::{self, Plan},
    session::Session,
};

pub struct Turn {
    prompt: Prompt,
    parts: Arc<Parts>,
    windows: Arc<Windows>,
    session: Session,
    events: Events,
    cancel: CancellationToken,
    record: Record,
    saving: Option<JoinHandle<()>>,
}

/// What there is to store of the turn so far.
#[derive(Clone)]
struct Record {
    exchange: Exchange,
    /// Known once the exchange has been stored.
    number: Arc<OnceLock<u64>>,
    draft: Option<Draft>,
}

impl Record {
    fn add(&mut self, role: Role, text: impl Into<String>) {
        let text = text.into();
        if !text.trim().is_empty() {
            self.exchange.messages.push(Message::new(role, text));
        }
    }

    fn store(&self, desk: &Desk) -> Result<u64, Error> {
        match &self.draft {
            Some(draft) => desk.store.put_draft(draft)?,
            None => desk.store.remove_draft(&desk.session.id, self.exchange.request)?,
        }
        Ok(desk.store.put_exchange(&desk.session.id, self.number.get().copied(), &self.exchange)?)
    }
}

impl Turn {
    pub fn new(
        request: RequestId,
        prompt: Prompt,
        parts: Arc<Parts>,
        windows: Arc<Windows>,
        session: Session,
        events: Events,
        cancel: CancellationToken,
    ) -> Self {
        let exchange = Exchange {
            request,
            time: store::now(),
            ended: false,
            attachment: None,
            messages: Vec::new(),
        };
        let record = Record { exchange, number: Arc::default(), draft: None };
        Self { prompt, parts, windows, session, events, cancel, record, saving: None }
    }

    pub async fn take(mut self) -> Result<Outcome, Error> {
        contracts::check_size(self.prompt.text.len(), "the message")?;
        contracts::check_size(
            self.prompt.attachment.as_ref().map_or(0, String::len),
            "the attachment",
        )?;
        self.record.exchange.attachment.clone_from(&self.prompt.attachment);
        self.record.add(Role::User, self.prompt.text.clone());
        match self.act().await {
            Ok(outcome) => Ok(outcome),
            Err(error) => Err(self.fail(error).await),
        }
    }

    async fn act(&mut self) -> Result<Outcome, Error> {
        let mut plan = self.plan().await?;
        if let Plan::Retry = plan {
            self.recall().await?;
            plan = self.plan().await?;
        }
        match plan {
            Plan::Chat { text, tab } => self.chat(text, tab).await,
            Plan::Create { request, outline, about } => self.create(request, outline, about).await,
            Plan::Edit { request, tab } => self.edit(request, tab).await,
            Plan::Run { tab, network } => self.run(tab, network).await,
            Plan::Close(tab) => self.finish(move |desk| desk.close(&tab.id)).await,
            Plan::Reopen(tab) => self.finish(move |desk| desk.reopen(&tab.id)).await,
            Plan::Step(tab, step) => self.finish(move |desk| desk.step(&tab.id, step)).await,
            Plan::Rename(tab, title) => self.finish(move |desk| desk.rename(&tab.id, &title)).await,
            Plan::Keep(draft) => {
                let kept = self.finish(move |desk| desk.keep_draft(draft)).await;
                actions::allow_override(&self.session, draft, kept).await
            }
            Plan::Discard(draft) => self.finish(move |desk| desk.discard_draft(draft)).await,
            Plan::Model { kind, name } => self.model_command(kind, name).await,
            Plan::Pull(name) => self.pull_command(name).await,
            Plan::Command { listed, text, tabs, selected } => {
                self.command(listed, text, tabs, selected).await
            }
            Plan::Manage(order) => self.manage(order).await,
            Plan::Install(tab) => self.install(tab).await,
            Plan::Help => {
                let text = router::help(self.parts.catalog.commands().await);
                self.finish(|_| Ok(Outcome::Text { text })).await
            }
            Plan::Retry => Err(Error::usage("command", "there is no message to send again")),
        }
    }

    async fn plan(&mut self) -> Result<Plan, Error> {
        let (Prompt { text, selected, .. }, mut troubles) = (&self.prompt, Vec::new());
        let routing =
            router::route(&self.parts, &self.session, text, selected.clone(), &mut troubles);
        let (route, plan) = self.until_cancelled(routing).await?;
        for trouble in troubles {
            self.notice(format!("{trouble}\nThe message was routed without that plugin."));
        }
        self.events.send(Update::Routed(route));
        plan
    }

    /// Puts the session's last message in the place of `/retry`.
    async fn recall(&mut self) -> Result<(), Error> {
        let last = self.session.read(|read, own| Ok(read.exchanges(&own.id, 0, |_| true)?.pop()));
        if let Some((_, Exchange { mut messages, attachment, .. })) = last.await? {
            messages.retain(|message| message.role == Role::User);
            self.prompt.text = messages.iter().map(|message| &*message.text).collect();
            self.prompt.attachment.clone_from(&attachment);
            (self.record.exchange.messages, self.record.exchange.attachment) =
                (messages, attachment);
        }
        Ok(())
    }

    /// Commits `work` together with the exchange that led to it.
    async fn finish(
        &mut self,
        work: impl FnOnce(&mut Desk) -> Result<Outcome, Error> + Send + 'static,
    ) -> Result<Outcome, Error> {
        let mut record = Record { draft: None, ..self.closing_record().await };
        let commit = move |desk: &mut Desk| {
            let outcome = work(desk)?;
            match &outcome {
                Outcome::Tab { report, .. } | Outcome::Report { report } => {
                    record.add(Role::Report, report)
                }
                Outcome::Command { text, report, .. } => {
                    record.add(Role::Output, text);
                    record.add(Role::Report, report);
                }
                Outcome::Ran(report) => record.add(Role::Report, report.to_string()),
                Outcome::Text { text } => record.add(Role::Notice, text),
                _ => {}
            }
            record.store(desk).map(|_| outcome)
        };
        self.session.write(commit).await
    }

    /// Stores the failure with whatever was made before it, and returns it with what to do next.
    async fn fail(&mut self, mut error: Error) -> Error {
        let mut record = self.closing_record().await;
        if let Some(draft) = &mut record.draft {
            draft.problem = Some(error.message.clone());
            error = error.hint("The text is a draft: /keep, /discard or /retry.");
        }
        if record.exchange.messages.is_empty() {
            return error;
        }
        let role = if error.kind == ErrorKind::Cancelled { Role::Notice } else { Role::Error };
        record.add(role, error.to_string());
        let clashed = error.code == Rule::CurrentBase.name();
        let store = move |desk: &mut Desk| {
            record.store(desk)?;
            if clashed { desk.rebase_draft(record.exchange.request) } else { Ok(()) }
        };
        match self.session.write(store).await {
            Ok(()) => error,
            Err(unsaved) if unsaved.code == error.code => unsaved,
            Err(unsaved) => error.hint(unsaved),
        }
    }

    async fn closing_record(&mut self) -> Record {
        if let Some(saving) = self.saving.take() {
            let _ = saving.await;
        }
        self.record.exchange.ended = true;
        self.record.clone()
    }

    /// Stores work in progress against a crash. The stream does not wait for it.
    fn checkpoint(&mut self, add_progress: impl FnOnce(&mut Record)) {
        if self.saving.as_ref().is_some_and(|saving| !saving.is_finished()) {
            return;
        }
        let (mut record, session) = (self.record.clone(), self.session.clone());
        // It can be large, and the user still has it.
        record.exchange.attachment = None;
        add_progress(&mut record);
        self.saving = Some(tokio::spawn(async move {
            let number = record.number.clone();
            // If the store is failing, the turn's last write will say so.
            if let Ok(stored) = session.write(move |desk| record.store(desk)).await {
                let _ = number.set(stored);
            }
        }));
    }

    fn notice(&mut self, text: String) {
        self.record.add(Role::Notice, &text);
        self.events.send(Update::Notice { text });
    }

    /// `otherwise` is the error for a no, and for when nobody is there to ask.
    async fn confirm(&self, question: String, otherwise: Error) -> Result<(), Error> {
        self.choose(question, Vec::new(), otherwise).await.map(drop)
    }

    async fn choose(
        &self,
        question: String,
        options: Vec<String>,
        otherwise: Error,
    ) -> Result<usize, Error> {
        if !self.prompt.attended {
            return Err(otherwise);
        }
        self.until_cancelled(async { self.events.ask(question, options).await.ok_or(otherwise) })
            .await
    }

    async fn until_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.cancel.run_until_cancelled(work).await.unwrap_or_else(|| Err(Error::cancelled()))
    }
}

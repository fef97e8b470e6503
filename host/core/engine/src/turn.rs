//! One message of the user's, from routing to the transaction that stores all that came of it.

mod advise;
pub mod agent;
mod ask;
mod attach;
mod brief;
mod chat;
mod checkpoints;
mod command;
mod compact;
mod disclose;
mod draft;
mod goal;
pub mod ingest;
mod manage;
mod models;
mod rewind;
mod run;
mod share;

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

pub use agent::{GoalPermissions, Memory, Meter};
pub use ask::ContextWindows;
use cas_api::{
    Author, Code, DraftId, Error, ErrorKind, Outcome, Prompt, RequestId, Role, TabId, Update,
};
use cas_store::{self as store, Draft, Exchange, Images, Message};
pub use models::{installed, prepare};
pub use share::live as live_shares;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use self::{agent::Journal, command::Changes};
use crate::{
    Events, Services, actions, contracts,
    desk::Transaction,
    files, lookup, mode, questions, revise,
    router::{self, Miss, Plan, Routed},
    session::Session,
    templates,
};

pub const DRAFT_ADVICE: &str = "The text is a draft: /keep, /discard or /retry.";

pub struct Turn {
    prompt: Prompt,
    parts: Arc<Services>,
    windows: Arc<ContextWindows>,
    session: Session,
    events: Events,
    cancel: CancellationToken,
    record: Record,
    /// What the advisors want to remember of this turn.
    learnt: Vec<Changes>,
    saving: Option<JoinHandle<()>>,
    /// The secret tabs that the user has agreed to send.
    disclosed: Vec<TabId>,
    /// If it works for a goal.
    mandate: Option<Arc<GoalPermissions>>,
}

/// What there is to store of the turn so far.
#[derive(Clone)]
struct Record {
    exchange: Exchange,
    /// Known once the exchange has been stored.
    number: Arc<OnceLock<u64>>,
    draft: Option<Draft>,
    images: Images,
    journal: Journal,
    is_served: bool,
    /// The waiting messages that have become part of the exchange.
    taken_up: Vec<RequestId>,
}

impl Record {
    fn add(&mut self, role: Role, text: impl Into<String>) {
        let text = text.into();
        if !text.trim().is_empty() {
            self.exchange.messages.push(Message::new(role, text));
        }
    }

    /// Gives the numbers of the exchange and of the steps, which hold only once it is committed.
    fn store(&self, desk: &Transaction) -> Result<(u64, Vec<u64>), Error> {
        match &self.draft {
            Some(draft) => desk.store.put_draft(draft)?,
            None => desk.store.remove_draft(&desk.session.id, self.exchange.request)?,
        }
        if !self.images.all.is_empty() {
            desk.store.put_images(&desk.session.id, self.exchange.request, &self.images)?;
        }
        let number = desk.store.put_exchange(
            &desk.session.id,
            self.number.get().copied(),
            &self.exchange,
        )?;
        for request in &self.taken_up {
            desk.store.remove_waiting(&desk.session.id, *request)?;
        }
        if self.is_served {
            desk.store.set_served(&desk.session.id, number, !self.exchange.ended)?;
        }
        Ok((number, self.journal.store(desk)?))
    }
}

impl Turn {
    pub fn new(
        request: RequestId,
        prompt: Prompt,
        parts: Arc<Services>,
        windows: Arc<ContextWindows>,
        session: Session,
        events: Events,
        cancel: CancellationToken,
    ) -> Self {
        let exchange = Exchange {
            request,
            time: store::now(),
            ended: false,
            attachment: None,
            passage: prompt.passage.clone(),
            is_agent_s: false,
            shares_secrets: false,
            messages: Vec::new(),
        };
        let record = Record {
            exchange,
            number: Arc::default(),
            draft: None,
            images: Images::default(),
            journal: Journal::default(),
            is_served: session.home.serving.is_on,
            taken_up: Vec::new(),
        };
        let (learnt, saving, disclosed, mandate) = Default::default();
        Self {
            prompt,
            parts,
            windows,
            session,
            events,
            cancel,
            record,
            learnt,
            saving,
            disclosed,
            mandate,
        }
    }

    /// A message that `has_waited` is among the session's waiting ones until it has begun.
    pub async fn take(mut self, has_waited: bool) -> Result<Outcome, Error> {
        if self.session.is_watched() {
            self.events.send(Update::Began { text: self.prompt.text.clone() });
        }
        self.admit(has_waited).await?;
        let result = match self.act().await {
            Ok(outcome) => Ok(outcome),
            Err(error) => Err(self.fail(error).await),
        };
        self.keep_to_budget().await;
        result
    }

    /// A message that a client counts on is stored before any work is done on it.
    async fn admit(&mut self, has_waited: bool) -> Result<(), Error> {
        let checked = self.check_sizes();
        if checked.is_ok() {
            self.record.exchange.attachment.clone_from(&self.prompt.attachment);
            self.record.add(Role::User, self.prompt.text.clone());
        }
        let (record, request) = (self.record.clone(), self.record.exchange.request);
        let has_words = !record.exchange.messages.is_empty();
        let store = move |desk: &mut Transaction| {
            // Another process's client has taken it back.
            if has_waited && !desk.store.remove_waiting(&desk.session.id, request)? {
                return Err(Error::cancelled());
            }
            has_words.then(|| record.store(desk)).transpose()
        };
        if (has_waited || (self.record.is_served && has_words))
            && let Some((number, _)) = self.session.write(store).await?
        {
            let _ = self.record.number.set(number);
        }
        checked
    }

    fn check_sizes(&self) -> Result<(), Error> {
        contracts::check_size(self.prompt.text.len(), "the message")?;
        contracts::check_size(
            self.prompt.attachment.as_ref().map_or(0, String::len),
            "the attachment",
        )?;
        contracts::check_size(
            self.prompt.passage.as_ref().map_or(0, |it| it.text.len()),
            "the selection",
        )
    }

    async fn act(&mut self) -> Result<Outcome, Error> {
        mode::direct(&mut self.prompt, &self.session)?;
        self.recover_commands().await;
        files::refresh(&self.session).await;
        let (mut plan, mut files) = self.plan().await?;
        files = self.meant(files).await?;
        files.append(&mut self.prompt.files);
        if let Plan::Retry = plan {
            // What its files held is in the exchange.
            self.recall().await?;
            plan = self.plan().await?.0;
        }
        self.attach(files).await?;
        if matches!(
            plan,
            Plan::Chat { .. }
                | Plan::Create { .. }
                | Plan::Combine { .. }
                | Plan::Edit { .. }
                | Plan::EditFile { .. }
                | Plan::Rewrite(_)
                | Plan::Agent(_)
        ) {
            // Both are sure to be needed, and so need not wait for the advisors or for the reply.
            self.parts.provider.iter().for_each(|provider| provider.warm_up());
            self.session.warm_up();
        }
        match plan {
            Plan::Chat { text, about } => self.chat(text, about).await,
            Plan::Create { request, outline, about } => self.create(request, outline, about).await,
            Plan::Combine { request, outline, tabs } => self.combine(request, outline, tabs).await,
            Plan::Edit { request, tab, about } => self.edit(request, tab, about).await,
            Plan::EditFile { request, path, about } => self.edit_file(request, path, about).await,
            Plan::Rewrite(request) => self.rewrite(request).await,
            Plan::Run(run) => self.run(run).await,
            Plan::Act(action) => {
                let outcome = actions::perform(&self.parts.runners, &self.session, action).await?;
                self.finish(|_| Ok(outcome)).await
            }
            Plan::Template(words) => {
                let outcome = templates::start(&self.parts.runners, &self.session, words).await?;
                self.finish(|_| Ok(outcome)).await
            }
            Plan::Search(words) => {
                let text =
                    self.session.read(move |read, _| lookup::search_text(read, &words)).await?;
                self.finish(|_| Ok(Outcome::Text { text })).await
            }
            Plan::Close(tab) => self.finish(move |desk| desk.close(&tab.id)).await,
            Plan::Reopen(tab) => self.finish(move |desk| desk.reopen(&tab.id)).await,
            Plan::Step(tab, step) => {
                let (home, files) = (self.session.home.clone(), self.session.files.clone());
                let _in_step = files.lock().await;
                self.finish(move |desk| revise::step(desk, &home, &tab.id, step)).await
            }
            Plan::Rename(tab, title) => self.finish(move |desk| desk.rename(&tab.id, &title)).await,
            Plan::Keep(draft) => self.finish(move |desk| desk.keep_draft(draft)).await,
            Plan::Discard(draft) => self.discard(draft).await,
            Plan::SetMode { agent, autonomy } => {
                let parts = self.parts.clone();
                self.finish(move |desk| mode::set(desk, &parts, agent, autonomy)).await
            }
            Plan::Model { kind, name } => self.model_command(kind, name).await,
            Plan::Pull(name) => self.pull_command(name).await,
            Plan::Command { listed, text, tabs, selected } => {
                self.command(listed, text, tabs, selected).await
            }
            Plan::Manage(order) => self.manage(order).await,
            Plan::Install(tab) => self.install(tab).await,
            Plan::Agent(task) => self.agent(task).await,
            Plan::Rewind(step) => self.rewind(step).await,
            Plan::Tool { name, arguments } => self.call_tool(name, arguments).await,
            Plan::Steps(back) => self.review_steps(back.unwrap_or(0)).await,
            Plan::Approvals(words) => self.approvals(words).await,
            Plan::Ingest(words) => self.ingest(&words).await,
            Plan::Reconnect(name) => self.reconnect(&name).await,
            Plan::Share(tab, time) => self.share(tab, &time).await,
            Plan::Goal(action) => self.goal(action).await,
            Plan::Shares => self.list_shares().await,
            Plan::Unshare(links) => self.unshare(links).await,
            Plan::Help => {
                let text = router::help(self.parts.catalog.commands().await);
                self.finish(|_| Ok(Outcome::Text { text })).await
            }
            Plan::Retry => Err(Error::usage(Code::Command, "there is no message to send again")),
        }
    }

    /// Words that the user typed are dropped only after a yes.
    async fn discard(&mut self, id: DraftId) -> Result<Outcome, Error> {
        let drafts = self.session.glance(|read, own| Ok(read.drafts(&own.id)?))?;
        let own = drafts.iter().find(|it| it.id == id && it.is_offer && it.author == Author::User);
        if let Some(Draft { tab, .. }) = own.filter(|_| self.prompt.attended) {
            let question =
                format!("The offer for \"{}\" has words that you typed. Drop them?", tab.title);
            self.confirm(question, Error::cancelled()).await?;
        }
        self.finish(move |desk| desk.discard_draft(id)).await
    }

    /// With the files that the message names. The user settles each tie between tabs.
    async fn plan(&mut self) -> Result<(Plan, Vec<PathBuf>), Error> {
        let mut chosen = Vec::new();
        loop {
            let routing = router::route(&self.parts, &self.session, &self.prompt, &chosen);
            let Routed { route, plan, files, troubles } = self.until_cancelled(routing).await?;
            for trouble in troubles.into_iter().filter(|_| chosen.is_empty()) {
                self.notice(format!("{trouble}\nThe message was routed without that plugin."));
            }
            self.events.send(Update::Routed(route));
            let tabs = match plan {
                Ok(plan) => return Ok((plan, files)),
                Err(Miss::Tie(tabs)) => tabs,
                Err(other) => return Err(other.into()),
            };
            let titles = tabs.iter().map(|tab| tab.title.clone()).collect();
            let undecided = Miss::Tie(tabs.clone()).into();
            let choice =
                self.choose("Which tab do you mean?".into(), titles, None, undecided).await?;
            chosen.push(tabs[choice].id.clone());
        }
    }

    /// Puts the session's last message in the place of `/retry`. A choice of model does not count.
    async fn recall(&mut self) -> Result<(), Error> {
        let request = self.record.exchange.request;
        let last = self.session.read(move |read, own| {
            let counts = |it: &Exchange| {
                it.request != request
                    && !it.messages.iter().take(1).any(|m| router::is_set_up(&m.text))
            };
            let found = read.exchanges(&own.id, 0, counts)?.into_iter().next();
            let Some((_, last)) = found.filter(|(_, first)| counts(first)) else { return Ok(None) };
            Ok(Some((read.images(&own.id, last.request)?.unwrap_or_default(), last)))
        });
        if let Some((
            images,
            Exchange { mut messages, attachment, passage, is_agent_s, shares_secrets, .. },
        )) = last.await?
        {
            messages.truncate(1);
            (self.prompt.agent, self.record.exchange.shares_secrets) = (is_agent_s, shares_secrets);
            self.prompt.text = messages.iter().map(|message| &*message.text).collect();
            (self.prompt.attachment, self.prompt.passage) = (attachment.clone(), passage.clone());
            let exchange = &mut self.record.exchange;
            (exchange.messages, exchange.attachment, exchange.passage) =
                (messages, attachment, passage);
            self.record.images = Images { model: None, ..images };
        }
        Ok(())
    }

    /// Commits `work` together with the exchange that led to it.
    async fn finish(
        &mut self,
        work: impl FnOnce(&mut Transaction) -> Result<Outcome, Error> + Send + 'static,
    ) -> Result<Outcome, Error> {
        let mut record = Record { draft: None, ..self.closing_record().await };
        let learnt = std::mem::take(&mut self.learnt);
        let commit = move |desk: &mut Transaction| {
            let outcome = work(desk)?;
            // If another process's advisor has learnt something meanwhile, that will do.
            learnt.iter().for_each(|changes| drop(changes.store_state(desk)));
            match &outcome {
                Outcome::Tab { report, .. }
                | Outcome::Report { report }
                | Outcome::Agent { report, .. } => record.add(Role::Report, report),
                Outcome::Command { text, report, .. } => {
                    record.add(Role::Command, text);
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
            error = error.hint(DRAFT_ADVICE);
        }
        if record.exchange.messages.is_empty() {
            return error;
        }
        let role = if error.kind == ErrorKind::Cancelled { Role::Notice } else { Role::Error };
        record.add(role, error.to_string());
        match self.session.write(move |desk| record.store(desk).map(drop)).await {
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
        if self.record.exchange.messages.is_empty()
            || self.saving.as_ref().is_some_and(|saving| !saving.is_finished())
        {
            return;
        }
        let (mut record, session) = (self.record.clone(), self.session.clone());
        // They can be large, and the user still has them, unless a backend has acknowledged them.
        record.images = Images::default();
        record.exchange.attachment.take_if(|_| !record.is_served);
        add_progress(&mut record);
        self.saving = Some(tokio::spawn(async move {
            let (number, journal) = (record.number.clone(), record.journal.clone());
            // If the store is failing, the turn's last write will say so.
            if let Ok((stored, steps)) = session.write(move |desk| record.store(desk)).await {
                let _ = number.set(stored);
                journal.confirm(steps);
            }
        }));
    }

    fn notice(&mut self, text: String) {
        self.record.add(Role::Notice, &text);
        self.events.send(Update::Notice { text });
    }

    /// `otherwise` is the error for a no, and for when nobody is there to ask.
    async fn confirm(&self, text: String, otherwise: Error) -> Result<(), Error> {
        self.choose(text, Vec::new(), None, otherwise).await.map(drop)
    }

    async fn choose(
        &self,
        text: String,
        options: Vec<String>,
        yes: Option<usize>,
        otherwise: Error,
    ) -> Result<usize, Error> {
        self.ask_user(text, options, yes).await?.ok_or(otherwise)
    }

    /// Returns the user's choice, or `None` for a no and when nobody is there to ask. With no options
    /// it is a yes or no. `yes` is the option that a plain yes stands for.
    async fn ask_user(
        &self,
        text: String,
        options: Vec<String>,
        yes: Option<usize>,
    ) -> Result<Option<usize>, Error> {
        let usual = &self.session.home.goals.answers;
        let question = match options.is_empty() {
            _ if !self.prompt.attended => return Ok(None),
            true => questions::yes_or_no(usual, text),
            false => questions::choice(usual, text, options, yes),
        };
        self.until_cancelled(async { Ok(self.events.ask(question).await.ok()) }).await
    }

    async fn until_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.cancel.run_until_cancelled(work).await.unwrap_or_else(|| Err(Error::cancelled()))
    }
}

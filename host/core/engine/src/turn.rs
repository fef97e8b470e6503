//! The state that all work on one message shares, and the ways to notify or ask the user.

use std::{collections::BTreeSet, sync::Arc, time::Instant};

use async_trait::async_trait;
use cas_api::{
    Code, Error, Outcome, Prompt, Question, RequestId, Role, SkillInfo, TabId, Topic, TurnUsage,
    Update,
};
use cas_ports::{
    CallerRights, CommandListing, Confinement, Handoff, HookCall, Launch, ModelSource, Services,
    SubagentJob, SubagentReport, TaskTerms, Verdict, history::HookChange,
};
use cas_session::{events::Events, queue::Queue, session::Session};
use cas_tabs::transaction::Transaction;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use crate::{
    agent::{context::ToolContext, goal_permissions::GoalPermissions},
    memory::Memory,
    pending::PendingChanges,
    plugins::session::PluginSession,
    record::Recorder,
};

/// A session with the state that only the engine has.
#[derive(Clone)]
pub struct OpenSession {
    pub session: Session,
    pub queue: Arc<Queue>,
    pub memory: Arc<Memory>,
    pub plugins: Arc<PluginSession>,
    pub nested: &'static dyn NestedWork,
}

impl OpenSession {
    pub fn new(session: Session, nested: &'static dyn NestedWork) -> Self {
        let (queue, memory, plugins) = Default::default();
        Self { session, queue, memory, plugins, nested }
    }
}

/// The context of one message. It is only ever borrowed, so that calls can run side by side.
pub struct Turn {
    pub request: RequestId,
    pub prompt: Prompt,
    pub services: Arc<Services>,
    pub session: Session,
    pub queue: Arc<Queue>,
    pub memory: Arc<Memory>,
    pub plugins: Arc<PluginSession>,
    pub nested: &'static dyn NestedWork,
    pub events: Events,
    pub cancel: CancellationToken,
    pub record: Recorder,
    pub started: Instant,
    /// The goal's permissions, if the turn is a goal's.
    pub goal: Option<Arc<GoalPermissions>>,
    pub subagent: Option<Subagent>,
    /// What the plugins that have handed this work over have changed about the agent, outermost first.
    pub terms: Vec<TaskTerms>,
    pub discovered: Arc<OnceCell<Discovered>>,
    /// Whether no message of the user's has asked for this work.
    pub is_unprompted: bool,
    /// What the agent, plugins and subagents share while they work in the project, from its first use on.
    pub project_work: Mutex<Option<ToolContext>>,
    /// The tokens of all requests, those of plugins and subagents included.
    pub usage: Mutex<TurnUsage>,
    /// The dollars that the message has cost so far. Its subagents add to the same sum.
    pub usd: Arc<Mutex<f64>>,
    /// What hooks have changed, until the agent's steps have it.
    pub hook_changes: Mutex<Vec<HookChange>>,
    /// The advisors' changes to their own state. They are stored if the turn succeeds.
    pub advisor_changes: Mutex<Vec<PendingChanges>>,
    /// The secret tabs that the user has agreed to send to the model.
    pub disclosed: Mutex<Vec<TabId>>,
    /// Held while a question is open, so that the user gets one at a time.
    pub question_lock: Arc<tokio::sync::Mutex<()>>,
}

/// The terms of a turn that a subagent works in.
pub struct Subagent {
    /// The plugin that has started it.
    pub plugin: String,
    /// What the user sees it as.
    pub name: String,
    /// The plugin's rights, if it works for the plugin. Without them it works for the user's agent.
    pub rights: Option<CallerRights>,
    pub max_tokens: u64,
}

/// What the hooks on `discover` have found.
#[derive(Default)]
pub struct Discovered {
    pub skills: Vec<SkillInfo>,
    pub commands: Vec<CommandListing>,
    /// Each plugin with each kind of thing that it has found.
    pub kinds: BTreeSet<(String, String)>,
}

/// Starts work that may itself need everything that a turn can do. `nested` implements it.
#[async_trait]
pub trait NestedWork: Sync {
    async fn call_hook(&self, turn: &Turn, call: HookCall<'_>) -> Result<Verdict, Error>;

    async fn run_subagent(
        &self,
        turn: &Turn,
        plugin: &str,
        job: SubagentJob,
    ) -> Result<SubagentReport, Error>;

    /// Has a subagent of the user's agent do a task, and returns its report.
    async fn delegate(&self, turn: &Turn, plugin: &str, task: Handoff) -> Result<String, Error>;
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
        let OpenSession { session, queue, memory, plugins, nested } = open;
        let record = Recorder::new(session.clone(), request, &prompt);
        Self {
            request,
            prompt,
            services,
            session,
            queue,
            memory,
            plugins,
            nested,
            events,
            cancel,
            record,
            started: Instant::now(),
            goal: None,
            subagent: None,
            terms: Vec::new(),
            discovered: Arc::default(),
            is_unprompted: false,
            project_work: Mutex::default(),
            usage: Mutex::default(),
            usd: Arc::default(),
            hook_changes: Mutex::default(),
            advisor_changes: Mutex::default(),
            disclosed: Mutex::default(),
            question_lock: Arc::default(),
        }
    }

    /// Creates the context for work in the background, such as a watching hook's. Nobody is there to
    /// ask, the user gets only its notices, and the chat keeps nothing of it.
    pub fn in_background(services: Arc<Services>, open: OpenSession) -> Self {
        let open =
            OpenSession { session: open.session.in_background(), queue: Arc::default(), ..open };
        let events = open.session.events().only(|update| matches!(update, Update::Notice { .. }));
        let (prompt, cancel) =
            (Prompt { history: true, ..Prompt::default() }, open.plugins.cancel.clone());
        let turn = Self::new(RequestId::random(), prompt, services, open, events, cancel);
        Self { record: turn.record.unstored(), is_unprompted: true, ..turn }
    }

    /// Returns the context for work beside this turn, with no more autonomy than it has.
    pub fn background(&self) -> Self {
        let mut own = Self::in_background(self.services.clone(), self.open_session());
        let lowered = self.project_work.lock().as_ref().and_then(ToolContext::lowered_autonomy);
        own.prompt.autonomy = lowered.or(self.prompt.autonomy);
        own.goal = self.goal.clone();
        own
    }

    /// Returns the provider and the models that the session uses now.
    pub fn model_source(&self) -> ModelSource {
        cas_session::provider::current(&self.session, &self.services)
    }

    pub fn open_session(&self) -> OpenSession {
        let Self { session, queue, memory, plugins, nested, .. } = self;
        let (session, queue, memory, plugins) =
            (session.clone(), queue.clone(), memory.clone(), plugins.clone());
        OpenSession { session, queue, memory, plugins, nested: *nested }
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

    /// Like [`confirm_unconfined`](Self::confirm_unconfined) for a plugin's program in the project. It
    /// also asks if the sandbox cannot hide the project's secret files.
    pub async fn confirm_unguarded(&self, launch: &Launch, what: String) -> Result<bool, Error> {
        let unconfined = self.confirm_unconfined(launch, what.clone()).await?;
        if !unconfined && !self.services.sandbox.guards_subpaths().await {
            let why =
                "the sandbox on this machine cannot hide the project's secret files".to_owned();
            let refusal = Error::refused(
                Code::NoSandbox,
                format!("{why}, so {} did not start", launch.language),
            );
            self.confirm(Topic::RunUnconfined { what, why }, refusal).await?;
        }
        Ok(unconfined)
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

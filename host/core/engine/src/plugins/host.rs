//! Runs a plugin's call, and serves the requests that it makes of the host meanwhile.

use std::{pin::pin, sync::Arc};

use cas_agent::read_tracker::ReadTracker;
use cas_api::{Code, Ending, Error, Progress, Stream, TabId, Update};
use cas_ports::{
    ExecOutput, Handoff, HostLink, HostRequest, Launch, ModelQuestion, ProcessRequest, Uses, give,
};
use cas_store::Tab;
use cas_tabs::query;
use parking_lot::Mutex;
use tokio::sync::mpsc::unbounded_channel;

use crate::{
    agent::{plugin_actions::act_for_plugin, project::project},
    pending::PendingChanges,
    plugins::{
        ask_model::ask_for_plugin,
        conversation::latest_messages,
        questions::{choose, consent, fill_form},
    },
    turn::Turn,
};

tokio::task_local! {
    /// The plugins whose calls wait for what is happening now, so that their instances are busy.
    static WAITING: Vec<String>;
}

/// Answers a running plugin's requests.
pub trait Serve {
    fn host(&self) -> &PluginHost<'_>;

    fn serve(&mut self, request: HostRequest) -> impl Future<Output = ()> + Send;
}

/// Starts a plugin's call with `start`, and serves its requests until it returns or is cancelled.
pub async fn run_plugin<T, F: Future<Output = Result<T, Error>>>(
    turn: &Turn,
    server: &mut impl Serve,
    start: impl FnOnce(HostLink) -> F,
) -> Result<T, Error> {
    let (sink, mut requests) = unbounded_channel();
    let (plugin, uses_project) =
        (server.host().changes.plugin().to_owned(), server.host().uses_project);
    let mut waiting = WAITING.try_with(Clone::clone).unwrap_or_default();
    let link = HostLink {
        requests: sink,
        instances: (!waiting.contains(&plugin)).then(|| turn.plugins.instances.clone()),
        is_nested: !waiting.is_empty(),
        directory: turn.session.directory().to_owned(),
        project: uses_project.then(|| project(turn).ok()).flatten(),
    };
    waiting.push(plugin);
    let context = crate::trace::context(&turn.session);
    let mut running = pin!(context.clone().scope(start(link)));
    let result = loop {
        tokio::select! {
            biased;
            () = turn.cancel.cancelled() => break Err(Error::cancelled()),
            Some(request) = requests.recv() => {
                WAITING.scope(waiting.clone(), Box::pin(context.clone().scope(server.serve(request)))).await
            }
            result = &mut running => break result,
        }
    };
    // Serve the last notifications, which the plugin sent without waiting for an answer.
    use HostRequest::{Log, Notice, Progress};
    while let Ok(request @ (Progress(_) | Notice(_) | Log(_))) = requests.try_recv() {
        Box::pin(server.serve(request)).await;
    }
    if server.host().has_changed_screen {
        turn.plugins.screen.publish(&turn.session);
    }
    result
}

/// Serves the capabilities that commands, hooks, advisors and tools have in common.
pub struct PluginHost<'t> {
    turn: &'t Turn,
    pub changes: PendingChanges,
    progress: Option<Progress>,
    uses_project: bool,
    /// The project's files that the plugin has read for itself in this call.
    reads: Arc<Mutex<ReadTracker>>,
    has_changed_screen: bool,
    /// Whether the plugin has had a question that nobody was there to answer.
    pub was_unanswered: bool,
    pub may_hand_over: bool,
    /// The task that the plugin has handed to the agent.
    pub handoff: Option<Handoff>,
}

impl<'t> PluginHost<'t> {
    /// Creates the host for one call of `plugin`, which can see only `tabs`.
    pub fn new(turn: &'t Turn, plugin: &str, tabs: Vec<Tab>, selected: Option<TabId>) -> Self {
        let (session, phrases) = (turn.session.clone(), turn.services.phrases.clone());
        let changes = PendingChanges::new(plugin, session, phrases, tabs, selected);
        let (progress, uses_project, reads, has_changed_screen, was_unanswered) =
            Default::default();
        let (may_hand_over, handoff) = Default::default();
        Self {
            turn,
            changes,
            progress,
            uses_project,
            reads,
            has_changed_screen,
            was_unanswered,
            may_hand_over,
            handoff,
        }
    }

    /// Creates the host for a call that sees all open tabs, if it `uses` them.
    pub fn for_handler(turn: &'t Turn, plugin: &str, uses: Uses) -> Result<Self, Error> {
        let open = || {
            turn.session
                .read_now(|read, own| Ok((query::open_tabs(read, own)?, own.active.clone())))
        };
        let (tabs, active) = uses.tabs.then(open).transpose()?.unwrap_or_default();
        Ok(Self::new(turn, plugin, tabs, active).using(uses))
    }

    /// Lets the plugin work in the project, if it `uses` that.
    pub fn using(self, uses: Uses) -> Self {
        Self { uses_project: uses.project, ..self }
    }

    /// Replaces the plugin's one line of progress.
    pub fn show_progress(&mut self, next: Option<Progress>) {
        let label = next.as_ref().map(|next| &next.label);
        let ended = std::mem::replace(&mut self.progress, next.clone())
            .filter(|old| Some(&old.label) != label);
        let ended = ended.map(|old| Progress { finished: true, ..old });
        for step in ended.into_iter().chain(next) {
            self.turn.events.send(Update::Progress(step));
        }
    }
}

impl Serve for PluginHost<'_> {
    fn host(&self) -> &PluginHost<'_> {
        self
    }

    async fn serve(&mut self, request: HostRequest) {
        let (turn, changes) = (self.turn, &mut self.changes);
        let plugin = changes.plugin().to_owned();
        match request {
            HostRequest::Tabs(answer) => give(answer, Ok(changes.tabs())),
            HostRequest::Read(tab, answer) => give(answer, changes.show(&tab).await),
            HostRequest::Recent(days, answer) => give(answer, changes.recent(days).await),
            HostRequest::Origin(origin, answer) => {
                give(answer, consent(turn, &plugin, &origin).await)
            }
            HostRequest::Create { title, kind, text, answer } => {
                give(answer, changes.create(&turn.services.runners, &title, kind, text).await)
            }
            HostRequest::Update { tab, text, answer } => {
                give(answer, changes.update(&tab, text).await)
            }
            HostRequest::Get(key, answer) => {
                give(answer, changes.state().await.map(|state| state.get(&key).cloned()))
            }
            HostRequest::Keys(answer) => {
                give(answer, changes.state().await.map(|state| state.keys().cloned().collect()))
            }
            HostRequest::Set { key, value, quota, answer } => {
                give(answer, changes.set(key, value, quota).await)
            }
            HostRequest::Model(question, answer) => {
                let known = changes.credentials();
                let mask = |text: &str| cas_text::credentials::mask_with(text, known).into_owned();
                let (system, prompt) = (mask(&question.system), mask(&question.prompt));
                let masked = ModelQuestion { system, prompt, ..question };
                give(
                    answer,
                    async {
                        count_if_unprompted(turn, &plugin)?;
                        ask_for_plugin(turn, masked).await
                    }
                    .await,
                )
            }
            HostRequest::Exec(launch, answer) => give(answer, exec(turn, &plugin, *launch).await),
            HostRequest::Question { text, options, answer } => {
                self.was_unanswered |= !turn.prompt.attended;
                give(answer, choose(turn, plugin, text, options).await)
            }
            HostRequest::Form(title, fields, answer) => {
                self.was_unanswered |= !turn.prompt.attended;
                give(answer, fill_form(turn, plugin, title, fields).await)
            }
            HostRequest::Screen(change, answer) => {
                self.has_changed_screen = true;
                give(answer, turn.plugins.screen.change(&turn.session, &plugin, change))
            }
            HostRequest::Messages(most, answer) => give(answer, latest_messages(turn, most).await),
            HostRequest::Usage(answer) => give(answer, Ok(*turn.plugins.usage.lock())),
            HostRequest::Timer(name, delay, answer) => {
                give(answer, turn.plugins.timers.set(&plugin, name, delay));
                turn.session.changed.notify_one();
            }
            HostRequest::Subagent(job, answer) => {
                let run = async {
                    count_if_unprompted(turn, &plugin)?;
                    turn.nested.run_subagent(turn, &plugin, job).await
                };
                give(answer, run.await)
            }
            HostRequest::HandOver(task, answer) => {
                let why = "only a command can hand a task over, or a tool whose `access` is \"read\" or absent";
                let checked = Code::NoCommand.require(self.may_hand_over, why);
                give(answer, checked.map(|()| self.handoff = Some(*task)))
            }
            HostRequest::Process(program, request) => {
                serve_process(turn, &plugin, &program, request).await
            }
            HostRequest::ToolRequest(request) => {
                act_for_plugin(turn, &plugin, &self.reads, request).await
            }
            HostRequest::Notice(line) | HostRequest::Log(line) => turn.notice(line),
            HostRequest::Progress(progress) => {
                let label = format!("{plugin}: {}", progress.label);
                self.show_progress(Some(Progress { label, ..progress }))
            }
        }
    }
}

/// Fails if the plugin has spent tokens or started programs in the background too often.
fn count_if_unprompted(turn: &Turn, plugin: &str) -> Result<(), Error> {
    if turn.is_unprompted { turn.plugins.act_unprompted(plugin) } else { Ok(()) }
}

async fn serve_process(turn: &Turn, plugin: &str, program: &str, request: ProcessRequest) {
    let processes = &turn.plugins.processes;
    match request {
        ProcessRequest::Start(launch, answer) => {
            give(answer, start_process(turn, plugin, program, *launch).await)
        }
        ProcessRequest::Write(bytes, answer) => {
            give(answer, turn.until_cancelled(processes.write(plugin, program, &bytes)).await)
        }
        ProcessRequest::Read(wait, answer) => {
            give(answer, turn.until_cancelled(processes.read(plugin, program, wait)).await)
        }
        ProcessRequest::Stop(answer) => {
            processes.stop(plugin, program).await;
            give(answer, Ok(()))
        }
    }
}

/// Starts a plugin's process, unless it is running. Returns whether it did.
async fn start_process(
    turn: &Turn,
    plugin: &str,
    program: &str,
    launch: Launch,
) -> Result<bool, Error> {
    let (processes, sandbox) = (&turn.plugins.processes, turn.services.sandbox.clone());
    if processes.is_current(plugin, program).await {
        return Ok(false);
    }
    count_if_unprompted(turn, plugin)?;
    let what = format!("{program} {:?} for {plugin}", launch.user_args);
    let unconfined = turn.confirm_unguarded(&launch, what).await?;
    let key = (plugin.to_owned(), program.to_owned());
    processes.start(key, (launch, unconfined), sandbox, turn.session.changed.clone()).await;
    Ok(true)
}

async fn exec(turn: &Turn, plugin: &str, launch: Launch) -> Result<ExecOutput, Error> {
    let program = launch.language.clone();
    let what = format!("{program} {:?} for {plugin}", launch.args);
    let unconfined = turn.confirm_unconfined(&launch, what).await?;
    let (sink, mut stream) = unbounded_channel();
    let finished = turn.services.sandbox.run(launch, unconfined, sink, turn.cancel.clone()).await?;
    let status = match finished.ending {
        _ if finished.truncated => {
            return Err(Error::failed(Code::TooMuchOutput, format!("{program} printed too much")));
        }
        Ending::Exit(status) => status,
        Ending::Signal(signal) => 128 + signal,
        Ending::Cancelled => return Err(Error::cancelled()),
        Ending::TimedOut => {
            let late = Error::failed(Code::Timeout, format!("{program} timed out"));
            return Err(late.hint("CAS_RUN_TIMEOUT sets the limit, in seconds."));
        }
    };
    let mut printed = ExecOutput { status, stdout: String::new(), stderr: String::new() };
    while let Ok((stream, text)) = stream.try_recv() {
        *if stream == Stream::Stdout { &mut printed.stdout } else { &mut printed.stderr } += &text;
    }
    Ok(printed)
}

//! A worker carries out a goal's steps for as long as there are any. All of its state is in the
//! goal's log, so it can be killed at any moment.

use std::{
    collections::BTreeSet,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use cas_api::{
    CallState, Code, Error, ErrorKind, GoalId, Outcome, Prompt, RequestId, Role, SessionChoice,
    Update,
};
use cas_goals::{Decision, Event, Goal, GoalSpec, HEARTBEAT, Report, Task, Verdict, Wait};
use cas_session::{
    blocking::{blocking, bug},
    events::Events,
    goal_cache::now_millis,
    liveness::{is_alive, register},
    session::Session,
};
use cas_store::Writer;
use cas_tabs::transaction::Transaction;
use tempfile::NamedTempFile;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{
    agent::{
        goal_permissions::{GoalPermissions, Meter},
        recovery,
        task::{run_check, run_task},
    },
    goals::tampering,
    hooks,
    nested::Nested,
    pool::EnginePool,
    trace,
    turn::{OpenSession, Turn},
    worker::{
        prompt::prompt,
        tab::{publish, title},
    },
};

/// How often a running task checks whether it has to stop.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// The number of outages at which a worker with `WaitPolicy::Brief` gives up.
const BRIEF_OUTAGES: u32 = 3;
/// A timer stands still while the machine is suspended, so a long wait rereads the clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// Says what a worker waits for. It always waits for monitors and for other workers.
#[derive(Clone, Copy, PartialEq)]
pub enum WaitPolicy {
    /// It waits out only a short outage, since somebody is waiting for it to return.
    Brief,
    /// It also waits for answers, for a paused goal to resume, and for any outage to end.
    Endless,
}

/// Receives lines of progress. The flag is true for a goal's steps and errors, false for details.
pub type ProgressReporter = Arc<dyn Fn(GoalId, &str, bool) + Send + Sync>;

pub struct Worker {
    engines: EnginePool,
    id: GoalId,
    name: String,
    _lock: NamedTempFile,
    pub transcript: OpenSession,
    events: Events,
    reporter: ProgressReporter,
}

impl Worker {
    pub async fn new(
        engines: EnginePool,
        id: GoalId,
        reporter: ProgressReporter,
    ) -> Result<Self, Error> {
        let GoalSpec { directory, transcript, .. } =
            engines.goal(id, |goal| goal.charter.clone())?;
        let workers = &engines.env.goals.workers;
        let lock = register(workers).map_err(|cause| {
            Error::failed(Code::File, format!("cannot write in {}: {cause}", workers.display()))
        })?;
        let ((events, mut updates), on_event) = (Events::new(), reporter.clone());
        tokio::spawn(async move {
            while let Some(event) = updates.recv().await {
                match event.update {
                    Update::Call(call) if call.state != CallState::Running => {
                        on_event(id, &call.title, false)
                    }
                    Update::Notice { text } => on_event(id, &text, false),
                    _ => {}
                }
            }
        });
        let (store, env, choice) =
            (Ok(engines.store.clone()), engines.env.clone(), SessionChoice::Named(transcript));
        let session = Session::open(store, env, &directory, choice, events.clone(), false).await?;
        let transcript = OpenSession::new(session.in_background(), &Nested);
        let name = lock.path().display().to_string();
        Ok(Self { engines, id, name, _lock: lock, transcript, events, reporter })
    }

    pub async fn run(
        &self,
        wait_policy: WaitPolicy,
        stop: &CancellationToken,
        slot: &Semaphore,
    ) -> Result<(), Error> {
        let (mut reported, mut watch) = (None, cas_os::watch::FileWatch::default());
        let is_brief = wait_policy == WaitPolicy::Brief;
        while !stop.is_cancelled() {
            let (decision, why, outages) = self.engines.goal(self.id, |goal| {
                let decision = decide(goal, &self.name);
                let why = goal.explain(&decision).1;
                (decision, why, goal.outages)
            })?;
            match decision {
                Decision::Ended(_) => break,
                Decision::Wait(Wait::Paused | Wait::Answer(_)) if is_brief => break,
                Decision::Wait(Wait::Retry(_)) if is_brief && outages >= BRIEF_OUTAGES => break,
                Decision::Wait(ref wait) => {
                    // Another worker's death changes no file, so that has to be checked for.
                    let is_busy = matches!(wait, Wait::Worker(_));
                    let time = match wait {
                        Wait::Monitor(_, due) | Wait::Retry(due) => {
                            Duration::from_millis(due.saturating_sub(now_millis()))
                                .min(LONGEST_SLEEP)
                        }
                        _ => Duration::MAX,
                    };
                    if reported.replace(decision.clone()) != Some(decision) {
                        (self.reporter)(self.id, &why, false);
                    }
                    let files = (self.engines.env.watched_files)();
                    stop.run_until_cancelled(tokio::time::timeout(
                        time,
                        watch.changed(files, is_busy),
                    ))
                    .await;
                }
                Decision::Do(Task::Todo(_)) => {
                    let Some(_turn) = stop.run_until_cancelled(slot.acquire()).await else { break };
                    self.step(decision, stop).await?
                }
                _ => self.step(decision, stop).await?,
            }
        }
        Ok(())
    }

    /// Carries out `decision`, provided that it is still the right one under the store's lock.
    async fn step(&self, decision: Decision, stop: &CancellationToken) -> Result<(), Error> {
        let name = self.name.clone();
        let take = move |goal: &Goal| {
            Vec::from_iter(decision.event(&name).filter(|_| decide(goal, &name) == decision))
        };
        let goal = self.write(take).await?;
        let Some(task) = goal.task_of(&self.name) else { return Ok(()) };
        if let Task::Todo(number) = task {
            let line = format!("turn {} begins, on todo {number}", goal.turns);
            (self.reporter)(self.id, &line, true);
        }
        let cancel = stop.child_token();
        let doing =
            trace::context(&self.transcript.session).scope(self.perform(&goal, task, &cancel));
        let (mut doing, mut beat) = (pin!(doing), Instant::now());
        let beat_millis = HEARTBEAT.min((goal.budget.seconds.saturating_mul(1000) / 20).max(500));
        let result = loop {
            if let Ok(result) = tokio::time::timeout(STOP_CHECK_INTERVAL, &mut doing).await {
                break result;
            }
            let has_failed = beat.elapsed() >= Duration::from_millis(beat_millis) && {
                beat = Instant::now();
                self.write(|_| vec![Event::Spent { tokens: 0 }]).await.is_err()
            };
            let must_stop = |goal: &Goal| goal.must_stop(&self.name);
            if has_failed || self.engines.goal(self.id, must_stop).unwrap_or(true) {
                cancel.cancel();
            }
        };
        self.conclude(&goal.charter, task, result).await
    }

    async fn perform(
        &self,
        goal: &Goal,
        task: Task,
        cancel: &CancellationToken,
    ) -> Result<Report, Error> {
        let (mut report, directory) = (Report::default(), &goal.charter.directory);
        if !directory.is_dir() {
            let why = format!("its folder {} is gone", directory.display());
            return Err(Error::usage(Code::Project, why));
        }
        let new_turn = async |goal: &Arc<GoalPermissions>| -> Result<Turn, Error> {
            let (services, request) = (self.engines.services()?, RequestId::random());
            let (open, events) = (self.transcript.clone(), self.events.clone());
            let turn =
                Turn::new(request, Prompt::default(), services, open, events, cancel.clone());
            let mut turn = Turn { goal: Some(goal.clone()), ..turn };
            crate::agent::project_settings::apply(&mut turn, false).await.map(|()| turn)
        };
        if let Task::Todo(number) = task {
            let title = title(self.id, &goal.charter, "Work on");
            let session = &self.transcript.session;
            session.write(move |tx| Ok(_ = tx.session.title.get_or_insert(title))).await?;
            let permissions = Arc::new(GoalPermissions::new(goal, Some(self.meter())));
            let words = prompt(&self.engines.services()?.phrases.prompts, goal, number);
            let turn = new_turn(&permissions).await?;
            let work = tokio::spawn(
                trace::OpenSpan::start(&turn).of_agent("goal", Box::pin(work_on_todo(turn, words))),
            );
            let ended = work.await.unwrap_or_else(|panic| Err(bug(panic)));
            report = permissions.take_report();
            match ended {
                Ok(Outcome::Agent { text, .. }) => report.reply = text,
                Err(error) if matches!(error.code, Code::Rounds | Code::NoProgress) => {
                    report.complaint = Some(error.message)
                }
                Err(error) if report.gates.is_empty() || error.kind == ErrorKind::Cancelled => {
                    return Err(error);
                }
                _ => {}
            }
        }
        // Look for changes before and after the checks, since a tampered check can restore itself.
        let mut changes = self.changes(task).await?;
        for command in self.engines.goal(self.id, |goal| goal.commands(task, &report))? {
            let permissions = Arc::new(GoalPermissions::new(goal, None));
            let seconds = goal.budget.command_seconds;
            let check = run_check(&new_turn(&permissions).await?, command, seconds).await?;
            let has_passed = check.has_passed;
            report.check_runs.push(check);
            report.gates.extend(permissions.take_report().gates);
            if !has_passed {
                break;
            }
        }
        changes.extend(self.changes(task).await?);
        self.engines.goal(self.id, |goal| tampering::report_changes(goal, changes, &mut report))?;
        Ok(report)
    }

    async fn changes(&self, task: Task) -> Result<BTreeSet<(String, String)>, Error> {
        if let Task::Poll(_) = task {
            return Ok(BTreeSet::new());
        }
        let (env, goal) = (self.engines.env.clone(), self.engines.goal(self.id, Goal::clone)?);
        blocking(move || Ok(tampering::changes(&*env.disk, &goal))).await
    }

    /// Returns the callback that records the tokens of each round against the goal's budget.
    fn meter(&self) -> Meter {
        let (env, store, id) = (self.engines.env.clone(), self.engines.store.clone(), self.id);
        Arc::new(move |tokens| {
            let spend = |writer: &Writer| {
                env.goals.change(writer, id, |_| Ok(vec![Event::Spent { tokens }]))
            };
            store.write(spend).map(|goal| !goal.is_out_of_tokens())
        })
    }

    /// Records how a task ended. A todo's verdict and its result tab are written in one
    /// transaction.
    async fn conclude(
        &self,
        charter: &GoalSpec,
        task: Task,
        result: Result<Report, Error>,
    ) -> Result<(), Error> {
        let (env, id, name) = (self.engines.env.clone(), self.id, self.name.clone());
        let reply = result.as_ref().map(|report| report.reply.clone()).unwrap_or_default();
        let events = move |goal: &Goal| match result {
            Ok(report) => goal.complete(&name, &report),
            Err(_) if goal.task_of(&name).is_none() => Vec::new(),
            Err(error) if error.kind == ErrorKind::Cancelled => {
                vec![Event::Spent { tokens: 0 }, Event::Ended(Verdict::Interrupted)]
            }
            Err(error) if !matches!(task, Task::Todo(_)) => {
                goal.complete(&name, &Report::unable(task, goal, &error))
            }
            Err(error) => {
                let may_pass = error.kind == ErrorKind::Failed
                    && !matches!(error.code, Code::Unauthorised | Code::ModelNotFound);
                vec![Event::Ended(Verdict::Failed { why: error.to_string(), may_pass })]
            }
        };
        let Task::Todo(number) = task else { return self.write(events).await.map(drop) };
        let conclude = move |tx: &mut Transaction| {
            let mut verdict = None;
            let goal = env.goals.change(tx.store, id, |goal| {
                let events = events(goal);
                verdict = events
                    .iter()
                    .find_map(|it| if let Event::Ended(it) = it { Some(it.clone()) } else { None });
                Ok(events)
            })?;
            if let Some(Verdict::Passed { .. }) = verdict {
                // A full tab must not fail the todo. The goal's log has the evidence too.
                let _ = publish(tx, &goal, id, number, &reply);
            }
            Ok(verdict)
        };
        let word =
            match self.transcript.session.for_session(&charter.session).write(conclude).await? {
                Some(Verdict::Passed { .. }) => "is done",
                Some(Verdict::Rejected { .. }) => "has not passed its checks",
                Some(Verdict::Held) => "has a question",
                Some(Verdict::Failed { .. }) => "could not be worked on",
                _ => "was interrupted",
            };
        (self.reporter)(id, &format!("todo {number} {word}"), true);
        Ok(())
    }

    async fn write(
        &self,
        change: impl FnOnce(&Goal) -> Vec<Event> + Send + 'static,
    ) -> Result<Goal, Error> {
        let (env, id) = (self.engines.env.clone(), self.id);
        let session = &self.transcript.session;
        session.write_store(move |it| env.goals.change(it, id, |goal| Ok(change(goal)))).await
    }
}

fn decide(goal: &Goal, own_name: &str) -> Decision {
    goal.decide(now_millis(), |worker| worker != own_name && is_alive(worker))
}

async fn work_on_todo(turn: Turn, words: String) -> Result<Outcome, Error> {
    hooks::session::start(&turn).await;
    turn.plugins.note_message();
    turn.record.add(Role::User, &words);
    recovery::recover_commands(&turn).await;
    let work = async {
        let (words, context) = hooks::message::steer_words(&turn, words).await?;
        turn.record.lock().exchange.context = context;
        run_task(&turn, cas_router::plan::Task { words, about: Vec::new() }).await
    };
    let result = work.await;
    recovery::conclude(&turn, result).await
}

//! Starts a command in the background, sees it to its end, and serves its owner's requests about it.

use std::{
    path::PathBuf,
    sync::{Arc, Weak},
    time::Duration,
};

use cas_api::{Autonomy, Ending, Error, Topic};
use cas_checkpoint::{Record, RunningCommand};
use cas_ports::{Finished, JobAction, JobRequest, JobStatus, Launch, Project, Services, ShellJob};
use cas_session::{blocking::blocking, session::Session};
use cas_store::agent::Effect;
use cas_tabs::transaction::Transaction;
use tokio::{
    io::{AsyncReadExt, DuplexStream, ReadHalf},
    sync::mpsc::unbounded_channel,
    time::Instant,
};

use crate::{
    agent::{
        approval::only_suggested,
        call::{RunningCall, SHOWN_BYTES, refuse_mask},
        checkpoint::with_heartbeat,
        command::SHOW_INTERVAL,
        gateway::Gateway,
        obstacles::EndedCommand,
        request::{ApprovalRequest, Subject},
        undo_log::{UndoLog, note_effect},
    },
    plugins::jobs::{Job, Jobs},
};

const PIPE_BYTES: usize = 64 << 10;
/// How long a job gets to answer its input, before its status is taken.
const ANSWER_TIME: Duration = Duration::from_millis(300);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

impl RunningCall<'_> {
    /// Starts a job after the approval that any command needs, and returns its id.
    pub async fn start_job(&mut self, mut wanted: ShellJob) -> Result<u32, Error> {
        let (turn, context) = (self.turn, self.context);
        refuse_mask(&wanted.command)?;
        turn.plugins.jobs.check_room()?;
        let unconfined = self.approve_command(&wanted, None).await?;
        let begin = |log: &UndoLog, record: &Record| {
            log.env.checkpoints.begin_job(record, log.scope.clone())
        };
        let checkpoint = context.undo.with(begin).await.map(Some);
        let checkpoint = self.prepare_command(&mut wanted, unconfined, checkpoint).await?;
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        let ((stdout, input), gateway) = (tokio::io::split(ours), Gateway::new(self, &mut wanted));
        let ShellJob { command, shows_secrets, owner, launch, egress, .. } = wanted;
        let is_guarded = !unconfined && turn.services.sandbox.guards_subpaths().await;
        let (output, ports, known_ports, stop, status, has_ended) = Default::default();
        let job = Arc::new(Job {
            request: turn.request,
            has_extra_access: !is_guarded || launch.network || shows_secrets,
            permit: launch.permit.clone(),
            input: input.into(),
            command,
            owner,
            shows_secrets,
            egress,
            output,
            ports,
            known_ports,
            stop,
            status,
            has_ended,
        });
        let id = turn.plugins.jobs.add(job.clone());
        let supervisor = Supervisor {
            jobs: turn.plugins.jobs.clone(),
            session: turn.session.in_background(),
            services: turn.services.clone(),
            project: context.project.clone(),
            undo: Arc::downgrade(&context.undo),
            id,
            job,
        };
        tokio::spawn(cas_ports::work::inherit(supervisor.run(
            (launch, unconfined),
            (theirs, stdout),
            gateway,
            checkpoint,
        )));
        Ok(id)
    }

    pub async fn act_on_job(&mut self, request: JobRequest) -> Result<JobStatus, Error> {
        let job = self.turn.plugins.jobs.find(request.id, Some(&request.owner))?;
        self.stop_jobs_that_see_secrets().await;
        match request.action {
            JobAction::Read => {}
            JobAction::Wait(text, time) => self.wait_for_job(&job, text.as_deref(), time).await?,
            JobAction::Send(input) => {
                self.approve_input(&job, &input).await?;
                job.send(&input).await?;
                let _ = tokio::time::timeout(ANSWER_TIME, job.has_ended.cancelled()).await;
            }
            JobAction::Stop => job.end().await,
            JobAction::Open => self.open_ports(&job).await?,
        }
        // The state comes first, so that a job that has ended has no output left to read.
        let (is_running, listening) = (job.is_running(), job.listening());
        let output = job.output.lock().take_unread();
        self.hide_values_of_secret_files(job.permit.clone(), job.shows_secrets).await?;
        let output = self.shorten_output(output, 0).await;
        let mut known = job.known_ports.lock();
        let ports = listening.into_iter().map(|port| (port, *known.entry(port).or_default()));
        Ok(JobStatus {
            output,
            is_running,
            status: job.status.get().copied(),
            ports: ports.collect(),
        })
    }

    /// Stops each job that could read a secret file, since the sandbox hides only those that it has
    /// found at the job's start.
    pub(super) async fn stop_jobs_that_see_secrets(&self) {
        for job in self.turn.plugins.jobs.running() {
            let permit = job.permit.clone();
            if let Ok(Some(path)) = blocking(move || Ok(permit.exposed_secret())).await {
                job.end().await;
                let (name, title) = (self.context.relative_path(&path), job.title());
                let note = format!(
                    "The job `{title}` was stopped, since the secret file {name} is newer than its sandbox. Start it again."
                );
                job.output.lock().note(&note);
                self.turn.notice(note);
            }
        }
    }

    async fn wait_for_job(
        &self,
        job: &Job,
        text: Option<&str>,
        time: Duration,
    ) -> Result<(), Error> {
        let (start, mut shown_at, mut shown) = (Instant::now(), Instant::now(), String::new());
        while job.is_running() && start.elapsed() < time {
            let is_there = match text {
                Some(text) => job.output.lock().unread().contains(text),
                None => job.listening().iter().any(|it| !job.known_ports.lock().contains_key(it)),
            };
            if is_there {
                break;
            }
            let last = cas_text::tail(job.output.lock().unread(), SHOWN_BYTES).to_owned();
            if shown_at.elapsed() > SHOW_INTERVAL && last != shown {
                self.show(&last);
                (shown_at, shown) = (Instant::now(), last);
            }
            let pause = tokio::time::timeout(LOOK_INTERVAL, job.has_ended.cancelled());
            self.turn.until_cancelled(async { Ok(pause.await.is_ok()) }).await?;
        }
        Ok(())
    }

    /// A job may be a shell or an interpreter, so its input is approved as a command would be.
    async fn approve_input(&mut self, job: &Job, input: &str) -> Result<(), Error> {
        refuse_mask(input)?;
        match self.autonomy()? {
            Autonomy::Suggest => return Err(only_suggested()),
            Autonomy::Run if !job.has_extra_access => return Ok(()),
            Autonomy::Run | Autonomy::Confirm => {}
        }
        let line = format!("{}\n{input}", job.command);
        let request = ApprovalRequest {
            subject: Subject::Command { line, needs: vec!["input"] },
            topic: Topic::SendToJob { command: job.title() },
            shown: input.into(),
            always: Vec::new(),
        };
        self.approve(request, |_| false).await
    }

    async fn open_ports(&mut self, job: &Arc<Job>) -> Result<(), Error> {
        let ports = job.ports_to_open()?;
        let is_open =
            ports.iter().all(|it| matches!(job.known_ports.lock().get(it), Some(Some(_))));
        let request = ApprovalRequest {
            subject: Subject::Ports(ports.clone()),
            topic: Topic::OpenPorts { ports: ports.iter().map(u16::to_string).collect() },
            shown: job.command.clone(),
            always: Vec::new(),
        };
        self.approve(request, |_| is_open).await?;
        for port in ports {
            job.open(port).await?;
        }
        Ok(())
    }
}

/// Looks after one job, from a task that outlasts the turn.
struct Supervisor {
    id: u32,
    job: Arc<Job>,
    jobs: Arc<Jobs>,
    session: Session,
    services: Arc<Services>,
    project: Arc<Project>,
    /// The undo log of the turn that has started the job, while that turn runs.
    undo: Weak<UndoLog>,
}

impl Supervisor {
    async fn run(
        self,
        (launch, unconfined): (Launch, bool),
        (peer, mut stdout): (DuplexStream, ReadHalf<DuplexStream>),
        mut gateway: Gateway,
        checkpoint: Option<RunningCommand>,
    ) {
        let (job, phrases, had_network) = (&self.job, &self.services.phrases, launch.network);
        let _when_done = job.has_ended.clone().drop_guard();
        let (log, mut lines) = unbounded_channel();
        let running =
            self.services.sandbox.converse(launch, unconfined, peer, log, job.stop.clone());
        let printing = async {
            while let Some((_, text)) = lines.recv().await {
                job.output.lock().push(&text as &String);
            }
        };
        // Only a system with no sandbox helper sends output this way.
        let printing_to_the_peer = async {
            let mut bytes = vec![0; PIPE_BYTES];
            while let Ok(length @ 1..) = stdout.read(&mut bytes).await {
                job.output.lock().push(&String::from_utf8_lossy(&bytes[..length]));
            }
        };
        let deciding = async {
            while let Some(event) = gateway.next_event().await {
                gateway.serve(event, None).await;
                gateway.ports.iter().for_each(|ports| drop(job.ports.set(ports.clone())));
                gateway.take_notes(phrases, true).iter().for_each(|it| job.output.lock().note(it));
            }
            std::future::pending().await
        };
        let guarding = async {
            if let Some(write_log) = checkpoint.as_ref().map(RunningCommand::write_log) {
                self.stop_if_it_plants(write_log).await;
            }
            std::future::pending().await
        };
        let all = async {
            tokio::select! {
                (finished, (), ()) = async { tokio::join!(running, printing, printing_to_the_peer) } => finished,
                never = deciding => never,
                never = guarding => never,
            }
        };
        let finished = with_heartbeat(checkpoint.as_ref(), all).await;
        let mut notes = gateway.take_notes(phrases, true);
        notes.extend(self.explain(finished.clone(), had_network).await);
        notes.iter().for_each(|note| job.output.lock().note(note));
        if let Err(error) = self.record_changes(checkpoint).await {
            self.session.notify(format!("What job {} did cannot be undone yet: {error}", self.id));
        }
        self.announce(finished.map(|it| it.ending));
    }

    /// Sweeps the project after the job has written to it, so that nothing it has left for Git to run
    /// stays armed until the job's end.
    async fn stop_if_it_plants(&self, write_log: PathBuf) {
        let (mut swept_bytes, mut is_settled, mut pause) = (0, true, SWEEP_INTERVAL);
        let error = loop {
            tokio::time::sleep(pause).await;
            let bytes = write_log.metadata().map_or(0, |it| it.len());
            // A path is logged before it is written, so one more sweep follows the last entry.
            if bytes == swept_bytes && is_settled {
                continue;
            }
            (is_settled, swept_bytes) = (bytes == swept_bytes, bytes);
            let (permit, log, start) = (self.job.permit.clone(), write_log.clone(), Instant::now());
            if let Err(error) = blocking(move || permit.sweep_meanwhile(&log)).await {
                break error;
            }
            pause = SWEEP_INTERVAL.max(start.elapsed() * 10);
        };
        let note = format!("Job {}, `{}`, was stopped: {error}", self.id, self.job.title());
        self.job.output.lock().note(&note);
        self.session.notify(note);
        self.job.stop.cancel();
    }

    async fn explain(&self, finished: Result<Finished, Error>, had_network: bool) -> Vec<String> {
        let (job, project, phrases) =
            (self.job.clone(), self.project.clone(), self.services.phrases.clone());
        let explain = move || {
            let (finished, output) = (&finished?, job.output.lock().unread().to_owned());
            let ended = EndedCommand {
                command: &job.command,
                output: &output,
                permit: &*job.permit,
                had_gateway: job.ports.get().is_some(),
                root: &project.root,
                shell: &project.shell,
                finished,
                had_network,
            };
            Ok(if finished.ending == Ending::Cancelled {
                Vec::new()
            } else {
                ended.obstacles(&phrases)
            })
        };
        blocking(explain).await.unwrap_or_else(|error| vec![error.to_string()])
    }

    /// Adds what the job has changed to the turn that has started it.
    async fn record_changes(&self, checkpoint: Option<RunningCommand>) -> Result<(), Error> {
        let (Some(command), request) = (checkpoint, self.job.request) else { return Ok(()) };
        let reopen =
            || UndoLog::new(&self.session, request, &self.services, &self.project.root).into();
        let finish =
            move |log: &UndoLog, record: &Record| log.env.checkpoints.finish(record, command);
        if self.undo.upgrade().unwrap_or_else(reopen).with(finish).await?.is_empty() {
            return Ok(());
        }
        // A second record would move the turn behind the later ones, in the order of `/undo`.
        let note = move |tx: &mut Transaction| {
            let records = tx.store.undo_records(&tx.session.id, |_| false)?;
            let is_noted =
                records.iter().any(|(_, it)| it.request == request && it.effect == Effect::Files);
            if is_noted { Ok(()) } else { note_effect(tx, request, Effect::Files).map(drop) }
        };
        self.session.write(note).await
    }

    fn announce(&self, ending: Result<Ending, Error>) {
        let (id, title) = (self.id, self.job.title());
        let status = ending.as_ref().ok().and_then(|ending| ending.status());
        status.into_iter().for_each(|status| _ = self.job.status.set(status));
        let how = match (status, ending) {
            (_, Ok(Ending::Cancelled)) => return,
            (Some(status), _) => format!("has ended with the status {status}"),
            (None, Ok(_)) => "has run out of time".into(),
            (None, Err(error)) => format!("has failed: {error}"),
        };
        self.session.notify(format!("Job {id}, `{title}`, {how}."));
        self.jobs.note_end(id, status);
        self.session.changed.notify_one();
    }
}

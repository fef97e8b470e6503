//! Runs a tool's shell command: asks for any approval that it needs, and shows its output.

use std::{path::PathBuf, pin::pin, sync::Arc, time::Duration};

use cas_api::{Autonomy, Call, Code, Ending, Error, ExtraAccess, Topic, Update};
use cas_checkpoint::RunningCommand;
use cas_ports::{Confinement, Finished, Launch, Permit, ShellJob};
use cas_session::blocking::blocking;
use cas_store::agent::SavedApproval;
use cas_text::credentials;
use tokio::{
    sync::mpsc::unbounded_channel,
    time::{Instant, MissedTickBehavior, interval_at},
};
use tokio_util::sync::CancellationToken;

use crate::agent::{
    approval::only_suggested,
    call::{RunningCall, SHOWN_BYTES, refuse_mask},
    checkpoint::with_heartbeat,
    gateway::Gateway,
    obstacles::EndedCommand,
    request::{AlwaysOption, ApprovalRequest, Subject, domain, rules},
};

pub(super) const SHOW_INTERVAL: Duration = Duration::from_millis(200);
/// The bytes of a result that are reserved for the tool's own remarks about the output.
const SPARE_BYTES: usize = 100;

fn first_line(command: &str) -> &str {
    command.lines().next().unwrap_or_default()
}

fn values_of(secret_files: &[PathBuf]) -> Vec<String> {
    const MOST_VALUES: usize = 1000;
    const MOST_BYTES: usize = 256 << 10;
    let texts = secret_files.iter().flat_map(|file| cas_os::files::read_text(file, MOST_BYTES));
    texts.flat_map(|text| credentials::values_of_secret_file(&text)).take(MOST_VALUES).collect()
}

impl RunningCall<'_> {
    pub async fn run_command(&mut self, mut job: ShellJob) -> Result<(String, Option<i32>), Error> {
        refuse_mask(&job.command)?;
        let unconfined = self.approve_command(&job, None).await?;
        self.stop_jobs_that_see_secrets().await;
        let repository = job.launch.project.as_ref().and_then(|it| it.repository.clone());
        let checkpoint = self.begin_checkpoint(repository).await;
        let checkpoint = self.prepare_command(&mut job, unconfined, checkpoint).await?;
        let _running = self.turn.session.commands.read().await;
        let ended = with_heartbeat(checkpoint.as_ref(), self.launch(job, unconfined)).await;
        self.end_checkpoint(checkpoint).await;
        ended
    }

    /// Does what is left before an approved command starts. If it has no checkpoint, that asks again.
    pub(super) async fn prepare_command(
        &mut self,
        job: &mut ShellJob,
        unconfined: bool,
        checkpoint: Result<Option<RunningCommand>, Error>,
    ) -> Result<Option<RunningCommand>, Error> {
        let checkpoint = match checkpoint {
            Ok(checkpoint) => checkpoint,
            Err(error) => {
                self.approve_command(job, Some(&error)).await?;
                self.note_irreversible(format!("what `{}` did", first_line(&job.command))).await?;
                None
            }
        };
        if unconfined || job.launch.network || !self.context.project.shell.write.is_empty() {
            self.note_effects_outside(&job.command).await?;
        }
        if let Some(project) = &mut job.launch.project {
            project.write_log = checkpoint.as_ref().map(RunningCommand::write_log);
        }
        if !self.turn.session.temporary.folder.exists() {
            let temporary = self.turn.session.temporary.clone();
            blocking(move || {
                temporary.prune_others();
                Ok(())
            })
            .await?;
        }
        Ok(checkpoint)
    }

    async fn note_effects_outside(&self, command: &str) -> Result<(), Error> {
        let what = format!("whatever `{}` did outside the project", first_line(command));
        self.note_irreversible(what).await
    }

    /// Runs the command to its end, shows its output as it comes, and decides on its connections.
    async fn watch(
        &mut self,
        launch: Launch,
        unconfined: bool,
        gateway: &mut Gateway,
    ) -> (Result<Finished, Error>, String) {
        let (sink, mut stream) = unbounded_channel();
        let (turn, call, has_ended) = (self.turn, self.call.clone(), CancellationToken::new());
        let mut output = String::new();
        let showing = async {
            let _when_done = has_ended.clone().drop_guard();
            let running = turn.services.sandbox.run(launch, unconfined, sink, turn.cancel.clone());
            let (mut running, mut shown) = (pin!(running), 0);
            let mut ticks = interval_at(Instant::now() + SHOW_INTERVAL, SHOW_INTERVAL);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                tokio::select! {
                    finished = &mut running => break finished,
                    Some((_, text)) = stream.recv() => output += &text,
                    _ = ticks.tick(), if shown < output.len() => {
                        shown = output.len();
                        let text = cas_text::tail(&output, SHOWN_BYTES).to_owned();
                        turn.events.send(Update::Call(Call { text, ..call.clone() }));
                    }
                }
            }
        };
        // A question that is open when the command ends stays open, since its answer holds for the turn.
        let deciding = async {
            while let Some(Some(event)) = has_ended.run_until_cancelled(gateway.next_event()).await
            {
                gateway.serve(event, Some(self)).await;
            }
        };
        let (finished, ()) = tokio::join!(showing, deciding);
        output.extend(std::iter::from_fn(|| stream.try_recv().ok()).map(|(_, text)| text));
        (finished, output)
    }

    async fn launch(
        &mut self,
        mut job: ShellJob,
        unconfined: bool,
    ) -> Result<(String, Option<i32>), Error> {
        let (permit, mut gateway) = (job.launch.permit.clone(), Gateway::new(self, &mut job));
        let may_show_secrets = job.shows_secrets && self.approval.is_some();
        let had_network = job.launch.network;
        let (finished, mut output) = self.watch(job.launch, unconfined, &mut gateway).await;
        if gateway.has_reached_a_host {
            self.note_effects_outside(&job.command).await?;
        }
        let had_gateway = gateway.ports.is_some();
        let had_network = had_network || gateway.has_reached_a_host;
        let (mut obstacles, ending) =
            (Vec::new(), finished.as_ref().map(|it| it.ending).map_err(Error::clone));
        if let Ok(finished) = finished {
            let (project, phrases, permit) =
                (self.context.project.clone(), self.turn.services.phrases.clone(), permit.clone());
            let explain = move || {
                let ran = EndedCommand {
                    command: &job.command,
                    output: &output,
                    finished: &finished,
                    permit: &*permit,
                    had_network,
                    had_gateway,
                    root: &project.root,
                    shell: &project.shell,
                };
                Ok((ran.obstacles(&phrases), output))
            };
            (obstacles, output) = blocking(explain).await?;
        }
        obstacles.extend(gateway.take_notes(&self.turn.services.phrases, false));
        let limit = ending.as_ref().err().filter(|error| error.code == Code::RunLimit);
        for obstacle in obstacles.iter().cloned().chain(limit.map(Error::to_string)) {
            if self.context.totals.lock().obstacles.insert(obstacle.clone()) {
                self.turn.notice(obstacle);
            }
        }
        let notes = String::from_iter(obstacles.iter().map(|note| format!("\n[{note}]")));
        self.hide_values_of_secret_files(permit, may_show_secrets).await?;
        let mut output = self.shorten_output(output, notes.len()).await;
        if !notes.is_empty() {
            output = format!("{}{notes}", output.trim_end()).trim_start_matches('\n').into();
        }
        let status = match ending {
            Ok(Ending::Cancelled) => {
                self.partial_output = output.lines().flat_map(|line| [line, "\n"]).collect();
                return Err(Error::cancelled());
            }
            Ok(ending) => ending.status(),
            Err(error) => return Err(if output.is_empty() { error } else { error.hint(output) }),
        };
        Ok((output, status))
    }

    /// Has the result mask the values in secret files, since Git's history, for one, can still reveal them.
    pub(super) async fn hide_values_of_secret_files(
        &mut self,
        permit: Arc<dyn Permit>,
        may_show_secrets: bool,
    ) -> Result<(), Error> {
        self.credentials = match may_show_secrets {
            true => None,
            false => Some(blocking(move || Ok(values_of(&permit.secret_files()))).await?),
        };
        Ok(())
    }

    /// Cuts a command's output so that it fits in a result with `more_bytes` of notes.
    pub(super) async fn shorten_output(&self, output: String, more_bytes: usize) -> String {
        let room = (self.context.result_bytes - SPARE_BYTES).saturating_sub(more_bytes);
        self.shorten(output, room.max(SPARE_BYTES)).await
    }

    /// Gets any approval that the command needs, and returns whether it is to run without a
    /// sandbox. `no_checkpoint` is the reason why no checkpoint could be taken, if so.
    pub(super) async fn approve_command(
        &mut self,
        job: &ShellJob,
        no_checkpoint: Option<&Error>,
    ) -> Result<bool, Error> {
        let (sandbox, autonomy) = (&self.turn.services.sandbox, self.autonomy()?);
        // A command that a hook has rewritten is no longer the one that the user has typed.
        let autonomy = match self.context.typed_command.as_ref() == Some(&job.command) {
            true => self
                .turn
                .services
                .policy
                .autonomy(self.turn.prompt.autonomy.unwrap_or(Autonomy::Run), false)?,
            false => autonomy,
        };
        if autonomy == Autonomy::Suggest {
            return Err(only_suggested());
        }
        let unconfined = matches!(sandbox.confinement().await, Confinement::Unavailable { .. });
        let is_guarded = sandbox.guards_subpaths().await;
        unconfined.then(|| job.launch.permit.check_unconfined()).transpose()?;
        if !is_guarded && !job.may_show_secrets {
            let why = "the policy keeps secret files from the agent, and this machine cannot keep a command from them";
            return Err(Error::refused(Code::Denied, why));
        }
        let permissions = self.context.goal.as_ref();
        let wants_network = job.launch.network && !permissions.is_some_and(|it| it.network);
        let beyond = [
            no_checkpoint.map(|error| ExtraAccess::NoUndo { why: error.message.clone() }),
            unconfined.then_some(ExtraAccess::Unconfined),
            (!unconfined && !is_guarded).then_some(ExtraAccess::Unguarded),
            (!unconfined && wants_network).then_some(ExtraAccess::Network),
            job.shows_secrets.then_some(ExtraAccess::Secrets),
        ];
        let needs = Vec::from_iter(beyond.into_iter().flatten());
        let (line, is_usual) = (job.command.trim(), needs.is_empty());
        if is_usual
            && (autonomy == Autonomy::Run || self.approved_texts.iter().any(|it| it == line))
        {
            return Ok(false);
        }
        let harmless = &self.turn.services.settings.harmless;
        let wider = harmless.prefix_of(line).map(|prefix| {
            let covers = format!("for every command that starts with `{prefix}`");
            AlwaysOption::new(domain::COMMANDS, prefix, covers)
        });
        let exact = AlwaysOption::new(domain::COMMAND, line, "for this exact command");
        let names = needs.iter().map(Into::into).collect();
        let request = ApprovalRequest {
            subject: Subject::Command { line: line.into(), needs: names },
            topic: Topic::RunCommand { needs },
            shown: job.command.clone(),
            always: [exact].into_iter().chain(wider).filter(|_| is_usual).collect(),
        };
        let allowed = permissions.map_or(&self.turn.services.settings.allow, |it| &it.allow);
        let is_covered = |all: &[SavedApproval]| {
            let mut exact = rules(all, domain::COMMAND).chain(rules(all, domain::COMMANDS));
            is_usual
                && (exact.any(|approved| approved == line)
                    || harmless.covers(line, rules(all, domain::COMMANDS), allowed))
        };
        self.approve(request, is_covered).await.map(|()| unconfined)
    }
}

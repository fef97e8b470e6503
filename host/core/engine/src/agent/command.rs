//! Runs a tool's shell command: asks for any approval that it needs, and shows its output.

use std::{path::PathBuf, pin::pin, time::Duration};

use cas_api::{Autonomy, Code, Ending, Error, ExtraAccess, Topic};
use cas_checkpoint::RunningCommand;
use cas_ports::{Confinement, ShellJob};
use cas_session::blocking::blocking;
use cas_store::agent::SavedApproval;
use cas_text::credentials;
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use crate::agent::{
    approval::only_suggested,
    call::{RunningCall, SHOWN_BYTES, refuse_mask},
    checkpoint::with_heartbeat,
    obstacles::EndedCommand,
    request::{AlwaysOption, ApprovalRequest, Subject, domain, rules},
};

const SHOW_INTERVAL: Duration = Duration::from_millis(200);
/// The bytes of a result that are reserved for the tool's own remarks about the output.
const SPARE_BYTES: usize = 100;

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
        let first_line = job.command.lines().next().unwrap_or_default().to_owned();
        let repository = job.launch.project.as_ref().and_then(|it| it.repository.clone());
        let checkpoint = match self.begin_checkpoint(repository).await {
            Ok(checkpoint) => checkpoint,
            Err(error) => {
                self.approve_command(&job, Some(&error)).await?;
                self.note_irreversible(format!("what `{first_line}` did")).await?;
                None
            }
        };
        if unconfined || job.launch.network || !self.context.project.shell.write.is_empty() {
            self.note_irreversible(format!("whatever `{first_line}` did outside the project"))
                .await?;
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
        let _running = self.turn.session.commands.read().await;
        let ended = with_heartbeat(checkpoint.as_ref(), self.launch(job, unconfined)).await;
        self.end_checkpoint(checkpoint).await;
        ended
    }

    async fn launch(
        &mut self,
        job: ShellJob,
        unconfined: bool,
    ) -> Result<(String, Option<i32>), Error> {
        let (permit, had_network) = (job.launch.permit.clone(), job.launch.network);
        let (sink, mut stream) = tokio::sync::mpsc::unbounded_channel();
        let (sandbox, cancel) = (&self.turn.services.sandbox, self.turn.cancel.clone());
        let mut running = pin!(sandbox.run(job.launch, unconfined, sink, cancel));
        let mut ticks = interval_at(Instant::now() + SHOW_INTERVAL, SHOW_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut output, mut shown) = (String::new(), 0);
        let finished = loop {
            tokio::select! {
                finished = &mut running => break finished,
                Some((_, text)) = stream.recv() => output += &text,
                _ = ticks.tick(), if shown < output.len() => {
                    shown = output.len();
                    self.show(&output[output.ceil_char_boundary(shown.saturating_sub(SHOWN_BYTES))..]);
                }
            }
        };
        while let Ok((_, text)) = stream.try_recv() {
            output += &text;
        }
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
                    root: &project.root,
                    shell: &project.shell,
                };
                Ok((ran.obstacles(&phrases), output))
            };
            (obstacles, output) = blocking(explain).await?;
        }
        let limit = ending.as_ref().err().filter(|error| error.code == Code::RunLimit);
        for obstacle in obstacles.iter().cloned().chain(limit.map(Error::to_string)) {
            if self.context.totals.lock().obstacles.insert(obstacle.clone()) {
                self.turn.notice(obstacle);
            }
        }
        let notes = String::from_iter(obstacles.iter().map(|note| format!("\n[{note}]")));
        // Mask the values in secret files, since Git's history, for one, can still reveal them.
        self.credentials = match job.shows_secrets && self.approval.is_some() {
            true => None,
            false => Some(blocking(move || Ok(values_of(&permit.secret_files()))).await?),
        };
        let max_bytes =
            (self.context.result_bytes - SPARE_BYTES).saturating_sub(notes.len()).max(SPARE_BYTES);
        let mut output = self.shorten(output, max_bytes).await;
        if !notes.is_empty() {
            output = format!("{}{notes}", output.trim_end()).trim_start_matches('\n').into();
        }
        let status = match ending {
            Ok(Ending::Exit(status)) => Some(status),
            Ok(Ending::Signal(signal)) => Some(128 + signal),
            Ok(Ending::TimedOut) => None,
            Ok(Ending::Cancelled) => {
                self.partial_output = output.lines().flat_map(|line| [line, "\n"]).collect();
                return Err(Error::cancelled());
            }
            Err(error) => return Err(if output.is_empty() { error } else { error.hint(output) }),
        };
        Ok((output, status))
    }

    /// Gets any approval that the command needs, and returns whether it is to run without a
    /// sandbox. `no_checkpoint` is the reason why no checkpoint could be taken, if so.
    async fn approve_command(
        &mut self,
        job: &ShellJob,
        no_checkpoint: Option<&Error>,
    ) -> Result<bool, Error> {
        let (sandbox, autonomy) = (&self.turn.services.sandbox, self.autonomy()?);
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

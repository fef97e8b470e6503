//! A tool's command: ask if it needs more than the sandbox gives, run it, and show what it prints.

use std::{
    path::{Path, PathBuf},
    pin::pin,
    time::Duration,
};

use cas_api::{Autonomy, Ending, Error};
use cas_checkpoint::RunningCommand;
use cas_ports::{Confinement, ShellJob};
use cas_store::agent::Standing;
use cas_text::{credentials, secrets::has_secret_name};
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use super::{
    approval::{Lasting, Subject, Wish, domain, only_suggested, rules},
    calls::{Job, SHOWN_BYTES, refuse_mask},
    undo::with_heartbeat,
};
use crate::blocking;

const SHOW_INTERVAL: Duration = Duration::from_millis(200);
/// Left for what the tool says about the output.
const SPARE_BYTES: usize = 100;

/// Programs take the device that stands in for a secret file for a fault of the project's. Only the
/// end of an output is looked at, which is where they complain.
fn names_a_secret(root: &Path, output: &str) -> bool {
    let end = cas_text::tail(output, SHOWN_BYTES);
    let mut words = end.split(|c: char| c.is_whitespace() || "'\"`:".contains(c));
    words.any(|word| has_secret_name(word.as_ref()) && root.join(word).is_file())
}

fn values_of(secret_files: &[PathBuf]) -> Vec<String> {
    const MOST_VALUES: usize = 1000;
    const MOST_BYTES: usize = 256 << 10;
    let texts = secret_files.iter().flat_map(|file| cas_os::files::read_text(file, MOST_BYTES));
    texts.flat_map(|text| credentials::values_of_secret_file(&text)).take(MOST_VALUES).collect()
}

impl Job<'_> {
    pub async fn run_command(&mut self, mut job: ShellJob) -> Result<(String, Option<i32>), Error> {
        refuse_mask(&job.command)?;
        let (crew, unconfined) = (self.crew, self.approve_command(&job, None).await?);
        let first_line = job.command.lines().next().unwrap_or_default().to_owned();
        let checkpoint = match self.begin_checkpoint().await {
            Ok(checkpoint) => checkpoint,
            Err(error) => {
                self.approve_command(&job, Some(&error)).await?;
                crew.note_deed(format!("what `{first_line}` did")).await?;
                None
            }
        };
        if unconfined || job.launch.network || !crew.shop.project.shell.write.is_empty() {
            crew.note_deed(format!("whatever `{first_line}` did outside the project")).await?;
        }
        if let Some(project) = &mut job.launch.project {
            project.write_log = checkpoint.as_ref().map(RunningCommand::write_log);
        }
        let ended = with_heartbeat(checkpoint.as_ref(), self.launch(job, unconfined)).await;
        self.end_checkpoint(checkpoint).await;
        ended
    }

    async fn launch(
        &mut self,
        job: ShellJob,
        unconfined: bool,
    ) -> Result<(String, Option<i32>), Error> {
        let (crew, permit) = (self.crew, job.launch.permit.clone());
        let (sink, mut stream) = tokio::sync::mpsc::unbounded_channel();
        let mut running =
            pin!(crew.parts.sandbox.run(job.launch, unconfined, sink, crew.cancel.clone()));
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
        let has_failed = finished.as_ref().is_ok_and(|it| it.ending != Ending::Exit(0));
        let is_hiding =
            has_failed && !job.shows_secrets && crew.parts.sandbox.guards_subpaths().await;
        if is_hiding && names_a_secret(&crew.shop.project.root, &output) {
            output += &format!("\n{}", crew.parts.phrases.prompts.hidden_secret);
        }
        // Git's history, for one, can show what the sandbox hides.
        self.credentials = match job.shows_secrets && self.approval.is_some() {
            true => None,
            false => Some(blocking(move || Ok(values_of(&permit.secret_files()))).await?),
        };
        let output = self.shorten(output, crew.shop.room - SPARE_BYTES).await;
        let status = match finished.map(|finished| finished.ending) {
            Ok(Ending::Exit(status)) => Some(status),
            Ok(Ending::Signal(signal)) => Some(128 + signal),
            Ok(Ending::TimedOut) => None,
            Ok(Ending::Cancelled) => {
                self.so_far = output.lines().flat_map(|line| [line, "\n"]).collect();
                return Err(Error::cancelled());
            }
            Err(error) => return Err(if output.is_empty() { error } else { error.hint(output) }),
        };
        Ok((output, status))
    }

    /// Returns whether it is to run with no sandbox. `no_checkpoint` is why none could be taken.
    async fn approve_command(
        &mut self,
        job: &ShellJob,
        no_checkpoint: Option<&Error>,
    ) -> Result<bool, Error> {
        let (sandbox, autonomy) = (&self.crew.parts.sandbox, self.autonomy()?);
        if autonomy == Autonomy::Suggest {
            return Err(only_suggested());
        }
        let unconfined = matches!(sandbox.confinement().await, Confinement::Unavailable { .. });
        let is_guarded = sandbox.guards_subpaths().await;
        unconfined.then(|| job.launch.permit.check_unconfined()).transpose()?;
        if !is_guarded && !job.may_show_secrets {
            let why = "the policy keeps secret files from the agent, and this machine cannot keep a command from them";
            return Err(Error::refused("denied", why));
        }
        let mandate = self.crew.shop.mandate.as_ref();
        let no_undo = no_checkpoint.map(|error| format!("no way to undo it ({})", error.message));
        let beyond = [
            (no_undo.is_some(), "no-undo", no_undo.as_deref().unwrap_or_default()),
            (unconfined, "unconfined", "no sandbox, and so all your files and the network"),
            (
                !unconfined && !is_guarded,
                "unguarded",
                "nothing to keep it from .env files, keys or Git's hooks on this machine",
            ),
            (
                !unconfined && job.launch.network && !mandate.is_some_and(|it| it.network),
                "network",
                "the network",
            ),
            (job.shows_secrets, "secrets", "the project's secret files"),
        ];
        let (needs, words): (Vec<_>, Vec<_>) = beyond
            .iter()
            .filter(|(holds, ..)| *holds)
            .map(|(_, need, words)| (*need, *words))
            .unzip();
        let (line, is_usual) = (job.command.trim(), needs.is_empty());
        if is_usual && autonomy == Autonomy::Run {
            return Ok(false);
        }
        let harmless = &self.crew.parts.habits.harmless;
        let wider = harmless.prefix_of(line).map(|prefix| {
            Lasting::new(
                domain::COMMANDS,
                prefix,
                format!("for every command that starts with `{prefix}`"),
            )
        });
        let exact = Lasting::new(domain::COMMAND, line, "for this exact command");
        let wish = Wish {
            subject: Subject::Command { line: line.into(), needs },
            question: match is_usual {
                true => "Run this command?".into(),
                false => format!("Run this command with {}?", words.join(" and ")),
            },
            shown: job.command.clone(),
            lasting: [exact].into_iter().chain(wider).filter(|_| is_usual).collect(),
        };
        let allowed = mandate.map_or(&self.crew.parts.habits.allow, |it| &it.allow);
        let is_covered = |all: &[Standing]| {
            let mut exact = rules(all, domain::COMMAND).chain(rules(all, domain::COMMANDS));
            is_usual
                && (exact.any(|approved| approved == line)
                    || harmless.covers(line, rules(all, domain::COMMANDS), allowed))
        };
        self.approve(wish, is_covered).await.map(|()| unconfined)
    }
}

//! A tool's command: ask if it needs more than the sandbox gives, run it, and show what it prints.

use std::{path::Path, pin::pin, time::Duration};

use cas_api::{Autonomy, Ending, Error};
use cas_ports::{Confinement, ShellJob};
use cas_text::{commands, secrets::has_secret_name};
use tokio::time::{Instant, MissedTickBehavior, interval_at};

use super::{
    approval::{Domain, Wish, only_suggested},
    calls::{Job, SHOWN_BYTES},
};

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

impl Job<'_> {
    pub async fn run_command(&mut self, job: ShellJob) -> Result<(String, Option<i32>), Error> {
        let (crew, unconfined) = (self.crew, self.approve_command(&job).await?);
        crew.note_deed(format!("what `{}` did", job.command.lines().next().unwrap_or_default()))
            .await?;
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
        let output = crew.shorten(output, crew.shop.room - SPARE_BYTES).await;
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

    /// Whether it is to run with no sandbox.
    async fn approve_command(&mut self, job: &ShellJob) -> Result<bool, Error> {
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
        let beyond = [
            (unconfined, "no sandbox, and so all your files and the network"),
            (
                !unconfined && !is_guarded,
                "nothing to keep it from .env files, keys or Git's hooks on this machine",
            ),
            (
                !unconfined && job.launch.network && !mandate.is_some_and(|it| it.network),
                "the network",
            ),
            (is_guarded && job.shows_secrets, "the project's secret files"),
        ];
        let beyond: Vec<_> =
            beyond.iter().filter(|(holds, _)| *holds).map(|(_, words)| *words).collect();
        if beyond.is_empty() && autonomy == Autonomy::Run {
            return Ok(false);
        }
        let shell = &self.crew.parts.shell;
        let prefix = commands::prefix(&job.command, &shell.wrappers, &shell.module_flags)
            .filter(|_| beyond.is_empty());
        let wish = Wish {
            domain: Domain::Commands,
            question: if beyond.is_empty() {
                "Run this command?".into()
            } else {
                format!("Run this command with {}?", beyond.join(" and "))
            },
            shown: job.command.clone(),
            is_diff: false,
            always: prefix.map(|prefix| (prefix.clone(), format!("for `{prefix}`"))),
        };
        let allowed = mandate.map_or(&self.crew.parts.habits.allow, |it| &it.allow);
        let is_covered = |standing: &[String]| {
            beyond.is_empty()
                && commands::is_covered(
                    &job.command,
                    standing.iter().chain(allowed).map(String::as_str),
                )
        };
        self.approve(wish, is_covered).await.map(|()| unconfined)
    }
}

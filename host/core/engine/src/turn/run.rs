//! A turn that runs a tab: a runner plans, the user gives what is theirs to give, and the sandbox
//! carries it out.

use std::{pin::pin, time::Duration};

use cas_api::{Code, Ending, Error, Outcome, Role, RunReport, Stream, Update};
use cas_ports::{Confinement, Launch};
use cas_store::{FailedRun, Tab};
use cas_text::{credentials::mask_private_keys, excerpt};
use tokio::time::{Instant, interval_at};

use super::{Turn, ask::CHECKPOINT_INTERVAL};
use crate::router::{Network, Run};

/// How much of what a failed run printed goes to the model with the next edit.
const FAILURE_BYTES: usize = 4000;
const LINE_WAIT: Duration = Duration::from_millis(100);

impl Turn {
    pub(super) async fn run(&mut self, run: Run) -> Result<Outcome, Error> {
        let Run { tab, network, arguments, input } = run;
        let (parts, title, id) = (self.parts.clone(), tab.title.clone(), tab.id.clone());
        // Planned first, so that the user is not asked for what the policy forbids.
        let launch = self.until_cancelled(self.plan_run(tab, network != Network::Off)).await?;
        let input = input.map(|typed| typed + "\n").or(self.prompt.attachment.clone());
        let launch = Launch { user_args: arguments, input, ..launch };
        if network == Network::Proposed {
            let refusal =
                Error::refused(Code::NotApproved, "the network was not approved, so nothing ran");
            let question = format!("Run \"{title}\" with network access?");
            self.confirm(question, refusal.hint("/run --net gives it without a question.")).await?;
        }
        let unconfined = self.unconfined(&launch, &format!("\"{title}\"")).await?;
        let language = launch.language.clone();

        let (sink, mut stream) = tokio::sync::mpsc::unbounded_channel();
        let mut running = pin!(parts.sandbox.run(launch, unconfined, sink, self.cancel.clone()));
        let mut ticks = interval_at(Instant::now() + CHECKPOINT_INTERVAL, CHECKPOINT_INTERVAL);
        let (mut output, mut finished) = (String::new(), None);
        // Lines wait a moment for their ends, so that one stream does not break into the other's.
        let (mut begun, mut pauses) =
            (<[String; 2]>::default(), interval_at(Instant::now() + LINE_WAIT, LINE_WAIT));
        // The stream ends with the run, which holds its only sender.
        loop {
            tokio::select! {
                result = &mut running, if finished.is_none() => finished = Some(result),
                _ = ticks.tick() => self.checkpoint(|record| record.add(Role::Output, &output)),
                next = stream.recv() => {
                    let Some((stream, text)) = next else { break };
                    let begun = &mut begun[stream as usize];
                    let (lines, rest) = text.split_at(text.rfind('\n').map_or(0, |end| end + 1));
                    if !lines.is_empty() {
                        self.pass_on(stream, std::mem::take(begun) + lines, &mut output);
                    }
                    *begun += rest;
                }
                _ = pauses.tick() => self.pass_on_rest(&mut begun, &mut output),
            }
        }
        self.pass_on_rest(&mut begun, &mut output);
        self.record.add(Role::Output, &output);
        let finished = match finished {
            Some(finished) => finished,
            None => running.await,
        }?;
        let failed = finished.ending != Ending::Exit(0);
        let patterns = &parts.phrases.patterns;
        let is_blocked = || {
            [&patterns.no_network, &patterns.unwritable, &patterns.denied]
                .iter()
                .any(|it| it.is_match(&output))
        };
        if failed && !unconfined && is_blocked() {
            self.notice(
                "A run writes only to its own directory, and has the network only with /run --net."
                    .into(),
            );
        }
        let millis = finished.elapsed.as_millis() as u64;
        let report = RunReport { language, millis, ending: finished.ending, files: finished.files };
        let failure = (failed && report.ending != Ending::Cancelled).then(|| FailedRun {
            report: report.to_string().lines().take(1).collect(),
            output: excerpt(&mask_private_keys(&output), FAILURE_BYTES, &parts.phrases.prompts.gap),
        });
        self.finish(move |desk| {
            // "Fix it" is then about this tab.
            if desk.tab(&id).is_ok_and(|tab| tab.open) {
                failure.iter().try_for_each(|_| desk.select(&id))?;
                desk.store.set_failed_run(&id, failure.as_ref())?;
            }
            Ok(Outcome::Ran(report))
        })
        .await
    }

    fn pass_on(&self, stream: Stream, text: String, output: &mut String) {
        if !text.is_empty() {
            *output += &text;
            self.events.send(Update::Output { stream, text });
        }
    }

    fn pass_on_rest(&self, begun: &mut [String; 2], output: &mut String) {
        for stream in [Stream::Stdout, Stream::Stderr] {
            self.pass_on(stream, std::mem::take(&mut begun[stream as usize]), output);
        }
    }

    /// Whether `what` has to run with no sandbox, which the user has then agreed to.
    pub(super) async fn unconfined(&self, launch: &Launch, what: &str) -> Result<bool, Error> {
        let Confinement::Unavailable { why } = self.parts.sandbox.confinement().await else {
            return Ok(false);
        };
        let none = |error: Error| error.hint(format!("There is no sandbox here: {why}"));
        launch.permit.check_unconfined().map_err(none)?;
        let refusal =
            Error::refused(Code::NoSandbox, format!("there is no sandbox ({why}), so nothing ran"));
        let question = format!(
            "There is no sandbox here ({why}). Run {what} with full access to your files and the network?"
        );
        let refusal = refusal.hint("In a terminal, cas asks before each such run.");
        self.confirm(question, refusal).await.map(|()| true)
    }

    async fn plan_run(&self, tab: Tab, network: bool) -> Result<Launch, Error> {
        let source = self.session.source(tab).await?;
        for runner in &self.parts.runners {
            if let Some(launch) = runner.plan(&source, network).await? {
                return Ok(launch);
            }
        }
        self.parts.catalog.check_runners()?;
        (Code::HasRunner.require(!self.parts.runners.is_empty(), "no runner plugin is enabled"))
            .map_err(|error| error.hint("`cas plugin list` shows the plugins."))?;
        Err(match crate::recognise(&self.parts.runners, &source).await? {
            Some(language) => {
                Error::failed(Code::HasRunner, format!("no plugin runs {}", language.name))
            }
            None => (Error::failed(
                Code::HasRunner,
                format!("the language of \"{}\" is unclear", source.name),
            ))
            .hint("Start it with a #! line."),
        })
    }
}

//! Runs a tab. A runner plugin plans the launch, the user approves any extra rights, and the
//! sandbox runs it.

use std::{pin::pin, time::Duration};

use cas_api::{Code, Ending, Error, Outcome, Role, RunReport, Stream, Topic, Update};
use cas_ports::{Launch, recognise};
use cas_router::plan::{Network, Run};
use cas_store::{FailedRun, Tab};
use cas_text::{credentials::mask_private_keys, excerpt};
use serde_json::json;
use tokio::time::{Instant, interval_at};

use crate::{
    hooks::{
        event::{About, Event},
        watch::watch,
    },
    model::stream::SAVE_INTERVAL,
    turn::Turn,
};

/// How much of what a failed run printed goes to the model with the next edit.
const FAILURE_BYTES: usize = 4000;
const LINE_WAIT: Duration = Duration::from_millis(100);

pub async fn run(turn: &Turn, run: Run) -> Result<Outcome, Error> {
    let Run { tab, network, arguments, input } = run;
    let (services, title, id) = (turn.services.clone(), tab.title.clone(), tab.id.clone());
    // Plan first, so that the user is not asked to approve what the policy forbids.
    let launch = turn.until_cancelled(plan_run(turn, tab, network != Network::Off)).await?;
    let input = input.map(|typed| typed + "\n").or(turn.prompt.attachment.clone());
    let launch = Launch { user_args: arguments, input, ..launch };
    if network == Network::Proposed {
        let refusal =
            Error::refused(Code::NotApproved, "the network was not approved, so nothing ran");
        let refusal = refusal.hint("/run --net gives it without a question.");
        turn.confirm(Topic::RunWithNetwork { title: title.clone() }, refusal).await?;
    }
    let unconfined = turn.confirm_unconfined(&launch, format!("\"{title}\"")).await?;
    let language = launch.language.clone();

    let (sink, mut stream) = tokio::sync::mpsc::unbounded_channel();
    let mut running = pin!(services.sandbox.run(launch, unconfined, sink, turn.cancel.clone()));
    let mut ticks = interval_at(Instant::now() + SAVE_INTERVAL, SAVE_INTERVAL);
    let (mut output, mut finished) = (String::new(), None);
    // Hold back a partial line briefly, so that stdout and stderr do not mix within a line.
    let (mut begun, mut pauses) =
        (<[String; 2]>::default(), interval_at(Instant::now() + LINE_WAIT, LINE_WAIT));
    // The stream ends with the run, which holds its only sender.
    loop {
        tokio::select! {
            result = &mut running, if finished.is_none() => finished = Some(result),
            _ = ticks.tick() => turn.record.save(|record| record.add(Role::Output, &output)),
            next = stream.recv() => {
                let Some((stream, text)) = next else { break };
                let begun = &mut begun[stream as usize];
                let (lines, rest) = text.split_at(text.rfind('\n').map_or(0, |end| end + 1));
                if !lines.is_empty() {
                    forward(turn, stream, std::mem::take(begun) + lines, &mut output);
                }
                *begun += rest;
            }
            _ = pauses.tick() => forward_rest(turn, &mut begun, &mut output),
        }
    }
    forward_rest(turn, &mut begun, &mut output);
    turn.record.add(Role::Output, &output);
    let finished = match finished {
        Some(finished) => finished,
        None => running.await,
    }?;
    let failed = finished.ending != Ending::Exit(0);
    let patterns = &services.phrases.patterns;
    let signs_of_sandbox = [&patterns.no_network, &patterns.unwritable, &patterns.denied];
    if failed && !unconfined && signs_of_sandbox.iter().any(|it| it.is_match(&output)) {
        let text =
            "A run writes only to its own directory, and has the network only with /run --net.";
        turn.notice(text.into());
    }
    let millis = finished.elapsed.as_millis() as u64;
    let report = RunReport { language, millis, ending: finished.ending, files: finished.files };
    let failure = (failed && report.ending != Ending::Cancelled).then(|| FailedRun {
        report: report.to_string().lines().take(1).collect(),
        output: excerpt(&mask_private_keys(&output), FAILURE_BYTES, &services.phrases.prompts.gap),
    });
    let fields = || {
        let status = if let Ending::Exit(status) = report.ending { Some(status) } else { None };
        json!({ "tab": id, "title": title, "language": report.language, "status": status, "millis": millis })
    };
    watch(turn, Event::RunEnd, About::Session, fields).await;
    turn.finish(move |tx| {
        // Select the tab after a failure, so that a following "fix it" refers to it.
        if tx.tab(&id).is_ok_and(|tab| tab.open) {
            failure.iter().try_for_each(|_| tx.select(&id))?;
            tx.store.set_failed_run(&id, failure.as_ref())?;
        }
        Ok(Outcome::Ran(report))
    })
    .await
}

fn forward(turn: &Turn, stream: Stream, text: String, output: &mut String) {
    if !text.is_empty() {
        *output += &text;
        turn.events.send(Update::Output { stream, text });
    }
}

fn forward_rest(turn: &Turn, begun: &mut [String; 2], output: &mut String) {
    for stream in [Stream::Stdout, Stream::Stderr] {
        forward(turn, stream, std::mem::take(&mut begun[stream as usize]), output);
    }
}

async fn plan_run(turn: &Turn, tab: Tab, network: bool) -> Result<Launch, Error> {
    let source = turn.session.source(tab).await?;
    for runner in &turn.services.runners {
        if let Some(launch) = runner.plan(&source, network).await? {
            return Ok(launch);
        }
    }
    turn.services.catalog.check_runners()?;
    (Code::HasRunner.require(!turn.services.runners.is_empty(), "no runner plugin is enabled"))
        .map_err(|error| error.hint("`cas plugin list` shows the plugins."))?;
    let Some(language) = recognise(&turn.services.runners, &source).await? else {
        let why = format!("the language of \"{}\" is unclear", source.name);
        return Err(Error::failed(Code::HasRunner, why).hint("Start it with a #! line."));
    };
    Err(Error::failed(Code::HasRunner, format!("no plugin runs {}", language.name)))
}

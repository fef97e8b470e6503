//! `cas -p`: sends one message and prints the result, without the TUI.

mod printer;

use std::{
    io::{self, IsTerminal},
    pin::pin,
    process::ExitCode,
};

use cas_api::{
    Action, CleanText, Client, Code, Ending, Error, Outcome, Prompt, Question, Reply, TurnUsage,
    Update,
};
use cas_os::process::interruption;
use tokio::task::JoinHandle;

use super::{directory, json};
use crate::{args::Args, console, wiring::Setup};

/// What `--result-json` prints, besides the status.
#[derive(Default)]
pub struct Summary {
    pub outcome: Option<Outcome>,
    pub usage: TurnUsage,
}

pub async fn run(
    setup: Setup,
    args: &Args,
    text: String,
    Summary { outcome, usage }: &mut Summary,
) -> Result<ExitCode, Error> {
    let Client { requests, mut events } = setup.client().await?;
    let session = args.session_choice();
    requests.send(Action::Open { directory: directory()?, session, watch: false });
    let piped = !io::stdin().is_terminal();
    let attachment = piped.then(|| console::read_input("the piped input")).transpose()?;
    let id = requests.send(Action::Send(Prompt {
        text,
        attachment: attachment.filter(|text| !text.trim().is_empty()),
        history: args.continued,
        files: args.attach.clone(),
        attended: !piped && io::stderr().is_terminal() && !args.json,
        agent: args.agent,
        autonomy: args.autonomy,
        ..Prompt::default()
    }));

    let mut printer = printer::Printer::new(args.output_schema.is_some(), args.result_json);
    let (mut requests, mut interrupted) = (Some(requests), pin!(interruption()));
    let (mut result, mut output, mut asked) = (Err(Error::engine_stopped()), Ok(()), None);
    let (mut is_interrupted, mut reading) = (false, None);
    // Dropping `requests` cancels the turn, unless a backend is running it. The event stream ends
    // once everything is stored.
    loop {
        tokio::select! {
            event = events.recv() => {
                let Some(mut event) = event else { break };
                if args.output_schema.is_some() {
                    refuse_unchecked(&mut event.update);
                }
                if output.is_ok() {
                    output = if args.json { json::print_event(&event) } else { printer.show(&event.update) };
                }
                match event.update {
                    Update::Question(question) => {
                        ask(asked.insert(question));
                        reading.get_or_insert_with(|| tokio::task::spawn_blocking(console::read_line));
                    }
                    Update::Usage(more) => {
                        usage.rounds += 1;
                        usage.add(more.into());
                    }
                    Update::Answered { .. } if asked.take().is_some() => console::note("\nAnother client has answered."),
                    Update::Done(outcome) if event.request == Some(id) => (result, requests) = (Ok(outcome), None),
                    Update::Failed(error) if event.request == Some(id) => (result, requests) = (Err(error), None),
                    _ if output.is_err() => requests = None,
                    _ => {}
                }
            }
            Some(line) = typed(&mut reading) => {
                requests.as_ref().zip(asked.take()).map(|(requests, it)| requests.send(answer(&it, &line)));
            }
            is_by_key = &mut interrupted, if !is_interrupted => {
                is_interrupted = true;
                match &requests {
                    Some(requests) if is_by_key => _ = requests.send(Action::Cancel),
                    // The turn is over, so this skips only the summary for the next one.
                    None if result.is_ok() => break,
                    _ => requests = None,
                }
            }
        }
    }
    output?;
    exit_status(outcome.insert(result?))
}

/// Turns an outcome into a failure if it is of a kind that is not checked against the output schema.
fn refuse_unchecked(update: &mut Update) {
    if let Update::Done(outcome) = update
        && !matches!(outcome, Outcome::Reply { .. } | Outcome::Agent { .. })
    {
        let why = "--output-schema is only for the answer of the chat or the agent";
        *update = Update::Failed(Error::usage(Code::Usage, why));
    }
}

fn exit_status(outcome: &Outcome) -> Result<ExitCode, Error> {
    match outcome {
        Outcome::Ran(report) if report.ending == Ending::Cancelled => Err(Error::cancelled()),
        Outcome::Ran(report) if report.ending != Ending::Exit(0) => Ok(ExitCode::FAILURE),
        outcome if outcome.clashed() => Ok(ExitCode::FAILURE),
        Outcome::Agent { unapproved: true, .. } => {
            let why = "some of the work needed approval, and nobody was there to give it";
            let error = Error::refused(Code::NotApproved, why);
            Err(error.hint("Run it in a terminal, or with --autonomy run, which still asks for the network and for secrets."))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn ask(question: &Question) {
    // Input typed before the question appeared must not answer it.
    cas_os::process::discard_input();
    console::note(&question.text());
    let prompt = match &question.approval {
        Some(approval) => {
            console::note(&CleanText::visible(&approval.shown));
            format!("{}: ", question.keys())
        }
        None if question.takes_text => "> ".into(),
        None if question.options.is_empty() => "[y/N] ".into(),
        None => {
            (question.options.iter().zip(1..))
                .for_each(|(option, at)| console::note(&format!("  {at}  {option}")));
            "Number: ".into()
        }
    };
    console::note_part(&CleanText::visible(&prompt));
}

fn answer(question: &Question, line: &str) -> Action {
    let (choice, reason) = match question.read(line) {
        Reply::Choice(choice) => (Some(choice), None),
        Reply::Text(text) => (Some(0), Some(text)),
        Reply::No(reason) => (None, reason),
        Reply::Unrelated => (None, None),
    };
    Action::Answer { question: question.id, choice, reason, revision: None }
}

async fn typed(reading: &mut Option<JoinHandle<String>>) -> Option<String> {
    let line = reading.as_mut()?.await.ok();
    *reading = None;
    line
}

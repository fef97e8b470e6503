//! `cas -p`: one message, with no TUI.

use std::{
    io::{self, IsTerminal},
    pin::pin,
    process::ExitCode,
};

use cas_api::{
    Action, Call, CallState, CleanText, Cleaner, Client, Ending, Error, Outcome, Progress, Prompt,
    Question, Stream, Update,
};
use tokio::task::JoinHandle;

use super::{directory, engine_gone};
use crate::{args::Args, console, wiring::Setup};

const FAILURE_LINES: usize = 5;

pub async fn run(setup: Setup, args: &Args, text: String) -> Result<ExitCode, Error> {
    let Client { requests, mut events } = setup.client().await?;
    requests.send(Action::Open {
        directory: directory()?,
        session: args.session_choice(),
        watch: false,
    });
    let piped = !io::stdin().is_terminal();
    let attachment =
        piped.then(|| cas_engine::read_text(io::stdin(), "the piped input")).transpose()?;
    let id = requests.send(Action::Send(Prompt {
        text,
        attachment: attachment.filter(|text| !text.trim().is_empty()),
        history: args.continued,
        selected: None,
        passage: None,
        files: args.attach.clone(),
        attended: !piped && io::stderr().is_terminal() && !args.json,
        agent: args.agent,
        autonomy: args.autonomy,
    }));

    let mut printer = Printer { live: io::stdout().is_terminal(), ..Printer::default() };
    let (mut requests, mut interrupted) = (Some(requests), pin!(interruption()));
    let (mut result, mut output, mut asked) = (Err(engine_gone()), Ok(()), None);
    let (mut is_interrupted, mut reading) = (false, None);
    // Letting go of the requests cancels the turn, unless a backend has it. The events end when all
    // is stored.
    loop {
        tokio::select! {
            event = events.recv() => {
                let Some(event) = event else { break };
                if output.is_ok() {
                    output = if args.json { console::print_json(&event) } else { printer.show(&event.update) };
                }
                match event.update {
                    Update::Question(question) => {
                        ask(asked.insert(question));
                        reading.get_or_insert_with(|| tokio::task::spawn_blocking(read_line));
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
                    // After the turn, only a summary for the next one can be holding things up.
                    None if result.is_ok() => break,
                    _ => requests = None,
                }
            }
        }
    }
    output?;
    match result? {
        Outcome::Ran(report) if report.ending == Ending::Cancelled => Err(Error::cancelled()),
        Outcome::Ran(report) if report.ending != Ending::Exit(0) => Ok(ExitCode::FAILURE),
        Outcome::Tab { clashed: true, .. } | Outcome::Command { clashed: true, .. } => {
            Ok(ExitCode::FAILURE)
        }
        Outcome::Agent { unapproved: true, .. } => {
            let error = Error::refused(
                "not-approved",
                "some of the work needed approval, and nobody was there to give it",
            );
            Err(error.hint("Run it in a terminal, or with --autonomy run, which still asks for the network and for secrets."))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// A terminal gets the reply as it comes. A pipe gets it once it is known to be whole, since what
/// has streamed may yet turn out to be reasoning, or to be cut off.
#[derive(Default)]
struct Printer {
    live: bool,
    /// The title of the tab that is being written.
    draft: Option<String>,
    text: String,
    stdout: Cleaner,
    stderr: Cleaner,
    mid_line: bool,
    /// Whether the user has seen the latest change in a question.
    was_asked: bool,
}

impl Printer {
    fn show(&mut self, update: &Update) -> Result<(), Error> {
        match update {
            Update::Draft(draft) => self.draft = Some(draft.title.clone()),
            Update::Text { text } => return self.more(text),
            Update::Replace { text } => {
                self.text.clear();
                self.end_line()?;
                return self.more(text);
            }
            Update::Reasoning { .. } if !self.mid_line => status("thinking".into()),
            Update::Output { stream: Stream::Stdout, text } => return self.stream(text),
            Update::Output { stream: Stream::Stderr, text } => {
                console::note_part(&self.stderr.push(text))
            }
            Update::Call(call) => return self.call(call),
            // A change that is only suggested is the result.
            Update::Diff(diff) if !diff.applied => return console::print_exact(&diff.text),
            Update::Diff(diff) if !self.was_asked => console::note(&CleanText::visible(&diff.text)),
            Update::Question(_) => {
                self.was_asked = true;
                return self.end_text();
            }
            Update::Progress(progress) => console::progress(progress),
            Update::Notice { text } => {
                self.end_line()?;
                console::note(text);
            }
            Update::Done(outcome) => return self.done(outcome),
            Update::Failed(_) if self.live && self.draft.is_none() => return self.end_line(),
            Update::Failed(_) if !self.text.trim().is_empty() => {
                console::note(&format!("[incomplete or rejected reply]\n{}\n", self.text));
            }
            _ => {}
        }
        Ok(())
    }

    fn more(&mut self, text: &str) -> Result<(), Error> {
        self.text += text;
        match &self.draft {
            Some(title) => status(format!("writing \"{title}\": {} bytes", self.text.len())),
            None if self.live => self.stream(text)?,
            None => {}
        }
        Ok(())
    }

    /// What the agent says between its calls is not its answer.
    fn end_text(&mut self) -> Result<(), Error> {
        let text = std::mem::take(&mut self.text);
        if !self.live && !text.trim().is_empty() {
            console::note(&text);
        }
        self.end_line()
    }

    fn call(&mut self, call: &Call) -> Result<(), Error> {
        self.end_text()?;
        match call.state {
            CallState::Running if call.text.is_empty() => {
                console::note(&format!("· {}", call.title))
            }
            CallState::Running => {}
            CallState::Done => self.was_asked = false,
            CallState::Failed => {
                self.was_asked = false;
                let lines: Vec<_> = call.text.lines().collect();
                let last = &lines[lines.len().saturating_sub(FAILURE_LINES)..];
                console::note(&format!("  {} failed: {}", call.tool, last.join("\n    ")));
            }
        }
        Ok(())
    }

    fn done(&mut self, outcome: &Outcome) -> Result<(), Error> {
        let whole = |text: CleanText| {
            console::print(&text)?;
            console::print(&CleanText::visible(if text.is_empty() || text.ends_with('\n') {
                ""
            } else {
                "\n"
            }))
        };
        self.end_line()?;
        match outcome {
            Outcome::Reply { .. } if self.live => {}
            Outcome::Reply { text } | Outcome::Text { text } => whole(CleanText::stripped(text))?,
            Outcome::Tab { content, report, .. } => {
                whole(CleanText::visible(content))?;
                console::note(report);
            }
            Outcome::Command { text, report, .. } => {
                if !self.live || self.text.is_empty() {
                    whole(CleanText::stripped(text))?;
                }
                report.lines().for_each(console::note);
            }
            Outcome::Agent { text, report, .. } => {
                if !self.live {
                    whole(CleanText::stripped(text))?;
                }
                console::note(report);
            }
            Outcome::Report { report } => console::note(report),
            Outcome::Ran(report) => console::note(&report.to_string()),
            _ => {}
        }
        Ok(())
    }

    fn stream(&mut self, text: &str) -> Result<(), Error> {
        let clean = self.stdout.push(text);
        if !clean.is_empty() {
            self.mid_line = !clean.ends_with('\n');
        }
        console::print(&clean)
    }

    /// Only on a terminal: a pipe gets a run's output with nothing added.
    fn end_line(&mut self) -> Result<(), Error> {
        if self.mid_line && self.live { self.stream("\n") } else { Ok(()) }
    }
}

fn status(label: String) {
    console::progress(&Progress { label, done: 0, total: 0, finished: false });
}

fn ask(question: &Question) {
    console::note(&question.text);
    let prompt = match &question.approval {
        Some(approval) => {
            console::note(&CleanText::visible(&approval.shown));
            format!("{}: ", question.keys())
        }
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
    let (choice, reason) = match line.trim().to_lowercase().as_str() {
        _ if question.approval.is_some() => question.read_approval(line),
        word if question.options.is_empty() => (matches!(word, "y" | "yes").then_some(0), None),
        words => (question.read_option(words), None),
    };
    Action::Answer { question: question.id, choice, reason }
}

fn read_line() -> String {
    let mut line = String::new();
    let _ = io::stdin().read_line(&mut line);
    line
}

async fn typed(reading: &mut Option<JoinHandle<String>>) -> Option<String> {
    let line = reading.as_mut()?.await.ok();
    *reading = None;
    line
}

/// Listens from now on, and resolves to whether it was Ctrl+C.
#[cfg(unix)]
pub fn interruption() -> impl Future<Output = bool> {
    use tokio::signal::unix::{SignalKind, signal};

    let signals = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()));
    async {
        let (Ok(mut interrupt), Ok(mut terminate)) = signals else {
            return std::future::pending().await;
        };
        tokio::select! {
            _ = interrupt.recv() => true,
            _ = terminate.recv() => false,
        }
    }
}

#[cfg(not(unix))]
pub async fn interruption() -> bool {
    tokio::signal::ctrl_c().await.is_ok()
}

//! A turn's events, as text on the console.

use std::io::{self, IsTerminal};

use cas_api::{
    Call, CallState, CleanText, Cleaner, Diff, Error, Outcome, Progress, Stream, Update,
};

use crate::console;

const FAILURE_LINES: usize = 5;

/// A terminal gets the reply as it comes. A pipe gets it once it is known to be whole, since what
/// has streamed may yet turn out to be reasoning, or to be cut off.
#[derive(Default)]
pub struct Printer {
    live: bool,
    is_checked: bool,
    is_silent: bool,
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
    /// A reply that `is_checked` is printed only once it has passed. With `is_silent`, nothing goes to stdout.
    pub fn new(is_checked: bool, is_silent: bool) -> Self {
        Self {
            live: io::stdout().is_terminal() && !is_checked && !is_silent,
            is_checked,
            is_silent,
            ..Self::default()
        }
    }

    pub fn show(&mut self, update: &Update) -> Result<(), Error> {
        match update {
            Update::Output { text, .. } | Update::Diff(Diff { text, .. })
                if self.is_silent || self.is_checked =>
            {
                console::note_part(&self.stderr.push(text))
            }
            Update::Done(_) if self.is_silent => {}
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
            let is_ended = text.is_empty() || text.ends_with('\n');
            console::print_visible(if is_ended { "" } else { "\n" })
        };
        self.end_line()?;
        match outcome {
            Outcome::Reply { .. } if self.live => {}
            Outcome::Reply { text } | Outcome::Text { text } => whole(CleanText::stripped(text))?,
            Outcome::Tab { content, .. } => whole(CleanText::visible(content))?,
            Outcome::Command { text, .. } if !self.live || self.text.is_empty() => {
                whole(CleanText::stripped(text))?
            }
            Outcome::Agent { text, .. } if !self.live => whole(CleanText::stripped(text))?,
            _ => {}
        }
        outcome.report().lines().for_each(console::note);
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
    console::progress(&Progress::waiting(label, false));
}

use std::time::{Duration, Instant};

use cas_api::{Code, Error, Progress};
use cas_ports::HostRequest;

use super::Reply;
use crate::{
    bindings::cas::ui::ui::Host,
    state::{Call, State},
};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);
/// What each progress update counts towards the output limit, which bounds their number.
const PROGRESS_BYTES: usize = 256;
pub(super) const MAX_LINE_CHARS: usize = 200;
const MAX_QUESTION_CHARS: usize = 1000;
pub(super) const MAX_OPTIONS: usize = 20;

/// The last progress update that was shown to the user.
#[derive(Clone)]
pub struct Shown {
    label: String,
    at: Instant,
}

/// Cuts `text` to one line of `chars` characters, so that none of it can pass for the host's text.
pub fn one_line(text: &str, chars: usize) -> String {
    text.chars()
        .take(chars)
        .map(|c| if c.is_control() || cas_api::is_unsafe(c) { ' ' } else { c })
        .collect()
}

impl Call {
    async fn question(&mut self, text: &str, options: &[String]) -> Reply<Option<usize>> {
        let text = one_line(text, MAX_QUESTION_CHARS);
        let options = options.iter().map(|option| one_line(option, MAX_LINE_CHARS)).collect();
        let choice =
            self.host_request(|answer| HostRequest::Question { text, options, answer }).await;
        self.reply(choice)
    }
}

impl Host for State {
    fn progress(&mut self, label: String, done: u64, total: u64) -> wasmtime::Result<()> {
        let (call, label) = (&mut self.call, one_line(&label, MAX_LINE_CHARS));
        call.heartbeat.beat(Duration::ZERO);
        let fresh = |shown: &Shown| shown.label == label && shown.at.elapsed() < PROGRESS_INTERVAL;
        if call.usage.progress.as_ref().is_some_and(fresh) {
            return Ok(());
        }
        call.emit(PROGRESS_BYTES)?;
        call.usage.progress = Some(Shown { label: label.clone(), at: Instant::now() });
        if let Ok(host_requests) = call.in_command() {
            let progress = Progress { label, done, total, finished: false };
            let _ = host_requests.send(HostRequest::Progress(progress));
        }
        Ok(())
    }

    async fn confirm(&mut self, question: String) -> Reply<bool> {
        Ok(self.call.question(&question, &[]).await?.is_some())
    }

    async fn choose(&mut self, question: String, options: Vec<String>) -> Reply<Option<u32>> {
        if !(1..=MAX_OPTIONS).contains(&options.len()) {
            let why = format!("a choice has 1 to {MAX_OPTIONS} options");
            return self.call.reply(Err(Error::usage(Code::Options, why)));
        }
        Ok(self.call.question(&question, &options).await?.map(|choice| choice as u32))
    }
}

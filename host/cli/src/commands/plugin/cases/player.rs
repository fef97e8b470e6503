//! Plays the user in a test case: sends the messages, answers questions and checks the results.

use std::{collections::VecDeque, path::PathBuf};

use cas_api::{
    Action, Client, Error, Kind, Outcome, Prompt, Question, SessionChoice, Stream, TabAction,
    Update,
};

use super::file::{Case, Tab};

#[derive(Default)]
pub struct Report {
    pub faults: Vec<String>,
    pub log: Vec<String>,
}

struct CaseRunner {
    client: Client,
    answers: VecDeque<String>,
    seen: Seen,
}

#[derive(Default)]
struct Seen {
    report: Report,
    intent: String,
    output: String,
}

pub async fn play(client: Client, directory: PathBuf, case: Case) -> Result<Report, Error> {
    let mut player = CaseRunner { client, answers: case.answers.clone(), seen: Seen::default() };
    player.request(Action::Open { directory, session: SessionChoice::New, watch: false }).await?;
    player.play(case).await
}

impl CaseRunner {
    async fn play(mut self, case: Case) -> Result<Report, Error> {
        for Tab { title, kind, content } in case.tabs {
            let kind = kind.or(Some(Kind::Document));
            self.request(Action::Put { title, kind, text: content }).await?;
        }
        let send = |text, attachment| {
            Action::Send(Prompt { text, attachment, attended: true, ..Prompt::default() })
        };
        for message in case.before {
            if let Err(error) = self.request(send(message.clone(), None)).await {
                self.seen.report.faults.push(format!("\"{message}\" failed: {error}"));
            }
        }
        self.seen.output.clear();
        let reply =
            self.request(send(case.message, case.input)).await.map(|outcome| match outcome {
                Outcome::Command { text, .. }
                | Outcome::Reply { text }
                | Outcome::Text { text } => text,
                Outcome::Tab { content, .. } => content,
                Outcome::Report { done } => done.to_string(),
                _ => self.seen.output.clone(),
            });

        let (expect, mut faults) = (case.expect, Vec::new());
        let mut compare = |what: &str, wanted: &str, got: &str, holds: bool| {
            if !holds {
                faults.push(format!("expected {what} {wanted:?}\n     got {got:?}"));
            }
        };
        match (&reply, &expect.error) {
            (Err(error), Some(words)) => {
                // Match the error as it will read once the plugin is installed.
                let error = error.to_string().replacen("@dev", "", 1);
                compare("an error with", words, &error, error.contains(words))
            }
            (Ok(reply), Some(words)) => compare("an error with", words, reply, false),
            (Err(error), None) => self.seen.report.faults.push(error.to_string()),
            (Ok(_), None) => {}
        }
        if let Some(reply) = reply.as_ref().ok().map(|reply| reply.trim_end()) {
            if let Some(wanted) = &expect.reply {
                compare("the reply", wanted, reply, wanted.trim_end() == reply);
            }
            if let Some(part) = &expect.contains {
                compare("a reply with", part, reply, reply.contains(part));
            }
        }
        let intent = self.seen.intent.clone();
        expect.intent.iter().for_each(|it| compare("the intent", it, &intent, *it == intent));
        let log = self.seen.report.log.join("\n");
        expect.log.iter().for_each(|it| compare("a log with", it, &log, log.contains(it)));
        for (name, wanted) in expect.tabs {
            let read =
                Action::Tab { name: name.clone(), action: TabAction::Read { version: None } };
            match self.request(read).await {
                Ok(Outcome::Tab { content, .. }) => {
                    compare(&name, &wanted, &content, wanted == content)
                }
                _ => compare(&name, &wanted, "no such tab", false),
            }
        }
        faults.extend(self.answers.iter().map(|it| format!("the answer {it:?} was never used")));
        self.seen.report.faults.extend(faults);
        Ok(self.seen.report)
    }

    async fn request(&mut self, action: Action) -> Result<Outcome, Error> {
        let id = self.client.requests.send(action);
        while let Some(event) = self.client.events.recv().await {
            match event.update {
                Update::Done(outcome) if event.request == Some(id) => return Ok(outcome),
                Update::Failed(error) if event.request == Some(id) => return Err(error),
                Update::Routed(route) => self.seen.intent = route.intent,
                Update::Output { stream: Stream::Stdout, text } => self.seen.output += &text,
                Update::Notice { text } => self.seen.report.log.push(text),
                Update::Question(question) => {
                    let choice = self.answer(&question);
                    let answer = Action::Answer { question: question.id, choice, reason: None };
                    self.client.requests.send(answer);
                }
                _ => {}
            }
        }
        Err(Error::engine_stopped())
    }

    /// Answers with the case's next answer: `yes`, `no`, or the text of an option.
    fn answer(&mut self, Question { topic, options, .. }: &Question) -> Option<usize> {
        let answer = self.answers.pop_front().unwrap_or_default();
        let chosen = options.iter().position(|option| *option == answer);
        match (chosen, &*answer.to_lowercase()) {
            (Some(at), _) => Some(at),
            (None, "yes") if options.is_empty() => Some(0),
            (None, "no") => None,
            _ => {
                let fault = format!("`answers` has nothing that fits: {topic} {options:?}");
                self.seen.report.faults.push(fault);
                None
            }
        }
    }
}

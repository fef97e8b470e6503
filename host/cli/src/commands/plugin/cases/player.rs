//! Plays the user in a test case: sends the messages, answers questions and notes what happens.

use std::{
    collections::{BTreeMap, VecDeque},
    path::PathBuf,
};

use cas_api::{
    Action, Client, Code, Error, Kind, Outcome, Prompt, Question, Screen, SessionChoice, Stream,
    TabAction, Update, Widget,
};

use super::file::{Case, Tab};

/// What the user has seen during a case.
#[derive(Default)]
pub struct Seen {
    /// What went wrong, whatever the case expects.
    pub faults: Vec<String>,
    /// The plugin's log and the notices.
    pub log: Vec<String>,
    pub intent: String,
    pub screen: Screen,
    pub notifications: Vec<String>,
    /// The text of each tab that the case expects and that exists.
    pub tabs: BTreeMap<String, String>,
}

struct Player {
    client: Client,
    answers: VecDeque<String>,
    /// What runs have printed since the last request began.
    output: String,
    seen: Seen,
}

/// Plays the case and ends its session. Returns the reply, and all else that was seen.
pub async fn play(
    client: Client,
    directory: PathBuf,
    case: &Case,
) -> Result<(Result<String, Error>, Seen), Error> {
    let answers = case.answers.clone();
    let mut player = Player { client, answers, output: String::new(), seen: Seen::default() };
    player.set_up(directory, case).await?;
    let mut reply = player.reply_to(main_action(case)).await;
    if case.timers {
        player.await_watchers(true).await;
    }
    if let Some(label) = case.press.as_ref().filter(|_| reply.is_ok()) {
        reply = player.press(label).await;
    }
    for name in case.expect.tabs.keys() {
        let read = Action::Tab { name: name.clone(), action: TabAction::Read { version: None } };
        if let Ok(Outcome::Tab { content, .. }) = player.request(read).await {
            player.seen.tabs.insert(name.clone(), content);
        }
    }
    Ok((reply, player.end_session().await))
}

fn send(text: &str, attachment: Option<String>) -> Action {
    let text = text.to_owned();
    Action::Send(Prompt { text, attachment, attended: true, history: true, ..Prompt::default() })
}

fn main_action(case: &Case) -> Action {
    if let Some(typed) = case.complete.strip_prefix('@') {
        Action::Complete { command: None, typed: typed.into() }
    } else if let Some(line) = case.complete.strip_prefix('/') {
        let (command, typed) = line.split_once(' ').unwrap_or((line, ""));
        Action::Complete { command: Some(command.into()), typed: typed.into() }
    } else {
        send(&case.message, case.input.clone())
    }
}

impl Player {
    async fn set_up(&mut self, directory: PathBuf, case: &Case) -> Result<(), Error> {
        self.request(Action::Open { directory, session: SessionChoice::New, watch: true }).await?;
        self.await_watchers(false).await;
        for Tab { title, kind, content } in &case.tabs {
            let kind = kind.or(Some(Kind::Document));
            self.request(Action::Put { title: title.clone(), kind, text: content.clone() }).await?;
            self.await_watchers(false).await;
        }
        for message in &case.before {
            if let Err(error) = self.reply_to(send(message, None)).await {
                self.seen.faults.push(format!("\"{message}\" failed: {error}"));
            }
        }
        Ok(())
    }

    /// Makes a request, lets the watchers finish, and returns the outcome as text.
    async fn reply_to(&mut self, action: Action) -> Result<String, Error> {
        self.output.clear();
        let outcome = self.request(action).await;
        self.await_watchers(false).await;
        Ok(match outcome? {
            Outcome::Agent { text, .. }
            | Outcome::Command { text, .. }
            | Outcome::Reply { text }
            | Outcome::Text { text } => text,
            Outcome::Tab { content, .. } => content,
            Outcome::Report { done } => done.to_string(),
            Outcome::Completions { completions } => {
                Vec::from_iter(completions.into_iter().map(|it| it.text)).join("\n")
            }
            _ => self.output.clone(),
        })
    }

    async fn await_watchers(&mut self, fire_timers: bool) {
        if let Err(error) = self.request(Action::AwaitWatchers { fire_timers }).await {
            self.seen.faults.push(error.to_string());
        }
    }

    async fn press(&mut self, label: &str) -> Result<String, Error> {
        let mut widgets = self.seen.screen.panes.iter().flat_map(|pane| &pane.widgets);
        let message = widgets.find_map(|widget| {
            let Widget::Buttons { buttons } = widget else { return None };
            Some(buttons.iter().find(|button| button.label == label)?.message.clone())
        });
        let missing = || Error::failed(Code::Case, format!("no pane has the button {label:?}"));
        self.reply_to(send(&message.ok_or_else(missing)?, None)).await
    }

    /// Ends the session, so that the hooks on `session-end` run. The screen is kept as it was.
    async fn end_session(self) -> Seen {
        let Self { client: Client { requests, mut events }, answers, mut seen, .. } = self;
        drop(requests);
        while let Some(event) = events.recv().await {
            match event.update {
                Update::Notice { text } => seen.log.push(text),
                Update::Notification { text, .. } => seen.notifications.push(text),
                _ => {}
            }
        }
        seen.faults.extend(answers.iter().map(|it| format!("the answer {it:?} was never used")));
        seen
    }

    async fn request(&mut self, action: Action) -> Result<Outcome, Error> {
        let id = self.client.requests.send(action);
        while let Some(event) = self.client.events.recv().await {
            match event.update {
                Update::Done(outcome) if event.request == Some(id) => return Ok(outcome),
                Update::Failed(error) if event.request == Some(id) => return Err(error),
                Update::Routed(route) => self.seen.intent = route.intent,
                Update::Output { stream: Stream::Stdout, text } => self.output += &text,
                Update::Notice { text } => self.seen.log.push(text),
                Update::Notification { text, .. } => self.seen.notifications.push(text),
                Update::Screen(screen) => self.seen.screen = screen,
                Update::Question(question) => {
                    let (choice, reason) = self.answer(&question);
                    let answer =
                        Action::Answer { question: question.id, choice, reason, revision: None };
                    self.client.requests.send(answer);
                }
                _ => {}
            }
        }
        Err(Error::engine_stopped())
    }

    /// Answers with the case's next answer: `yes`, `no`, an option, or the text for a text field.
    fn answer(&mut self, question: &Question) -> (Option<usize>, Option<String>) {
        let Question { topic, options, takes_text, .. } = question;
        let answer = match self.answers.pop_front() {
            Some(text) if *takes_text => return (Some(0), Some(text)),
            other => other.unwrap_or_default(),
        };
        let chosen = options.iter().position(|option| *option == answer);
        let choice = match (chosen, &*answer.to_lowercase()) {
            (Some(at), _) => Some(at),
            (None, "yes") if options.is_empty() => Some(0),
            (None, "no") => None,
            _ => {
                let fault = format!("`answers` has nothing that fits: {topic} {options:?}");
                self.seen.faults.push(fault);
                None
            }
        };
        (choice, None)
    }
}

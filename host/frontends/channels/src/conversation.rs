//! From the inbox to a chat's session, and from there to the outbox.
//!
//! The session gets one message at a time. Each is marked as begun first, and leaves the inbox in
//! the transaction that stores its reply, so no crash makes one act twice or go unanswered.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use cas_api::{
    Action, Client, Code, Error, Event, Exchange, Outcome, Prompt, Question, Request, RequestId,
    Requests, SessionChoice, Update,
};
use cas_store::channels::{Mailbox, Post};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::{Bridge, LOOK_INTERVAL, pause, words};

/// Lasts while its chat has messages in the inbox.
struct Conversation {
    bridge: Arc<Bridge>,
    chat: String,
    requests: Requests,
    exchanges: HashMap<RequestId, Exchange>,
    /// The message that the session has, and whether it is plain words.
    sent: Option<(RequestId, bool)>,
    /// Those that have been told why they wait.
    told: HashSet<RequestId>,
    /// It may be another client's.
    at_work: Option<RequestId>,
    asked: Option<Question>,
}

impl Bridge {
    pub(crate) async fn converse(self: &Arc<Self>) {
        let mut running: HashMap<String, (Arc<Notify>, AbortOnDropHandle<()>)> = HashMap::new();
        loop {
            running.retain(|_, (_, task)| !task.is_finished());
            for (_, Post { chat, .. }) in
                self.store.read(|read| read.posts(Mailbox::In, &self.line.key)).unwrap_or_default()
            {
                let start = || {
                    let (bridge, chat, more) =
                        (self.clone(), chat.clone(), Arc::new(Notify::new()));
                    let task = |more: Arc<Notify>| async move {
                        if let Some(Err(error)) = bridge
                            .stop
                            .run_until_cancelled(Conversation::hold(&bridge, chat, &more))
                            .await
                        {
                            bridge.complain("channel-stalled", &error);
                            tokio::time::sleep(pause(4)).await;
                        }
                    };
                    (more.clone(), AbortOnDropHandle::new(tokio::spawn(task(more))))
                };
                running.entry(chat.clone()).or_insert_with(start).0.notify_one();
            }
            let _ = tokio::time::timeout(LOOK_INTERVAL, self.arrived.notified()).await;
        }
    }
}

impl Conversation {
    async fn hold(bridge: &Arc<Bridge>, chat: String, more: &Notify) -> Result<(), Error> {
        let Client { requests, mut events } = bridge.host.client().await?;
        let (directory, session) =
            (bridge.line.directory.clone(), SessionChoice::Named(bridge.session(&chat)));
        let mut opening = Some(requests.send(Action::Open { directory, session, watch: true }));
        let (exchanges, sent, told, at_work, asked) = Default::default();
        let mut this =
            Self { bridge: bridge.clone(), chat, requests, exchanges, sent, told, at_work, asked };
        loop {
            tokio::select! {
                event = events.recv() => match event.filter(|_| !bridge.stop.is_cancelled()) {
                    None => return Err(Error::failed(Code::Backend, "the backend has gone")),
                    Some(Event { request, update: Update::Done(_) | Update::Failed(_), .. }) if request.is_some() && request == opening => opening = None,
                    Some(event) => if !this.on_event(event).await? || opening.is_some() { continue },
                },
                () = more.notified(), if opening.is_none() => {}
            }
            if !this.take_posts().await? {
                return Ok(());
            }
        }
    }

    /// Returns whether any is still to be answered.
    async fn take_posts(&mut self) -> Result<bool, Error> {
        let (bridge, mut waiting) = (self.bridge.clone(), Vec::new());
        let key = &bridge.line.key;
        let (posts, contacts) = bridge
            .store
            .read(|read| Ok::<_, Error>((read.posts(Mailbox::In, key)?, read.contacts(key)?)))?;
        for (number, post) in posts {
            let (id, (verb, rest)) = (post.id, words::command(&post.text));
            let reply = match &*verb {
                _ if post.chat != self.chat || self.sent.is_some_and(|it| it.0 == id) => continue,
                // Its line was restarted, and the backend was not.
                _ if self.at_work == Some(id) => {
                    self.sent = Some((id, false));
                    continue;
                }
                _ if post.is_begun => match self.exchanges.get(&id) {
                    None => format!(
                        "interrupted: the backend stopped before this had ended: {:.100}",
                        post.text
                    ),
                    stored => words::ending(Ok(Outcome::Nothing), stored),
                },
                _ if !bridge.admits(&contacts, &post.sender) => String::new(),
                "help" if rest.is_empty() => words::HELP.into(),
                "stop" if self.sent.is_none() && waiting.is_empty() => {
                    "Nothing is at work here. /goal pause ID stops a goal.".into()
                }
                "stop" => self.stop(std::mem::take(&mut waiting)).await?,
                _ if words::overtakes(&verb) => self.answer(&verb, rest),
                _ if self.sent.is_some() || self.at_work.is_some() => {
                    waiting.push(id);
                    if let Some(question) = self.question().filter(|_| self.told.insert(id)) {
                        self.reply(None, question).await?;
                    }
                    continue;
                }
                _ => {
                    self.begin(number, post, verb.is_empty()).await?;
                    continue;
                }
            };
            self.reply(Some(id), reply).await?;
        }
        Ok(self.sent.is_some() || !waiting.is_empty())
    }

    async fn begin(&mut self, number: u64, post: Post, is_plain: bool) -> Result<(), Error> {
        let (id, prompt) = (
            post.id,
            Prompt { text: post.text.clone(), history: true, attended: true, ..Prompt::default() },
        );
        let begun = Post { is_begun: true, ..post };
        self.bridge
            .write(move |bridge, writer| {
                Ok(writer.replace_post(Mailbox::In, &bridge.line.key, number, &begun)?)
            })
            .await?;
        self.requests.forward(Request { id, action: Action::Send(prompt), directory: None });
        self.sent = Some((id, is_plain));
        Ok(())
    }

    /// Of the one at work, its own end tells.
    async fn stop(&mut self, waiting: Vec<RequestId>) -> Result<String, Error> {
        for id in &waiting {
            self.reply(Some(*id), String::new()).await?;
        }
        self.sent.map(|_| self.requests.send(Action::Cancel));
        Ok(if waiting.is_empty() {
            String::new()
        } else {
            format!("dropped {} that had not begun", waiting.len())
        })
    }

    fn question(&self) -> Option<String> {
        self.asked.as_ref().map(|question| words::question(question, |it| self.bridge.fits(it)))
    }

    /// Whatever is no answer gets the question again.
    fn answer(&mut self, verb: &str, rest: &str) -> String {
        let Some(answer) = self
            .asked
            .as_ref()
            .and_then(|it| words::answer(it, verb, rest, |it| self.bridge.fits(it)))
        else {
            return self.question().unwrap_or(
                "No question waits here. A goal's is answered with /goal answer.".into(),
            );
        };
        self.asked = None;
        self.requests.send(answer);
        String::new()
    }

    /// Returns whether a message has ended.
    async fn on_event(&mut self, Event { request, update, .. }: Event) -> Result<bool, Error> {
        let result = match update {
            Update::Done(outcome) => Ok(outcome),
            Update::Failed(error) => Err(error),
            other => {
                match other {
                    Update::Exchange(exchange) => {
                        _ = self.exchanges.insert(exchange.request, exchange)
                    }
                    Update::Began { .. } => self.at_work = request,
                    Update::Answered { .. } => self.asked = None,
                    Update::Question(question) => {
                        self.asked = Some(question);
                        self.reply(None, self.question().unwrap_or_default()).await?;
                    }
                    _ => {}
                }
                return Ok(false);
            }
        };
        if request == self.at_work {
            (self.at_work, self.asked) = (None, None);
        }
        if let Some((id, is_plain)) = self.sent.take_if(|it| Some(it.0) == request) {
            let reminder = if is_plain { self.bridge.reminder(&self.chat)? } else { String::new() };
            self.reply(Some(id), words::ending(result, self.exchanges.get(&id)) + &reminder)
                .await?;
        }
        Ok(true)
    }

    async fn reply(&self, to: Option<RequestId>, text: String) -> Result<(), Error> {
        let chat = self.chat.clone();
        self.bridge
            .write(move |bridge, writer| {
                to.map(|id| writer.remove_post(Mailbox::In, &bridge.line.key, id)).transpose()?;
                bridge.post(writer, &chat, &text)
            })
            .await
    }
}

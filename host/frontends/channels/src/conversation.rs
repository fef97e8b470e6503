//! Passes messages from the inbox to a chat's session, and the session's replies to the outbox.
//!
//! The session gets one message at a time. Each is marked as begun first, and leaves the inbox in
//! the transaction that stores its reply, so no crash makes one act twice or go unanswered.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use cas_api::{
    Action, Client, Code, Error, Event, Outcome, Prompt, Question, Request, RequestId, Requests,
    SessionChoice, SessionState, Update,
};
use cas_store::channels::{Mailbox, Post};
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::sync::Notify;

use crate::{Bridge, pause, words};

/// One chat's connection to its session. It lasts while the chat has messages in the inbox.
struct Conversation {
    bridge: Arc<Bridge>,
    chat: String,
    requests: Requests,
    state: SessionState,
    /// The message that has been sent to the session, and whether it is not a slash command.
    sent: Option<(RequestId, bool)>,
    /// The waiting messages whose sender has been shown the open question.
    told: HashSet<RequestId>,
    /// The messages that were in the inbox when the last question came, and so cannot answer it.
    earlier: HashSet<RequestId>,
}

impl Bridge {
    /// Keeps a conversation going for each chat that has messages in the inbox.
    pub(crate) async fn converse(self: &Arc<Self>) {
        let (mut wakers, mut running) = (HashMap::new(), FuturesUnordered::new());
        while !self.stop.is_cancelled() {
            let posts = self.store.read(|read| read.posts(Mailbox::In, &self.line.key));
            for (_, Post { chat, .. }) in posts.unwrap_or_default() {
                let start = |chat: &String| {
                    let more = Arc::new(Notify::new());
                    running.push(self.run_conversation(chat.clone(), more.clone()));
                    more
                };
                wakers.entry(chat).or_insert_with_key(start).notify_one();
            }
            tokio::select! {
                () = self.arrived.notified() => {}
                Some(chat) = running.next() => drop(wakers.remove(&chat)),
            }
        }
    }

    /// Serves `chat` until its inbox is empty, then returns it. After a failure it pauses first.
    async fn run_conversation(self: &Arc<Self>, chat: String, more: Arc<Notify>) -> String {
        let holding = Conversation::hold(self, chat.clone(), &more);
        if let Some(Err(error)) = self.stop.run_until_cancelled(holding).await {
            self.log_error("channel-stalled", &error);
            tokio::time::sleep(pause(4)).await;
        }
        chat
    }
}

impl Conversation {
    async fn hold(bridge: &Arc<Bridge>, chat: String, more: &Notify) -> Result<(), Error> {
        let Client { requests, mut events } = bridge.host.client().await?;
        let (directory, session) =
            (bridge.line.directory.clone(), SessionChoice::Named(bridge.session(&chat)));
        let mut opening = Some(requests.send(Action::Open { directory, session, watch: true }));
        let (state, sent, told, earlier) = Default::default();
        let mut this = Self { bridge: bridge.clone(), chat, requests, state, sent, told, earlier };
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

    /// Handles this chat's messages in the inbox. Returns whether any of them still needs a reply.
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
                // The channel was restarted while the backend worked on this message.
                _ if self.state.active_request() == Some(id) => {
                    self.sent = Some((id, false));
                    continue;
                }
                _ if post.is_begun => match self.state.exchange(id) {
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
                _ if words::skips_queue(&verb) => self.answer(&verb, rest),
                "" if let Some(answer) = self.text_answer(&post) => self.send_answer(answer),
                _ if self.sent.is_some() || self.state.turn.is_some() => {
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
        let (id, text) = (post.id, post.text.clone());
        let prompt = Prompt { text, history: true, attended: true, ..Prompt::default() };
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

    /// Drops the waiting messages, and cancels the running one, which reports its own end.
    async fn stop(&mut self, waiting: Vec<RequestId>) -> Result<String, Error> {
        for id in &waiting {
            self.reply(Some(*id), String::new()).await?;
        }
        self.sent.map(|_| self.requests.send(Action::Cancel));
        Ok(match waiting.len() {
            0 => String::new(),
            count => format!("dropped {count} that had not begun"),
        })
    }

    fn open_question(&self) -> Option<&Question> {
        self.state.turn.as_ref()?.question.as_ref()
    }

    fn question(&self) -> Option<String> {
        self.open_question().map(|question| words::question(question, |it| self.bridge.fits(it)))
    }

    /// Sends an answer to the open question. If it is invalid, returns the question to show again.
    fn answer(&mut self, verb: &str, rest: &str) -> String {
        let fits = |text: &str| self.bridge.fits(text);
        let answer = self.open_question().and_then(|it| words::answer(it, verb, rest, fits));
        let Some(answer) = answer else {
            let no_question = "No question waits here. A goal's is answered with /goal answer.";
            return self.question().unwrap_or(no_question.into());
        };
        self.send_answer(answer)
    }

    /// Returns the answer that a plain message gives, if the open question takes text.
    fn text_answer(&self, post: &Post) -> Option<Action> {
        let question = self.open_question().filter(|_| !self.earlier.contains(&post.id))?;
        words::text_answer(question, &post.text, |text| self.bridge.fits(text))
    }

    /// Closes the open question with this answer. Returns the reply to the chat, which is empty.
    fn send_answer(&mut self, answer: Action) -> String {
        self.state.turn.iter_mut().for_each(|turn| turn.question = None);
        self.requests.send(answer);
        String::new()
    }

    /// Applies an event from the session. Returns whether it ended a request.
    async fn on_event(&mut self, Event { request, update, .. }: Event) -> Result<bool, Error> {
        self.state.apply(request, &update);
        let result = match update {
            Update::Done(outcome) => Ok(outcome),
            Update::Failed(error) => Err(error),
            Update::Question(_) => {
                let key = &self.bridge.line.key;
                let posts = self.bridge.store.read(|read| read.posts(Mailbox::In, key))?;
                self.earlier = posts.into_iter().map(|(_, post)| post.id).collect();
                return self.reply(None, self.question().unwrap_or_default()).await.map(|()| false);
            }
            _ => return Ok(false),
        };
        if let Some((id, is_plain)) = self.sent.take_if(|it| Some(it.0) == request) {
            let reminder = if is_plain { self.bridge.reminder(&self.chat)? } else { String::new() };
            self.reply(Some(id), words::ending(result, self.state.exchange(id)) + &reminder)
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

//! From the inbox to a chat's session, and from there to the outbox.
//!
//! A message keeps its request id, and leaves the inbox in the transaction that stores its reply. So
//! after a crash it is sent again only if the session knows nothing of it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use cas_api::{
    Action, Client, Error, Event, Exchange, Outcome, Prompt, Question, Request, RequestId,
    Requests, SessionChoice, Update,
};
use cas_store::channels::{Post, Tray};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use crate::{Bridge, LOOK_INTERVAL, pause, words};

/// Lasts while its chat has messages in the inbox.
struct Conversation {
    bridge: Arc<Bridge>,
    chat: String,
    requests: Requests,
    exchanges: HashMap<RequestId, Exchange>,
    /// The messages that the session has, and has not ended.
    sent: HashSet<RequestId>,
    at_work: Option<RequestId>,
    asked: Option<Question>,
}

impl Bridge {
    pub(crate) async fn converse(self: &Arc<Self>) {
        let mut running: HashMap<String, (Arc<Notify>, AbortOnDropHandle<()>)> = HashMap::new();
        loop {
            running.retain(|_, (_, task)| !task.is_finished());
            for (_, Post { chat, .. }) in
                self.store.read(|read| read.posts(Tray::In, &self.line.name)).unwrap_or_default()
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
        let (exchanges, sent, at_work, asked) = Default::default();
        let mut this =
            Self { bridge: bridge.clone(), chat, requests, exchanges, sent, at_work, asked };
        loop {
            tokio::select! {
                event = events.recv() => match event.filter(|_| !bridge.stop.is_cancelled()) {
                    None => return Err(Error::failed("backend", "the backend has gone")),
                    Some(Event { request, update: Update::Done(_) | Update::Failed(_), .. }) if request.is_some() && request == opening => opening = None,
                    Some(event) => if !this.on_event(event).await? { continue },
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
        let (store, name) = (&self.bridge.store, &self.bridge.line.name);
        let (posts, contacts) = store
            .read(|read| Ok::<_, Error>((read.posts(Tray::In, name)?, read.contacts(name)?)))?;
        for (_, Post { id, chat, sender, text }) in posts {
            if chat != self.chat || self.sent.contains(&id) {
                continue;
            }
            let (verb, rest) = words::command(&text);
            let reply = match (&*verb, self.exchanges.get(&id)) {
                _ if !self.bridge.admits(&contacts, &sender) => String::new(),
                // Its line was restarted, and the backend was not.
                _ if self.at_work == Some(id) => {
                    self.sent.insert(id);
                    continue;
                }
                (_, Some(exchange)) => words::ending(Ok(Outcome::Nothing), Some(exchange)),
                ("help", _) if rest.is_empty() => words::HELP.into(),
                ("stop", _) if self.sent.is_empty() => {
                    "Nothing is at work here. /goal pause ID stops a goal.".into()
                }
                ("stop", _) => self.act(Action::Cancel),
                _ if words::overtakes(&verb) => {
                    match words::answer(self.asked.as_ref(), &verb, rest) {
                        Ok(answer) => self.act(answer),
                        Err(why) => why,
                    }
                }
                _ => {
                    let prompt =
                        Prompt { text, history: true, attended: true, ..Prompt::default() };
                    self.requests.forward(Request {
                        id,
                        action: Action::Send(prompt),
                        directory: None,
                    });
                    self.sent.insert(id);
                    let Some(question) = &self.asked else { continue };
                    self.reply(
                        None,
                        format!("That waits for your answer first:\n{}", words::choices(question)),
                    )
                    .await?;
                    continue;
                }
            };
            self.reply(Some(id), reply).await?;
        }
        Ok(!self.sent.is_empty())
    }

    /// The end of the message that it is about is reply enough.
    fn act(&mut self, action: Action) -> String {
        self.asked = None;
        self.requests.send(action);
        String::new()
    }

    /// Returns whether a message has ended.
    async fn on_event(&mut self, Event { request, update, .. }: Event) -> Result<bool, Error> {
        let own = request.filter(|id| self.sent.contains(id));
        if let Update::Done(_) | Update::Failed(_) = update
            && request == self.at_work
        {
            (self.at_work, self.asked) = (None, None);
        }
        let (id, result) = match (update, own) {
            (Update::Done(outcome), Some(id)) => (id, Ok(outcome)),
            (Update::Failed(error), Some(id)) => (id, Err(error)),
            (other, _) => {
                match other {
                    Update::Exchange(exchange) => {
                        _ = self.exchanges.insert(exchange.request, exchange)
                    }
                    Update::Began { .. } => self.at_work = request,
                    Update::Answered { .. } => self.asked = None,
                    Update::Question(question) => {
                        let text = words::question(self.asked.insert(question));
                        self.reply(None, text).await?;
                    }
                    _ => {}
                }
                return Ok(false);
            }
        };
        self.sent.remove(&id);
        self.reply(Some(id), words::ending(result, self.exchanges.get(&id))).await.map(|()| true)
    }

    async fn reply(&self, to: Option<RequestId>, text: String) -> Result<(), Error> {
        let chat = self.chat.clone();
        self.bridge
            .write(move |bridge, writer| {
                to.map(|id| writer.remove_post(Tray::In, &bridge.line.name, id)).transpose()?;
                bridge.post(writer, &chat, &text)
            })
            .await
    }
}

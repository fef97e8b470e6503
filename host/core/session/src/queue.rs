//! The messages that wait for the running one to end. Each is stored as soon as it has to wait.

use std::collections::VecDeque;

use cas_api::{Code, Error, Prompt, RequestId};
use cas_store::{Read, Waiting};
use cas_tabs::{contracts, transaction::Transaction};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{events::Events, session::Session};

const MOST_WAITING: usize = 128;

/// A message of the user's that has not begun.
pub struct QueuedMessage {
    pub id: RequestId,
    pub prompt: Prompt,
    /// The working directory of the client that sent the message.
    pub directory: Option<std::path::PathBuf>,
    pub reply: Events,
    pub cancel: CancellationToken,
    /// Whether it only steers the running agent. It is then not stored, and never begins a turn.
    pub only_steers: bool,
}

#[derive(Default)]
pub struct Queue(Mutex<State>);

#[derive(Default)]
struct State {
    messages: VecDeque<QueuedMessage>,
    listener: Option<Listener>,
}

/// Which waiting messages the running agent reads in the middle of its turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Listener {
    /// It reads ordinary messages too, since its turn shares the session's conversation and autonomy.
    Conversation,
    /// It reads only the messages that were sent to steer it.
    Apart,
}

/// A guard during whose life the running agent reads waiting messages.
pub struct Listening<'q>(&'q Queue);

fn too_late() -> Error {
    Error::failed(Code::NoAgent, "the agent is not at work")
}

impl QueuedMessage {
    /// Whether the message is plain text that the agent could read in the middle of a turn.
    fn may_steer(&self) -> bool {
        let Prompt { text, attachment, passage, files, autonomy, history, steer, .. } =
            &self.prompt;
        let is_plain = attachment.is_none() && passage.is_none() && files.is_empty();
        let is_words = text.trim_start().starts_with(|first| !matches!(first, '/' | '／'));
        *steer && *history && !self.prompt.workbench && autonomy.is_none() && is_plain && is_words
    }
}

impl Queue {
    /// Stores and queues a message. If that fails, the message's request ends with the error.
    pub async fn add(&self, message: QueuedMessage, session: &Session) {
        if let Err(error) = self.store(&message, session).await {
            return message.reply.end(Err(error));
        }
        let mut state = self.0.lock();
        match message.only_steers && state.listener.is_none() {
            true => message.reply.end(Err(too_late())),
            false => state.messages.push_back(message),
        }
    }

    async fn store(&self, message: &QueuedMessage, session: &Session) -> Result<(), Error> {
        contracts::check_size(message.prompt.text.len(), "the message")?;
        let has_room = self.0.lock().messages.len() < MOST_WAITING;
        Code::Busy.require(has_room, format!("{MOST_WAITING} messages are waiting already"))?;
        if message.only_steers {
            return Ok(());
        }
        let (request, text, env) = (message.id, message.prompt.text.clone(), session.env.clone());
        let add = move |tx: &mut Transaction| {
            let runner = Some(env.goals.process_lock());
            Ok(tx.store.add_waiting(&tx.session.id, &Waiting { request, text, runner })?)
        };
        session.write(add).await
    }

    pub fn next(&self) -> Option<QueuedMessage> {
        self.0.lock().messages.pop_front()
    }

    fn remove_where(&self, is_meant: impl Fn(&QueuedMessage) -> bool) -> VecDeque<QueuedMessage> {
        let mut state = self.0.lock();
        let (meant, others) = state.messages.drain(..).partition(is_meant);
        state.messages = others;
        meant
    }

    /// Ends the matching messages without running them. A person's messages stay in the session as
    /// held, and a script's are removed.
    pub async fn hold(&self, session: &Session, is_meant: impl Fn(&QueuedMessage) -> bool) {
        let held = self.remove_where(is_meant);
        let is_kept =
            |it: &QueuedMessage| !it.only_steers && (it.prompt.attended || it.prompt.history);
        let rows: Vec<_> = held.iter().map(|message| (message.id, is_kept(message))).collect();
        let mark = move |tx: &mut Transaction| {
            rows.into_iter().try_for_each(|(id, is_kept)| match is_kept {
                true => Ok(tx.store.hold_waiting(&tx.session.id, id)?),
                false => Ok(tx.store.remove_waiting(&tx.session.id, id).map(drop)?),
            })
        };
        if !held.is_empty() {
            // If that fails they are still stored, and count as held once this process has ended.
            let _ = session.write(mark).await;
        }
        for message in held {
            let error = if is_kept(&message) { Error::not_sent() } else { Error::cancelled() };
            message.reply.end(Err(error));
        }
    }

    /// Removes a message that waits or is held, whichever process has accepted it.
    pub async fn withdraw(&self, session: &Session, id: RequestId) -> Result<(), Error> {
        let withdrawn = self.remove_where(|message| message.id == id);
        let is_stored = |read: &Read, own: &cas_store::Session| {
            Ok(read.waiting(&own.id)?.iter().any(|message| message.request == id))
        };
        let remove = move |tx: &mut Transaction| Ok(tx.store.remove_waiting(&tx.session.id, id)?);
        let removed = match session.read_now(is_stored) {
            Ok(true) => session.write(remove).await,
            other => other,
        };
        withdrawn.iter().for_each(|message| message.reply.end(Err(Error::cancelled())));
        removed.map(drop)
    }

    pub fn listen(&self, listener: Listener) -> Listening<'_> {
        self.0.lock().listener = Some(listener);
        Listening(self)
    }

    /// Returns a test for whether the running agent should read a message now.
    fn steering(&self, session: &Session) -> impl Fn(&QueuedMessage) -> bool + use<> {
        let has_some = {
            let state = self.0.lock();
            state.listener == Some(Listener::Conversation)
                && state.messages.iter().any(QueuedMessage::may_steer)
        };
        let takes_all = has_some && session.read_now(|_, own| Ok(own.agent)).unwrap_or(false);
        move |it| !it.cancel.is_cancelled() && (it.only_steers || (takes_all && it.may_steer()))
    }

    pub fn has_steering(&self, session: &Session) -> bool {
        let steers = self.steering(session);
        self.0.lock().messages.iter().any(steers)
    }

    /// Takes the messages that the agent should read now. The caller must remove them from the
    /// store and end them.
    pub fn take_steering(&self, session: &Session) -> VecDeque<QueuedMessage> {
        self.remove_where(self.steering(session))
    }

    /// Puts taken messages back at the front, as if the agent had not come to them.
    pub fn put_back(&self, messages: VecDeque<QueuedMessage>) {
        let mut state = self.0.lock();
        messages.into_iter().rev().for_each(|message| state.messages.push_front(message));
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        self.0.0.lock().listener = None;
        let late = self.0.remove_where(|message| message.only_steers);
        late.iter().for_each(|message| message.reply.end(Err(too_late())));
    }
}

//! The numbered stream of events to a front end, and the questions that wait for its answer.

use std::{collections::HashMap, sync::Arc};

use cas_api::{Error, Event, Outcome, Question, RequestId, Update};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

/// Sends events to a front end, each tagged with this handle's request if it has one.
#[derive(Clone)]
pub struct Events {
    request: Option<RequestId>,
    shared: Arc<Mutex<Shared>>,
    /// Says which updates this handle sends. It drops the others.
    is_sent: fn(&Update) -> bool,
}

/// The index of the option that the user chose, or else their reason for refusing, if any.
type Answer = (Option<usize>, Option<String>);

struct Shared {
    seq: u64,
    sender: Option<mpsc::UnboundedSender<Event>>,
    questions: HashMap<u64, oneshot::Sender<Answer>>,
}

impl Events {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Event>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let shared = Shared { seq: 0, sender: Some(sender), questions: HashMap::new() };
        (Self { request: None, shared: Arc::new(Mutex::new(shared)), is_sent: |_| true }, receiver)
    }

    pub fn of(&self, request: RequestId) -> Self {
        Self { request: Some(request), ..self.clone() }
    }

    /// Returns a handle that sends only some updates, besides its questions.
    pub fn only(&self, is_sent: fn(&Update) -> bool) -> Self {
        Self { is_sent, ..self.clone() }
    }

    pub fn send(&self, update: Update) {
        if (self.is_sent)(&update) {
            self.shared.lock().send(self.request, update);
        }
    }

    pub fn end(&self, result: Result<Outcome, Error>) {
        self.send(result.map_or_else(Update::Failed, Update::Done));
    }

    /// Asks the user, and returns the index of their choice. A no is an error, with any reason given.
    pub async fn ask(&self, question: Question) -> Result<usize, Option<String>> {
        let choices = question.options.len().max(1);
        let (choice, reason) = self.wait_for(question).await;
        choice.filter(|&choice| choice < choices).ok_or(reason)
    }

    /// Asks the user for a line of text, which may be empty. Returns `None` if they decline.
    pub async fn ask_for_text(&self, question: Question) -> Option<String> {
        let (choice, text) = self.wait_for(Question { takes_text: true, ..question }).await;
        choice.map(|_| text.unwrap_or_default())
    }

    async fn wait_for(&self, question: Question) -> Answer {
        let (sender, answer) = oneshot::channel();
        {
            let mut shared = self.shared.lock();
            let id = shared.seq + 1;
            shared.questions.retain(|_, waiting| !waiting.is_closed());
            shared.questions.insert(id, sender);
            shared.send(self.request, Update::Question(Question { id, ..question }));
        }
        answer.await.unwrap_or_default()
    }

    pub fn answer(&self, question: u64, choice: Option<usize>, reason: Option<String>) {
        if let Some(waiting) = self.shared.lock().questions.remove(&question) {
            let _ = waiting.send((choice, reason));
        }
    }

    /// Ends the stream, however many handles are left.
    pub fn close(&self) {
        self.shared.lock().sender = None;
    }
}

impl Shared {
    fn send(&mut self, request: Option<RequestId>, update: Update) {
        self.seq += 1;
        if let Some(sender) = &self.sender {
            let _ = sender.send(Event { seq: self.seq, request, update });
        }
    }
}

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

/// The fields of [`cas_api::Action::Answer`]. The default is a no.
#[derive(Default)]
pub struct Answer {
    pub choice: Option<usize>,
    pub reason: Option<String>,
    pub revision: Option<String>,
}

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
        self.ask_for_revision(question).await.map(|(choice, _)| choice)
    }

    /// Like [`ask`](Self::ask), and a yes comes with the user's revision of the proposal, if any.
    pub async fn ask_for_revision(
        &self,
        question: Question,
    ) -> Result<(usize, Option<String>), Option<String>> {
        let choices = question.options.len().max(1);
        let Answer { choice, reason, revision } = self.wait_for(question).await;
        Ok((choice.filter(|&choice| choice < choices).ok_or(reason)?, revision))
    }

    /// Asks the user for a line of text, which may be empty. Returns `None` if they decline.
    pub async fn ask_for_text(&self, question: Question) -> Option<String> {
        let Answer { choice, reason: text, .. } =
            self.wait_for(Question { takes_text: true, ..question }).await;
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

    pub fn answer(&self, question: u64, answer: Answer) {
        if let Some(waiting) = self.shared.lock().questions.remove(&question) {
            let _ = waiting.send(answer);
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

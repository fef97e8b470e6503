//! A front end's two channels to the engine.

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use crate::{Action, Event, Request, RequestId};

/// A connection to an engine. Dropping `requests` cancels what is running, unless a backend runs it.
/// The engine stores the work so far and then ends `events`, so the work is safe once they end.
pub struct Client {
    pub requests: Requests,
    pub events: UnboundedReceiver<Event>,
}

pub struct Requests(UnboundedSender<Request>);

impl Requests {
    pub fn new(sender: UnboundedSender<Request>) -> Self {
        Self(sender)
    }

    /// Sends a request without blocking, and returns its id. If the engine is gone, the events end.
    pub fn send(&self, action: Action) -> RequestId {
        let id = RequestId::random();
        self.forward(Request { id, action, directory: None });
        id
    }

    pub fn forward(&self, request: Request) {
        let _ = self.0.send(request);
    }
}

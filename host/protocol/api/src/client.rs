//! A front end's two channels to the engine.

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use crate::{Action, Event, Request, RequestId};

/// Dropping `requests` cancels what is running. The engine stores what there is and then ends
/// `events`, so a front end that reads them to the end knows that the user's work is safe. A
/// backend carries on instead.
pub struct Client {
    pub requests: Requests,
    pub events: UnboundedReceiver<Event>,
}

pub struct Requests(UnboundedSender<Request>);

impl Requests {
    pub fn new(sender: UnboundedSender<Request>) -> Self {
        Self(sender)
    }

    /// Never blocks. If the engine is gone, the end of the events says so.
    pub fn send(&self, action: Action) -> RequestId {
        let id = RequestId::random();
        self.forward(Request { id, action, directory: None });
        id
    }

    pub fn forward(&self, request: Request) {
        let _ = self.0.send(request);
    }
}

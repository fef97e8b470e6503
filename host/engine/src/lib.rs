//! Sessions, the router, contracts and workspaces.
//!
//! The engine knows no terminal, wasmtime or HTTP, and no vendor, human language or programming
//! language. It reaches plugins through `cas_ports` and takes its wording from [`Phrases`].

mod actions;
mod contracts;
mod desk;
mod dispatch;
mod events;
mod extract;
mod files;
mod mirror;
mod phrases;
mod router;
mod session;
mod turn;

use std::sync::Arc;

use cas_api::{Client, Error, Requests};
use cas_ports::{Intents, Language, ModelChoice, Provider, Runners, Sandbox, Source};
use cas_store::Store;
pub use events::Events;
pub use files::read_text;
pub use phrases::{Patterns, Phrases, Prompts};
use tokio::sync::mpsc;

/// Everything that the engine works with.
pub struct Parts {
    pub intents: Vec<Arc<dyn Intents>>,
    /// Or why there is none, which the user learns when a model is needed.
    pub provider: Result<Arc<dyn Provider>, Error>,
    pub models: Arc<dyn ModelChoice>,
    pub runners: Vec<Arc<dyn Runners>>,
    pub sandbox: Arc<dyn Sandbox>,
    pub phrases: Phrases,
}

impl Parts {
    /// What the first runner that knows the source says it is.
    async fn recognise(&self, source: &Source) -> Result<Option<Language>, Error> {
        for runner in &self.runners {
            if let Some(language) = runner.recognise(source).await? {
                return Ok(Some(language));
            }
        }
        Ok(None)
    }
}

/// Returns at once; the engine runs on the current tokio runtime. `parts` gets the event stream,
/// for progress that belongs to no request. `open_store` runs where it may block.
pub fn start(
    parts: impl FnOnce(Events) -> Result<Parts, Error>,
    open_store: impl FnOnce() -> Result<Store, Error> + Send + 'static,
) -> Result<Client, Error> {
    let (requests, inbox) = mpsc::unbounded_channel();
    let (events, outbox) = Events::new();
    tokio::spawn(dispatch::serve(parts(events.clone())?, open_store, inbox, events));
    Ok(Client { requests: Requests::new(requests), events: outbox })
}

/// Runs blocking work off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(bug)?
}

fn bug(panic: tokio::task::JoinError) -> Error {
    Error::failed("bug", format!("cas hit a bug: {panic}"))
}

//! Connects a front end to a running backend. The front end gets the same request and event
//! channels as from an in-process engine, so it need not know the difference.

mod calls;
mod channel;
mod link;

use std::collections::HashMap;

use cas_api::{Client, Code, Error, Requests};
use cas_grpc::{VERSION, Wire, error_of, local::Folder, pb};
pub use channel::{Channel, Connection};
use tokio::sync::mpsc::unbounded_channel;

/// Finds a compatible backend, at start-up and again after a disconnection.
pub struct BackendFinder {
    pub folder: Folder,
    /// The digests of this process's environment variables, by name.
    pub variables: HashMap<String, Vec<u8>>,
}

/// Starts an engine in this process, as the fallback when the backend does not come back.
pub type StartLocalEngine = Box<dyn FnOnce() -> Result<Client, Error> + Send>;

impl BackendFinder {
    /// Connects to the backend. Returns `None` if none is running, or an error if it is unsuitable.
    pub async fn find(&self) -> Result<Option<Connection>, Error> {
        let Some(connection) = Connection::open(&self.folder).await? else { return Ok(None) };
        let status = connection.status(self.variables.clone()).await?;
        if status.version != VERSION {
            let why = format!("the backend is cas {}, and this is cas {VERSION}", status.version);
            return Err(Error::failed(Code::Version, why)
                .hint("Restart it: `cas serve stop`, then `cas serve`."));
        } else if let Some(refusal) = status.refusal {
            return Err(Wire::from_wire(refusal)?);
        } else if !status.differing.is_empty() {
            let names = status.differing.join(", ");
            let why = format!("the backend does not have this shell's {names}");
            return Err(Error::failed(Code::Variables, why));
        }
        Ok(Some(connection))
    }

    pub fn attach(self, connection: Connection, alone: StartLocalEngine) -> Client {
        let ((requests, inbox), (outbox, events)) = (unbounded_channel(), unbounded_channel());
        tokio::spawn(link::Link::new(self, connection, outbox).run(inbox, alone));
        Client { requests: Requests::new(requests), events }
    }
}

impl Connection {
    pub async fn status(
        &self,
        variables: HashMap<String, Vec<u8>>,
    ) -> Result<pb::BackendStatus, Error> {
        let mut backend = self.backend();
        let call = backend.status(pb::StatusRequest { variables });
        let status = tokio::time::timeout(channel::STATUS_TIMEOUT, call).await;
        let status =
            status.map_err(|_| Error::failed(Code::Backend, "the backend does not answer"))?;
        status.map(tonic::Response::into_inner).map_err(|status| error_of(&status))
    }
}

//! The interface to a chat service. `wit/deps/channel` documents each call.

use std::sync::Arc;

use async_trait::async_trait;
use cas_api::Error;

pub struct Incoming {
    pub id: String,
    pub sender: String,
    pub chat: String,
    pub is_group: bool,
    pub text: Option<String>,
}

#[async_trait]
pub trait Inbox: Send + Sync {
    async fn connected(&self);

    async fn deliver(&self, message: Incoming) -> Result<(), Error>;
}

#[async_trait]
pub trait ChatService: Send + Sync {
    fn message_bytes(&self) -> usize;

    async fn listen(&self, inbox: Arc<dyn Inbox>) -> Result<(), Error>;

    /// Sends a message. An error of the kind `Usage` means that retrying cannot help.
    async fn send(&self, id: &str, chat: &str, text: &str) -> Result<(), Error>;

    /// Writes a pairing to the audit log. Call it before the sender is admitted.
    fn log_pairing(&self, sender: &str) -> Result<(), Error>;
}

//! The queue of messages that a session has accepted but not yet started.

use cas_api::{RequestId, SessionId};
use serde::{Deserialize, Serialize};

use crate::{Read, Result, Writer, tables::WAITING};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub request: RequestId,
    pub text: String,
    /// The lock file of the process that will run the message. With `None` it is on hold.
    pub runner: Option<String>,
}

impl Read<'_> {
    /// Returns the session's waiting messages, oldest first.
    pub fn waiting(&self, session: &SessionId) -> Result<Vec<Waiting>> {
        WAITING.records(self.0, &session.0)
    }
}

impl Writer<'_> {
    pub fn add_waiting(&self, session: &SessionId, message: &Waiting) -> Result<()> {
        WAITING.append(self.transaction, &session.0, message).map(drop)
    }

    /// Removes a waiting message, and returns whether it was there.
    pub fn remove_waiting(&self, session: &SessionId, request: RequestId) -> Result<bool> {
        let Some((number, _)) = self.find_waiting(session, request)? else { return Ok(false) };
        WAITING.remove(self.transaction, &session.0, number..=number).map(|()| true)
    }

    pub fn hold_waiting(&self, session: &SessionId, request: RequestId) -> Result<()> {
        let Some((number, message)) = self.find_waiting(session, request)? else { return Ok(()) };
        WAITING.put(self.transaction, &session.0, number, &Waiting { runner: None, ..message })
    }

    fn find_waiting(&self, session: &SessionId, id: RequestId) -> Result<Option<(u64, Waiting)>> {
        let all = WAITING.all(self.transaction, &session.0)?;
        Ok(all.into_iter().find(|(_, message)| message.request == id))
    }
}

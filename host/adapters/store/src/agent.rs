//! The agent's records. Their JSON form is part of the store's format.

use std::path::PathBuf;

use cas_api::{RequestId, Server, SessionId, TabId};
use cas_ports::history::{Entry, Summary};
use serde::{Deserialize, Serialize};

use crate::{
    Read, Result, Writer,
    tables::{
        ALL, APPROVALS, CHAT_SUMMARIES, REVISIONS, SERVERS, STEP_SUMMARIES, STEPS, UNDO_RECORDS,
    },
};

/// Steps paired with their numbers.
type Steps = Vec<(u64, Step)>;

/// One step of a conversation with the agent. Steps are immutable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub request: RequestId,
    /// The step before it. Two processes that share a session each have their own chain.
    pub parent: Option<u64>,
    pub entry: Entry,
}

/// One effect of a turn, recorded so that it can be undone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UndoRecord {
    pub request: RequestId,
    pub is_undone: bool,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    /// The turn changed files. Its checkpoint record has the details.
    Files,
    /// A change to one file, as store format 1 recorded it.
    File {
        path: PathBuf,
        before: Option<Bytes>,
        after: Bytes,
    },
    Tab {
        tab: TabId,
        version: u64,
    },
    /// A description of an effect that cannot be undone.
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Bytes {
    Text(String),
    Raw(Vec<u8>),
}

impl Bytes {
    pub fn as_slice(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Raw(bytes) => bytes,
        }
    }
}

/// A rejection, undo or redo in a tab that the agent has not yet been told about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub tab: TabId,
    /// The tab version that it created.
    pub version: u64,
}

/// An approval that also covers later actions in one project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedApproval {
    pub domain: String,
    pub prefix: String,
}

/// A server that is open as a tab.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerTab {
    pub name: String,
    pub tab: TabId,
    /// `None` if the server is the one with this name in the configuration.
    pub server: Option<Server>,
}

impl Read<'_> {
    /// Returns the latest summary, and the chain of steps from there to the session's last step.
    pub fn conversation(&self, session: &SessionId) -> Result<(Option<Summary>, Steps)> {
        let (mut chain, mut summary) = (Vec::new(), None);
        let mut next = self.last_step(session)?;
        while let Some(number) = next {
            summary = STEP_SUMMARIES.get(self.0, &session.0, number)?;
            let step = if summary.is_none() { self.step(session, number)? } else { None };
            next = step.as_ref().and_then(|step| step.parent);
            chain.extend(step.map(|step| (number, step)));
        }
        chain.reverse();
        Ok((summary, chain))
    }

    pub fn last_step(&self, session: &SessionId) -> Result<Option<u64>> {
        Ok(STEPS.last(self.0, &session.0)?.map(|it| it.0))
    }

    pub fn step(&self, session: &SessionId, number: u64) -> Result<Option<Step>> {
        STEPS.get(self.0, &session.0, number)
    }

    /// Returns all the session's steps, oldest first.
    pub fn steps(&self, session: &SessionId) -> Result<Steps> {
        STEPS.all(self.0, &session.0)
    }

    pub fn chat_summary(&self, session: &SessionId) -> Result<Option<Summary>> {
        Ok(CHAT_SUMMARIES.last(self.0, &session.0)?.map(|it| it.1))
    }

    /// Returns the latest undo records, oldest first, back to the last that `enough` accepts.
    pub fn undo_records(
        &self,
        session: &SessionId,
        enough: impl FnMut(&UndoRecord) -> bool,
    ) -> Result<Vec<(u64, UndoRecord)>> {
        UNDO_RECORDS.back_until(self.0, &session.0, ALL, enough)
    }

    /// Returns the session's revisions with their numbers, oldest first.
    pub fn revisions(&self, session: &SessionId) -> Result<Vec<(u64, Revision)>> {
        REVISIONS.all(self.0, &session.0)
    }

    pub fn approvals(&self, project: &str) -> Result<Vec<SavedApproval>> {
        Ok(APPROVALS.get(self.0, project, 0)?.unwrap_or_default())
    }

    pub fn servers(&self, session: &SessionId) -> Result<Vec<ServerTab>> {
        Ok(SERVERS.get(self.0, &session.0, 0)?.unwrap_or_default())
    }
}

impl Writer<'_> {
    pub fn add_step(&self, session: &SessionId, step: &Step) -> Result<u64> {
        STEPS.append(self.transaction, &session.0, step)
    }

    pub fn put_step_summary(&self, session: &SessionId, summary: &Summary) -> Result<()> {
        STEP_SUMMARIES.put(self.transaction, &session.0, summary.through, summary)
    }

    /// Stores a chat summary, and removes the summaries that cover fewer exchanges.
    pub fn put_chat_summary(&self, session: &SessionId, summary: &Summary) -> Result<()> {
        CHAT_SUMMARIES.remove(self.transaction, &session.0, 0..=summary.through)?;
        CHAT_SUMMARIES.put(self.transaction, &session.0, summary.through, summary)
    }

    /// Removes the chat summaries that cover the exchange with this number, or a later one.
    pub fn remove_chat_summaries(&self, session: &SessionId, from: u64) -> Result<()> {
        CHAT_SUMMARIES.remove(self.transaction, &session.0, from..=u64::MAX)
    }

    /// Gives the session `to` the steps that lead up to `last` in `from`, with their summaries.
    pub fn copy_steps(&self, from: &SessionId, last: Option<u64>, to: &SessionId) -> Result<()> {
        let mut next = last;
        while let Some(number) = next {
            let Some(step) = self.step(from, number)? else { break };
            STEPS.put(self.transaction, &to.0, number, &step)?;
            if let Some(summary) = STEP_SUMMARIES.get(self.transaction, &from.0, number)? {
                self.put_step_summary(to, &summary)?;
            }
            next = step.parent;
        }
        Ok(())
    }

    /// Replaces undo record `number`, or adds one and clears the redo history. Returns its number.
    pub fn put_undo_record(
        &self,
        session: &SessionId,
        number: Option<u64>,
        record: &UndoRecord,
    ) -> Result<u64> {
        if let Some(number) = number {
            return UNDO_RECORDS.put(self.transaction, &session.0, number, record).map(|()| number);
        }
        let last = self.undo_records(session, |record| !record.is_undone)?;
        // If turns overlapped, some undone records are further back.
        if last.iter().any(|(_, record)| record.is_undone) {
            let all = self.undo_records(session, |_| false)?.into_iter();
            for (number, _) in all.filter(|(_, record)| record.is_undone) {
                self.remove_undo_record(session, number)?;
            }
        }
        UNDO_RECORDS.append(self.transaction, &session.0, record)
    }

    pub fn remove_undo_record(&self, session: &SessionId, number: u64) -> Result<()> {
        UNDO_RECORDS.remove(self.transaction, &session.0, number..=number)
    }

    pub fn add_revision(&self, session: &SessionId, revision: &Revision) -> Result<()> {
        REVISIONS.append(self.transaction, &session.0, revision).map(drop)
    }

    /// Removes the revisions up to and including number `through`.
    pub fn remove_revisions(&self, session: &SessionId, through: u64) -> Result<()> {
        REVISIONS.remove(self.transaction, &session.0, 0..=through)
    }

    pub fn put_approvals(&self, project: &str, all: Vec<SavedApproval>) -> Result<()> {
        APPROVALS.put(self.transaction, project, 0, &all)
    }

    pub fn put_servers(&self, session: &SessionId, all: Vec<ServerTab>) -> Result<()> {
        SERVERS.put(self.transaction, &session.0, 0, &all)
    }

    pub(crate) fn remove_agent_rows(&self, SessionId(session): &SessionId) -> Result<()> {
        STEPS.remove(self.transaction, session, ALL)?;
        STEP_SUMMARIES.remove(self.transaction, session, ALL)?;
        CHAT_SUMMARIES.remove(self.transaction, session, ALL)?;
        UNDO_RECORDS.remove(self.transaction, session, ALL)?;
        REVISIONS.remove(self.transaction, session, ALL)?;
        SERVERS.remove(self.transaction, session, ALL)
    }
}

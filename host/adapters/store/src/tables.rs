//! The tables. Each maps an owner and a number to a JSON record, so that the rows of one owner
//! lie together and in order.

use std::{marker::PhantomData, ops::RangeInclusive};

use cas_api::SessionId;
use cas_ports::history::Summary;
use redb::{
    ReadTransaction, ReadableTable, TableDefinition, TableError, TableHandle, WriteTransaction,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Draft, Exchange, FailedRun, Images, Label, PluginState, Result, Session, StoreError, Tab,
    Version, Waiting,
    agent::{Revision, SavedApproval, ServerTab, Step, UndoRecord},
    channels::{Contacts, Post},
    db,
    delta::Body,
    row::Row,
    served::Share,
    usage::Spent,
};

pub const META: Table<u64> = Table::new("cas.meta");
/// Every session, in order of creation, under the owner `""`.
pub const SESSION_LIST: Table<SessionId> = Table::new("session-list");
pub const SESSIONS: Table<Session> = Table::new("sessions");
/// By directory: the session that was last written there.
pub const LATEST: Table<SessionId> = Table::new("latest-session");
pub const EXCHANGES: Table<Exchange> = Table::new("exchanges");
/// By session, in order of arrival.
pub const WAITING: Table<Waiting> = Table::new("waiting-messages");
/// By session and request.
pub const IMAGES: Table<Images> = Table::new("images");
pub const DRAFTS: Table<Draft> = Table::new("drafts");
/// By session, in order of creation.
pub const LABELS: Table<Vec<Label>> = Table::new("session-tabs");
pub const TABS: Table<Tab> = Table::new("tabs");
/// By tab. It is separate from the bodies, so that listing a history reads no text.
pub const VERSIONS: Table<Version> = Table::new("versions");
pub const BODIES: Table<Body> = Table::new("bodies");
pub const FAILED_RUNS: Table<FailedRun> = Table::new("failed-runs");
/// By plugin: all of its private state.
pub const STATE: Table<PluginState> = Table::new("plugin-state");
pub const STEPS: Table<Step> = Table::new("agent-steps");
/// By session and the last step that the summary covers, or the last exchange for a chat.
pub const STEP_SUMMARIES: Table<Summary> = Table::new("agent-summaries");
pub const CHAT_SUMMARIES: Table<Summary> = Table::new("chat-summaries");
pub const UNDO_RECORDS: Table<UndoRecord> = Table::new("agent-deeds");
/// By session: what the user has rejected, undone or redone since the agent was last told.
pub const REVISIONS: Table<Revision> = Table::new("agent-revisions");
/// By project.
pub const APPROVALS: Table<Vec<SavedApproval>> = Table::new("approvals");
pub const SERVERS: Table<Vec<ServerTab>> = Table::new("servers");
/// By session, and again under the owner `""`.
pub const USAGE: Table<Vec<Spent>> = Table::new("usage");

/// Under the owner `""`: the exchanges that a backend has begun and not ended.
pub const SERVED: Table<(SessionId, u64)> = Table::new("served-exchanges");
/// In order of creation, under the owner `""`.
pub const SHARES: Table<Share> = Table::new("shares");

/// In order of creation, under the owner `""`. A goal's number is its id.
pub const GOALS: Table<()> = Table::new("goals");
pub const GOAL_EVENTS: Table<cas_goals::Record> = Table::new("goal-events");
/// By channel.
pub const CHANNELS: Table<Contacts> = Table::new("channels");
pub const INBOX: Table<Post> = Table::new("channel-inbox");
pub const OUTBOX: Table<Post> = Table::new("channel-outbox");
/// By channel and the hash of a message's id or of a notification: when it was handled.
pub const SEEN: Table<u64> = Table::new("channel-seen");

pub fn census(snapshot: &ReadTransaction) -> Result<Vec<(&'static str, u64)>> {
    macro_rules! counts {
        ($($table:ident)*) => { vec![$($table.count(snapshot)?),*] };
    }
    Ok(counts! {
        META SESSION_LIST SESSIONS LATEST EXCHANGES IMAGES DRAFTS LABELS
        TABS VERSIONS BODIES FAILED_RUNS STATE STEPS STEP_SUMMARIES CHAT_SUMMARIES
        UNDO_RECORDS APPROVALS SERVERS SERVED SHARES GOALS GOAL_EVENTS CHANNELS
        INBOX OUTBOX SEEN WAITING REVISIONS USAGE
    })
}

pub const ALL: Numbers = 0..=u64::MAX;

type Numbers = RangeInclusive<u64>;
type Key = (&'static str, u64);
type Definition = TableDefinition<'static, Key, &'static [u8]>;
/// Receives a row's number and JSON, and returns whether to continue.
type Visitor<'a> = &'a mut dyn FnMut(u64, &[u8]) -> Result<bool>;

/// Read access to rows, through either a read or a write transaction.
pub trait Rows {
    /// Visits an owner's rows from the highest number down.
    fn visit(&self, table: Definition, owner: &str, numbers: Numbers, each: Visitor) -> Result<()>;
}

fn visit(
    table: &(impl ReadableTable<Key, &'static [u8]> + TableHandle),
    owner: &str,
    numbers: Numbers,
    each: Visitor,
) -> Result<()> {
    for row in table.range((owner, *numbers.start())..=(owner, *numbers.end())).map_err(db)?.rev() {
        let (key, value) = row.map_err(db)?;
        let row = Row::at(table.name(), key.value(), value.value())?;
        if !each(row.number, row.json)? {
            break;
        }
    }
    Ok(())
}

impl Rows for ReadTransaction {
    fn visit(&self, table: Definition, owner: &str, numbers: Numbers, each: Visitor) -> Result<()> {
        match self.open_table(table) {
            Err(TableError::TableDoesNotExist(_)) => Ok(()),
            opened => visit(&opened.map_err(db)?, owner, numbers, each),
        }
    }
}

impl Rows for WriteTransaction {
    fn visit(&self, table: Definition, owner: &str, numbers: Numbers, each: Visitor) -> Result<()> {
        visit(&self.open_table(table).map_err(db)?, owner, numbers, each)
    }
}

pub struct Table<T>(&'static str, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Table<T> {
    const fn new(name: &'static str) -> Self {
        Self(name, PhantomData)
    }

    pub const fn name(&self) -> &'static str {
        self.0
    }

    fn definition(&self) -> Definition {
        TableDefinition::new(self.0)
    }

    /// Counts the rows. Fails if decoding and re-encoding a record would lose data.
    fn count(&self, snapshot: &ReadTransaction) -> Result<(&'static str, u64)> {
        let mut count = 0;
        each_row(snapshot, self.0, |row| {
            let again = serde_json::to_value(serde_json::from_slice::<T>(row.json)?)?;
            if !holds_all_of(&again, &serde_json::from_slice(row.json)?) {
                let why = format!("a row of `{}` has data that this cas does not know", self.0);
                return Err(StoreError::Record(serde::de::Error::custom(why)));
            }
            count += 1;
            Ok(())
        })?;
        Ok((self.0, count))
    }

    pub fn get(&self, rows: &dyn Rows, owner: &str, number: u64) -> Result<Option<T>> {
        Ok(self.back_until(rows, owner, number..=number, |_| true)?.pop().map(|(_, row)| row))
    }

    pub fn all(&self, rows: &dyn Rows, owner: &str) -> Result<Vec<(u64, T)>> {
        self.back_until(rows, owner, ALL, |_| false)
    }

    /// Like [`all`](Self::all), but without the numbers.
    pub fn records(&self, rows: &dyn Rows, owner: &str) -> Result<Vec<T>> {
        Ok(self.all(rows, owner)?.into_iter().map(|(_, record)| record).collect())
    }

    pub fn last(&self, rows: &dyn Rows, owner: &str) -> Result<Option<(u64, T)>> {
        Ok(self.back_until(rows, owner, ALL, |_| true)?.pop())
    }

    /// Reads backwards up to a row that `is_first` accepts, and returns the rows read, in order.
    pub fn back_until(
        &self,
        rows: &dyn Rows,
        owner: &str,
        numbers: Numbers,
        mut is_first: impl FnMut(&T) -> bool,
    ) -> Result<Vec<(u64, T)>> {
        let mut found = Vec::new();
        rows.visit(self.definition(), owner, numbers, &mut |number, bytes| {
            let row = serde_json::from_slice(bytes)?;
            let more = !is_first(&row);
            found.push((number, row));
            Ok(more)
        })?;
        found.reverse();
        Ok(found)
    }

    pub fn back_while(
        &self,
        rows: &dyn Rows,
        owner: &str,
        mut wants_more: impl FnMut(T) -> bool,
    ) -> Result<()> {
        rows.visit(self.definition(), owner, ALL, &mut |_, json| {
            Ok(wants_more(serde_json::from_slice(json)?))
        })
    }

    pub fn put(&self, to: &WriteTransaction, owner: &str, number: u64, row: &T) -> Result<()> {
        put_row(to, &Row::new(self.0, owner, number, &serde_json::to_vec(row)?))
    }

    /// Adds a row after the owner's last, and returns its number.
    pub fn append(&self, to: &WriteTransaction, owner: &str, row: &T) -> Result<u64> {
        let mut next = 1;
        to.visit(self.definition(), owner, ALL, &mut |last, _| {
            next = last + 1;
            Ok(false)
        })?;
        self.put(to, owner, next, row).map(|()| next)
    }

    pub fn remove(&self, from: &WriteTransaction, owner: &str, numbers: Numbers) -> Result<()> {
        let mut table = from.open_table(self.definition()).map_err(db)?;
        let range = (owner, *numbers.start())..=(owner, *numbers.end());
        table.retain_in(range, |_, _| false).map_err(db)
    }
}

pub fn put_row(transaction: &WriteTransaction, row: &Row) -> Result<()> {
    let table = transaction.open_table(TableDefinition::<Key, &[u8]>::new(row.table));
    table.map_err(db)?.insert((row.owner, row.number), &*row.encode()).map(drop).map_err(db)
}

/// Visits the rows of every owner.
pub fn each_row(
    snapshot: &ReadTransaction,
    name: &str,
    mut each: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    let table = match snapshot.open_table(TableDefinition::<Key, &[u8]>::new(name)) {
        Err(TableError::TableDoesNotExist(_)) => return Ok(()),
        opened => opened.map_err(db)?,
    };
    table.iter().map_err(db)?.try_for_each(|entry| {
        let (key, value) = entry.map_err(db)?;
        each(Row::at(name, key.value(), value.value())?)
    })
}

fn holds_all_of(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| holds_all_of(new.get(key).unwrap_or(&Value::Null), old))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds_all_of(new, old))
        }
        _ => new == old,
    }
}

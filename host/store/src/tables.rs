//! The tables. Each maps an owner and a number to a JSON record, so that the rows of one owner
//! lie together and in order.

use std::{marker::PhantomData, ops::RangeInclusive};

use cas_api::{SessionId, TabId};
use redb::{ReadTransaction, ReadableTable, TableDefinition, TableError, WriteTransaction};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Draft, Exchange, FailedRun, Images, PluginState, Session, StoreError, Tab, Version,
    agent::{Deed, Ingested, Standing, Step, Summary},
    channels::{Contacts, Post},
    db,
    delta::Body,
    served::Share,
};

pub const META: Table<u64> = Table::new("cas.meta");
/// Every session, in order of creation, under the owner `""`.
pub const SESSION_LIST: Table<SessionId> = Table::new("session-list");
pub const SESSIONS: Table<Session> = Table::new("sessions");
/// By directory: the session last written there.
pub const LATEST: Table<SessionId> = Table::new("latest-session");
pub const EXCHANGES: Table<Exchange> = Table::new("exchanges");
/// By session and request.
pub const IMAGES: Table<Images> = Table::new("images");
pub const DRAFTS: Table<Draft> = Table::new("drafts");
/// By session, in order of creation.
pub const SESSION_TABS: Table<TabId> = Table::new("session-tabs");
pub const TABS: Table<Tab> = Table::new("tabs");
/// By tab. Apart from the bodies, so that listing a history reads no text.
pub const VERSIONS: Table<Version> = Table::new("versions");
pub const BODIES: Table<Body> = Table::new("bodies");
pub const FAILED_RUNS: Table<FailedRun> = Table::new("failed-runs");
/// By plugin: all of its private state.
pub const STATE: Table<PluginState> = Table::new("plugin-state");
pub const STEPS: Table<Step> = Table::new("agent-steps");
/// By session and the last step, or the last exchange, that each stands for.
pub const STEP_SUMMARIES: Table<Summary> = Table::new("agent-summaries");
pub const CHAT_SUMMARIES: Table<Summary> = Table::new("chat-summaries");
pub const DEEDS: Table<Deed> = Table::new("agent-deeds");
/// By project.
pub const APPROVALS: Table<Vec<Standing>> = Table::new("approvals");
pub const SERVERS: Table<Vec<Ingested>> = Table::new("servers");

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
/// By channel and the hash of a message's id, or of a piece of news: when it was dealt with.
pub const SEEN: Table<u64> = Table::new("channel-seen");

pub const ALL: RangeInclusive<u64> = 0..=u64::MAX;

type Key = (&'static str, u64);
type Definition = TableDefinition<'static, Key, &'static [u8]>;
/// Takes a row's number and bytes, and says whether to go on.
type Visitor<'a> = &'a mut dyn FnMut(u64, &[u8]) -> Result<bool, StoreError>;

/// Either kind of transaction, for reading.
pub trait Rows {
    /// Visits an owner's rows from the highest number down.
    fn visit(
        &self,
        table: Definition,
        owner: &str,
        numbers: RangeInclusive<u64>,
        each: Visitor,
    ) -> Result<(), StoreError>;
}

fn visit(
    table: &impl ReadableTable<Key, &'static [u8]>,
    owner: &str,
    numbers: RangeInclusive<u64>,
    each: Visitor,
) -> Result<(), StoreError> {
    for row in table.range((owner, *numbers.start())..=(owner, *numbers.end())).map_err(db)?.rev() {
        let (key, value) = row.map_err(db)?;
        if !each(key.value().1, value.value())? {
            break;
        }
    }
    Ok(())
}

impl Rows for ReadTransaction {
    fn visit(
        &self,
        table: Definition,
        owner: &str,
        numbers: RangeInclusive<u64>,
        each: Visitor,
    ) -> Result<(), StoreError> {
        match self.open_table(table) {
            Err(TableError::TableDoesNotExist(_)) => Ok(()),
            opened => visit(&opened.map_err(db)?, owner, numbers, each),
        }
    }
}

impl Rows for WriteTransaction {
    fn visit(
        &self,
        table: Definition,
        owner: &str,
        numbers: RangeInclusive<u64>,
        each: Visitor,
    ) -> Result<(), StoreError> {
        visit(&self.open_table(table).map_err(db)?, owner, numbers, each)
    }
}

pub struct Table<T>(Definition, PhantomData<T>);

impl<T: Serialize + DeserializeOwned> Table<T> {
    const fn new(name: &'static str) -> Self {
        Self(TableDefinition::new(name), PhantomData)
    }

    pub fn get(&self, rows: &dyn Rows, owner: &str, number: u64) -> Result<Option<T>, StoreError> {
        Ok(self.back_until(rows, owner, number..=number, |_| true)?.pop().map(|(_, row)| row))
    }

    pub fn all(&self, rows: &dyn Rows, owner: &str) -> Result<Vec<(u64, T)>, StoreError> {
        self.back_until(rows, owner, ALL, |_| false)
    }

    /// The rows from the last one that `is_first` accepts onward, in order.
    pub fn back_until(
        &self,
        rows: &dyn Rows,
        owner: &str,
        numbers: RangeInclusive<u64>,
        mut is_first: impl FnMut(&T) -> bool,
    ) -> Result<Vec<(u64, T)>, StoreError> {
        let mut found = Vec::new();
        rows.visit(self.0, owner, numbers, &mut |number, bytes| {
            let row = serde_json::from_slice(bytes)?;
            let more = !is_first(&row);
            found.push((number, row));
            Ok(more)
        })?;
        found.reverse();
        Ok(found)
    }

    pub fn put(
        &self,
        transaction: &WriteTransaction,
        owner: &str,
        number: u64,
        row: &T,
    ) -> Result<(), StoreError> {
        let mut table = transaction.open_table(self.0).map_err(db)?;
        table.insert((owner, number), serde_json::to_vec(row)?.as_slice()).map_err(db)?;
        Ok(())
    }

    /// Adds a row after the owner's last, and returns its number.
    pub fn append(
        &self,
        transaction: &WriteTransaction,
        owner: &str,
        row: &T,
    ) -> Result<u64, StoreError> {
        let mut next = 1;
        transaction.visit(self.0, owner, ALL, &mut |last, _| {
            next = last + 1;
            Ok(false)
        })?;
        self.put(transaction, owner, next, row).map(|()| next)
    }

    pub fn remove(
        &self,
        transaction: &WriteTransaction,
        owner: &str,
        numbers: RangeInclusive<u64>,
    ) -> Result<(), StoreError> {
        let mut table = transaction.open_table(self.0).map_err(db)?;
        let range = (owner, *numbers.start())..=(owner, *numbers.end());
        table.retain_in(range, |_, _| false).map_err(db)
    }
}

//! The records of chat channels. Their JSON form is part of the store's format.

use std::collections::BTreeSet;

use cas_api::RequestId;
use serde::{Deserialize, Serialize};

use crate::{
    Read, Result, Writer, now,
    tables::{CHANNELS, INBOX, OUTBOX, SEEN, Table},
};

/// A channel's paired users, known chats and connection state.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Contacts {
    pub paired: Vec<String>,
    /// The unused pairing code, if any, and when it expires.
    pub code: Option<(String, u64)>,
    pub chats: Vec<Chat>,
    /// The last known state of the channel's connection.
    pub state: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Chat {
    pub id: String,
    /// The users who wrote in this chat while they were admitted.
    pub senders: BTreeSet<String>,
    pub is_group: bool,
}

/// An incoming or outgoing chat message.
#[derive(Clone, Serialize, Deserialize)]
pub struct Post {
    /// The id stays the same across retries.
    pub id: RequestId,
    pub chat: String,
    /// Empty for an outgoing message.
    pub sender: String,
    pub text: String,
    /// Whether an incoming message was passed to its session, which may have acted on it.
    pub is_begun: bool,
    /// Whether the chat's next outgoing message continues the same text.
    pub has_more: bool,
}

impl Post {
    pub fn new(chat: &str, text: &str) -> Self {
        let (id, chat, text) = (RequestId::random(), chat.to_owned(), text.to_owned());
        Self { id, chat, sender: String::new(), text, is_begun: false, has_more: false }
    }
}

#[derive(Clone, Copy)]
pub enum Mailbox {
    In,
    Out,
}

impl Mailbox {
    fn table(self) -> Table<Post> {
        match self {
            Self::In => INBOX,
            Self::Out => OUTBOX,
        }
    }
}

impl Read<'_> {
    pub fn contacts(&self, channel: &str) -> Result<Contacts> {
        Ok(CHANNELS.get(self.0, channel, 0)?.unwrap_or_default())
    }

    /// Returns the messages in a mailbox with their numbers, oldest first.
    pub fn posts(&self, mailbox: Mailbox, channel: &str) -> Result<Vec<(u64, Post)>> {
        mailbox.table().all(self.0, channel)
    }

    pub fn has_seen(&self, channel: &str, hash: u64) -> Result<bool> {
        Ok(SEEN.get(self.0, channel, hash)?.is_some())
    }
}

impl Writer<'_> {
    pub fn put_contacts(&self, channel: &str, contacts: &Contacts) -> Result<()> {
        CHANNELS.put(self.transaction, channel, 0, contacts)
    }

    pub fn add_post(&self, mailbox: Mailbox, channel: &str, post: &Post) -> Result<()> {
        mailbox.table().append(self.transaction, channel, post).map(drop)
    }

    pub fn replace_post(
        &self,
        mailbox: Mailbox,
        channel: &str,
        number: u64,
        post: &Post,
    ) -> Result<()> {
        mailbox.table().put(self.transaction, channel, number, post)
    }

    pub fn remove_post(&self, mailbox: Mailbox, channel: &str, id: RequestId) -> Result<()> {
        let (table, posts) = (mailbox.table(), self.posts(mailbox, channel)?);
        let mut own = posts.into_iter().filter(|(_, post)| post.id == id);
        own.try_for_each(|(number, _)| table.remove(self.transaction, channel, number..=number))
    }

    /// Records a hash as seen, and returns whether it was new.
    pub fn mark_seen(&self, channel: &str, hash: u64) -> Result<bool> {
        if self.has_seen(channel, hash)? {
            return Ok(false);
        }
        SEEN.put(self.transaction, channel, hash, &now()).map(|()| true)
    }

    pub fn forget_seen(&self, channel: &str, before: u64) -> Result<()> {
        let mut old =
            SEEN.all(self.transaction, channel)?.into_iter().filter(|(_, time)| *time < before);
        old.try_for_each(|(hash, _)| SEEN.remove(self.transaction, channel, hash..=hash))
    }
}

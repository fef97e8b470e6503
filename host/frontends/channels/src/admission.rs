//! Decides which senders may use a channel. Other senders' messages are never stored or acted on.

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use cas_api::{Code, Error};
use cas_ports::{Inbox, Incoming};
use cas_store::{
    Store, Writer,
    channels::{Chat, Contacts, Mailbox, Post},
    now,
};
use subtle::ConstantTimeEq;

use crate::{Bridge, CONNECTED, hash, set_state, words};

pub const CODE_MINUTES: u64 = 10;
/// The alphabet of pairing codes, without look-alike characters. Ten of them give 50 bits.
const CODE_LETTERS: &[u8; 32] = b"23456789ABCDEFGHJKLMNPQRSTUVWXYZ";
const MOST_TEXT_BYTES: usize = 256 << 10;
const MOST_WAITING: usize = 100;
/// How long message ids are kept for deduplication. No service redelivers a message after this.
const MEMORY_SECONDS: u64 = 30 * 86_400;

/// Creates and stores a pairing code, which replaces the channel's previous one.
pub fn new_code(store: &Store, channel: &str) -> Result<String, Error> {
    let mut bytes = [0; 10];
    getrandom::fill(&mut bytes).map_err(|cause| Error::failed(Code::Random, cause))?;
    let code: String =
        bytes.iter().map(|byte| char::from(CODE_LETTERS[usize::from(byte % 32)])).collect();
    store.write(|writer| {
        let code = Some((code.clone(), now() + CODE_MINUTES * 60));
        writer.put_contacts(channel, &Contacts { code, ..writer.contacts(channel)? })
    })?;
    Ok(code)
}

/// Unpairs `sender`. `log` is called first, and if it fails nothing changes.
pub fn unpair(
    store: &Store,
    channel: &str,
    sender: &str,
    log: impl FnOnce() -> Result<(), Error>,
) -> Result<(), Error> {
    store.write(|writer| {
        let mut contacts = writer.contacts(channel)?;
        if contacts.paired.extract_if(.., |it| it == sender).count() == 0 {
            let error = Error::usage(Code::Channel, format!("`{sender}` is not paired"));
            return Err(error
                .hint("`cas channel list` shows who is. `allow` in config.toml admits others."));
        }
        log()?;
        Ok(writer.put_contacts(channel, &contacts)?)
    })
}

pub struct ChannelInbox(pub Arc<Bridge>);

#[async_trait]
impl Inbox for ChannelInbox {
    async fn connected(&self) {
        set_state(&self.0.store, &self.0.line, CONNECTED.into()).await;
    }

    async fn deliver(&self, message: Incoming) -> Result<(), Error> {
        self.0
            .write(move |bridge, writer| bridge.take(writer, message))
            .await
            .inspect_err(|it| self.0.log_error("channel-unstored", it))
    }
}

impl Bridge {
    pub(crate) fn admits(&self, contacts: &Contacts, sender: &str) -> bool {
        self.line.allow.iter().chain(&contacts.paired).any(|it| it == sender)
    }

    pub(crate) fn is_open(&self, contacts: &Contacts, chat: &Chat) -> bool {
        chat.senders.iter().any(|sender| self.admits(contacts, sender))
    }

    pub(crate) async fn forget_old(self: &Arc<Self>) -> Result<(), Error> {
        self.write(|bridge, writer| {
            Ok(writer.forget_seen(&bridge.line.key, now() - MEMORY_SECONDS)?)
        })
        .await
    }

    fn take(&self, writer: &Writer, message: Incoming) -> Result<(), Error> {
        let (name, Incoming { id, sender, chat, is_group, text }) = (&*self.line.key, message);
        let (mut contacts, text) =
            (writer.contacts(name)?, text.as_deref().unwrap_or_default().trim());
        let (verb, rest) = words::command(text);
        let given = cas_api::narrow(if verb == "pair" { rest } else { text }).to_uppercase();
        let is_right = |(code, end): &mut (String, u64)| {
            now() < *end && code.as_bytes().ct_eq(given.as_bytes()).into()
        };
        let has_code = contacts.code.take_if(is_right).is_some();
        if has_code && !contacts.paired.contains(&sender) {
            self.service.log_pairing(&sender)?;
            contacts.paired.push(sender.clone());
        }
        if !self.admits(&contacts, &sender) {
            tracing::warn!(event = "channel-stranger", channel = self.line.name, sender);
            // Rate-limit replies, so that a stranger cannot make the bot flood a chat.
            let period = if verb == "pair" { 60 } else { 3600 };
            let key = hash(&["stranger", &sender, &(now() / period).to_string()]);
            let is_told = !is_group
                && writer.posts(Mailbox::Out, name)?.len() < MOST_WAITING
                && writer.mark_seen(name, key)?;
            if is_told {
                let reply = words::stranger(&self.line.name, &sender, verb == "pair");
                self.post(writer, &chat, &reply)?;
            }
            return Ok(());
        } else if !writer.mark_seen(name, hash(&["message", &id]))? {
            return Ok(());
        }
        let mut senders: BTreeSet<_> =
            contacts.chats.extract_if(.., |it| it.id == chat).flat_map(|it| it.senders).collect();
        senders.insert(sender.clone());
        contacts.chats.push(Chat { id: chat.clone(), senders, is_group });
        writer.put_contacts(name, &contacts)?;
        let refusal = match text.len() {
            0 => "Only text can be read here.".into(),
            length if length > MOST_TEXT_BYTES => {
                format!("That is over the limit of {} KiB.", MOST_TEXT_BYTES >> 10)
            }
            _ if has_code || verb == "pair" => format!("You are paired.\n{}", words::HELP),
            _ if !words::skips_queue(&verb)
                && writer.posts(Mailbox::In, name)?.len() >= MOST_WAITING =>
            {
                format!("{MOST_WAITING} messages are waiting already. /stop cancels them.")
            }
            _ => {
                let post = Post { sender, ..Post::new(&chat, text) };
                return Ok(writer.add_post(Mailbox::In, name, &post)?);
            }
        };
        self.post(writer, &chat, &refusal)
    }
}

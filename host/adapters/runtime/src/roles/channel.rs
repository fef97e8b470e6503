use std::sync::Arc;

use async_trait::async_trait;
use cas_api::{Code, Error, ErrorKind};
use cas_policy::{Effect, PermissionCheck, audit::Event};
use cas_ports::{ChatService, Inbox, Incoming};
use cas_signing::ChannelEntry;

use super::guest_error;
use crate::{
    Endpoint, Plugin,
    bindings::{
        cas::{channel::inbox, types::types},
        exports::cas::channel::channel,
    },
    state::{Scope, State},
};

const MAX_ID_BYTES: usize = 256;

/// One of a plugin's channels, configured for the user's app at that chat service.
pub struct ChannelPlugin {
    pub plugin: Plugin,
    pub entry: ChannelEntry,
    pub endpoint: Arc<Endpoint>,
    pub app_id: String,
}

impl ChannelPlugin {
    fn current(&self) -> Result<PermissionCheck<'_>, Error> {
        let current = self.plugin.permissions().current()?;
        current.check(&Effect::Channel(&self.entry.name))?;
        current.check(&Effect::Use(&self.entry.right())).map(|()| current)
    }

    fn begin(&self, inbox: Option<Arc<dyn Inbox>>) -> Result<(Scope, channel::Account), Error> {
        self.current()?;
        let account = channel::Account {
            name: self.entry.name.clone(),
            endpoint: self.endpoint.url.as_str().trim_end_matches('/').to_owned(),
            app_id: self.app_id.clone(),
            extras: Vec::new(),
        };
        Ok((Scope { endpoint: Some(self.endpoint.clone()), inbox, ..Scope::default() }, account))
    }

    fn error(&self, error: types::Error) -> Error {
        let is_invalid = error.kind == types::ErrorKind::Invalid;
        let kind = if is_invalid { ErrorKind::Usage } else { ErrorKind::Failed };
        Error { kind, ..guest_error(&self.entry.name, &error) }
    }
}

/// An inbox that checks each incoming message against the current policy.
struct Guarded {
    plugin: Plugin,
    name: String,
    inbox: Arc<dyn Inbox>,
}

#[async_trait]
impl Inbox for Guarded {
    async fn connected(&self) {
        self.inbox.connected().await
    }

    async fn deliver(&self, message: Incoming) -> Result<(), Error> {
        self.plugin.permissions().current()?.check(&Effect::Channel(&self.name))?;
        let is_id =
            |id: &&String| (1..=MAX_ID_BYTES).contains(&id.len()) && !id.contains(char::is_control);
        if ![&message.id, &message.sender, &message.chat].iter().all(is_id) {
            let why = format!("an id is one line of 1 to {MAX_ID_BYTES} bytes");
            return Err(Error::usage(Code::Invalid, why));
        }
        self.inbox.deliver(message).await
    }
}

#[async_trait]
impl ChatService for ChannelPlugin {
    fn message_bytes(&self) -> usize {
        self.entry.message_bytes
    }

    async fn listen(&self, inbox: Arc<dyn Inbox>) -> Result<(), Error> {
        let guarded = Guarded { plugin: self.plugin.clone(), name: self.entry.name.clone(), inbox };
        let (scope, account) = self.begin(Some(Arc::new(guarded)))?;
        let ended = invoke!(self.plugin, scope, channel.call_listen(&account)).await?;
        ended.map_err(|it| self.error(it))
    }

    async fn send(&self, id: &str, chat: &str, text: &str) -> Result<(), Error> {
        // Make host errors retryable: only the service's own refusal may drop a message.
        let passing = |error: Error| Error { kind: ErrorKind::Failed, ..error };
        let (scope, account) = self.begin(None).map_err(passing)?;
        let [id, chat, text] = [id, chat, text].map(String::from);
        let post = channel::Post { id, chat, text, extras: Vec::new() };
        let sent = invoke!(self.plugin, scope, channel.call_send(&account, &post)).await;
        sent.map_err(passing)?.map_err(|it| self.error(it))
    }

    fn log_pairing(&self, sender: &str) -> Result<(), Error> {
        self.current()?.record(Event::Pairing { channel: &self.entry.name, sender, paired: true })
    }
}

impl State {
    fn inbox(&self) -> Result<Arc<dyn Inbox>, Error> {
        self.call.unless_denied(|| Ok(()))?;
        let outside = || Error::usage(Code::NotListening, "this works only inside `listen`");
        self.call.scope.inbox.clone().ok_or_else(outside)
    }
}

impl inbox::Host for State {
    async fn connected(&mut self) -> Result<(), types::Error> {
        let inbox = self.inbox();
        self.call.reply(inbox)?.connected().await;
        Ok(())
    }

    async fn deliver(&mut self, message: inbox::Message) -> Result<(), types::Error> {
        let inbox::Message { id, sender, chat, is_group, text, .. } = message;
        let inbox = self.inbox();
        let result =
            self.call.reply(inbox)?.deliver(Incoming { id, sender, chat, is_group, text }).await;
        let result = self.call.record_denial(result);
        self.call.reply(result)
    }
}

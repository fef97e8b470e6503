use cas_api::Role as Speaker;
use cas_ports::{HostRequest, SessionUsage};
use cas_signing::Right;

use super::Reply;
use crate::{
    bindings::cas::conversation::conversation::{Host, Message, Role, Tokens},
    state::State,
};

impl Host for State {
    async fn messages(&mut self, most: u32) -> Reply<Vec<Message>> {
        let request = |answer| HostRequest::Messages(most as usize, answer);
        let messages = self.call.request_with(Right::Conversation, request).await?;
        let message = |cas_api::Message { role, text }| {
            let role = match role {
                Speaker::User => Role::User,
                Speaker::Assistant => Role::Assistant,
                Speaker::Call | Speaker::FailedCall => Role::Call,
                _ => Role::Other,
            };
            Message { role, text }
        };
        Ok(messages.into_iter().map(message).collect())
    }

    async fn usage(&mut self) -> Reply<Tokens> {
        let SessionUsage { input, cached, output, context, window } =
            self.call.request_with(Right::Conversation, HostRequest::Usage).await?;
        Ok(Tokens { input, cached, output, context, window })
    }
}

//! A turn that only talks.

use cas_api::{Error, Outcome, Role};
use cas_store::{Message, ReasoningBlock, Tab};

use super::{Turn, ask::Reply, brief::Use};
use crate::contracts::{Rule, check_finish};

impl Turn {
    pub(super) async fn chat(&mut self, text: String, about: Vec<Tab>) -> Result<Outcome, Error> {
        let system = self.parts.phrases.prompts.chat.clone();
        let tabs = about.into_iter().map(|tab| (tab, Use::Context)).collect();
        let mut brief = self.brief(system, &text, tabs, true).await?;
        if let Some(passage) = &self.prompt.passage {
            brief.lead_with(&self.parts.phrases.prompts.excerpt, "", &passage.text);
        }
        self.advise(&mut brief, "chat", None, &text).await;
        let mut reply = Reply::default();
        let finished = self.ask(&brief, &mut reply).await.and_then(|finish| {
            check_finish(&finish)?;
            Rule::NotEmpty.require(!reply.text.trim().is_empty(), "the reply is empty")?;
            Ok(finish)
        });
        let finish = finished.map_err(|error| {
            reply.leave_in(&mut self.record);
            if reply.text.is_empty() { error } else { error.hint("/retry asks again.") }
        })?;

        let blocks = finish.reasoning().cloned();
        let blocks =
            blocks.map(|b| ReasoningBlock { provider: b.provider, text: b.text, opaque: b.opaque });
        self.record.add(Role::Reasoning, reply.reasoning);
        let answer =
            Message { reasoning: blocks.collect(), ..Message::new(Role::Assistant, &reply.text) };
        self.record.exchange.messages.push(answer);
        self.finish(|_| Ok(Outcome::Reply { text: reply.text })).await
    }
}

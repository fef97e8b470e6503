//! A turn that only talks.

use cas_api::{Code, Error, Outcome, Role, Usage};
use cas_ports::{BYTES_PER_TOKEN, Part};
use cas_store::{Message, ReasoningBlock, Tab};

use super::{
    Turn,
    ask::Reply,
    brief::{Brief, Earlier, Use},
    compact::{Material, Pace, Subject},
};
use crate::{
    contracts::{self, check_finish},
    extract,
};

impl Turn {
    pub(super) async fn chat(&mut self, text: String, about: Vec<Tab>) -> Result<Outcome, Error> {
        let (system, passage) =
            (self.parts.phrases.prompts.chat.clone(), self.disclose_passage().await?);
        let tabs = about.into_iter().map(|tab| (tab, Use::Context)).collect();
        let mut brief = self.brief(system, &text, tabs, true).await?;
        if let Some(passage) = passage {
            brief.lead_with(&self.parts.phrases.prompts.excerpt, "", &passage);
        }
        self.advise(&mut brief, "chat", None, &text).await;
        let text = self.converse(brief).await?;
        self.finish(|_| Ok(Outcome::Reply { text })).await
    }

    /// An edit of the text that was piped in. The result is the reply, and no tab changes.
    pub(super) async fn rewrite(&mut self, request: String) -> Result<Outcome, Error> {
        let system = self.parts.phrases.prompts.rewrite.clone();
        let mut brief = self.brief(system, &request, Vec::new(), true).await?;
        let original = self.prompt.attachment.clone().unwrap_or_default();
        brief.reply_size = original.len();
        self.advise(&mut brief, "chat", None, &request).await;
        // The result may well be sent on to a file.
        let reply = self.converse(brief).await?;
        let text = contracts::unmasked(&original, extract::unfenced(&reply, &original))?;
        self.finish(|_| Ok(Outcome::Reply { text })).await
    }

    /// Asks the model, and adds its reply to the exchange.
    async fn converse(&mut self, mut brief: Brief) -> Result<String, Error> {
        let mut reply = Reply::default();
        let finished = self.ask(&mut brief, &mut reply).await.and_then(|finish| {
            check_finish(&finish)?;
            let why = "the reply is empty";
            (Code::NotEmpty.require(!reply.text.trim().is_empty(), why))
                .map_err(|it| it.hint("/retry asks again."))?;
            Ok(finish)
        });
        let finish = finished.map_err(|error| {
            reply.leave_in(&mut self.record);
            if reply.text.is_empty() { error } else { error.hint("/retry asks again.") }
        })?;

        self.summarise_chat_later(&brief, &reply.model, finish.usage).await;
        let blocks = finish.reasoning().cloned();
        let blocks =
            blocks.map(|b| ReasoningBlock { provider: b.provider, text: b.text, opaque: b.opaque });
        self.record.add(Role::Reasoning, reply.reasoning);
        let answer =
            Message { reasoning: blocks.collect(), ..Message::new(Role::Assistant, &reply.text) };
        self.record.exchange.messages.push(answer);
        Ok(reply.text)
    }

    async fn summarise_chat_later(&mut self, brief: &Brief, model: &str, usage: Option<Usage>) {
        let (Ok(provider), false) = (self.parts.provider.clone(), brief.history.is_empty()) else {
            return;
        };
        let tokens = usage
            .map_or(brief.size() / BYTES_PER_TOKEN, |it| it.input as usize + it.output as usize);
        let window = self.window(&*provider, model, brief.size()).await;
        let pace = self.pace(&*provider, window, usage);
        // A large tab is no reason, and no summary would help.
        let is_long = |it: &Material| it.transcript.len() > pace.kept_bytes;
        if let Some(material) =
            material(brief, &pace).filter(|it| tokens >= pace.start && is_long(it))
        {
            self.begin_summary(Subject::Chat, material, model, &pace, Some(tokens));
        }
    }

    /// For a chat that does not fit `budget`. If that fails, the brief stays as it is.
    pub(super) async fn summarise_chat(
        &mut self,
        brief: &mut Brief,
        model: &str,
        budget: usize,
    ) -> Result<(), Error> {
        let pace = self.pace(&*self.parts.provider.clone()?, budget, None);
        if let Some(material) = material(brief, &pace) {
            self.begin_summary(Subject::Chat, material, model, &pace, None);
        }
        if let Some(summary) = self.await_summary(Subject::Chat).await? {
            brief.history.retain(|(number, _)| *number > summary.through);
            brief.summary = Some(summary);
        }
        Ok(())
    }
}

fn material(brief: &Brief, pace: &Pace) -> Option<Material> {
    let mut bytes = 0;
    let last = brief.history.iter().rposition(|(_, earlier)| {
        bytes += earlier.size();
        bytes > pace.kept_bytes
    })?;
    let mut material = Material::after(brief.summary.clone(), brief.history[last].0);
    for (_, earlier) in &brief.history[..=last] {
        match earlier {
            Earlier::Deed(text) => material.add("workbench", text),
            Earlier::Chat { words, asked, answer, .. } => {
                material.words.push(words.clone());
                material.add("user", asked);
                for part in &answer.parts {
                    if let Part::Text(text) = part {
                        material.add("assistant", text);
                    }
                }
            }
        }
    }
    Some(material)
}

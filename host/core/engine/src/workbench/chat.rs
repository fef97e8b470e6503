//! Handles a chat message, which gets a reply and changes no tab.

use cas_api::{Code, Error, Outcome, Role, Update};
use cas_store::{Message, Tab};
use cas_tabs::{contracts, extract::fences};

use crate::{
    model::{
        ask::ask,
        compact::summarise_chat_later,
        disclose::disclose_passage,
        output::{self, Judged},
        prompt::{PromptParts, Use, prompt_parts},
        stream::Reply,
    },
    plugins::advise::advise,
    turn::Turn,
};

pub async fn chat(turn: &Turn, text: String, about: Vec<Tab>) -> Result<Outcome, Error> {
    let (prompts, passage) = (&turn.services.phrases.prompts, disclose_passage(turn).await?);
    let tabs = about.into_iter().map(|tab| (tab, Use::Context)).collect();
    let mut parts = prompt_parts(turn, prompts.chat.clone(), &text, tabs, true).await?;
    if let Some(passage) = passage {
        parts.prepend(&prompts.excerpt, "", &passage);
    }
    advise(turn, &mut parts.request, "chat", None, &text).await;
    parts.request.extend(output::instructions(turn).map(|text| format!("\n\n{text}")));
    let mut retries = 0;
    loop {
        let reply = converse(turn, &mut parts).await?;
        match output::judge(turn, reply.clone(), retries)? {
            Judged::Fits(text) => return turn.answer(Outcome::Reply { text }).await,
            Judged::Again(why) => (parts.failed_reply, retries) = (Some([reply, why]), retries + 1),
        }
        turn.events.send(Update::Replace { text: String::new() });
    }
}

/// Edits the text that was piped in. The result is the reply, and no tab changes.
pub async fn rewrite(turn: &Turn, request: String) -> Result<Outcome, Error> {
    let system = turn.services.phrases.prompts.rewrite.clone();
    let mut parts = prompt_parts(turn, system, &request, Vec::new(), true).await?;
    let original = turn.prompt.attachment.clone().unwrap_or_default();
    parts.reply_size = original.len();
    advise(turn, &mut parts.request, "chat", None, &request).await;
    // The result may be redirected to a file, so it must not keep fences or masks.
    let reply = converse(turn, &mut parts).await?;
    let text = contracts::unmasked(&original, fences::unfenced(&reply, &original))?;
    turn.answer(Outcome::Reply { text }).await
}

/// Asks the model, and adds its reply to the exchange.
async fn converse(turn: &Turn, parts: &mut PromptParts) -> Result<String, Error> {
    let mut reply = Reply::default();
    let finished = ask(turn, parts, &mut reply).await.and_then(|finish| {
        finish.check()?;
        let checked = Code::NotEmpty.require(!reply.text.trim().is_empty(), "the reply is empty");
        checked.map(|()| finish).map_err(|error| error.hint("/retry asks again."))
    });
    let finish = finished.map_err(|error| {
        reply.add_partial(&mut turn.record.lock());
        if reply.text.is_empty() { error } else { error.hint("/retry asks again.") }
    })?;

    summarise_chat_later(turn, parts, &reply.model, finish.usage).await;
    let reasoning = finish.reasoning().cloned().collect();
    turn.record.add(Role::Reasoning, reply.reasoning);
    let answer = Message { reasoning, ..Message::new(Role::Assistant, &reply.text) };
    turn.record.lock().exchange.messages.push(answer);
    Ok(reply.text)
}

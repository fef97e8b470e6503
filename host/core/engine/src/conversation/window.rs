//! `/context` and `/compact`, which show what fills the model's window and make room in it.

use std::collections::BTreeMap;

use cas_api::{Code, Error, Outcome};
use cas_ports::{BYTES_PER_TOKEN, ModelRequest, Part, Speaker};
use cas_router::plan::Task;

use crate::{
    agent::driver::Driver,
    model::{
        choice::model_for,
        compact::{Summarised, chat_summary_input, limits, summarise_now},
        prompt::{PromptParts, prompt_parts},
        stream::window,
    },
    turn::Turn,
};

/// Whether the next message would go on with the agent's conversation, and not with the chat.
fn is_the_agent_s(turn: &Turn) -> Result<bool, Error> {
    Ok(turn.prompt.agent || turn.session.read_now(|_, own| Ok(own.agent))?)
}

async fn agent(turn: &Turn) -> Result<Driver<'_>, Error> {
    Driver::new(turn, &Task { words: String::new(), about: Vec::new() }, String::new()).await
}

async fn chat(turn: &Turn) -> Result<PromptParts, Error> {
    prompt_parts(turn, turn.services.phrases.prompts.chat.clone(), "", Vec::new(), true).await
}

/// Returns the bytes that each kind of thing takes in a request.
fn shares(request: &ModelRequest) -> BTreeMap<String, usize> {
    let tools =
        request.tools.iter().map(|it| it.name.len() + it.description.len() + it.schema.len());
    let mut all = BTreeMap::from([
        ("system prompt and instructions".to_owned(), request.system.len()),
        (format!("definitions of {} tools", request.tools.len()), tools.sum()),
    ]);
    for message in &request.messages {
        for part in &message.parts {
            let (kind, bytes) = match part {
                Part::Text(text) if message.speaker == Speaker::User => {
                    ("your messages, context and summary".into(), text.len())
                }
                Part::Text(text) => ("replies".into(), text.len()),
                Part::Reasoning(block) => ("reasoning".into(), block.text.len()),
                Part::Image(_) => ("images".into(), cas_agent::conversation::IMAGE_BYTES),
                Part::ToolCall(call) => (format!("calls of {}", call.name), call.arguments.len()),
                Part::ToolResult(result) => {
                    (format!("results of {}", result.name), result.content.len())
                }
            };
            *all.entry(kind).or_default() += bytes;
        }
    }
    all
}

pub async fn show_context(turn: &mut Turn) -> Result<Outcome, Error> {
    turn.prompt.history = true;
    let (turn, source) = (&*turn, turn.model_source());
    let (request, counted) = if is_the_agent_s(turn)? {
        let agent = agent(turn).await?.agent;
        (agent.request(), Some(agent.tokens()))
    } else {
        let model = model_for(turn, &source, None).await?;
        (chat(turn).await?.fit(&turn.services.phrases.prompts, &model, usize::MAX).0, None)
    };
    let (provider, model) = (&*source.provider?, &request.model);
    let limits = limits(turn, provider, window(turn, provider, model, usize::MAX).await, None);
    let mut shares = Vec::from_iter(shares(&request).into_iter().filter(|(_, bytes)| *bytes > 0));
    shares.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
    let bytes = shares.iter().map(|(_, bytes)| bytes).sum::<usize>().max(1);
    let (used, window) =
        (counted.unwrap_or(bytes / BYTES_PER_TOKEN), limits.window_bytes / BYTES_PER_TOKEN);
    let line =
        |(kind, own): &(String, usize)| format!("{:>8}  {kind}\n", (own * used).div_ceil(bytes));
    let text = format!(
        "{model}: about {used} of {window} tokens ({}%)\n{}A summary begins at {} tokens. /compact makes one now.",
        used * 100 / window.max(1),
        String::from_iter(shares.iter().map(line)),
        limits.start,
    );
    turn.answer(Outcome::Text { text }).await
}

pub async fn compact(turn: &mut Turn, instructions: String) -> Result<Outcome, Error> {
    turn.prompt.history = true;
    let (turn, source) = (&*turn, turn.model_source());
    let (subject, input) = match is_the_agent_s(turn)? {
        true => (Summarised::Agent, agent(turn).await?.agent.conversation.summary_input(0)),
        false => (Summarised::Chat, chat_summary_input(&chat(turn).await?, 0)),
    };
    let input = input.ok_or(Error::failed(Code::Empty, "there is nothing to summarise yet"))?;
    let (model, provider) = (model_for(turn, &source, None).await?, &*source.provider?);
    let limits = limits(turn, provider, window(turn, provider, &model, usize::MAX).await, None);
    let before = (input.earlier.len() + input.transcript.len()) / BYTES_PER_TOKEN;
    let summary = summarise_now(turn, subject, input, &limits, &instructions).await?.text;
    let text = format!(
        "{summary}\n\nThe model now gets this summary in place of about {before} tokens. All of it stays stored."
    );
    turn.answer(Outcome::Text { text }).await
}

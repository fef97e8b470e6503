//! Asks the model one question: chooses the model, fits the prompt to it, and streams the reply.

use std::sync::atomic::Ordering;

use cas_api::{Code, Error};
use cas_ports::{Finish, Part};

use crate::{
    hooks::request::{Purpose, steer_request},
    model::{
        choice::{announce_model, find_model, model_for},
        compact::summarise_chat,
        prompt::{Cuts, PromptParts, after_context},
        providers::InUse,
        stream::{Reply, check_vision, shrink_window, stream, window},
    },
    turn::Turn,
};

pub async fn ask(turn: &Turn, parts: &mut PromptParts, reply: &mut Reply) -> Result<Finish, Error> {
    let prompts = &turn.services.phrases.prompts;
    let mut in_use = InUse::of(turn)?;
    reply.model = model_for(turn, &in_use.source, reply.kind()).await?;
    let (mut may_switch, mut may_summarise, mut ceiling) = (true, true, usize::MAX);
    loop {
        let (model, provider) = (reply.model.clone(), &*in_use.provider.clone());
        announce_model(&turn.events, provider, &model);
        if !parts.images.is_empty() {
            turn.until_cancelled(check_vision(provider, &model)).await?;
        }
        let asking = async { Ok(window(turn, provider, &model, parts.size()).await) };
        let window = turn.until_cancelled(asking).await?;
        let budget = window.saturating_sub(parts.reply_size.max(window / 4)).min(ceiling);
        // Leave a tenth for the text that frames each tab.
        let budget = provider.most_input().map_or(budget, |most| budget.min(most / 10 * 9));
        let (mut request, mut size, mut cuts) = parts.fit(prompts, &model, budget);
        if cuts.history && parts.is_chat && std::mem::take(&mut may_summarise) {
            summarise_chat(turn, parts, budget).await?;
            (request, size, cuts) = parts.fit(prompts, &model, budget);
        }
        let purpose = if reply.draft.is_some() { Purpose::Tab } else { Purpose::Chat };
        let mut context = steer_request(turn, purpose, &mut request).await?;
        context.retain(|text| !turn.record.lock().exchange.context.contains(text));
        // It is stored with the message, and so has the same place in later requests.
        turn.record.lock().exchange.context.splice(..0, context.clone());
        if let Some(Part::Text(last)) =
            request.messages.last_mut().and_then(|it| it.parts.last_mut())
        {
            *last = after_context(&context, std::mem::take(last));
        }
        parts.request = after_context(&context, std::mem::take(&mut parts.request));
        let error = match stream(turn, provider, purpose, request, reply).await {
            Ok(finish) => {
                if ceiling < usize::MAX {
                    shrink_window(turn, provider, &model, size);
                }
                turn.record.lock().images.model = Some(model);
                report_cuts(turn, &cuts);
                return Ok(finish);
            }
            Err(error) if !reply.text.is_empty() => return Err(error),
            Err(error) => error,
        };
        match error.code {
            Code::ModelNotFound if std::mem::take(&mut may_switch) => {
                reply.model =
                    find_model(turn, &in_use.source, reply.kind(), Some((model, error))).await?;
            }
            // A byte count is only an estimate, so believe the provider and try half the size.
            Code::ContextOverflow if parts.fit(prompts, &model, size / 2).1 < size => {
                ceiling = size / 2;
            }
            Code::ContextOverflow => {
                let hint = "Nothing was cut to make it fit. Send less, or raise CAS_CONTEXT.";
                return Err(error.hint(hint));
            }
            _ => reply.model = in_use.fail_over(turn, reply.kind(), error).await?,
        }
    }
}

/// Tells the user what was cut from the prompt. Cut history is reported only once per session.
fn report_cuts(turn: &Turn, cuts: &Cuts) {
    for title in &cuts.tabs {
        turn.notice(format!(
            "\"{title}\" does not fit the context window; the model saw its start and end."
        ));
    }
    if cuts.history && !turn.memory.windows.has_reported_cut_history.swap(true, Ordering::Relaxed) {
        let text = "The chat has outgrown the context window; the model sees only its latest part.";
        turn.notice(text.into());
    }
}

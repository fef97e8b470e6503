//! One request to the model, and what it takes to get a whole reply to it.

use cas_api::{Author, Code, Error, Role, SessionId, Update};
use cas_ports::{BYTES_PER_TOKEN, Finish, Part, StopReason};
use cas_store::{
    ReasoningBlock,
    agent::{Entry, Piece},
};

use super::{Work, calls::Asked, conversation::Conversation, tools::plain_name};
use crate::{
    contracts::check_finish,
    phrases::fill,
    turn::{
        Turn,
        ask::Reply,
        compact::{self, Pace, Subject},
    },
};

const MOST_CUT_REPLIES: usize = 2;
const MOST_MALFORMED_CALLS: usize = 3;
/// Some services take no longer one.
const LONGEST_ID: usize = 40;
const WENT_ON_WITHOUT: &str = "The provider still rejects what the last turn sent, so the \
    conversation goes on without that message or result.";
const SMALLEST_ROOM: usize = 1000;

impl Turn {
    /// Gives the reply's text and its calls.
    pub(super) async fn round(&mut self, work: &mut Work) -> Result<(String, Vec<Asked>), Error> {
        let (provider, phrases, id) =
            (work.provider.clone(), self.parts.phrases.clone(), self.record.exchange.request);
        let (mut cut, mut overflowed, mut may_switch, mut may_drop) = (0, false, true, true);
        let mut malformed = 0;
        work.rounds += 1;
        loop {
            self.mandate.iter().try_for_each(|mandate| mandate.require_tokens())?;
            let model = work.conversation.model.clone();
            self.events.send(Update::Model {
                provider: provider.profile().name.clone(),
                model: model.clone(),
            });
            let summary = self.make_room(work, overflowed).await?;
            let request = work.conversation.request(&summary);
            let is_signed =
                |part: &Part| matches!(part, Part::Reasoning(it) if it.opaque.is_some());
            let has_signed = request.messages.iter().flat_map(|it| &it.parts).any(is_signed);
            let mut reply = Reply::default();
            let streamed = self.stream(&*provider, request, &mut reply).await;
            if let Ok(finish) = &streamed {
                self.settle(&*provider, finish, &model, 0, false);
                let usage = finish.usage.iter().flat_map(|it| [it.input, it.cache_read, it.output]);
                work.spent
                    .iter_mut()
                    .zip(usage)
                    .for_each(|(sum, tokens)| *sum += u64::from(tokens));
            }
            if let Some(mandate) =
                self.mandate.clone().filter(|_| streamed.is_ok() || !reply.text.is_empty())
            {
                let counted = streamed
                    .as_ref()
                    .ok()
                    .and_then(|finish| finish.usage)
                    .filter(|it| it.input > 0);
                let estimate = || {
                    work.conversation.tokens(&summary)
                        + reply.text.len() / cas_ports::BYTES_PER_TOKEN
                };
                mandate
                    .spend(counted.map_or_else(
                        || estimate() as u64,
                        |it| u64::from(it.input) + u64::from(it.output),
                    ))
                    .await?;
            }
            let error = match streamed.and_then(|finish| check_whole(&finish).map(|()| finish)) {
                Ok(finish) => {
                    if work.conversation.trying_without.take().is_some() {
                        work.conversation.push(id, Entry::Withheld);
                        self.notice(WENT_ON_WITHOUT.into());
                    }
                    return self.take_in(work, &summary, reply, finish).await;
                }
                Err(error) => error,
            };
            reply.leave_in(&mut self.record);
            match error.code {
                Code::ReplyComplete | Code::PluginCut if cut < MOST_CUT_REPLIES => {
                    cut += 1;
                    self.notice(format!("{error}\nNone of its calls was run; asking again."));
                    let lead = fill(&phrases.prompts.cut_short, &[("reason", &error.message)]);
                    work.conversation.push(id, Entry::Said { lead, words: String::new() });
                }
                Code::MalformedCall if malformed < MOST_MALFORMED_CALLS => {
                    malformed += 1;
                    self.notice(format!("{error}\nThe model's call was malformed; asking again."));
                    let lead = fill(&phrases.prompts.malformed_call, &[("reason", &error.message)]);
                    work.conversation.push(id, Entry::Said { lead, words: String::new() });
                }
                Code::MalformedCall => {
                    return Err(error
                        .hint("The model keeps writing malformed calls. /model chooses another."));
                }
                // The provider has not tried again itself, since some of the answer had been shown.
                Code::PluginBusy if !reply.text.is_empty() && cut < MOST_CUT_REPLIES => {
                    cut += 1;
                    self.notice(format!("{error}\nNone of its calls was run; asking again."));
                }
                Code::ContextOverflow if !overflowed => overflowed = true,
                Code::ModelNotFound if std::mem::take(&mut may_switch) => {
                    work.conversation.model =
                        self.find_model(&*provider, None, Some((model, error))).await?;
                    work.context.author = Author::Model(work.conversation.model.clone());
                }
                Code::BadReasoning if has_signed && std::mem::take(&mut may_drop) => {
                    work.conversation.push(id, Entry::Afresh)
                }
                // Words that a filter rejects would otherwise end every later turn too.
                Code::PluginRejected | Code::NotRefused
                    if work.conversation.trying_without.is_none()
                        && work.conversation.has_unanswered(id) =>
                {
                    work.conversation.trying_without = Some(id)
                }
                _ => return Err(error),
            }
        }
    }

    /// Takes up a summary that is ready, and begins one that is due. Gives the one to send.
    async fn make_room(&mut self, work: &mut Work, overflowed: bool) -> Result<String, Error> {
        let (conversation, phrases) = (&mut work.conversation, self.parts.phrases.clone());
        let size = conversation
            .summary
            .as_ref()
            .map_or(conversation.tokens("") * BYTES_PER_TOKEN, |_| usize::MAX);
        let pace = self.pace_for(&*work.provider, &conversation.model, size).await?;
        let told = |it: &Conversation| {
            it.summary
                .as_ref()
                .map_or(String::new(), |it| compact::told(it, &phrases.prompts, pace.window_bytes))
        };
        let ready = self.ready_summary(Subject::Agent);
        let is_new = ready.is_some_and(|summary| conversation.adopt(summary));
        let tokens = conversation.tokens(&told(conversation));
        let must_wait = tokens >= pace.full || (overflowed && !is_new);
        if must_wait {
            self.flush().await;
        }
        let kept = if overflowed { 0 } else { pace.kept_bytes };
        let material =
            (must_wait || tokens >= pace.start).then(|| conversation.material(kept)).flatten();
        // Less would not be worth a request, and the loss of the cache.
        if let Some(material) = material.filter(|it| must_wait || it.transcript.len() > kept) {
            self.begin_summary(
                Subject::Agent,
                material,
                &conversation.model,
                &pace,
                Some(tokens).filter(|_| !must_wait),
            );
        }
        if must_wait && let Some(summary) = self.await_summary(Subject::Agent).await? {
            conversation.adopt(summary);
        }
        self.session.memory.ledger.lock().keep_within(conversation.horizon());
        Ok(told(conversation))
    }

    async fn pace_for(
        &self,
        provider: &dyn cas_ports::Provider,
        model: &str,
        size: usize,
    ) -> Result<Pace, Error> {
        let window =
            self.until_cancelled(async { Ok(self.window(provider, model, size).await) }).await?;
        Ok(self.pace(provider, window, None))
    }

    /// Returns when the steps so far are stored, or that has failed.
    pub(super) async fn flush(&mut self) {
        for _ in 0..2 {
            self.checkpoint(|_| {});
            if let Some(saving) = self.saving.take() {
                let _ = saving.await;
            }
        }
    }

    async fn take_in(
        &mut self,
        work: &mut Work,
        summary: &str,
        reply: Reply,
        finish: Finish,
    ) -> Result<(String, Vec<Asked>), Error> {
        let (conversation, mut asked, mut pieces) =
            (&mut work.conversation, Vec::<Asked>::new(), Vec::new());
        for part in finish.parts {
            pieces.push(match part {
                Part::Text(text) => Piece::Text(text),
                Part::Reasoning(it) => Piece::Reasoning(ReasoningBlock {
                    provider: it.provider,
                    text: it.text,
                    opaque: it.opaque,
                }),
                Part::ToolCall(call) => {
                    let is_taken =
                        conversation.has_call(&call.id) || asked.iter().any(|it| it.id == call.id);
                    let is_fit =
                        call.id.len() <= LONGEST_ID && plain_name(&call.id) == call.id && !is_taken;
                    let id = if is_fit { call.id } else { format!("call_{}", SessionId::random()) };
                    let name = plain_name(&call.name);
                    asked.push(Asked {
                        id: id.clone(),
                        name: name.clone(),
                        arguments: call.arguments.clone(),
                    });
                    Piece::Call { id, name, arguments: call.arguments, extras: call.extras }
                }
                Part::Image(_) | Part::ToolResult(_) => continue,
            });
        }
        // A provider need not repeat what it has streamed.
        if !pieces.iter().any(|piece| matches!(piece, Piece::Text(_))) {
            let at = pieces.iter().take_while(|piece| matches!(piece, Piece::Reasoning(_))).count();
            pieces
                .splice(at..at, (!reply.text.is_empty()).then(|| Piece::Text(reply.text.clone())));
        }
        let tokens =
            finish.usage.filter(|it| it.input > 0).map(|it| it.input.saturating_add(it.output));
        let prefix = conversation.prefix(summary);
        conversation.push(self.record.exchange.request, Entry::Reply { pieces, prefix, tokens });
        // Images that a model has refused are not sent again.
        self.record.images.model = Some(conversation.model.clone());
        self.record.add(Role::Reasoning, reply.reasoning);
        self.record.add(Role::Assistant, &reply.text);
        if !asked.is_empty() {
            let pace = self.pace_for(&*work.provider, &conversation.model, usize::MAX).await?;
            work.context.room =
                self.parts.settings.output_bytes.min(pace.window_bytes / 6).max(SMALLEST_ROOM);
        }
        Ok((reply.text, asked))
    }
}

/// No call of a reply that fails this is run.
fn check_whole(finish: &Finish) -> Result<(), Error> {
    let is_object = |json: &str| serde_json::from_str::<serde_json::Map<_, _>>(json).is_ok();
    let is_torn = |part: &Part| matches!(part, Part::ToolCall(call) if !is_object(&call.arguments));
    match finish.reason {
        StopReason::ToolCalls if finish.parts.iter().any(is_torn) => {
            Err(Error::failed(Code::ReplyComplete, "a call's arguments are not a JSON object"))
        }
        StopReason::ToolCalls => Ok(()),
        _ => check_finish(finish),
    }
}

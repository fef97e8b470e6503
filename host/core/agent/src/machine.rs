//! The agent's loop, as a function from its state and an input to effects.
//!
//! A round goes `Prepare` → `Ask` → `RunCalls` → `Gather`, and rounds go on until the model makes no
//! call. The last effect of each step is the one whose result is the next input.

use std::sync::Arc;

use cas_api::{Code, Error, RequestId, SessionId, TurnUsage};
use cas_ports::{
    BYTES_PER_TOKEN, Finish, ModelRequest, Part, Phrases, StopReason, Tool, ToolCall, fill,
    history::{CallResult, Entry, HookChange, Piece, Summary},
};

use crate::{
    compaction::{CompactionLimits, SummaryInput, summary_text},
    conversation::Conversation,
    names::plain_name,
};

#[cfg(test)]
mod tests;

/// After the same calls have had the same results this often in a row, more will not help.
const MOST_REPEATS: usize = 5;
const MOST_CUT_REPLIES: usize = 2;
const MOST_MALFORMED_CALLS: usize = 3;
/// Some services reject a longer call id.
const LONGEST_ID: usize = 40;
const WENT_ON_WITHOUT: &str = "The provider still rejects what the last turn sent, so the \
    conversation goes on without that message or result.";

#[rustfmt::skip]
pub enum Input {
    /// Starts work on the user's `words`. `lead` is what cas puts before them.
    Start { lead: String, words: String },
    /// Answers `Prepare`, with any summary that has been finished and the stored steps' numbers.
    Prepared { limits: CompactionLimits, summary: Option<Summary>, stored: Vec<u64> },
    Summarised(Option<Summary>),
    /// Answers `Ask`. `text` is what has streamed; `has_steering` says that the user wrote meanwhile.
    Replied { text: String, result: Result<Finish, Error>, has_steering: bool },
    FoundModel(String),
    Results(Vec<CallResult>),
    Gathered(News),
}

/// The changes since the last request that the model has to be told of.
#[derive(Default)]
pub struct News {
    /// What hooks want the model to have been told once.
    pub instructions: Vec<String>,
    /// The new list of tools, if a server has changed its own.
    pub tools: Option<Vec<Tool>>,
    /// A description of the changes that the user has rejected or undone.
    pub revisions: Option<String>,
    /// The messages that the user has sent to the running agent.
    pub steering: Vec<String>,
}

#[derive(Debug, PartialEq)]
#[rustfmt::skip]
pub enum Effect {
    /// Adds a step to the stored conversation, without waiting for the disk.
    Store(Entry),
    /// Waits until all steps are on disk.
    Flush,
    Notice(String),
    /// Shows the last reply in the chat, as a whole reply or as an unfinished one.
    ShowReply { is_whole: bool },
    /// Begins a summary in the background. With no `tokens`, it is needed now.
    Summarise { input: SummaryInput, limits: CompactionLimits, tokens: Option<usize> },
    /// Finds the limits for a conversation of about `bytes`. Its result is [`Input::Prepared`].
    Prepare { bytes: usize },
    AwaitSummary,
    Ask(ModelRequest),
    /// Lets the user choose another model, because of this error.
    FindModel(Error),
    RunCalls(Vec<ToolCall>),
    /// Collects the [`News`].
    Gather,
    /// Ends the work, with the model's last reply.
    Finish(Result<String, Error>),
}

/// The state of one agent that works on one request. After it finishes, it can be started again.
pub struct Agent {
    pub conversation: Conversation,
    pub usage: TurnUsage,
    request: RequestId,
    phrases: Arc<Phrases>,
    max_rounds: usize,
    round: Round,
    /// The last calls with their results, and how often in a row they have been the same.
    last_calls: (Vec<[String; 3]>, usize),
    effects: Vec<Effect>,
}

/// What has happened in the current round, which bounds its retries.
#[derive(Default)]
struct Round {
    cut_replies: usize,
    malformed_calls: usize,
    has_overflowed: bool,
    has_switched_model: bool,
    has_dropped_reasoning: bool,
    has_new_summary: bool,
    has_flushed: bool,
    /// Whether the request held signed reasoning.
    is_signed: bool,
    window_bytes: usize,
    calls: Vec<ToolCall>,
}

impl Agent {
    pub fn new(
        conversation: Conversation,
        request: RequestId,
        phrases: Arc<Phrases>,
        max_rounds: usize,
    ) -> Self {
        let (usage, round, last_calls, effects) = Default::default();
        Self { conversation, usage, request, phrases, max_rounds, round, last_calls, effects }
    }

    /// Takes the result of the last effect, and returns the next effects in the order to run them.
    pub fn step(&mut self, input: Input) -> Vec<Effect> {
        let last = match input {
            Input::Start { lead, words } => {
                self.store(Entry::Said { lead, words });
                // After a crash, "go on" must find the task.
                self.effects.push(Effect::Flush);
                self.last_calls = Default::default();
                self.begin_round()
            }
            Input::Prepared { limits, summary, stored } => {
                self.conversation.stored = stored;
                self.round.has_new_summary |= summary.is_some_and(|it| self.conversation.adopt(it));
                self.make_room(limits)
            }
            Input::Summarised(summary) => {
                summary.map(|it| self.conversation.adopt(it));
                self.ask()
            }
            Input::Replied { text, result, has_steering } => {
                self.on_reply(text, result, has_steering)
            }
            Input::FoundModel(model) => {
                self.conversation.model = model;
                self.prepare()
            }
            Input::Results(results) => self.on_results(results),
            Input::Gathered(news) => self.on_news(news),
        };
        self.effects.drain(..).chain([last]).collect()
    }

    /// Adds steps from outside the loop, between a request's effects, and returns those that store them.
    /// Words that the conversation already has from cas are not added again.
    pub fn add(&mut self, changes: Vec<HookChange>, leads: Vec<String>) -> Vec<Effect> {
        changes.into_iter().for_each(|change| self.store(Entry::Changed(change)));
        self.tell_model_once(leads);
        std::mem::take(&mut self.effects)
    }

    fn tell_model_once(&mut self, leads: Vec<String>) {
        for lead in leads {
            if !self.conversation.has_lead(&lead) {
                self.tell_model(lead);
            }
        }
    }

    /// Estimates the tokens of the request that would be sent now.
    pub fn tokens(&self) -> usize {
        self.conversation.tokens(&self.summary())
    }

    /// Returns the request that would be sent now.
    pub fn request(&self) -> ModelRequest {
        self.conversation.request(&self.summary())
    }

    fn summary(&self) -> String {
        let text = |it| summary_text(it, &self.phrases.prompts, self.round.window_bytes);
        self.conversation.summary.as_ref().map(text).unwrap_or_default()
    }

    fn store(&mut self, entry: Entry) {
        self.conversation.steps.push((self.request, entry.clone()));
        self.effects.push(Effect::Store(entry));
    }

    /// Adds words from cas itself to the conversation.
    fn tell_model(&mut self, lead: String) {
        self.store(Entry::Said { lead, words: String::new() });
    }

    fn begin_round(&mut self) -> Effect {
        if self.usage.rounds >= self.max_rounds {
            let why = format!("the agent stopped after {} rounds", self.usage.rounds);
            let hint = "Another message has it go on; `max-rounds` under [agent] sets the limit.";
            return Effect::Finish(Err(Error::failed(Code::Rounds, why).hint(hint)));
        }
        (self.usage.rounds, self.round) = (self.usage.rounds + 1, Round::default());
        self.prepare()
    }

    fn prepare(&mut self) -> Effect {
        (self.round.has_new_summary, self.round.has_flushed) = (false, false);
        let is_long = self.conversation.summary.is_some();
        let bytes = if is_long { usize::MAX } else { self.tokens() * BYTES_PER_TOKEN };
        Effect::Prepare { bytes }
    }

    /// Begins a summary if one is due, and waits for it if the request would not fit.
    fn make_room(&mut self, limits: CompactionLimits) -> Effect {
        self.round.window_bytes = limits.window_bytes;
        let (tokens, round) = (self.tokens(), &mut self.round);
        let must_wait = tokens >= limits.full || (round.has_overflowed && !round.has_new_summary);
        // A summary can only cover steps that are stored.
        if must_wait && !std::mem::replace(&mut round.has_flushed, true) {
            self.effects.push(Effect::Flush);
            return Effect::Prepare { bytes: tokens * BYTES_PER_TOKEN };
        }
        let kept = if round.has_overflowed { 0 } else { limits.kept_bytes };
        let is_due = must_wait || tokens >= limits.start;
        let input = is_due.then(|| self.conversation.summary_input(kept)).flatten();
        // A shorter input is not worth a request and the loss of the provider's cache.
        if let Some(input) = input.filter(|it| must_wait || it.transcript.len() > kept) {
            let tokens = Some(tokens).filter(|_| !must_wait);
            self.effects.push(Effect::Summarise { input, limits, tokens });
        }
        if must_wait { Effect::AwaitSummary } else { self.ask() }
    }

    fn ask(&mut self) -> Effect {
        let request = self.request();
        let is_signed = |part: &Part| matches!(part, Part::Reasoning(it) if it.opaque.is_some());
        self.round.is_signed = request.messages.iter().flat_map(|it| &it.parts).any(is_signed);
        Effect::Ask(request)
    }

    fn on_reply(
        &mut self,
        text: String,
        result: Result<Finish, Error>,
        has_steering: bool,
    ) -> Effect {
        if let Ok(Finish { usage: Some(usage), .. }) = &result {
            self.usage.input += u64::from(usage.input);
            self.usage.cached += u64::from(usage.cache_read);
            self.usage.output += u64::from(usage.output);
        }
        let finish = match result.and_then(|finish| check_whole(&finish).map(|()| finish)) {
            Ok(finish) => finish,
            Err(error) => return self.recover(error, !text.is_empty()),
        };
        if self.conversation.trying_without.take().is_some() {
            self.store(Entry::Withheld);
            self.effects.push(Effect::Notice(WENT_ON_WITHOUT.into()));
        }
        self.store_reply(finish, &text);
        match (self.round.calls.is_empty(), has_steering) {
            (false, _) => Effect::RunCalls(self.round.calls.clone()),
            (true, true) => Effect::Gather,
            (true, false) => Effect::Finish(Ok(text)),
        }
    }

    /// Gives each call a usable id and name, and keeps the calls for the round.
    fn store_reply(&mut self, finish: Finish, text: &str) {
        let mut pieces = Vec::new();
        for part in finish.parts {
            pieces.push(match part {
                Part::Text(text) => Piece::Text(text),
                Part::Reasoning(reasoning) => Piece::Reasoning(reasoning),
                Part::ToolCall(mut call) => {
                    let is_taken = self.conversation.has_call(&call.id)
                        || self.round.calls.iter().any(|it| it.id == call.id);
                    if is_taken || call.id.len() > LONGEST_ID || plain_name(&call.id) != call.id {
                        call.id = format!("call_{}", SessionId::random());
                    }
                    call.name = plain_name(&call.name);
                    self.round.calls.push(call.clone());
                    let ToolCall { id, name, arguments, extras } = call;
                    Piece::Call { id, name, arguments, extras }
                }
                Part::Image(_) | Part::ToolResult(_) => continue,
            });
        }
        // A provider need not repeat the text that it has streamed.
        if !text.is_empty() && !pieces.iter().any(|piece| matches!(piece, Piece::Text(_))) {
            let at = pieces.iter().take_while(|piece| matches!(piece, Piece::Reasoning(_))).count();
            pieces.insert(at, Piece::Text(text.into()));
        }
        let counted = finish.usage.filter(|it| it.input > 0);
        let tokens = counted.map(|it| it.input.saturating_add(it.output));
        let prefix = self.conversation.prefix(&self.summary());
        self.store(Entry::Reply { pieces, prefix, tokens });
        self.effects.push(Effect::ShowReply { is_whole: true });
    }

    /// Asks again after a failed request, if something can be done about the cause.
    fn recover(&mut self, error: Error, has_text: bool) -> Effect {
        self.effects.push(Effect::ShowReply { is_whole: false });
        let (phrases, round) = (self.phrases.clone(), &mut self.round);
        let reason = [("reason", &*error.message)];
        let asking_again = |why| Effect::Notice(format!("{error}\n{why}; asking again."));
        let may_retry = round.cut_replies < MOST_CUT_REPLIES;
        match error.code {
            Code::ReplyComplete | Code::PluginCut if may_retry => {
                round.cut_replies += 1;
                self.effects.push(asking_again("None of its calls was run"));
                self.tell_model(fill(&phrases.prompts.cut_short, &reason));
            }
            // The provider has not tried again itself, because some of the answer had been shown.
            Code::PluginBusy if may_retry && has_text => {
                round.cut_replies += 1;
                self.effects.push(asking_again("None of its calls was run"));
            }
            Code::MalformedCall if round.malformed_calls < MOST_MALFORMED_CALLS => {
                round.malformed_calls += 1;
                self.effects.push(asking_again("The model's call was malformed"));
                self.tell_model(fill(&phrases.prompts.malformed_call, &reason));
            }
            Code::MalformedCall => {
                let hint = "The model keeps writing malformed calls. /model chooses another.";
                return Effect::Finish(Err(error.hint(hint)));
            }
            Code::ContextOverflow if !round.has_overflowed => round.has_overflowed = true,
            Code::ModelNotFound if !round.has_switched_model => {
                round.has_switched_model = true;
                return Effect::FindModel(error);
            }
            Code::BadReasoning if round.is_signed && !round.has_dropped_reasoning => {
                round.has_dropped_reasoning = true;
                self.store(Entry::Afresh);
            }
            // Retry without the unanswered steps, or a filter that rejects them would end every turn.
            Code::PluginRejected | Code::NotRefused
                if self.conversation.trying_without.is_none()
                    && self.conversation.has_unanswered(self.request) =>
            {
                self.conversation.trying_without = Some(self.request)
            }
            _ => return Effect::Finish(Err(error)),
        }
        self.prepare()
    }

    fn on_results(&mut self, results: Vec<CallResult>) -> Effect {
        let calls = std::mem::take(&mut self.round.calls);
        let pairs = calls.iter().zip(&results);
        let now = Vec::from_iter(
            pairs.map(|(call, it)| [&call.name, &call.arguments, &it.content].map(String::clone)),
        );
        let repeats = if now == self.last_calls.0 { self.last_calls.1 + 1 } else { 1 };
        self.last_calls = (now, repeats);
        self.store(Entry::Results(results));
        Effect::Gather
    }

    fn on_news(&mut self, news: News) -> Effect {
        self.tell_model_once(news.instructions);
        if let Some(tools) = news.tools {
            self.conversation.tools = tools;
        }
        news.revisions.into_iter().for_each(|lead| self.tell_model(lead));
        for words in &news.steering {
            self.store(Entry::Said { lead: String::new(), words: words.clone() });
        }
        self.effects.extend((!news.steering.is_empty()).then_some(Effect::Flush));
        if self.last_calls.1 == MOST_REPEATS {
            let why = format!(
                "the agent made the same calls {MOST_REPEATS} times, with the same results"
            );
            return Effect::Finish(Err(Error::failed(Code::NoProgress, why)));
        }
        self.begin_round()
    }
}

/// Fails if the reply was cut short. None of its calls may then run.
fn check_whole(finish: &Finish) -> Result<(), Error> {
    let is_object = |json: &str| serde_json::from_str::<serde_json::Map<_, _>>(json).is_ok();
    let is_torn = |part: &Part| matches!(part, Part::ToolCall(call) if !is_object(&call.arguments));
    if finish.reason != StopReason::ToolCalls {
        return finish.check();
    }
    let why = "a call's arguments are not a JSON object";
    Code::ReplyComplete.require(!finish.parts.iter().any(is_torn), why)
}

//! Carries out the effects of the agent's loop. Chat, subagents and goals all use this one driver.

use std::collections::VecDeque;

use cas_agent::{
    compaction::CompactionLimits,
    conversation::Conversation,
    machine::{Agent, Effect, Input, News},
};
use cas_api::{Author, Autonomy, Code, Error, Outcome, RequestId, Role, SessionId, Update};
use cas_os::paths::with_slashes;
use cas_ports::{BYTES_PER_TOKEN, ModelRequest, ToolCall, Verdict, history::Entry};
use cas_router::plan::Task;
use cas_session::queue::QueuedMessage;
use cas_store::Read;
use cas_text::credentials::mask;
use serde_json::json;

use crate::{
    agent::{
        calls::Ran, context::ToolContext, edit_file::Editor, revisions::revisions, small_model,
    },
    hooks::{
        event::{About, Event},
        message::{start_context, steer_words},
        request::{Purpose, append_context, steer_request},
        steer::steer,
    },
    journal::Journal,
    model::{
        attach::decoded,
        choice::{announce_model, find_model, model_of_task},
        compact,
        compact::{Summarised, await_summary, begin_summary, ready_summary},
        providers::InUse,
        stream::{Reply, check_vision, stream, window},
    },
    turn::Turn,
};

const NO_VISION: &str = "\n[The result has images, which this model cannot see.]";
const MIN_RESULT_BYTES: usize = 1000;

pub struct Driver<'t> {
    turn: &'t Turn,
    pub agent: Agent,
    pub context: ToolContext,
    pub in_use: InUse,
    /// The model's last reply, until the loop says how to show it.
    reply: Reply,
    /// The queued messages that the agent has read. Each is answered once it has been stored.
    steering: VecDeque<QueuedMessage>,
    is_unsaved: bool,
    /// What hooks want the model to have been told once, until it is in the conversation.
    instructions: Vec<String>,
    /// The deferred tools whose definitions the conversation has.
    loaded_tools: Vec<String>,
    /// The tokens of the requests so far, estimated where the provider gives none.
    pub spent: u64,
    /// What the agent is to do now: the message that has started it, and any that have steered it.
    task: String,
    /// The tool of the latest call, if that call has failed.
    pub failed_tool: Option<String>,
}

/// Has the hooks write the system prompt, which starts as `system`. Their context joins the message's.
async fn system_prompt(
    turn: &Turn,
    context: &ToolContext,
    task: &Task,
    system: String,
) -> Result<String, Error> {
    let fields = || {
        let tabs = task.about.iter().filter(|tab| tab.file.is_none()).map(|tab| &tab.title);
        json!({
            "task": task.words,
            "system": system,
            "project": with_slashes(&context.project.root),
            "os": std::env::consts::OS,
            "autonomy": context.autonomy,
            "attended": turn.prompt.attended,
            "small_model": context.has_small_model,
            "tabs": Vec::from_iter(tabs),
            "tools": Vec::from_iter(context.tools.0.keys()),
        })
    };
    // Each hook sees the level that the turn began with, so that each one's wish is kept apart.
    let only_lowers = |fields: &mut Verdict| {
        let level = fields.insert("autonomy".into(), json!(context.autonomy)).unwrap_or_default();
        match level.as_str().unwrap_or_default().parse::<Autonomy>()? > context.autonomy {
            true => Err("`autonomy` can only be lowered".to_owned()),
            false => Ok(()),
        }
    };
    let steered = steer(turn, Event::AgentStart, About::Session, fields, &only_lowers).await;
    turn.check_cancelled()?;
    // A subagent shares the turn's autonomy, so a hook can lower that only for the turn.
    let wishes =
        steered.changes.iter().filter(|it| it.field == "autonomy" && turn.subagent.is_none());
    let levels = wishes.filter_map(|it| Some((it.plugin.clone(), it.excerpt.parse().ok()?)));
    context.totals.lock().lowered.extend(levels);
    let system = steered.rewritten_text("system").map_or(system, |text| mask(&text).into_owned());
    turn.record.lock().exchange.context.extend(steered.context);
    turn.hook_changes.lock().extend(steered.changes);
    Ok(system)
}

impl<'t> Driver<'t> {
    /// Chooses the model, loads the tools, has the hooks extend `system`, and resumes the conversation.
    pub async fn new(turn: &'t Turn, task: &Task, system: String) -> Result<Self, Error> {
        let Turn { services, session, request, .. } = turn;
        let in_use = InUse::of(turn)?;
        let (provider, model) =
            (in_use.provider.clone(), model_of_task(turn, &in_use.source).await?);
        let mut context = ToolContext::shared(turn)?;
        context.author = Author::Model(model.clone());
        context.has_small_model = small_model::is_small(turn, &*provider, &model).await;
        context.load_tools(turn).await?;
        // Nearly every task calls the first plugin's tools. The others load when they are called.
        if let Some(toolbox) = services.catalog.toolboxes().await?.into_iter().next() {
            tokio::spawn(async move { toolbox.prepare().await });
        }
        let instructions = start_context(turn).await?;
        let system = system_prompt(turn, &context, task, system).await?;

        let mut conversation = Conversation::new(model, system);
        let loaded_tools = turn.memory.loaded_tools.lock().clone();
        conversation.tools = context.definitions(services, &loaded_tools);
        let apart = Some(*request).filter(|_| !turn.prompt.history);
        let loading = session.read(move |read, own| load(conversation, read, &own.id, apart));
        let (mut conversation, journal) = loading.await?;
        let images = decoded(&turn.record.lock().images);
        if !images.is_empty() {
            turn.until_cancelled(check_vision(&*provider, &conversation.model)).await?;
            conversation.images.insert(*request, images);
        }
        let has_images = conversation.result_images().next().is_some();
        if has_images && check_vision(&*provider, &conversation.model).await.is_err() {
            conversation.result_images().for_each(Vec::clear);
        }
        turn.record.lock().journal = journal;
        let max_rounds = turn
            .terms
            .iter()
            .filter_map(|it| it.max_rounds)
            .fold(services.settings.max_rounds, usize::min);
        let agent = Agent::new(conversation, *request, services.phrases.clone(), max_rounds);
        let (reply, steering, is_unsaved, spent, failed_tool) = Default::default();
        Ok(Self {
            turn,
            agent,
            context,
            in_use,
            reply,
            steering,
            is_unsaved,
            instructions,
            loaded_tools,
            spent,
            task: String::new(),
            failed_tool,
        })
    }

    /// Runs the loop until the model makes no more calls, and returns its last reply.
    pub async fn run(&mut self, preamble: String, words: String) -> Result<String, Error> {
        let instructions = std::mem::take(&mut self.instructions);
        self.add_steps(instructions);
        self.task.clone_from(if words.is_empty() { &preamble } else { &words });
        let mut effects = VecDeque::from(self.agent.step(Input::Start { lead: preamble, words }));
        while let Some(effect) = effects.pop_front() {
            if let Effect::Finish(result) = effect {
                return result;
            } else if let Some(input) = self.perform(effect).await? {
                effects.extend(self.agent.step(input));
            }
        }
        Err(Error::failed(Code::Bug, "the agent's loop stopped without a result"))
    }

    /// Adds to the conversation what hooks have changed, and those of their `leads` that it lacks.
    pub fn add_steps(&mut self, leads: Vec<String>) {
        let (turn, changes) = (self.turn, std::mem::take(&mut *self.turn.hook_changes.lock()));
        for effect in self.agent.add(changes, leads) {
            if let Effect::Store(entry) = effect {
                turn.record.lock().journal.push(turn.request, entry);
            }
        }
    }

    async fn perform(&mut self, effect: Effect) -> Result<Option<Input>, Error> {
        let (turn, model) = (self.turn, self.agent.conversation.model.clone());
        match effect {
            Effect::Store(entry) => turn.record.lock().journal.push(turn.request, entry),
            Effect::Flush => {
                turn.record.flush().await;
                self.steering.drain(..).for_each(|message| message.reply.end(Ok(Outcome::Nothing)));
            }
            Effect::Notice(text) => turn.notice(text),
            Effect::ShowReply { is_whole: false } => {
                self.reply.add_partial(&mut turn.record.lock())
            }
            Effect::ShowReply { is_whole: true } => {
                // Only a model that has accepted the images gets them again.
                turn.record.lock().images.model = Some(model);
                turn.record.add(Role::Reasoning, &self.reply.reasoning);
                turn.record.add(Role::Assistant, &self.reply.text);
            }
            Effect::Summarise { input, limits, tokens } => {
                begin_summary(turn, Summarised::Agent, input, &limits, tokens)
            }
            Effect::Prepare { bytes } => return self.prepare(bytes).await.map(Some),
            Effect::AwaitSummary => {
                return Ok(Some(Input::Summarised(await_summary(turn, Summarised::Agent).await?)));
            }
            Effect::Ask(request) => return self.ask(request).await.map(Some),
            Effect::FindModel(error) => {
                let model =
                    find_model(turn, &self.in_use.source, None, Some((model, error))).await?;
                self.context.author = Author::Model(model.clone());
                return Ok(Some(Input::FoundModel(model)));
            }
            Effect::RunCalls(calls) => return self.run_calls(&calls).await.map(Some),
            Effect::Gather => return Ok(Some(Input::Gathered(self.gather().await?))),
            Effect::Finish(_) => {}
        }
        Ok(None)
    }

    async fn limits(&self, bytes: usize) -> Result<CompactionLimits, Error> {
        let (turn, provider, model) =
            (self.turn, &*self.in_use.provider, &self.agent.conversation.model);
        let window = turn.until_cancelled(async { Ok(window(turn, provider, model, bytes).await) });
        Ok(compact::limits(turn, provider, window.await?, None))
    }

    async fn prepare(&mut self, bytes: usize) -> Result<Input, Error> {
        if std::mem::take(&mut self.is_unsaved) {
            self.turn.record.save(|_| {});
        }
        self.context.goal.iter().try_for_each(|goal| goal.require_tokens())?;
        if let Some(subagent) = &self.turn.subagent {
            let why = format_args!("the subagent has used up its {} tokens", subagent.max_tokens);
            Code::Budget
                .require(self.spent + (self.agent.tokens() as u64) < subagent.max_tokens, why)?;
        }
        announce_model(&self.turn.events, &*self.in_use.provider, &self.agent.conversation.model);
        let limits = self.limits(bytes).await?;
        let summary = ready_summary(self.turn, Summarised::Agent);
        Ok(Input::Prepared { limits, summary, stored: self.turn.record.lock().journal.numbers() })
    }

    async fn ask(&mut self, mut request: ModelRequest) -> Result<Input, Error> {
        let (turn, all_tools) = (self.turn, request.tools.len());
        self.context.reads.lock().keep_within(self.agent.conversation.horizon());
        self.reply = Reply::default();
        let steered = steer_request(turn, Purpose::Agent, &mut request).await;
        let mut context = steered.as_ref().cloned().unwrap_or_default();
        context.retain(|text| !self.agent.conversation.has_lead(text));
        append_context(&mut request, context.clone());
        self.add_steps(context);
        steered?;
        let names = || request.tools.iter().map(|tool| tool.name.clone()).collect();
        self.context.offered = (request.tools.len() < all_tools).then(names);
        let result =
            stream(turn, &*self.in_use.provider, Purpose::Agent, request, &mut self.reply).await;
        let result = match result {
            Err(error) if self.reply.text.is_empty() => {
                match self.in_use.fail_over(turn, None, error).await {
                    Ok(model) => {
                        self.context.author = Author::Model(model.clone());
                        return Ok(Input::FoundModel(model));
                    }
                    Err(error) => Err(error),
                }
            }
            result => result,
        };
        let text = self.reply.text.clone();
        let is_metered = self.context.goal.is_some() || turn.subagent.is_some();
        if is_metered && (result.is_ok() || !text.is_empty()) {
            let counted = result.as_ref().ok().and_then(|it| it.usage).filter(|it| it.input > 0);
            let estimate = || (self.agent.tokens() + text.len() / BYTES_PER_TOKEN) as u64;
            let tokens =
                counted.map_or_else(estimate, |it| u64::from(it.input) + u64::from(it.output));
            self.spent += tokens;
            if let Some(goal) = &self.context.goal {
                goal.spend(tokens).await?;
            }
        }
        Ok(Input::Replied { text, result, has_steering: turn.queue.has_steering(&turn.session) })
    }

    async fn run_calls(&mut self, calls: &[ToolCall]) -> Result<Input, Error> {
        let (turn, share) = (self.turn, self.limits(usize::MAX).await?.window_bytes / 6);
        self.context.result_bytes =
            turn.services.settings.output_bytes.min(share).max(MIN_RESULT_BYTES);
        let (context, conversation) = (&self.context, &self.agent.conversation);
        let mut editor =
            Editor::new(turn, context, &*self.in_use.provider, conversation, &self.task);
        let Ran { mut results, instructions } = editor.run_calls(calls).await;
        self.spent += editor.spent;
        self.instructions.extend(instructions);
        let last = calls.iter().zip(&results).next_back();
        self.failed_tool =
            last.filter(|(_, result)| result.is_error).map(|(call, _)| call.name.clone());
        let has_images = results.iter().any(|result| !result.images.is_empty());
        if has_images
            && check_vision(&*self.in_use.provider, &self.agent.conversation.model).await.is_err()
        {
            for result in results.iter_mut().filter(|result| !result.images.is_empty()) {
                result.images.clear();
                result.content += NO_VISION;
            }
        }
        Ok(Input::Results(results))
    }

    async fn gather(&mut self) -> Result<News, Error> {
        let (turn, instructions) = (self.turn, std::mem::take(&mut self.instructions));
        let mut news = News { instructions, ..News::default() };
        self.context.reads.lock().deliver();
        turn.check_cancelled()?;
        let have_servers_changed =
            turn.subagent.is_none() && turn.session.servers.follow_changes().await;
        if have_servers_changed {
            self.context.load_tools(turn).await?;
        }
        let loaded = turn.memory.loaded_tools.lock().clone();
        if have_servers_changed || loaded != self.loaded_tools {
            news.tools = Some(self.context.definitions(&turn.services, &loaded));
            self.loaded_tools = loaded;
        }
        if turn.subagent.is_some() {
            return Ok(news);
        }
        news.revisions = revisions(turn).await?;
        self.is_unsaved = true;
        let mut taken = turn.queue.take_steering(&turn.session);
        while let Some(message) = taken.pop_front() {
            let judged = steer_words(turn, message.prompt.text.clone()).await;
            if turn.cancel.is_cancelled() {
                taken.push_front(message);
                turn.queue.put_back(taken);
                break;
            }
            turn.record.lock().steering.push(message.id);
            let (words, context) = match judged {
                Ok(steered) => steered,
                Err(denial) => {
                    // The model is never given the chat's notices.
                    turn.record.add(Role::Notice, format!("Not sent: {}", message.prompt.text));
                    turn.notice(format!("A message was not given to the agent: {denial}"));
                    message.reply.end(Err(denial));
                    continue;
                }
            };
            turn.record.add(Role::User, &words);
            turn.events.send(Update::Steered { text: words.clone() });
            news.instructions.extend(context);
            self.task.extend(["\n", &words]);
            news.steering.push(words);
            self.steering.push_back(message);
        }
        Ok(news)
    }
}

/// Loads the session's conversation, and returns it with the journal that continues it. A request that
/// stands `apart` sees none of it, but its steps still follow the last one.
fn load(
    mut conversation: Conversation,
    read: &Read,
    session: &SessionId,
    apart: Option<RequestId>,
) -> Result<(Conversation, Journal), Error> {
    if apart.is_some() {
        let last = read.last_step(session)?;
        conversation.apart = last.and(apart);
        return Ok((conversation, Journal::after(last, Vec::new())));
    }
    let (summary, chain) = read.conversation(session)?;
    conversation.stored = chain.iter().map(|(number, _)| *number).collect();
    let through = summary.as_ref().map(|it| it.through);
    let journal = Journal::after(through, conversation.stored.clone());
    for (_, cas_store::agent::Step { request, entry, .. }) in chain {
        if let Entry::Said { .. } = entry {
            let images = read.images(session, request)?;
            let images = images.filter(|it| it.model.as_ref() == Some(&conversation.model));
            conversation.images.extend(images.map(|images| (request, decoded(&images))));
        }
        conversation.steps.push((request, entry));
    }
    conversation.summary = summary;
    Ok((conversation, journal))
}

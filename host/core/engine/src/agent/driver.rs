//! Carries out the effects of the agent's loop. Chat, plans and goals all use this one driver.

use std::{collections::VecDeque, path::Path, sync::Arc};

use cas_agent::{
    compaction::CompactionLimits,
    conversation::Conversation,
    machine::{Agent, Effect, Input, News},
};
use cas_api::{Author, Code, Error, Outcome, RequestId, Role, SessionId, Update};
use cas_ports::{BYTES_PER_TOKEN, Provider, ToolCall, history::Entry};
use cas_session::{blocking::blocking, queue::QueuedMessage};
use cas_store::Read;

use crate::{
    agent::{
        calls::run_calls, context::ToolContext, goal_permissions::GoalPermissions, instructions,
        revisions::revisions,
    },
    journal::Journal,
    model::{
        attach::decoded,
        choice::{announce_model, find_model, model_for},
        compact,
        compact::{Summarised, await_summary, begin_summary, ready_summary},
        stream::{Reply, check_vision, report_usage, stream, window},
    },
    turn::Turn,
};

const MIN_RESULT_BYTES: usize = 1000;

pub struct Driver<'t> {
    turn: &'t Turn,
    pub agent: Agent,
    pub context: ToolContext,
    provider: Arc<dyn Provider>,
    /// The model's last reply, until the loop says how to show it.
    reply: Reply,
    /// The queued messages that the agent has read. Each is answered once it has been stored.
    steering: VecDeque<QueuedMessage>,
    is_unsaved: bool,
}

impl<'t> Driver<'t> {
    /// Chooses the model, loads the tools and the instructions, and resumes the conversation.
    pub async fn new(turn: &'t Turn, goal: Option<Arc<GoalPermissions>>) -> Result<Self, Error> {
        let Turn { services, session, request, .. } = turn;
        let provider = services.provider.clone()?;
        let model = model_for(turn, &*provider, None).await?;
        let context = ToolContext::new(turn, Author::Model(model.clone()), goal).await?;
        for toolbox in services.toolboxes.clone() {
            tokio::spawn(async move { toolbox.prepare().await });
        }
        let (env, project, phrases) =
            (session.env.clone(), context.project.clone(), services.phrases.clone());
        let system = move || Ok(instructions::system(&*env.disk, &project.root, &phrases.prompts));
        let (system, notices) = blocking(system).await?;
        notices.into_iter().for_each(|text| turn.notice(text));

        let mut conversation = Conversation::new(model, system);
        conversation.tools = context.definitions(services);
        let apart = Some(*request).filter(|_| !turn.prompt.history);
        let loading = session.read(move |read, own| load(conversation, read, &own.id, apart));
        let (mut conversation, journal) = loading.await?;
        let images = decoded(&turn.record.lock().images);
        if !images.is_empty() {
            turn.until_cancelled(check_vision(&*provider, &conversation.model)).await?;
            conversation.images.insert(*request, images);
        }
        turn.record.lock().journal = journal;
        let max_rounds = services.settings.max_rounds;
        let agent = Agent::new(conversation, *request, services.phrases.clone(), max_rounds);
        let (reply, steering, is_unsaved) = Default::default();
        Ok(Self { turn, agent, context, provider, reply, steering, is_unsaved })
    }

    /// Runs the loop until the model makes no more calls, and returns its last reply.
    pub async fn run(&mut self, preamble: String, words: String) -> Result<String, Error> {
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
                begin_summary(turn, Summarised::Agent, input, &model, &limits, tokens)
            }
            Effect::Prepare { bytes } => return self.prepare(bytes).await.map(Some),
            Effect::AwaitSummary => {
                return Ok(Some(Input::Summarised(await_summary(turn, Summarised::Agent).await?)));
            }
            Effect::Ask(request) => return self.ask(request).await.map(Some),
            Effect::FindModel(error) => {
                let model = find_model(turn, &*self.provider, None, Some((model, error))).await?;
                self.context.author = Author::Model(model.clone());
                return Ok(Some(Input::FoundModel(model)));
            }
            Effect::RunCalls(calls) => {
                let share = self.limits(usize::MAX).await?.window_bytes / 6;
                self.context.result_bytes =
                    turn.services.settings.output_bytes.min(share).max(MIN_RESULT_BYTES);
                return Ok(Some(Input::Results(run_calls(turn, &self.context, &calls).await)));
            }
            Effect::Gather(calls) => return Ok(Some(Input::Gathered(self.gather(&calls).await?))),
            Effect::Finish(_) => {}
        }
        Ok(None)
    }

    async fn limits(&self, bytes: usize) -> Result<CompactionLimits, Error> {
        let (turn, provider, model) = (self.turn, &*self.provider, &self.agent.conversation.model);
        let window = turn.until_cancelled(async { Ok(window(turn, provider, model, bytes).await) });
        Ok(compact::limits(turn, provider, window.await?, None))
    }

    async fn prepare(&mut self, bytes: usize) -> Result<Input, Error> {
        if std::mem::take(&mut self.is_unsaved) {
            self.turn.record.save(|_| {});
        }
        self.context.goal.iter().try_for_each(|goal| goal.require_tokens())?;
        announce_model(&self.turn.events, &*self.provider, &self.agent.conversation.model);
        let limits = self.limits(bytes).await?;
        let summary = ready_summary(self.turn, Summarised::Agent);
        Ok(Input::Prepared { limits, summary, stored: self.turn.record.lock().journal.numbers() })
    }

    async fn ask(&mut self, request: cas_ports::ModelRequest) -> Result<Input, Error> {
        let (turn, provider, model) = (self.turn, &*self.provider, request.model.clone());
        self.context.reads.lock().keep_within(self.agent.conversation.horizon());
        self.reply = Reply::default();
        let result = stream(turn, provider, request, &mut self.reply).await;
        result.iter().for_each(|finish| report_usage(turn, provider, finish, &model));
        let text = self.reply.text.clone();
        let has_spent = result.is_ok() || !text.is_empty();
        if let Some(goal) = self.context.goal.as_ref().filter(|_| has_spent) {
            let counted = result.as_ref().ok().and_then(|it| it.usage).filter(|it| it.input > 0);
            let estimate = || (self.agent.tokens() + text.len() / BYTES_PER_TOKEN) as u64;
            let counted = counted.map(|it| u64::from(it.input) + u64::from(it.output));
            goal.spend(counted.unwrap_or_else(estimate)).await?;
        }
        Ok(Input::Replied { text, result, has_steering: turn.queue.has_steering(&turn.session) })
    }

    async fn gather(&mut self, calls: &[ToolCall]) -> Result<News, Error> {
        let (turn, mut news) = (self.turn, News::default());
        self.context.reads.lock().deliver();
        turn.check_cancelled()?;
        let path = |call| self.context.footprint(&turn.services, call).path().map(Path::to_owned);
        let paths = Vec::from_iter(calls.iter().filter_map(path));
        let (disk, prompts) = (&*turn.session.env.disk, &turn.services.phrases.prompts);
        for found in instructions::nested(disk, &self.context.project.root, &paths, prompts) {
            match found {
                Ok(preamble) => news.instructions.push(preamble),
                Err(why) if !turn.record.has_message(&why) => turn.notice(why),
                Err(_) => {}
            }
        }
        if turn.session.servers.follow_changes().await {
            self.context.load_tools(turn).await?;
            news.tools = Some(self.context.definitions(&turn.services));
        }
        news.revisions = revisions(turn).await?;
        (self.steering, self.is_unsaved) = (turn.queue.take_steering(&turn.session), true);
        for QueuedMessage { id, prompt, .. } in &self.steering {
            turn.record.add(Role::User, &prompt.text);
            turn.record.lock().steering.push(*id);
            turn.events.send(Update::Steered { text: prompt.text.clone() });
            news.steering.push(prompt.text.clone());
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
    let numbers = chain.iter().map(|(number, _)| *number).collect();
    let journal = Journal::after(summary.as_ref().map(|it| it.through), numbers);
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

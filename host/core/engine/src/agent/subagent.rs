//! Runs a subagent, for a plugin or for the user's agent. It has a conversation of its own, which is not
//! stored, and shares the turn's autonomy, approvals and undo.

use std::sync::Arc;

use cas_api::{Code, Error, Progress, Prompt, Role, Update, plugin_label};
use cas_ports::{Handoff, SubagentJob, SubagentReport, TaskTerms};
use cas_router::plan::Task;
use serde_json::json;

use crate::{
    agent::{context::ToolContext, driver::Driver},
    hooks::{
        event::{About, Event},
        message::steer_words,
        turn_end::outcome_fields,
        watch::watch,
    },
    memory::Memory,
    model::prompt::after_context,
    plugins::subagents::Listed,
    trace::OpenSpan,
    turn::{OpenSession, Subagent, Turn},
};

/// Runs a plugin's own subagent, which has no more rights than the plugin.
pub async fn run_for_plugin(
    parent: &Turn,
    plugin: &str,
    job: SubagentJob,
) -> Result<SubagentReport, Error> {
    let SubagentJob { prompt, system, tools, max_tokens, caller } = job;
    let terms =
        TaskTerms { model: None, tools: Some(tools), without: Vec::new(), max_rounds: None };
    let own =
        Subagent { plugin: plugin.into(), name: plugin.into(), rights: Some(caller), max_tokens };
    run(parent, (own, vec![terms]), prompt, system).await
}

/// Runs a subagent of the user's agent, which has no tool that the agent lacks.
pub async fn delegate(parent: &Turn, plugin: &str, task: Handoff) -> Result<String, Error> {
    let Handoff { prompt, subagent, system, terms, max_tokens } = task;
    let name = subagent.unwrap_or_else(|| plugin_label(plugin).into());
    let own = Subagent { plugin: plugin.into(), name, rights: None, max_tokens };
    run(parent, (own, [parent.terms.clone(), vec![terms]].concat()), prompt, system).await?.text
}

async fn run(
    parent: &Turn,
    (mut own, terms): (Subagent, Vec<TaskTerms>),
    prompt: String,
    system: String,
) -> Result<SubagentReport, Error> {
    Code::Limit.require(parent.subagent.is_none(), "a subagent cannot start another")?;
    let listed =
        parent.plugins.subagents.add(plugin_label(&own.name), &prompt, parent.cancel.child_token());
    let name = own.name.clone();
    if own.rights.is_none() {
        own.name = format!("{name} (subagent {})", listed.number);
    }
    let turn = Turn { terms, ..own_turn(parent, own, &listed)? };
    let label = format!("subagent {}: {}", listed.number, plugin_label(&name));
    parent.events.send(Update::Progress(Progress::waiting(&label, false)));
    let started = || json!({ "name": name, "prompt": prompt });
    watch(&turn, Event::SubagentStart, About::Session, started).await;
    let mut tokens = 0;
    let mut text = OpenSpan::start(&turn)
        .of_agent(&name, Box::pin(work(&turn, prompt, system, &mut tokens)))
        .await;
    let usage = *turn.usage.lock();
    let ended = || {
        let mut fields = outcome_fields(text.as_deref(), usage);
        fields["name"] = name.into();
        fields
    };
    watch(&turn, Event::SubagentEnd, About::Session, ended).await;
    parent.events.send(Update::Progress(Progress::waiting(label, true)));
    if text.is_err() && turn.cancel.is_cancelled() && !parent.cancel.is_cancelled() {
        text = Err(Error::failed(Code::Interrupted, "The user has stopped this subagent."));
    }

    let messages = std::mem::take(&mut turn.record.lock().exchange.messages).into_iter();
    let shown = messages
        .filter(|it| !matches!(it.role, Role::Assistant | Role::Reasoning | Role::Unfinished));
    parent.record.lock().exchange.messages.extend(shown);
    parent.usage.lock().add(usage);
    Ok(SubagentReport { text, tokens })
}

fn own_turn(parent: &Turn, own: Subagent, listed: &Listed) -> Result<Turn, Error> {
    let memory = Arc::new(Memory { windows: parent.memory.windows.clone(), ..Memory::default() });
    let (reads, plugin) = (memory.reads.clone(), Some(own.name.clone()));
    let work = ToolContext { reads, plugin, ..ToolContext::shared(parent)? };
    let open = OpenSession { memory, queue: Arc::default(), ..parent.open_session() };
    let Prompt { attended, autonomy, .. } = parent.prompt;
    // The user sees what it does. What it says is for whoever has started it.
    let events = match parent.is_unprompted {
        true => parent.events.clone(),
        false => parent
            .events
            .only(|it| matches!(it, Update::Call(_) | Update::Diff(_) | Update::Notice { .. })),
    };
    let (prompt, services) =
        (Prompt { attended, autonomy, ..Prompt::default() }, parent.services.clone());
    let turn = Turn::new(parent.request, prompt, services, open, events, listed.cancel.clone());
    Ok(Turn {
        record: turn.record.unstored(),
        goal: parent.goal.clone(),
        subagent: Some(own),
        discovered: parent.discovered.clone(),
        project_work: Some(work).into(),
        usd: parent.usd.clone(),
        question_lock: parent.question_lock.clone(),
        ..turn
    })
}

async fn work(
    turn: &Turn,
    prompt: String,
    system: String,
    tokens: &mut u64,
) -> Result<String, Error> {
    let (words, context) =
        steer_words(turn, cas_text::credentials::mask(&prompt).into_owned()).await?;
    turn.record.lock().exchange.context = context;
    let task = Task { words, about: Vec::new() };
    let mut driver = Driver::new(turn, &task, system).await?;
    let lead = after_context(&turn.record.lock().exchange.context, String::new());
    let text = driver.run(lead.trim_end().to_owned(), task.words).await;
    *tokens = driver.spent;
    text
}

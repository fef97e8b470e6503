//! Runs an agent for a plugin. It has a conversation of its own, which is not stored, and shares the
//! turn's autonomy, approvals and undo.

use std::sync::Arc;

use cas_api::{Code, Error, Prompt, Role, Update};
use cas_ports::{SubagentJob, SubagentReport};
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
    turn::{OpenSession, Subagent, Turn},
};

pub async fn run(parent: &Turn, plugin: &str, job: SubagentJob) -> Result<SubagentReport, Error> {
    Code::Limit.require(parent.subagent.is_none(), "a subagent cannot start another")?;
    let SubagentJob { prompt, system, tools, max_tokens, caller } = job;
    let terms = Subagent { plugin: plugin.into(), rights: caller, tools, max_tokens };
    let turn = own_turn(parent, terms)?;
    watch(&turn, Event::SubagentStart, About::Session, || json!({ "prompt": prompt })).await;
    let mut tokens = 0;
    let text = work(&turn, prompt, system, &mut tokens).await;
    let usage = *turn.usage.lock();
    watch(&turn, Event::SubagentEnd, About::Session, || outcome_fields(text.as_deref(), usage))
        .await;

    let messages = std::mem::take(&mut turn.record.lock().exchange.messages).into_iter();
    let shown = messages
        .filter(|it| !matches!(it.role, Role::Assistant | Role::Reasoning | Role::Unfinished));
    parent.record.lock().exchange.messages.extend(shown);
    let total = &mut *parent.usage.lock();
    total.input += usage.input;
    total.cached += usage.cached;
    total.output += usage.output;
    Ok(SubagentReport { text, tokens })
}

fn own_turn(parent: &Turn, terms: Subagent) -> Result<Turn, Error> {
    let memory = Arc::new(Memory { windows: parent.memory.windows.clone(), ..Memory::default() });
    let (reads, plugin) = (memory.reads.clone(), Some(terms.plugin.clone()));
    let work = ToolContext { reads, plugin, ..ToolContext::shared(parent)? };
    let open = OpenSession { memory, queue: Arc::default(), ..parent.open_session() };
    let Prompt { attended, autonomy, .. } = parent.prompt;
    // The user sees what it does. What it says is for the plugin.
    let events = match parent.is_unprompted {
        true => parent.events.clone(),
        false => parent
            .events
            .only(|it| matches!(it, Update::Call(_) | Update::Diff(_) | Update::Notice { .. })),
    };
    let (prompt, services) =
        (Prompt { attended, autonomy, ..Prompt::default() }, parent.services.clone());
    let turn = Turn::new(parent.request, prompt, services, open, events, parent.cancel.clone());
    Ok(Turn {
        record: turn.record.unstored(),
        goal: parent.goal.clone(),
        subagent: Some(terms),
        project_work: Some(work).into(),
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

//! The entry points that use the agent's tools: a task, `/tool`, and a goal's check.

use std::{sync::Arc, time::Duration};

use cas_agent::toolset::ToolEntry;
use cas_api::{Author, Autonomy, Code, Error, Outcome, Prompt, TurnUsage, plugin_label};
use cas_goals::CheckRun;
use cas_ports::{ToolCall, fill, history::CallResult};
use cas_router::plan::Task;
use cas_session::{queue::Listener, session::Session};
use cas_tabs::transaction::Transaction;
use cas_text::{credentials::mask, fenced};
use serde_json::json;

use crate::{
    agent::{
        calls::run_calls,
        context::ToolContext,
        driver::Driver,
        named_files, review,
        revisions::{revisions, unsaved_tabs},
    },
    hooks::turn_end::continuation,
    model::{
        disclose::{disclose_attachment, disclose_passage},
        output::{self, Judged},
        prompt::after_context,
    },
    plugins::advise::advise,
    turn::Turn,
};

/// Has the agent work on a task, for the user or for a goal, and ends the turn.
pub async fn run_task(turn: &Turn, task: Task) -> Result<Outcome, Error> {
    turn.record.lock().exchange.is_by_agent = true;
    let is_apart = !turn.prompt.history || turn.prompt.autonomy.is_some();
    let _listening =
        turn.queue.listen(if is_apart { Listener::Apart } else { Listener::Conversation });
    let mut driver = Driver::new(turn, &task, String::new()).await?;
    if turn.goal.is_none() {
        enter_agent_mode(&turn.prompt, &turn.session).await?;
    }
    let mut preamble = preamble(turn, &task, driver.context.autonomy).await?;
    let files = match turn.goal {
        None => named_files::read(turn, &driver, &task.words).await,
        Some(_) => String::new(),
    };
    if !files.is_empty() {
        preamble = format!("{files}\n\n{preamble}").trim_end().to_owned();
    }
    advise(turn, &mut preamble, "agent", None, &task.words).await;
    let preamble =
        after_context(&turn.record.lock().exchange.context, preamble).trim_end().to_owned();
    let text = run_to_the_end(turn, &mut driver, preamble, task.words).await;
    let changed = driver.context.changed_files();
    let usage = TurnUsage { rounds: driver.agent.usage.rounds, ..*turn.usage.lock() };
    let unapproved = driver.context.totals.lock().unapproved;
    let failed_tool = driver.failed_tool.take();
    match text {
        Ok(text) => {
            turn.answer(Outcome::Agent { text, usage, changed, unapproved, failed_tool }).await
        }
        Err(error) if changed.total > 0 => Err(error.hint(format!("The agent has {changed}"))),
        Err(error) => Err(error),
    }
}

/// Runs the agent until it has finished and no hook has it go on. Returns its last reply.
async fn run_to_the_end(
    turn: &Turn,
    driver: &mut Driver<'_>,
    preamble: String,
    words: String,
) -> Result<String, Error> {
    let (mut text, mut count) = (driver.run(preamble, words).await?, 0);
    while let Some((plugin, message)) = continuation(turn, &text, count).await? {
        // Only the plugin that has lowered the autonomy can lift that again.
        driver.context.totals.lock().lowered.remove(&plugin);
        turn.notice(format!("{} has the agent go on.", plugin_label(&plugin)));
        (text, count) = (driver.run(mask(&message).into_owned(), String::new()).await?, count + 1);
    }
    driver.add_steps(Vec::new());
    let mut retries = 0;
    loop {
        match output::judge(turn, text, retries)? {
            Judged::Fits(text) => return Ok(text),
            Judged::Again(why) => {
                (text, retries) = (driver.run(why, String::new()).await?, retries + 1)
            }
        }
    }
}

/// Puts the session into agent mode, since the message after a task is most likely about it.
async fn enter_agent_mode(prompt: &Prompt, session: &Session) -> Result<(), Error> {
    let (named, continues) = (prompt.autonomy, prompt.history);
    let last = move |own: &cas_store::Session| named.or(own.last_autonomy.filter(|_| continues));
    if session.read_now(|_, own| Ok(own.agent && own.last_autonomy == last(own)))? {
        return Ok(());
    }
    let follow = move |tx: &mut Transaction| {
        (tx.session.agent, tx.session.last_autonomy) = (true, last(&tx.session));
        Ok(())
    };
    session.write(follow).await
}

/// Returns the context for the user's words. In the system prompt it would spoil the cached prefix.
async fn preamble(turn: &Turn, task: &Task, autonomy: Autonomy) -> Result<String, Error> {
    let (attachment, passage) = (disclose_attachment(turn), disclose_passage(turn).await?);
    let prompts = &turn.services.phrases.prompts;
    let chat = match turn.prompt.history {
        true => turn.session.read(review::chat_since_agent).await?,
        false => String::new(),
    };
    let name = |tab: &cas_store::Tab| {
        tab.file.as_ref().map_or(format!("\"{}\"", tab.title), |it| it.path.display().to_string())
    };
    let names = task.about.iter().map(name).collect::<Vec<_>>().join(", ");
    let quoted = |text: &str| if text.is_empty() { String::new() } else { fenced(text, "") };
    let pieces = [
        (&prompts.earlier_chat, quoted(&chat)),
        (&prompts.attachment, quoted(&attachment.unwrap_or_default())),
        (&prompts.excerpt, quoted(&passage.unwrap_or_default())),
        (&prompts.named_tabs, names),
        (&prompts.unsaved_tabs, unsaved_tabs(turn)?),
    ];
    let pieces = pieces.iter().filter(|(_, text)| !text.is_empty());
    let pieces = pieces.map(|(template, text)| fill(template, &[("text", text)]));
    let mode = (autonomy == Autonomy::Suggest).then(|| prompts.only_suggest.clone());
    Ok(pieces
        .chain(revisions(turn).await?)
        .chain(mode)
        .chain(output::instructions(turn))
        .collect::<Vec<_>>()
        .join("\n\n"))
}

/// Implements `/tool`, which calls a tool as the model would. With no name, it lists the tools.
pub async fn call_tool(turn: &Turn, name: String, arguments: String) -> Result<Outcome, Error> {
    let context = ToolContext::with_tools(turn, Author::User).await?;
    if name.is_empty() {
        let line = |(name, it): (&String, &ToolEntry)| {
            let summary = it.offered.tool.description.lines().next().unwrap_or_default();
            format!("{name} ({}): {summary}\n", it.toolbox.name())
        };
        let text = context.tools.0.iter().map(line).collect();
        return turn.answer(Outcome::Text { text }).await;
    }
    call_as_the_user(turn, &context, name, arguments).await
}

/// Implements `!COMMAND`. It runs as the agent's commands do, and typing it is its approval.
pub async fn run_typed_command(turn: &Turn, line: String) -> Result<Outcome, Error> {
    let (mut context, name) =
        (ToolContext::with_tools(turn, Author::User).await?, turn.services.shell.tool.clone());
    context.typed_command = Some(line.clone());
    let names =
        context.tools.0.get(&name).map(|it| it.offered.arguments.clone()).unwrap_or_default();
    let seconds = context.project.shell.longest_time.as_secs();
    let arguments = json!({ names.command: line, names.timeout: seconds }).to_string();
    call_as_the_user(turn, &context, name, arguments).await
}

async fn call_as_the_user(
    turn: &Turn,
    context: &ToolContext,
    name: String,
    arguments: String,
) -> Result<Outcome, Error> {
    let arguments = if arguments.is_empty() { "{}".into() } else { arguments };
    let call = ToolCall { id: "call".into(), name, arguments, extras: Vec::new() };
    let CallResult { content: text, is_error, .. } =
        run_calls(turn, context, &[call]).await.results.remove(0);
    context.reads.lock().forget_what_was_shown();
    turn.check_cancelled()?;
    let refusal = context.totals.lock().refusal.take();
    match refusal {
        _ if !is_error => turn.answer(Outcome::Text { text }).await,
        Some(code) => Err(Error::refused(code, text)),
        None => Err(Error::failed(Code::Tool, text)),
    }
}

/// Runs a goal's verify or monitor command as the agent's commands run, and stores nothing.
pub async fn run_check(turn: &Turn, command: String, seconds: u64) -> Result<CheckRun, Error> {
    let (network, name) =
        (turn.goal.as_ref().is_some_and(|it| it.network), turn.services.shell.tool.clone());
    let mut context = ToolContext::with_tools(turn, Author::User).await?;
    // The configured limits are meant for the model's calls, and do not apply to a check.
    context.result_bytes = usize::MAX;
    Arc::make_mut(&mut Arc::make_mut(&mut context.project).shell).longest_time =
        Duration::from_secs(seconds);
    let names =
        context.tools.0.get(&name).map(|it| it.offered.arguments.clone()).unwrap_or_default();
    let arguments = json!({ names.command: command, names.timeout: seconds.min(u32::MAX.into()), names.network: network });
    let call =
        ToolCall { id: "check".into(), name, arguments: arguments.to_string(), extras: Vec::new() };
    let result = run_calls(turn, &context, &[call]).await.results.remove(0);
    turn.check_cancelled()?;
    Ok(CheckRun { command, has_passed: !result.is_error, output: result.content })
}

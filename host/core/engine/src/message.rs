//! Takes one message from routing to the transaction that stores its result.

use std::path::PathBuf;

use cas_api::{Author, Code, DraftId, Error, Outcome, Prompt, Role, Topic, Update};
use cas_ports::Image;
use cas_router::{
    plan::{Plan, RouteError, Task},
    route::Routed,
    slash::{help, is_never_retried, manages_plugins},
};
use cas_session::{mode, tab_files};
use cas_store::{Draft, Exchange, Images};
use cas_tabs::{contracts, revise};
use cas_text::credentials::mask;

use crate::{
    actions,
    agent::{
        approval, project_settings, recovery, review, server_contents, servers, task, turn_changes,
        undo,
    },
    conversation::{branches, rewind, window},
    goals::slash::goal_command,
    hooks::{
        self, discover,
        message::{steer_message, steer_words},
    },
    model::{attach, choice, prompt::Use, providers, spending},
    plugins::{
        command::{Ended, run_command},
        manage,
    },
    routing,
    turn::Turn,
    workbench::{chat, draft, run, search, share},
};

/// Handles a message from start to end. If it `has_waited`, it is first taken off the stored queue.
pub async fn handle(mut turn: Turn, has_waited: bool) -> Result<Outcome, Error> {
    if turn.session.is_watched() {
        turn.events.send(Update::Began { text: turn.prompt.text.clone() });
    }
    hooks::session::start(&turn).await;
    turn.plugins.note_message();
    let checked = check_sizes(&turn.prompt);
    if checked.is_ok() {
        turn.record.lock().exchange.attachment.clone_from(&turn.prompt.attachment);
        turn.record.add(Role::User, &turn.prompt.text);
    }
    turn.record.begin(has_waited).await.and(checked)?;
    let result = async {
        let plan = prepare(&mut turn).await?;
        carry_out(&mut turn, plan).await
    };
    let result = result.await;
    recovery::conclude(&turn, result).await
}

fn check_sizes(Prompt { text, attachment, passage, .. }: &Prompt) -> Result<(), Error> {
    contracts::check_size(text.len(), "the message")?;
    contracts::check_size(attachment.as_ref().map_or(0, String::len), "the attachment")?;
    contracts::check_size(passage.as_ref().map_or(0, |it| it.text.len()), "the selection")
}

/// Routes the message, and attaches the files that it names.
async fn prepare(turn: &mut Turn) -> Result<Plan, Error> {
    routing::apply_mode(&mut turn.prompt, &turn.session)?;
    // The answer has to be the reply, so the message must not be taken for a new tab or an edit.
    if turn.services.settings.output_schema.is_some()
        && !turn.prompt.agent
        && !turn.prompt.text.starts_with('/')
    {
        turn.prompt.text.insert_str(0, "/chat ");
    }
    recovery::recover_commands(turn).await;
    tab_files::settle_and_refresh(&turn.session).await;
    let (mut plan, named) = steered_plan(turn).await?;
    let mut files = attach::permitted(turn, named).await?;
    files.append(&mut turn.prompt.files);
    if plan.needs_model() {
        for (name, resource) in server_contents::mentioned_resources(turn).await? {
            turn.record.lock().images.all.extend(resource.images.iter().map(Image::encoded));
            attach::add_text(turn, &name, &resource.text)?;
            turn.notice(format!("attached {name}"));
        }
    }
    if let Plan::Retry = plan {
        // The stored exchange already holds the contents of the message's files.
        recall(turn).await?;
        plan = steered_plan(turn).await?.0;
    }
    attach::attach(turn, files).await?;
    let uses_tools = matches!(plan, Plan::Agent(_) | Plan::Tool { .. } | Plan::Shell(_));
    if uses_tools || plan.takes_words() || matches!(plan, Plan::Cost | Plan::Compact(_)) {
        project_settings::apply(turn, uses_tools).await?;
    }
    if plan.needs_model() {
        // Both will be needed, so prepare them now instead of after the advisors or the reply.
        turn.model_source().provider.iter().for_each(|provider| provider.warm_up());
        turn.session.warm_up();
    }
    Ok(plan)
}

async fn carry_out(turn: &mut Turn, plan: Plan) -> Result<Outcome, Error> {
    let Turn { services, session, .. } = &*turn;
    match plan {
        Plan::Chat { text, about } => chat::chat(turn, text, about).await,
        Plan::Rewrite(request) => chat::rewrite(turn, request).await,
        Plan::Create { request, outline, about } => {
            draft::create(turn, request, outline, about, Use::Context).await
        }
        Plan::Combine { request, outline, tabs } => {
            draft::create(turn, request, outline, tabs, Use::Material).await
        }
        Plan::Edit { request, tab, about } => draft::edit(turn, request, tab, about).await,
        Plan::EditFile { request, path, about } => {
            draft::edit_file(turn, request, path, about).await
        }
        Plan::Run(job) => run::run(turn, job).await,
        Plan::Act(action) => {
            let open = turn.open_session();
            turn.answer(actions::perform(Ok(services.clone()), &open, action).await?).await
        }
        Plan::Search(words) => {
            let text = session.read(move |read, _| search::search_text(read, &words)).await?;
            turn.answer(Outcome::Text { text }).await
        }
        Plan::Close(tab) => turn.finish(move |tx| tx.close(&tab.id)).await,
        Plan::Reopen(tab) => turn.finish(move |tx| tx.reopen(&tab.id)).await,
        Plan::Step(tab, step) => {
            let (_files_lock, env) = (session.files.lock().await, session.env.clone());
            turn.finish(move |tx| revise::step(tx, env.files(), &tab.id, step)).await
        }
        Plan::Rename(tab, title) => turn.finish(move |tx| tx.rename(&tab.id, &title)).await,
        Plan::Keep(draft) => turn.finish(move |tx| tx.keep_draft(draft)).await,
        Plan::Discard(draft) => discard(turn, draft).await,
        Plan::SetMode { agent, autonomy } => {
            let services = services.clone();
            turn.finish(move |tx| mode::set(tx, &services, agent, autonomy)).await
        }
        Plan::Model { kind, name } => choice::model_command(turn, kind, name).await,
        Plan::Pull(name) => choice::pull_command(turn, name).await,
        Plan::Command { listed, text, .. } if listed.is_prompt => {
            let words = server_contents::fetch_prompt(turn, &listed, &text).await?;
            hand_to_agent(turn, &text, &words).await
        }
        Plan::Command { listed, text, tabs, selected } => {
            match run_command(turn, listed, text.clone(), tabs, selected).await? {
                Ended::Turn(outcome) => Ok(outcome),
                Ended::Task(words, terms) => {
                    turn.terms.extend(terms);
                    hand_to_agent(turn, &text, &words).await
                }
            }
        }
        Plan::Manage(order) => manage::manage(turn, order).await,
        Plan::Install(tab) => manage::install(turn, tab).await,
        Plan::Agent(task) => task::run_task(turn, task).await,
        Plan::UndoTurn(step) => undo::undo_turn(turn, step).await,
        Plan::Rewind { turns, part } => rewind::rewind(turn, turns, part).await,
        Plan::Changes => turn_changes::show_changes(turn).await,
        Plan::Clear => rewind::clear(turn).await,
        Plan::Fork(turns) => branches::fork(turn, turns).await,
        Plan::Resume(name) => branches::resume(turn, name).await,
        Plan::Compact(instructions) => window::compact(turn, instructions).await,
        Plan::Context => window::show_context(turn).await,
        Plan::Provider(name) => providers::provider_command(turn, name).await,
        Plan::Effort(level) => providers::effort_command(turn, level).await,
        Plan::Cost => spending::cost_command(turn).await,
        Plan::Tool { name, arguments } => task::call_tool(turn, name, arguments).await,
        Plan::Steps(back) => review::review_steps(turn, back.unwrap_or(0)).await,
        Plan::Subagents(words) => {
            turn.answer(Outcome::Text { text: turn.plugins.subagents.command(&words)? }).await
        }
        Plan::Jobs(words) => {
            turn.answer(Outcome::Text { text: turn.plugins.jobs.command(&words).await? }).await
        }
        Plan::Shell(line) => task::run_typed_command(turn, line).await,
        Plan::Skills => turn.answer(Outcome::Text { text: discover::describe(turn).await }).await,
        Plan::Approvals(words) => approval::approvals(turn, words).await,
        Plan::Ingest(words) => servers::ingest(turn, &words).await,
        Plan::Reconnect(name) => servers::reconnect(turn, &name).await,
        Plan::Share(tab, time) => share::share(turn, tab, &time).await,
        Plan::Shares => share::list_shares(turn).await,
        Plan::Unshare(links) => share::unshare(turn, links).await,
        Plan::Goal(action) => goal_command(turn, action).await,
        Plan::Help => {
            turn.answer(Outcome::Text { text: help(&routing::every_command(turn, "").await?) })
                .await
        }
        Plan::Retry => Err(Error::usage(Code::Command, "there is no message to send again")),
    }
}

/// Gives the agent the task that a command has started. Its tabs and files are those that the user has
/// `typed` after the command's name, so a plugin cannot attach any.
async fn hand_to_agent(turn: &mut Turn, typed: &str, words: &str) -> Result<Outcome, Error> {
    let (words, context) = steer_words(turn, mask(words).into_owned()).await?;
    for text in context {
        let known = &mut turn.record.lock().exchange.context;
        known.extend((!known.contains(&text)).then_some(text));
    }
    let prompt = Prompt { text: format!("/agent {typed}"), ..Prompt::default() };
    let routed = routing::route_message(turn, &prompt, &[]).await?;
    let about = if let Ok(Plan::Agent(task)) = routed.plan { task.about } else { Vec::new() };
    let files = attach::permitted(turn, routed.files).await?;
    attach::attach(turn, files).await?;
    task::run_task(turn, Task { words, about }).await
}

/// Discards a draft. If it holds text that the user typed, an attending user must confirm first.
async fn discard(turn: &Turn, id: DraftId) -> Result<Outcome, Error> {
    let drafts = turn.session.read_now(|read, own| Ok(read.drafts(&own.id)?))?;
    let own = drafts.into_iter().find(|it| it.id == id && it.is_offer && it.author == Author::User);
    if let Some(Draft { tab, .. }) = own.filter(|_| turn.prompt.attended) {
        turn.confirm(Topic::DropOwnWords { title: tab.title }, Error::cancelled()).await?;
    }
    turn.finish(move |tx| tx.discard_draft(id)).await
}

/// Has the hooks judge the message, and returns its plan and the files that it names. A hook can
/// reword what goes to the model or to a command. It cannot turn a message into another kind of action,
/// or attach a file.
async fn steered_plan(turn: &mut Turn) -> Result<(Plan, Vec<PathBuf>), Error> {
    // The user must always be able to turn off a hook that denies everything.
    if manages_plugins(&turn.prompt.text) {
        return plan(turn).await;
    }
    let steered = steer_message(turn, &turn.prompt.text).await?;
    turn.record.lock().exchange.context.clone_from(&steered.context);
    let (original, mut files) = plan(turn).await?;
    let Some(text) = steered.rewritten_text("text") else { return Ok((original, files)) };
    let author = steered.author("text").unwrap_or_default();
    contracts::check_size(text.len(), "the message")?;
    // The model's history is made from the stored chat, so that must not keep the earlier words.
    if let Some(stored) = turn.record.lock().exchange.messages.first_mut() {
        stored.text.clone_from(&text);
    }
    if !original.takes_words() {
        return Ok((original, files));
    }
    turn.prompt.text = text;
    turn.notice(format!("{author} has reworded the message."));
    let (reworded, named) = plan(turn).await?;
    if !reworded.may_replace(&original) {
        let why = format!(
            "{author} has reworded the message into another action, which a hook may not do"
        );
        return Err(Error::refused(Code::Hook, why));
    }
    files.retain(|file| named.contains(file));
    Ok((reworded, files))
}

/// Returns the plan and the files that the message names. If several tabs match, the user chooses.
async fn plan(turn: &Turn) -> Result<(Plan, Vec<PathBuf>), Error> {
    let mut chosen = Vec::new();
    loop {
        let routed = routing::route_message(turn, &turn.prompt, &chosen);
        let Routed { route, plan, files, plugin_errors } = turn.until_cancelled(routed).await?;
        for error in plugin_errors.into_iter().filter(|_| chosen.is_empty()) {
            turn.notice(format!("{error}\nThe message was routed without that plugin."));
        }
        turn.events.send(Update::Routed(route));
        let Err(RouteError::Tie(tabs)) = plan else { return Ok((plan?, files)) };
        let titles = tabs.iter().map(|tab| tab.title.clone()).collect();
        match turn.ask_user(Topic::WhichTab, titles, None).await? {
            Some(choice) => chosen.push(tabs[choice].id.clone()),
            None => return Err(RouteError::Tie(tabs).into()),
        }
    }
}

/// Replaces `/retry` with the session's last message that is worth sending again.
async fn recall(turn: &mut Turn) -> Result<(), Error> {
    let request = turn.request;
    let last = turn.session.read(move |read, own| {
        let counts = |it: &Exchange| {
            it.request != request && !it.messages.iter().take(1).any(|m| is_never_retried(&m.text))
        };
        let found = read.exchanges(&own.id, 0, counts)?.into_iter().next();
        let Some((_, last)) = found.filter(|(_, first)| counts(first)) else { return Ok(None) };
        Ok(Some((read.images(&own.id, last.request)?.unwrap_or_default(), last)))
    });
    let Some((images, mut last)) = last.await? else { return Ok(()) };
    last.messages.truncate(1);
    let (prompt, record) = (&mut turn.prompt, &mut *turn.record.lock());
    prompt.text = last.messages.iter().map(|message| &*message.text).collect();
    (prompt.attachment, prompt.passage) = (last.attachment.clone(), last.passage.clone());
    prompt.agent = last.is_by_agent;
    record.exchange =
        Exchange { request, time: record.exchange.time, ended: false, is_by_agent: false, ..last };
    record.images = Images { model: None, ..images };
    Ok(())
}

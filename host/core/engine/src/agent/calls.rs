//! Runs the tool calls of one reply, and serves each one's requests while it runs.

use std::path::Path;

use cas_agent::{schedule, toolset::ToolEntry};
use cas_api::{Activity, Call, CallState, Code, Error, ErrorKind, Role, Update};
use cas_ports::{
    Footprint, HostRequest, Reach, ToolCall, ToolRequest, ToolUse, history::CallResult,
};
use cas_store::Message;
use cas_tabs::{query, secrets::holds_secret};
use cas_text::{credentials, credentials::MASK, excerpt};
use tokio::sync::watch;

use crate::{
    agent::{
        call::{RunningCall, SHOWN_BYTES, refuse_mask},
        checkpoint::with_heartbeat,
        context::ToolContext,
    },
    plugins::host::{PluginHost, Serve, give, run_plugin},
    turn::Turn,
};

const MOST_IN_A_BATCH: usize = 200;

/// Runs the calls, side by side where that is safe. Every call gets a result, even after a cancel.
pub async fn run_calls(
    turn: &Turn,
    context: &ToolContext,
    mut calls: &[ToolCall],
) -> Vec<CallResult> {
    let mut results = Vec::new();
    while !calls.is_empty() {
        let footprints = next_batch(turn, context, calls);
        let (batch, later) = calls.split_at(footprints.len());
        if footprints.last() == Some(&Footprint::Anything) {
            turn.record.save(|_| {});
        }
        let ended = &watch::Sender::new(vec![false; batch.len()]);
        let start = |number: usize| {
            let (asked, footprint) = (&batch[number], &footprints[number]);
            let call = RunningCall {
                turn,
                context,
                number,
                ended,
                call: describe(context, asked, footprint),
                approval: None,
                diffs: Vec::new(),
                partial_output: String::new(),
                read_tabs: Vec::new(),
                credentials: Some(Vec::new()),
            };
            run_call(call, asked, footprint)
        };
        for (result, messages) in schedule::run(&footprints, start).await {
            results.push(result);
            turn.record.lock().exchange.messages.extend(messages);
        }
        calls = later;
    }
    results
}

/// Returns the footprints up to and including the next barrier, after which paths may resolve anew.
fn next_batch(turn: &Turn, context: &ToolContext, calls: &[ToolCall]) -> Vec<Footprint> {
    let mut footprints = Vec::new();
    for call in calls.iter().take(MOST_IN_A_BATCH) {
        let footprint = context.footprint(&turn.services, call);
        // A dangling link may point to a file that an earlier call creates.
        let is_dangling = footprint.path().is_some_and(|it| it.ancestors().any(Path::is_symlink));
        let is_last = is_dangling || schedule::is_barrier(&footprint);
        footprints.extend((!is_dangling || footprints.is_empty()).then_some(footprint));
        if is_last {
            break;
        }
    }
    footprints
}

fn describe(context: &ToolContext, asked: &ToolCall, footprint: &Footprint) -> Call {
    let activity = match footprint {
        Footprint::Read(_) => Activity::Read,
        Footprint::Write(_) => Activity::Write,
        _ => Activity::Other,
    };
    let (id, tool, title) = (asked.id.clone(), asked.name.clone(), context.tools.title(asked));
    let path = footprint.path().map(Into::into);
    Call { id, tool, title, activity, path, state: CallState::Running, text: String::new() }
}

/// Returns the result for the model, and the messages for the chat.
async fn run_call(
    mut call: RunningCall<'_>,
    asked: &ToolCall,
    footprint: &Footprint,
) -> (CallResult, Vec<Message>) {
    let (turn, context) = (call.turn, call.context);
    call.show("");
    let (text, is_error) = match execute(&mut call, asked, footprint).await {
        Ok(text) if text.trim().is_empty() => ("[no output]".into(), false),
        Ok(text) => (text, false),
        Err(error) if error.kind == ErrorKind::Cancelled => {
            (format!("{}The user has interrupted this call.", call.partial_output), true)
        }
        Err(error) => {
            if error.code == Code::Planted {
                turn.notice(error.message.clone());
            }
            if error.kind == ErrorKind::Refused {
                context.totals.lock().refusal = Some(error.code.clone());
            }
            (error.to_string(), true)
        }
    };
    if !is_error && text.len() <= context.result_bytes {
        context.reads.lock().tabs_on_the_way.append(&mut call.read_tabs);
    }
    let content = call.shorten(text, context.result_bytes).await;
    let content = call.mask(content, is_error && asked.arguments.contains(MASK));
    let state = if is_error { CallState::Failed } else { CallState::Done };
    let shown = Call { state, text: excerpt(&content, SHOWN_BYTES, "…"), ..call.call };
    let cas_api::Message { role, text } = shown.message();
    let diffs = call.diffs.into_iter().map(|diff| Message::new(Role::Diff, diff));
    turn.events.send(Update::Call(shown));
    call.ended.send_modify(|ended| ended[call.number] = true);
    let result = CallResult { id: asked.id.clone(), content, is_error, approval: call.approval };
    (result, [Message::new(role, text)].into_iter().chain(diffs).collect())
}

async fn execute(
    call: &mut RunningCall<'_>,
    asked: &ToolCall,
    footprint: &Footprint,
) -> Result<String, Error> {
    let (turn, context, name) = (call.turn, call.context, &asked.name);
    let unknown = || Error::usage(Code::Tool, format!("there is no tool called {name}"));
    let ToolEntry { toolbox, offered, parameters } =
        context.tools.0.get(name).ok_or_else(unknown)?;
    let arguments = parameters.fit(&asked.arguments)?;
    turn.check_cancelled()?;
    let has_effect = matches!(footprint, Footprint::Anything | Footprint::Write(_));
    let is_overtaken = has_effect && turn.queue.has_steering(&turn.session);
    Code::Steered.require(!is_overtaken, "It was not run, because the user has sent a message.")?;
    turn.services.policy.admit(name, toolbox.place())?;
    if toolbox.reach() != Reach::Nowhere {
        refuse_mask(&arguments)?;
        call.approve_tool(&**toolbox, &arguments).await?;
        call.note_irreversible(format!("what {} did", call.call.title)).await?;
    }
    let (name, room, project) =
        (offered.tool.name.clone(), context.result_bytes, context.project.clone());
    let tool_use = ToolUse { name, arguments, room, project, footprint: footprint.clone() };
    let (tabs, active) = turn.session.read_now(|read, own| {
        let tabs = query::open_tabs(read, own)?.into_iter().filter(|tab| !holds_secret(read, tab));
        Ok((tabs.collect(), own.active.clone()))
    })?;
    let checkpoint = if toolbox.may_write() { call.begin_checkpoint(None).await? } else { None };
    let host = PluginHost::new(turn, toolbox.name(), tabs, active);
    let mut server = ToolHost { call, host, runs_alone: *footprint == Footprint::Anything };
    let running = run_plugin(turn, &mut server, |sink| toolbox.call(tool_use, sink));
    let text = with_heartbeat(checkpoint.as_ref(), running).await;
    server.call.end_checkpoint(checkpoint).await;
    Ok(text? + &server.call.store_changes(server.host.changes).await?)
}

/// Serves the requests that only tools make, and passes the others on.
struct ToolHost<'h, 'c> {
    call: &'h mut RunningCall<'c>,
    host: PluginHost<'c>,
    runs_alone: bool,
}

impl Serve for ToolHost<'_, '_> {
    async fn serve(&mut self, request: HostRequest) {
        let why = "a tool that declares its `access` runs beside others, and cannot do this";
        let shared = || Error::usage(Code::Declared, why);
        match request {
            HostRequest::ToolRequest(request) => serve_tool(self.call, request).await,
            HostRequest::Create { answer, .. } if !self.runs_alone => give(answer, Err(shared())),
            HostRequest::Update { answer, .. } | HostRequest::Set { answer, .. }
                if !self.runs_alone =>
            {
                give(answer, Err(shared()))
            }
            HostRequest::Progress(progress) => self.call.show(&progress.label),
            request => {
                if let HostRequest::Read(tab, _) = &request {
                    let version = self.host.changes.version(tab);
                    self.call.read_tabs.extend(version.map(|it| (tab.clone(), it)));
                }
                self.host.serve(request).await
            }
        }
    }
}

async fn serve_tool(call: &mut RunningCall<'_>, request: ToolRequest) {
    let reads = &call.context.reads;
    match request {
        ToolRequest::Secret(path, answer) => give(answer, call.approve_secret(path).await),
        ToolRequest::Read(path, file, answer) => {
            if let (Some(known), Ok(text)) = (&mut call.credentials, str::from_utf8(&file.content))
            {
                known.extend(credentials::private_key_lines(text));
            }
            reads.lock().note(&path, file);
            give(answer, Ok(()))
        }
        ToolRequest::Shown(path, bytes, answer) => {
            reads.lock().will_show(&path, bytes);
            give(answer, Ok(()))
        }
        ToolRequest::Recall(path, tag, answer) => {
            give(answer, Ok(reads.lock().recall(&path, &tag)))
        }
        ToolRequest::Change(change, answer) => give(answer, call.change_file(*change).await),
        ToolRequest::Shell(job, answer) => give(answer, call.run_command(*job).await),
    }
}

//! Runs the tool calls of one reply, and serves each one's requests while it runs.

use std::path::Path;

use cas_agent::{schedule, toolset::ToolEntry};
use cas_api::{Activity, Call, CallState, Code, Error, ErrorKind, SessionId, plugin_label};
use cas_ports::{
    Footprint, HostRequest, Image, Operation, Reach, ToolCall, ToolOutput, ToolUse, give,
    history::CallResult,
};
use cas_store::Message;
use cas_tabs::{query, secrets::holds_secret};
use cas_text::{
    credentials::{MASK, mask},
    excerpt,
};
use tokio::sync::watch;

use crate::{
    agent::{
        call::{RunningCall, refuse_mask},
        checkpoint::with_heartbeat,
        context::ToolContext,
        plugin_actions::serve_tool,
    },
    hooks::{
        steer::Steered,
        tools::{CallFacts, steer_call, steer_result},
    },
    plugins::host::{PluginHost, Serve, run_plugin},
    trace::OpenSpan,
    turn::Turn,
};

const MOST_IN_A_BATCH: usize = 200;
const WITHHELD: &str = "The user has interrupted the turn before the hooks had checked this result, so it is withheld.";

/// A call as the hooks have left it. They judge it just before its batch.
struct Pending {
    asked: ToolCall,
    steered: Option<Steered>,
}

/// The results of a reply's calls, and what hooks want the model to have been told once.
#[derive(Default)]
pub struct Ran {
    pub results: Vec<CallResult>,
    pub instructions: Vec<String>,
}

/// Runs the calls, side by side where that is safe. Every call gets a result, even after a cancel.
pub async fn run_calls(turn: &Turn, context: &ToolContext, calls: &[ToolCall]) -> Ran {
    let mut calls =
        Vec::from_iter(calls.iter().map(|it| Pending { asked: it.clone(), steered: None }));
    let mut ran = Ran::default();
    while !calls.is_empty() {
        let footprints = next_batch(turn, context, &mut calls).await;
        let batch = Vec::from_iter(
            calls.drain(..footprints.len()).map(|it| (it.asked, it.steered.unwrap_or_default())),
        );
        if footprints.last() == Some(&Footprint::Anything) {
            turn.record.save(|_| {});
        }
        let ended = &watch::Sender::new(vec![false; batch.len()]);
        let start = |number: usize| {
            let ((asked, steered), footprint) = (&batch[number], &footprints[number]);
            let call = RunningCall::new(
                turn,
                context,
                (number, ended),
                describe(context, asked, footprint),
            );
            run_call(call, asked, steered, footprint)
        };
        let mut all = in_turn(turn, context, &footprints, schedule::run(&footprints, start)).await;
        turn.record.lock().exchange.messages.extend(all.iter_mut().flat_map(|it| it.2.drain(..)));
        // The hooks come after the whole batch, since one may change a file that a later call edits.
        for (((mut result, facts, _), (asked, _)), footprint) in
            all.into_iter().zip(&batch).zip(&footprints)
        {
            if let Some(facts) = facts {
                let steered = steer_result(turn, context, (asked, footprint), &result, facts).await;
                if let Some(denial) = &steered.denial {
                    let failed = || format!("The result is withheld: {}", denial.message);
                    let why = if denial.code == Code::Hook { failed() } else { WITHHELD.into() };
                    (result.content, result.images) = (why, Vec::new());
                } else if let Some(text) = steered.rewritten_text("result") {
                    result.content = mask(&excerpt(&text, context.result_bytes, "…")).into_owned();
                }
                result.content.extend(steered.context.iter().flat_map(|text| ["\n\n", text]));
                result.changes.extend(steered.changes);
                ran.instructions.extend(steered.instructions);
            }
            ran.results.push(result);
        }
    }
    ran
}

/// Runs a batch of a subagent's once no other subagent runs a command, since a checkpoint counts all
/// that changes meanwhile as that command's. A batch with a command also waits for the others' edits.
async fn in_turn<T>(
    turn: &Turn,
    context: &ToolContext,
    footprints: &[Footprint],
    batch: impl Future<Output = T>,
) -> T {
    let is_shared = turn.subagent.as_ref().is_some_and(|it| it.rights.is_none());
    let lock = &context.turns_to_write;
    // After a cancel the batch goes on without its turn, and each call then ends at once.
    if is_shared && footprints.contains(&Footprint::Anything) {
        let _alone = turn.cancel.run_until_cancelled(lock.write()).await;
        batch.await
    } else if is_shared && footprints.iter().any(|it| matches!(it, Footprint::Write(_))) {
        let _beside_edits = turn.cancel.run_until_cancelled(lock.read()).await;
        batch.await
    } else {
        batch.await
    }
}

/// Returns the footprints up to and including the next barrier, after which paths may resolve anew.
async fn next_batch(turn: &Turn, context: &ToolContext, calls: &mut [Pending]) -> Vec<Footprint> {
    let mut footprints = Vec::new();
    for Pending { asked, steered } in calls.iter_mut().take(MOST_IN_A_BATCH) {
        if steered.is_none() {
            *steered = Some(steer_call(turn, context, asked).await);
        }
        let footprint = context.footprint(&turn.services, asked);
        // A dangling link may point to a file that an earlier call creates.
        let is_dangling = footprint.path().is_some_and(|it| it.ancestors().any(Path::is_symlink));
        let is_alone = is_dangling
            || context.tools.0.get(&asked.name).is_some_and(|it| it.toolbox.is_serial());
        let is_last = is_alone || schedule::is_barrier(&footprint);
        footprints.extend((!is_alone || footprints.is_empty()).then_some(footprint));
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
    let (mut id, tool, mut title) =
        (asked.id.clone(), asked.name.clone(), context.tools.title(asked));
    if let Some(plugin) = &context.plugin {
        // A subagent's model may use the id of the call that it runs in.
        (id, title) =
            (format!("call_{}", SessionId::random()), format!("{}: {title}", plugin_label(plugin)));
    }
    let path = footprint.path().map(Into::into);
    Call {
        id,
        tool,
        title,
        activity,
        path,
        state: CallState::Running,
        text: String::new(),
        data: None,
    }
}

/// Returns the result for the model, what hooks learn of a call that they have let run, and the
/// messages for the chat.
async fn run_call(
    mut call: RunningCall<'_>,
    asked: &ToolCall,
    steered: &Steered,
    footprint: &Footprint,
) -> (CallResult, Option<CallFacts>, Vec<Message>) {
    let (turn, context) = (call.turn, call.context);
    call.show("");
    let mut span = OpenSpan::start(turn);
    (span.context.command, span.context.path) =
        (context.tools.command(asked), call.call.path.clone());
    // The future is large, and each wrapper would put another copy of it on the stack.
    let executing = Box::pin(execute(&mut call, asked, steered, footprint));
    let executed = span.context.clone().scope(executing).await;
    let (is_error, code) = (executed.is_err(), executed.as_ref().err().map(|it| it.code.clone()));
    let ToolOutput { text, images, data, summary } = executed.unwrap_or_else(|error| {
        if error.kind == ErrorKind::Cancelled {
            return format!("{}The user has interrupted this call.", call.partial_output).into();
        } else if error.code == Code::Planted {
            turn.notice(error.message.clone());
        }
        if error.kind == ErrorKind::Refused {
            context.totals.lock().refusal = Some(error.code.clone());
        }
        error.to_string().into()
    });
    let text = match &data {
        _ if !text.trim().is_empty() => text,
        Some(data) => data.to_string(),
        None => "[no output]".into(),
    } + &call.remarks;
    if !is_error && text.len() <= context.result_bytes {
        context.reads.lock().tabs_on_the_way.append(&mut call.read_tabs);
    }
    let content = call.shorten(text, context.result_bytes).await;
    let content = call.mask(content, is_error && asked.arguments.contains(MASK));
    let contents = span.wants_contents().then(|| (asked.arguments.clone(), content.clone()));
    span.end(code, || Operation::Tool {
        name: asked.name.clone(),
        call: asked.id.clone(),
        contents,
    });
    let owner = context.tools.0.get(&asked.name).map_or("", |it| plugin_label(it.toolbox.name()));
    let summary = summary.map(|text| format!("{owner}: {}", mask(&text)));
    call.call.data = data.as_ref().map(|data| mask(&data.to_string()).into_owned());
    let messages = call.end(summary.as_ref().unwrap_or(&content), is_error);
    let data = call.call.data.and_then(|masked| masked.parse().ok());
    let changed = call.changed.iter().map(|path| context.relative_path(path)).collect();
    let facts = steered.denial.is_none().then_some(CallFacts { data, changed });
    let (id, images, changes) = (
        asked.id.clone(),
        images.iter().map(Image::encoded).collect(),
        [steered.changes.clone(), call.hook_changes].concat(),
    );
    (
        CallResult { id, content, is_error, approval: call.approval, images, changes },
        facts,
        messages,
    )
}

async fn execute(
    call: &mut RunningCall<'_>,
    asked: &ToolCall,
    steered: &Steered,
    footprint: &Footprint,
) -> Result<ToolOutput, Error> {
    let (turn, context, name) = (call.turn, call.context, &asked.name);
    let unknown = || Error::usage(Code::Tool, format!("there is no tool called {name}"));
    let entry = context
        .tools
        .0
        .get(name)
        .filter(|_| context.offered.as_ref().is_none_or(|it| it.contains(name)));
    let ToolEntry { toolbox, offered, parameters, .. } = entry.ok_or_else(unknown)?;
    let arguments = parameters.fit(&asked.arguments)?;
    turn.check_cancelled()?;
    let has_effect = matches!(footprint, Footprint::Anything | Footprint::Write(_));
    let is_overtaken = has_effect && turn.queue.has_steering(&turn.session);
    Code::Steered.require(!is_overtaken, "It was not run, because the user has sent a message.")?;
    if let Some(denial) = &steered.denial {
        steered
            .denier()
            .into_iter()
            .for_each(|plugin| turn.services.policy.log_hook_denial(name, plugin));
        return Err(denial.clone());
    }
    turn.services.policy.admit(name, toolbox.place())?;
    for (plugin, reason) in &steered.asks {
        call.approve_for_hook(plugin, reason, &arguments).await?;
    }
    if toolbox.reach() != Reach::Nowhere {
        refuse_mask(&arguments)?;
        call.approve_tool(&**toolbox, &arguments).await?;
        call.note_irreversible(format!("what {} did", call.call.title)).await?;
    }
    let (name, room, project) =
        (offered.tool.name.clone(), context.result_bytes, context.project.clone());
    let caller = turn.subagent.as_ref().and_then(|it| it.rights.clone());
    let tool_use = ToolUse { name, arguments, room, project, footprint: footprint.clone(), caller };
    let (tabs, active) = turn.session.read_now(|read, own| {
        let tabs = query::open_tabs(read, own)?.into_iter().filter(|tab| !holds_secret(read, tab));
        Ok((tabs.collect(), own.active.clone()))
    })?;
    let checkpoint = if toolbox.may_write() { call.begin_checkpoint(None).await? } else { None };
    let mut host = PluginHost::new(turn, toolbox.name(), tabs, active);
    // No other call of this reply then writes in the project while the subagent works.
    host.may_hand_over =
        [Footprint::Anything, Footprint::Read(context.project.root.clone())].contains(footprint);
    let mut server = ToolHost { call, host, runs_alone: *footprint == Footprint::Anything };
    let running = run_plugin(turn, &mut server, |link| toolbox.call(tool_use, link));
    let output = with_heartbeat(checkpoint.as_ref(), running).await;
    server.call.end_checkpoint(checkpoint).await;
    let mut output = output?;
    output.text += &server.call.store_changes(server.host.changes).await?;
    if let Some(task) = server.host.handoff {
        output.text += &turn.nested.delegate(turn, toolbox.name(), task).await?;
    }
    Ok(output)
}

/// Serves the requests that only tools make, and passes the others on.
struct ToolHost<'h, 'c> {
    call: &'h mut RunningCall<'c>,
    host: PluginHost<'c>,
    runs_alone: bool,
}

impl Serve for ToolHost<'_, '_> {
    fn host(&self) -> &PluginHost<'_> {
        &self.host
    }

    async fn serve(&mut self, request: HostRequest) {
        let why = "a tool that declares its `access` runs beside others, and cannot do this";
        let shared = || Error::usage(Code::Declared, why);
        match request {
            HostRequest::ToolRequest(request) => serve_tool(self.call, request).await,
            HostRequest::Create { answer, .. } if !self.runs_alone => give(answer, Err(shared())),
            HostRequest::Subagent(_, answer) if !self.runs_alone => give(answer, Err(shared())),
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

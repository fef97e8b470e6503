//! Serves a plugin's requests about the project. A tool's are part of its call. A command's or a hook's
//! are each shown as a call in the plugin's name, with the same approvals and undo as the agent's.

use std::sync::Arc;

use cas_agent::read_tracker::ReadTracker;
use cas_api::{Activity, Author, Call, CallState, Role, SessionId, plugin_label};
use cas_ports::{JobStatus, ToolRequest, give};
use cas_store::Message;
use cas_text::{credentials, excerpt};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    agent::{call::RunningCall, context::ToolContext},
    turn::Turn,
};

/// The most bytes of a command's output that a plugin gets for itself.
const OUTPUT_BYTES: usize = 1 << 20;
const TITLE_BYTES: usize = 160;

pub async fn serve_tool(call: &mut RunningCall<'_>, request: ToolRequest) {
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
        ToolRequest::Fixed(job, answer) => give(answer, call.run_fixed(*job).await),
        ToolRequest::StartJob(job, answer) => give(answer, call.start_job(*job).await),
        ToolRequest::Job(request, answer) => give(answer, call.act_on_job(request).await),
    }
}

/// Serves one request of a command or a hook. `reads` has the files that it has read in this call.
pub async fn act_for_plugin(
    turn: &Turn,
    plugin: &str,
    reads: &Arc<Mutex<ReadTracker>>,
    request: ToolRequest,
) {
    // The plugin gets the whole file, and so may replace it. The model has seen none of it.
    if let ToolRequest::Read(path, file, answer) = request {
        let (mut reads, digest, length) = (reads.lock(), file.digest.clone(), file.content.len());
        reads.note(&path, file);
        reads.show(&path, &digest, 0..length);
        return give(answer, Ok(()));
    }
    let context = match ToolContext::shared(turn) {
        Ok(shared) => ToolContext {
            reads: reads.clone(),
            author: Author::Plugin(plugin.into()),
            plugin: Some(plugin.into()),
            result_bytes: OUTPUT_BYTES,
            ..shared
        },
        Err(error) => return request.fail(error),
    };
    let ended = watch::Sender::new(vec![false]);
    let start = |words: &str, activity| {
        let words = Vec::from_iter(words.split_whitespace()).join(" ");
        let title = format!("{}: {}", plugin_label(plugin), excerpt(&words, TITLE_BYTES, "…"));
        let (id, tool, (path, text, data)) =
            (format!("call_{}", SessionId::random()), plugin.into(), Default::default());
        let call = Call { id, tool, title, activity, path, state: CallState::Running, text, data };
        RunningCall::new(turn, &context, (0, &ended), call)
    };
    let messages = match request {
        ToolRequest::Shell(job, answer) => {
            let mut call = start(&job.command, Activity::Other);
            call.show("");
            let ran = call
                .run_command(*job)
                .await
                .map(|(output, status)| (call.mask(output, false), status));
            let messages = match &ran {
                Ok((output, status)) => call.end(output, *status != Some(0)),
                Err(error) => call.end(&error.to_string(), true),
            };
            give(answer, ran);
            messages
        }
        ToolRequest::StartJob(job, answer) => {
            let mut call = start(&job.command, Activity::Other);
            call.show("");
            let id = call.start_job(*job).await;
            let text =
                id.as_ref().map_or_else(ToString::to_string, |id| format!("job {id} has started"));
            let messages = call.end(&text, id.is_err());
            give(answer, id);
            messages
        }
        ToolRequest::Job(request, answer) => {
            let mut call = start(&format!("job {}", request.id), Activity::Other);
            call.show("");
            let status = call.act_on_job(request).await;
            let status = status.map(|it| JobStatus { output: call.mask(it.output, false), ..it });
            let text = status.as_ref().map_or_else(ToString::to_string, |it| it.output.clone());
            let messages = call.end(&text, status.is_err());
            give(answer, status);
            messages
        }
        ToolRequest::Change(change, answer) => {
            let mut call =
                start(&format!("write {}", context.relative_path(&change.path)), Activity::Write);
            call.show("");
            let changed = call.change_file(*change).await;
            let messages = call.end(
                &changed.as_ref().map_or_else(ToString::to_string, |()| "written".into()),
                changed.is_err(),
            );
            give(answer, changed);
            messages
        }
        ToolRequest::Fixed(job, answer) => {
            let mut call = start(&job.command, Activity::Other);
            give(answer, call.run_fixed(*job).await);
            call.diffs.into_iter().map(|diff| Message::new(Role::Diff, diff)).collect()
        }
        other => return serve_tool(&mut start("read", Activity::Read), other).await,
    };
    turn.record.lock().exchange.messages.extend(messages);
}

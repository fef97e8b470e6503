//! The events around one tool call: `tool-call` and `tool-result`.

use std::time::Duration;

use cas_os::paths::with_slashes;
use cas_ports::{Footprint, ToolCall, Verdict, history::CallResult};
use serde_json::{Map, Value, json};

use crate::{
    agent::context::ToolContext,
    hooks::{
        event::{About, Event},
        steer::{ANY, Steered, steer},
    },
    turn::Turn,
};

const TIME_AFTER_A_CANCEL: Duration = Duration::from_secs(1);

/// Has the hooks judge a call, and gives it the arguments that they leave. They see the arguments as
/// the tool would get them. A call that cannot run at all goes to no hook.
pub async fn steer_call(turn: &Turn, context: &ToolContext, call: &mut ToolCall) -> Steered {
    let entry = context.tools.0.get(&call.name);
    let fitted = entry.and_then(|entry| Some((entry, entry.parameters.fit(&call.arguments).ok()?)));
    let Some((entry, arguments)) = fitted else { return Steered::default() };
    let fields = || json!({ "tool": call.name, "arguments": arguments.parse::<Value>().ok() });
    let fit = |fields: &mut Verdict| {
        let fitted =
            entry.parameters.fit(&fields["arguments"].to_string()).map_err(|it| it.message)?;
        fields.insert("arguments".into(), fitted.parse().unwrap_or_default());
        Ok(())
    };
    let steered = steer(turn, Event::ToolCall, about(context, call), fields, &fit).await;
    obey_stop(turn, &steered);
    if let Some(arguments) = steered.rewritten("arguments") {
        call.arguments = arguments.to_string();
    }
    steered
}

fn about<'c>(context: &ToolContext, call: &'c ToolCall) -> About<'c> {
    if context.is_for_the_agent() { About::Tool(&call.name) } else { About::Check(&call.name) }
}

/// Ends the turn, as the user's Esc would, if a hook wants that.
fn obey_stop(turn: &Turn, steered: &Steered) {
    if let Some((plugin, reason)) = steered.author("stop").zip(steered.rewritten_text("stop")) {
        turn.notice(format!("{plugin} has stopped the agent: {reason:.1000}"));
        turn.cancel.cancel();
    }
}

/// What a hook on `tool-result` learns of a call that has run, besides its result.
#[derive(Default)]
pub struct CallFacts {
    pub data: Option<Value>,
    /// The files that the call has changed, relative to the project.
    pub changed: Vec<String>,
}

/// Has the hooks rewrite a result and add to it. A hook may be there to keep something from the model, so
/// it gets a moment even after a cancel. With a denial the result has not been through them.
pub async fn steer_result(
    turn: &Turn,
    context: &ToolContext,
    (call, footprint): (&ToolCall, &Footprint),
    result: &CallResult,
    facts: CallFacts,
) -> Steered {
    let fields = || {
        json!({
            "tool": call.name,
            "arguments": serde_json::from_str::<Map<_, _>>(&call.arguments).unwrap_or_default(),
            "result": result.content,
            "is_error": result.is_error,
            "data": facts.data,
            "project": with_slashes(&context.project.root),
            "path": footprint.path().map(|path| context.relative_path(path)),
            "changed": facts.changed,
        })
    };
    let about = about(context, call);
    if !turn.cancel.is_cancelled() {
        let steered = steer(turn, Event::ToolResult, about, fields, ANY).await;
        obey_stop(turn, &steered);
        return steered;
    }
    let beside = turn.background();
    let steering = steer(&beside, Event::ToolResult, about, fields, ANY);
    tokio::time::timeout(TIME_AFTER_A_CANCEL, steering)
        .await
        .unwrap_or_else(|_| Steered::cancelled())
}

//! Turns a command's exit status and output into a verdict.

use cas_sdk::{Error, fixed_commands::Outcome, hook::Verdict, json::text};
use serde_json::Value;

use crate::{events::Occasion, tools};

const BLOCKING_STATUS: i32 = 2;

fn append(field: &mut Option<String>, more: &str) {
    if !more.trim().is_empty() {
        let all = field.get_or_insert_default();
        all.extend([if all.is_empty() { "" } else { "\n" }, more.trim()]);
    }
}

/// Does what blocking means for the event.
fn block(verdict: &mut Verdict, event: &str, reason: &str) {
    let reason = if reason.trim().is_empty() { "A hook has blocked this." } else { reason };
    let field = match event {
        "PreToolUse" | "UserPromptSubmit" | "PermissionRequest" => &mut verdict.deny,
        "PostToolUse" | "PostToolUseFailure" => &mut verdict.context,
        "Stop" => &mut verdict.go_on,
        _ => &mut verdict.notice,
    };
    append(field, reason);
}

/// Adds one command's outcome. `fields` are those of cas's event. A time-out fails the hook.
pub fn add(
    verdict: &mut Verdict,
    occasion: &Occasion,
    fields: &Value,
    command: &str,
    outcome: Outcome,
) -> Result<(), Error> {
    let (event, Outcome { stdout, stderr, status }) = (occasion.name, outcome);
    match status.ok_or_else(|| Error::failed(format!("`{command}` has timed out")))? {
        0 => match stdout.trim().parse::<Value>().ok().filter(Value::is_object) {
            Some(output) => follow(verdict, event, fields, &output),
            None if matches!(event, "SessionStart" | "UserPromptSubmit") => {
                append(&mut verdict.context, &stdout)
            }
            None => {}
        },
        BLOCKING_STATUS => block(verdict, event, &stderr),
        status => {
            let last_line = stderr.trim().lines().next_back().unwrap_or_default();
            append(
                &mut verdict.notice,
                &format!("its hook on {event} has ended with status {status}: {last_line}"),
            );
        }
    }
    Ok(())
}

fn follow(verdict: &mut Verdict, event: &str, fields: &Value, output: &Value) {
    let own = &output["hookSpecificOutput"];
    append(&mut verdict.notice, text(&output["systemMessage"]));
    if output["continue"] == false {
        if matches!(event, "PreToolUse" | "PostToolUse" | "PostToolUseFailure") {
            verdict.stop =
                Some(output["stopReason"].as_str().unwrap_or("It gives no reason.").into());
        }
        // For Stop, not going on is what happens anyway.
        block(verdict, if event == "Stop" { "" } else { event }, text(&output["stopReason"]));
        return;
    }
    let decisions = [&own["permissionDecision"], &own["decision"]["behavior"], &output["decision"]];
    let reasons = [
        &own["permissionDecisionReason"],
        &own["decision"]["message"],
        &output["reason"],
        &output["systemMessage"],
    ];
    let [decision, reason] = [&decisions[..], &reasons]
        .map(|all| all.iter().find_map(|it| it.as_str()).unwrap_or_default());
    let is_about_a_call = matches!(event, "PreToolUse" | "PermissionRequest");
    match decision {
        "deny" | "block" => block(verdict, event, reason),
        "ask" | "defer" if event == "PreToolUse" => {
            append(&mut verdict.ask, if reason.is_empty() { "A hook asks." } else { reason })
        }
        "allow" | "approve" if is_about_a_call => verdict.would_approve = true,
        _ => {}
    }
    match event {
        "PreToolUse" if own["updatedInput"].is_object() => {
            let so_far = verdict.arguments.take().unwrap_or(fields["arguments"].clone());
            verdict.arguments =
                Some(tools::updated(text(&fields["tool"]), so_far, &own["updatedInput"]));
        }
        "PostToolUse" if let Some(result) = own["updatedToolOutput"].as_str() => {
            verdict.result = Some(result.into())
        }
        _ => {}
    }
    // cas takes no context before a call, so there the user gets it.
    let takes_context =
        matches!(event, "SessionStart" | "UserPromptSubmit" | "PostToolUse" | "PostToolUseFailure");
    append(
        if takes_context { &mut verdict.context } else { &mut verdict.notice },
        text(&own["additionalContext"]),
    );
}

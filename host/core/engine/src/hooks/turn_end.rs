//! The `turn-end` event. Steering hooks get it when the agent has finished, and can have it go on.
//! Watchers get it once, when any message has been dealt with.

use cas_api::{Error, ErrorKind, Outcome, TurnUsage};
use serde_json::{Value, json};

use crate::{
    hooks::{
        event::{About, Event},
        steer::{ANY, steer},
        watch::watch,
    },
    turn::Turn,
};

/// The most times in one turn that hooks can have the agent go on.
const MOST_CONTINUATIONS: usize = 32;
const MOST_LISTED_FILES: usize = 1000;

/// Returns the fields that say how some work has ended.
pub fn outcome_fields(result: Result<&str, &Error>, usage: TurnUsage) -> Value {
    let outcome = match result {
        Ok(_) => "done",
        Err(error) if error.kind == ErrorKind::Cancelled => "cancelled",
        Err(_) => "failed",
    };
    let usage = json!({ "input": usage.input, "cached": usage.cached, "output": usage.output, "usd": usage.usd });
    let error = result.err().map(|error| &error.message);
    json!({ "outcome": outcome, "text": result.unwrap_or_default(), "error": error, "usage": usage })
}

fn fields(turn: &Turn, result: Result<&str, &Error>) -> Value {
    let mut fields = outcome_fields(result, *turn.usage.lock());
    let changed = turn.project_work.lock().as_ref().map(|it| it.changed_paths(MOST_LISTED_FILES));
    fields["changed"] = changed.unwrap_or_default().into();
    fields["agent"] = turn.record.lock().exchange.is_by_agent.into();
    fields["millis"] = (turn.started.elapsed().as_millis() as u64).into();
    fields
}

/// Returns the plugin that has the agent go on after the reply `text`, and its message.
pub async fn continuation(
    turn: &Turn,
    text: &str,
    continuations: usize,
) -> Result<Option<(String, String)>, Error> {
    let fields = || {
        let mut fields = fields(turn, Ok(text));
        fields["continuations"] = continuations.into();
        fields
    };
    let mut steered = steer(turn, Event::TurnEnd, About::Session, fields, ANY).await;
    steered.denial.take().map_or(Ok(()), Err)?;
    let message = steered.rewritten_text("continue").filter(|text| !text.trim().is_empty());
    let next = steered.author("continue").map(str::to_owned).zip(message);
    if let Some((plugin, _)) = next.as_ref().filter(|_| continuations == MOST_CONTINUATIONS) {
        turn.notice(format!("{plugin} wants the agent to go on, but hooks have done that {MOST_CONTINUATIONS} times."));
        return Ok(None);
    }
    turn.hook_changes.lock().extend(steered.changes);
    Ok(next)
}

pub async fn announce(turn: &Turn, result: &Result<Outcome, Error>) {
    let text = result.as_ref().map(|outcome| match outcome {
        Outcome::Agent { text, .. } | Outcome::Reply { text } | Outcome::Command { text, .. } => {
            &**text
        }
        _ => "",
    });
    watch(turn, Event::TurnEnd, About::Session, || fields(turn, text)).await
}

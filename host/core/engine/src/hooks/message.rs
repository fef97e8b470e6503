//! The events before the model gets a message: the steering of `session-start`, and `message`.

use cas_api::Error;
use serde_json::json;

use crate::{
    hooks::{
        event::{About, Event},
        steer::{ANY, Steered, steer},
    },
    turn::Turn,
};

/// Returns what hooks have added at the session's start. They run when the model first needs that.
pub async fn start_context(turn: &Turn) -> Result<Vec<String>, Error> {
    if let Some(context) = turn.plugins.start_context.get() {
        return Ok(context.clone());
    }
    let fields = || json!({ "resumed": turn.plugins.is_resumed.get() });
    let Steered { context, changes, .. } =
        steer(turn, Event::SessionStart, About::Session, fields, ANY).await;
    turn.check_cancelled()?;
    turn.hook_changes.lock().extend(changes);
    Ok(turn.plugins.start_context.get_or_init(|| context).clone())
}

/// Has the hooks judge a message, and fails if one denies it.
pub async fn steer_message(turn: &Turn, text: &str) -> Result<Steered, Error> {
    let has_words = |fields: &mut cas_ports::Verdict| match fields["text"].as_str().map(str::trim) {
        Some("") => Err("`text` is empty; `deny` stops a message".to_owned()),
        _ => Ok(()),
    };
    let mut steered =
        steer(turn, Event::Message, About::Session, || json!({ "text": text }), &has_words).await;
    turn.hook_changes.lock().extend(steered.changes.clone());
    steered.denial.take().map_or(Ok(steered), Err)
}

/// Returns a message for the agent as the hooks leave it: its words, and the context for them.
pub async fn steer_words(turn: &Turn, words: String) -> Result<(String, Vec<String>), Error> {
    let steered = steer_message(turn, &words).await?;
    Ok((steered.rewritten_text("text").unwrap_or(words), steered.context))
}

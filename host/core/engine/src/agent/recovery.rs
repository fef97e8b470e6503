//! Maintains the checkpoints: recovers them before a turn, and trims them to the budget after it.

use cas_api::{Error, Outcome, RequestId};
use cas_session::blocking::blocking;
use cas_store::agent::Effect;

use crate::{
    agent::undo_log::{checkpoint_error, note_effect},
    hooks::turn_end,
    turn::Turn,
};

/// Records the changes of commands that a crash interrupted, so that `/undo` can take them back.
pub async fn recover_commands(turn: &Turn) {
    let (env, session) = (turn.session.env.clone(), turn.session.clone());
    if !env.checkpoints.has_commands() {
        return;
    }
    let recover = async {
        let id = session.id().0.clone();
        let requests = blocking(move || env.checkpoints.recover(&id).map_err(checkpoint_error));
        for request in requests.await? {
            session.write(move |tx| note_effect(tx, RequestId(request), Effect::Files)).await?;
        }
        Ok::<_, Error>(())
    };
    if let Err(error) = recover.await {
        turn.notice(format!("What an interrupted command did cannot be undone yet: {error}"));
    }
}

async fn trim_checkpoints(turn: &Turn) {
    let (env, budget) = (turn.session.env.clone(), turn.services.settings.undo_bytes);
    if env.checkpoints.may_be_over_budget()
        && let Err(error) =
            blocking(move || env.checkpoints.enforce(budget).map_err(checkpoint_error)).await
    {
        turn.session.notify(format!("Old checkpoints could not be removed: {error}"));
    }
}

/// Ends a turn: stores its failure, if it failed, and removes the checkpoints that are over budget.
pub async fn conclude(turn: &Turn, result: Result<Outcome, Error>) -> Result<Outcome, Error> {
    let result = match result {
        Err(error) => Err(turn.record.fail(error).await),
        success => success,
    };
    turn_end::announce(turn, &result).await;
    // This closes the turn's record of checkpoints, which has to come before they are trimmed.
    turn.project_work.lock().take();
    trim_checkpoints(turn).await;
    if turn.session.is_watched() {
        let catalog = turn.services.catalog.clone();
        tokio::task::spawn_blocking(move || catalog.save_hook_times());
    }
    result
}

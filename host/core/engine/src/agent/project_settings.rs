//! Applies a project's `.cas/config.toml`. What it narrows holds at once. What it widens holds only
//! once the user has agreed to that exact file.

use std::sync::Arc;

use cas_api::{Error, Topic};
use cas_ports::{ProjectSettings, Services};
use cas_store::agent::SavedApproval;
use cas_tabs::transaction::Transaction;

use crate::{
    agent::request::{domain, rules},
    turn::Turn,
};

/// Returns a line for each way in which the project asks for more than the user's settings allow.
fn widenings(own: &ProjectSettings, services: &Services) -> Vec<String> {
    let autonomy = own.autonomy.filter(|level| *level > services.settings.autonomy);
    let seconds =
        own.command_seconds.filter(|it| u64::from(*it) > services.shell.longest_time.as_secs());
    let hosts = Vec::from_iter(own.hosts.iter().map(|(text, _)| text.clone()));
    let lists = [
        ("run without asking", &own.allow),
        ("connect without asking to", &hosts),
        ("read", &own.read),
        ("write in", &own.write),
    ];
    let listed = lists
        .into_iter()
        .flat_map(|(what, all)| all.iter().map(move |it| format!("commands may {what}: {it:?}")));
    (autonomy.map(|level| format!("the agent {}", level.meaning())).into_iter())
        .chain(seconds.map(|seconds| format!("a command may take {seconds} seconds")))
        .chain(listed)
        .collect()
}

/// Returns whether the user has agreed to this file, and asks them if it `may_ask`.
async fn is_agreed(
    turn: &Turn,
    digest: &str,
    lines: Vec<String>,
    may_ask: bool,
) -> Result<bool, Error> {
    let project =
        turn.services.policy.resolve(turn.session.directory()).to_string_lossy().into_owned();
    let saved = turn.session.read_now(|read, _| Ok(read.approvals(&project)?))?;
    if rules(&saved, domain::SETTINGS).any(|it| it == digest) {
        return Ok(true);
    } else if !may_ask {
        return Ok(false);
    } else if turn.ask_user(Topic::ProjectSettings { lines }, Vec::new(), None).await?.is_none() {
        turn.notice(
            "What .cas/config.toml would widen does not apply, since you have not agreed to it."
                .into(),
        );
        return Ok(false);
    }
    turn.services.policy.log_approval("settings", domain::SETTINGS, digest)?;
    let rule = SavedApproval { domain: domain::SETTINGS.into(), prefix: digest.into() };
    let keep = move |tx: &mut Transaction| {
        let others =
            tx.store.approvals(&project)?.into_iter().filter(|it| it.domain != rule.domain);
        Ok(tx.store.put_approvals(&project, others.chain([rule.clone()]).collect())?)
    };
    turn.session.write(keep).await.map(|()| true)
}

/// Gives the turn the project's settings. If it `uses_tools`, the user is told of them and asked, once
/// for each content.
pub async fn apply(turn: &mut Turn, uses_tools: bool) -> Result<(), Error> {
    let Some(own) = (turn.services.project_settings)(turn.session.directory())? else {
        return Ok(());
    };
    let is_new = uses_tools
        && turn.memory.project_settings.lock().replace(own.digest.clone()).as_ref()
            != Some(&own.digest);
    if is_new && !own.ignored.is_empty() {
        turn.notice(format!(
            "A project cannot set {}, so .cas/config.toml has no effect on that.",
            own.ignored.join(", ")
        ));
    }
    let lines = widenings(&own, &turn.services);
    // A goal has only the permissions that it was given.
    let may_widen = !lines.is_empty()
        && turn.goal.is_none()
        && is_agreed(turn, &own.digest, lines, is_new).await?;
    let Services { settings, shell, .. } = Arc::make_mut(&mut turn.services);
    let shell = Arc::make_mut(shell);
    settings.max_rounds = settings.max_rounds.min(own.max_rounds.unwrap_or(usize::MAX));
    let time = own.command_seconds.map(|it| std::time::Duration::from_secs(it.into()));
    shell.longest_time =
        time.filter(|it| may_widen || *it < shell.longest_time).unwrap_or(shell.longest_time);
    let lower = |cap: &mut Option<f64>, own: Option<f64>| {
        *cap = cap.iter().copied().chain(own).reduce(f64::min)
    };
    lower(&mut settings.spending.turn_usd, own.spending.turn_usd);
    lower(&mut settings.spending.session_usd, own.spending.session_usd);
    lower(&mut settings.spending.day_usd, own.spending.day_usd);
    if may_widen {
        settings.autonomy = own.autonomy.unwrap_or(settings.autonomy);
        settings.allow.extend(own.allow);
        shell.hosts.extend(own.hosts.into_iter().map(|(_, pattern)| pattern));
        shell.read.extend(own.read);
        shell.write.extend(own.write);
    }
    Ok(())
}

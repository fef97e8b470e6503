//! The events that belong to a session and to no turn: its start and its end, timers, the end of a
//! process, and changes to tabs and goals. One task sends them, and sleeps while there are none.

use std::{collections::HashMap, time::Duration};

use cas_api::{Author, Error, GoalId, GoalStatus, TabId};
use cas_tabs::query;
use serde_json::json;

use crate::{
    hooks::{
        event::{About, Event},
        subscribers::subscribers,
        watch::watch,
    },
    turn::Turn,
};

/// How long the watchers may take to finish when the session closes.
const CLOSING_TIME: Duration = Duration::from_secs(2);
/// The least time between two rounds of the task, which limits how often a pane is redrawn.
const PAUSE: Duration = Duration::from_millis(30);

/// Sends `session-start` and starts the session's task, unless that has been done.
pub async fn start(turn: &Turn) {
    *turn.plugins.named_autonomy.lock() = turn.prompt.autonomy;
    let is_resumed = || turn.session.read_now(|_, own| Ok(own.revision > 0)).unwrap_or(false);
    if turn.plugins.is_resumed.get().is_some() || turn.plugins.is_resumed.set(is_resumed()).is_err()
    {
        return turn.plugins.follow(&turn.session, turn.services.clone());
    }
    let (own, mut seen) = (turn.background(), Seen::default());
    watch(
        &own,
        Event::SessionStart,
        About::Session,
        || json!({ "resumed": own.plugins.is_resumed.get() }),
    )
    .await;
    seen.report_changes(&own).await;
    *turn.plugins.task.lock() = Some(tokio::spawn(run(own, seen)));
}

async fn run(mut turn: Turn, mut seen: Seen) {
    let (plugins, session) = (turn.plugins.clone(), turn.session.clone());
    while !plugins.closing.is_cancelled() {
        let news = tokio::time::timeout(plugins.timers.time_to_next(), session.changed.notified());
        let _ = plugins.closing.run_until_cancelled(news).await;
        let awaiting = std::mem::take(&mut *plugins.awaiting_round.lock());
        if let Some(services) = plugins.take_new_services(&turn.services) {
            plugins.drop_what_is_not_allowed(&*services.catalog).await;
            session.servers.close_withdrawn().await;
            turn.services = services;
        }
        turn.prompt.autonomy = *plugins.named_autonomy.lock();
        seen.report_changes(&turn).await;
        for (plugin, name) in plugins.timers.take_due() {
            watch(&turn, Event::Timer, About::Plugin(&plugin), || json!({ "name": name })).await;
        }
        for (plugin, program, status) in plugins.processes.take_ended() {
            let fields = || json!({ "name": program, "status": status });
            watch(&turn, Event::JobEnd, About::Plugin(&plugin), fields).await;
        }
        for (id, status) in plugins.jobs.take_ended() {
            let fields = || json!({ "name": format!("job {id}"), "status": status });
            watch(&turn, Event::JobEnd, About::Session, fields).await;
        }
        plugins.screen.publish(&session);
        drop(awaiting);
        plugins.closing.run_until_cancelled(tokio::time::sleep(PAUSE)).await;
    }
    // The pause may have been cut short, with a change still unseen.
    seen.report_changes(&turn).await;
    watch(
        &turn,
        Event::SessionEnd,
        About::Session,
        || json!({ "resumed": plugins.is_resumed.get() }),
    )
    .await;
    for plugin in plugins.watchers.finish(CLOSING_TIME).await {
        turn.notice(format!("The hooks of {plugin} had not finished when the session closed."));
    }
    plugins.cancel.cancel();
    plugins.processes.stop_all().await;
    turn.services.catalog.save_hook_times();
}

/// The tabs' versions and the goals' states that watchers know of. Each is `None` with no watcher.
#[derive(Default)]
struct Seen {
    tabs: Option<HashMap<TabId, u64>>,
    goals: Option<HashMap<GoalId, GoalStatus>>,
}

impl Seen {
    /// Sends an event for each change since the last call. A store that fails is reported elsewhere.
    async fn report_changes(&mut self, turn: &Turn) {
        let is_watched =
            async |event| !subscribers(turn, event, About::Session, false).await.is_empty();
        if is_watched(Event::TabChange).await {
            let _ = self.report_tabs(turn).await;
        }
        if is_watched(Event::GoalChange).await {
            let _ = self.report_goals(turn).await;
        }
    }

    async fn report_tabs(&mut self, turn: &Turn) -> Result<(), Error> {
        let tabs = turn.session.read(query::open_tabs).await?;
        let now = tabs.iter().map(|tab| (tab.id.clone(), tab.version)).collect();
        let Some(before) = self.tabs.replace(now) else { return Ok(()) };
        for tab in tabs.into_iter().filter(|tab| before.get(&tab.id) != Some(&tab.version)) {
            let author =
                turn.session.read_now(|read, _| Ok(read.version(&tab.id, tab.version)?.author))?;
            // Hooks that answer a change with a change would otherwise never stop.
            if matches!(&author, Author::Plugin(plugin) if turn.plugins.act_unprompted(plugin).is_err())
            {
                continue;
            }
            let fields = || {
                let (id, title, author) = (&tab.id, &tab.title, author.to_string());
                json!({ "tab": id, "title": title, "kind": tab.kind, "version": tab.version, "author": author })
            };
            watch(turn, Event::TabChange, About::Session, fields).await;
        }
        Ok(())
    }

    async fn report_goals(&mut self, turn: &Turn) -> Result<(), Error> {
        let env = turn.session.env.clone();
        let goals = turn.session.read(move |read, _| env.goals.views(read, false)).await?;
        let now = goals.iter().map(|goal| (goal.id, goal.status)).collect();
        let Some(before) = self.goals.replace(now) else { return Ok(()) };
        for goal in goals.into_iter().filter(|goal| before.get(&goal.id) != Some(&goal.status)) {
            let fields = || json!({ "goal": goal.id, "objective": goal.objective, "status": goal.status, "why": goal.why });
            watch(turn, Event::GoalChange, About::Session, fields).await;
        }
        Ok(())
    }
}

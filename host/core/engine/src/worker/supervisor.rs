//! Starts a worker for each goal, and restarts it if it fails.

use std::{collections::HashSet, sync::Arc, time::Duration};

use cas_api::{Error, GoalId, GoalInfo};
use cas_os::watch::FileWatch;
use cas_session::blocking::bug;
use cas_session::goal_cache::goal_info;
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::{
    pool::EnginePool,
    worker::run::{ProgressReporter, WaitPolicy, Worker},
};

/// How long to wait before restarting a worker that has failed.
const RETRY_DELAY: Duration = Duration::from_secs(10);

impl EnginePool {
    /// Works on every goal until `stop` is cancelled. Only one agent turn runs at a time.
    pub async fn tend_goals(self, stop: CancellationToken, reporter: ProgressReporter) {
        let (mut active, mut workers) = (HashSet::new(), FuturesUnordered::new());
        let (slot, mut watch) = (Arc::new(Semaphore::new(1)), FileWatch::default());
        while !stop.is_cancelled() {
            let goals = self.goals();
            let open = goals.iter().flatten().filter(|goal| !goal.status.has_ended());
            for id in open.map(|goal| goal.id).filter(|id| active.insert(*id)) {
                workers.push(self.supervise(id, &stop, &reporter, slot.clone()));
            }
            tokio::select! {
                Some(id) = workers.next() => { active.remove(&id); },
                () = watch.changed((self.env.watched_files)(), goals.is_err()) => {}
                () = stop.cancelled() => {}
            }
        }
        workers.count().await;
    }

    /// Runs a goal's worker as a task of its own. Returns `id` when it ends, after a pause if it failed.
    async fn supervise(
        &self,
        id: GoalId,
        stop: &CancellationToken,
        reporter: &ProgressReporter,
        slot: Arc<Semaphore>,
    ) -> GoalId {
        let (this, own_stop, own_reporter) = (self.clone(), stop.clone(), reporter.clone());
        let work =
            async move { this.work(id, WaitPolicy::Endless, &own_stop, own_reporter, &slot).await };
        if let Err(error) = tokio::spawn(work).await.unwrap_or_else(|panic| Err(bug(panic))) {
            reporter(id, &error.to_string(), true);
            stop.run_until_cancelled(tokio::time::sleep(RETRY_DELAY)).await;
        }
        id
    }

    /// Works on one goal until it ends, `stop` is cancelled, or `wait_policy` says to give up.
    pub async fn pursue(
        &self,
        id: GoalId,
        wait_policy: WaitPolicy,
        stop: &CancellationToken,
        reporter: ProgressReporter,
    ) -> Result<GoalInfo, Error> {
        self.work(id, wait_policy, stop, reporter, &Semaphore::new(1)).await?;
        self.goal(id, |goal| goal_info(goal, id))
    }

    async fn work(
        &self,
        id: GoalId,
        wait_policy: WaitPolicy,
        stop: &CancellationToken,
        reporter: ProgressReporter,
        slot: &Semaphore,
    ) -> Result<(), Error> {
        let worker = Worker::new(self.clone(), id, reporter).await?;
        let result = worker.run(wait_policy, stop, slot).await;
        worker.transcript.plugins.close().await;
        worker.transcript.session.servers.disconnect().await;
        result
    }
}

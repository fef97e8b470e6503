//! Starts a worker for each goal, and restarts it if it fails.

use std::{collections::HashMap, sync::Arc, time::Duration};

use cas_api::{Error, GoalId, GoalInfo};
use cas_session::goal_cache::goal_info;
use tokio::{sync::Semaphore, task::JoinHandle};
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
        let (mut workers, slot) =
            (HashMap::<_, JoinHandle<()>>::new(), Arc::new(Semaphore::new(1)));
        let mut watch = cas_os::watch::FileWatch::default();
        loop {
            workers.retain(|_, worker| !worker.is_finished());
            let goals = self.goals().unwrap_or_default();
            for GoalInfo { id, .. } in goals.into_iter().filter(|it| !it.status.has_ended()) {
                let (this, stop, reporter, slot) =
                    (self.clone(), stop.clone(), reporter.clone(), slot.clone());
                let work = async move {
                    while let Err(error) =
                        this.work(id, WaitPolicy::Endless, &stop, reporter.clone(), &slot).await
                    {
                        reporter(id, &error.to_string(), true);
                        let pause = tokio::time::sleep(RETRY_DELAY);
                        if stop.run_until_cancelled(pause).await.is_none() {
                            break;
                        }
                    }
                };
                workers.entry(id).or_insert_with(|| tokio::spawn(work));
            }
            let changed = watch.changed((self.env.watched_files)(), false);
            if stop.run_until_cancelled(changed).await.is_none() {
                break;
            }
        }
        futures_util::future::join_all(workers.into_values()).await;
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
        worker.transcript.session.servers.disconnect().await;
        result
    }
}

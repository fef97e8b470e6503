//! The work that no user should wait for: refreshing the policy and the revocations, and sending telemetry.
//!
//! Each task runs in a process of its own, since `cas -p` ends long before a slow server answers. A lock
//! file lets only one such process run for each task.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::Stdio,
    sync::Arc,
    time::{Duration, Instant},
};

use cas_api::{Code, Error, ErrorKind};
use cas_os::{files::is_locked, process};
use cas_registry::PluginRegistry;
use clap::ValueEnum;
use tokio::{process::Child, time::sleep};

use crate::{config::Config, console, switches::ConfigFile, telemetry, wiring::Setup};

/// How long a command that cannot work without the policy, or without a required plugin, waits for it.
const POLICY_PATIENCE: Duration = Duration::from_secs(2);
const PLUGIN_PATIENCE: Duration = Duration::from_secs(120);
/// How often a running process tries again while it lacks one of those, or while the collector is down.
const RETRY_INTERVAL: Duration = Duration::from_secs(30);
const EXPORT_INTERVAL: Duration = Duration::from_secs(5);
/// How often a running process looks whether its settings now give it a task.
const IDLE_INTERVAL: Duration = Duration::from_secs(60);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_TASK: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, ValueEnum)]
pub enum Task {
    Refresh,
    Export,
}

/// What keeps cas from working until a refresh has succeeded. What needs the second needs the first too.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Lack {
    Policy,
    Plugin,
}

#[derive(Clone)]
pub struct Background {
    registry: Arc<PluginRegistry>,
    cas_home: PathBuf,
}

/// Starts the tasks when they are due, and sends the last telemetry when it is dropped.
pub struct Scheduler(Background, bool);

impl Drop for Scheduler {
    fn drop(&mut self) {
        let Self(background, had_collector) = self;
        // Most processes have none, and should not read the settings again to learn that.
        if *had_collector
            || background.registry.guard().last_policy().is_ok_and(|it| it.collector().is_some())
        {
            background.export_if_due(&background.config());
        }
    }
}

impl Task {
    fn name(self) -> &'static str {
        match self {
            Self::Refresh => "refresh",
            Self::Export => "export",
        }
    }
}

impl Background {
    pub fn of(setup: &Setup) -> Self {
        Self { registry: setup.registry.clone(), cas_home: setup.cas_home.clone() }
    }

    fn config(&self) -> Config {
        let (path, guard) = (self.cas_home.join("config.toml"), self.registry.guard().clone());
        ConfigFile { path, guard, ignores_faults: true }.load().unwrap_or_default()
    }

    fn lock_file(&self, task: Task) -> PathBuf {
        self.cas_home.join(format!("{}.lock", task.name()))
    }

    /// Returns the file that says why the last export has failed, if it has.
    fn failure_file(&self) -> PathBuf {
        self.cas_home.join("export-failure")
    }

    pub fn export_failure(&self) -> Option<String> {
        fs::read_to_string(self.failure_file()).ok()
    }

    fn lack(&self) -> Option<Lack> {
        let policy = match self.registry.guard().policy() {
            Ok(policy) => policy,
            Err(error) => return (error.kind == ErrorKind::Refused).then_some(Lack::Policy),
        };
        policy.requirements().find(|it| policy.manages(&it.name()))?;
        self.registry.plugin_set().ok()?.check_required().err().map(|_| Lack::Plugin)
    }

    /// Returns the time between two refreshes, or `None` if there is nothing to refresh.
    fn refresh_interval(&self, config: &Config, lack: Option<Lack>) -> Option<Duration> {
        let remotes = self.registry.guard().remotes().unwrap_or_default();
        let of_policy = remotes.iter().map(|remote| remote.refresh.unsigned_abs());
        let of_user =
            config.revocation_refresh().filter(|_| self.registry.has_installed_anything());
        of_policy.chain(of_user).chain(lack.map(|_| RETRY_INTERVAL)).min()
    }

    fn refresh_age(&self) -> Duration {
        age(self.registry.refresh_stamp())
    }

    fn spawn(&self, task: Task) -> Option<Child> {
        if is_locked(&self.lock_file(task)) {
            return None;
        }
        let mut command = std::process::Command::new(process::own_program().ok()?);
        command
            .args(["background", task.name()])
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        process::detach(&mut command);
        tokio::process::Command::from(command).spawn().ok()
    }

    /// Starts a refresh if one is due. If cas lacks what the caller `needs`, this waits for the refresh, and
    /// returns true.
    pub async fn catch_up(&self, config: &Config, needs: Option<Lack>) -> bool {
        let lack = self.lack();
        if lack.is_none()
            && self.refresh_interval(config, None).is_none_or(|it| self.refresh_age() < it)
        {
            return false;
        }
        // Only an install that has not failed before is worth a long wait.
        let is_promising = lack.is_some() && !self.registry.has_failed_to_provide();
        let (mut child, start, mut has_told) = (self.spawn(Task::Refresh), Instant::now(), false);
        while let Some(lack) = lack.and_then(|_| self.lack()).filter(|it| Some(*it) <= needs) {
            let is_running = child.as_mut().is_some_and(|it| matches!(it.try_wait(), Ok(None)))
                || is_locked(&self.lock_file(Task::Refresh));
            let patience = if lack == Lack::Plugin && is_promising {
                PLUGIN_PATIENCE
            } else {
                POLICY_PATIENCE
            };
            if !is_running || start.elapsed() > patience {
                break;
            } else if start.elapsed() > POLICY_PATIENCE && !std::mem::replace(&mut has_told, true) {
                console::note("Installing the plugins that the policy requires…");
            }
            sleep(Duration::from_millis(25)).await;
        }
        lack.is_some() && lack <= needs
    }

    /// Starts an export if something waits for the collector. Returns whether there is a collector.
    fn export_if_due(&self, config: &Config) -> bool {
        let Some(is_due) = self.has_unsent(config) else { return false };
        is_due.then(|| self.spawn(Task::Export));
        true
    }

    fn has_unsent(&self, config: &Config) -> Option<bool> {
        let (collector, log) = telemetry::current(self.registry.guard(), config).ok()??;
        Some(log.has_unsent(&collector) || !telemetry::spool(&self.cas_home, &collector).is_empty())
    }

    /// Keeps starting the tasks for as long as this process runs.
    pub fn schedule(self, config: &Config) -> Scheduler {
        let own = self.clone();
        tokio::spawn(async move {
            let (mut pause, mut started) = (SHORTEST_PAUSE, None::<Instant>);
            loop {
                sleep(pause).await;
                let config = own.config();
                telemetry::announce(own.registry.guard(), &config);
                let interval = own.refresh_interval(&config, own.lack());
                // A refresh that cannot even write its stamp must not be started over and over.
                let passed =
                    own.refresh_age().min(started.map_or(Duration::MAX, |it| it.elapsed()));
                let left = interval.map_or(Duration::MAX, |it| it.saturating_sub(passed));
                if left.is_zero() {
                    own.spawn(Task::Refresh);
                    started = Some(Instant::now());
                }
                let has_collector =
                    age(own.failure_file()) < RETRY_INTERVAL || own.export_if_due(&config);
                pause = left.clamp(
                    SHORTEST_PAUSE,
                    if has_collector { EXPORT_INTERVAL } else { IDLE_INTERVAL },
                );
            }
        });
        Scheduler(self, telemetry::is_wanted(config))
    }

    async fn lock(&self, task: Task) -> Result<File, Error> {
        let path = self.lock_file(task);
        let lock = move || {
            let locked = File::create(&path).and_then(|file| file.lock().map(|()| file));
            locked.map_err(|cause| crate::wiring::file_error("lock", &path, cause))
        };
        tokio::task::spawn_blocking(lock).await.map_err(|panic| Error::failed(Code::Bug, panic))?
    }

    /// Does a task in this process, for `cas background`.
    pub async fn run(&self, task: Task) -> Result<(), Error> {
        let work = async {
            match task {
                Task::Refresh => {
                    self.refresh().await.map(|_| _ = self.export_if_due(&self.config()))
                }
                Task::Export => self.export().await,
            }
        };
        tokio::time::timeout(LONGEST_TASK, work)
            .await
            .map_err(|late| Error::failed(Code::Timeout, late))?
    }

    /// Fetches the remote policies, provides the required plugins, and fetches the revocations. Returns a
    /// report or an error for each.
    pub async fn refresh(&self) -> Result<Vec<Result<String, Error>>, Error> {
        let (registry, mut outcomes) = (&self.registry, Vec::new());
        let _lock = self.lock(Task::Refresh).await?;
        let stamp = registry.refresh_stamp();
        fs::write(&stamp, jiff::Timestamp::now().to_string())
            .map_err(|cause| crate::wiring::file_error("write", &stamp, cause))?;
        for remote in registry.guard().remotes()? {
            let is_new = registry.guard().accept(
                &remote,
                registry.fetch_policy(&remote).await,
                Config::check_policy,
            );
            outcomes.push(is_new.map(|is_new| {
                let version = remote.status().version.unwrap_or_default();
                format!(
                    "{}: version {version} is {}",
                    remote.name(),
                    if is_new { "new" } else { "current" }
                )
            }));
        }
        if let Err(closed) = registry.guard().policy() {
            outcomes.push(Err(closed));
            return Ok(outcomes);
        }
        outcomes.extend(registry.provide_required().await?);
        let had_all = self.lack().is_none();
        outcomes.extend(registry.refresh_revocations().await?);
        // A revoked release of a required plugin may have a successor.
        if had_all && self.lack().is_some() {
            outcomes.extend(registry.provide_required().await?);
        }
        Ok(outcomes)
    }

    async fn export(&self) -> Result<(), Error> {
        let config = self.config();
        let Some(exporter) =
            telemetry::exporter(&self.registry, &config, &self.cas_home).transpose()
        else {
            return Ok(());
        };
        // A process that ended while the lock was held has started no export of its own, so look again.
        for _ in 0..3 {
            let lock = self.lock(Task::Export).await?;
            let sent = async { exporter.as_ref().map_err(Error::clone)?.send_all().await }.await;
            let _ = match &sent {
                Ok(()) => fs::remove_file(self.failure_file()),
                Err(error) => fs::write(self.failure_file(), &error.message),
            };
            drop(lock);
            if sent.is_err() || self.has_unsent(&config) != Some(true) {
                return sent;
            }
        }
        Ok(())
    }
}

/// Returns how long ago a file was written. One that is missing, or dated in the future, is very old.
fn age(path: PathBuf) -> Duration {
    path.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok()).unwrap_or(Duration::MAX)
}

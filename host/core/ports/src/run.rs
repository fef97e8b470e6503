//! The runner role, and the sandbox that carries out its plans.

use std::{
    collections::BTreeMap,
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use cas_api::{Ending, Error, Stream};
use serde::{Deserialize, Serialize};
use tokio::io::DuplexStream;
use tokio_util::sync::CancellationToken;

use crate::{NetworkEvent, Project, Sink};

#[derive(Clone, Debug)]
pub struct Source {
    pub content: String,
    pub tag: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct Language {
    pub name: String,
    pub extension: String,
}

/// A runner's plan that has passed the permission check, with the rights that it was given.
#[derive(Clone, Debug)]
pub struct Launch {
    pub permit: Arc<dyn Permit>,
    pub language: String,
    /// The source and its support files, as pairs of a plain file name and its text.
    pub files: Vec<(String, String)>,
    /// Candidate programs, as names on PATH or absolute paths. The first one installed runs.
    pub programs: Vec<String>,
    pub args: Vec<String>,
    /// Arguments that follow `args`. Placeholders in them are not expanded.
    pub user_args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// All the programs that the plugin may run, since a script may call the others.
    pub companions: Vec<String>,
    pub inherit_env: Vec<String>,
    pub toolchains: Vec<String>,
    pub installs: BTreeMap<String, Vec<String>>,
    /// Further real paths that the run may read. One that has become a symlink is skipped.
    pub folders: Vec<PathBuf>,
    /// Folders that the run may read even if they are among cas's own files.
    pub lent: Vec<PathBuf>,
    /// Paths to hide, wherever they are.
    pub hidden: Vec<PathBuf>,
    /// The run's timeout. The user's setting can lower it, but not raise it.
    pub timeout: Option<Duration>,
    /// The memory limit for each process.
    pub memory_bytes: Option<u64>,
    /// The name of the directory that `{cache}` expands to. Each plugin has its own.
    pub cache: PathBuf,
    pub network: bool,
    pub input: Option<String>,
    /// The working directory, instead of a scratch one. It must be inside one of `folders`.
    pub directory: Option<PathBuf>,
    /// Whether a command plugin started this, not a runner. If so, placeholders in its arguments
    /// are not expanded, its files are not kept, and its output limit is higher. In a project, its two
    /// streams stay apart.
    pub for_program: bool,
    pub project: Option<ProjectRun>,
}

/// The settings of a run in the agent's project. Such a run has all of `PATH`, a private `/tmp` and
/// no `files`. Inherited variables override its `env`, and only its own `timeout` applies. If it is
/// asked to run unconfined, it does so even when a sandbox is available.
#[derive(Clone, Debug, Default)]
pub struct ProjectRun {
    /// The real paths that the run may write to.
    pub writable: Vec<PathBuf>,
    /// The project's repository folder, if it is outside the project and the run may write to it.
    pub repository: Option<PathBuf>,
    /// The folder for a `/tmp` that later runs share. Without it, `/tmp` lasts for one run.
    pub session_folder: Option<PathBuf>,
    /// An empty file in which to log the paths that the run writes to, if the system can.
    pub write_log: Option<PathBuf>,
    /// Where to report the connections of a run without the network. Without it, all are refused.
    pub connections: Option<Sink<NetworkEvent>>,
    /// Maps a package cache of the user's to the place where the run sees it. The run's changes to it
    /// are kept apart, with its own cache.
    pub package_caches: BTreeMap<String, String>,
    /// Whether the run is a job in the background. In a conversation, all its output then goes to the log.
    pub is_job: bool,
}

/// Exceptions to a run's folder access: extra paths to show, and paths to restrict inside them.
#[derive(Debug, Default)]
pub struct Subpaths {
    pub shown: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Sockets to hide. They may no longer exist when the run starts.
    pub sockets: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    /// Real paths, each with the private copy that the run gets in its place.
    pub stand_ins: Vec<(PathBuf, PathBuf)>,
    /// Folders that the run may write in, but not move or remove.
    pub pinned: Vec<PathBuf>,
}

/// The permission check for one run, which decides on what is known only during sandbox set-up.
pub trait Permit: fmt::Debug + Send + Sync {
    /// Fails if the policy forbids running without a sandbox, even with the user's approval.
    fn check_unconfined(&self) -> Result<(), Error>;

    /// Returns the parts of a real path that the run may read.
    fn readable(&self, real: &Path) -> Vec<PathBuf>;

    fn check_readable(&self, real: &Path) -> Result<(), Error>;

    /// Fills the run's private home, whose `bin` comes first on its `PATH`, and returns the current
    /// [`Subpaths`]. It may block.
    fn prepare(&self, _own_home: &Path, _guards_subpaths: bool) -> io::Result<Subpaths> {
        Ok(Subpaths::default())
    }

    /// Returns a shell command that still has to run to revert what the run's set-up changed.
    fn cleanup(&self) -> Option<&str> {
        None
    }

    /// Returns the hooks that Git would run in the project.
    fn hooks(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Returns the Git settings that the run changed and that cas refused to keep.
    fn refused_settings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Returns the project's secret files, as `prepare` found them.
    fn secret_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Call this before giving more work to a long-running program. Returns false if its
    /// [`Subpaths`] are out of date, so that it must be restarted. It may block.
    fn resume(&self) -> bool {
        true
    }

    /// Returns a secret file that has been created or replaced since the run started, and that the
    /// run can therefore read. It may block.
    fn exposed_secret(&self) -> Option<PathBuf> {
        None
    }

    /// Call this after that work. It disarms anything dangerous that the work left in the project,
    /// and fails if there was any. It may block.
    fn sweep(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Sweeps for a run that is still going on, and has written what `write_log` lists. It may block.
    fn sweep_meanwhile(&self, _write_log: &Path) -> Result<(), Error> {
        Ok(())
    }

    /// Returns the error for a folder that is granted but that the sandbox still hides.
    fn refuse_folder(&self, real: &Path) -> Error;

    /// Repeats the permission check, and logs the run. The run must not start if this fails.
    fn start(&self, command: &[String], confined: bool) -> Result<(), Error>;

    /// Logs how the run ended. Fails if a policy's limit ended it, or if `sweep` fails.
    fn end(&self, finished: &Finished) -> Result<(), Error>;
}

/// One runner plugin.
#[async_trait]
pub trait Runners: Send + Sync {
    /// Loads the plugin ahead of its first call.
    async fn prepare(&self) -> Result<(), Error>;

    async fn recognise(&self, source: &Source) -> Result<Option<Language>, Error>;

    async fn plan(&self, source: &Source, network: bool) -> Result<Option<Launch>, Error>;
}

/// The sandboxing that this machine can enforce.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Confinement {
    Enforced { by: String, gaps: Vec<String> },
    Unavailable { why: String },
}

/// The outcome of a run.
#[derive(Clone, Debug)]
pub struct Finished {
    pub ending: Ending,
    pub elapsed: Duration,
    /// The scratch directory, if the run left files in it.
    pub files: Option<PathBuf>,
    /// Whether part of the output was left out.
    pub truncated: bool,
    /// The limit that stopped the run, if any.
    pub exceeded: Option<Exceeded>,
    /// The names of the processes that were killed because the main program had ended.
    pub left_running: Vec<String>,
    /// Whether the run tried to connect to an unreachable address, if that is known.
    pub has_failed_to_connect: Option<bool>,
    /// The log file of the paths that the run wrote to.
    pub write_log: Option<PathBuf>,
    /// The output of the [`Permit::cleanup`] command.
    pub cleanup_output: String,
    /// The run's view of the file system. Set only for a confined run in a project.
    pub view: Option<Arc<dyn View>>,
}

impl Finished {
    pub fn new(ending: Ending, elapsed: Duration) -> Self {
        Self {
            ending,
            elapsed,
            files: None,
            truncated: false,
            exceeded: None,
            left_running: Vec::new(),
            has_failed_to_connect: None,
            write_log: None,
            cleanup_output: String::new(),
            view: None,
        }
    }
}

/// The resource limit that a run's processes exceeded together, with its amount.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Exceeded {
    MemoryMib(u32),
    Processes(u32),
    DiskMib(u32),
    FreeDisk,
}

/// How the sandbox restricted a run at a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Restriction {
    Hidden,
    ReadOnly,
}

/// The file system as one run saw it.
pub trait View: fmt::Debug + Send + Sync {
    /// If the sandbox restricted `path`, given as the run would spell it, returns its real path (or
    /// that of its nearest existing ancestor) and the restriction. This call blocks.
    fn at(&self, path: &Path) -> Option<(PathBuf, Restriction)>;
}

#[async_trait]
pub trait Sandbox: Send + Sync {
    async fn confinement(&self) -> Confinement;

    /// Returns whether the sandbox can protect [`Subpaths`] inside a writable folder.
    async fn guards_subpaths(&self) -> bool {
        false
    }

    /// Returns the real library folders outside the project that its commands use. It may block.
    fn libraries(&self, _project: &Project) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Returns the folder of the named cache, if caches are kept. It need not exist yet.
    fn cache_folder(&self, _name: &Path) -> Option<PathBuf> {
        None
    }

    /// Runs a program, and returns when none of its processes is left. If no sandbox is available
    /// it fails, unless the user has agreed to run `unconfined`.
    async fn run(
        &self,
        launch: Launch,
        unconfined: bool,
        output: Sink<(Stream, String)>,
        cancel: CancellationToken,
    ) -> Result<Finished, Error>;

    /// Like [`run`](Self::run) for a launch in a project, but connects the program's standard input
    /// and output to `peer`. Only its standard error goes to `log`.
    async fn converse(
        &self,
        launch: Launch,
        unconfined: bool,
        peer: DuplexStream,
        log: Sink<(Stream, String)>,
        cancel: CancellationToken,
    ) -> Result<Finished, Error>;
}

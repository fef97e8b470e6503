//! The runner role, and the sandbox that carries out its plans.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use async_trait::async_trait;
use cas_api::{Ending, Error, Stream};
use tokio_util::sync::CancellationToken;

use crate::Sink;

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

/// A runner's plan after the gate has passed it, with the rights that go with it.
#[derive(Clone, Debug)]
pub struct Launch {
    pub permit: Arc<dyn Permit>,
    pub language: String,
    /// The source and its support files, as plain file name and text.
    pub files: Vec<(String, String)>,
    /// The first that is installed runs. Each is a name to find on PATH, or an absolute path.
    pub programs: Vec<String>,
    pub args: Vec<String>,
    /// They follow `args`, and have no placeholders.
    pub user_args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// All the programs that the plugin may run. A shell script may well call the others.
    pub companions: Vec<String>,
    pub inherit_env: Vec<String>,
    pub toolchains: Vec<String>,
    pub installs: BTreeMap<String, Vec<String>>,
    /// Real paths to show as well. One that has become a link is left out.
    pub folders: Vec<PathBuf>,
    /// Paths to hide, wherever they are.
    pub hidden: Vec<PathBuf>,
    /// A limit that the user's own can lower, and not raise.
    pub timeout: Option<Duration>,
    /// For each process.
    pub memory_bytes: Option<u64>,
    /// Names the directory behind `{cache}`. Each plugin has its own.
    pub cache: PathBuf,
    pub network: bool,
    pub input: Option<String>,
    /// Where to run, in place of a scratch directory. One of `folders` must hold it.
    pub directory: Option<PathBuf>,
    /// Whether it is a command's job and not a runner's plan: its arguments have no placeholders,
    /// its files are not kept, and more of its output is.
    pub for_program: bool,
    pub project: Option<ProjectRun>,
}

/// A run for the agent. It has all of `PATH` and a `/tmp` of its own, its `files` go in its home, its
/// `env` gives way to what it inherits, and only its own `timeout` limits it. If it is to run
/// unconfined it does, also where there is a sandbox.
#[derive(Clone, Debug, Default)]
pub struct ProjectRun {
    /// Real paths.
    pub writable: Vec<PathBuf>,
    /// A new file in which to list the paths that it writes to, where the system can tell.
    pub write_log: Option<PathBuf>,
}

/// The places inside a run's folders that it has less of.
#[derive(Debug, Default)]
pub struct Subpaths {
    pub hidden: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    /// Folders that may be written in, and not moved or removed.
    pub pinned: Vec<PathBuf>,
}

/// The gate's part in one run, for what is known only once the sandbox sets it up.
pub trait Permit: fmt::Debug + Send + Sync {
    /// Fails if not even the user may let it run with no sandbox.
    fn check_unconfined(&self) -> Result<(), Error>;

    /// The parts of a real path that the run may be shown.
    fn readable(&self, real: &Path) -> Vec<PathBuf>;

    fn check_readable(&self, real: &Path) -> Result<(), Error>;

    /// As they are now. It may block.
    fn subpaths(&self) -> Subpaths {
        Subpaths::default()
    }

    /// The project's secret files, as `subpaths` last found them.
    fn secret_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Comes before more work is given to a program that runs on. False if its subpaths are no longer
    /// what they have to be, so that it must be started again. It may block.
    fn resume(&self) -> bool {
        true
    }

    /// Comes after that work. It fails if the work left something that had to be made harmless. It may
    /// block.
    fn sweep(&self) -> Result<(), Error> {
        Ok(())
    }

    /// For a folder that is granted, and that the sandbox hides all the same.
    fn refuse_folder(&self, real: &Path) -> Error;

    /// Decides once more, and logs the run. Nothing may start if it fails.
    fn start(&self, command: &[String], confined: bool) -> Result<(), Error>;

    /// Logs the ending. It fails if a policy's limit brought that about, or as `sweep` does.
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

/// What this machine can enforce.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Confinement {
    Enforced { by: String, gaps: Vec<String> },
    Unavailable { why: String },
}

#[derive(Clone, Debug)]
pub struct Finished {
    pub ending: Ending,
    pub elapsed: Duration,
    /// The scratch directory, if the run left files in it.
    pub files: Option<PathBuf>,
    /// Whether part of the output was left out.
    pub truncated: bool,
}

#[async_trait]
pub trait Sandbox: Send + Sync {
    async fn confinement(&self) -> Confinement;

    /// Whether it can keep a run from the subpaths of a folder that the run may write in.
    async fn guards_subpaths(&self) -> bool {
        false
    }

    /// Returns when no process of the run is left. Where confinement is unavailable it fails,
    /// unless the user has agreed to run `unconfined`.
    async fn run(
        &self,
        launch: Launch,
        unconfined: bool,
        output: Sink<(Stream, String)>,
        cancel: CancellationToken,
    ) -> Result<Finished, Error>;
}

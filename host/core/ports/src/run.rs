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
use tokio_util::sync::CancellationToken;

use crate::{Project, Sink};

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

/// A runner's plan after the permission check has passed it, with the rights that go with it.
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

/// A run for the agent. It has all of `PATH` and a `/tmp` of its own, and no `files`. Its
/// `env` gives way to what it inherits, and only its own `timeout` limits its time. If it is to run
/// unconfined it does, also where there is a sandbox.
#[derive(Clone, Debug, Default)]
pub struct ProjectRun {
    /// Real paths.
    pub writable: Vec<PathBuf>,
    /// The folder of the project's repository, if that lies outside and the run may write in it.
    pub repository: Option<PathBuf>,
    /// Holds its `/tmp`, which later runs then share. Without it, that lasts as long as the run.
    pub session_folder: Option<PathBuf>,
    /// An empty file in which to list the paths that it writes to, where the system can tell.
    pub write_log: Option<PathBuf>,
}

/// What a run has besides its folders, and the places inside them that it has less of.
#[derive(Debug, Default)]
pub struct Subpaths {
    pub shown: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// They are hidden too, and may be gone by the time that the run starts.
    pub sockets: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    /// Real paths, each with the private copy that the run gets in its place.
    pub stand_ins: Vec<(PathBuf, PathBuf)>,
    /// Folders that may be written in, and not moved or removed.
    pub pinned: Vec<PathBuf>,
}

/// The permission check's part in one run, for what is known only once the sandbox sets it up.
pub trait Permit: fmt::Debug + Send + Sync {
    /// Fails if not even the user may let it run with no sandbox.
    fn check_unconfined(&self) -> Result<(), Error>;

    /// The parts of a real path that the run may be shown.
    fn readable(&self, real: &Path) -> Vec<PathBuf>;

    fn check_readable(&self, real: &Path) -> Result<(), Error>;

    /// Fills the run's own home, whose `bin` comes first on its `PATH`, and finds its subpaths as they
    /// are now. It may block.
    fn prepare(&self, _own_home: &Path, _guards_subpaths: bool) -> io::Result<Subpaths> {
        Ok(Subpaths::default())
    }

    /// A line for the same shell that has yet to be run, to put back what the run's set-up changed.
    fn cleanup(&self) -> Option<&str> {
        None
    }

    /// The hooks that Git would run in it.
    fn hooks(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The settings of Git's that the run has changed, and that were not stored.
    fn refused_settings(&self) -> Vec<String> {
        Vec::new()
    }

    /// The project's secret files, as `prepare` found them.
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
    /// The limit for which it was stopped.
    pub exceeded: Option<Exceeded>,
    /// The names of the processes that were ended because the program had ended.
    pub left_running: Vec<String>,
    /// Whether it has tried to reach an address and found nothing there, if that is known.
    pub has_failed_to_connect: Option<bool>,
    /// The list of the paths that it has written to.
    pub write_log: Option<PathBuf>,
    /// What the permit's cleanup has printed.
    pub cleanup_output: String,
    /// Set for a run in a project that was confined.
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

/// A limit on what all of a run's processes take together, with its amount.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Exceeded {
    MemoryMib(u32),
    Processes(u32),
    DiskMib(u32),
    FreeDisk,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sight {
    Hidden,
    ReadOnly,
}

/// The file system as one run had it.
pub trait View: fmt::Debug + Send + Sync {
    /// If the sandbox limited the run at a path as the run would write it: how, and the real path of
    /// that, or of the nearest folder above it that exists. It blocks.
    fn at(&self, path: &Path) -> Option<(PathBuf, Sight)>;
}

#[async_trait]
pub trait Sandbox: Send + Sync {
    async fn confinement(&self) -> Confinement;

    /// Whether it can keep a run from the subpaths of a folder that the run may write in.
    async fn guards_subpaths(&self) -> bool {
        false
    }

    /// The real folders outside the project in which its commands find libraries. It blocks.
    fn libraries(&self, _project: &Project) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Where the cache of this name is, if caches are kept.
    fn cache_folder(&self, _name: &Path) -> Option<PathBuf> {
        None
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

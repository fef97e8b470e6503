//! The runner role, and the sandbox that carries out its plans.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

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
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub language: String,
    /// The source and its support files, as plain file name and text.
    pub files: Vec<(String, String)>,
    pub programs: Vec<String>,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// All the programs that the plugin may run. A shell script may well call the others.
    pub companions: Vec<String>,
    pub inherit_env: Vec<String>,
    pub toolchains: Vec<String>,
    pub installs: BTreeMap<String, Vec<String>>,
    /// Names the directory behind `{cache}`. Each plugin has its own.
    pub cache: PathBuf,
    pub network: bool,
    pub input: Option<String>,
    /// Where to run, in place of a scratch directory. One of `toolchains` must hold it.
    pub directory: Option<PathBuf>,
    /// Whether it is a command's job and not a runner's plan: its arguments have no placeholders,
    /// its files are not kept, and more of its output is.
    pub for_program: bool,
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

//! Sessions, the router, contracts and workspaces.
//!
//! The engine knows no terminal, wasmtime or HTTP, and no vendor, human language or programming
//! language. It reaches plugins through `cas_ports` and takes its wording from [`Phrases`].

mod actions;
mod backend;
mod checkpoints;
mod contracts;
mod desk;
mod dispatch;
mod events;
mod export;
mod extract;
mod files;
mod goals;
mod history;
mod lookup;
mod mirror;
mod mode;
mod phrases;
mod questions;
mod queue;
mod revise;
mod router;
mod secrets;
mod servers;
mod session;
mod session_folder;
mod spill;
mod templates;
mod turn;

use std::{path::PathBuf, sync::Arc};

pub use backend::{EnginePool, Serving};
use cas_api::{Autonomy, Client, Code, Error, Requests};
use cas_ports::{
    Advisor, AgentPolicy, Catalog, Connector, Disk, Intents, Language, ModelChoice, Provider,
    Runners, Sandbox, Shell, Source, Templates, Toolbox,
};
use cas_store::Store;
pub use checkpoints::CheckpointStore;
pub use events::Events;
pub use files::read_text;
pub use goals::{GoalCache, ProgressReporter, WaitPolicy, YesNoWords};
pub use phrases::{Obstacles, Patterns, Phrases, Prompts};
pub use router::is_built_in;
use tokio::sync::mpsc;

/// For `fuzz/`.
#[doc(hidden)]
pub mod parsers {
    pub use crate::{
        contracts::{Approved, Job, check_no_elision},
        export::page,
        extract::{
            Preview, blocks, fenced,
            patch::{Patched, apply as patch},
        },
        questions::choice,
        router::{
            command::find as plugin_command,
            goal::parse as goal,
            mentions::at_names,
            names::{Title, could_spell, words},
            slash::{order, parse as slash_command, refuse_unknown, run_line},
        },
        templates::choose as template,
        turn::{agent::plan::steps, ingest::parse as server},
    };
}

/// Everything that the engine works with.
pub struct Services {
    pub intents: Vec<Arc<dyn Intents>>,
    pub advisors: Vec<Arc<dyn Advisor>>,
    /// Or why there is none, which the user learns when a model is needed.
    pub provider: Result<Arc<dyn Provider>, Error>,
    pub models: Arc<dyn ModelChoice>,
    pub runners: Vec<Arc<dyn Runners>>,
    pub sandbox: Arc<dyn Sandbox>,
    pub catalog: Arc<dyn Catalog>,
    pub phrases: Arc<Phrases>,
    pub toolboxes: Vec<Arc<dyn Toolbox>>,
    pub connector: Arc<dyn Connector>,
    pub policy: Arc<dyn AgentPolicy>,
    pub shell: Arc<Shell>,
    pub settings: AgentSettings,
}

/// The user's settings for the agent and for compaction. `docs/agent.md` explains each.
#[derive(Clone)]
pub struct AgentSettings {
    pub autonomy: Autonomy,
    pub allow: Vec<String>,
    pub harmless: cas_text::commands::Harmless,
    /// The budget of the checkpoints, with the long outputs and the files that plugins replaced.
    pub undo_bytes: u64,
    pub build_folders: Vec<String>,
    pub ignored_build_folders: Vec<String>,
    pub output_bytes: usize,
    pub compact_tokens: usize,
    pub max_rounds: usize,
}

/// What stays in the user's reach whatever is wrong with the plugins.
pub struct Home {
    pub disk: Box<dyn Disk>,
    pub templates: Box<dyn Templates>,
    /// Where an export goes unless the request names a directory.
    pub exports: PathBuf,
    /// Where long outputs are kept. Without it they last as long as the session is open.
    pub spill: Option<PathBuf>,
    /// The same for what commands write to `/tmp`.
    pub temporary: Option<PathBuf>,
    pub checkpoints: CheckpointStore,
    pub serving: Serving,
    pub goals: GoalCache,
}

/// Gives the parts as they are now, and the same ones for as long as no plugin changes. It is asked
/// before each request, so it must be quick.
pub type ServiceSource = Box<dyn FnMut() -> Result<Arc<Services>, Error> + Send>;

/// What the first runner that knows the source says it is. It fails only if all of them do.
async fn recognise(
    runners: &[Arc<dyn Runners>],
    source: &Source,
) -> Result<Option<Language>, Error> {
    let mut outcome = None;
    for runner in runners {
        match runner.recognise(source).await {
            Ok(Some(language)) => return Ok(Some(language)),
            Ok(None) => outcome = Some(Ok(None)),
            Err(error) => _ = outcome.get_or_insert(Err(error)),
        }
    }
    outcome.unwrap_or(Ok(None))
}

/// Returns at once; the engine runs on the current tokio runtime. The [`Events`] are for news that
/// belongs to no request. `open_store` runs where it may block.
pub fn start(
    supply: ServiceSource,
    home: Home,
    open_store: impl FnOnce() -> Result<Store, Error> + Send + 'static,
) -> (Client, Events) {
    launch(supply, Arc::new(home), || open_store().map(Arc::new))
}

fn launch(
    supply: ServiceSource,
    home: Arc<Home>,
    open_store: impl FnOnce() -> Result<Arc<Store>, Error> + Send + 'static,
) -> (Client, Events) {
    let (requests, inbox) = mpsc::unbounded_channel();
    let (events, outbox) = Events::new();
    tokio::spawn(dispatch::serve(supply, home, open_store, inbox, events.clone()));
    (Client { requests: Requests::new(requests), events: outbox }, events)
}

/// Runs blocking work off the async threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(bug)?
}

fn bug(panic: tokio::task::JoinError) -> Error {
    Error::failed(Code::Bug, format!("cas hit a bug: {panic}"))
}

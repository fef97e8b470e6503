//! The plugins and settings that the engine works with.

use std::sync::Arc;

use cas_api::{Autonomy, Error};

use crate::{
    Advisor, AgentPolicy, Catalog, Connector, Intents, Language, ModelSource, Phrases,
    ProjectSettingsReader, Providers, Runners, Sandbox, Shell, Source, Telemetry,
};

/// The plugins, the sandbox, the policy and the settings, as they were at one moment.
#[derive(Clone)]
pub struct Services {
    pub intents: Vec<Arc<dyn Intents>>,
    pub advisors: Vec<Arc<dyn Advisor>>,
    /// The default provider. A session may have chosen another.
    pub model: ModelSource,
    pub providers: Arc<dyn Providers>,
    pub runners: Vec<Arc<dyn Runners>>,
    pub sandbox: Arc<dyn Sandbox>,
    pub catalog: Arc<dyn Catalog>,
    pub phrases: Arc<Phrases>,
    pub connector: Arc<dyn Connector>,
    pub policy: Arc<dyn AgentPolicy>,
    /// It is `None` unless a collector is configured.
    pub telemetry: Option<Arc<dyn Telemetry>>,
    pub shell: Arc<Shell>,
    pub settings: AgentSettings,
    pub project_settings: ProjectSettingsReader,
}

/// The most dollars to spend on models. At a cap, no further request is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct SpendingCaps {
    pub turn_usd: Option<f64>,
    pub session_usd: Option<f64>,
    pub day_usd: Option<f64>,
}

/// The shape that a script wants the answer in.
#[derive(Clone)]
pub struct OutputSchema {
    /// The JSON Schema, for the model.
    pub text: String,
    /// Returns what is wrong with a value, if anything.
    pub fault: Arc<Validator>,
}

pub type Validator = dyn Fn(&serde_json::Value) -> Option<String> + Send + Sync;

/// The user's settings for the agent. `docs/reference/agent.md` explains each.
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
    /// Whether the model gets the few tools of a small one. By default its size decides.
    pub small_model: Option<bool>,
    pub spending: SpendingCaps,
    pub output_schema: Option<OutputSchema>,
}

/// Returns the current services, which stay the same `Arc` until a plugin or a setting changes. It is
/// called before each request, so it must be quick.
pub type ServiceSource = Box<dyn FnMut() -> Result<Arc<Services>, Error> + Send>;

/// Returns the language that the first runner to recognise the source names. Fails only if all fail.
pub async fn recognise(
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

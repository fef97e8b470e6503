//! Assembles the engine from the configuration, the plugins, the sandbox and the store.

mod agent;
mod backend;
pub mod channels;
mod disk;
mod places;
mod provider_set;
mod selection;

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use cas_api::{Autonomy, Client, Code, Error, Update};
use cas_engine::{CheckpointStore, Environment};
use cas_policy::{Extent, Logging, Policy, PolicyStore, Sources};
use cas_ports::{
    Advisor, Intents, ModelSource, OutputSchema, Phrases, Providers, Runners, ServiceSource,
    Services,
};
use cas_registry::{PluginRegistry, PluginSet, Watcher};
use cas_runtime::{Limits, Places, Runtime};
use cas_sandbox::OsSandbox;
use cas_signing::Right;
use cas_telemetry::Spool;
use parking_lot::Mutex;
pub use places::{absolute, file_error, homes, open_store, private_homes, store_of, unopened};
pub use provider_set::ProviderSet;

use crate::{
    args::{Args, Command, admin::PolicyCommand},
    bundled,
    config::{Config, variable},
    console,
    defaults::{Defaults, ShellDefaults},
    providers::ModelLayers,
    switches::ConfigFile,
};

const PLUGIN_CPU: Duration = Duration::from_secs(10);
const PLUGIN_MEMORY_BYTES: usize = 512 << 20;

/// Sends notices and progress to the console until the engine has started, and then to its client.
#[derive(Clone, Default)]
pub struct Reporter(Arc<OnceLock<Recipient>>);

type Recipient = Box<dyn Fn(Update) + Send + Sync>;

impl Reporter {
    fn direct(&self, to: impl Fn(Update) + Send + Sync + 'static) {
        let _ = self.0.set(Box::new(to));
    }

    pub fn send(&self, update: Update) {
        match (self.0.get(), update) {
            (Some(recipient), update) => recipient(update),
            (None, Update::Progress(progress)) => console::progress(&progress),
            (None, Update::Notice { text }) => console::note(&text),
            (None, _) => {}
        }
    }
}

/// What the command line sets for this process alone.
#[derive(Clone, Default)]
pub struct Flags {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub max_turns: Option<usize>,
    pub max_usd: Option<f64>,
    pub output_schema: Option<OutputSchema>,
}

/// Overrides for `cas plugin test`, so that a case touches none of the user's data.
pub struct TestOverrides {
    /// The user's runtime, whose policy, cache and protected files still apply.
    pub user: Arc<Runtime>,
    pub responder: cas_runtime::Responder,
    pub variable: fn(&str) -> Option<String>,
}

/// The configuration and paths, as known before any store is opened or plugin is loaded.
pub struct Setup {
    pub user_home: PathBuf,
    pub cas_home: PathBuf,
    /// The path of the store, or `None` with `--memory`.
    pub store: Option<PathBuf>,
    pub config: Config,
    pub registry: Arc<PluginRegistry>,
    pub reporter: Reporter,
    /// Whether to use an in-process engine even if a backend is running.
    pub is_alone: bool,
    /// Whether it runs the cases of one plugin, in a scratch home that has no other.
    is_for_tests: bool,
    /// The autonomy level from the command line, which overrides the configured one.
    autonomy: Option<Autonomy>,
    flags: Flags,
    /// A random number that tells this process from others.
    started: u64,
    watcher: Mutex<Watcher>,
    default_provider: String,
    relays: BTreeMap<String, Vec<String>>,
    phrases: Arc<Phrases>,
    answers: cas_api::YesNoWords,
    shell: ShellDefaults,
}

impl Setup {
    pub fn load(args: &Args) -> Result<Self, Error> {
        let (user_home, cas_home) = private_homes(args)?;
        let store = store_of(args, &cas_home)?;
        let is_for_the_administrator = matches!(
            args.command,
            Some(
                Command::Background { .. }
                    | Command::Policy(PolicyCommand::Refresh | PolicyCommand::Report)
            )
        );
        let mut setup = Self::assemble(user_home, cas_home, store, None, is_for_the_administrator)?;
        setup.config.agent.autonomy = args.autonomy.unwrap_or(setup.config.agent.autonomy);
        let flags = Flags {
            provider: args.provider.clone(),
            model: args.model.clone(),
            effort: args.effort.clone(),
            max_turns: args.max_turns.map(usize::from),
            max_usd: args.max_usd,
            output_schema: args
                .output_schema
                .as_deref()
                .map(crate::output_schema::load)
                .transpose()?,
        };
        // A backend has its own settings, and would not keep to these.
        let is_plain = matches!(
            flags,
            Flags {
                provider: None,
                model: None,
                effort: None,
                max_turns: None,
                max_usd: None,
                output_schema: None
            }
        );
        Ok(Self { is_alone: args.alone || !is_plain, autonomy: args.autonomy, flags, ..setup })
    }

    pub fn at(
        user_home: PathBuf,
        cas_home: PathBuf,
        store: Option<PathBuf>,
        overrides: Option<TestOverrides>,
    ) -> Result<Self, Error> {
        Self::assemble(user_home, cas_home, store, overrides, false)
    }

    fn assemble(
        user_home: PathBuf,
        cas_home: PathBuf,
        store: Option<PathBuf>,
        overrides: Option<TestOverrides>,
        ignores_faults: bool,
    ) -> Result<Self, Error> {
        let (file, reporter) = (cas_home.join("config.toml"), Reporter::default());
        let (to_user, also) = (reporter.clone(), reporter.clone());
        let mut protected: Vec<_> = [cas_home.clone()].into_iter().chain(store.clone()).collect();
        let (guard, cache, replaced) = match overrides.as_ref().map(|it| it.user.options()) {
            Some(user) => {
                protected.extend(user.places.protected.iter().cloned());
                (user.guard.quiet(), user.cache.clone(), user.places.replaced.clone())
            }
            None => (
                guard(&user_home, &cas_home, store.is_some(), reporter.clone())?,
                cas_home.join("cache/compiled"),
                cas_home.join("replaced"),
            ),
        };
        let switches = Box::new(ConfigFile { path: file, guard: guard.clone(), ignores_faults });
        let (config, is_for_tests) = (switches.load()?, overrides.is_some());
        if !is_for_tests {
            crate::telemetry::announce(&guard, &config);
        }
        let silence = config.timeout()?;
        let runtime = Runtime::new(cas_runtime::Options {
            guard,
            cache,
            limits: Limits { cpu: PLUGIN_CPU, silence, memory_bytes: PLUGIN_MEMORY_BYTES },
            places: Places {
                home: user_home.clone(),
                cas_home: cas_home.clone(),
                protected,
                replaced,
            },
            ca_file: config.ca_file(&cas_home),
            responder: overrides.as_ref().map(|it| it.responder.clone()),
            resolver: None,
            progress: Box::new(move |progress| also.send(Update::Progress(progress))),
        });
        let registry = PluginRegistry::new(cas_registry::Options {
            home: cas_home.clone(),
            keeps_hook_times: store.is_some(),
            bundles: bundled::bundles()?,
            bundled_trust: bundled::bundled_trust()?,
            runtime,
            switches,
            is_built_in: cas_engine::is_built_in,
            variable: overrides.map_or(variable, |it| it.variable),
            report: Arc::new(move |update| to_user.send(update)),
        });
        let Defaults { provider, relays, prompts, obstacles, patterns, answers, shell } =
            Defaults::load()?;
        Ok(Self {
            user_home,
            cas_home,
            store,
            config,
            watcher: Mutex::new(Watcher::new(registry.clone())),
            registry,
            reporter,
            is_alone: false,
            is_for_tests,
            autonomy: None,
            flags: Flags::default(),
            started: cas_api::RequestId::random().0,
            default_provider: provider,
            relays,
            phrases: Arc::new(Phrases { prompts, obstacles, patterns }),
            answers,
            shell,
        })
    }

    pub fn config_file(&self) -> PathBuf {
        self.cas_home.join("config.toml")
    }

    /// Returns a path in cas's home, or `None` with `--memory`.
    fn persistent_path(&self, name: &str) -> Option<PathBuf> {
        self.store.as_ref().map(|_| self.cas_home.join(name))
    }

    /// Returns the current plugin set, reloading it if anything has changed.
    pub fn plugin_set(&self) -> Result<Arc<PluginSet>, Error> {
        let plugin_set = self.watcher.lock().current()?;
        self.check_names(&selection::manifests(&plugin_set))?;
        Ok(plugin_set)
    }

    /// Returns the place for this process's spans, if a collector gets them.
    fn spool(&self, policy: &Policy) -> Option<Spool> {
        let keeps_nothing = self.store.is_none() && policy.collector().is_none();
        let collector = crate::telemetry::collector(policy, &self.config).ok()??;
        (!keeps_nothing && !self.is_for_tests)
            .then(|| crate::telemetry::spool(&self.cas_home, &collector))
    }

    pub fn sandbox(&self) -> Result<OsSandbox, Error> {
        let lost = |cause| Error::failed(Code::Sandbox, format!("cannot find cas itself: {cause}"));
        Ok(OsSandbox::new(cas_sandbox::Options {
            helper: cas_os::process::own_program().map_err(lost)?,
            home: self.user_home.clone(),
            protected: self.registry.runtime().options().places.protected.clone(),
            cache: self.persistent_path("cache/runs"),
            timeout: self.config.run_timeout()?,
            limits: self.config.sandbox,
        }))
    }

    /// Starts an in-process engine. It loads plugins and opens the store only when it needs them.
    pub fn start_engine(self) -> Result<Client, Error> {
        self.check_early()?;
        let sandbox = Arc::new(self.sandbox()?);
        Ok(self.start_engine_with(sandbox, Self::models(false)))
    }

    pub fn start_engine_with(
        self,
        sandbox: Arc<dyn cas_ports::Sandbox>,
        model: impl FnMut(&Self, &ProviderSet) -> Result<ModelSource, Error> + Send + 'static,
    ) -> Client {
        let (path, reporter) = (self.store.clone(), self.reporter.clone());
        let (services_source, home) = self.services_source(sandbox, model);
        let open = move || open_store(path.as_deref()).map(Arc::new);
        let (client, events) = cas_engine::start(services_source, home.into(), open);
        reporter.direct(move |update| events.send(update));
        client
    }

    /// Returns a function that resolves the model. A `/model` choice survives a change of plugins.
    fn models(
        is_served: bool,
    ) -> impl FnMut(&Self, &ProviderSet) -> Result<ModelSource, Error> + Send + 'static {
        let mut known: Option<Arc<ModelLayers>> = None;
        move |setup, providers| {
            let settings = match (setup.selected(&providers.plugin_set), &known) {
                (Ok((_, settings)), _) => settings,
                // The provider's plugin has been removed, and all that needs no model still works.
                (Err(error), Some(known)) => {
                    return Ok(ModelSource { provider: Err(error), models: known.clone() });
                }
                (Err(error), None) => return Err(error),
            };
            known.take_if(|known| known.is_outdated_by(&settings));
            let new = || settings.models(providers.file.clone()).served(is_served).into();
            providers.keep_models(&settings.name, known.get_or_insert_with(new).clone());
            providers.get(None, None)
        }
    }

    fn services_source(
        mut self,
        sandbox: Arc<dyn cas_ports::Sandbox>,
        mut model: impl FnMut(&Self, &ProviderSet) -> Result<ModelSource, Error> + Send + 'static,
    ) -> (ServiceSource, Environment) {
        let places = &self.registry.runtime().options().places;
        let spill = self.persistent_path("spill");
        let checkpoints = CheckpointStore::new(
            self.persistent_path("checkpoints"),
            spill.as_deref(),
            places.replaced.clone(),
            places.protected.clone(),
        );
        let (registry, store) = (self.registry.clone(), self.store.clone());
        let watched_files = move || [registry.watched_files(), store.as_slice().into()].concat();
        let home = Environment {
            disk: Box::new(disk::CheckedDisk::new(self.host_permissions(), self.user_home.clone())),
            exports: self.user_home.join("cas-exports"),
            spill,
            temporary: self.persistent_path("tmp"),
            checkpoints,
            is_served: false,
            site: OnceLock::new(),
            yes_no: self.answers.clone(),
            watched_files: Box::new(watched_files),
            goals: cas_engine::GoalCache::new(self.cas_home.join("workers")),
        };
        let mut last: Option<(Arc<PluginSet>, Arc<Services>)> = None;
        let mut is_fresh = true;
        let services_source: ServiceSource = Box::new(move || {
            let plugin_set = self.watcher.get_mut().current()?;
            if let Some((_, parts)) = last.as_ref().filter(|(old, _)| Arc::ptr_eq(old, &plugin_set))
            {
                return Ok(parts.clone());
            }
            // A configuration change also produces a new plugin set, so reload the file here.
            if !std::mem::take(&mut is_fresh) {
                self.config = Config::load(&self.config_file(), self.registry.guard())?;
                self.config.agent.autonomy = self.autonomy.unwrap_or(self.config.agent.autonomy);
            }
            if !self.is_for_tests {
                plugin_set.check_required()?;
            }
            self.check_names(&selection::manifests(&plugin_set))?;
            let with = |right: Right| {
                let serving = plugin_set.packages().iter().filter(|entry| entry.serves(&right));
                let plugins = serving.map(|entry| plugin_set.plugin(entry).map(Arc::new));
                plugins.collect::<Result<Vec<_>, _>>().map(Vec::into_iter)
            };
            let (providers, cas_home) = (self.provider_set(&plugin_set), self.cas_home.clone());
            let parts = Arc::new(Services {
                intents: with(Right::Intent)?.map(|it| it as Arc<dyn Intents>).collect(),
                advisors: with(Right::Advisor)?.map(|it| it as Arc<dyn Advisor>).collect(),
                runners: with(Right::Runner)?.map(|it| it as Arc<dyn Runners>).collect(),
                model: model(&self, &providers)?,
                providers: Arc::new(providers),
                project_settings: Arc::new(move |directory| {
                    crate::config::project::find(directory, &cas_home)
                }),
                sandbox: sandbox.clone(),
                catalog: plugin_set.clone(),
                phrases: self.phrases.clone(),
                connector: Arc::new(self.connector(&plugin_set)?),
                policy: Arc::new(self.agent_policy()),
                telemetry: self.spool(plugin_set.policy()).map(|it| Arc::new(it) as _),
                shell: Arc::new(self.shell(&plugin_set)),
                settings: self.settings(),
            });
            Ok(last.insert((plugin_set, parts)).1.clone())
        });
        (services_source, home)
    }
}

fn guard(
    user_home: &Path,
    cas_home: &Path,
    has_store: bool,
    to: Reporter,
) -> Result<Arc<PolicyStore>, Error> {
    let own = env::var_os("CAS_POLICY").filter(|path| !path.is_empty());
    // Trim the value, since one from a file with CRLF line endings ends in CR.
    let own =
        own.map(|path| absolute(path.to_str().map_or(path.as_ref(), |it| it.trim_end().as_ref())));
    let warn = Arc::new(move |text| to.send(Update::Notice { text }));
    let extent = if has_store { Extent::Everything } else { Extent::Changes };
    let logging = Logging { folder: cas_home.to_owned(), extent, warn };
    Ok(PolicyStore::new(
        Sources::new(own.transpose()?, user_home.to_owned(), cas_home.join("remote-policies")),
        logging,
    ))
}

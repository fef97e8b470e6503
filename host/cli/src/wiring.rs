//! Puts the engine together from the configuration, the plugins, the sandbox and the store.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use cas_api::{Client, Error, Progress, Update};
use cas_engine::{Parts, Phrases};
use cas_policy::Audit;
use cas_ports::{Intents, Provider, Runners};
use cas_runtime::{Limits, Plugin, ProviderPlugin, Runtime};
use cas_sandbox::OsSandbox;
use cas_signing::Role;
use cas_store::Store;

use crate::{
    args::Args,
    bundled::Bundle,
    config::{self, Config, Defaults, variable},
    providers::Settings,
};

const PLUGIN_CPU: Duration = Duration::from_secs(10);
const PLUGIN_MEMORY_BYTES: usize = 512 << 20;

/// All that is known before anything is opened or loaded.
pub struct Setup {
    pub user_home: PathBuf,
    pub cas_home: PathBuf,
    /// `None` for `--memory`.
    pub store: Option<PathBuf>,
    pub config: Config,
    pub bundles: Vec<Bundle>,
    defaults: Defaults,
}

impl Setup {
    pub fn load(args: &Args) -> Result<Self, Error> {
        let no_home = || Error::usage("config", "there is no home directory").hint("Set HOME.");
        let user_home = env::home_dir().ok_or_else(no_home)?;
        let cas_home = match env::var_os("CAS_HOME").filter(|path| !path.is_empty()) {
            Some(path) => absolute(path.as_ref())?,
            None => user_home.join(".cas"),
        };
        let store = match &args.db {
            _ if args.memory => None,
            Some(path) => Some(absolute(path)?),
            None => Some(cas_home.join("cas.redb")),
        };
        // With its store elsewhere, cas can do without this directory.
        if let (Err(cause), false) =
            (make_private(&cas_home, &user_home), args.memory || args.db.is_some())
        {
            return Err(config::bad(&cas_home, cause).hint("CAS_HOME names another place."));
        }
        let config = Config::load(&cas_home.join("config.toml"))?;
        let setup = Self {
            user_home,
            cas_home,
            store,
            config,
            bundles: Bundle::all()?,
            defaults: Defaults::load()?,
        };
        setup.check_names()?;
        Ok(setup)
    }

    pub fn config_file(&self) -> PathBuf {
        self.cas_home.join("config.toml")
    }

    pub fn audit_file(&self) -> Option<PathBuf> {
        self.store.as_ref().map(|_| self.cas_home.join("audit.jsonl"))
    }

    pub fn bundle(&self, name: &str) -> Result<&Bundle, Error> {
        let found =
            self.bundles.iter().find(|b| b.manifest.name.as_str().eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            let known: Vec<_> =
                self.bundles.iter().map(|bundle| bundle.manifest.name.as_str()).collect();
            Error::usage(
                "config",
                format!("there is no plugin `{name}`; there are {}", known.join(", ")),
            )
        })
    }

    pub fn is_enabled(&self, bundle: &Bundle) -> bool {
        !self
            .config
            .plugins
            .disabled
            .iter()
            .any(|name| name.eq_ignore_ascii_case(bundle.manifest.name.as_str()))
    }

    /// Every provider, with the plugin that has it.
    pub fn providers(&self) -> impl Iterator<Item = (&Bundle, Settings)> {
        let selected = self.selected_name();
        let entries = self
            .bundles
            .iter()
            .flat_map(|b| b.manifest.providers.iter().map(move |entry| (b, entry)));
        entries.map(move |(bundle, entry)| {
            let own = self
                .config
                .providers
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(&entry.name));
            let config = own.map(|(_, config)| config.clone()).unwrap_or_default();
            (
                bundle,
                Settings {
                    entry: entry.clone(),
                    selected: selected.eq_ignore_ascii_case(&entry.name),
                    config,
                },
            )
        })
    }

    pub fn selected(&self) -> Result<(&Bundle, Settings), Error> {
        self.provider_named(&self.selected_name())
    }

    pub fn check_enabled(&self, bundle: &Bundle) -> Result<(), Error> {
        let name = &bundle.manifest.name;
        let disabled = Error::usage("not-set-up", format!("the plugin {name} is disabled"));
        self.is_enabled(bundle)
            .then_some(())
            .ok_or(disabled.hint(format!("`cas plugin enable {name}` turns it on.")))
    }

    pub fn runtime(
        &self,
        progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Result<Arc<Runtime>, Error> {
        Ok(Runtime::new(cas_runtime::Options {
            trust: Bundle::trust()?,
            audit: Arc::new(Audit(self.audit_file())),
            cache: self.cas_home.join("cache/compiled"),
            limits: Limits {
                cpu: PLUGIN_CPU,
                silence: self.config.timeout()?,
                memory_bytes: PLUGIN_MEMORY_BYTES,
            },
            ca_file: self.config.ca_file(&self.cas_home),
            progress: Box::new(progress),
        }))
    }

    pub fn provider(&self, runtime: &Arc<Runtime>) -> Result<Arc<dyn Provider>, Error> {
        let (bundle, settings) = self.selected()?;
        self.check_enabled(bundle)?;
        Ok(Arc::new(ProviderPlugin::new(
            bundle.plugin(runtime),
            settings.profile()?,
            settings.endpoint()?,
        )))
    }

    pub fn sandbox(&self) -> Result<OsSandbox, Error> {
        // This path still works when an update has replaced the file.
        let helper = if cfg!(target_os = "linux") {
            Ok("/proc/self/exe".into())
        } else {
            env::current_exe()
        };
        Ok(OsSandbox::new(cas_sandbox::Options {
            helper: helper.map_err(|cause| {
                Error::failed("sandbox", format!("cannot find cas itself: {cause}"))
            })?,
            home: self.user_home.clone(),
            protected: [self.cas_home.clone()].into_iter().chain(self.store.clone()).collect(),
            cache: self.store.as_ref().map(|_| self.cas_home.join("cache/runs")),
            timeout: self.config.run_timeout()?,
        }))
    }

    /// Loads no plugin and opens no store: the engine does both when it needs them.
    pub fn start_engine(self) -> Result<Client, Error> {
        let path = self.store.clone();
        let parts = |events: cas_engine::Events| {
            let runtime = self.runtime(move |progress| events.send(Update::Progress(progress)))?;
            let with_role = |role| {
                let fills = move |bundle: &&Bundle| bundle.manifest.roles.contains(&role);
                self.bundles
                    .iter()
                    .filter(fills)
                    .filter(|b| self.is_enabled(b))
                    .map(|b| b.plugin(&runtime))
            };
            let remembered = self.store.as_ref().map(|_| self.config_file());
            Ok(Parts {
                intents: with_role(Role::Intent)
                    .map(|p: Plugin| Arc::new(p) as Arc<dyn Intents>)
                    .collect(),
                runners: with_role(Role::Runner)
                    .map(|p: Plugin| Arc::new(p) as Arc<dyn Runners>)
                    .collect(),
                provider: self.provider(&runtime),
                models: Arc::new(self.selected()?.1.models(remembered)),
                sandbox: Arc::new(self.sandbox()?),
                phrases: Phrases {
                    prompts: self.defaults.prompts,
                    patterns: self.defaults.patterns,
                },
            })
        };
        cas_engine::start(parts, move || open_store(path.as_deref()))
    }

    fn selected_name(&self) -> String {
        variable("CAS_PROVIDER")
            .or(self.config.provider.clone())
            .unwrap_or(self.defaults.provider.clone())
    }

    fn provider_named(&self, name: &str) -> Result<(&Bundle, Settings), Error> {
        self.providers()
            .find(|(_, settings)| settings.entry.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                let known: Vec<_> =
                    self.providers().map(|(_, settings)| settings.entry.name).collect();
                Error::usage(
                    "config",
                    format!("there is no provider `{name}`; there are {}", known.join(", ")),
                )
            })
    }

    /// A misspelt name would otherwise leave a plugin on, or a setting without effect.
    fn check_names(&self) -> Result<(), Error> {
        let plugins = self.config.plugins.disabled.iter().map(|name| self.bundle(name).map(drop));
        let providers =
            self.config.providers.keys().map(|name| self.provider_named(name).map(drop));
        plugins
            .chain(providers)
            .collect::<Result<(), _>>()
            .map_err(|error| config::bad(&self.config_file(), error))
    }
}

pub fn open_store(path: Option<&Path>) -> Result<Store, Error> {
    let Some(path) = path else { return Ok(Store::in_memory()?) };
    path.parent().into_iter().for_each(|parent| drop(fs::create_dir_all(parent)));
    Store::open(path).map_err(|cause| {
        Error::failed("store", format!("cannot open the store {}: {cause}", path.display()))
            .hint("The file was not changed. --db PATH uses another store, and --memory none.")
    })
}

pub fn absolute(path: &Path) -> Result<PathBuf, Error> {
    std::path::absolute(path)
        .map_err(|cause| Error::usage("path", format!("{}: {cause}", path.display())))
}

/// Compiled code is loaded from here, so nobody else may write to it. A directory that is not
/// cas's alone, such as the home directory or `/tmp`, keeps its mode.
fn make_private(directory: &Path, user_home: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        const STICKY: u32 = 0o1000;

        let mode = directory.metadata()?.permissions().mode();
        if mode & 0o077 != 0 && mode & STICKY == 0 && !user_home.starts_with(directory) {
            fs::set_permissions(directory, fs::Permissions::from_mode(0o700))?;
        }
    }
    Ok(())
}

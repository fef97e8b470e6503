//! The user's plugins: what is installed, trusted and granted, and where it comes from.
//!
//! A [`PluginRegistry`] manages the files under the cas home. A [`PluginSet`] is a snapshot of
//! them. It is read from an index, so creating one opens no package.

mod catalog;
mod ceilings;
mod consent;
mod development;
mod disk;
mod entry;
mod grants;
mod handles;
mod hook_times;
mod hooks;
mod import;
mod index;
mod indexes;
mod install;
mod journal;
mod lending;
mod lock;
mod login;
mod plugin_set;
mod publishers;
mod releases;
mod replacements;
mod report;
mod required;
mod revocations;
mod scripts;
mod secrets;
mod settings;
mod source;
mod workbench;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use cas_api::{Code, Error, Update};
use cas_policy::{Permissions, PolicyStore, Subject, audit::Event};
use cas_runtime::Runtime;
use cas_signing::{Algorithm, Digest, Manifest, SigningKey, Trust};
pub use ceilings::Row;
pub use consent::ConsentPrompt;
pub use development::Development;
pub use disk::{read_bytes, read_text, write_new, write_over};
pub use entry::{Entry, Origin, Status};
pub use indexes::build_index;
pub use install::InstallOptions;
pub use login::{Login, ServerLogin, ServerLoginOptions};
use parking_lot::Mutex;
pub use plugin_set::{PluginSet, Watcher};
pub use report::signatures;
pub use secrets::{SecretBackend, Secrets};
pub use source::{Import, Source, download_file, http_client};

/// The publisher of the plugins bundled in the binary. No other package may use this name.
pub const BUNDLED_PUBLISHER: &str = "cas";

const MAX_KEY_BYTES: usize = 64 << 10;

pub struct Bundle {
    pub manifest: Arc<Manifest>,
    pub digest: Digest,
    pub bytes: &'static [u8],
}

/// What the user's configuration says about plugins.
#[derive(Default)]
pub struct PluginsConfig {
    pub disabled: Vec<String>,
    /// The plugins that are on although they are off by default.
    pub enabled: Vec<String>,
    /// Each plugin's settings, by the plugin's name.
    pub settings: BTreeMap<String, serde_json::Map<String, serde_json::Value>>,
}

/// Access to the part of the user's configuration that is about plugins.
pub trait Switches: Send + Sync {
    fn file(&self) -> PathBuf;

    fn read(&self) -> Result<PluginsConfig, Error>;

    /// Turns a plugin on or off. One that `is_opt_in` is off unless it is listed as enabled.
    fn set(&self, name: &str, enabled: bool, is_opt_in: bool) -> Result<(), Error>;

    /// Sets one of a plugin's settings, or with no `value` removes it.
    fn set_setting(
        &self,
        plugin: &str,
        key: &str,
        value: Option<&serde_json::Value>,
    ) -> Result<(), Error>;
}

pub struct Options {
    pub home: PathBuf,
    /// Whether the time that hooks take is kept on disk.
    pub keeps_hook_times: bool,
    pub bundles: Vec<Arc<Bundle>>,
    /// Trusts the key that the bundled plugins were signed with.
    pub bundled_trust: Trust,
    pub runtime: Arc<Runtime>,
    pub switches: Box<dyn Switches>,
    /// Tells whether a name belongs to one of cas's built-in commands.
    pub is_built_in: fn(&str) -> bool,
    /// Reads an environment variable.
    pub variable: fn(&str) -> Option<String>,
    /// Receives notices and progress updates.
    pub report: Arc<dyn Fn(Update) + Send + Sync>,
}

pub struct PluginRegistry {
    options: Options,
    handles: handles::Handles,
    secrets: Arc<Secrets>,
    /// The hooks' times that have not been stored yet.
    hook_times: Mutex<hook_times::Times>,
    /// The problems that have already been reported to the user.
    told: Mutex<BTreeSet<String>>,
}

impl PluginRegistry {
    pub fn new(options: Options) -> Arc<Self> {
        let secrets = Secrets::new(options.home.join("secrets.toml"), options.variable).into();
        let (handles, hook_times, told) = Default::default();
        Arc::new(Self { options, secrets, handles, hook_times, told })
    }

    pub fn runtime(&self) -> &Arc<Runtime> {
        &self.options.runtime
    }

    pub fn guard(&self) -> &Arc<PolicyStore> {
        &self.options.runtime.options().guard
    }

    /// Returns the permissions of cas itself, which only a policy limits.
    pub fn host_permissions(&self) -> Permissions {
        Permissions::new(self.guard().clone(), Subject::Host, Vec::new())
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Logs an audit event. Call it before the action, and do not perform the action if it fails.
    pub fn record(&self, plugin: &str, event: Event) -> Result<(), Error> {
        self.guard().record(&*self.guard().policy()?, plugin, event)
    }

    fn switch(&self, name: &str, enabled: bool) -> Result<(), Error> {
        if !enabled {
            self.check_optional(name, "disable")?;
        }
        self.record(name, if enabled { Event::Enable } else { Event::Disable })?;
        let is_opt_in = |it: &Arc<Bundle>| it.manifest.opt_in && it.manifest.name.as_str() == name;
        self.options.switches.set(name, enabled, self.options.bundles.iter().any(is_opt_in))
    }

    /// Returns the problems that have been reported to the user and are not yet fixed.
    pub fn problems(&self) -> Vec<String> {
        self.told.lock().iter().cloned().collect()
    }

    pub fn bundles(&self) -> &[Arc<Bundle>] {
        &self.options.bundles
    }

    pub fn scripts_directory(&self) -> PathBuf {
        self.options.home.join("plugins")
    }

    /// Returns a private key that never leaves this machine, and makes it if there is none.
    fn own_key(&self, name: &str) -> Result<SigningKey, Error> {
        let path = self.directory().join(name);
        if !path.exists() {
            let pem = SigningKey::generate(Algorithm::default()).and_then(|key| key.to_pem());
            let written = disk::write_new(&path, pem.map_err(install::refused)?.as_bytes(), 0o600);
            written.or_else(|error| if path.exists() { Ok(()) } else { Err(error) })?;
        }
        let key = disk::read_text(&path, MAX_KEY_BYTES)?.parse();
        key.map_err(|why| Error::usage(Code::Key, format!("{}: {why}", path.display())))
    }

    fn directory(&self) -> PathBuf {
        self.options.home.join("installed")
    }

    fn notice(&self, text: String) {
        (self.options.report)(Update::Notice { text });
    }
}

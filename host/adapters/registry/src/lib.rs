//! The user's plugins: what is installed, trusted and granted, and where it comes from.
//!
//! A [`PluginRegistry`] is the files under the cas home. A [`PluginSet`] is what they held at one moment, read
//! from an index, so that making one opens no package.

mod catalog;
mod ceilings;
mod consent;
mod development;
mod disk;
mod entry;
mod grants;
mod handles;
mod index;
mod install;
mod journal;
mod lock;
mod plugin_set;
mod publishers;
mod releases;
mod replacements;
mod report;
mod scripts;
mod secrets;
mod source;

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use cas_api::{Error, Update};
use cas_policy::{PolicyStore, audit::Event};
use cas_runtime::Runtime;
use cas_signing::{Digest, Manifest, Trust};
pub use ceilings::Row;
pub use consent::ConsentPrompt;
pub use development::Development;
pub use disk::{read_bytes, read_text, write_new, write_over};
pub use entry::{Entry, Origin, Status};
pub use install::InstallOptions;
use parking_lot::Mutex;
pub use plugin_set::{PluginSet, Watcher};
pub use report::signatures;
pub use secrets::{SecretBackend, Secrets};
pub use source::Source;

/// The publisher of the plugins that the binary carries. No other package can have this name.
pub const BUNDLED_PUBLISHER: &str = "cas";

pub struct Bundle {
    pub manifest: Arc<Manifest>,
    pub digest: Digest,
    pub bytes: &'static [u8],
}

/// Which plugins the user has turned off. That is part of their configuration.
pub trait Switches: Send + Sync {
    fn file(&self) -> PathBuf;

    fn disabled(&self) -> Result<Vec<String>, Error>;

    fn set(&self, name: &str, enabled: bool) -> Result<(), Error>;
}

pub struct Options {
    pub home: PathBuf,
    pub bundles: Vec<Arc<Bundle>>,
    /// The key that the bundled plugins were signed with.
    pub bundled_trust: Trust,
    pub runtime: Arc<Runtime>,
    pub switches: Box<dyn Switches>,
    /// Whether a command's name is one of cas's own.
    pub is_built_in: fn(&str) -> bool,
    /// Reads the environment.
    pub variable: fn(&str) -> Option<String>,
    /// Gets notices and progress.
    pub report: Arc<dyn Fn(Update) + Send + Sync>,
}

pub struct PluginRegistry {
    options: Options,
    handles: handles::Handles,
    secrets: Secrets,
    /// The problems that the user has been told of.
    told: Mutex<BTreeSet<String>>,
}

impl PluginRegistry {
    pub fn new(options: Options) -> Arc<Self> {
        let secrets = Secrets::new(options.home.join("secrets.toml"), options.variable);
        Arc::new(Self { options, secrets, handles: Default::default(), told: Mutex::default() })
    }

    pub fn runtime(&self) -> &Arc<Runtime> {
        &self.options.runtime
    }

    pub fn guard(&self) -> &Arc<PolicyStore> {
        &self.options.runtime.options().guard
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Comes before the action, which must not happen if this fails.
    pub fn record(&self, plugin: &str, event: Event) -> Result<(), Error> {
        self.guard().record(&*self.guard().policy()?, plugin, event)
    }

    fn switch(&self, name: &str, enabled: bool) -> Result<(), Error> {
        self.record(name, if enabled { Event::Enable } else { Event::Disable })?;
        self.options.switches.set(name, enabled)
    }

    /// Those that the user has been told of, and that still hold.
    pub fn problems(&self) -> Vec<String> {
        self.told.lock().iter().cloned().collect()
    }

    pub fn bundles(&self) -> &[Arc<Bundle>] {
        &self.options.bundles
    }

    pub fn scripts_directory(&self) -> PathBuf {
        self.options.home.join("plugins")
    }

    fn directory(&self) -> PathBuf {
        self.options.home.join("installed")
    }

    fn notice(&self, text: String) {
        (self.options.report)(Update::Notice { text });
    }
}

//! The user's plugins: what is installed, trusted and granted, and where it comes from.
//!
//! A [`Library`] is the files under the cas home. A [`Shelf`] is what they held at one moment, read
//! from an index, so that making one opens no package.

mod catalog;
mod consent;
mod development;
mod disk;
mod entry;
mod grants;
mod handles;
mod index;
mod install;
mod lock;
mod publishers;
mod releases;
mod report;
mod scripts;
mod shelf;
mod source;

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use cas_api::{Error, Update};
use cas_runtime::Runtime;
use cas_signing::{Manifest, Trust};
pub use consent::Person;
pub use development::Development;
pub use disk::{read_bytes, read_text, write_new, write_over};
pub use entry::{Entry, Origin, Status};
pub use install::Wishes;
pub use report::signatures;
pub use shelf::{Shelf, Watcher};
pub use source::Source;

/// The publisher of the plugins that the binary carries. No other package can have this name.
pub const BUNDLED_PUBLISHER: &str = "cas";

pub struct Bundle {
    pub manifest: Arc<Manifest>,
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
    pub bundles: Vec<Bundle>,
    /// The key that the bundled plugins were signed with.
    pub bundled_trust: Trust,
    pub runtime: Arc<Runtime>,
    pub switches: Box<dyn Switches>,
    /// Whether a command's name is one of cas's own.
    pub is_built_in: fn(&str) -> bool,
    /// Reads a secret from the environment.
    pub variable: fn(&str) -> Option<String>,
    /// Gets notices and progress.
    pub report: Arc<dyn Fn(Update) + Send + Sync>,
}

pub struct Library {
    options: Options,
    handles: handles::Handles,
    /// The problems that the user has been told of.
    told: Mutex<BTreeSet<String>>,
}

impl Library {
    pub fn new(options: Options) -> Arc<Self> {
        Arc::new(Self { options, handles: Default::default(), told: Mutex::default() })
    }

    pub fn runtime(&self) -> &Arc<Runtime> {
        &self.options.runtime
    }

    pub fn bundles(&self) -> &[Bundle] {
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

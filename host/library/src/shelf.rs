//! The library at one moment.

use std::{path::PathBuf, sync::Arc};

use cas_api::Error;
use cas_ports::Listed;
use cas_signing::{PluginName, Rights, Trust};
use tokio::sync::OnceCell;

use crate::{
    Entry, Library, Origin, Status,
    development::dev_name,
    disk::{Stamp, stamp},
    index::{Index, Release},
};

pub struct Shelf {
    pub(crate) library: Arc<Library>,
    pub(crate) index: Index,
    pub(crate) disabled: Vec<String>,
    /// In the order in which they get a name that several want: bundled, in development, installed.
    packages: Vec<Entry>,
    pub(crate) scripts: OnceCell<Vec<Entry>>,
    pub(crate) commands: OnceCell<Vec<Listed>>,
}

impl Library {
    /// Reads the index and the configuration, and nothing else.
    pub fn shelf(self: &Arc<Self>) -> Result<Shelf, Error> {
        let (mut index, disabled) = (self.index()?, self.options.switches.disabled()?);
        index.development.retain(|name, _| self.is_in_development(name));
        let (scripts, commands) = Default::default();
        let library = self.clone();
        let mut shelf = Shelf { library, index, disabled, packages: Vec::new(), scripts, commands };

        let bundles = self.options.bundles.iter();
        let origins = (bundles
            .map(|bundle| Origin::Bundled(bundle.manifest.clone(), bundle.bytes)))
        .chain(shelf.index.development.values().cloned().map(Origin::Development))
        .chain(shelf.index.plugins.values().map(|it| Origin::Installed(it.current.clone())));
        shelf.packages = origins.filter_map(|origin| shelf.entry(origin)).collect();
        Ok(shelf)
    }
}

impl Shelf {
    pub fn library(&self) -> &Arc<Library> {
        &self.library
    }

    pub fn trust(&self) -> &Trust {
        &self.index.publishers
    }

    /// Everything but the scripts, which have to be run to be known.
    pub fn packages(&self) -> &[Entry] {
        &self.packages
    }

    pub async fn entries(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.packages.iter().chain(self.scripts().await)
    }

    /// By its whole name, or by the part after the publisher if only one has that.
    pub async fn find(&self, name: &str) -> Result<&Entry, Error> {
        let exact = |entry: &&Entry| entry.name.eq_ignore_ascii_case(name);
        if let Some(entry) = self.packages.iter().find(exact) {
            return Ok(entry);
        }
        let near = |entry: &&Entry| {
            let whole = entry.name.trim_end_matches("@dev");
            let short = whole.split_once('/').map(|(_, short)| short);
            let stem = whole.rsplit_once('.').map(|(stem, _)| stem);
            [Some(whole), short, stem].into_iter().flatten().any(|it| it.eq_ignore_ascii_case(name))
        };
        let all = self.entries().await;
        match (all.clone().find(exact), &all.filter(near).collect::<Vec<_>>()[..]) {
            (Some(entry), _) | (None, &[entry]) => Ok(entry),
            (None, []) => Err(Error::usage("no-plugin", format!("there is no plugin `{name}`"))
                .hint("`cas plugin list` shows them.")),
            (None, several) => {
                let names: Vec<_> = several.iter().map(|entry| &*entry.name).collect();
                Err(Error::usage("no-plugin", format!("`{name}` may be {}", names.join(" or "))))
            }
        }
    }

    pub(crate) fn is_disabled(&self, name: &str) -> bool {
        self.disabled.iter().any(|disabled| disabled.eq_ignore_ascii_case(name))
    }

    fn entry(&self, origin: Origin) -> Option<Entry> {
        let (manifest, name) = match &origin {
            Origin::Bundled(manifest, _) => (&**manifest, manifest.name.to_string()),
            Origin::Installed(release) => (&release.manifest, release.manifest.name.to_string()),
            Origin::Development(release) => (&release.manifest, dev_name(&release.manifest.name)),
            Origin::Script { .. } => return None,
        };
        let requested = manifest.rights();
        // Installing cas is the consent to what its own plugins ask for.
        let bundled = matches!(origin, Origin::Bundled(..));
        let implied = if bundled { requested.clone() } else { Rights::default() };
        let granted = requested.within(&self.index.granted(&name, implied));
        let distrust = match &origin {
            Origin::Installed(release) => self.index.vouch(release).err(),
            _ => None,
        };
        let shadowed = self.index.development.contains_key(&manifest.name)
            && !matches!(origin, Origin::Development(_));
        let status = match distrust {
            _ if shadowed => Status::Shadowed,
            _ if self.is_disabled(&name) => Status::Disabled,
            Some(error) => Status::Revoked(error.message),
            None => Status::Enabled,
        };
        Some(Entry { name, origin, requested, granted, status })
    }
}

impl Index {
    /// Whether a release that was verified when it was installed is still trusted.
    pub fn vouch(&self, Release { manifest, digest, signers, .. }: &Release) -> Result<(), Error> {
        let checked = self.publishers.check(manifest, *digest, signers);
        checked.map(drop).map_err(|error| Error::refused("signature", error))
    }
}

/// Gives the same shelf until one of its files changes, at the cost of a look at each.
pub struct Watcher {
    library: Arc<Library>,
    stamps: Vec<(Stamp, PathBuf)>,
    last: Option<Arc<Shelf>>,
}

impl Watcher {
    pub fn new(library: Arc<Library>) -> Self {
        Self { library, stamps: Vec::new(), last: None }
    }

    pub fn current(&mut self) -> Result<Arc<Shelf>, Error> {
        let library = &self.library;
        // Taken before the reading, so that a change in between is seen the next time.
        let files = [library.index_file(), library.options.switches.file()].into_iter();
        let files = files.chain(library.script_files());
        let stamps: Vec<_> = files.map(|path| (stamp(&path), path)).collect();
        let alive = |name: &PluginName| library.is_in_development(name);
        let same =
            |shelf: &Arc<Shelf>| self.stamps == stamps && shelf.index.development.keys().all(alive);
        let shelf =
            self.last.take().filter(same).map_or_else(|| library.shelf().map(Arc::new), Ok)?;
        self.stamps = stamps;
        Ok(self.last.insert(shelf).clone())
    }
}

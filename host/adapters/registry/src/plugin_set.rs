//! [`PluginSet`], a snapshot of the registry, and the [`Watcher`] that keeps one up to date.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use cas_api::{Code, Error};
use cas_os::files::{Stamp, stamp};
use cas_policy::{Package, Policy, Provenance, Subject};
use cas_ports::{CommandListing, Hook, Toolbox};
use cas_signing::{Inspection, MAX_PACKAGE_BYTES, PluginName, Right, Rights, SettingEntry, Trust};
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use crate::{
    BUNDLED_PUBLISHER, Entry, Origin, PluginRegistry, PluginsConfig, Source, Status,
    development::dev_name,
    disk::read_bytes,
    index::{Index, Release},
    revocations::RevokedByIndexes,
};

pub struct PluginSet {
    pub(crate) registry: Arc<PluginRegistry>,
    pub(crate) index: Index,
    pub(crate) policy: Arc<Policy>,
    /// The user's trust store plus the policy's keys, or `None` if the policy has no keys.
    trust: Option<Trust>,
    pub(crate) revoked: RevokedByIndexes,
    config: PluginsConfig,
    /// The plugins, in order of priority when names clash: bundled, development, installed.
    packages: Vec<Entry>,
    pub(crate) scripts: OnceCell<Vec<Entry>>,
    pub(crate) commands: OnceCell<Vec<CommandListing>>,
    pub(crate) hooks: OnceCell<Vec<Arc<Hook>>>,
    pub(crate) toolboxes: OnceCell<Vec<Arc<dyn Toolbox>>>,
}

impl PluginRegistry {
    /// Takes a snapshot. It reads the policy, the index and the configuration, but no package.
    pub fn plugin_set(self: &Arc<Self>) -> Result<PluginSet, Error> {
        self.plugin_set_under(self.guard().policy()?)
    }

    /// Describes the plugins under `policy`. Whether one runs still depends on the policy in force.
    pub fn plugin_set_under(self: &Arc<Self>, policy: Arc<Policy>) -> Result<PluginSet, Error> {
        let (mut index, config) = (self.index()?, self.options.switches.read()?);
        index.development.retain(|name, _| self.is_in_development(name));
        let trust = policy.keys().next().map(|_| index.trust(&policy));
        let (registry, (packages, scripts, commands, hooks, toolboxes)) =
            (self.clone(), Default::default());
        let mut plugin_set = PluginSet {
            registry,
            index,
            policy,
            trust,
            revoked: self.revoked_by_indexes()?,
            config,
            packages,
            scripts,
            commands,
            hooks,
            toolboxes,
        };

        let Index { development, plugins, .. } = &plugin_set.index;
        let origins = (self.options.bundles.iter().cloned().map(Origin::Bundled))
            .chain(development.values().cloned().map(Origin::Development))
            .chain(plugins.values().map(|it| Origin::Installed(it.current.clone())));
        plugin_set.packages = origins.filter_map(|origin| plugin_set.entry(origin)).collect();
        for name in plugin_set.secret_names() {
            let variable = Right::Variable(name);
            plugin_set.packages.iter_mut().for_each(|entry| entry.granted.remove(&variable));
        }
        Ok(plugin_set)
    }
}

impl PluginSet {
    pub fn registry(&self) -> &Arc<PluginRegistry> {
        &self.registry
    }

    pub fn trust(&self) -> &Trust {
        self.trust.as_ref().unwrap_or(&self.index.publishers)
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Returns the variables that hold secrets, which are hidden from all plugins and programs. A
    /// third-party plugin cannot add one just by requesting it, or it could claim `PATH`.
    pub fn secret_names(&self) -> BTreeSet<String> {
        let name = |right: &Right| match right {
            Right::Secret(binding) => Some(binding.split('@').next()?.to_owned()),
            _ => None,
        };
        let packages = self.packages.iter();
        let held = packages.map(|it| if it.is_bundled() { &it.requested } else { &it.granted });
        let all = held.chain(self.index.grants.values().map(|grant| &grant.revoked));
        all.flat_map(Rights::iter).filter_map(name).chain(self.registry.secrets.names()).collect()
    }

    pub fn subject(&self, entry: &Entry) -> Result<Subject, Error> {
        match &entry.origin {
            Origin::Script { script, engine, .. } => {
                self.script_subject(&script.file, self.engine_named(engine)?)
            }
            origin => Ok(Subject::Package(self.package(origin)?.into())),
        }
    }

    pub(crate) fn script_subject(&self, file: &str, engine: &Entry) -> Result<Subject, Error> {
        Ok(Subject::Script { file: file.to_owned(), engine: self.package(&engine.origin)?.into() })
    }

    pub(crate) fn engine_named(&self, name: &str) -> Result<&Entry, Error> {
        let engine = self.packages.iter().find(|package| package.name == name);
        engine.ok_or_else(|| Error::failed(Code::Bug, "a script has no engine"))
    }

    /// Fails, and logs the denial, if the policy does not allow `package` to run.
    pub(crate) fn admit(&self, package: Package) -> Result<(), Error> {
        let subject = Subject::Package(package.into());
        let admitted = self.policy.admit(&subject);
        admitted.map_err(|denial| self.registry.guard().deny(&self.policy, denial))?;
        self.registry.guard().try_out_once(&self.policy, |trial| trial.admit(&subject));
        Ok(())
    }

    /// Checks a package against the policy, ignoring where it came from. Nothing is logged.
    pub fn check_package(&self, found: &Inspection) -> Result<(), Error> {
        let package = Release::found(found, String::new()).package(Some(self.trust()));
        let package = Package { provenance: Provenance::Unknown, ..package };
        Ok(self.policy.admit(&Subject::Package(package.into()))?)
    }

    /// Returns the entry that the package in `file` would have if it were installed with `--yes`.
    pub fn preview(&self, file: &Path) -> Result<Entry, Error> {
        let bad = |why| Error::refused(Code::Package, format!("{}: {why}", file.display()));
        let found = cas_signing::inspect(&read_bytes(file, MAX_PACKAGE_BYTES)?).map_err(bad)?;
        let release = Release::found(&found, Source::parse(&file.to_string_lossy())?.to_string());
        let entry = self.entry(Origin::Installed(release.into()));
        let mut entry = entry.ok_or_else(|| Error::failed(Code::Bug, "a package is no script"))?;
        entry.granted.extend(entry.requested.iter().filter(|it| !it.is_explicit()).cloned());
        Ok(entry)
    }

    fn package(&self, origin: &Origin) -> Result<Package, Error> {
        Ok(match origin {
            Origin::Bundled(bundle) => {
                let publisher = self.registry.options.bundled_trust.publisher(BUNDLED_PUBLISHER);
                let signers: Vec<_> = publisher.iter().flat_map(|it| &it.keys).cloned().collect();
                Package {
                    name: bundle.manifest.name.clone(),
                    version: bundle.manifest.version.clone(),
                    digest: bundle.digest,
                    trusted: signers.clone(),
                    signers,
                    provenance: Provenance::Bundled,
                }
            }
            Origin::Installed(release) => release.package(Some(self.trust())),
            Origin::Development(release) => release.package(None),
            Origin::Script { .. } => {
                return Err(Error::failed(Code::Bug, "a script is no package"));
            }
        })
    }

    /// Returns every entry except the scripts, which must be run to learn their commands.
    pub fn packages(&self) -> &[Entry] {
        &self.packages
    }

    pub async fn entries(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.packages.iter().chain(self.scripts().await)
    }

    /// Finds an entry by its full name, or by its short name if that is unambiguous.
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
            (None, []) => Err(Error::usage(Code::NoPlugin, format!("there is no plugin `{name}`"))
                .hint("`cas plugin list` shows them.")),
            (None, several) => {
                let names: Vec<_> = several.iter().map(|entry| &*entry.name).collect();
                Err(Error::usage(Code::NoPlugin, format!("`{name}` may be {}", names.join(" or "))))
            }
        }
    }

    pub(crate) fn is_disabled(&self, name: &str) -> bool {
        self.config.disabled.iter().any(|disabled| disabled.eq_ignore_ascii_case(name))
    }

    /// Returns each of a plugin's settings: the policy's value, or else the user's, or else the default.
    /// A required plugin takes none from the user.
    pub fn settings(&self, entry: &Entry) -> Result<Map<String, Value>, Error> {
        let (name, none) = (entry.configured_name(), Map::new());
        let fixed = self.policy.fixed_settings(name);
        SettingEntry::values(entry.settings(), &fixed).map_err(|why| {
            Error::usage(
                Code::Policy,
                format!("under [plugins.settings.\"{name}\"] in the policy, {why}"),
            )
        })?;
        let own = self.config.settings.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        let mut given =
            own.filter(|_| !self.policy.manages(name)).map_or(&none, |(_, given)| given).clone();
        given.retain(|key, _| !fixed.keys().any(|it| it.eq_ignore_ascii_case(key)));
        given.extend(fixed);
        SettingEntry::values(entry.settings(), &given).map_err(|why| {
            let file = self.registry.options.switches.file();
            Error::usage(
                Code::Config,
                format!("{}: under [plugins.\"{name}\"], {why}", file.display()),
            )
        })
    }

    /// Returns the entries in the order in which they get the names of their commands and tools.
    pub(crate) async fn by_priority(&self) -> impl Iterator<Item = &Entry> {
        let all = self.entries().await;
        all.clone().filter(|entry| !entry.yields()).chain(all.filter(|entry| entry.yields()))
    }

    fn entry(&self, origin: Origin) -> Option<Entry> {
        let (manifest, name) = match &origin {
            Origin::Bundled(bundle) => (&*bundle.manifest, bundle.manifest.name.to_string()),
            Origin::Installed(release) => (&release.manifest, release.manifest.name.to_string()),
            Origin::Development(release) => (&release.manifest, dev_name(&release.manifest.name)),
            Origin::Script { .. } => return None,
        };
        let requested = manifest.rights();
        let advance = || self.policy.grant(&name, &requested).unwrap_or_default();
        let (implied, distrust) = match &origin {
            // By installing cas, the user has agreed to what the bundled plugins request.
            Origin::Bundled(_) => {
                let mut implied = advance();
                implied.extend(requested.iter().cloned());
                (implied, None)
            }
            Origin::Installed(release) => {
                (advance(), self.revoked.check(release, self.trust(), &self.policy).err())
            }
            _ => (Rights::default(), None),
        };
        let is_required = self.policy.requirement(&name).is_some();
        let mut held = self.index.granted(&name, implied.clone());
        held.extend(implied.iter().filter(|_| is_required).cloned());
        let granted = requested.keeps(&held);
        let package = self.policy.id().and_then(|_| self.package(&origin).ok());
        let denial = package.and_then(|it| self.policy.admit(&Subject::Package(it.into())).err());
        let shadowed = self.index.development.contains_key(&manifest.name)
            && !matches!(origin, Origin::Development(_));
        let is_off = manifest.opt_in
            && matches!(origin, Origin::Bundled(_))
            && !self.config.enabled.iter().any(|enabled| enabled.eq_ignore_ascii_case(&name));
        let status = match (denial, distrust) {
            _ if shadowed && !is_required => Status::Shadowed,
            _ if (is_off || self.is_disabled(&name)) && !is_required => Status::Disabled,
            (Some(denial), _) => Status::Forbidden(denial.to_string()),
            (_, Some(error)) => Status::Revoked(error.message),
            _ => Status::Enabled,
        };
        Some(Entry { name, origin, requested, granted, status })
    }
}

impl PluginRegistry {
    /// Lists the files and folders whose change may change the plugin set.
    pub fn watched_files(&self) -> Vec<PathBuf> {
        let policy = self.guard().sources().watched_files();
        [self.own_files().into(), vec![self.scripts_directory()], self.script_files(), policy]
            .concat()
    }

    fn own_files(&self) -> [PathBuf; 4] {
        [
            self.index_file(),
            self.revoked_file(),
            self.options.switches.file(),
            self.secrets.file.clone(),
        ]
    }
}

/// Caches a [`PluginSet`] until one of its files changes. Each call checks every file's stamp.
pub struct Watcher {
    registry: Arc<PluginRegistry>,
    stamps: Vec<(Stamp, PathBuf)>,
    last: Option<Arc<PluginSet>>,
}

impl Watcher {
    pub fn new(registry: Arc<PluginRegistry>) -> Self {
        Self { registry, stamps: Vec::new(), last: None }
    }

    pub fn current(&mut self) -> Result<Arc<PluginSet>, Error> {
        let registry = &self.registry;
        // Take the stamps before reading, so that a change in between is noticed next time.
        let files = registry.own_files().into_iter().chain(registry.script_files());
        let stamps: Vec<_> = files.map(|path| (stamp(&path), path)).collect();
        let alive = |name: &PluginName| registry.is_in_development(name);
        let policy = registry.guard().policy()?;
        let same = |plugin_set: &Arc<PluginSet>| {
            self.stamps == stamps
                && Arc::ptr_eq(&plugin_set.policy, &policy)
                && plugin_set.index.development.keys().all(alive)
        };
        let cached = self.last.take().filter(same);
        let plugin_set = cached.map_or_else(|| registry.plugin_set().map(Arc::new), Ok)?;
        self.stamps = stamps;
        Ok(self.last.insert(plugin_set).clone())
    }
}

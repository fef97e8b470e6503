//! Builds the backend's channels from the configuration.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use cas_api::{Client, Code, Error, GoalInfo};
use cas_channels::{ChannelSetup, Host};
use cas_engine::EnginePool;
use cas_grpc::local::Folder;
use cas_ports::ChatService;
use cas_registry::{Entry, PluginSet, Watcher};
use cas_remote::BackendFinder;
use cas_runtime::{BoundSecret, ChannelPlugin, Endpoint, Plugin};
use cas_signing::ChannelEntry;
use parking_lot::Mutex;

use super::Setup;
use crate::{
    address,
    config::{ChannelConfig, Config},
};

/// Returns every channel that a plugin declares, with that plugin. Usable channels come first.
pub fn offered(plugin_set: &PluginSet) -> Vec<(&Entry, &ChannelEntry)> {
    let plugins = plugin_set.packages().iter();
    let own = plugins.filter_map(|plugin| Some((plugin, &plugin.manifest()?.channels)));
    let mut all: Vec<_> =
        own.flat_map(|(plugin, entries)| entries.iter().map(move |it| (plugin, it))).collect();
    all.sort_by_key(|(plugin, entry)| !plugin.serves(&entry.right()));
    all
}

pub fn find<'s>(
    plugin_set: &'s PluginSet,
    name: &str,
) -> Result<(&'s Entry, &'s ChannelEntry), Error> {
    let all = offered(plugin_set);
    all.iter().copied().find(|(_, entry)| entry.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let known: Vec<_> = all.iter().map(|(_, entry)| &*entry.name).collect();
        let why = format!("there is no channel `{name}`; there are {}", known.join(", "));
        Error::usage(Code::Channel, why)
    })
}

fn directory(config: &ChannelConfig, user_home: &Path) -> Option<PathBuf> {
    let given = config.directory.as_ref()?;
    Some(given.strip_prefix("~").map_or(given.clone(), |rest| user_home.join(rest)))
}

/// Everything that a channel's connection depends on. It reconnects only when this changes.
#[derive(PartialEq)]
pub struct ConnectionInputs {
    plugin: Plugin,
    entry: ChannelEntry,
    config: ChannelConfig,
    url: url::Url,
    secret: Option<String>,
    directory: Option<PathBuf>,
}

impl ConnectionInputs {
    pub fn gather(
        plugin_set: &PluginSet,
        name: &str,
        config: &ChannelConfig,
        user_home: &Path,
    ) -> Result<Self, Error> {
        let (owner, entry) = find(plugin_set, name)?;
        let plugin = plugin_set.plugin(owner)?;
        let bad = |why: &str| Error::usage(Code::Config, format!("channels.{name}.{why}"));
        let url = match &config.base_url {
            Some(text) => address::beside(text.trim(), Some(&entry.endpoint))
                .map_err(|why| bad(&format!("base-url is not an address: {why}")))?,
            None => entry.endpoint.clone(),
        };
        let directory = directory(config, user_home);
        if let Some(missing) = directory.as_ref().filter(|it| it.is_absolute() && !it.is_dir()) {
            return Err(bad(&format!("directory: there is no folder {}", missing.display())));
        } else if directory.as_ref().is_some_and(|it| it.is_relative()) {
            return Err(bad("directory must be the whole path of a folder, or start with ~"));
        } else if config.app_id.trim().is_empty() {
            return Err(bad("app-id is empty").hint(&entry.setup));
        }
        let read = |(name, right): (&String, cas_signing::Right)| {
            if !owner.granted.allows(&right) {
                let why = format!("{} may not use {name}", owner.name);
                let hint = format!("`cas plugin grant {} secret:{name}` allows that.", owner.name);
                return Err(Error::refused(Code::Denied, why).hint(hint));
            }
            let unset = Error::usage(Code::NotSetUp, format!("{name} is not set"));
            let value = plugin_set.registry().secrets().get(name)?;
            value.ok_or(unset.hint(format!("`cas secret set {name}` stores it.")))
        };
        let variable = entry.secret.as_ref().map(|it| &it.env);
        let secret = variable.zip(entry.secret_right()).map(read).transpose()?;
        Ok(Self { plugin, entry: entry.clone(), config: config.clone(), url, secret, directory })
    }

    fn service(&self) -> Arc<dyn ChatService> {
        let Self { plugin, entry, config, url, secret, .. } = self;
        let bind = |((binding, right), value)| BoundSecret::new(binding, right, url, Ok(value));
        let secret = entry.secret.as_ref().zip(entry.secret_right()).zip(secret.clone()).map(bind);
        let endpoint = Endpoint::new(url.clone(), config.base_url.is_some(), secret).into();
        Arc::new(ChannelPlugin {
            plugin: plugin.clone(),
            entry: entry.clone(),
            endpoint,
            app_id: config.app_id.trim().into(),
        })
    }
}

/// The backend's implementation of [`Host`] for the channels.
pub struct ChannelHost {
    pub(super) engines: EnginePool,
    pub(super) lines: Mutex<ConfiguredChannels>,
    pub(super) cas_home: PathBuf,
}

/// The configured channels, rebuilt when their inputs change.
pub(super) struct ConfiguredChannels {
    watcher: Watcher,
    config_file: PathBuf,
    user_home: PathBuf,
    /// The working directory for a channel that does not configure one.
    directory: PathBuf,
    plugin_set: Option<Arc<PluginSet>>,
    known: Vec<(Result<ConnectionInputs, Error>, Arc<ChannelSetup>)>,
    /// Configured channel directories that do not exist yet. Creating one triggers a reload.
    awaited: Vec<PathBuf>,
}

impl ConfiguredChannels {
    pub fn new(setup: &Setup, directory: PathBuf) -> Self {
        let (watcher, config_file, user_home) =
            (Watcher::new(setup.registry.clone()), setup.config_file(), setup.user_home.clone());
        let (plugin_set, known, awaited) = Default::default();
        Self { watcher, config_file, user_home, directory, plugin_set, known, awaited }
    }

    fn current(&mut self) -> Result<Vec<Arc<ChannelSetup>>, Error> {
        // A change to the configuration or a secret also produces a new plugin set.
        let plugin_set = self.watcher.current()?;
        if self.plugin_set.as_ref().is_none_or(|old| !Arc::ptr_eq(old, &plugin_set))
            || self.awaited.iter().any(|folder| folder.is_dir())
        {
            let channels = Config::load(&self.config_file, plugin_set.registry().guard())?.channels;
            let folders = channels.values().filter_map(|it| directory(it, &self.user_home));
            self.awaited = folders.filter(|folder| !folder.is_dir()).collect();
            let line = |(name, config): (&String, &ChannelConfig)| {
                let made = ConnectionInputs::gather(&plugin_set, name, config, &self.user_home);
                let name = name.to_lowercase();
                let same = self.known.iter().find(|(old, line)| line.name == name && *old == made);
                let line = same.map(|(_, line)| line.clone()).unwrap_or_else(|| {
                    let service =
                        made.as_ref().map(ConnectionInputs::service).map_err(Error::clone);
                    let own = made.as_ref().ok().and_then(|it| it.directory.clone());
                    let directory = own.unwrap_or(self.directory.clone());
                    let allow =
                        config.allow.iter().map(|sender| sender.trim().to_owned()).collect();
                    let key = cas_channels::key(&name, &config.app_id);
                    Arc::new(ChannelSetup { key, name, service, allow, directory })
                });
                (made, line)
            };
            self.known = channels.iter().map(line).collect();
            self.plugin_set = Some(plugin_set);
        }
        Ok(self.known.iter().map(|(_, line)| line.clone()).collect())
    }
}

#[async_trait]
impl Host for ChannelHost {
    fn lines(&self) -> Result<Vec<Arc<ChannelSetup>>, Error> {
        self.lines.lock().current()
    }

    fn watched_files(&self) -> Vec<PathBuf> {
        [(self.engines.env.watched_files)(), self.lines.lock().awaited.clone()].concat()
    }

    fn goals(&self) -> Result<Vec<GoalInfo>, Error> {
        self.engines.goals()
    }

    async fn client(&self) -> Result<Client, Error> {
        let finder =
            BackendFinder { folder: Folder::of(&self.cas_home), variables: Default::default() };
        let gone = || Error::failed(Code::Backend, "the backend has gone");
        let connection = finder.find().await?.ok_or_else(gone)?;
        Ok(finder.attach(connection, Box::new(move || Err(gone()))))
    }
}

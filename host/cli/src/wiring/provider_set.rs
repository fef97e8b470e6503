//! All the providers at one moment. Each is connected to its plugin and its key when it is first used.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::Arc,
};

use cas_api::{Code, Error};
use cas_ports::{ModelChoice, ModelSource, Profile, Provider, ProviderListing, Providers};
use cas_registry::{Entry, PluginSet};
use cas_runtime::ProviderPlugin;
use parking_lot::Mutex;

use crate::{
    catalogue::Catalogue,
    config::{self, Config},
    providers::Settings,
};

pub struct ProviderSet {
    /// Each provider, after the name of its plugin.
    pub all: Vec<(String, Settings)>,
    pub plugin_set: Arc<PluginSet>,
    pub catalogue: Arc<Catalogue>,
    pub relays: BTreeMap<String, Vec<String>>,
    /// The configuration file that saves choices, if any.
    pub file: Option<PathBuf>,
    pub selection: String,
    pub is_unchosen: bool,
    /// The providers that have been used, by name.
    pub made: Mutex<HashMap<String, Made>>,
}

pub struct Made {
    models: Arc<dyn ModelChoice>,
    by_effort: HashMap<Option<String>, Arc<dyn Provider>>,
}

impl ProviderSet {
    /// Has a provider use this choice of models, which may be older than the set.
    pub fn keep_models(&self, name: &str, models: Arc<dyn ModelChoice>) {
        self.made.lock().insert(name.into(), Made { models, by_effort: HashMap::new() });
    }

    fn plugin(&self, name: &str) -> Result<&Entry, Error> {
        let found = self.plugin_set.packages().iter().find(|it| it.name == name);
        found.ok_or_else(|| Error::failed(Code::Bug, format!("the plugin {name} has gone")))
    }

    fn connect(
        &self,
        plugin: &str,
        settings: &Settings,
        effort: Option<&str>,
    ) -> Result<Arc<dyn Provider>, Error> {
        let (plugin_set, entry) = (&self.plugin_set, self.plugin(plugin)?);
        let (plugin, own) = (plugin_set.plugin(entry)?, settings.profile(self.catalogue.clone())?);
        let profile = Profile { effort: effort.map(Into::into).or(own.effort), ..own };
        let endpoint = match settings.denial(plugin_set, entry) {
            Some(denial) => Err(denial),
            None => Ok(settings.endpoint(plugin_set, entry)?),
        };
        Ok(Arc::new(
            ProviderPlugin::new(plugin, profile, endpoint).with_relays(self.relays.clone()),
        ))
    }
}

impl Providers for ProviderSet {
    fn list(&self) -> Vec<ProviderListing> {
        let listing = |(plugin, own): &(String, Settings)| {
            let is_set_up = self.plugin(plugin).is_ok_and(|entry| {
                let set = &*self.plugin_set;
                set.plugin(entry).is_ok()
                    && own.denial(set, entry).is_none()
                    && own.endpoint(set, entry).is_ok()
            });
            ProviderListing { name: own.name.clone(), is_local: own.is_local(), is_set_up }
        };
        self.all.iter().map(listing).collect()
    }

    fn get(&self, name: Option<&str>, effort: Option<&str>) -> Result<ModelSource, Error> {
        let is_it =
            |it: &Settings| name.map_or(it.selected, |name| it.name.eq_ignore_ascii_case(name));
        let (plugin, settings) = self.all.iter().find(|(_, it)| is_it(it)).ok_or_else(|| {
            let known = self.all.iter().map(|(_, it)| &*it.name);
            Error::usage(Code::Config, no_provider(known, name.unwrap_or(&self.selection)))
        })?;
        let mut made = self.made.lock();
        let Made { models, by_effort } = made.entry(settings.name.clone()).or_insert_with(|| {
            Made { models: Arc::new(settings.models(self.file.clone())), by_effort: HashMap::new() }
        });
        let key = effort.map(str::to_owned);
        let provider =
            by_effort.get(&key).cloned().map_or_else(|| self.connect(plugin, settings, effort), Ok);
        by_effort.extend(provider.clone().map(|it| (key, it)));
        Ok(ModelSource { provider, models: models.clone() })
    }

    fn selection(&self) -> &str {
        &self.selection
    }

    fn is_unchosen(&self) -> bool {
        self.is_unchosen
    }

    fn choose(&self, name: &str) -> Result<(), Error> {
        let Some(file) = &self.file else { return Ok(()) };
        Config::edit(file, |document| {
            config::set(&mut document["provider"], toml_edit::value(name))
        })
    }
}

pub fn no_provider<'n>(known: impl Iterator<Item = &'n str>, name: &str) -> String {
    format!("there is no provider `{name}`; there are {}", Vec::from_iter(known).join(", "))
}

//! Selects the configured provider, and validates the plugin and provider names in the config.

use std::sync::Arc;

use cas_api::{Code, Error};
use cas_policy::Effect;
use cas_ports::Provider;
use cas_registry::{BUNDLED_PUBLISHER, Entry, PluginSet};
use cas_runtime::ProviderPlugin;
use cas_signing::{Manifest, Right, Rights};

use super::Setup;
use crate::{
    config::{self, PluginsConfig, variable},
    providers::Settings,
};

impl Setup {
    /// Returns every provider with its plugin. If several have the selected name, the first usable
    /// one is selected.
    pub fn providers<'s>(&self, plugin_set: &'s PluginSet) -> Vec<(&'s Entry, Settings)> {
        let mut all = Vec::new();
        for plugin in plugin_set.packages() {
            for entry in plugin.manifest().iter().flat_map(|manifest| &manifest.providers) {
                let mut configs = self.config.providers.iter();
                let own = configs.find(|(name, _)| name.eq_ignore_ascii_case(&entry.name));
                let settings = Settings {
                    entry: entry.clone(),
                    selected: false,
                    config: own.map(|(_, config)| config.clone()).unwrap_or_default(),
                    granted: usable(plugin_set, plugin),
                };
                all.push((plugin, settings));
            }
        }
        let name = self.selected_name();
        let named = all.iter_mut().filter(|(_, it)| it.entry.name.eq_ignore_ascii_case(&name));
        let best = named.min_by_key(|(plugin, it)| !plugin.serves(&Right::provider(&it.entry)));
        if let Some((_, it)) = best {
            it.selected = true;
        }
        all
    }

    pub fn selected<'s>(&self, plugin_set: &'s PluginSet) -> Result<(&'s Entry, Settings), Error> {
        let selected =
            self.providers(plugin_set).into_iter().find(|(_, settings)| settings.selected);
        selected.ok_or_else(|| {
            Error::usage(Code::Config, no_provider(&manifests(plugin_set), &self.selected_name()))
        })
    }

    pub fn provider(&self, plugin_set: &PluginSet) -> Result<Arc<dyn Provider>, Error> {
        let (entry, settings) = self.selected(plugin_set)?;
        let (plugin, profile) = (plugin_set.plugin(entry)?, settings.profile()?);
        let endpoint = match settings.denial(plugin_set, entry) {
            Some(denial) => Err(denial),
            None => Ok(settings.endpoint(plugin_set, entry)?),
        };
        let provider = ProviderPlugin::new(plugin, profile, endpoint);
        Ok(Arc::new(provider.with_relays(self.relays.clone())))
    }

    /// Reports configuration errors before the first frame. If all the named providers are bundled,
    /// this does not need to read the plugin index.
    pub(super) fn check_early(&self) -> Result<(), Error> {
        let bundled: Vec<_> = self.registry.bundles().iter().map(|it| &*it.manifest).collect();
        let is_bundled =
            |name: &String| provider_names(&bundled).any(|it| it.eq_ignore_ascii_case(name));
        if self.config.providers.keys().chain([&self.selected_name()]).all(is_bundled) {
            self.check_names(&bundled)?;
        } else {
            self.selected(&*self.plugin_set()?)?;
        }
        Ok(())
    }

    fn selected_name(&self) -> String {
        let configured = self.config.provider.clone();
        variable("CAS_PROVIDER").or(configured).unwrap_or(self.default_provider.clone())
    }

    /// Rejects misspelt names, which would silently leave a plugin enabled or a setting unused. A
    /// name that may belong to a plugin that is not currently installed is accepted.
    pub(super) fn check_names(&self, manifests: &[&Manifest]) -> Result<(), Error> {
        let bad = |why| Err(config::bad(&self.config_file(), why));
        let PluginsConfig { disabled, enabled, settings } = &self.config.plugins;
        for name in disabled.iter().chain(enabled).chain(settings.keys()) {
            let foreign = match name.split_once('/') {
                Some((publisher, _)) => !publisher.eq_ignore_ascii_case(BUNDLED_PUBLISHER),
                None => name.contains('.'),
            };
            let known = || manifests.iter().map(|manifest| manifest.name.as_str());
            let bare = name.trim_end_matches("@dev");
            if !foreign && !known().any(|known| known.eq_ignore_ascii_case(bare)) {
                let known = known().collect::<Vec<_>>().join(", ");
                return bad(format!("there is no plugin `{name}`; there are {known}"));
            }
        }
        for name in self.config.providers.keys() {
            let distance = |known| strsim::damerau_levenshtein(known, &name.to_lowercase());
            if matches!(provider_names(manifests).map(distance).min(), Some(1..=2)) {
                return bad(no_provider(manifests, name));
            }
        }
        Ok(())
    }
}

/// Returns the plugin's granted rights, without the variables that the policy denies it.
fn usable(plugin_set: &PluginSet, plugin: &Entry) -> Rights {
    let (policy, subject) = (plugin_set.policy(), plugin_set.subject(plugin));
    let is_kept = |right: &&Right| {
        !matches!(right, Right::Variable(_))
            || subject.as_ref().is_ok_and(|it| policy.check(it, &Effect::Use(right)).is_ok())
    };
    plugin.granted.iter().filter(is_kept).cloned().collect()
}

pub(super) fn manifests(plugin_set: &PluginSet) -> Vec<&Manifest> {
    plugin_set.packages().iter().filter_map(Entry::manifest).collect()
}

fn provider_names<'m>(manifests: &[&'m Manifest]) -> impl Iterator<Item = &'m str> {
    manifests.iter().flat_map(|manifest| &manifest.providers).map(|entry| &*entry.name)
}

fn no_provider(manifests: &[&Manifest], name: &str) -> String {
    let known: Vec<_> = provider_names(manifests).collect();
    format!("there is no provider `{name}`; there are {}", known.join(", "))
}

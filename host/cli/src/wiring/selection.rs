//! Selects the configured provider, and validates the plugin and provider names in the config.

use std::sync::Arc;

use cas_api::{Code, Error};
use cas_policy::Effect;
use cas_ports::{Provider, Providers};
use cas_registry::{BUNDLED_PUBLISHER, Entry, PluginSet};
use cas_signing::{Manifest, Right, Rights};

use super::{
    Setup,
    provider_set::{ProviderSet, no_provider},
};
use crate::{
    catalogue::{self, Catalogue},
    config::{self, PluginsConfig, variable},
    providers::Settings,
};

impl Setup {
    /// Returns every provider with its plugin. If several have one name, the one to use comes first.
    pub fn providers<'s>(&self, plugin_set: &'s PluginSet) -> Vec<(&'s Entry, Settings)> {
        let mut all = Vec::new();
        for plugin in plugin_set.packages() {
            for entry in plugin.manifest().iter().flat_map(|manifest| &manifest.providers) {
                let (is_it, configs) = (
                    |name: &String| name.eq_ignore_ascii_case(&entry.name),
                    &self.config.providers,
                );
                let own = configs
                    .iter()
                    .find(|(name, _)| is_it(name))
                    .map(|it| it.1.clone())
                    .unwrap_or_default();
                let named = configs.iter().filter(|(_, it)| it.service.as_ref().is_some_and(is_it));
                let named = named.map(|(name, config)| (name.clone(), config.clone()));
                for (name, config) in own
                    .service
                    .is_none()
                    .then(|| (entry.name.clone(), own))
                    .into_iter()
                    .chain(named)
                {
                    let (entry, granted) = (entry.clone(), usable(plugin_set, plugin));
                    let (selected, has_variables, forced_model) = Default::default();
                    all.push((
                        plugin,
                        Settings {
                            name,
                            entry,
                            selected,
                            has_variables,
                            forced_model,
                            config,
                            granted,
                        },
                    ));
                }
            }
        }
        all.sort_by_key(|(plugin, it)| {
            (!plugin.serves(&Right::provider(&it.entry)), it.entry.yields)
        });
        let selected = self.selected_name();
        let place = |name: &str| all.iter().position(|(_, it)| it.name.eq_ignore_ascii_case(name));
        // The variables were set for the usual provider, and another's key must not go to their address.
        let own = place(&selected);
        let lacks_address = |at: &usize| {
            let Settings { entry, config, .. } = &all[*at].1;
            variable("CAS_PROVIDER").is_none()
                && entry.endpoint.is_none()
                && config.base_url.is_none()
        };
        let of_variables = own.filter(lacks_address).or(place(&self.usual_name()));
        of_variables.iter().for_each(|at| all[*at].1.has_variables = true);
        if let Some((_, it)) = own.map(|at| &mut all[at]) {
            (it.selected, it.forced_model) = (true, self.flags.model.clone());
            it.config.effort = self.flags.effort.clone().or(it.config.effort.take());
        }
        all
    }

    pub fn selected<'s>(&self, plugin_set: &'s PluginSet) -> Result<(&'s Entry, Settings), Error> {
        let all = self.providers(plugin_set);
        let none = no_provider(all.iter().map(|(_, it)| &*it.name), &self.selected_name());
        all.into_iter()
            .find(|(_, settings)| settings.selected)
            .ok_or(Error::usage(Code::Config, none))
    }

    pub fn provider(&self, plugin_set: &Arc<PluginSet>) -> Result<Arc<dyn Provider>, Error> {
        self.selected(plugin_set)?;
        self.provider_set(plugin_set).get(None, None)?.provider
    }

    pub(super) fn provider_set(&self, plugin_set: &Arc<PluginSet>) -> ProviderSet {
        let is_chosen = self.flags.provider.is_some()
            || self.config.provider.is_some()
            || self
                .config
                .providers
                .keys()
                .any(|it| it.eq_ignore_ascii_case(&self.default_provider))
            || ["CAS_PROVIDER", "CAS_BASE_URL"].into_iter().any(|name| variable(name).is_some())
            || self.registry.runtime().options().responder.is_some();
        let has_flags = self.flags.provider.is_some()
            || self.flags.model.is_some()
            || self.flags.effort.is_some();
        // What is on the command line outranks whatever was chosen before this process started.
        let process = if has_flags { format!(" {}", self.started) } else { String::new() };
        ProviderSet {
            all: self
                .providers(plugin_set)
                .into_iter()
                .map(|(it, own)| (it.name.clone(), own))
                .collect(),
            plugin_set: plugin_set.clone(),
            catalogue: Catalogue::new(self.cas_home.join(catalogue::FILE_NAME)).into(),
            relays: self.relays.clone(),
            file: self.persistent_path("config.toml"),
            selection: self.selected_name().to_lowercase() + &process,
            is_unchosen: !is_chosen,
            made: Default::default(),
        }
    }

    /// Reports configuration errors before the first frame. If all the named providers are bundled,
    /// this does not need to read the plugin index.
    pub(super) fn check_early(&self) -> Result<(), Error> {
        let bundled: Vec<_> = self.registry.bundles().iter().map(|it| &*it.manifest).collect();
        let is_bundled = |name: &String| {
            let service = self.config.providers.get(name).and_then(|it| it.service.as_ref());
            provider_names(&bundled).any(|it| it.eq_ignore_ascii_case(service.unwrap_or(name)))
        };
        let fallbacks = self.config.providers.values().filter_map(|it| it.fallback.as_ref());
        if self
            .config
            .providers
            .keys()
            .chain(fallbacks)
            .chain([&self.selected_name()])
            .all(is_bundled)
        {
            self.check_names(&bundled)?;
        } else {
            self.selected(&*self.plugin_set()?)?;
        }
        Ok(())
    }

    fn selected_name(&self) -> String {
        self.flags.provider.clone().unwrap_or_else(|| self.usual_name())
    }

    /// Returns the provider that cas starts with, unless `--provider` names another.
    fn usual_name(&self) -> String {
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
        let own =
            || self.config.providers.iter().filter(|it| it.1.service.is_some()).map(|it| &**it.0);
        for (name, config) in &self.config.providers {
            let service = config.service.as_ref().unwrap_or(name);
            let distance = |known| strsim::damerau_levenshtein(known, &service.to_lowercase());
            if matches!(provider_names(manifests).map(distance).min(), Some(1..=2)) {
                let hint =
                    if config.service.is_none() { ". One of your own needs `use`" } else { "" };
                return bad(no_provider(provider_names(manifests), service) + hint);
            }
            let known = || provider_names(manifests).chain(own());
            if let Some(fallback) = config
                .fallback
                .as_ref()
                .filter(|it| !known().any(|name| name.eq_ignore_ascii_case(it)))
            {
                return bad(format!(
                    "providers.{name}.fallback: {}",
                    no_provider(known(), fallback)
                ));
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

//! Reads `[plugins]` in `config.toml`, and enables and disables plugins there.

use std::path::PathBuf;

use cas_api::Error;
use cas_registry::{PluginsConfig, Switches};

use crate::config::{self, Config};

pub struct ConfigFile(pub PathBuf);

impl Switches for ConfigFile {
    fn file(&self) -> PathBuf {
        self.0.clone()
    }

    fn read(&self) -> Result<PluginsConfig, Error> {
        let config::PluginsConfig { disabled, enabled, settings } = Config::load(&self.0)?.plugins;
        let table =
            |(name, value): (String, serde_json::Value)| Some((name, value.as_object()?.clone()));
        Ok(PluginsConfig {
            disabled,
            enabled,
            settings: settings.into_iter().filter_map(table).collect(),
        })
    }

    fn set(&self, name: &str, enabled: bool, is_opt_in: bool) -> Result<(), Error> {
        Config::edit(&self.0, |document| {
            let plugins = config::table(document.as_item_mut(), "plugins");
            let mut put = |key: &str, is_listed: bool| {
                let list = plugins[key].or_insert(toml_edit::value(toml_edit::Array::new()));
                if let Some(list) = list.as_array_mut() {
                    list.retain(|it| !it.as_str().is_some_and(|it| it.eq_ignore_ascii_case(name)));
                    list.extend(is_listed.then_some(name));
                }
            };
            put("disabled", !enabled);
            if is_opt_in {
                put("enabled", enabled);
            }
        })
    }
}

//! Reads `[plugins]` in `config.toml`, and changes it.

use std::{path::PathBuf, sync::Arc};

use cas_api::Error;
use cas_policy::PolicyStore;
use cas_registry::{PluginsConfig, Switches};
use serde_json::Value;

use crate::config::{self, Config};

#[derive(Clone)]
pub struct ConfigFile {
    pub path: PathBuf,
    pub guard: Arc<PolicyStore>,
    /// Whether a faulty file counts as empty, so that it cannot keep a new policy from arriving.
    pub ignores_faults: bool,
}

impl ConfigFile {
    pub fn load(&self) -> Result<Config, Error> {
        match Config::load(&self.path, &self.guard) {
            Err(_) if self.ignores_faults => Ok(Config::of_policy(&self.guard)),
            loaded => loaded,
        }
    }
}

impl Switches for ConfigFile {
    fn file(&self) -> PathBuf {
        self.path.clone()
    }

    fn read(&self) -> Result<PluginsConfig, Error> {
        let config::PluginsConfig { disabled, enabled, settings } = self.load()?.plugins;
        let table = |(name, value): (String, Value)| Some((name, value.as_object()?.clone()));
        Ok(PluginsConfig {
            disabled,
            enabled,
            settings: settings.into_iter().filter_map(table).collect(),
        })
    }

    fn set(&self, name: &str, enabled: bool, is_opt_in: bool) -> Result<(), Error> {
        Config::edit(&self.path, |document| {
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

    fn set_setting(&self, plugin: &str, key: &str, value: Option<&Value>) -> Result<(), Error> {
        Config::edit(&self.path, |document| {
            let plugins = config::table(document.as_item_mut(), "plugins");
            let Some(own) = config::table(plugins, plugin).as_table_like_mut() else {
                return;
            };
            let spelt =
                own.iter().map(|(name, _)| name).find(|name| name.eq_ignore_ascii_case(key));
            let spelt = spelt.unwrap_or(key).to_owned();
            match value {
                Some(value) => {
                    config::set(own.entry(&spelt).or_insert(toml_edit::Item::None), toml(value))
                }
                None => _ = own.remove(&spelt),
            }
        })
    }
}

/// Converts a value that has passed the checks of its setting.
fn toml(value: &Value) -> toml_edit::Item {
    match value {
        Value::Bool(value) => toml_edit::value(*value),
        Value::Number(number) => toml_edit::value(number.as_i64().unwrap_or_default()),
        Value::Array(all) => {
            toml_edit::value(toml_edit::Array::from_iter(all.iter().filter_map(Value::as_str)))
        }
        text => toml_edit::value(text.as_str().unwrap_or_default()),
    }
}

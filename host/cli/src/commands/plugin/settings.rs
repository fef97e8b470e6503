//! `cas plugin config`: shows and changes a plugin's settings in `config.toml`.

use cas_api::{Code, Error};
use cas_registry::{Entry, PluginSet};
use cas_signing::{SettingEntry, SettingKind};
use serde_json::Value;

use crate::{
    config::{self, Config},
    console,
    wiring::Setup,
};

fn unfit(entry: &Entry) -> impl Fn(String) -> Error {
    move |why| Error::usage(Code::Config, format!("{}: {why}", entry.name))
}

pub fn show(
    plugin_set: &PluginSet,
    entry: &Entry,
    key: Option<String>,
    json: bool,
) -> Result<(), Error> {
    let values = plugin_set.settings(entry)?;
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let Some(key) = key else {
        if json {
            return console::print_json(&values);
        } else if values.is_empty() {
            console::note(&format!("{} has no settings", entry.name));
        }
        let row = |it: &SettingEntry| {
            [it.name.clone(), plain(&values[&it.name]), it.takes(), it.description.clone()]
        };
        return console::print_table(entry.settings().iter().map(row));
    };
    let value = &values[&SettingEntry::find(entry.settings(), &key).map_err(unfit(entry))?.name];
    if json { console::print_json(value) } else { console::print_visible(&(plain(value) + "\n")) }
}

/// Sets a setting from what the user typed, or with no `text` removes it from the file.
pub fn set(setup: &Setup, entry: &Entry, key: &str, text: Option<String>) -> Result<String, Error> {
    // A key that the plugin no longer has can still be removed.
    let setting = SettingEntry::find(entry.settings(), key).map_err(unfit(entry));
    let value = text
        .map(|text| setting.clone()?.checked(&parse(setting.clone()?, text)).map_err(unfit(entry)));
    let (value, key) = (value.transpose()?, setting.map_or(key, |it| &it.name));
    Config::edit(&setup.config_file(), |document| {
        let plugins = config::table(document.as_item_mut(), "plugins");
        let Some(own) = config::table(plugins, entry.configured_name()).as_table_like_mut() else {
            return;
        };
        let spelt = own.iter().map(|(name, _)| name).find(|name| name.eq_ignore_ascii_case(key));
        let spelt = spelt.unwrap_or(key).to_owned();
        match &value {
            Some(value) => {
                config::set(own.entry(&spelt).or_insert(toml_edit::Item::None), toml(value))
            }
            None => _ = own.remove(&spelt),
        }
    })?;
    Ok(match value {
        Some(value) => format!("{key} = {value} for {}", entry.name),
        None => format!("{key} has its default for {}", entry.name),
    })
}

/// Reads typed text as a value of the setting's type. Text that is no such value stays a string.
fn parse(setting: &SettingEntry, text: String) -> Value {
    let parsed = match setting.kind {
        SettingKind::String | SettingKind::Choice => None,
        SettingKind::List if !text.trim_start().starts_with('[') => {
            Some(text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect())
        }
        SettingKind::List => text.parse().ok(),
        SettingKind::Integer | SettingKind::Boolean => text.to_lowercase().parse().ok(),
    };
    parsed.unwrap_or(text.into())
}

/// Converts a value that has passed [`SettingEntry::checked`].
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

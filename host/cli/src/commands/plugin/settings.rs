//! `cas plugin config`: shows a plugin's settings.

use cas_api::Error;
use cas_registry::{Entry, PluginSet};
use cas_signing::SettingEntry;
use serde_json::Value;

use crate::console;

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
    let value = &values[&entry.setting(&key)?.name];
    if json { console::print_json(value) } else { console::print_visible(&(plain(value) + "\n")) }
}

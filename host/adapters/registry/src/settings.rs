//! Changes a plugin's settings, from what the user has typed.

use cas_api::{Code, Error};
use cas_signing::{SettingEntry, SettingKind};
use serde_json::Value;

use crate::{Entry, PluginRegistry};

impl Entry {
    /// Finds a setting by its name, in any letter case.
    pub fn setting(&self, key: &str) -> Result<&SettingEntry, Error> {
        SettingEntry::find(self.settings(), key).map_err(|why| self.unfit(why))
    }

    fn unfit(&self, why: String) -> Error {
        Error::usage(Code::Config, format!("{}: {why}", self.name))
    }
}

impl PluginRegistry {
    /// Sets a setting, or with no `text` returns it to its default.
    pub fn configure(
        &self,
        entry: &Entry,
        key: &str,
        text: Option<String>,
    ) -> Result<String, Error> {
        self.check_optional(entry.configured_name(), "change the settings of")?;
        let fixed = self.guard().policy()?.fixed_settings(entry.configured_name());
        if fixed.keys().any(|it| it.eq_ignore_ascii_case(key)) {
            let why = format!("the policy has fixed `{key}` for {}", entry.name);
            return Err(Error::refused(Code::Denied, why));
        }
        // A key that the plugin no longer has can still be removed.
        let setting = entry.setting(key);
        let checked = |text| {
            setting.clone()?.checked(&parse(setting.clone()?, text)).map_err(|why| entry.unfit(why))
        };
        let (value, key) =
            (text.map(checked).transpose()?, setting.as_ref().map_or(key, |it| &it.name));
        self.options.switches.set_setting(entry.configured_name(), key, value.as_ref())?;
        Ok(match value {
            Some(value) => format!("{key} = {value} for {}", entry.name),
            None => format!("{key} has its default for {}", entry.name),
        })
    }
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

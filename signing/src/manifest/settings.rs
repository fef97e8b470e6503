//! `[[settings]]`: the typed values that a user can give a plugin.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{checks::check_line, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SettingEntry {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: SettingKind,
    /// Without one, the default is empty, zero, false or the first choice.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default: Option<Value>,
    #[serde(default)]
    pub description: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub choices: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SettingKind {
    String,
    Integer,
    Boolean,
    /// A list of strings.
    List,
    /// One of the strings in `choices`.
    Choice,
}

impl SettingEntry {
    pub fn default_value(&self) -> Value {
        self.default.clone().unwrap_or_else(|| match self.kind {
            SettingKind::String | SettingKind::Choice => {
                self.choices.first().cloned().unwrap_or_default().into()
            }
            SettingKind::Integer => 0.into(),
            SettingKind::Boolean => false.into(),
            SettingKind::List => Value::Array(Vec::new()),
        })
    }

    /// Says which values the setting takes.
    pub fn takes(&self) -> String {
        match self.kind {
            SettingKind::String => "a string".into(),
            SettingKind::Integer => "a whole number".into(),
            SettingKind::Boolean => "true or false".into(),
            SettingKind::List => "a list of strings".into(),
            SettingKind::Choice => format!("one of {}", self.choices.join(", ")),
        }
    }

    /// Returns the value if it has the setting's type. A choice is spelt as in the manifest.
    pub fn checked(&self, value: &Value) -> Result<Value, String> {
        let checked = match (self.kind, value) {
            (SettingKind::String, Value::String(_)) | (SettingKind::Boolean, Value::Bool(_)) => {
                Some(value.clone())
            }
            (SettingKind::Integer, _) => value.as_i64().map(Value::from),
            (SettingKind::List, Value::Array(all)) => {
                all.iter().all(Value::is_string).then(|| value.clone())
            }
            (SettingKind::Choice, Value::String(text)) => {
                let exact = self.choices.iter().find(|it| *it == text);
                let alike = || self.choices.iter().find(|it| it.eq_ignore_ascii_case(text));
                exact.or_else(alike).cloned().map(Value::from)
            }
            _ => None,
        };
        checked.ok_or_else(|| format!("`{}` takes {}", self.name, self.takes()))
    }

    /// Finds a setting by its name, in any letter case.
    pub fn find<'s>(all: &'s [Self], name: &str) -> Result<&'s Self, String> {
        all.iter().find(|it| it.name.eq_ignore_ascii_case(name)).ok_or_else(
            || match Vec::from_iter(all.iter().map(|it| &*it.name)).join(", ") {
                none if none.is_empty() => format!("there is no setting `{name}`, nor any other"),
                known => format!("there is no setting `{name}`; there are {known}"),
            },
        )
    }

    /// Returns every setting's value: the `given` one, or else its default.
    pub fn values(all: &[Self], given: &Map<String, Value>) -> Result<Map<String, Value>, String> {
        let mut values = Map::from_iter(all.iter().map(|it| (it.name.clone(), it.default_value())));
        for (name, value) in given {
            let setting = Self::find(all, name)?;
            values.insert(setting.name.clone(), setting.checked(value)?);
        }
        Ok(values)
    }
}

pub fn check_settings(settings: &[SettingEntry]) -> Result<(), String> {
    for (at, setting @ SettingEntry { name, kind, choices, .. }) in settings.iter().enumerate() {
        let is_plain = name.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-".contains(&c));
        if !is_plain || !(1..=64).contains(&name.len()) {
            return Err(format!(
                "the setting {name:?} must be 1 to 64 letters, digits, `_` and `-`"
            ));
        } else if SettingEntry::find(&settings[..at], name).is_ok() {
            return Err(format!("it lists the setting `{name}` twice"));
        } else if choices.is_empty() == (*kind == SettingKind::Choice) {
            return Err(format!(
                "`{name}` must have `choices` if, and only if, its type is `choice`"
            ));
        }
        choices.iter().chain([&setting.description]).try_for_each(|text| check_line(text))?;
        setting
            .checked(&setting.default_value())
            .map_err(|why| format!("in its default, {why}"))?;
    }
    Ok(())
}

//! Records the plugins that `install --replace` disabled, so that a removal can enable them again.

use std::collections::BTreeMap;

use cas_api::Error;
use serde::{Deserialize, Serialize};

use crate::{PluginRegistry, disk};

const FORMAT: u32 = 1;
const MAX_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Replacements {
    format: u32,
    /// The disabled plugins, keyed by the plugin that replaced them.
    disabled: BTreeMap<String, Vec<String>>,
}

impl PluginRegistry {
    fn change_replacements<T>(
        &self,
        change: impl FnOnce(&mut BTreeMap<String, Vec<String>>) -> T,
    ) -> Result<T, Error> {
        let path = self.directory().join("replaced.json");
        let stored = disk::read_bytes(&path, MAX_BYTES).ok();
        let stored = stored.and_then(|bytes| serde_json::from_slice::<Replacements>(&bytes).ok());
        let before =
            stored.filter(|it| it.format == FORMAT).map(|it| it.disabled).unwrap_or_default();
        let mut disabled = before.clone();
        let result = change(&mut disabled);
        if disabled != before {
            disk::write_json(&path, &Replacements { format: FORMAT, disabled })?;
        }
        Ok(result)
    }

    pub(crate) fn note_replacement(&self, new: &str, old: &str) -> Result<(), Error> {
        self.change_replacements(|all| all.entry(new.into()).or_default().push(old.into()))
    }

    /// Returns the plugins that `name` replaced, and deletes the record of them.
    pub(crate) fn take_replaced(&self, name: &str) -> Result<Vec<String>, Error> {
        self.change_replacements(|all| all.remove(name).unwrap_or_default())
    }
}

//! Enables and disables plugins through `[plugins] disabled` in `config.toml`.

use std::path::PathBuf;

use cas_api::Error;
use cas_registry::Switches;

use crate::config::{self, Config};

pub struct ConfigFile(pub PathBuf);

impl Switches for ConfigFile {
    fn file(&self) -> PathBuf {
        self.0.clone()
    }

    fn disabled(&self) -> Result<Vec<String>, Error> {
        Ok(Config::load(&self.0)?.plugins.disabled)
    }

    fn set(&self, name: &str, enabled: bool) -> Result<(), Error> {
        Config::edit(&self.0, |document| {
            let list = config::table(document.as_item_mut(), "plugins")["disabled"]
                .or_insert(toml_edit::value(toml_edit::Array::new()));
            if let Some(disabled) = list.as_array_mut() {
                disabled.retain(|it| !it.as_str().is_some_and(|it| it.eq_ignore_ascii_case(name)));
                disabled.extend((!enabled).then_some(name));
            }
        })
    }
}

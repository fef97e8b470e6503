//! `cas plugin search` and `cas plugin index list`.

use cas_api::Error;
use cas_registry::{PluginRegistry, PluginSet};
use serde_json::json;

use crate::console;

pub async fn search(plugin_set: &PluginSet, words: &str, json: bool) -> Result<(), Error> {
    let found = plugin_set.search(words).await?;
    if json {
        return console::print_json(&found);
    } else if found.is_empty() {
        console::note("no plugin has those words");
    }
    let rows = found.iter().map(|it| {
        [it.name.to_string(), it.version.to_string(), format!("{:.100}", it.description)]
    });
    console::print_table(rows)
}

pub fn list(registry: &PluginRegistry, json: bool) -> Result<(), Error> {
    let all = registry.indexes()?;
    if json {
        let objects = all.iter().map(
            |it| json!({ "source": it.source, "key": it.key, "releases": it.index.plugins.len() }),
        );
        return console::print_json(&Vec::from_iter(objects));
    }
    console::print_table(all.iter().map(|it| {
        let signer = it.key.as_ref().map_or("a marketplace".into(), |key| key.fingerprint());
        [it.source.clone(), format!("{} releases", it.index.plugins.len()), signer]
    }))
}

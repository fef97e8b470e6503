//! Reads `.claude-plugin/marketplace.json`.

use cas_sdk::{
    Error,
    json::{items, text},
};
use serde_json::{Value, json};

use crate::package::{one_line, slug, version};

/// Returns where the picked plugin is, or else the list of all.
pub fn answer(market: &Value, pick: Option<&str>, wants_list: bool) -> Result<Value, Error> {
    let plugins = items(&market["plugins"]);
    let entry = match (pick, plugins) {
        (Some(pick), _) => {
            let found = plugins.iter().find(|it| slug(text(&it["name"])) == slug(pick));
            found.ok_or_else(|| {
                Error::invalid(format!("the marketplace has no plugin called {pick}"))
            })?
        }
        (None, [only]) if !wants_list => only,
        (None, _) => {
            let listed = |it: &Value| json!({ "name": slug(text(&it["name"])), "version": version(&it["version"]), "description": one_line(text(&it["description"])) });
            return Ok(json!({ "plugins": Vec::from_iter(plugins.iter().map(listed)) }));
        }
    };
    let source = &entry["source"];
    let (url, path) = match (source.as_str(), text(&source["source"])) {
        (Some(path), _) if path.starts_with('.') => (None, path.to_owned()),
        (Some(path), _) => (None, format!("./{}/{path}", text(&market["metadata"]["pluginRoot"]))),
        (_, "local") => (None, text(&source["path"]).into()),
        (_, "github") => (Some(address(text(&source["repo"]))), text(&source["path"]).into()),
        (_, "url" | "git" | "git-subdir") => {
            (Some(address(text(&source["url"]))), text(&source["path"]).into())
        }
        (_, other) => {
            let why = format!(
                "{} comes from a source of the kind `{other}`, and cas imports only folders and Git repositories",
                entry["name"]
            );
            return Err(Error::invalid(why));
        }
    };
    let reference = source["sha"].as_str().or(source["ref"].as_str());
    Ok(json!({ "elsewhere": { "url": url, "reference": reference, "path": path, "entry": entry } }))
}

/// A marketplace writes a repository on GitHub as `OWNER/NAME`.
fn address(text: &str) -> String {
    if text.contains(':') { text.into() } else { format!("https://github.com/{text}") }
}

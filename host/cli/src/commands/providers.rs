//! `cas --providers`: lists the providers from their manifests, without loading any plugin.

use cas_api::{Error, Kind};
use cas_ports::ModelChoice;
use serde_json::json;

use crate::{console, wiring::Setup};

pub fn list(setup: &Setup, json: bool) -> Result<(), Error> {
    let plugin_set = setup.plugin_set()?;
    let (mut objects, mut rows) = (Vec::new(), Vec::new());
    for (entry, settings) in setup.providers(&plugin_set) {
        let address = settings.url().ok().map(|url| url.as_str().trim_end_matches('/').to_owned());
        let problem = (settings.denial(&plugin_set, entry).map(Error::from))
            .or_else(|| {
                plugin_set.plugin(entry).and_then(|_| settings.endpoint(&plugin_set, entry)).err()
            })
            .map(|error| error.message);
        let models = settings.models(None);
        let (chat, code) = (models.model(None), models.model(Some(Kind::Code)));
        objects.push(json!({
            "name": settings.entry.name,
            "plugin": entry.name,
            "selected": settings.selected,
            "address": address,
            "key": settings.entry.secret.as_ref().map(|secret| &secret.env),
            "models": {
                "chat": chat,
                "document": models.model(Some(Kind::Document)),
                "list": models.model(Some(Kind::List)),
                "code": code,
            },
            "problem": problem,
        }));
        let other = code.filter(|code| Some(code) != chat.as_ref());
        let for_code = other.map(|code| format!(", {code} for code"));
        rows.push([
            format!("{} {}", if settings.selected { "*" } else { " " }, settings.entry.name),
            address.unwrap_or("-".into()),
            chat.unwrap_or("-".into()) + &for_code.unwrap_or_default(),
            problem.unwrap_or_default(),
        ]);
    }
    if json {
        console::print_json(&objects)?;
    } else {
        console::print_table(rows)?;
        console::note("CAS_PROVIDER chooses one, and `cas doctor` tries it.");
    }
    setup.selected(&plugin_set).map(drop)
}

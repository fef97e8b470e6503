//! `cas --providers` and `cas plugin`. They read manifests and load nothing.

use cas_api::{Error, Kind};
use cas_ports::ModelChoice;
use serde_json::json;

use crate::{
    args::PluginCommand,
    config::{self, Config},
    console,
    wiring::Setup,
};

pub fn providers(setup: &Setup, json: bool) -> Result<(), Error> {
    let (mut objects, mut rows) = (Vec::new(), Vec::new());
    for (bundle, settings) in setup.providers() {
        let address = settings.url().ok().map(|url| url.as_str().trim_end_matches('/').to_owned());
        let problem =
            setup.check_enabled(bundle).and_then(|()| settings.endpoint()).err().map(|e| e.message);
        let models = settings.models(None);
        let (chat, code) = (models.model(None), models.model(Some(Kind::Code)));
        objects.push(json!({
            "name": settings.entry.name,
            "plugin": bundle.manifest.name,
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
        let for_code = code
            .filter(|code| Some(code) != chat.as_ref())
            .map(|code| format!(", {code} for code"));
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
    setup.selected().map(drop)
}

pub fn plugin(setup: &Setup, command: PluginCommand, json: bool) -> Result<(), Error> {
    let plugins = setup.bundles.iter().map(|bundle| (&bundle.manifest, setup.is_enabled(bundle)));
    match command {
        PluginCommand::Enable { name } => switch(setup, &name, true),
        PluginCommand::Disable { name } => switch(setup, &name, false),
        PluginCommand::List if json => {
            let objects = plugins.map(|(m, enabled)| {
                json!({ "name": m.name, "version": m.version, "description": m.description, "roles": m.roles, "enabled": enabled })
            });
            console::print_json(&objects.collect::<Vec<_>>())
        }
        PluginCommand::List => console::print_table(plugins.map(|(m, enabled)| {
            let state = if enabled { "enabled" } else { "disabled" };
            [m.name.to_string(), m.version.to_string(), state.into(), m.description.clone()]
        })),
    }
}

fn switch(setup: &Setup, name: &str, enable: bool) -> Result<(), Error> {
    let name = setup.bundle(name)?.manifest.name.as_str();
    Config::edit(&setup.config_file(), |document| {
        let list = config::table(document.as_item_mut(), "plugins")["disabled"]
            .or_insert(toml_edit::value(toml_edit::Array::new()));
        if let Some(disabled) = list.as_array_mut() {
            disabled.retain(|entry| {
                !entry.as_str().is_some_and(|entry| entry.eq_ignore_ascii_case(name))
            });
            disabled.extend((!enable).then_some(name));
        }
    })?;
    console::note(&format!("{} {name}", if enable { "enabled" } else { "disabled" }));
    Ok(())
}

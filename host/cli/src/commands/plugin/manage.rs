//! The `cas plugin` subcommands that list, install, update and remove plugins.

use std::process::ExitCode;

use cas_api::{Code, Error, MAX_TEXT_BYTES};
use cas_ports::Change;
use cas_registry::{ConsentPrompt, InstallOptions, Origin, PluginSet, Source};

use super::Terminal;
use crate::{
    args::plugin::Consent,
    console,
    wiring::{Setup, open_store},
};

impl From<Consent> for InstallOptions {
    fn from(Consent { yes, allow_downgrade, allow_key_change }: Consent) -> Self {
        Self { yes, allow_downgrade, allow_key_change, ..Self::default() }
    }
}

pub async fn list(plugin_set: &PluginSet, json: bool) -> Result<(), Error> {
    let entries = plugin_set.entries().await;
    if json {
        console::print_json(&entries.map(|entry| plugin_set.json(entry)).collect::<Vec<_>>())?;
    } else {
        console::print_table(entries.map(|entry| {
            [entry.name.clone(), entry.version(), entry.status.name().into(), entry.description()]
        }))?;
    }
    plugin_set.problems().await.iter().for_each(|(_, problem)| Terminal.tell(problem));
    Ok(())
}

pub async fn info(plugin_set: &PluginSet, name: &str, json: bool) -> Result<(), Error> {
    let entry = plugin_set.find(name).await?;
    if json {
        return console::print_json(&plugin_set.json(entry));
    }
    console::print_visible(&(plugin_set.explain(entry) + "\n"))
}

pub async fn install(
    plugin_set: &PluginSet,
    source: &str,
    install_options: &InstallOptions,
) -> Result<String, Error> {
    let (parsed, has_indexes) =
        (Source::parse(source)?, !plugin_set.registry().indexes()?.is_empty());
    let script = match &parsed {
        Source::Path(path) if path.is_dir() && !has_indexes => {
            let error = Error::usage(Code::Source, format!("{} is a directory", path.display()));
            return Err(error.hint("`cas plugin build --key KEY` makes a package of a project, and `cas plugin import` of another tool's plugin."));
        }
        Source::Path(path) if path.extension().is_some_and(|it| it == "lock") => {
            return Err(Error::usage(Code::Source, "a lock file is installed with --lock FILE"));
        }
        Source::Path(path) => plugin_set.engine_for(path).map(|engine| (path, engine)),
        _ => None,
    };
    let Some((path, engine)) = script else {
        return plugin_set.install(source, install_options, &Terminal).await;
    };
    let file = path.file_name().map(|name| name.to_string_lossy().into_owned());
    let text = cas_registry::read_bytes(path, MAX_TEXT_BYTES)?;
    let Change { question, apply } = plugin_set.adopt_script(engine, file, text).await?;
    question.iter().for_each(|question| Terminal.tell(question));
    if !install_options.yes && Terminal.confirm("Allow this?") != Some(true) {
        let refusal = Error::refused(Code::NotApproved, "it was not approved; nothing changed");
        return Err(refusal.hint("--yes grants these rights."));
    }
    apply()
}

/// Updates the named plugin, or all installed ones. One failure does not stop the others.
pub async fn update(
    setup: &Setup,
    name: Option<String>,
    install_options: InstallOptions,
) -> Result<ExitCode, Error> {
    let plugin_set = setup.registry.plugin_set()?;
    let installed =
        plugin_set.packages().iter().filter(|it| matches!(it.origin, Origin::Installed(_)));
    let names =
        name.map_or_else(|| installed.map(|entry| entry.name.clone()).collect(), |it| vec![it]);
    if names.is_empty() {
        Terminal.tell("no plugin is installed");
    }
    let mut status = 0;
    for name in names {
        let plugin_set = setup.registry.plugin_set()?;
        match plugin_set.update(plugin_set.find(&name).await?, &install_options, &Terminal).await {
            Ok(report) => Terminal.tell(&report),
            Err(error) => {
                Terminal.tell(&format!("cas: {error}"));
                status = status.max(crate::status_of(&error));
            }
        }
    }
    Ok(status.into())
}

pub async fn remove(setup: &Setup, name: &str, purge: bool) -> Result<String, Error> {
    let plugin_set = setup.registry.plugin_set()?;
    let entry = plugin_set.find(name).await?;
    let report = plugin_set.remove(entry).await?;
    if purge {
        let store = open_store(setup.store.as_deref())?;
        store.write(|writer| writer.put_state(&entry.name, &Default::default()))?;
    }
    Ok(report)
}

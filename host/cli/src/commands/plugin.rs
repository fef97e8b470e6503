//! `cas plugin`: dispatches the subcommands for plugin users and authors.

mod cases;
mod dev;
mod import;
mod indexes;
pub(super) mod keys;
mod manage;
mod new;
mod project;
mod settings;

use std::process::ExitCode;

use cas_api::{CleanText, Error, SessionChoice};
use cas_registry::ConsentPrompt;

use crate::{
    args::plugin::{IndexCommand, PluginCommand},
    console,
    wiring::Setup,
};

/// Asks for consent on the terminal, if there is one.
struct Terminal;

impl ConsentPrompt for Terminal {
    fn tell(&self, text: &str) {
        console::note(&CleanText::visible(text));
    }

    fn confirm(&self, question: &str) -> Option<bool> {
        console::confirm(question)
    }
}

pub async fn run(
    setup: Setup,
    command: PluginCommand,
    session: SessionChoice,
    json: bool,
) -> Result<ExitCode, Error> {
    use PluginCommand::*;

    // Skip `Setup`'s name check: naming a missing plugin in the config must not block its install.
    let (registry, plugin_set) = (&setup.registry, || setup.registry.plugin_set());
    let report = match command {
        List => return done(manage::list(&plugin_set()?, json).await),
        Info { name } => return done(manage::info(&plugin_set()?, &name, json).await),
        Config { name, key, value, unset } => {
            let plugin_set = plugin_set()?;
            let entry = plugin_set.find(&name).await?;
            match key {
                Some(key) if unset || value.is_some() => registry.configure(entry, &key, value)?,
                key => return done(settings::show(&plugin_set, entry, key, json)),
            }
        }
        Update { name, consent } => return manage::update(&setup, name, consent.into()).await,
        Trust { publisher: Some(publisher), key: Some(key) } => {
            registry.trust(&publisher, keys::public(&key)?)?
        }
        Trust { .. } => return done(keys::publishers(&plugin_set()?, json)),
        Verify { file } => return done(keys::verify(&plugin_set()?, &file, json)),
        Test { dir } => return cases::run(&setup, &dir, json).await,
        Dev { dir, yes, no_tui } => return dev::run(setup, &dir, yes, no_tui, session).await,

        Install { lock: Some(file), consent, .. } => {
            plugin_set()?.install_lock(&file, &consent.into(), &Terminal).await?
        }
        Install { source, replace, consent, .. } => {
            let install_options = cas_registry::InstallOptions { replace, ..consent.into() };
            manage::install(&plugin_set()?, &source.unwrap_or_default(), &install_options).await?
        }
        Import(args) => return import::run(registry, args, json).await,
        Search { words } => {
            return done(indexes::search(&plugin_set()?, &words.join(" "), json).await);
        }
        Index(IndexCommand::List) => return done(indexes::list(registry, json)),
        Index(IndexCommand::Add { source, key }) => {
            plugin_set()?.add_index(&source, key.as_deref().map(keys::public).transpose()?).await?
        }
        Index(IndexCommand::Remove { source }) => registry.remove_index(&source)?,
        Index(IndexCommand::Build { dir, key, out, base, revoke }) => {
            let revoked =
                revoke.iter().map(|release| keys::digest(release)).collect::<Result<_, _>>()?;
            cas_registry::build_index(&dir, &keys::private(&key)?, &out, base.as_deref(), revoked)?
        }
        Rollback { name } => {
            let plugin_set = plugin_set()?;
            plugin_set.rollback(plugin_set.find(&name).await?).await?
        }
        Login { name } => {
            let plugin_set = plugin_set()?;
            plugin_set.log_in(plugin_set.find(&name).await?, |text| Terminal.tell(text)).await?
        }
        Logout { name } => {
            let name = plugin_set()?.find(&name).await?.name.clone();
            match registry.log_out(&name)? {
                removed if removed.is_empty() => format!("{name} was not logged in"),
                removed => format!("{}\n{name} is logged out", removed.join("\n")),
            }
        }
        Remove { name, purge } => manage::remove(&setup, &name, purge).await?,
        // Typing the command counts as consent, so these apply the change without asking.
        Enable { name } => (plugin_set()?.switch(&name, true).await?.apply)()?,
        Disable { name } => (plugin_set()?.switch(&name, false).await?.apply)()?,
        Grant { name, rights } => (plugin_set()?.grant(&name, &rights).await?.apply)()?,
        Revoke { name, rights } => (plugin_set()?.revoke(&name, &rights).await?.apply)()?,
        Lock { file } => plugin_set()?.write_lock(&file)?,
        Untrust { publisher, forget_revocations } => {
            registry.distrust(&publisher, forget_revocations)?
        }
        New { name, lang, role } => new::create(&name, lang, role)?,
        Build { dir, key } => project::build(registry, &dir, key.as_deref()).await?,
        Pack { input, manifest, out } => project::pack_file(&input, &manifest, &out)?,
        Keygen { out, algorithm } => keys::generate(&out, algorithm)?,
        Sign { file, key } => keys::sign(&file, &key)?,
        Publish { file, destination, force } => {
            keys::publish(registry, &file, &destination, force).await?
        }
        Statement(statement) => keys::statement(registry, statement).await?,
    };
    Terminal.tell(&report);
    done(if json { console::print_json(&serde_json::json!({ "report": report })) } else { Ok(()) })
}

fn done(result: Result<(), Error>) -> Result<ExitCode, Error> {
    result.map(|()| ExitCode::SUCCESS)
}

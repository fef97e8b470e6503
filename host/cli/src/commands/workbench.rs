//! `cas` with no command: starts the TUI.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use cas_api::{Code, Error, SessionChoice};
use cas_ports::AgentPolicy;
use cas_tui::{Colours, Exit, Options, Setting, Theme};

use super::directory;
use crate::{
    config::{self, Config, variable},
    console,
    wiring::Setup,
};

#[derive(Default)]
pub struct TuiOptions {
    pub agent: bool,
    /// Whether `--autonomy` was given. A stricter policy then fails instead of lowering the level.
    pub names_autonomy: bool,
}

pub async fn run(
    setup: Setup,
    session: SessionChoice,
    options: TuiOptions,
) -> Result<ExitCode, Error> {
    let (file, ui, remembers) =
        (setup.config_file(), setup.config.ui.clone(), setup.store.is_some());
    let theme = ui.theme.as_deref().map(|name| configured_theme(&setup, name)).transpose()?;
    setup.registry.guard().policy()?;
    let autonomy =
        setup.agent_policy().autonomy(setup.config.agent.autonomy, options.names_autonomy)?;
    let client = setup.client().await?;
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Error::usage(Code::Usage, "the workbench needs a terminal")
            .hint("`cas -p MESSAGE` works without one."));
    }
    let remember = move |setting| {
        let (key, value) = match setting {
            _ if !remembers => return Ok(()),
            Setting::Theme(name) => ("theme", toml_edit::value(name)),
            Setting::Vim(is_on) => ("vim", toml_edit::value(is_on)),
        };
        Config::edit(&file, |document| {
            config::set(&mut config::table(document.as_item_mut(), "ui")[key], value)
        })
    };
    let options = Options {
        directory: directory()?,
        session,
        agent: options.agent,
        autonomy: options.names_autonomy.then_some(autonomy),
        theme: theme.unwrap_or_default(),
        colours: match variable("COLORTERM").as_deref() {
            _ if variable("NO_COLOR").is_some() => Colours::None,
            Some("truecolor" | "24bit") => Colours::All,
            _ => Colours::Indexed,
        },
        vim: ui.vim,
        mouse: ui.mouse.unwrap_or(true),
        editor: variable("VISUAL").or(variable("EDITOR")),
        remember: std::sync::Arc::new(remember),
    };
    let Exit { signal, unsaved } = cas_tui::run(client, options)?;
    for (path, tab) in unsaved.iter().filter_map(|tab| Some((tab.file.as_ref()?.display(), tab))) {
        let (id, title) = (&tab.id, &tab.title);
        let how = format!("`cas ws save {id}` writes them, and the tab keeps them until then");
        console::note(&format!("\"{title}\" has changes that are not saved to {path}; {how}."));
    }
    Ok(signal.map_or(ExitCode::SUCCESS, |number| ExitCode::from(128 + number as u8)))
}

/// Finds the theme before the first frame. The plugins are read only if it is not the built-in one.
fn configured_theme(setup: &Setup, name: &str) -> Result<Theme, Error> {
    Theme::named(name, &[]).or_else(|_| {
        let declared = setup.plugin_set()?.list_extensions().themes;
        Theme::named(name, &declared).map_err(|why| config::bad(&setup.config_file(), why))
    })
}

//! Dispatches the command line. Each command has its own module.

mod audit;
mod backup;
mod channel;
mod devices;
mod doctor;
mod goal;
mod json;
mod manual;
mod mcp;
mod oneshot;
mod plugin;
mod policy;
mod providers;
mod secret;
mod serve;
mod workbench;
mod worktree;
mod ws;

use std::{path::PathBuf, process::ExitCode};

use cas_api::{Action, Client, Code, Error, Outcome, Prompt, SessionChoice, Update};
use workbench::TuiOptions;

use crate::{
    args::{Args, CatalogueCommand, Command},
    background::{Background, Lack},
    console,
    wiring::{self, Setup},
};

pub async fn run(args: Args) -> Result<ExitCode, Error> {
    let (prints_result, has_schema) = (args.result_json, args.output_schema.is_some());
    let mut summary = oneshot::Summary::default();
    let status = dispatch(args, &mut summary).await;
    if prints_result {
        json::print_result(summary.outcome.as_ref(), &status, summary.usage, has_schema)?;
    }
    status
}

async fn dispatch(mut args: Args, summary: &mut oneshot::Summary) -> Result<ExitCode, Error> {
    if args.command.is_some() && args.print.is_some() {
        return Err(Error::usage(Code::Usage, "-p takes one message; put it in quotes"));
    }
    if let Some(Command::Serve { command: Some(control), .. }) = args.command {
        return serve::control(wiring::homes()?.1, control, args.json).await;
    }
    if let Some(done) = without_set_up(&args) {
        return done.map(|()| ExitCode::SUCCESS);
    }
    if args.autonomy.is_some()
        && matches!(args.command, Some(Command::Serve { .. } | Command::Web(_)))
    {
        let why = "--autonomy is for a client, and not for the backend";
        return Err(Error::usage(Code::Usage, why));
    }
    let mut setup = Setup::load(&args)?;
    let (background, mut _scheduler) = (Background::of(&setup), None);
    // These do the background's work themselves, or report on it.
    if !matches!(
        args.command,
        Some(Command::Background { .. } | Command::Policy(_) | Command::Audit(_))
    ) {
        if background.catch_up(&setup.config, needs(args.command.as_ref())).await {
            // The policy that has just come may have defaults.
            setup = Setup::load(&args)?;
        }
        _scheduler = Some(Background::of(&setup).schedule(&setup.config));
    }
    if let Some(name) = &args.worktree {
        let started_in = directory()?;
        args.attach.iter_mut().for_each(|file| *file = started_in.join(&file));
        worktree::enter(&started_in, name.as_deref())?;
    }
    let (session, json) = (args.session_choice(), args.json);
    let Some(command) = args.command.take() else {
        let options = TuiOptions { agent: args.agent, names_autonomy: args.autonomy.is_some() };
        return match args.print.take() {
            Some(message) => oneshot::run(setup, &args, message, summary).await,
            None if args.providers => providers::list(&setup, json).map(|()| ExitCode::SUCCESS),
            None => workbench::run(setup, session, options).await,
        };
    };
    match command {
        Command::Backup { .. }
        | Command::Restore { .. }
        | Command::Completions { .. }
        | Command::Manual { .. } => {}
        Command::Acp => {
            let autonomy = args.autonomy;
            let start_engine = Box::new(move || Setup::load(&args)?.start_engine());
            cas_acp::serve(cas_acp::Options { start_engine, autonomy }).await?
        }
        Command::Goal(command) => return goal::run(setup, &args, command).await,
        Command::Channel(command) => channel::run(&setup, command, json).await?,
        Command::Serve { listen, .. } => serve::run(setup, listen, false, json).await?,
        Command::Web(listen) => serve::run(setup, listen, true, json).await?,
        Command::Pair { name, access } => devices::pair(&setup, name, access, json).await?,
        Command::Devices { command } => devices::run(&setup, command, json)?,
        Command::Background { task } => background.run(task).await?,
        Command::Doctor { only, .. } => return doctor::run(&setup, only, json).await,
        Command::Plugin(command) => return plugin::run(setup, command, session, json).await,
        Command::Mcp(command) => mcp::run(&setup, command, json).await?,
        Command::Policy(command) => return policy::run(&setup, command, json).await,
        Command::Audit(command) => return audit::run(&setup, command, args.session, json),
        Command::Secret(command) => secret::run(&setup, command, json)?,
        Command::Sessions { command } => {
            ws::show(request(setup, session, ws::on_sessions(command)).await?, json)?
        }
        Command::Search { words } => {
            ws::show(request(setup, session, Action::Search(words.join(" "))).await?, json)?
        }
        Command::Usage => ws::show(request(setup, session, Action::ListUsage).await?, json)?,
        Command::Catalogue(CatalogueCommand::Refresh { source }) => {
            providers::refresh_catalogue(&setup, &source, json).await?
        }
        Command::Skills => ws::show(request(setup, session, Action::ListSkills).await?, json)?,
        Command::Route { message: text } => {
            let (agent, history) = (args.agent, args.continued);
            let action = Action::Route(Prompt { text, agent, history, ..Prompt::default() });
            ws::show(request(setup, session, action).await?, json)?
        }
        Command::Ws(command) => {
            ws::show(request(setup, session, ws::action(command)?).await?, json)?
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the most that the command cannot do without.
fn needs(command: Option<&Command>) -> Option<Lack> {
    use Command::*;
    match command {
        None
        | Some(Acp | Goal(_) | Serve { .. } | Web(_) | Doctor { .. } | Route { .. } | Skills) => {
            Some(Lack::Plugin)
        }
        Some(Ws(_) | Sessions { .. } | Search { .. } | Usage | Devices { .. }) => None,
        _ => Some(Lack::Policy),
    }
}

/// Runs the command if it is one that works even with a broken configuration. Otherwise `None`.
fn without_set_up(args: &Args) -> Option<Result<(), Error>> {
    let store = || {
        let none = || Error::usage(Code::Usage, "with --memory there is no store");
        wiring::store_of(args, &wiring::private_homes(args)?.1)?.ok_or_else(none)
    };
    Some(match args.command.as_ref()? {
        Command::Backup { file, salvage } => {
            let copy = if *salvage { backup::salvage } else { backup::back_up };
            store().and_then(|store| copy(&store, file, args.json))
        }
        Command::Restore { file } => {
            store().and_then(|store| backup::restore(&store, file, args.json))
        }
        Command::Doctor { apparmor_profile: true, .. } => doctor::print_apparmor_profile(),
        Command::Completions { shell } => manual::completions(*shell),
        Command::Manual { directory } => manual::pages(directory),
        _ => return None,
    })
}

/// Performs one action, through the backend or an engine that is started for it.
async fn request(setup: Setup, session: SessionChoice, action: Action) -> Result<Outcome, Error> {
    let Client { requests, mut events } = setup.client().await?;
    requests.send(Action::Open { directory: directory()?, session, watch: false });
    let id = requests.send(action);
    // Keep `requests` until the result arrives: a disconnected engine does not finish lookups.
    let (mut requests, mut result) = (Some(requests), Err(Error::engine_stopped()));
    while let Some(event) = events.recv().await {
        let is_own = event.request == Some(id);
        match event.update {
            Update::Progress(progress) => console::progress(&progress),
            Update::Notice { text } => console::note(&text),
            Update::Done(outcome) if is_own => (result, _) = (Ok(outcome), requests.take()),
            Update::Failed(error) if is_own => (result, _) = (Err(error), requests.take()),
            _ => {}
        }
    }
    result
}

fn directory() -> Result<PathBuf, Error> {
    // On Windows it may have short names, links or another letter case.
    std::env::current_dir()
        .map(|it| cas_policy::disk::resolve(&it))
        .map_err(|cause| Error::usage(Code::Path, format!("the current directory: {cause}")))
}

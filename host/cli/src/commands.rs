//! One module for each command.

mod audit;
mod doctor;
mod oneshot;
mod plugin;
mod policy;
mod providers;
mod secret;
mod ws;

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    process::ExitCode,
};

use cas_api::{Action, Client, Error, Outcome, SessionChoice, Update};

use crate::{
    args::{Args, Command},
    config::variable,
    console,
    wiring::Setup,
};

pub async fn run(mut args: Args) -> Result<ExitCode, Error> {
    let setup = Setup::load(&args)?;
    let (session, json) = (args.session_choice(), args.json);
    match (args.command.take(), args.print.take()) {
        (Some(_), Some(_)) => {
            return Err(Error::usage("usage", "-p takes one message; put it in quotes"));
        }
        (None, Some(message)) => return oneshot::run(setup, &args, message).await,
        (None, None) if args.providers => providers::list(&setup, json)?,
        (None, None) => return workbench(setup, session),
        (Some(Command::Doctor { only }), _) => return doctor::run(&setup, only, json).await,
        (Some(Command::Plugin(command)), _) => {
            return plugin::run(setup, command, session, json).await;
        }
        (Some(Command::Policy(command)), _) => policy::run(&setup, command, json).await?,
        (Some(Command::Audit(command)), _) => return audit::run(&setup, command, json),
        (Some(Command::Secret(command)), _) => secret::run(&setup, command, json)?,
        (Some(Command::Sessions), _) => {
            ws::show(request(setup, session, Action::ListSessions).await?, json)?
        }
        (Some(Command::Route { message }), _) => {
            ws::show(request(setup, session, Action::Route(message)).await?, json)?
        }
        (Some(Command::Ws(command)), _) => {
            ws::show(request(setup, session, ws::action(command)?).await?, json)?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn workbench(setup: Setup, session: SessionChoice) -> Result<ExitCode, Error> {
    let exports = setup.user_home.join("cas-exports");
    setup.library.guard().policy()?;
    let client = setup.start_engine()?;
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Error::usage("usage", "the workbench needs a terminal")
            .hint("`cas -p MESSAGE` works without one."));
    }
    let options = cas_tui::Options {
        directory: directory()?,
        session,
        exports,
        colour: variable("NO_COLOR").is_none(),
    };
    let signal = cas_tui::run(client, options)?;
    Ok(signal.map_or(ExitCode::SUCCESS, |number| ExitCode::from(128 + number as u8)))
}

/// Starts the engine for one action.
async fn request(setup: Setup, session: SessionChoice, action: Action) -> Result<Outcome, Error> {
    let Client { requests, mut events } = setup.start_engine()?;
    requests.send(Action::Open { directory: directory()?, session, watch: false });
    let id = requests.send(action);
    drop(requests);
    let mut result = Err(engine_gone());
    while let Some(event) = events.recv().await {
        match event.update {
            Update::Progress(progress) => console::progress(&progress),
            Update::Notice { text } => console::note(&text),
            Update::Done(outcome) if event.request == Some(id) => result = Ok(outcome),
            Update::Failed(error) => result = Err(error),
            _ => {}
        }
    }
    result
}

fn directory() -> Result<PathBuf, Error> {
    std::env::current_dir()
        .map_err(|cause| Error::usage("path", format!("the current directory: {cause}")))
}

fn engine_gone() -> Error {
    Error::failed("bug", "the engine stopped")
}

//! Dispatches the command line. Each command has its own module.

mod audit;
mod backup;
mod channel;
mod doctor;
mod goal;
mod json;
mod manual;
mod oneshot;
mod plugin;
mod policy;
mod providers;
mod secret;
mod serve;
mod workbench;
mod ws;

use std::{path::PathBuf, process::ExitCode};

use cas_api::{Action, Client, Code, Error, Outcome, Prompt, SessionChoice, Update};

use crate::{
    args::{Args, Command},
    console,
    wiring::{self, Setup},
};

pub async fn run(mut args: Args) -> Result<ExitCode, Error> {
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
        return Err(Error::usage(
            Code::Usage,
            "--autonomy is for a client, and not for the backend",
        ));
    }
    let setup = Setup::load(&args)?;
    let (session, json) = (args.session_choice(), args.json);
    match (args.command.take(), args.print.take()) {
        (
            Some(
                Command::Backup { .. }
                | Command::Restore { .. }
                | Command::Completions { .. }
                | Command::Manual { .. },
            ),
            _,
        ) => {}
        (None, Some(message)) => return oneshot::run(setup, &args, message).await,
        (None, None) if args.providers => providers::list(&setup, json)?,
        (None, None) => {
            let wishes = workbench::TuiOptions {
                agent: args.agent,
                names_autonomy: args.autonomy.is_some(),
            };
            return workbench::run(setup, session, wishes).await;
        }
        (Some(Command::Acp), _) => {
            let autonomy = args.autonomy;
            let start_engine = Box::new(move || Setup::load(&args)?.start_engine());
            cas_acp::serve(cas_acp::Options { start_engine, autonomy }).await?
        }
        (Some(Command::Goal(command)), _) => return goal::run(setup, &args, command).await,
        (Some(Command::Channel(command)), _) => channel::run(&setup, command, json).await?,
        (Some(Command::Serve { listen, .. }), _) => serve::run(setup, listen, false, json).await?,
        (Some(Command::Web(listen)), _) => serve::run(setup, listen, true, json).await?,
        (Some(Command::Doctor { only }), _) => return doctor::run(&setup, only, json).await,
        (Some(Command::Plugin(command)), _) => {
            return plugin::run(setup, command, session, json).await;
        }
        (Some(Command::Policy(command)), _) => policy::run(&setup, command, json).await?,
        (Some(Command::Audit(command)), _) => return audit::run(&setup, command, json),
        (Some(Command::Secret(command)), _) => secret::run(&setup, command, json)?,
        (Some(Command::Sessions { command }), _) => {
            ws::show(request(setup, session, ws::on_sessions(command)).await?, json)?
        }
        (Some(Command::Search { words }), _) => {
            ws::show(request(setup, session, Action::Search(words.join(" "))).await?, json)?
        }
        (Some(Command::Route { message: text }), _) => {
            let action = Action::Route(Prompt {
                text,
                agent: args.agent,
                history: args.continued,
                ..Prompt::default()
            });
            ws::show(request(setup, session, action).await?, json)?
        }
        (Some(Command::Ws(command)), _) => {
            ws::show(request(setup, session, ws::action(command)?).await?, json)?
        }
    }
    Ok(ExitCode::SUCCESS)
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
        match event.update {
            Update::Progress(progress) => console::progress(&progress),
            Update::Notice { text } => console::note(&text),
            Update::Done(outcome) if event.request == Some(id) => {
                (result, _) = (Ok(outcome), requests.take())
            }
            Update::Failed(error) if event.request == Some(id) => {
                (result, _) = (Err(error), requests.take())
            }
            _ => {}
        }
    }
    result
}

fn directory() -> Result<PathBuf, Error> {
    std::env::current_dir()
        .map_err(|cause| Error::usage(Code::Path, format!("the current directory: {cause}")))
}

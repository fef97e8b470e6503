//! `cas secret`: lists, stores and removes secrets.

use std::io::{self, IsTerminal};

use cas_api::{Code, Error};
use cas_registry::SecretBackend;
use serde_json::json;

use crate::{args::admin::SecretCommand, console, wiring::Setup};

pub fn run(setup: &Setup, command: SecretCommand, json: bool) -> Result<(), Error> {
    let report = match command {
        SecretCommand::List => return list(setup, json),
        SecretCommand::Rm { name } => setup.registry.remove_secret(&name)?,
        SecretCommand::Set { misplaced: Some(_), .. } => {
            let why =
                "a secret on the command line stays in your shell's history; nothing was stored";
            let hint = "`cas secret set NAME` reads it from stdin.";
            return Err(Error::usage(Code::Usage, why).hint(hint));
        }
        SecretCommand::Set { name, file, keychain, .. } => {
            let vault =
                file.then_some(SecretBackend::File).or(keychain.then_some(SecretBackend::Keychain));
            setup.registry.set_secret(&name, &read()?, vault)?
        }
    };
    console::report(&report, json!({ "report": report }), json)
}

fn read() -> Result<String, Error> {
    if !io::stdin().is_terminal() {
        return console::read_input("the secret");
    }
    rpassword::prompt_password("The secret (it is not shown): ")
        .map_err(|cause| Error::failed(Code::Secret, format!("cannot read the secret: {cause}")))
}

fn list(setup: &Setup, json: bool) -> Result<(), Error> {
    let secrets = setup.registry.secrets().list(setup.registry.plugin_set()?.secret_names())?;
    let objects: Vec<_> =
        secrets.iter().map(|(name, from)| json!({ "name": name, "from": from })).collect();
    if json {
        return console::print_json(&objects);
    }
    let cell = |value: &serde_json::Value| value.as_str().unwrap_or("not set").to_owned();
    let rows = objects.iter().map(|object| [cell(&object["name"]), cell(&object["from"])]);
    console::print_table(rows)
}

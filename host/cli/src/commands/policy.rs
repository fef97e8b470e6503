//! `cas policy`: checks, signs, publishes and refreshes policies.

mod cases;
mod explain;
pub mod report;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use cas_api::{Code, Error};
use cas_policy::{File, MAX_SIGNED_BYTES, Period, Policy, Standing};
use cas_registry::{read_text, write_over};
use cas_signing::{PolicyBundle, PolicyText};
use jiff::Timestamp;
use serde_json::json;

use super::plugin::keys;
use crate::{
    args::admin::PolicyCommand, background::Background, config::Config, console, wiring::Setup,
};

pub async fn run(setup: &Setup, command: PolicyCommand, json: bool) -> Result<ExitCode, Error> {
    match command {
        PolicyCommand::Check { file } => check(setup, file, json)?,
        PolicyCommand::Explain { plugin } => explain::explain(setup, &plugin, json).await?,
        PolicyCommand::Test { cases, policy } => return cases::run(setup, &cases, policy, json),
        PolicyCommand::Sign { files, key, out, expires } => {
            sign(setup, &files, (&key, &out), expires, json)?
        }
        PolicyCommand::Publish { file, destination } => {
            let text = read_text(&file, MAX_SIGNED_BYTES)?;
            let unfit = |why| Error::usage(Code::Policy, format!("{}: {why}", file.display()));
            let version = PolicyBundle::verify(&text, |_| true).map_err(unfit)?.signed;
            let place = setup.registry.publish_policy(&text, &destination).await?;
            console::report(
                &format!("published {place}"),
                json!({ "url": place, "version": version }),
                json,
            )?
        }
        PolicyCommand::Refresh => return refresh(setup, json).await,
        PolicyCommand::Report => report::run(setup, json).await?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Reads files as if they were installed as system files.
fn drafts(setup: &Setup, paths: &[PathBuf]) -> Result<Vec<File>, Error> {
    let sources = setup.registry.guard().sources();
    let files = paths.iter().map(|path| sources.draft(path)).collect::<Result<Vec<_>, _>>()?;
    Config::check_defaults(files.iter()).map(|()| files)
}

fn remarks(setup: &Setup, file: &File) -> Vec<String> {
    file.remarks(&Vec::from_iter(setup.registry.bundles().iter().map(|it| &*it.manifest)))
}

fn check(setup: &Setup, draft: Option<PathBuf>, json: bool) -> Result<(), Error> {
    let policy = match &draft {
        Some(path) => Policy::partial(drafts(setup, std::slice::from_ref(path))?)?.into(),
        None => setup.registry.guard().policy()?,
    };
    let (files, id) = (Vec::from_iter(policy.all_files()), policy.id().filter(|_| draft.is_none()));
    if json {
        let object = |file: &&File| {
            let system = file.standing == Standing::System;
            json!({ "file": file.path.to_string_lossy(), "system": system, "remarks": remarks(setup, file) })
        };
        return console::print_json(
            &json!({ "id": id, "files": Vec::from_iter(files.iter().map(object)) }),
        );
    }
    let mut text = String::from(if files.is_empty() { "there is no policy file\n" } else { "" });
    for file in files {
        text += &format!("ok  {}\n", file.path.display());
        text.extend(remarks(setup, file).iter().map(|remark| format!("    note: {remark}\n")));
    }
    text.extend(id.map(|id| format!("the audit log calls this policy {id}\n")));
    console::print_visible(&text)
}

fn sign(
    setup: &Setup,
    paths: &[PathBuf],
    (key, out): (&Path, &Path),
    expires: Option<Period>,
    json: bool,
) -> Result<(), Error> {
    let (files, now) = (drafts(setup, paths)?, Timestamp::now());
    let is_out = |path: &Path| {
        out.canonicalize().is_ok_and(|out| path.canonicalize().is_ok_and(|it| it == out))
    };
    if paths.iter().any(|path| is_out(path)) || is_out(key) {
        return Err(Error::usage(Code::Usage, format!("--out would overwrite {}", out.display())));
    }
    let mut texts = Vec::new();
    for file in &files {
        file.check_signable()?;
        remarks(setup, file)
            .iter()
            .for_each(|it| console::note(&format!("{}: {it}", file.path.display())));
        let name = file.path.file_name().unwrap_or_default().to_string_lossy().into();
        texts.push(PolicyText { name, text: file.text().into() });
    }
    Policy::partial(files)?;
    let expires = expires.map(|Period(time)| format!("{:.0}", now + time));
    let bundle =
        PolicyBundle { signed: format!("{now:.3}"), expires: expires.clone(), files: texts };
    let version = bundle.signed.clone();
    let signed =
        bundle.sign(&keys::private(key)?).map_err(|cause| Error::failed(Code::Bug, cause))?;
    let limit = cas_os::files::size(MAX_SIGNED_BYTES);
    Code::TooLarge
        .require(signed.len() <= MAX_SIGNED_BYTES, format!("a signed policy is at most {limit}"))?;
    write_over(out, signed.as_bytes())?;
    let facts = json!({ "file": out.to_string_lossy(), "version": version, "expires": expires });
    console::report(&format!("wrote {}, version {version}", out.display()), facts, json)
}

async fn refresh(setup: &Setup, json: bool) -> Result<ExitCode, Error> {
    let outcomes = Background::of(setup).refresh().await?;
    let reports = Vec::from_iter(outcomes.iter().filter_map(|it| it.as_ref().ok()));
    let errors = Vec::from_iter(outcomes.iter().filter_map(|it| it.as_ref().err()));
    if json {
        let remotes =
            Vec::from_iter(setup.registry.guard().remotes()?.iter().map(|it| it.status()));
        console::print_json(&json!({ "remotes": remotes, "reports": reports, "errors": errors }))?;
    } else if outcomes.is_empty() {
        console::print_visible("there is no remote policy, and nothing new has been revoked\n")?;
    } else {
        console::print_table(reports.into_iter().map(|report| [report.clone()]))?;
    }
    errors.iter().for_each(|error| console::note(&format!("cas: {error}")));
    Ok(errors.into_iter().map(crate::status_of).max().unwrap_or(0).into())
}

//! `cas doctor`: exercises each component, and says how to fix what fails.

use std::{process::ExitCode, sync::Arc, time::Duration};

use cas_api::{CleanText, Code, Error, ErrorKind, Kind};
use cas_policy::{Effect, Subject};
use cas_ports::{Confinement, ModelChoice, Provider, Sandbox};
use cas_registry::{PluginSet, Status};
use cas_sandbox::Remedy;
use cas_store::Store;
use clap::ValueEnum;
use serde_json::json;

use crate::{
    args::Check,
    console,
    wiring::{Setup, unopened},
};

const PATIENCE: Duration = Duration::from_secs(20);

pub async fn run(setup: &Setup, only: Option<Check>, json: bool) -> Result<ExitCode, Error> {
    // A broken policy is reported as a finding. Any other set-up error stops the checks.
    let plugin_set = match setup.plugin_set() {
        Err(error) if error.code != Code::Policy => return Err(error),
        plugin_set => plugin_set
            .map_err(|_| Error::failed(Code::Policy, "not checked").hint("Fix the policy first.")),
    };
    let provider = plugin_set.clone().and_then(|plugin_set| setup.provider(&plugin_set));
    let (mut status, mut objects) = (0, Vec::new());
    for &check in only.as_ref().map_or(Check::value_variants(), std::slice::from_ref) {
        let finding = match check {
            Check::Provider => check_provider(setup, &provider).await,
            Check::Models => check_models(setup, &provider).await,
            Check::Sandbox => check_sandbox(setup).await,
            Check::Plugins => async { check_plugins(&*plugin_set.clone()?).await }.await,
            Check::Policy => check_policy(setup),
            Check::Telemetry => check_telemetry(setup).await,
            Check::Store => check_store(setup),
        };
        let (detail, fix) = match &finding {
            Ok(detail) => (detail, None),
            Err(error) => {
                let misconfigured = error.kind == ErrorKind::Usage
                    && matches!(error.code, Code::Config | Code::Policy);
                status = status.max(if misconfigured { 2 } else { 1 });
                (&error.message, error.hint.as_ref())
            }
        };
        let object = json!({ "check": check, "ok": finding.is_ok(), "detail": detail, "fix": fix });
        if !json {
            let lines: Vec<_> = [detail].into_iter().chain(fix).flat_map(|it| it.lines()).collect();
            let verdict = if finding.is_ok() { "ok" } else { "FAIL" };
            let name = object["check"].as_str().unwrap_or_default();
            let line = format!("{verdict:<5}{name:<10}{}\n", lines.join("\n               "));
            console::print(&CleanText::stripped(&line))?;
        }
        objects.push(object);
    }
    if json {
        console::print_json(&objects)?;
    }
    Ok(status.into())
}

type Finding = Result<String, Error>;
type Selected = Result<Arc<dyn Provider>, Error>;

async fn with_timeout<T>(
    provider: &dyn Provider,
    call: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    provider.prepare().await?;
    tokio::time::timeout(PATIENCE, call).await.unwrap_or_else(|_| {
        let profile = provider.profile();
        Err(Error::failed(Code::Timeout, format!("{} does not answer", profile.name))
            .hint(&profile.setup))
    })
}

async fn check_provider(setup: &Setup, provider: &Selected) -> Finding {
    let provider = provider.as_deref().map_err(Error::clone)?;
    let health = with_timeout(provider, provider.health()).await?;
    let url = setup.selected(&*setup.plugin_set()?)?.1.url()?;
    Ok(format!("{} at {url}: {health}", provider.profile().name))
}

async fn check_models(setup: &Setup, provider: &Selected) -> Finding {
    let needs_provider =
        || Error::failed(Code::Provider, "not checked").hint("Fix the provider first.");
    let provider = provider.as_deref().map_err(|_| needs_provider())?;
    let choice = setup.selected(&*setup.plugin_set()?)?.1.models(None);
    let mut models: Vec<_> =
        [None].into_iter().chain(Kind::ALL.map(Some)).map(|kind| choice.model(kind)).collect();
    models.sort();
    models.dedup();
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    let unset = || Error::failed(Code::NoModel, "no model is set").hint("Set CAS_MODEL.");
    for model in models {
        let model = model.ok_or_else(unset)?;
        provider.check_model(&model)?;
        match with_timeout(provider, provider.describe(&model)).await {
            Ok(about) => found.push(
                about.context.map_or(model.clone(), |n| format!("{model} ({n} tokens of context)")),
            ),
            Err(error) if error.code == Code::ModelNotFound => missing.push(model),
            Err(error) if matches!(error.code, Code::Unreachable | Code::Unauthorised) => {
                return Err(needs_provider());
            }
            Err(error) => return Err(error),
        }
    }
    if missing.is_empty() {
        return Ok(found.join(", "));
    }
    let mut error =
        Error::failed(Code::ModelNotFound, format!("not available: {}", missing.join(", ")));
    for model in missing.iter().filter(|_| provider.profile().can_pull) {
        error = error.hint(format!("Download it with: cas -p '/pull {model}'"));
    }
    Err(error.hint("`cas -p /model` lists the models that CAS_MODEL can name."))
}

async fn check_sandbox(setup: &Setup) -> Finding {
    let sandbox = setup.sandbox()?;
    let program = cas_os::process::own_program().ok();
    let is_whole = sandbox.guards_subpaths().await;
    let remedy = program.filter(|_| !is_whole).and_then(|program| cas_sandbox::remedy(&program));
    let remedy =
        remedy.map(|Remedy { cause, fix }| format!("{cause}.\nThis command mends that:\n{fix}"));
    match sandbox.confinement().await {
        Confinement::Enforced { by, gaps } => {
            let asks = (!is_whole).then(|| "each of the agent's commands asks first".to_owned());
            Ok([by]
                .into_iter()
                .chain(gaps)
                .chain(asks)
                .chain(remedy)
                .collect::<Vec<_>>()
                .join("\n"))
        }
        Confinement::Unavailable { why } => {
            let policy = setup.registry.guard().policy()?;
            let outcome = match policy.check(&Subject::Host, &Effect::Unconfined) {
                Ok(()) => "cas will ask before each run".into(),
                Err(rule) => format!("Nothing will run, because of {rule}"),
            };
            let remedy =
                remedy.unwrap_or("On Linux, allow user namespaces or enable Landlock.".into());
            let advice = format!("{outcome}.\n{remedy}");
            Err(Error::failed(Code::NoSandbox, why).hint(advice))
        }
    }
}

async fn check_plugins(plugin_set: &PluginSet) -> Finding {
    let is_forbidden = |name: &str| {
        let mut packages = plugin_set.packages().iter();
        packages.any(|it| it.name == name && it.is_bundled() && it.is_forbidden())
    };
    // Skip bundled plugins that the administrator has forbidden, since the user cannot fix that.
    let problems = plugin_set.problems().await.into_iter().filter(|(name, _)| !is_forbidden(name));
    let mut problems: Vec<_> = problems.map(|(_, why)| why).collect();
    plugin_set.check_required()?;
    let (mut loaded, mut disabled) = (0, String::new());
    for entry in plugin_set.entries().await {
        match &entry.status {
            Status::Disabled | Status::Forbidden(_) => {
                disabled += &format!("; {} is {}", entry.name, entry.status.name())
            }
            Status::Enabled => match plugin_set.plugin(entry)?.load().await {
                Ok(()) => loaded += 1,
                Err(error) if entry.is_bundled() => return Err(error.hint("Install cas again.")),
                Err(error) => problems.push(error.to_string()),
            },
            _ => {}
        }
    }
    if !problems.is_empty() {
        let error = Error::failed(Code::Plugin, problems.join("\n"));
        return Err(error.hint("See `cas plugin info NAME`, or `disable` or `remove` the plugin."));
    }
    Ok(format!("{loaded} verified and compiled{disabled}"))
}

fn check_policy(setup: &Setup) -> Finding {
    let guard = setup.registry.guard();
    let policy = guard.policy()?;
    let local = policy
        .all_files()
        .filter(|file| !file.is_remote)
        .map(|file| file.path.display().to_string());
    let remotes =
        guard.remotes()?.into_iter().map(|it| super::policy::report::describe(&it.status()));
    let files: Vec<_> = local.chain(remotes).collect();
    let files = if files.is_empty() { "there is no policy file".into() } else { files.join(", ") };
    if !guard.is_logging(&policy) {
        return Ok(format!("{files}; nothing is logged"));
    }
    let log = guard.log(&policy);
    log.try_out().map_err(|cause| {
        Error::failed(Code::Audit, format!("cannot write {}: {cause}", log.file().display()))
            .hint("Check its owner and mode.")
    })?;
    Ok(format!("{files}; the audit log is {}", log.file().display()))
}

async fn check_telemetry(setup: &Setup) -> Finding {
    let needs_policy = |_| Error::failed(Code::Policy, "not checked").hint("Fix the policy first.");
    setup.registry.guard().last_policy().map_err(needs_policy)?;
    let Some(exporter) =
        crate::telemetry::exporter(&setup.registry, &setup.config, &setup.cas_home)?
    else {
        return Ok("off".into());
    };
    let advice = "cas speaks OTLP over HTTP, usually on port 4318. Audit events are kept until they are sent.";
    exporter.probe().await.map_err(|error| error.hint(advice))?;
    let failure = crate::background::Background::of(setup).export_failure();
    let failure =
        failure.map(|why| format!("\nThe last export had failed: {why}")).unwrap_or_default();
    Ok(format!(
        "{} takes audit events{failure}",
        exporter.collector.url.origin().ascii_serialization()
    ))
}

pub fn print_apparmor_profile() -> Result<(), Error> {
    let program = cas_os::process::own_program().map_err(|cause| cause.to_string());
    let profile = program.and_then(|program| cas_sandbox::apparmor_profile(&program));
    console::print_exact(&profile.map_err(|why| Error::failed(Code::Sandbox, why))?)
}

/// Checks every page and record, and reads each tab's current text through its chain of deltas.
fn check_store(setup: &Setup) -> Finding {
    let Some(path) = &setup.store else { return Ok("in memory".into()) };
    let store = Store::open_checked(path).map_err(|cause| unopened(path, cause))?;
    store.census()?;
    let (sessions, tabs) = store.read(|read| {
        let (sessions, mut tabs) = (read.sessions()?, 0);
        for session in &sessions {
            for tab in read.tabs(&session.id)? {
                read.content(&tab.id, tab.version)?;
                tabs += 1;
            }
        }
        Ok::<_, Error>((sessions.len(), tabs))
    })?;
    let place = path.display();
    Ok(format!("{place}: format {}, {}", cas_store::FORMAT, super::backup::extent(sessions, tabs)))
}

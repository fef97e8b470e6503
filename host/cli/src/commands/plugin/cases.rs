//! `cas plugin test`. Each case runs in the real engine with the real permission check, in its own
//! temporary home. The case supplies fakes for the model, the network, programs and the user.

mod fakes;
mod file;
mod player;

use std::{
    fs,
    path::{Component, Path},
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use cas_api::{Code, Error};
use cas_ports::{Profile, Provider};
use cas_registry::{ConsentPrompt, Origin, PluginSet, read_bytes};
use cas_runtime::{Endpoint, ProviderPlugin};
use fakes::Fakes;
use file::{Case, MAX_CASES_BYTES, read};
use player::Report;
use serde_json::json;
use url::Url;

use super::{new::write_with_folders, project::Project};
use crate::{
    console,
    wiring::{Setup, TestOverrides},
};

enum Subject {
    Package(Vec<u8>),
    Script(String, Vec<u8>),
}

/// A consent prompt that approves everything.
struct Author;

impl ConsentPrompt for Author {
    fn tell(&self, _: &str) {}

    fn confirm(&self, _: &str) -> Option<bool> {
        Some(true)
    }
}

pub async fn run(setup: &Setup, path: &Path, json: bool) -> Result<ExitCode, Error> {
    let (cases, subject) = if path.is_file() {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let source = read_bytes(path, MAX_CASES_BYTES)?;
        (read(&path.with_extension("cases.toml"))?, Subject::Script(name, source))
    } else {
        let project = Project::open(path)?;
        let cases = read(&path.join("cases.toml"))?;
        (cases, Subject::Package(project.build(&setup.registry, false).await?))
    };
    let (total, mut results) = (cases.len(), Vec::new());
    for case in cases {
        let name = if case.name.is_empty() { case.message.clone() } else { case.name.clone() };
        let Report { faults, log } = try_case(setup, &subject, case).await?;
        let ok = faults.is_empty();
        if !json {
            let mut text = format!("{} {name}\n", if ok { "ok  " } else { "FAIL" });
            let details = faults.iter().chain(log.iter().filter(|_| !ok));
            text.extend(details.flat_map(|it| it.lines()).map(|line| format!("     {line}\n")));
            console::print_visible(&text)?;
        }
        results.push(json!({ "name": name, "ok": ok, "faults": faults, "log": log }));
    }
    if json {
        console::print_json(&results)?;
    }
    let passed = results.iter().filter(|result| result["ok"] == true).count();
    console::note(&format!("{passed} of {total} passed"));
    Ok(if passed == total { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn try_case(user: &Setup, subject: &Subject, case: Case) -> Result<Report, Error> {
    let failed = |cause| Error::failed(Code::File, format!("cannot set the case up: {cause}"));
    let scratch = tempfile::tempdir().map_err(failed)?;
    let [home, project, cas_home] =
        ["home", "project", "cas"].map(|name| scratch.path().join(name));
    [&home, &project, &cas_home].into_iter().try_for_each(fs::create_dir).map_err(failed)?;
    for (name, text) in &case.files {
        let (root, rest) =
            name.strip_prefix("~/").map_or((&project, &**name), |rest| (&home, rest));
        let descends = |step: Component| matches!(step, Component::Normal(_) | Component::CurDir);
        if !Path::new(rest).components().all(descends) {
            let why = format!("`{name}` is not under `~` or the project");
            return Err(Error::usage(Code::Cases, why));
        }
        write_with_folders(&root.join(rest), text).map_err(failed)?;
    }

    let pages: Arc<[_]> =
        case.http.iter().map(|page| (page.clone(), AtomicBool::new(false))).collect();
    let served = pages.clone();
    let respond = move |method: &str, url: &Url, sent: &[u8]| {
        let (page, used) = served.iter().find(|(page, _)| {
            page.url == *url
                && page.method.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(method))
                && String::from_utf8_lossy(sent).contains(&page.sent)
        })?;
        used.store(true, Ordering::Relaxed);
        Some((page.status.unwrap_or(200), page.body.clone()))
    };
    let overrides = TestOverrides {
        user: user.registry.runtime().clone(),
        responder: Arc::new(respond),
        variable: |_| Some("a-secret-for-tests".into()),
    };
    let setup = Setup::at(home, cas_home, None, Some(overrides))?;
    let mut development = setup.registry.develop()?;
    let plugin_set = setup.plugin_set()?;
    match subject {
        Subject::Package(package) => {
            development.offer(package, &project, false, &Author).await?;
            disable_bundled_rivals(&*setup.plugin_set()?).await?;
        }
        Subject::Script(name, source) => {
            let none = || Error::usage(Code::Cases, format!("{name} is not a project or script"));
            let engine = plugin_set.engine_for(name.as_ref()).ok_or_else(none)?;
            (plugin_set.adopt_script(engine, Some(name.clone()), source.clone()).await?.apply)()?;
        }
    }

    let fakes = Arc::new(Fakes::new(case.model.clone(), case.exec.clone()));
    let given = fakes.clone();
    let client = setup.start_engine_with(fakes.clone(), move |_, plugin_set| {
        Ok((own_provider(plugin_set).unwrap_or(Ok(fakes.clone())), fakes.clone()))
    });
    let mut report = player::play(client, project, case).await?;
    let unsent = pages.iter().filter(|(_, used)| !used.load(Ordering::Relaxed));
    let mut unused = given.unused();
    unused.extend(unsent.map(|(page, _)| format!("`http` for {}", page.url)));
    report.faults.extend(unused.iter().map(|what| format!("{what} was never used")));
    Ok(report)
}

/// Disables the bundled plugins that share a role with the tested plugin, so that it answers.
async fn disable_bundled_rivals(plugin_set: &PluginSet) -> Result<(), Error> {
    let (bundled, own): (Vec<_>, Vec<_>) =
        plugin_set.packages().iter().partition(|it| it.is_bundled());
    for entry in bundled {
        if own.iter().any(|own| own.roles().iter().any(|role| entry.roles().contains(role))) {
            (plugin_set.switch(&entry.name, false).await?.apply)()?;
        }
    }
    Ok(())
}

/// Returns the tested plugin's provider, if any. It is then the model, and calls the case's `http`.
fn own_provider(plugin_set: &PluginSet) -> Option<Result<Arc<dyn Provider>, Error>> {
    let plugin =
        plugin_set.packages().iter().find(|it| matches!(it.origin, Origin::Development(_)))?;
    let entry = plugin.manifest()?.providers.first()?;
    let url = entry.endpoint.clone().or(Url::parse("https://provider.test").ok())?;
    let profile =
        Profile { name: entry.name.clone(), setup: String::new(), can_pull: false, context: None };
    let endpoint = Endpoint { url, is_chosen: true, secret: None };
    let plugin = plugin_set.plugin(plugin);
    Some(plugin.map(|plugin| Arc::new(ProviderPlugin::new(plugin, profile, Ok(endpoint))) as _))
}

//! `cas plugin test`. Each case runs in the real engine with the real permission check, in its own
//! temporary home. The case supplies fakes for the model, the network, programs and the user.

mod checks;
mod file;
mod folders;
mod model;
mod network;
mod player;
mod rivals;
mod sandbox;

use std::{fmt::Display, path::Path, process::ExitCode, sync::Arc};

use cas_api::{Code, Error};
use cas_ports::{Profile, Provider, Sandbox};
use cas_registry::{ConsentPrompt, Origin, PluginSet, read_bytes};
use cas_runtime::{Endpoint, ProviderPlugin};
use cas_signing::{Right, SettingEntry};
use file::{Case, MAX_CASES_BYTES, read};
use folders::Folders;
use model::FakeModel;
use network::FakeNetwork;
use sandbox::FakeSandbox;
use serde_json::json;
use url::Url;

use super::project::Project;
use crate::{
    console,
    wiring::{Setup, TestOverrides},
};

/// The plugin or the script that is tested.
struct Subject {
    /// The manifest's name, or the script's file name.
    name: String,
    bytes: Vec<u8>,
    is_script: bool,
}

struct Report {
    faults: Vec<String>,
    log: Vec<String>,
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
        let bytes = read_bytes(path, MAX_CASES_BYTES)?;
        (read(&path.with_extension("cases.toml"))?, Subject { name, bytes, is_script: true })
    } else {
        let project = Project::open(path)?;
        let cases = read(&path.join("cases.toml"))?;
        let bytes = project.build(&setup.registry, false).await?;
        (cases, Subject { name: project.manifest.name.to_string(), bytes, is_script: false })
    };
    let (total, mut results) = (cases.len(), Vec::new());
    for case in cases {
        let name = case.title();
        let Report { faults, log } = try_case(setup, &subject, &case).await?;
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

async fn try_case(user: &Setup, subject: &Subject, case: &Case) -> Result<Report, Error> {
    let folders = Folders::create(case, &subject.name)?;
    let network = Arc::new(FakeNetwork::new(&case.http));
    let overrides = TestOverrides {
        user: user.registry.runtime().clone(),
        responder: network.clone().responder(),
        variable: |_| Some("a-secret-for-tests".into()),
    };
    let setup = Setup::at(folders.home.clone(), folders.cas_home.clone(), None, Some(overrides))?;
    let mut development = setup.registry.develop()?;
    let Subject { name, bytes, is_script } = subject;
    let installed = if *is_script {
        let plugin_set = setup.plugin_set()?;
        let none = || Error::usage(Code::Cases, format!("{name} is not a project or script"));
        let engine = plugin_set.engine_for(name.as_ref()).ok_or_else(none)?;
        (plugin_set.adopt_script(engine, Some(name.clone()), bytes.clone()).await?.apply)()?;
        name.clone()
    } else {
        development.offer(bytes, &folders.project, false, &Author).await?
    };
    let plugin_set = setup.plugin_set()?;
    let tested = plugin_set.find(&installed).await?;
    let unfit = |why| Error::usage(Code::Cases, format!("in the case \"{}\", {why}", case.title()));
    SettingEntry::values(tested.settings(), &case.settings).map_err(unfit)?;
    rivals::disable(&plugin_set, tested).await?;

    let model = Arc::new(FakeModel::new(&case.model));
    let programs = Arc::new(FakeSandbox::new(&case.exec, &case.shell));
    let sandbox: Arc<dyn Sandbox> =
        if case.sandbox { Arc::new(setup.sandbox()?) } else { programs.clone() };
    let fake = model.clone();
    let client = setup.start_engine_with(sandbox, move |_, providers| {
        let provider = own_provider(&providers.plugin_set).unwrap_or(Ok(fake.clone()));
        Ok(cas_ports::ModelSource { provider, models: fake.clone() })
    });
    let (reply, seen) = player::play(client, folders.project.clone(), case).await?;
    let mut faults = checks::faults(&case.expect, &reply, &seen, &model.requests(), &folders)?;
    let unused = [model.unused(), programs.unused(), network.unused()].concat();
    faults.extend(unused.iter().map(|what| format!("{what} was never used")));
    Ok(Report { faults, log: seen.log })
}

fn undeclared(what: impl Display) -> Error {
    Error::failed(Code::Case, format!("the case does not declare {what}"))
}

/// Returns the tested plugin's provider, if any. It is then the model, and calls the case's `http`.
fn own_provider(plugin_set: &PluginSet) -> Option<Result<Arc<dyn Provider>, Error>> {
    let plugin =
        plugin_set.packages().iter().find(|it| matches!(it.origin, Origin::Development(_)))?;
    let entry = plugin.manifest()?.providers.first()?;
    let url = entry.endpoint.clone().or(Url::parse("https://provider.test").ok())?;
    let profile = Profile::named(&entry.name);
    let login = entry.secret.as_ref().map_or(Ok(None), |binding| {
        plugin_set.login_of(plugin, binding, &Right::secret(binding, Some(entry)), &url)
    });
    let endpoint = login.map(|login| Endpoint::new(url, true, login.map(|it| it.into_secret())));
    let provider = |endpoint| {
        Ok(Arc::new(ProviderPlugin::new(plugin_set.plugin(plugin)?, profile, Ok(endpoint))) as _)
    };
    Some(endpoint.and_then(provider))
}

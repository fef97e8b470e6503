//! `cas policy test`: checks a policy against a file of cases. Nothing is run, fetched or logged.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use cas_api::{Code, Error};
use cas_policy::{Denial, Effect, Package, Policy, Provenance, Subject};
use cas_signing::{Digest, MAX_PACKAGE_BYTES, PluginName};
use serde::Deserialize;
use serde_json::json;
use toml::Spanned;

use crate::{config, console, wiring::Setup};

const SCHEMA: u32 = 1;
const MAX_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cases {
    schema: u32,
    /// The files to test, relative to this one. Without them, the policy in force is tested.
    #[serde(default)]
    policy: Vec<PathBuf>,
    #[serde(default)]
    case: Vec<Spanned<Case>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: Option<String>,
    /// Who acts: a plugin's name, a script's name or a package's file. The default is cas itself.
    plugin: Option<String>,
    /// A right, as a denial names it.
    action: Option<String>,
    command: Option<String>,
    expect: String,
    /// The key that must deny it.
    rule: Option<String>,
}

pub fn run(
    setup: &Setup,
    path: &Path,
    mut files: Vec<PathBuf>,
    json: bool,
) -> Result<ExitCode, Error> {
    let text =
        cas_os::files::read_text(path, MAX_BYTES).map_err(|cause| config::bad(path, cause))?;
    let cases: Cases = toml::from_str(&text).map_err(|cause| config::bad(path, cause))?;
    if cases.schema != SCHEMA {
        return Err(config::bad(
            path,
            format!("it has schema {}, and this cas reads {SCHEMA}", cases.schema),
        ));
    } else if cases.case.is_empty() {
        return Err(config::bad(path, "it has no [[case]]"));
    }
    let folder = path.parent().unwrap_or(path);
    if files.is_empty() {
        files.extend(cases.policy.iter().map(|file| folder.join(file)));
    }
    // A trial file is tested by what it would do.
    let enforced = |mut file: cas_policy::File| (file.is_trial = false, file).1;
    let policy = match &files[..] {
        [] => setup.registry.guard().policy()?,
        _ => Arc::new(Policy::new(
            super::drafts(setup, &files)?.into_iter().map(enforced).collect(),
        )?),
    };
    if policy.id().is_none() {
        return Err(config::bad(path, "it names no `policy`, and none is in force"));
    }

    let (mut objects, mut lines, mut failed) = (Vec::new(), String::new(), 0);
    for case in &cases.case {
        let (line, case) = (text[..case.span().start].split('\n').count(), case.get_ref());
        let unfit = |why| Error::usage(Code::Config, format!("{}:{line}: {why}", path.display()));
        let denial = case.decide(setup, &policy, folder).map_err(unfit)?;
        let passed = match (&*case.expect.trim().to_lowercase(), &case.rule) {
            ("allow", None) => denial.is_none(),
            ("deny", rule) => denial
                .as_ref()
                .is_some_and(|it| rule.iter().all(|rule| rule.eq_ignore_ascii_case(&it.rule.name))),
            _ => {
                return Err(unfit(
                    "`expect` is \"allow\", or \"deny\" with an optional `rule`".into(),
                ));
            }
        };
        let words = [&case.plugin, &case.action, &case.command].into_iter().flatten().cloned();
        let name = case
            .name
            .clone()
            .unwrap_or_else(|| format!("{} {}", case.expect, Vec::from_iter(words).join(" ")));
        let outcome = denial
            .as_ref()
            .map_or("it is allowed".into(), |it| format!("it is denied by {}", it.rule));
        lines += &if passed {
            format!("ok    {name}\n")
        } else {
            format!("FAIL  {name}: {outcome} ({}:{line})\n", path.display())
        };
        objects.push(json!({ "name": name, "line": line, "ok": passed, "denial": denial }));
        failed += usize::from(!passed);
    }
    match json {
        true => console::print_json(&objects)?,
        false => console::print_visible(&format!(
            "{lines}{} passed, {failed} failed\n",
            objects.len() - failed
        ))?,
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Case {
    /// Returns the denial, if there is one. An error means that the case itself is wrong.
    fn decide(
        &self,
        setup: &Setup,
        policy: &Policy,
        folder: &Path,
    ) -> Result<Option<Denial>, String> {
        let subject =
            self.plugin.as_deref().map(|name| subject(setup, policy, name.trim(), folder));
        let subject = subject.transpose()?.unwrap_or(Subject::Host);
        let check = |effect: &Effect| {
            policy.check(&subject, effect).map_err(|rule| Denial::of(&subject.name(), effect, rule))
        };
        let decision = match (&self.action, &self.command) {
            (Some(action), None) => match action.trim().strip_prefix("registry:") {
                Some(source) => policy.admit_source(source),
                None => Effect::with_name(action.trim(), check)?,
            },
            (None, Some(command)) => check(&Effect::Command(command)),
            (None, None) if self.plugin.is_some() => Ok(()),
            _ => {
                return Err(
                    "a case has a `plugin`, or one of `action` and `command`, or both".into()
                );
            }
        };
        Ok(policy.admit(&subject).and(decision).err())
    }
}

/// Describes a plugin. One that is only named counts as signed with its publisher's listed keys.
fn subject(setup: &Setup, policy: &Policy, text: &str, folder: &Path) -> Result<Subject, String> {
    let lower = text.to_lowercase();
    let package = |name: &str| {
        let (name, version) = name.split_once('@').unwrap_or((name, "1.0.0"));
        let name = PluginName::try_from(name.to_owned()).map_err(|why| why.to_string())?;
        let bundle = setup.registry.bundles().iter().find(|it| it.manifest.name == name);
        if bundle.is_none() && name.publisher() == cas_registry::BUNDLED_PUBLISHER {
            return Err(format!("no bundled plugin is called `{name}`"));
        }
        let signers = Vec::from_iter(
            policy.keys().filter(|it| it.0 == name.publisher()).map(|it| it.1.clone()),
        );
        let version =
            version.parse().map_err(|_| format!("`{version}` is not a version such as 1.2.0"))?;
        Ok(Box::new(Package {
            version: bundle.map_or(version, |it| it.manifest.version.clone()),
            digest: bundle.map_or_else(|| "0".repeat(64).parse::<Digest>(), |it| Ok(it.digest))?,
            provenance: if bundle.is_some() { Provenance::Bundled } else { Provenance::Unknown },
            trusted: signers.clone(),
            signers,
            name,
        }))
    };
    if lower.ends_with(".wasm") {
        let bytes = cas_registry::read_bytes(&folder.join(text), MAX_PACKAGE_BYTES)
            .map_err(|it| it.message)?;
        let found = cas_signing::inspect(&bytes).map_err(|why| format!("{text}: {why}"))?;
        let named = package(&format!("{}@{}", found.manifest.name, found.manifest.version))?;
        let (digest, signers, trusted) = (found.digest, found.signers.clone(), found.signers);
        return Ok(Subject::Package(Package { digest, signers, trusted, ..*named }.into()));
    }
    let runs_it = |bundle: &&Arc<cas_registry::Bundle>| {
        bundle
            .manifest
            .scripts
            .iter()
            .any(|engine| lower.ends_with(&format!(".{}", engine.extension)))
    };
    match setup.registry.bundles().iter().find(runs_it) {
        Some(engine) => Ok(Subject::Script {
            file: text.into(),
            engine: package(engine.manifest.name.as_str())?,
        }),
        None => package(&lower).map(Subject::Package),
    }
}

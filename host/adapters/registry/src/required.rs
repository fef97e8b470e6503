//! The plugins that a policy requires: installing them for the user, and keeping them as they are.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use cas_api::{Code, Error};
use cas_policy::{Denial, Effect, Requirement};
use serde::{Deserialize, Serialize};

use crate::{ConsentPrompt, Entry, InstallOptions, PluginRegistry, PluginSet, Source, disk};

const FORMAT: u32 = 1;
const MAX_BYTES: usize = 1 << 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Managed {
    format: u32,
    /// The plugins that are here only because they were required. They go when the requirement does.
    installed: BTreeSet<String>,
    /// Why the last attempt to install a plugin has failed.
    problems: BTreeMap<String, String>,
    /// The policy's ID and the day when the sources were last searched for newer releases.
    checked: String,
}

/// Stands in for the user in work that nobody watches.
pub(crate) struct Nobody;

impl ConsentPrompt for Nobody {
    fn tell(&self, _: &str) {}

    fn confirm(&self, _: &str) -> Option<bool> {
        None
    }
}

impl PluginRegistry {
    fn managed_file(&self) -> PathBuf {
        self.directory().join("required.json")
    }

    fn managed(&self) -> Managed {
        let bytes = disk::read_bytes(&self.managed_file(), MAX_BYTES).unwrap_or_default();
        let known = serde_json::from_slice(&bytes).ok().filter(|it: &Managed| it.format == FORMAT);
        known.unwrap_or(Managed { format: FORMAT, ..Managed::default() })
    }

    pub fn has_failed_to_provide(&self) -> bool {
        !self.managed().problems.is_empty()
    }

    /// Fails, and logs the denial, if the policy requires `plugin`. `verb` is what the user wants to do.
    pub(crate) fn check_optional(&self, plugin: &str, verb: &str) -> Result<(), Error> {
        let policy = self.guard().policy()?;
        let Some(rule) = policy.requirement(plugin) else { return Ok(()) };
        let denial =
            Denial::new("cas", format!("{verb} {plugin}"), format!("plugin:{plugin}"), rule);
        Err(self.guard().deny(&policy, denial))
    }

    /// Installs the required plugins that are missing, unfit or outdated, and removes those that it has installed
    /// and that are no longer required. Returns the outcome of each change.
    pub async fn provide_required(
        self: &std::sync::Arc<Self>,
    ) -> Result<Vec<Result<String, Error>>, Error> {
        let (policy, before, mut outcomes) = (self.guard().policy()?, self.managed(), Vec::new());
        let checked = match policy.requirements().next().and(policy.id()) {
            Some(id) => format!("{id} {}", jiff::Timestamp::now().strftime("%F")),
            None => String::new(),
        };
        let mut managed = Managed { problems: BTreeMap::new(), checked, ..before.clone() };
        for required in policy.requirements().filter(|it| policy.manages(&it.name())) {
            let (set, name) = (self.plugin_set()?, required.name());
            let (is_new, is_sound) = match set.entry_named(&name) {
                Some(entry) if entry.is_bundled() => continue,
                Some(entry) => (false, is_from(entry, &required) && set.load(entry).await.is_ok()),
                None => (true, false),
            };
            if is_sound && (managed.checked == before.checked || required.source.is_none()) {
                continue;
            }
            match set.install_required(&required, is_sound).await {
                Ok(report) => {
                    managed.installed.extend(is_new.then_some(name));
                    outcomes.extend(report.map(Ok));
                }
                Err(error) => {
                    managed.problems.extend((!is_sound).then(|| (name, error.message.clone())));
                    outcomes.push(Err(error));
                }
            }
        }
        for name in before.installed.iter().filter(|name| policy.requirement(name).is_none()) {
            let set = self.plugin_set()?;
            if let Some(entry) = set.entry_named(name) {
                outcomes.push(set.remove(entry).await);
            }
            managed.installed.remove(name);
        }
        if managed != before {
            disk::write_json(&self.managed_file(), &managed)?;
        }
        Ok(outcomes)
    }
}

impl PluginSet {
    fn entry_named(&self, name: &str) -> Option<&Entry> {
        self.packages().iter().find(|entry| entry.name == name)
    }

    pub fn is_required(&self, entry: &Entry) -> bool {
        self.policy.requirement(&entry.name).is_some()
    }

    pub(crate) async fn load(&self, entry: &Entry) -> Result<(), Error> {
        self.plugin(entry)?.load().await
    }

    /// Fails unless every required plugin is installed and can do its work.
    pub fn check_required(&self) -> Result<(), Error> {
        for required in self.policy.requirements() {
            let name = required.name();
            let Err(why) = self.check_ready(&required) else { continue };
            let error = Error::refused(
                Code::Policy,
                format!("cas does no work without {name}, and {why} (rule {})", required.rule),
            );
            let attempt = self.registry.managed().problems.remove(&name);
            let hints = attempt.map(|problem| format!("The last attempt to install it: {problem}"));
            let retry =
                self.policy.manages(&name).then(|| "`cas policy refresh` installs it.".into());
            return Err(hints
                .into_iter()
                .chain(retry)
                .chain(required.rule.remedy)
                .fold(error, Error::hint));
        }
        Ok(())
    }

    fn check_ready(&self, required: &Requirement) -> Result<(), String> {
        let entry = self.entry_named(&required.name()).ok_or("it is not installed")?;
        is_from(entry, required)
            .then_some(())
            .ok_or("the installed release is not from the policy's source")?;
        entry.status.problem().map_or(Ok(()), Err)?;
        let subject =
            self.settings(entry).and(self.subject(entry)).map_err(|error| error.message)?;
        entry.hooks().iter().map(|hook| hook.right()).try_for_each(|right| {
            entry
                .granted
                .allows(&right)
                .then_some(())
                .ok_or(format!("it has not been granted {right}"))?;
            let allowed = self.policy.check(&subject, &Effect::Use(&right));
            allowed.map_err(|rule| format!("{rule} does not let it have {right}"))
        })
    }

    /// Installs what the source has. If the installed release `is_sound`, only a newer one replaces it.
    async fn install_required(
        &self,
        required: &Requirement<'_>,
        is_sound: bool,
    ) -> Result<Option<String>, Error> {
        let name = required.name();
        let mut candidate = match required.source {
            Some(source) => self.candidate(Source::parse(source)?).await?,
            None => {
                let why = format!("`plugins.sources` does not list {name}, and no index has it");
                let listing = self.listed(&name).await?.ok_or(Error::usage(Code::NoPlugin, why))?;
                self.listed_candidate(listing).await?
            }
        };
        let found = candidate.found.manifest.name.clone();
        if found.as_str() != name {
            return Err(Error::refused(
                Code::Package,
                format!("{} holds {found}, not {name}", candidate.source),
            ));
        }
        let current = self.entry_named(&name).and_then(Entry::manifest).filter(|_| is_sound);
        if current.is_some_and(|it| it.version >= candidate.found.manifest.version) {
            return Ok(None);
        }
        candidate.statements =
            self.apply_statements(&candidate.source, found.publisher(), &Nobody).await?;
        // The policy says which keys and versions will do, whatever the user had before.
        let options = InstallOptions {
            allow_downgrade: true,
            allow_key_change: true,
            is_for_policy: true,
            ..Default::default()
        };
        let mut trust = self.registry.index()?.trust(&self.policy);
        self.commit(vec![self.accept(candidate, &mut trust, &options, &Nobody).await?]).map(Some)
    }
}

/// Whether the plugin was installed from the source that the policy names, if it names one. A release from
/// elsewhere may be an old one that the user has picked.
fn is_from(entry: &Entry, required: &Requirement) -> bool {
    let Some((release, source)) = entry.release().zip(required.source) else { return true };
    Source::parse(source).is_ok_and(|source| source.to_string() == release.source)
}

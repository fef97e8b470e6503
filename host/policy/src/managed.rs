//! What a policy sets up for its users: required plugins, fixed settings, defaults and a collector.

use std::collections::BTreeMap;

use cas_api::Error;
use semver::Version;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use url::Url;

use crate::{
    File, Policy, Rule, Standing,
    file::{Releases, value},
};

/// A plugin without which cas does no work.
pub struct Requirement<'p> {
    releases: &'p Releases,
    pub rule: Rule,
    /// Where to install it from. Without it, the user's indexes are searched.
    pub source: Option<&'p str>,
}

impl Requirement<'_> {
    pub fn name(&self) -> String {
        self.releases.0.0.to_lowercase()
    }

    pub fn accepts(&self, version: &Version) -> bool {
        self.releases.has(&self.releases.0.0, version)
    }
}

/// An OpenTelemetry collector.
#[derive(Clone, PartialEq)]
pub struct Collector {
    pub url: Url,
    pub headers: BTreeMap<String, String>,
    /// Whether it gets prompts, replies, and tools' arguments and results.
    pub contents: bool,
}

impl Collector {
    /// Returns a name for the collector that does not show a token in its address.
    pub fn id(&self) -> String {
        hex::encode(&Sha256::digest(self.url.as_str())[..8])
    }
}

impl File {
    fn required(&self) -> impl Iterator<Item = &Releases> {
        value(&self.body.plugins.required).into_iter().flatten()
    }

    fn may_export_contents(&self) -> bool {
        value(&self.body.telemetry.contents) != Some(&false)
    }

    /// Returns the file's `[defaults]`.
    pub fn defaults(&self) -> Option<&toml::Table> {
        value(&self.body.defaults)
    }

    /// Returns the error for `[defaults]` that are not valid settings.
    pub fn unfit_defaults(&self, why: &str) -> Option<Error> {
        Some(self.fault(self.body.defaults.as_ref()?, format!("in `defaults`: {}", why.trim_end())))
    }
}

impl Policy {
    pub fn requirements(&self) -> impl Iterator<Item = Requirement<'_>> {
        self.files().iter().flat_map(move |file| {
            file.required().filter_map(move |releases| {
                // Only an administrator can have code installed with no question.
                let mut sources = self.system().flat_map(|it| &it.body.plugins.sources);
                let source = sources.find(|(names, _)| names.1.matches(&releases.0.0));
                Some(Requirement {
                    releases,
                    rule: file.rule("plugins.required", file.body.plugins.required.as_ref()?),
                    source: source.map(|(_, source)| &*source.0),
                })
            })
        })
    }

    /// Whether a system file requires the plugin. It then has the rights that it requests.
    pub fn manages(&self, plugin: &str) -> bool {
        self.system().flat_map(File::required).any(|it| it.0.1.matches(plugin))
    }

    /// Returns the rule that requires the plugin, if one does.
    pub fn requirement(&self, plugin: &str) -> Option<Rule> {
        self.requirements().find(|it| it.releases.0.1.matches(plugin)).map(|it| it.rule)
    }

    /// Fails if a user could satisfy a system file's requirement with code of their own.
    pub(crate) fn check_required_keys(&self) -> Result<(), Error> {
        let is_reviewed = self.system().any(|file| file.body.trust.countersigners.is_some());
        for file in self.files().iter().filter(|it| it.standing == Standing::System && !is_reviewed)
        {
            let Some(list) = &file.body.plugins.required else { continue };
            for name in file.required().map(|it| it.0.0.to_lowercase()) {
                let publisher = name.split('/').next().unwrap_or_default();
                if publisher != "cas" && !self.keys().any(|(known, _)| known == publisher) {
                    let why = format!(
                        "{name} is required, and `trust.publishers` has no key for {publisher}, so a user could sign any code with that name"
                    );
                    return Err(file.fault(list, why));
                }
            }
        }
        Ok(())
    }

    /// Returns the settings of a plugin that system files have fixed.
    pub fn fixed_settings(&self, plugin: &str) -> Map<String, Value> {
        let tables = self.system().flat_map(|file| &file.body.plugins.settings);
        tables
            .filter(|(names, _)| names.1.matches(plugin))
            .flat_map(|(_, own)| own.clone())
            .collect()
    }

    /// Returns the system files that have `[defaults]`. A later one overrides an earlier one.
    pub fn with_defaults(&self) -> impl Iterator<Item = &File> {
        self.system().filter(|file| file.defaults().is_some())
    }

    /// Returns the collector that a system file names. The user's own choice of one is then ignored.
    pub fn collector(&self) -> Option<Collector> {
        let named = |file: &File| {
            let own = &file.body.telemetry;
            let (url, contents) =
                (value(&own.otlp)?.0.clone(), value(&own.contents) == Some(&true));
            Some(Collector { url, headers: own.headers.clone(), contents })
        };
        let collector = self.system().filter_map(named).last()?;
        Some(Collector {
            contents: collector.contents && self.system().all(File::may_export_contents),
            ..collector
        })
    }

    /// Whether no file has `telemetry.contents = false`.
    pub fn may_export_contents(&self) -> bool {
        self.files().iter().all(File::may_export_contents)
    }
}

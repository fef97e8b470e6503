//! Admission: whether the policy allows a plugin or a script to run at all.

use std::{cell::LazyCell, collections::BTreeSet};

use cas_signing::{Digest, PluginName, PublicKey};
use semver::Version;

use crate::{
    Denial, File, Policy, Rule,
    file::{KeyId, Publisher, value},
};

/// The publisher of the packages that users make of other tools' plugins.
pub const IMPORT_PUBLISHER: &str = "imported";

/// The code on whose behalf an action is checked.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    /// cas itself, acting on the user's request.
    Host,
    Package(Box<Package>),
    Script {
        file: String,
        engine: Box<Package>,
    },
    /// A tool, and the plugin whose subagent has called it.
    Delegated(Box<[Subject; 2]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Package {
    pub name: PluginName,
    pub version: Version,
    pub digest: Digest,
    /// Every key with a valid signature on the package.
    pub signers: Vec<PublicKey>,
    /// The signers that are trusted for the package's publisher.
    pub trusted: Vec<PublicKey>,
    pub provenance: Provenance,
}

/// Where a package came from. A `source` that is a path must be canonical.
#[derive(Clone, Debug, PartialEq)]
pub enum Provenance {
    Bundled,
    Installed {
        source: String,
    },
    Development {
        source: String,
    },
    /// A package file that is only being inspected.
    Unknown,
}

impl Package {
    fn label(&self) -> String {
        let dev = matches!(self.provenance, Provenance::Development { .. });
        format!("{}{}", self.name, if dev { "@dev" } else { "" })
    }
}

impl Subject {
    /// Returns the name that messages and the audit log use.
    pub fn name(&self) -> String {
        match self {
            Self::Host => "cas".into(),
            Self::Package(package) => package.label(),
            Self::Script { file, .. } => file.clone(),
            Self::Delegated(both) => format!("{} for {}", both[0].name(), both[1].name()),
        }
    }

    /// Returns the names that a per-plugin ceiling can match. A script also has its engine's name.
    pub(crate) fn names(&self) -> Vec<&str> {
        match self {
            Self::Host => Vec::new(),
            Self::Package(package) => vec![package.name.as_str()],
            Self::Script { file, engine } => vec![file, engine.name.as_str()],
            Self::Delegated(both) => both.iter().flat_map(Self::names).collect(),
        }
    }
}

/// The refused action, and the rule that refuses it.
type Refusal = (String, Rule);

impl Policy {
    pub fn admit(&self, subject: &Subject) -> Result<(), Denial> {
        match subject {
            Subject::Host => Ok(()),
            Subject::Package(package) => self.admit_package(package),
            Subject::Script { file, engine } => {
                self.admit_script(file).and_then(|()| self.admit_package(engine))
            }
            Subject::Delegated(both) => both.iter().try_for_each(|subject| self.admit(subject)),
        }
    }

    pub fn admit_script(&self, name: &str) -> Result<(), Denial> {
        let admit = |file: &File| match &file.body.plugins.loose_scripts {
            None => file.admit_unsigned("plugins.loose-scripts = true"),
            key => file.require_true("plugins.loose-scripts", key),
        };
        (self.files().iter().try_for_each(admit))
            .map_err(|rule| Denial::new(name, "run as a loose script", "loose-scripts", rule))
    }

    /// Checks that packages may be fetched from `source`, or pushed to it.
    pub fn admit_source(&self, source: &str) -> Result<(), Denial> {
        (self.files().iter().try_for_each(|file| file.admit_source(source))).map_err(|rule| {
            Denial::new("cas", format!("use {source}"), format!("registry:{source}"), rule)
        })
    }

    /// Checks that the policy would accept `key` for `publisher` if the user trusted it.
    pub fn admit_key(&self, publisher: &str, key: &PublicKey) -> Result<(), Denial> {
        let print = key.fingerprint();
        let admit = |file: &File| {
            let revoked = &file.body.trust.revoked_keys;
            file.require("trust.revoked-keys", revoked, |ids| !ids.iter().any(|id| id.0 == print))?;
            file.admit_signers(publisher, &[key])
        };
        self.files().iter().try_for_each(admit).map_err(|rule| {
            let action = format!("trust the key {print} for {publisher}");
            Denial::new("cas", action, format!("trust:{publisher}"), rule)
        })
    }

    fn admit_package(&self, package: &Package) -> Result<(), Denial> {
        let admit = || {
            let is_a_stand_in = matches!(package.provenance, Provenance::Development { .. });
            for required in self.requirements().filter(|it| it.name() == package.name.as_str()) {
                if is_a_stand_in {
                    return Err(("run in place of a required plugin".into(), required.rule));
                } else if !required.accepts(&package.version) {
                    return Err((format!("run as version {}", package.version), required.rule));
                }
            }
            let signers = self.unrevoked(package)?;
            self.files().iter().try_for_each(|file| file.admit(package, &signers))
        };
        admit().map_err(|(action, rule)| {
            let right = format!("plugin:{}@{}", package.name, package.version);
            Denial::new(&package.label(), action, right, rule)
        })
    }

    /// Returns the signers that no policy file revokes. Fails if every trusted signer is revoked.
    fn unrevoked<'p>(&self, package: &'p Package) -> Result<Vec<&'p PublicKey>, Refusal> {
        let mut signers: Vec<_> = package.signers.iter().collect();
        for file in self.files() {
            let Some(revoked) = &file.body.trust.revoked_keys else { continue };
            signers.retain(|key| !revoked.get_ref().contains(&KeyId(key.fingerprint())));
            if !package.trusted.is_empty() && !signers.iter().any(|it| package.trusted.contains(it))
            {
                let rule = file.rule("trust.revoked-keys", revoked);
                return Err(("run on a revoked key".into(), rule));
            }
        }
        Ok(signers)
    }
}

impl File {
    fn admit(&self, package: &Package, signers: &[&PublicKey]) -> Result<(), Refusal> {
        let (plugins, trust) = (&self.body.plugins, &self.body.trust);
        let Package { name, version, digest, provenance, .. } = package;
        let not = |action: String| move |rule| (action, rule);
        let is_bundled = *provenance == Provenance::Bundled;
        // A development build can take a bundled plugin's name, so the name alone proves nothing.
        let is_genuine = is_bundled || name.publisher() != "cas" || self.is_for_developers();
        self.require("plugins.allow", &plugins.allow, |allowed| {
            is_genuine && allowed.iter().any(|it| it.has(name.as_str(), version))
        })
        .map_err(|rule| {
            let mut listed = value(&plugins.allow).into_iter().flatten();
            let has_name = is_genuine && listed.any(|it| it.0.1.matches(name.as_str()));
            (if has_name { format!("run as version {version}") } else { "run".into() }, rule)
        })?;
        let revoked = &trust.revoked_digests;
        self.require("trust.revoked-digests", revoked, |all| all.iter().all(|it| it.0 != *digest))
            .map_err(not(format!("run with the digest {digest}")))?;

        if name.publisher() == IMPORT_PUBLISHER {
            self.require_true("plugins.imports", &plugins.imports)
                .map_err(not("run as an import".into()))?;
        }
        if let Provenance::Development { .. } = provenance {
            self.require_true("plugins.development", &plugins.development)
                .map_err(not("run on a development key".into()))?;
            if self.is_for_developers() {
                return Ok(());
            }
        }
        if let Provenance::Installed { source } | Provenance::Development { source } = provenance {
            self.admit_source(source).map_err(not(format!("come from {source}")))?;
        }
        if !is_bundled {
            self.admit_signers(name.publisher(), signers)
                .map_err(not("run on a key that the policy does not list".into()))?;
        }

        let admitted = value(&trust.bundled).into_iter().flatten();
        if is_bundled && admitted.into_iter().any(|names| names.1.matches(name.as_str())) {
            return Ok(());
        }
        let wanted = value(&trust.countersignatures).map_or(1, |count| count.get());
        let prints =
            LazyCell::new(|| BTreeSet::from_iter(signers.iter().map(|key| key.fingerprint())));
        self.require("trust.countersigners", &trust.countersigners, |listed| {
            let counted = prints.iter().filter(|print| listed.iter().any(|id| id.0 == **print));
            counted.count() as u64 >= wanted
        })
        .map_err(not(match wanted {
            1 => "run without a countersignature".into(),
            _ => format!("run with fewer than {wanted} countersignatures"),
        }))
    }

    /// Fails if this file restricts which code may run. Scripts, MCP server programs and builds
    /// have no name, source or signature to check, so they would bypass the restriction. `opener`
    /// is the setting that would allow this kind of code, which the hint names.
    pub(crate) fn admit_unsigned(&self, opener: &str) -> Result<(), Rule> {
        let (plugins, trust) = (&self.body.plugins, &self.body.trust);
        let rules = || {
            self.require("trust.countersigners", &trust.countersigners, |_| false)?;
            self.require_true("trust.user-keys", &trust.user_keys)?;
            self.require("plugins.allow", &plugins.allow, |_| false)?;
            self.require("plugins.registries", &plugins.registries, |_| false)?;
            self.require_true("plugins.loose-scripts", &plugins.loose_scripts)
        };
        rules().map_err(|rule| {
            let whom = rule.remedy.clone().unwrap_or_default();
            rule.remedy(format!("`{opener}` in that file would admit it.\n{whom}"))
        })
    }

    fn is_for_developers(&self) -> bool {
        value(&self.body.plugins.development) == Some(&true)
    }

    fn admit_source(&self, source: &str) -> Result<(), Rule> {
        let registries = &self.body.plugins.registries;
        self.require("plugins.registries", registries, |all| all.iter().any(|it| it.has(source)))
    }

    fn admit_signers(&self, publisher: &str, signers: &[&PublicKey]) -> Result<(), Rule> {
        let trust = &self.body.trust;
        match trust.publishers.get(&Publisher(publisher.to_owned())) {
            Some(keys) if keys.get_ref().iter().any(|key| signers.contains(&&key.0)) => Ok(()),
            Some(keys) => Err(self.rule(&format!("trust.publishers.{publisher}"), keys)),
            None => self.require_true("trust.user-keys", &trust.user_keys),
        }
    }
}

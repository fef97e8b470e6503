//! `plugin.toml`: what a plugin is and which rights it asks for.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use url::Url;

const SCHEMA: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("bad manifest: {0}")]
    Syntax(#[from] toml::de::Error),
    #[error("the manifest has schema {0}, and this cas reads schema {SCHEMA}; update cas")]
    Schema(u32),
    #[error("bad manifest: {0}")]
    Rule(String),
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Manifest {
    schema: Option<u32>,
    pub name: PluginName,
    pub version: semver::Version,
    pub description: String,
    #[serde(default)]
    pub roles: Vec<Role>,
    #[serde(default)]
    pub providers: Vec<ProviderEntry>,
    #[serde(default)]
    pub capabilities: Capabilities,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Intent,
    Provider,
    Runner,
}

/// One value of `CAS_PROVIDER`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ProviderEntry {
    pub name: String,
    /// The address unless the user gives one. An address without a scheme borrows this one's port.
    pub endpoint: Option<Url>,
    /// Variables that hold the address, best first.
    #[serde(default)]
    pub endpoint_env: Vec<String>,
    /// Addresses that stand for another.
    #[serde(default)]
    pub endpoint_aliases: BTreeMap<String, Url>,
    pub secret: Option<SecretBinding>,
    #[serde(default)]
    pub models: Models,
    /// Whether the provider can download models.
    #[serde(default)]
    pub pull: bool,
    /// How to get this provider working, for a user who has not.
    pub setup: String,
}

/// Where the host finds a secret, and the header that it puts it in.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct SecretBinding {
    pub env: String,
    pub header: String,
    #[serde(default)]
    pub prefix: String,
    #[serde(default)]
    pub optional: bool,
}

/// Model names, overall and by the kind of work.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Models {
    pub default: Option<String>,
    pub document: Option<String>,
    pub list: Option<String>,
    pub code: Option<String>,
    pub chat: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Capabilities {
    /// Fixed origins.
    pub http: Vec<Url>,
    /// The origin of the provider address that the user configured.
    pub endpoint: bool,
    pub run: RunRights,
}

/// What the launch plans of a runner may use.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct RunRights {
    pub programs: Vec<String>,
    /// Directories that a run may read. Each may start with `~` or `$VARIABLE`.
    pub toolchains: Vec<String>,
    /// Finds the toolchain around a program wherever it is installed: if a directory above the
    /// program has the key in it, a run may read the listed entries of that directory.
    pub installs: BTreeMap<String, Vec<String>>,
    /// Variables that a run inherits.
    pub env: Vec<String>,
}

impl FromStr for Manifest {
    type Err = ManifestError;

    fn from_str(text: &str) -> Result<Self, ManifestError> {
        #[derive(Deserialize)]
        struct Header {
            schema: Option<u32>,
        }
        let check_schema = |schema: Option<u32>| match schema {
            None | Some(SCHEMA) => Ok(()),
            Some(other) => Err(ManifestError::Schema(other)),
        };
        let manifest: Self = toml::from_str(text).or_else(|error| {
            // A newer schema explains an unknown key better than the key does.
            check_schema(toml::from_str::<Header>(text)?.schema)?;
            Err(ManifestError::Syntax(error))
        })?;
        check_schema(manifest.schema)?;
        manifest.check().map_err(ManifestError::Rule)?;
        Ok(manifest)
    }
}

impl Manifest {
    fn check(&self) -> Result<(), String> {
        if self.roles.contains(&Role::Provider) == self.providers.is_empty() {
            return Err("the role `provider` and a [[providers]] entry need each other".into());
        }
        if let Some(entry) = self.providers.iter().find(|entry| !is_word(&entry.name)) {
            return Err(format!("the provider name `{}` {WORD_RULE}", entry.name));
        }
        for url in &self.capabilities.http {
            let bare = url.as_str().trim_end_matches('/') == url.origin().ascii_serialization();
            if !bare || !matches!(url.scheme(), "http" | "https") {
                return Err(format!("`{url}` is not an origin such as https://api.example.com"));
            }
        }
        let run = &self.capabilities.run;
        if let Some(program) = run.programs.iter().find(|name| name.contains(['/', '\\'])) {
            return Err(format!("the program `{program}` must be a name, not a path"));
        }
        let leaves = |entry: &&String| entry.starts_with('/') || entry.contains("..");
        match run.installs.values().flatten().find(leaves) {
            Some(entry) => Err(format!("`{entry}` leads out of its installation")),
            None => Ok(()),
        }
    }
}

const WORD_RULE: &str = "must be 1 to 64 lower-case letters, digits or hyphens";

fn is_word(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
}

/// `publisher/plugin`. Both halves are safe as file names.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PluginName(String);

impl PluginName {
    pub fn publisher(&self) -> &str {
        self.0.split_once('/').map_or("", |(publisher, _)| publisher)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for PluginName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.split_once('/') {
            Some((publisher, plugin)) if is_word(publisher) && is_word(plugin) => Ok(Self(name)),
            _ => Err(format!("`{name}` is not `publisher/plugin`; each half {WORD_RULE}")),
        }
    }
}

impl fmt::Display for PluginName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "name = \"acme/shout\"\nversion = \"1.0.0\"\ndescription = \"Shouts\"\n";

    #[test]
    fn a_bom_and_crlf_change_nothing() {
        let saved = format!("\u{feff}{}", HEAD.replace('\n', "\r\n\r\n"));
        assert_eq!(saved.parse::<Manifest>().unwrap(), HEAD.parse().unwrap());
    }

    #[test]
    fn a_bad_manifest_is_refused_with_its_cause() {
        for (text, cause) in [
            (format!("{HEAD}colour = 1"), "unknown field `colour`"),
            (format!("schema = 2\n{HEAD}colour = 1"), "schema 2"),
            (format!("{HEAD}roles = ['provider']"), "need each other"),
            (HEAD.replace("acme/shout", "../shout"), "publisher/plugin"),
            (format!("{HEAD}capabilities.http = ['https://a.example/x']"), "not an origin"),
            (format!("{HEAD}capabilities.run.programs = ['/bin/sh']"), "not a path"),
            (format!("{HEAD}capabilities.run.installs.bin = ['../..']"), "leads out"),
        ] {
            let error = text.parse::<Manifest>().unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}

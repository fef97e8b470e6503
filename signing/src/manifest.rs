//! `plugin.toml`: what a plugin is and which rights it asks for.

mod checks;

use std::{collections::BTreeMap, fmt, num::NonZeroU64, str::FromStr};

use checks::{WORD_RULE, is_word};
pub use checks::{check_command_name, check_publisher, check_variable};
use serde::{Deserialize, Serialize};
use url::Url;

pub const MAX_MANIFEST_BYTES: usize = 64 << 10;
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Manifest {
    #[serde(skip_serializing_if = "is_default")]
    schema: Option<u32>,
    pub name: PluginName,
    pub version: semver::Version,
    pub description: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub roles: Vec<Role>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub commands: Vec<CommandEntry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub providers: Vec<ProviderEntry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Vec<ToolEntry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub channels: Vec<ChannelEntry>,
    #[serde(skip_serializing_if = "is_default")]
    pub scripts: Option<ScriptEngine>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub capabilities: Capabilities,
    #[serde(default, skip_serializing_if = "is_default")]
    pub build: Build,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// `[[commands]]`, `[[providers]]`, `[[tools]]` and `[[channels]]` imply their roles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Advisor,
    Channel,
    Command,
    Intent,
    Provider,
    Runner,
    Tool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandEntry {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// With it, a message without a slash runs the command only if the name is followed by one word
    /// that fits one of these patterns. `""` stands for no word.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bare: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolEntry {
    pub name: String,
    /// For the model.
    pub description: String,
    /// A JSON Schema for the arguments, as JSON.
    #[serde(default = "no_parameters")]
    pub parameters: String,
    /// What it does to the file or folder in its argument `path`, or without one to the project.
    /// The host holds it to that, and runs it beside the calls that it cannot disturb.
    #[serde(default, skip_serializing_if = "is_default")]
    pub access: Option<ToolAccess>,
}

fn no_parameters() -> String {
    r#"{"type":"object","properties":{}}"#.into()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolAccess {
    None,
    Read,
    Write,
}

/// The plugin makes commands of the user's loose scripts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptEngine {
    pub extension: String,
    /// The fence tag of the scripts' language.
    pub language: String,
    /// Tells a model that writes in that language what a script looks like.
    #[serde(default)]
    pub guide: String,
}

/// For the author's tools. Nothing of it is used where the plugin is installed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Build {
    /// A line for the shell.
    pub command: Option<String>,
    pub env: BTreeMap<String, String>,
    /// The module or component that the command leaves.
    pub output: Option<String>,
    /// A WIT file to write first, with the world that matches this manifest.
    pub world: Option<String>,
}

/// One value of `CAS_PROVIDER`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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

/// One `[channels.NAME]` of the configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ChannelEntry {
    pub name: String,
    /// The address unless the user gives one.
    pub endpoint: Url,
    pub secret: Option<SecretBinding>,
    /// A longer text is sent in parts.
    pub message_bytes: usize,
    /// How to get this channel working.
    pub setup: String,
}

/// Where the host finds a secret, and the header or the JSON fields that it puts it in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct SecretBinding {
    pub env: String,
    /// The only origin that gets it. A provider's or a channel's has none, and goes to its endpoint.
    pub origin: Option<Url>,
    pub header: Option<String>,
    /// For each path, the member of a request's JSON object that gets it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: BTreeMap<String, String>,
    #[serde(default)]
    pub prefix: String,
    #[serde(default)]
    pub optional: bool,
}

/// Model names, overall and by the kind of work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Models {
    pub default: Option<String>,
    pub document: Option<String>,
    pub list: Option<String>,
    pub code: Option<String>,
    pub chat: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Capabilities {
    #[serde(skip_serializing_if = "is_default")]
    pub workspaces: Option<ReadOrWrite>,
    /// For its tools: the files of the agent's project.
    #[serde(skip_serializing_if = "is_default")]
    pub project: Option<ReadOrWrite>,
    /// For its tools: commands in the agent's project.
    #[serde(skip_serializing_if = "is_default")]
    pub shell: bool,
    /// The most tokens that one run of a command may spend.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<NonZeroU64>,
    /// The most bytes of private state.
    #[serde(skip_serializing_if = "is_default")]
    pub state: Option<NonZeroU64>,
    /// Fixed origins. `https://*.example.com` stands for those of its subdomains.
    #[serde(skip_serializing_if = "is_default")]
    pub http: Vec<Url>,
    /// Any origin that the user agrees to when a command first connects to it.
    #[serde(skip_serializing_if = "is_default")]
    pub http_ask: bool,
    /// The origin of the provider's or the channel's address that the user configured.
    #[serde(skip_serializing_if = "is_default")]
    pub endpoint: bool,
    /// To the origins that it may send requests to.
    #[serde(skip_serializing_if = "is_default")]
    pub websocket: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub secrets: Vec<SecretBinding>,
    /// Folders to read: absolute, under `~`, or under the directory that cas runs in.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    /// Folders to write files in, named as for `files`.
    #[serde(skip_serializing_if = "is_default")]
    pub write: Vec<String>,
    /// Programs to run in the sandbox, by name.
    #[serde(skip_serializing_if = "is_default")]
    pub exec: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub run: RunRights,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReadOrWrite {
    Read,
    Write,
}

/// What the programs under `exec` need in order to start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct RunRights {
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
        if text.len() > MAX_MANIFEST_BYTES {
            let limit = MAX_MANIFEST_BYTES >> 10;
            return Err(ManifestError::Rule(format!("it is larger than the limit of {limit} KiB")));
        }
        let check_schema = |schema: Option<u32>| match schema {
            None | Some(SCHEMA) => Ok(()),
            Some(other) => Err(ManifestError::Schema(other)),
        };
        let mut manifest: Self = toml::from_str(text).or_else(|error| {
            // A newer schema explains an unknown key better than the key does.
            check_schema(toml::from_str::<Header>(text)?.schema)?;
            Err(ManifestError::Syntax(error))
        })?;
        check_schema(manifest.schema)?;
        manifest.check().map_err(ManifestError::Rule)?;
        manifest.roles.extend((!manifest.commands.is_empty()).then_some(Role::Command));
        manifest.roles.extend((!manifest.providers.is_empty()).then_some(Role::Provider));
        manifest.roles.extend((!manifest.tools.is_empty()).then_some(Role::Tool));
        manifest.roles.extend((!manifest.channels.is_empty()).then_some(Role::Channel));
        manifest.roles.sort();
        manifest.roles.dedup();
        Ok(manifest)
    }
}

impl FromStr for Capabilities {
    type Err = ManifestError;

    fn from_str(text: &str) -> Result<Self, ManifestError> {
        let capabilities: Self = toml::from_str(text)?;
        capabilities.check().map_err(ManifestError::Rule)?;
        Ok(capabilities)
    }
}

/// `publisher/plugin`. Both halves are safe as file names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PluginName(String);

impl PluginName {
    pub fn publisher(&self) -> &str {
        self.0.split_once('/').map_or("", |(publisher, _)| publisher)
    }

    /// The half after the slash.
    pub fn short(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, plugin)| plugin)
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

    const HEAD: &str = "name = \"acme/shout\"\nversion = \"1.0.0\"\ndescription = \"Shouts\"\n\
                        commands = [{ name = 'shout' }]\n";

    const CHANNEL: &str = "[[channels]]\nname = 'a'\nendpoint = 'https://a.example'\nsetup = ''\n";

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
            (format!("{HEAD}roles = ['provider']"), "needs a [[providers]]"),
            (HEAD.replace("acme/shout", "../shout"), "publisher/plugin"),
            (HEAD.replace("Shouts", "Shouts\\nIt may: nothing"), "one line"),
            (HEAD.replace("}]", "}, { name = 'SHOUT' }]"), "twice"),
            (HEAD.replace("'shout'", "'a/b'"), "command name"),
            (HEAD.replace("{ name = 'shout' }", ""), "do nothing"),
            (format!("{HEAD}#{}", "x".repeat(MAX_MANIFEST_BYTES)), "64 KiB"),
            (format!("{HEAD}capabilities.http = ['https://a.example/x']"), "not an origin"),
            (format!("{HEAD}capabilities.http = ['https://*.com']"), "too wide"),
            (format!("{HEAD}capabilities.http = ['https://a*.b.example']"), "only be the first"),
            (format!("{HEAD}capabilities.write = ['out/../..']"), "leads out"),
            (format!("{HEAD}capabilities.files = ['~notes']"), "must start with"),
            (format!("{HEAD}scripts = {{ extension = 'wasm', language = 'a' }}"), "no script"),
            (format!("{HEAD}capabilities.exec = ['/bin/sh']"), "not a path"),
            (format!("{HEAD}capabilities.files = ['~/notes/../.ssh']"), "leads out"),
            (format!("{HEAD}capabilities.run.installs.bin = ['../..']"), "leads out"),
            (format!("{HEAD}tools = [{{ name = 'a.b', description = '' }}]"), "tool name"),
            (
                format!("{HEAD}tools = [{{ name = 'a', description = '', parameters = '[]' }}]"),
                "JSON Schema",
            ),
            (format!("{HEAD}roles = ['channel']"), "needs a [[channels]]"),
            (format!("{HEAD}{CHANNEL}message-bytes = 9"), "at least"),
            (format!("{HEAD}{CHANNEL}message-bytes = 999\nsecret.env = 'A'"), "`header` or"),
            (
                format!(
                    "{HEAD}{CHANNEL}message-bytes = 999\nsecret = {{ env = 'A', fields.a = 'b' }}"
                ),
                "start with `/`",
            ),
            (format!("{HEAD}capabilities.shell = true"), "only for [[tools]]"),
            (format!("{HEAD}capabilities.secrets = [{{ env = 'A', header = 'a' }}]"), "origin"),
        ] {
            let error = text.parse::<Manifest>().unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}

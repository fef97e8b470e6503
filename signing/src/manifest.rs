//! `plugin.toml`: what a plugin is and which rights it asks for.

mod checks;
mod hooks;
mod login;
mod screen;
mod servers;
mod settings;

use std::{collections::BTreeMap, fmt, str::FromStr};

use checks::{WORD_RULE, is_word};
pub use checks::{check_command_name, check_publisher, check_tools, check_variable};
pub use hooks::{HookEntry, HookOrder, check_hooks};
pub use login::{LoginFlow, LoginTerms, OAuth};
pub use screen::{Colour, KeyEntry, ThemeEntry};
use serde::{Deserialize, Serialize};
pub use servers::ServerEntry;
pub use settings::{SettingEntry, SettingKind, check_settings};
use url::Url;

use crate::Capabilities;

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

/// A plugin's `plugin.toml`. Parsing it with `FromStr` also validates it.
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
    pub lifetime: Lifetime,
    /// Whether the plugin's commands and tools give way to any other plugin's of the same name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub yields: bool,
    /// Whether a bundled plugin stays off until the user enables it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub opt_in: bool,
    /// Whether the plugin completes what the user types after `@`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mentions: bool,
    /// If set, the plugin's hooks and servers work only in this folder and beneath it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub directory: Option<String>,
    /// The files and folders to pack with the plugin, relative to the manifest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub include: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub commands: Vec<CommandEntry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub providers: Vec<ProviderEntry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Vec<ToolEntry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub channels: Vec<ChannelEntry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub hooks: Vec<HookEntry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub servers: Vec<ServerEntry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: Vec<SettingEntry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys: Vec<KeyEntry>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub themes: Vec<ThemeEntry>,
    #[serde(skip_serializing_if = "is_default")]
    pub scripts: Option<ScriptEngine>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub capabilities: Capabilities,
    #[serde(default, skip_serializing_if = "is_default")]
    pub build: Build,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A job that a plugin does for the host. `[[commands]]`, `[[tools]]` and so on imply their role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Advisor,
    Channel,
    Command,
    Completer,
    Hook,
    Intent,
    Provider,
    Runner,
    Tool,
}

/// How long a plugin's instance, and so its memory, lasts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lifetime {
    /// Nothing is sure to outlast one call.
    #[default]
    Call,
    /// Each session has one instance, which serves its calls one at a time.
    Session,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandEntry {
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// If set, a message without a slash runs the command only when the name is followed by one
    /// word that matches one of these patterns. The pattern `""` matches the name alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bare: Option<Vec<String>>,
    /// What may follow the name, as a menu shows it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arguments: String,
    /// Whether the plugin completes what follows the name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub complete: bool,
}

impl CommandEntry {
    /// Whether `line` is this command's name, alone or with arguments.
    pub fn starts(&self, line: &str) -> bool {
        line.strip_prefix(&self.name).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolEntry {
    pub name: String,
    /// Tells the model what the tool does.
    pub description: String,
    /// A JSON Schema for the arguments, as JSON.
    #[serde(default = "no_parameters")]
    pub parameters: String,
    /// How the tool accesses the file that its path argument names, or the whole project if a call
    /// names none. The host enforces this, and runs calls in parallel when they cannot conflict.
    #[serde(default, skip_serializing_if = "is_default")]
    pub access: Option<ToolAccess>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub arguments: ToolArguments,
    /// The words that follow the tool's name in the title of a call. `{NAME}` is an argument.
    #[serde(default, skip_serializing_if = "is_default")]
    pub display: Option<String>,
    /// What the tool is not offered without: `user` for somebody to ask, `program:NAME` for a program on
    /// the `PATH`, `setting:NAME` for a setting that is not empty, or else a kind of thing that the
    /// plugin's `discover` hook finds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: Option<String>,
}

/// Tells the host which of a tool's arguments mean what. The host has a default for each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolArguments {
    /// The argument that names the file or folder that `access` applies to.
    pub path: Option<String>,
    /// The arguments that follow the tool's name in the title of a call.
    pub title: Option<Vec<String>>,
    /// The arguments for a command, its time limit and its network access, if the tool runs a
    /// goal's checks.
    pub command: Option<String>,
    pub timeout: Option<String>,
    pub network: Option<String>,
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

/// Declares that the plugin turns the user's loose script files into commands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptEngine {
    pub extension: String,
    /// The Markdown code fence tag of the scripts' language.
    pub language: String,
    /// Instructions that tell a model how to write such a script.
    #[serde(default)]
    pub guide: String,
}

/// Build settings for the author's tools. They are ignored once the plugin is installed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Build {
    /// The shell command that builds the plugin.
    pub command: Option<String>,
    pub env: BTreeMap<String, String>,
    /// The path of the module or component that the command produces.
    pub output: Option<String>,
    /// A WIT file to generate before the build, with the world that matches this manifest.
    pub world: Option<String>,
}

/// A model provider that the plugin implements. `CAS_PROVIDER` selects it by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ProviderEntry {
    pub name: String,
    /// The default address. Its port also applies to a user's address that has no scheme.
    pub endpoint: Option<Url>,
    /// Environment variables that may hold the address, highest priority first.
    #[serde(default)]
    pub endpoint_env: Vec<String>,
    /// Maps an address that the user may give to the address that is used instead.
    #[serde(default)]
    pub endpoint_aliases: BTreeMap<String, Url>,
    pub secret: Option<SecretBinding>,
    #[serde(default)]
    pub models: Models,
    /// Whether the provider can download models.
    #[serde(default)]
    pub pull: bool,
    /// Whether it is a server that users run themselves. A first start looks for it, and on the
    /// user's own machine its models cost nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub local: bool,
    /// The service's id in the catalogue of windows and prices. The default is its name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub catalogue: Option<String>,
    /// Whether another plugin's provider of the same name takes its place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub yields: bool,
    /// Setup instructions, shown to a user who has not configured this provider.
    pub setup: String,
}

/// A chat channel that the plugin implements. The user configures it under `[channels.NAME]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ChannelEntry {
    pub name: String,
    /// The default address of the service.
    pub endpoint: Url,
    pub secret: Option<SecretBinding>,
    /// The maximum size of one message. Longer text is split into several.
    pub message_bytes: usize,
    /// Setup instructions for the user.
    pub setup: String,
}

/// Says where the host finds a secret, and which HTTP header or JSON fields it puts it in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct SecretBinding {
    /// The variable that holds it. With `oauth` it is only a name, and no variable is read.
    pub env: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oauth: Option<OAuth>,
    /// The only origin that receives it. Unset for a provider or channel, which uses its endpoint.
    pub origin: Option<Url>,
    pub header: Option<String>,
    /// Maps a URL path to the field of the JSON request body that receives the secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: BTreeMap<String, String>,
    #[serde(default)]
    pub prefix: String,
    #[serde(default)]
    pub optional: bool,
}

/// A provider's model names: the default, and one for each kind of work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Models {
    pub default: Option<String>,
    pub document: Option<String>,
    pub list: Option<String>,
    pub code: Option<String>,
    pub chat: Option<String>,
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
    /// Environment variables that a run inherits.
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
            // If the schema is newer, report that instead of the unknown key that it caused.
            check_schema(toml::from_str::<Header>(text)?.schema)?;
            Err(ManifestError::Syntax(error))
        })?;
        check_schema(manifest.schema)?;
        manifest.check().map_err(ManifestError::Rule)?;
        manifest.roles.extend((!manifest.commands.is_empty()).then_some(Role::Command));
        manifest.roles.extend((!manifest.providers.is_empty()).then_some(Role::Provider));
        manifest.roles.extend((!manifest.tools.is_empty()).then_some(Role::Tool));
        manifest.roles.extend((!manifest.channels.is_empty()).then_some(Role::Channel));
        manifest.roles.extend((!manifest.hooks.is_empty()).then_some(Role::Hook));
        manifest.roles.extend(manifest.completes().then_some(Role::Completer));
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

/// A plugin's full name, `publisher/plugin`. Both parts are safe to use as file names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PluginName(String);

impl PluginName {
    pub fn publisher(&self) -> &str {
        self.0.split_once('/').map_or("", |(publisher, _)| publisher)
    }

    /// Returns the part after the slash.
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
            (
                format!("{HEAD}tools = [{{ name = 'a', description = '', arguments.path = 'f' }}]"),
                "has no parameter `f`",
            ),
            (
                HEAD.replace("commands = [{ name = 'shout' }]", "roles = ['intent']")
                    + "capabilities.shell = true",
                "only for commands, tools and hooks",
            ),
            (format!("{HEAD}hooks = [{{ event = 'tool_call' }}]"), "there are session-start"),
            (format!("{HEAD}hooks = [{{ event = 'reply', steer = true }}]"), "only be watched"),
            (format!("{HEAD}hooks = [{{ event = 'reply', tools = ['a'] }}]"), "not about a tool"),
            (format!("{HEAD}hooks = [{{ event = 'reply' }}, {{ event = 'reply' }}]"), "two hooks"),
            (
                format!("{HEAD}settings = [{{ name = 'a', type = 'integer', default = 'x' }}]"),
                "`a` takes a whole number",
            ),
            (format!("{HEAD}settings = [{{ name = 'a', type = 'choice' }}]"), "`choices`"),
            (format!("{HEAD}keys = [{{ key = 'y', command = 'shout' }}]"), "alt+a"),
            (format!("{HEAD}keys = [{{ key = 'f5', command = 'autonomy run' }}]"), "[[commands]]"),
            (format!("{HEAD}include = ['../key']"), "inside the project"),
            (format!("{HEAD}capabilities.files = ['$CAS_HOME/installed']"), "$CAS_HOME/templates"),
            (format!("{HEAD}capabilities.secrets = [{{ env = 'A', header = 'a' }}]"), "origin"),
        ] {
            let error = text.parse::<Manifest>().unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}

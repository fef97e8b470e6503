//! `config.toml` and the environment. A variable outranks the file, and the file the defaults.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, Write},
    num::NonZeroU32,
    path::{Path, PathBuf},
    time::Duration,
};

use cas_api::{Autonomy, Error, Server};
use cas_engine::{Answers, Patterns, Prompts};
use serde::Deserialize;

const SCHEMA: u32 = 1;
const MAX_CONFIG_BYTES: u64 = 1 << 20;
const LONGEST_TIMEOUT: f64 = 31_536_000.0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defaults {
    pub provider: String,
    pub prompts: Prompts,
    pub patterns: Patterns,
    pub answers: Answers,
    pub shell: ShellDefaults,
}

/// The default configuration explains each field.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShellDefaults {
    /// By the kind of system: the programs that will do, and their first arguments.
    pub programs: BTreeMap<String, [Vec<String>; 2]>,
    pub variables: Vec<String>,
    pub toolchains: Vec<String>,
    pub unsearched: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub installs: BTreeMap<String, Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct Config {
    schema: Option<u32>,
    pub provider: Option<String>,
    timeout: Option<f64>,
    run_timeout: Option<f64>,
    ca_file: Option<PathBuf>,
    pub providers: BTreeMap<String, ProviderConfig>,
    pub plugins: PluginsConfig,
    pub ui: UiConfig,
    pub agent: AgentConfig,
    pub mcp: BTreeMap<String, Server>,
    pub channels: BTreeMap<String, ChannelConfig>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ChannelConfig {
    pub app_id: String,
    /// Senders who need not pair.
    #[serde(default)]
    pub allow: Vec<String>,
    pub directory: Option<PathBuf>,
    pub base_url: Option<String>,
    /// Known only so that its refusal does not quote it.
    #[serde(alias = "secret", alias = "app_secret", alias = "client-secret")]
    app_secret: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub struct AgentConfig {
    pub autonomy: Autonomy,
    pub allow: Vec<String>,
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub variables: Vec<String>,
    pub output_bytes: usize,
    pub compact_tokens: usize,
    pub max_rounds: usize,
    pub command_seconds: u32,
}

impl Default for AgentConfig {
    fn default() -> Self {
        let (autonomy, allow, read, write, variables) = Default::default();
        let (output_bytes, compact_tokens, max_rounds, command_seconds) =
            (16_000, 70_000, 200, 600);
        Self {
            autonomy,
            allow,
            read,
            write,
            variables,
            output_bytes,
            compact_tokens,
            max_rounds,
            command_seconds,
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct UiConfig {
    pub theme: Option<String>,
    pub vim: bool,
    pub mouse: Option<bool>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ProviderConfig {
    pub base_url: Option<String>,
    pub context: Option<NonZeroU32>,
    pub model: Option<String>,
    pub model_chat: Option<String>,
    pub model_document: Option<String>,
    pub model_list: Option<String>,
    pub model_code: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct PluginsConfig {
    pub disabled: Vec<String>,
}

impl Defaults {
    pub fn load() -> Result<Self, Error> {
        toml::from_str(include_str!("../defaults.toml"))
            .map_err(|cause| Error::failed("bug", cause))
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            schema: Option<u32>,
        }
        let text = read(path)?;
        let parsed = toml::from_str::<Self>(&text);
        // A newer schema explains an unknown key better than the key does.
        let header = |_| toml::from_str::<Header>(&text).ok()?.schema;
        match parsed.as_ref().map_or_else(header, |config| config.schema) {
            None | Some(SCHEMA) => {
                let config = parsed.map_err(|cause| bad(path, cause))?;
                config.check().map_err(|cause| bad(path, cause)).map(|()| config)
            }
            Some(other) => {
                Err(bad(path, format!("it has schema {other}, and this cas reads schema {SCHEMA}")))
            }
        }
    }

    fn check(&self) -> Result<(), String> {
        let AgentConfig {
            allow,
            read,
            write,
            output_bytes,
            compact_tokens,
            max_rounds,
            command_seconds,
            ..
        } = &self.agent;
        for (key, value, least) in [
            ("output-bytes", *output_bytes, 1000),
            ("compact-tokens", *compact_tokens, 1000),
            ("max-rounds", *max_rounds, 1),
            ("command-seconds", *command_seconds as usize, 1),
        ] {
            if value < least {
                return Err(format!("agent.{key} is {value}, and must be at least {least}"));
            }
        }
        if let Some(line) =
            allow.iter().find(|it| cas_text::commands::one(it).is_none() || it.contains('*'))
        {
            return Err(format!(
                "agent.allow: `{line}` is not the first words of one command, such as `cargo test`"
            ));
        }
        if let Some((name, _)) = self.channels.iter().find(|(_, it)| it.app_secret.is_some()) {
            return Err(format!(
                "channels.{name}: a secret does not go in this file; `cas secret set` stores it"
            ));
        }
        let folders = self.mcp.values().flat_map(|server| server.read.iter().chain(&server.write));
        if let Some(folder) = folders
            .chain(read)
            .chain(write)
            .find(|it| it.split(['/', '\\']).any(|step| step == ".."))
        {
            return Err(format!("the folder `{folder}` has `..` in it; give its whole path"));
        }
        self.mcp.iter().try_for_each(|(name, server)| {
            cas_mcp::check(server).map_err(|why| format!("mcp.{name}: {why}"))
        })
    }

    /// Changes the file, and keeps its comments and layout.
    pub fn edit(
        path: &Path,
        change: impl FnOnce(&mut toml_edit::DocumentMut),
    ) -> Result<(), Error> {
        let failed = |cause: io::Error| {
            Error::failed("config", format!("cannot write {}: {cause}", path.display()))
        };
        // Held to the end, so that two processes do not undo each other's change.
        let lock = fs::File::create(path.with_extension("lock")).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let text = read(path)?;
        toml::from_str::<Self>(&text).map_err(|cause| bad(path, cause))?;
        let mut document: toml_edit::DocumentMut =
            text.parse().map_err(|cause| bad(path, cause))?;
        document.entry("schema").or_insert(toml_edit::value(i64::from(SCHEMA)));
        change(&mut document);

        let write = || {
            // A link into the user's dotfiles stays a link.
            let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            let mut file = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(path))?;
            file.write_all(document.to_string().as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(real).map(drop).map_err(io::Error::from)
        };
        write().map_err(failed)
    }

    /// Loading a large local model can take five minutes, in which its server says nothing.
    pub fn timeout(&self) -> Result<Duration, Error> {
        seconds("CAS_TIMEOUT", "timeout", self.timeout.unwrap_or(330.0))
    }

    pub fn run_timeout(&self) -> Result<Duration, Error> {
        seconds("CAS_RUN_TIMEOUT", "run-timeout", self.run_timeout.unwrap_or(30.0))
    }

    /// A relative path in the file starts from `cas_home`, so no project can supply the CA.
    pub fn ca_file(&self, cas_home: &Path) -> Option<PathBuf> {
        variable("CAS_CA_FILE")
            .map(PathBuf::from)
            .or(self.ca_file.as_ref().map(|path| cas_home.join(path)))
    }
}

/// A table in the file, made if it is not there.
pub fn table<'a>(parent: &'a mut toml_edit::Item, name: &str) -> &'a mut toml_edit::Item {
    let same = |key: &&str| key.eq_ignore_ascii_case(name);
    let existing =
        parent.as_table_like().and_then(|table| table.iter().map(|(key, _)| key).find(same));
    let (name, inline) = (existing.unwrap_or(name).to_owned(), parent.is_inline_table());
    let mut new = toml_edit::Table::new();
    new.set_implicit(true);
    parent[&name].or_insert(if inline {
        toml_edit::value(new.into_inline_table())
    } else {
        new.into()
    })
}

/// The comment beside the old value stays.
pub fn set(place: &mut toml_edit::Item, mut new: toml_edit::Item) {
    if let Some((old, new)) = place.as_value().zip(new.as_value_mut()) {
        *new.decor_mut() = old.decor().clone();
    }
    *place = new;
}

/// Trimmed, since a value from a file with CRLF ends in CR. An empty one is not set.
pub fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    Some(value).filter(|value| !value.is_empty())
}

fn seconds(name: &str, key: &str, configured: f64) -> Result<Duration, Error> {
    let (source, text) = variable(name).map_or((key, configured.to_string()), |text| (name, text));
    match text.parse::<f64>() {
        Ok(seconds) if seconds > 0.0 && seconds <= LONGEST_TIMEOUT => {
            Ok(Duration::from_secs_f64(seconds))
        }
        _ => Err(Error::usage(
            "config",
            format!("{source} is `{text}`, and must be a number of seconds above 0, up to a year"),
        )),
    }
}

fn read(path: &Path) -> Result<String, Error> {
    match fs::metadata(path) {
        Err(missing) if missing.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Ok(about) if about.len() > MAX_CONFIG_BYTES => {
            Err(bad(path, "it is larger than the limit of 1 MiB"))
        }
        _ => fs::read_to_string(path).map_err(|cause| bad(path, cause)),
    }
}

pub fn bad(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::usage("config", format!("{}: {}", path.display(), cause.to_string().trim_end()))
}
